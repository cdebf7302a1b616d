//! Splits a text into words, and spells each one way for comparing.

use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

/// Words, blanks and marks. An apostrophe is a piece of its own, so that "father's" and "l'oncle" have their nouns.
pub fn pieces(text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    for word in text.split_word_bounds() {
        match word.split_once(['\'', '’']).filter(|(before, after)| !before.is_empty() && !after.is_empty()) {
            Some((before, after)) => pieces.extend([before, &word[before.len()..word.len() - after.len()], after]),
            None => pieces.push(word),
        }
    }
    pieces
}

pub fn key(text: &str) -> String {
    let lower = text.to_lowercase();
    if lower.is_ascii() { lower } else { lower.replace('’', "'").nfc().collect() }
}
