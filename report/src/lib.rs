pub fn html(_: &unskew::v1::Report) -> Result<String, askama::Error> {
    Ok(String::new())
}
pub mod summary;
