//! How the rows go with an attribute that is a number.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::vector::{add_scaled, simd, wide_add_scaled};

use crate::exec::{Context, OverShards, Pass, register};
use crate::labels::Spread;
use crate::{Result, Shard};

/// A group in which the standardised number varies less than this has one value only.
const LEAST_VARIANCE: f64 = 1e-12;

/// Sums for each group, or for all rows as group 0.
#[derive(Serialize, Deserialize)]
pub(crate) struct NumberSums {
    pub spread: Spread,
    pub by_group: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct NumberTotal {
    rows: f64,
    numbers: f64,
    squares: f64,
    vectors: Vec<f64>,
    products: Vec<f64>,
}

impl NumberTotal {
    fn new(dim: usize) -> Self {
        Self { rows: 0.0, numbers: 0.0, squares: 0.0, vectors: vec![0.0; dim], products: vec![0.0; dim] }
    }

    /// How far a row moves, on average, with one standard deviation of the number. `None` if that does not vary.
    pub fn shift(&self) -> Option<Vec<f64>> {
        let mean = self.numbers / self.rows;
        let variance = self.squares / self.rows - mean * mean;
        let shift = |(product, sum): (&f64, &f64)| (product - mean * sum) / self.rows / variance.sqrt();
        (variance > LEAST_VARIANCE).then(|| self.products.iter().zip(&self.vectors).map(shift).collect())
    }
}

register!(OverShards<NumberSums>);

impl Pass for NumberSums {
    const NAME: &'static str = "number sums";
    const HAS_LARGE_PARTIAL: bool = true;
    type Partial = BTreeMap<u32, NumberTotal>;

    fn map(&self, shard: &Shard, _: &dyn Context) -> Result<Self::Partial> {
        let mut totals = BTreeMap::new();
        for (cell, range) in shard.labels.runs() {
            let total = totals.entry(if self.by_group { cell.group } else { 0 });
            let total = total.or_insert_with(|| NumberTotal::new(shard.dim));
            simd!({
                for index in range {
                    let number = self.spread.standardised(shard.labels.values[index]);
                    total.rows += 1.0;
                    total.numbers += number;
                    total.squares += number * number;
                    wide_add_scaled(&mut total.vectors, 1.0, shard.vector(index));
                    wide_add_scaled(&mut total.products, number, shard.vector(index));
                }
            });
        }
        Ok(totals)
    }

    fn merge(&self, totals: &mut Self::Partial, next: Self::Partial) {
        for (group, next) in next {
            let total = totals.entry(group).or_insert_with(|| NumberTotal::new(next.vectors.len()));
            total.rows += next.rows;
            total.numbers += next.numbers;
            total.squares += next.squares;
            add_scaled(&mut total.vectors, 1.0, &next.vectors);
            add_scaled(&mut total.products, 1.0, &next.products);
        }
    }
}
