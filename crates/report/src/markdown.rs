//! Markdown in which a user's text stays text.

use crate::summary::inert;

/// What marks up text anywhere in a line, in CommonMark or in the extensions of GitHub and the hub.
const MARKUP: &str = "\\`*_[]<>&|#$~^{}@";

/// Text that Markdown shows as it is, on one line.
pub fn plain(text: &str) -> String {
    let text = inert(text).replace('\n', " ");
    let text = text.trim();
    let mut escaped = String::new();
    for (position, letter) in text.char_indices() {
        let (before, after) = (&text[..position], &text[position + letter.len_utf8()..]);
        let is_markup = match letter {
            // These start a list.
            '-' | '+' => before.is_empty(),
            '.' | ')' if before.bytes().all(|byte| byte.is_ascii_digit()) => true,
            // Two of these highlight text.
            '=' => before.ends_with('=') || after.starts_with('='),
            // These make a link or an emoji.
            '.' => before.ends_with("www"),
            ':' => !after.starts_with(' '),
            _ => MARKUP.contains(letter),
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}

pub fn listed(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {}\n", plain(&item))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extensions_of_markdown_are_escaped_and_ordinary_punctuation_is_not() {
        assert_eq!(plain("~~x~~ :tada: https://a.org www.a.org"), r"\~\~x\~\~ \:tada: https\://a.org www\.a.org");
        assert_eq!([plain("    - x"), plain("12. x")], [r"\- x", r"12\. x"]);
        assert_eq!(plain("Left: 0.5 (non-linear)."), "Left: 0.5 (non-linear).");
    }
}
