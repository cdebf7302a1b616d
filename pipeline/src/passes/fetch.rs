//! Brings a few rows to the driver.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::draw;
use unskew_store::{Dataset, Kind, Result, Rows};

use crate::exec::{Context, Fold, Pass, Runner};
use crate::labels::{Cell, Label, Labels};

/// One row of the source, as it was read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Row {
    pub number: u64,
    pub name: String,
    pub kind: Kind,
    pub vector: Vec<f32>,
}

impl Row {
    pub fn of(rows: &Rows, index: usize, with_vector: bool) -> Self {
        let vector = if with_vector { rows.vector(index).to_vec() } else { Vec::new() };
        Self { number: rows.number(index), name: rows.name(index).into_owned(), kind: rows.kind(index), vector }
    }
}

/// The rows with these numbers, which are sorted.
#[derive(Serialize, Deserialize)]
pub struct Fetch {
    numbers: Vec<u64>,
    with_vectors: bool,
}

impl Pass for Fetch {
    const NAME: &'static str = "fetch";
    type Partial = Vec<Row>;

    fn map(&self, rows: &Rows, _: &Context) -> Result<Vec<Row>> {
        let Some(first) = (!rows.is_empty()).then(|| rows.number(0)) else { return Ok(Vec::new()) };
        let wanted = self.numbers[self.numbers.partition_point(|&number| number < first)..].iter();
        let indices = wanted.map(|number| (number - first) as usize).take_while(|&index| index < rows.len());
        Ok(indices.map(|index| Row::of(rows, index, self.with_vectors)).collect())
    }
}

impl Fold for Fetch {
    fn merge(&self, total: &mut Vec<Row>, next: Vec<Row>) {
        total.extend(next);
    }
}

/// Rows of a source, by number.
pub fn fetch(
    runner: &Runner,
    source: &Dataset,
    numbers: impl IntoIterator<Item = u64>,
    with_vectors: bool,
) -> Result<BTreeMap<u64, Row>> {
    let mut numbers: Vec<u64> = numbers.into_iter().collect();
    numbers.sort_unstable();
    numbers.dedup();
    let Some(shards) = source.shards_with(&numbers) else { return Ok(BTreeMap::new()) };
    Ok(runner.run(&shards, Fetch { numbers, with_vectors })?.into_iter().map(|row| (row.number, row)).collect())
}

/// Some labelled rows.
#[derive(Serialize, Deserialize)]
pub enum Sample {
    /// Each row with this chance.
    Share { seed: u64, share: f64 },
    /// Each row with the chance of its cell.
    ByCell { seed: u64, shares: BTreeMap<Cell, f64> },
    /// Those among these rows of the source, without their vectors.
    Among(std::collections::BTreeSet<u64>),
}

impl Pass for Sample {
    const NAME: &'static str = "sample";
    type Partial = Vec<(Label, Row)>;

    fn map(&self, rows: &Rows, _: &Context) -> Result<Self::Partial> {
        let labels = Labels::of(rows);
        let chance =
            |seed: &u64, index: usize| (draw(*seed, "sample", rows.number(index)) >> 11) as f64 / (1u64 << 53) as f64;
        let is_taken = |&index: &usize| match self {
            Self::Share { seed, share } => chance(seed, index) < *share,
            Self::ByCell { seed, shares } => {
                shares.get(&labels.get(index).cell()).is_some_and(|&share| chance(seed, index) < share)
            }
            Self::Among(numbers) => numbers.contains(&rows.number(index)),
        };
        let with_vector = !matches!(self, Self::Among(_));
        Ok((0..rows.len())
            .filter(is_taken)
            .map(|index| (labels.get(index), Row::of(rows, index, with_vector)))
            .collect())
    }
}

impl Fold for Sample {
    fn merge(&self, total: &mut Self::Partial, next: Self::Partial) {
        total.extend(next);
    }
}

/// All of a split's rows, or about `most` of them. Wide rows lower the cap, to bound memory.
pub fn sample(runner: &Runner, split: &Dataset, most: usize) -> Result<Vec<(Label, Row)>> {
    const MOST_VALUES: usize = 8 << 20;
    let most = most.min(MOST_VALUES / split.dim());
    runner.run(split, Sample::Share { seed: runner.seed, share: most as f64 / split.rows() as f64 })
}
