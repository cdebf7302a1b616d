//! The covariance of each cell of labelled rows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::Matrix;

use super::moments::{check_width, in_blocks};
use super::{By, Sums};
use crate::exec::{Context, OverShards, Pass, register};
use crate::labels::{Cell, Labelled, Split};
use crate::{Result, Shard};

/// One pass takes as many cells as have this many values, so that memory does not grow with their number.
const VALUES_A_PASS: usize = 1 << 22;

/// Σ (x − m)(x − m)ᵀ in each of some cells, whose means are m.
#[derive(Serialize, Deserialize)]
pub(super) struct CellScatters(BTreeMap<Cell, Vec<f64>>);

register!(OverShards<CellScatters>);

impl Pass for CellScatters {
    const NAME: &'static str = "class covariances";
    const HAS_LARGE_PARTIAL: bool = true;
    type Partial = BTreeMap<Cell, Matrix>;

    fn map(&self, shard: &Shard, context: &dyn Context) -> Result<Self::Partial> {
        let mut scatters = BTreeMap::new();
        for (cell, range) in in_blocks(shard) {
            let Some(mean) = self.0.get(&cell) else { continue };
            context.proceed()?;
            let mut centred = Matrix::from_values(shard.dim, shard.vectors(range));
            centred.add_to_rows(-1.0, mean);
            let scatter = scatters.entry(cell).or_insert_with(|| Matrix::zeros(shard.dim, shard.dim));
            scatter.add_lower_cross(1.0, &centred, &centred);
        }
        Ok(scatters)
    }

    fn merge(&self, total: &mut Self::Partial, next: Self::Partial) {
        for (cell, scatter) in next {
            total.entry(cell).and_modify(|total| total.add(1.0, &scatter)).or_insert(scatter);
        }
    }
}

/// The train rows of one class in one group.
pub(crate) struct CellShape {
    pub cell: Cell,
    pub rows: f64,
    pub mean: Vec<f64>,
    pub covariance: Matrix,
}

/// Shows each cell that has train rows, in order, but for those of groups of one class.
pub(crate) fn each_cell(labelled: &Labelled, mut visit: impl FnMut(CellShape)) -> Result<()> {
    let dim = labelled.dim();
    check_width(dim)?;
    let contrasts = labelled.census.contrasts();
    let means = labelled.train.run(Sums::original(By::GroupAndClass))?.means();
    let means: Vec<_> = means.into_iter().filter(|(cell, _)| contrasts.contains_key(&cell.group)).collect();
    for some in means.chunks((VALUES_A_PASS / (dim * dim)).max(1)) {
        let scatters = labelled.train.run(CellScatters(some.iter().cloned().collect()))?;
        for ((cell, mut scatter), (_, mean)) in scatters.into_iter().zip(some) {
            let rows = labelled.census.counts(Split::Train).cells[&cell] as f64;
            scatter.mirror_lower();
            labelled.train.proceed()?;
            visit(CellShape { cell, rows, mean: mean.clone(), covariance: scatter.scaled(rows.recip()) });
        }
    }
    Ok(())
}
