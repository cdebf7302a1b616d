//! Sums of labelled rows, in f64.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::Matrix;
use unskew_math::vector::{add_scaled, simd, wide_add_scaled, wide_dot};

use crate::exec::{Context, OverShards, Pass, register};
use crate::labels::{Cell, NO_TASK};
use crate::{Result, Shard, Space};

/// Which rows are summed together.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum By {
    Class,
    GroupAndClass,
    Task,
}

impl By {
    pub fn class(within_groups: bool) -> Self {
        if within_groups { Self::GroupAndClass } else { Self::Class }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Sums {
    pub space: Space,
    pub by: By,
}

impl Sums {
    pub fn original(by: By) -> Self {
        Self { space: Space::default(), by }
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct CellSum {
    rows: u64,
    sum: Vec<f64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    cells: BTreeMap<Cell, CellSum>,
    squared_lengths: f64,
}

impl Totals {
    #[inline(always)]
    fn cell(&mut self, cell: Cell, dim: usize) -> &mut CellSum {
        self.cells.entry(cell).or_insert_with(|| CellSum { rows: 0, sum: vec![0.0; dim] })
    }

    fn rows(&self) -> f64 {
        self.cells.values().map(|cell| cell.rows as f64).sum()
    }

    pub fn means(&self) -> BTreeMap<Cell, Vec<f64>> {
        let mean = |total: &CellSum| total.sum.iter().map(|value| value / total.rows as f64).collect();
        self.cells.iter().map(|(&cell, total)| (cell, mean(total))).collect()
    }

    /// Of all rows.
    pub fn mean(&self, dim: usize) -> Vec<f64> {
        let sums = Matrix::from_rows(dim, self.cells.values().map(|cell| &cell.sum));
        sums.scaled(self.cells.len() as f64 / self.rows()).mean_row()
    }

    pub fn rms_length(&self) -> f64 {
        (self.squared_lengths / self.rows()).sqrt()
    }
}

register!(OverShards<Sums>);

impl Pass for Sums {
    const NAME: &'static str = "class sums";
    const HAS_LARGE_PARTIAL: bool = true;
    type Partial = Totals;

    fn map(&self, shard: &Shard, _: &dyn Context) -> Result<Totals> {
        let values = self.space.values(shard);
        let mut totals = Totals::default();
        simd!({
            for (index, row) in values.chunks_exact(shard.dim).enumerate() {
                let label = shard.labels.get(index);
                let cell = match self.by {
                    By::Class => Cell { group: 0, class: label.class },
                    By::GroupAndClass => label.cell(),
                    By::Task if label.task == NO_TASK => continue,
                    By::Task => Cell { group: 0, class: label.task },
                };
                let total = totals.cell(cell, shard.dim);
                total.rows += 1;
                wide_add_scaled(&mut total.sum, 1.0, row);
                totals.squared_lengths += wide_dot(row, row);
            }
        });
        Ok(totals)
    }

    fn merge(&self, totals: &mut Totals, next: Totals) {
        totals.squared_lengths += next.squared_lengths;
        for (cell, next) in next.cells {
            let total = totals.cell(cell, next.sum.len());
            total.rows += next.rows;
            add_scaled(&mut total.sum, 1.0, &next.sum);
        }
    }
}
