//! Second moments of labelled rows, in f64.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};
use unskew_math::{Matrix, logistic::with_ones};

use crate::exec::{Context, Dataset, OverShards, Pass, register};
use crate::labels::Cell;
use crate::{Error, Result, Shard, Space};

/// Above this a d×d matrix is too large to pass around or to factor.
const WIDEST: usize = 4096;

pub(crate) fn check_width(dim: usize) -> Result<()> {
    if dim > WIDEST {
        let problem = format!("this needs a square matrix of the {dim} dimensions, over the limit of {WIDEST}");
        return Err(Error::input(problem).fix("use mp, tmp or inlp"));
    }
    Ok(())
}

/// The runs of a shard's cells, cut so that a copy in f64 stays in the CPU's cache and needs no fresh pages.
pub(super) fn in_blocks(shard: &Shard) -> impl Iterator<Item = (Cell, Range<usize>)> {
    const ROWS: usize = 512;
    let blocks = |(cell, run): (Cell, Range<usize>)| {
        run.clone().step_by(ROWS).map(move |start| (cell, start..run.end.min(start + ROWS)))
    };
    shard.labels.runs().into_iter().flat_map(blocks)
}

/// Σ x̃x̃ᵀ, where x̃ is a row less `center`, with a 1 after it: for all rows as group 0, or for each group.
#[derive(Serialize, Deserialize)]
pub(crate) struct Moments {
    pub space: Space,
    /// Empty for the origin.
    pub center: Vec<f64>,
    pub by_group: bool,
}

impl Moments {
    pub fn of(self, split: &Dataset) -> Result<BTreeMap<u32, Matrix>> {
        check_width(split.dim())?;
        let mut moments = split.run(self)?;
        for moment in moments.values_mut() {
            moment.mirror_lower();
        }
        Ok(moments)
    }
}

register!(OverShards<Moments>);

impl Pass for Moments {
    const NAME: &'static str = "moments";
    const HAS_LARGE_PARTIAL: bool = true;
    type Partial = BTreeMap<u32, Matrix>;

    fn map(&self, shard: &Shard, context: &dyn Context) -> Result<Self::Partial> {
        let mut moments = BTreeMap::new();
        for (cell, range) in in_blocks(shard) {
            context.proceed()?;
            let mut centred = with_ones(&self.space.block(shard, range), shard.dim);
            centred.add_to_rows(-1.0, &self.center);
            let sum = moments.entry(if self.by_group { cell.group } else { 0 });
            sum.or_insert_with(|| Matrix::zeros(shard.dim + 1, shard.dim + 1)).add_lower_cross(1.0, &centred, &centred);
        }
        Ok(moments)
    }

    fn merge(&self, total: &mut Self::Partial, next: Self::Partial) {
        for (group, sum) in next {
            total.entry(group).and_modify(|total| total.add(1.0, &sum)).or_insert(sum);
        }
    }
}

/// The covariance of a split about its `mean`. Rows are centred first, so a large mean costs no precision.
pub(crate) fn covariance(split: &Dataset, mean: &[f64]) -> Result<Matrix> {
    let moments = Moments { space: Space::default(), center: mean.to_vec(), by_group: false }.of(split)?;
    let sums = &moments[&0];
    let rows = split.rows() as f64;
    Ok(Matrix::from_fn(mean.len(), mean.len(), |row, column| sums.row(row)[column] / rows))
}
