//! Cutting texts into words, and counting them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;
use unskew_store::texts::TextShard;
use unskew_store::{Result, Store};

use unskew_tasks::{Runner, Task};

/// How a text is cut into words.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Splitting {
    /// By Unicode's rules, which drop punctuation, and not only on white space.
    pub unicode: bool,
    pub lower_case: bool,
}

impl Splitting {
    pub fn each_word(self, text: &str, visit: impl FnMut(&str)) {
        let lowered = self.lower_case.then(|| text.to_lowercase());
        let text = lowered.as_deref().unwrap_or(text);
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

impl Task for CountWords {
    const NAME: &'static str = "count words";
    type Input = TextShard;
    type Output = HashMap<String, u64>;

    fn run(&self, shard: &TextShard, store: &Store) -> Result<Self::Output> {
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
