//! Where values lie in JSON text, so that one can be read or replaced and the rest stay as written.

use std::{borrow::Cow, ops::Range};

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::path;

/// Python writes these bare, though JSON has no such numbers. Each stand-in is as long.
const NOT_FINITE: [(&str, &str); 2] = [("NaN", "1.0"), ("Infinity", "1.000000")];

fn standard(text: &str) -> Cow<'_, str> {
    if !NOT_FINITE.iter().any(|(word, _)| text.contains(word)) {
        return text.into();
    }
    let mut standard = String::with_capacity(text.len());
    let mut is_in_string = false;
    for piece in text.split_inclusive('"') {
        if is_in_string {
            standard.push_str(piece);
            let backslashes = piece.bytes().rev().skip(1).take_while(|&byte| byte == b'\\').count();
            is_in_string = backslashes % 2 == 1;
        } else {
            standard += &NOT_FINITE.iter().fold(piece.to_owned(), |piece, (word, number)| piece.replace(word, number));
            is_in_string = true;
        }
    }
    standard.into()
}

fn span(whole: &str, value: &RawValue) -> Range<usize> {
    let start = value.get().as_ptr().addr() - whole.as_ptr().addr();
    start..start + value.get().len()
}

struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

/// An object's keys in order, each with where its value lies.
pub fn members(object: &str) -> serde_json::Result<Vec<(String, Range<usize>)>> {
    let text = standard(object);
    let Members(members) = serde_json::from_str(&text)?;
    Ok(members.into_iter().map(|(key, value)| (key, span(&text, value))).collect())
}

/// The members of an object, or the items of a list with their positions as keys. Any other value has none.
pub fn children(value: &str) -> Vec<(String, Range<usize>)> {
    if !value.starts_with('[') {
        return members(value).unwrap_or_default();
    }
    let text = standard(value);
    let items: Vec<&RawValue> = serde_json::from_str(&text).unwrap_or_default();
    items.into_iter().enumerate().map(|(position, item)| (position.to_string(), span(&text, item))).collect()
}

/// Where the value at the end of some steps lies.
pub fn find(text: &str, steps: &[String]) -> Option<Range<usize>> {
    steps.iter().try_fold(0..text.len(), |outer, step| {
        let children = children(&text[outer.clone()]);
        let (_, inner) = &children[path::position(children.iter().map(|(key, _)| key.as_str()), step)?];
        Some(outer.start + inner.start..outer.start + inner.end)
    })
}

/// A string with a lone surrogate, as when an emoji is cut in two. Its three bytes become one U+FFFD.
fn with_half_characters(string: &str) -> String {
    let bytes = serde_json::from_str::<std::ffi::CString>(string);
    bytes.map_or(string.to_owned(), |bytes| bytes.to_string_lossy().replace(&"\u{fffd}".repeat(3), "\u{fffd}"))
}

/// A value as text, without a string's quotes. `None` for one that says that there is no value.
pub fn plain_text(value: &str) -> Option<String> {
    match value {
        "null" | "NaN" => None,
        _ if value.starts_with('"') => {
            Some(serde_json::from_str(value).unwrap_or_else(|_| with_half_characters(value)))
        }
        _ => Some(value.to_owned()),
    }
}

pub fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::path::Path;

    #[test]
    fn values_are_found_as_written_beside_bare_nans() {
        let text = r#"{"NaN \"x\\": NaN, "data": [{"v": -Infinity, "W": "NaN"}]}"#;
        let at = |path: &str| find(text, &Path::parse(path).0).map(|span| &text[span]);
        assert_eq!(at(r#"NaN "x\"#), Some("NaN"));
        assert_eq!(at("data[0].v"), Some("-Infinity"));
        assert_eq!(at("data.0.w").and_then(plain_text).as_deref(), Some("NaN"));
        assert_eq!(at("data[1].v"), None);
    }
}
