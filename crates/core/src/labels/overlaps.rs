//! Finds vectors and units that are in more than one split.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};

use super::Split;

/// The last three bits of a hash are replaced by a tag: its row's split, and whether the user gave that split.
pub(super) const HASH_BITS: u64 = !7;

/// The hashes of some labelled rows, in order.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RowHashes {
    #[serde(with = "unskew_math::packed")]
    pub(super) vectors: Vec<u64>,
    #[serde(with = "unskew_math::packed")]
    pub(super) units: Vec<u64>,
}

pub(super) fn tagged(hash: u64, split: Split, is_given: bool) -> u64 {
    hash & HASH_BITS | (split as u64) << 1 | u64::from(is_given)
}

fn split_of(tagged: u64) -> Split {
    Split::ALL[(tagged >> 1 & 3) as usize % 3]
}

fn is_given(tagged: u64) -> bool {
    tagged & 1 == 1
}

/// Pairs of tagged hashes that are equal but in different splits: the first occurrence, and a later one.
fn crossings<'a>(blocks: impl Iterator<Item = &'a Vec<u64>> + Clone) -> impl Iterator<Item = (u64, u64)> {
    // Growing it would take as much again.
    let mut firsts = HashMap::with_capacity(blocks.clone().map(Vec::len).sum());
    let paired = blocks.flatten().map(move |&tagged| (*firsts.entry(tagged & HASH_BITS).or_insert(tagged), tagged));
    paired.filter(|&(first, later)| split_of(first) != split_of(later))
}

/// What lies in more than one split.
#[derive(Default, Serialize, Deserialize)]
pub struct Overlaps {
    pub(super) duplicates: u64,
    pub(super) parted_units: u64,
    /// Units that lie in two splits only because their rows are in different blocks, each with the split of its first row.
    pub(super) units_to_fix: BTreeMap<u64, Split>,
}

impl Overlaps {
    /// Among the hashes of some blocks.
    pub fn of(blocks: &[RowHashes]) -> Self {
        let duplicates = crossings(blocks.iter().map(|hashes| &hashes.vectors)).count() as u64;
        let mut overlaps = Self { duplicates, ..Self::default() };
        for (first, later) in crossings(blocks.iter().map(|hashes| &hashes.units)) {
            overlaps.parted_units += 1;
            if !is_given(later) {
                overlaps.units_to_fix.insert(first & HASH_BITS, split_of(first));
            }
        }
        overlaps
    }
}
