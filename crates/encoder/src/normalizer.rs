//! A tokenizer's normaliser, with a limit on how much it may lengthen a text.
//!
//! Each step can multiply a text's length, so a few dozen `Replace` steps in a row could fill any memory.

use std::cell::Cell;

use serde::Deserialize;
use serde_json::Value;
use tokenizers::normalizers::{Precompiled, Replace};
use tokenizers::{Decoder, NormalizedString, Normalizer, NormalizerWrapper, Result};
use unicode_segmentation::UnicodeSegmentation;

const MOST_STEPS: usize = 1000;
/// Unicode's own normalisation makes one character up to 11 times as long.
const MOST_GROWTH: usize = 16;
/// Lets a very short text take a prefix.
const FREE_BYTES: usize = 64;
const MARKER: &str = "\0";

thread_local! {
    /// While it encodes, the library discards a normaliser's errors and goes on with a half-normalised text.
    static PASSED_LIMIT: Cell<bool> = const { Cell::new(false) };
}

fn too_long() -> tokenizers::Error {
    format!("its normaliser lengthens a text past the limit of {MOST_GROWTH} times").into()
}

/// Runs `encode`, which must stay on this thread, and fails if a [`BoundedNormalizer`] passed its limit meanwhile.
pub fn within_limit<T>(encode: impl FnOnce() -> Result<T>) -> Result<T> {
    PASSED_LIMIT.set(false);
    let encoded = encode()?;
    if PASSED_LIMIT.get() { Err(too_long()) } else { Ok(encoded) }
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct BoundedNormalizer {
    steps: Vec<Step>,
}

struct Step {
    normalizer: NormalizerWrapper,
    /// For a `Replace`, a copy that writes [`MARKER`] at each match, so that matches can be counted beforehand.
    marking: Option<Replace>,
}

/// Appends the steps of a normaliser, with its nested sequences flattened.
fn flatten(normalizer: Value, steps: &mut Vec<Value>) {
    match normalizer["normalizers"].as_array() {
        Some(inner) => inner.iter().for_each(|step| flatten(step.clone(), steps)),
        None => steps.push(normalizer),
    }
}

impl TryFrom<Value> for BoundedNormalizer {
    type Error = tokenizers::Error;

    fn try_from(normalizer: Value) -> Result<Self> {
        let mut steps = Vec::new();
        flatten(normalizer, &mut steps);
        if steps.len() > MOST_STEPS {
            return Err(format!("its normaliser has {} steps, over the limit of {MOST_STEPS}", steps.len()).into());
        }
        Ok(Self { steps: steps.iter().map(Step::new).collect::<Result<_>>()? })
    }
}

/// The most bytes that a table of characters makes of a grapheme, which it looks up whole or else by character.
fn mapped_length(table: &Precompiled, grapheme: &str) -> usize {
    let length = |text: &str| table.transform(text).unwrap_or(text).len();
    length(grapheme).max(grapheme.matches(|_| true).map(length).sum())
}

impl Step {
    fn new(settings: &Value) -> Result<Self> {
        let normalizer = NormalizerWrapper::deserialize(settings)?;
        let mut marking = None;
        if let NormalizerWrapper::Replace(replace) = &normalizer {
            marking.insert(replace.clone()).content = MARKER.to_owned();
        }
        Ok(Self { normalizer, marking })
    }

    /// About how long it would make a text, if its settings decide that. Other steps add little, and give `None`.
    fn predicted_length(&self, text: &str) -> Result<Option<usize>> {
        Ok(match (&self.normalizer, &self.marking) {
            (NormalizerWrapper::Replace(replace), Some(marking)) => {
                let marked = marking.decode_chain(vec![text.to_owned()])?.concat();
                let matches = marked.matches(MARKER).count();
                Some(marked.len() - matches + matches * replace.content.len())
            }
            (NormalizerWrapper::Precompiled(table), _) => {
                Some(text.graphemes(true).map(|grapheme| mapped_length(table, grapheme)).sum())
            }
            (NormalizerWrapper::Prepend(step), _) => Some(step.prepend.len() + text.len()),
            _ => None,
        })
    }
}

impl Normalizer for BoundedNormalizer {
    fn normalize(&self, text: &mut NormalizedString) -> Result<()> {
        let limit = MOST_GROWTH * text.len() + FREE_BYTES;
        let check = |length: usize| -> Result<()> {
            if length > limit {
                PASSED_LIMIT.set(true);
                return Err(too_long());
            }
            Ok(())
        };
        for step in &self.steps {
            step.predicted_length(text.get())?.map_or(Ok(()), check)?;
            step.normalizer.normalize(text)?;
            check(text.len())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn many_steps_that_each_add_little_give_the_text_of_the_library() {
        let spaced = |digit| json!({"type": "Replace", "pattern": {"String": format!("{digit}")}, "content": format!(" {digit} ")});
        let digits = json!({"type": "Sequence", "normalizers": (0..10).map(spaced).collect::<Vec<_>>()});
        let steps = [json!({"type": "NFKC"}), digits, json!({"type": "Prepend", "prepend": "▁"})];
        let settings = json!({"type": "Sequence", "normalizers": steps});
        let bounded = BoundedNormalizer::deserialize(&settings).unwrap();
        let library = NormalizerWrapper::deserialize(&settings).unwrap();
        for text in ["", "7", "ﷺﷺﷺﷺﷺﷺ", "In １９８４, 25 of 3,670"] {
            let [mut found, mut wanted] = [text; 2].map(NormalizedString::from);
            bounded.normalize(&mut found).unwrap();
            library.normalize(&mut wanted).unwrap();
            assert_eq!(found.get(), wanted.get());
        }
    }
}
