//! Brings some labelled rows to the driver.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use unskew_math::{columns::ColumnMoments, draw};

use crate::exec::{Context, Dataset, OverShards, Pass, register};
use crate::labels::{Cell, Label, Labelled, Split};
use crate::{Result, Row, Shard, Space};

/// Wide rows make a sample smaller, to bound memory.
pub(crate) const MOST_SAMPLE_VALUES: usize = 8 << 20;
/// With fewer columns, a network is quick anyway.
const NARROWEST_TO_REDUCE: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sampled {
    pub label: Label,
    pub row: Row,
}

impl Sampled {
    pub fn cluster(&self) -> u64 {
        self.label.cluster(&self.row.vector)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Sample {
    /// Each row with this chance.
    Share { seed: u64, share: f64 },
    /// Each row with the chance of its cell.
    ByCell { seed: u64, shares: BTreeMap<Cell, f64> },
    /// Each unit, whole, with this chance.
    Units { seed: u64, share: f64 },
    /// Those among these rows of the source, without their vectors.
    Among(BTreeSet<u64>),
}

impl Sample {
    fn takes(&self, number: u64, label: Label) -> bool {
        let chance = |seed: &u64, key: u64| (draw(*seed, "sample", key) >> 11) as f64 / (1u64 << 53) as f64;
        match self {
            Self::Share { seed, share } => chance(seed, number) < *share,
            Self::ByCell { seed, shares } => {
                shares.get(&label.cell()).is_some_and(|&share| chance(seed, number) < share)
            }
            Self::Units { seed, share } => label.unit().is_some_and(|unit| chance(seed, unit) < *share),
            Self::Among(numbers) => numbers.contains(&number),
        }
    }
}

register!(OverShards<Sample>);

impl Pass for Sample {
    const NAME: &'static str = "sample";
    type Partial = Vec<Sampled>;

    fn map(&self, shard: &Shard, _: &dyn Context) -> Result<Self::Partial> {
        let with_vector = !matches!(self, Self::Among(_));
        let taken = (0..shard.len()).filter(|&index| self.takes(shard.number(index), shard.labels.get(index)));
        Ok(taken.map(|index| Sampled { label: shard.labels.get(index), row: shard.row(index, with_vector) }).collect())
    }

    fn merge(&self, total: &mut Self::Partial, next: Self::Partial) {
        total.extend(next);
    }
}

/// All of a split's rows, or about `most` of them.
pub(crate) fn sample(split: &Dataset, seed: u64, most: usize) -> Result<Vec<Sampled>> {
    let most = most.min(MOST_SAMPLE_VALUES / split.dim());
    split.run(Sample::Share { seed, share: most as f64 / split.rows() as f64 }).map(in_row_order)
}

/// The vectors of the rows to fit on and of the rows to score, in a space, both standardised by the former.
pub(crate) fn standardised(space: &Space, dim: usize, rows: [&[&Sampled]; 2]) -> [Vec<f32>; 2] {
    let mut vectors = rows.map(|rows| space.vectors(rows.iter().map(|sampled| &sampled.row)));
    let scaler = ColumnMoments::of(&vectors[0], dim).standardising();
    vectors.iter_mut().for_each(|vectors| scaler.apply(vectors));
    vectors
}

/// As [`standardised`], and with the number of columns. Far fewer rows than columns are given in a basis of their own
/// span, outside which a network would learn nothing.
pub(crate) fn for_network(space: &Space, dim: usize, rows: [&[&Sampled]; 2]) -> Result<([Vec<f32>; 2], usize)> {
    let ([fitting, scored], count) = (standardised(space, dim, rows), rows[0].len());
    if dim < NARROWEST_TO_REDUCE || !(1..=dim * 2 / 3).contains(&count) {
        return Ok(([fitting, scored], dim));
    }
    Ok((unskew_math::span::coordinates([&fitting, &scored], dim)?, count))
}

/// A shard is sorted by group, and a figure of the original rows should not depend on the groups.
fn in_row_order(mut rows: Vec<Sampled>) -> Vec<Sampled> {
    rows.sort_by_key(|sampled| sampled.row.number);
    rows
}

/// As [`sample`], but only the larger classes are thinned, so that a rare one keeps all of its rows.
pub(crate) fn sample_evenly(labelled: &Labelled, split: Split, seed: u64, most: usize) -> Result<Vec<Sampled>> {
    sample_by_quota(labelled, split, seed, quota(labelled, split, most))
}

/// About `most` rows of each class, or all of a smaller one.
pub(crate) fn sample_classes(labelled: &Labelled, split: Split, seed: u64, most: usize) -> Result<Vec<Sampled>> {
    sample_by_quota(labelled, split, seed, quota(labelled, split, usize::MAX).min(most as f64))
}

/// How many rows the largest class may have in a sample of `most`.
fn quota(labelled: &Labelled, split: Split, most: usize) -> f64 {
    let counts = labelled.census.counts(split);
    let mut sizes: Vec<u64> = (0..labelled.census.classes.len().max(1)).map(|class| counts.of_class(class)).collect();
    sizes.sort_unstable();
    let mut room = most.min(MOST_SAMPLE_VALUES / labelled.dim()) as f64;
    let mut quota = 0.0;
    for (served, &size) in sizes.iter().enumerate() {
        quota = room / (sizes.len() - served) as f64;
        room -= quota.min(size as f64);
    }
    quota
}

fn sample_by_quota(labelled: &Labelled, split: Split, seed: u64, quota: f64) -> Result<Vec<Sampled>> {
    if !labelled.has(split) {
        return Ok(Vec::new());
    }
    let counts = labelled.census.counts(split);
    let shares = counts.cells.keys().map(|&cell| (cell, quota / counts.of_class(cell.class as usize) as f64));
    labelled.rows(split).run(Sample::ByCell { seed, shares: shares.collect() }).map(in_row_order)
}
