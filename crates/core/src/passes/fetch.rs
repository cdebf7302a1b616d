//! Brings a few rows to the driver.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::exec::{Context, Dataset, OverShards, Pass, register};
use crate::{Result, Row, Shard};

#[derive(Serialize, Deserialize)]
pub(super) struct Fetch {
    /// Sorted.
    numbers: Vec<u64>,
    with_vectors: bool,
}

register!(OverShards<Fetch>);

impl Pass for Fetch {
    const NAME: &'static str = "fetch";
    type Partial = Vec<Row>;

    fn map(&self, shard: &Shard, _: &dyn Context) -> Result<Vec<Row>> {
        let first = shard.number(0);
        let wanted = &self.numbers[self.numbers.partition_point(|&number| number < first)..];
        let indices = wanted.iter().map(|number| (number - first) as usize).take_while(|&index| index < shard.len());
        Ok(indices.map(|index| shard.row(index, self.with_vectors)).collect())
    }

    fn merge(&self, total: &mut Vec<Row>, next: Vec<Row>) {
        total.extend(next);
    }
}

/// Rows of a source, by number.
pub fn fetch(
    source: &Dataset,
    numbers: impl IntoIterator<Item = u64>,
    with_vectors: bool,
) -> Result<BTreeMap<u64, Row>> {
    let mut numbers: Vec<u64> = numbers.into_iter().collect();
    numbers.sort_unstable();
    numbers.dedup();
    let shards = source.shards_with(&numbers);
    if shards.rows() == 0 {
        return Ok(BTreeMap::new());
    }
    Ok(shards.run(Fetch { numbers, with_vectors })?.into_iter().map(|row| (row.number, row)).collect())
}
