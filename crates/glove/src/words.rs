//! Cutting texts into words, and counting them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;
use unskew_core::exec::{Context, Task, register};
use unskew_store::texts::TextShard;
use unskew_store::{Result, Runner, Store};

/// In bytes. A longer stretch is a sentence of a script without blanks, or an address.
const LONGEST_COMPOUND: usize = 48;

/// How a text is cut into words.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Splitting {
    /// By Unicode's rules, which drop punctuation, and not only on white space.
    pub unicode: bool,
    pub lower_case: bool,
    /// Whether compounds count as words too, beside their parts.
    pub with_compounds: bool,
}

/// Each stretch of a text between blanks, without the punctuation around it.
fn stretches(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace().filter_map(|stretch| {
        let mut words = stretch.unicode_word_indices();
        let first = words.next()?;
        let (start, word) = words.next_back().unwrap_or(first);
        Some(&stretch[first.0..start + word.len()])
    })
}

/// The stretches that Unicode's rules would cut, such as `co-pilot` or a word of segmented Chinese.
fn compounds(text: &str) -> impl Iterator<Item = &str> {
    stretches(text).filter(|stretch| is_compound(stretch) && stretch.len() <= LONGEST_COMPOUND)
}

pub fn is_compound(word: &str) -> bool {
    word.unicode_words().nth(1).is_some()
}

/// Each word by Unicode's rules, but a compound whole if it `is_known`.
pub fn each_word_or_compound(text: &str, is_known: impl Fn(&str) -> bool, mut visit: impl FnMut(&str)) {
    for stretch in stretches(text) {
        if is_known(stretch) { visit(stretch) } else { stretch.unicode_words().for_each(&mut visit) }
    }
}

impl Splitting {
    pub fn each_word(self, text: &str, mut visit: impl FnMut(&str)) {
        let lowered = self.lower_case.then(|| text.to_lowercase());
        let text = lowered.as_deref().unwrap_or(text);
        if self.with_compounds {
            compounds(text).for_each(&mut visit);
        }
        if self.unicode { text.unicode_words().for_each(visit) } else { text.split_ascii_whitespace().for_each(visit) }
    }
}

/// Counts the words of the documents whose length, in words, is within bounds.
#[derive(Serialize, Deserialize)]
pub struct CountWords {
    pub splitting: Splitting,
    pub lengths: std::ops::RangeInclusive<usize>,
}

impl CountWords {
    pub fn keeps(&self, text: &str) -> bool {
        let mut length = 0;
        if self.lengths != (0..=usize::MAX) {
            self.splitting.each_word(text, |_| length += 1);
        }
        self.lengths.contains(&length)
    }

    /// Every word and its count, commonest first, and of equals in order of their bytes.
    pub fn ranked(&self, runner: &Runner, shards: &[TextShard]) -> Result<Vec<(String, u64)>> {
        let mut totals: HashMap<String, u64> = HashMap::new();
        runner.each(self, shards, |counts| {
            for (word, count) in counts {
                *totals.entry(word).or_default() += count;
            }
            Ok(())
        })?;
        let mut ranked: Vec<(String, u64)> = totals.into_iter().collect();
        ranked.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        Ok(ranked)
    }
}

register!(CountWords);

impl Task for CountWords {
    const NAME: &'static str = "count words";
    type Input = TextShard;
    type Output = HashMap<String, u64>;

    fn run(&self, shard: &TextShard, context: &dyn Context) -> Result<Self::Output> {
        let store = Store::of(context)?;
        let mut counts: HashMap<String, u64> = HashMap::new();
        for text in shard.load(store)?.0.iter().flatten().filter(|text| self.keeps(text)) {
            self.splitting.each_word(text, |word| match counts.get_mut(word) {
                Some(count) => *count += 1,
                None => drop(counts.insert(word.to_owned(), 1)),
            });
        }
        Ok(counts)
    }
}
