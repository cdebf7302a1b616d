//! Finds vectors and units that are in more than one split.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};

use super::Split;

/// The last three bits of a hash are replaced by a tag: its row's split, and whether that split must stay, as a given one must.
pub(super) const HASH_BITS: u64 = !7;

/// The hashes of some labelled rows, in order.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RowHashes {
    #[serde(with = "unskew_math::packed")]
    pub(super) vectors: Vec<u64>,
    #[serde(with = "unskew_math::packed")]
    pub(super) units: Vec<u64>,
}

pub(super) fn tagged(hash: u64, split: Split, must_stay: bool) -> u64 {
    hash & HASH_BITS | (split as u64) << 1 | u64::from(must_stay)
}

fn split_of(tagged: u64) -> Split {
    Split::ALL[(tagged >> 1 & 3) as usize % 3]
}

fn must_stay(tagged: u64) -> bool {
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
    /// Units and vectors that lie in two splits only because their rows are in different blocks, each with the split of
    /// its first row.
    pub(super) to_fix: BTreeMap<u64, Split>,
}

impl Overlaps {
    /// Among the hashes of some blocks.
    pub fn of(blocks: &[RowHashes]) -> Self {
        let mut to_fix = BTreeMap::new();
        let mut count = |hashes: fn(&RowHashes) -> &Vec<u64>| {
            let mut count = 0;
            for (first, later) in crossings(blocks.iter().map(hashes)) {
                count += 1;
                to_fix.extend((!must_stay(later)).then_some((first & HASH_BITS, split_of(first))));
            }
            count
        };
        let (duplicates, parted_units) = (count(|hashes| &hashes.vectors), count(|hashes| &hashes.units));
        Self { duplicates, parted_units, to_fix }
    }
}
