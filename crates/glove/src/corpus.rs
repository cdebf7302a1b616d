//! A corpus as word numbers, and the co-occurrences in it.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use unskew_store::texts::TextShard;
use unskew_store::{Result, Store};

use crate::model::TrainingSettings;

/// Counts are whole multiples of this, so they add up alike in any order, and removing a document leaves exactly 0.
pub const COUNT_UNIT: f64 = 1.0 / (1u64 << 28) as f64;

/// Turns documents into the numbers of their words.
#[derive(Clone, Serialize, Deserialize)]
pub struct CorpusReader {
    settings: TrainingSettings,
    words: Vec<String>,
    #[serde(skip)]
    numbers: OnceLock<HashMap<String, u32>>,
}

impl CorpusReader {
    pub fn new(settings: &TrainingSettings, vocabulary: &[(String, u64)]) -> Self {
        let words = vocabulary.iter().map(|(word, _)| word.clone()).collect();
        Self { settings: settings.clone(), words, numbers: OnceLock::new() }
    }

    /// Calls `visit` with each document's position in the shard and its known words. Others are dropped before
    /// windows are taken.
    pub fn each_document(
        &self,
        shard: &TextShard,
        store: &Store,
        mut visit: impl FnMut(usize, &[u32]) -> Result<()>,
    ) -> Result<()> {
        let numbers = self.numbers.get_or_init(|| self.words.iter().cloned().zip(0..).collect());
        let counter = self.settings.counter();
        let mut document = Vec::new();
        for (position, text) in shard.load(store)?.0.iter().enumerate() {
            document.clear();
            if let Some(text) = text.filter(|text| counter.keeps(text)) {
                counter.splitting.each_word(text, |word| document.extend(numbers.get(word)));
            }
            visit(position, &document)?;
        }
        Ok(())
    }

    /// What a pair 1, 2, … words apart adds to its count, in a document of this weight.
    pub fn increments(&self, weight: f64) -> Vec<u64> {
        (1..=self.settings.window).map(|distance| (weight / f64::from(distance) / COUNT_UNIT).round() as u64).collect()
    }
}

/// Sorts counts by key, and adds up those of the same key.
pub fn reduce(counts: &mut Vec<(u64, u64)>) {
    counts.sort_unstable_by_key(|&(key, _)| key);
    add_up(counts);
}

/// Adds up the neighbours that have the same key.
pub fn add_up(sorted: &mut Vec<(u64, u64)>) {
    sorted.dedup_by(|next, kept| {
        let is_same = next.0 == kept.0;
        kept.1 = kept.1.saturating_add(if is_same { next.1 } else { 0 });
        is_same
    });
}

pub fn key(word: u32, context: u32) -> u64 {
    u64::from(word) << 32 | u64::from(context)
}

pub fn unkey(key: u64) -> (u32, u32) {
    ((key >> 32) as u32, key as u32)
}
