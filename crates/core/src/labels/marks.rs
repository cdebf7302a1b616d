//! Finds vectors and units that are in more than one split.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};

use super::Split;

/// A hash gives up its last bits to its row's split, and to whether that was given.
pub(super) const HASH_BITS: u64 = !7;

/// The hashes of some labelled rows, in order.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Marks {
    #[serde(with = "unskew_math::packed")]
    pub(super) vectors: Vec<u64>,
    #[serde(with = "unskew_math::packed")]
    pub(super) units: Vec<u64>,
}

pub(super) fn mark(hash: u64, split: Split, is_given: bool) -> u64 {
    hash & HASH_BITS | (split as u64) << 1 | u64::from(is_given)
}

fn split_of(mark: u64) -> Split {
    Split::ALL[(mark >> 1 & 3) as usize % 3]
}

fn is_given(mark: u64) -> bool {
    mark & 1 == 1
}

/// Each mark whose hash was first in another split, after that first mark.
fn crossings<'a>(blocks: impl Iterator<Item = &'a Vec<u64>> + Clone) -> impl Iterator<Item = (u64, u64)> {
    // Growing it would take as much again.
    let mut firsts = HashMap::with_capacity(blocks.clone().map(Vec::len).sum());
    let paired = blocks.flatten().map(move |&mark| (*firsts.entry(mark & HASH_BITS).or_insert(mark), mark));
    paired.filter(|&(first, later)| split_of(first) != split_of(later))
}

/// What lies in more than one split.
#[derive(Default, Serialize, Deserialize)]
pub struct Overlaps {
    pub(super) duplicates: u64,
    pub(super) parted_units: u64,
    /// Units with a row that was free to follow an earlier one, and could not see it. Each has that one's split.
    pub(super) strays: BTreeMap<u64, Split>,
}

impl Overlaps {
    /// Among the marks of some blocks.
    pub fn of(blocks: &[Marks]) -> Self {
        let duplicates = crossings(blocks.iter().map(|marks| &marks.vectors)).count() as u64;
        let mut overlaps = Self { duplicates, ..Self::default() };
        for (first, later) in crossings(blocks.iter().map(|marks| &marks.units)) {
            overlaps.parted_units += 1;
            if !is_given(later) {
                overlaps.strays.insert(first & HASH_BITS, split_of(first));
            }
        }
        overlaps
    }
}
