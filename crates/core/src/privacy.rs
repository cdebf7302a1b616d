//! Which names of rows a report may repeat. Words may be shown; texts and ids are the user's data.

/// Longer than nearly every word, and shorter than a sentence in a script without spaces.
const LONGEST_WORD_BYTES: usize = 40;
/// A year is a word. A phone number, a UUID or a hash is not.
const MOST_DIGITS: usize = 4;

/// Whether a token could be a word, and not a text, an address or a long number.
pub fn looks_like_word(token: &str) -> bool {
    token.len() <= LONGEST_WORD_BYTES
        && !token.contains(|letter: char| letter.is_whitespace() || letter == '@')
        && !token.contains("://")
        && token.chars().filter(|letter| letter.is_numeric()).count() <= MOST_DIGITS
}

/// Whether a value could name a category, as "registered nurse" does.
pub(crate) fn looks_like_category(value: &str) -> bool {
    value.len() <= LONGEST_WORD_BYTES && value.split_whitespace().all(looks_like_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_and_ids_are_not_words() {
        for word in ["nurse", "##ing", "▁she", "библиотека", "1984", "New_York", "[CLS]"] {
            assert!(looks_like_word(word), "{word}");
        }
        let sentence = "她是一名护士，在市中心的医院工作了十年";
        for other in ["She is ill.", "ann@example.org", "https://a.org/ann", "555-0100", "3f2a9c1e-77b0", sentence] {
            assert!(!looks_like_word(other), "{other}");
        }
    }
}
