//! What a file's name alone says of it.

/// The work folder of the jobs that write an output. Earlier releases made a file by this name.
pub const INCOMPLETE: &str = "_unskew.incomplete";
/// Ends the name of the file there by which a job holds the output.
pub const CLAIM: &str = ".claim";

/// The stems of files that are about the data beside them.
const NOTES: [&str; 5] = ["readme", "license", "licence", "notice", "copying"];

/// Hadoop's rule, which keeps the folders of a partition column such as `_day=1`.
pub fn is_hidden(name: &str) -> bool {
    name.split('/').any(|part| part.starts_with('.') || part.starts_with('_') && !part.contains('='))
}

pub fn file_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

/// `README.md` and `LICENSE-MIT`, but not `licenses.parquet` or `license.csv`.
pub fn is_note(name: &str) -> bool {
    let file = file_name(name).to_lowercase();
    let (stem, ending) = file.split_once('.').unwrap_or((&file, ""));
    let is_prose = ["", "md", "txt", "rst", "html"].contains(&ending);
    is_prose && NOTES.iter().any(|note| stem.split(['-', '_']).next() == Some(note))
}

/// The name in lower case, without the ending of a compression.
pub fn unpacked(name: &str) -> String {
    let name = name.to_lowercase();
    [".gz", ".zst"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(&name).to_owned()
}

pub fn has_ending(name: &str, endings: &[&str]) -> bool {
    unpacked(name).rsplit_once('.').is_some_and(|(_, ending)| endings.contains(&ending))
}

/// A key that sorts the numbers in names by value, so that `part-2` comes before `part-10`.
pub fn natural_order(name: &str) -> (Vec<u8>, String) {
    let mut key = Vec::new();
    for run in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            // The number sorts among other characters as a digit does, and among numbers first by its length.
            key.push(b'0');
            key.extend(digits.len().to_be_bytes());
            key.extend(digits);
        } else {
            key.extend(run);
        }
    }
    (key, name.to_owned())
}

/// The first `count` names, quoted and separated by commas.
pub fn first(count: usize, names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().take(count).map(|name| crate::quoted(name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// The first few names, quoted, and how many more there are.
pub fn some_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 10;
    let names: Vec<&str> = names.into_iter().collect();
    match names.len().saturating_sub(SHOWN) {
        0 => first(SHOWN, names),
        more => format!("{} and {more} more", first(SHOWN, names)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn natural_order_compares_numbers_by_value() {
        let sorted = ["", "a-b", "a0", "a01", "a1", "a1/2", "a1/10", "a2", "a010", "a99999999999999999999999", "ab"];
        let mut names = sorted;
        names.reverse();
        names.sort_by_key(|name| natural_order(name));
        assert_eq!(names, sorted);
    }
}
