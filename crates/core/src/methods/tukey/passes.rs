//! The sums over each class's rows that the two searches need.

use serde::{Deserialize, Serialize};
use unskew_math::Matrix;
use unskew_math::depth::{Coordinates, Halfspaces, Occupancy};

use crate::exec::{Context, OverShards, Pass, register};
use crate::labels::Cell;
use crate::{Result, Shard};

/// A cell's rows in a shard, which are side by side.
fn rows_by_cell<'a>(shard: &'a Shard) -> impl Fn(&Cell) -> &'a [f32] {
    let runs = shard.labels.runs();
    move |cell| runs.get(cell).map_or(&[], |range| shard.vectors(range.clone()))
}

#[derive(Serialize, Deserialize)]
pub(super) struct Pull(pub Vec<(Cell, Coordinates)>);

register!(OverShards<Pull>);

impl Pass for Pull {
    const NAME: &'static str = "weiszfeld step";
    const HAS_LARGE_PARTIAL: bool = true;
    type Partial = Matrix;

    fn map(&self, shard: &Shard, _: &dyn Context) -> Result<Matrix> {
        let rows_of = rows_by_cell(shard);
        Ok(Matrix::from_rows(shard.dim + 1, self.0.iter().map(|(cell, frame)| frame.pull(rows_of(cell)))))
    }

    fn merge(&self, total: &mut Matrix, next: Matrix) {
        total.add(1.0, &next);
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Occupy(pub Vec<(Cell, Halfspaces)>);

register!(OverShards<Occupy>);

impl Pass for Occupy {
    const NAME: &'static str = "depth step";
    const HAS_LARGE_PARTIAL: bool = true;
    type Partial = Vec<Occupancy>;

    fn map(&self, shard: &Shard, _: &dyn Context) -> Result<Self::Partial> {
        let rows_of = rows_by_cell(shard);
        Ok(self.0.iter().map(|(cell, halfspaces)| halfspaces.occupancy(rows_of(cell))).collect())
    }

    fn merge(&self, total: &mut Self::Partial, next: Self::Partial) {
        for (total, next) in total.iter_mut().zip(&next) {
            total.merge(next);
        }
    }
}
