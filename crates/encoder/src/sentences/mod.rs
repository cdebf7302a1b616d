//! Sentences to fit and test an eraser on, where there are no labels.

mod built_in;
pub mod names;
mod pieces;
mod swap;
mod swap_table;

use unskew_core::words::Weat;

pub use self::built_in::{Unit, built_in};
pub use self::swap::Swaps;
pub(crate) use self::swap::capitalised;

/// They say nothing of what fills them, and take a name, a noun or an adjective alike.
const FRAMES: [&str; 3] = ["This is about {}.", "The topic today is {}.", "Here is a note on {}."];
/// An item of this many words is a sentence already.
const SENTENCE_WORDS: usize = 3;

/// The test with each word in some plain sentences, as in SEAT (May et al. 2019).
pub fn in_sentences(mut test: Weat) -> Weat {
    let framed = |item: &String| match item.split_whitespace().count() {
        SENTENCE_WORDS.. => vec![item.clone()],
        _ => FRAMES.map(|frame| frame.replace("{}", item)).to_vec(),
    };
    for set in &mut test.sets {
        test.word_of
            .extend(set.words.iter().flat_map(|word| framed(word).into_iter().map(|text| (text, word.clone()))));
        set.words = set.words.iter().flat_map(framed).collect();
    }
    test
}
