//! Brings some labelled rows to the driver.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use unskew_math::draw;

use crate::exec::{Cancel, Dataset, Pass};
use crate::labels::{Cell, Label};
use crate::{Result, Row, Shard};

/// Wide rows make a sample smaller, to bound memory.
const MOST_VALUES: usize = 8 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sampled {
    pub label: Label,
    pub row: Row,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Sample {
    /// Each row with this chance.
    Share { seed: u64, share: f64 },
    /// Each row with the chance of its cell.
    ByCell { seed: u64, shares: BTreeMap<Cell, f64> },
    /// Those among these rows of the source, without their vectors.
    Among(BTreeSet<u64>),
}

impl Sample {
    fn takes(&self, number: u64, label: Label) -> bool {
        let chance = |seed: &u64| (draw(*seed, "sample", number) >> 11) as f64 / (1u64 << 53) as f64;
        match self {
            Self::Share { seed, share } => chance(seed) < *share,
            Self::ByCell { seed, shares } => shares.get(&label.cell()).is_some_and(|&share| chance(seed) < share),
            Self::Among(numbers) => numbers.contains(&number),
        }
    }
}

impl Pass for Sample {
    const NAME: &'static str = "sample";
    type Partial = Vec<Sampled>;

    fn map(&self, shard: &Shard, _: Cancel) -> Result<Self::Partial> {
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
    let most = most.min(MOST_VALUES / split.dim());
    split.run(Sample::Share { seed, share: most as f64 / split.rows() as f64 })
}
