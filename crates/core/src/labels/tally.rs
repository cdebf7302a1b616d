//! Counts and fingerprints the rows of one attribute.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::number::Codes;
use super::{Counts, Label, Split, Spread};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub counts: [Counts; 3],
    pub spread: Spread,
    pub codes: Codes,
    /// Rows whose label is not blank, and yet no class.
    pub passed_over: u64,
    /// Hashes of the train rows, and of their places in the source. `None` without any.
    pub hashes: Option<[u128; 2]>,
}

impl Tally {
    /// Adds that of later rows.
    pub fn merge(&mut self, later: &Self) {
        self.counts.iter_mut().zip(&later.counts).for_each(|(counts, later)| counts.merge(later));
        self.spread.merge(later.spread);
        self.codes.merge(&later.codes);
        self.passed_over += later.passed_over;
        let chained = |own: u128, later: u128| xxh3_128([own.to_le_bytes(), later.to_le_bytes()].as_flattened());
        self.hashes = match (self.hashes, later.hashes) {
            (Some(own), Some(later)) => Some([0, 1].map(|index| chained(own[index], later[index]))),
            (own, later) => own.or(later),
        };
    }
}

/// A tally under way.
#[derive(Default)]
pub(super) struct Counter {
    tally: Tally,
    fingerprint: Xxh3,
    train_numbers: Xxh3,
}

impl Counter {
    pub fn count(&mut self, number: u64, split: Split, label: Label, is_number: bool, vector: &[f32]) {
        self.tally.counts[split as usize].add(number, label);
        if is_number {
            self.tally.codes.add(label.value);
        }
        if split != Split::Train {
            return;
        }
        self.train_numbers.update(&number.to_le_bytes());
        self.fingerprint.update(bytemuck::cast_slice(&[label.class, label.group, label.task]));
        self.fingerprint.update(bytemuck::cast_slice(vector));
        if is_number {
            self.fingerprint.update(&label.value.to_le_bytes());
            self.tally.spread.add(label.value);
        }
    }

    pub fn pass_over(&mut self) {
        self.tally.passed_over += 1;
    }

    pub fn finish(self) -> Tally {
        let has_train = self.tally.counts[Split::Train as usize].total() > 0;
        let hashes = has_train.then(|| [self.fingerprint.digest128(), self.train_numbers.digest128()]);
        Tally { hashes, ..self.tally }
    }
}
