//! What an endpoint answers. Errors never repeat a reply's values, since a server may echo the key or a text.

use super::Text;
use crate::{Error, Result, json, limits, numbers};

const LONGEST_REASON: usize = 300;
/// A reason that has so many of a text's first characters is taken to quote it.
const QUOTED_CHARACTERS: usize = 16;

fn member<'a>(object: &'a str, path: &str) -> Option<&'a str> {
    let steps: Vec<String> = path.split('.').map(str::to_owned).collect();
    json::find(object, &steps).map(|span| &object[span])
}

fn vector(list: Option<&str>, dim: Option<usize>) -> Result<Vec<f32>> {
    let list = list.ok_or_else(|| Error::input("the endpoint's reply has no vector for this text"))?;
    let mut values = Vec::new();
    let found = numbers::push_list(list.as_bytes(), &mut values)
        .map_err(|_| Error::input("the endpoint's vector has NaN, or another value that is not a finite number"))?;
    match dim {
        Some(dim) if found != dim => {
            Err(Error::input(format!("the endpoint's vector has {found} dimensions, and its first had {dim}")))
        }
        _ if !(1..=limits::DIMENSIONS).contains(&found) => Err(Error::input(format!(
            "the endpoint's vector has {found} dimensions, and the limit is {}",
            limits::DIMENSIONS
        ))),
        _ => Ok(values),
    }
}

/// Each text's vector, in the order of the texts.
pub fn vectors(reply: &str, texts: &[Text], dim: Option<usize>) -> Result<Vec<Vec<f32>>> {
    let data = member(reply, "data").ok_or_else(|| {
        Error::input("the reply is not OpenAI's list of embeddings").fix("check the URL, which usually ends in /v1")
    })?;
    let mut lists = vec![None; texts.len()];
    for (position, (_, span)) in json::children(data).into_iter().enumerate() {
        let item = &data[span];
        // Some servers leave out an index that is 0.
        let index = member(item, "index").map_or(Some(position), |index| index.parse().ok());
        match index.and_then(|index| lists.get_mut(index)) {
            Some(list @ None) => *list = member(item, "embedding"),
            _ => {
                return Err(
                    texts[0].blame(Error::input("the reply to this text's batch has a wrong or repeated index"))
                );
            }
        }
    }
    lists.into_iter().zip(texts).map(|(list, text)| vector(list, dim).map_err(|error| text.blame(error))).collect()
}

/// Why a server refused, in its own words, unless they give away the key or a text.
pub fn reason(reply: &str, texts: &[Text], key: Option<&str>) -> Option<String> {
    let said = ["error.message", "error", "message", "detail"].into_iter().find_map(|path| member(reply, path))?;
    let said: String = serde_json::from_str(said).ok()?;
    let start = |secret: &str| secret.trim().chars().take(QUOTED_CHARACTERS).collect::<String>();
    let mut secrets = texts.iter().map(|text| text.content.as_str()).chain(key);
    let shown = said.chars().filter(|letter| !letter.is_control()).take(LONGEST_REASON);
    (!secrets.any(|secret| said.contains(&start(secret)))).then(|| shown.collect())
}
