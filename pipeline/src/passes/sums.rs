//! First and second moments of labelled rows, in f64.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::Matrix;
use unskew_math::logistic::with_ones;
use unskew_math::vector::{add_scaled, simd, wide_add_scaled, wide_dot};
use unskew_store::{Dataset, Error, Number, Result, Rows};

use crate::exec::{Context, Fold, Pass, Runner, wide_span};
use crate::labels::{Cell, Labels, NO_TASK};
use crate::space::Space;

/// Above this a d×d matrix is too large to pass around or to factor.
const WIDEST_FOR_MOMENTS: usize = 4096;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum By {
    Class,
    GroupAndClass,
    Task,
}

/// Sums of the rows of each class.
#[derive(Serialize, Deserialize)]
pub struct Sums {
    pub space: Space,
    /// Rounds the rows first, as writing them would.
    pub number: Number,
    pub by: By,
}

impl Sums {
    pub fn original(by: By) -> Self {
        Self { space: Space::default(), number: Number::F32, by }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    cells: BTreeMap<Cell, (u64, Vec<f64>)>,
    squared_lengths: f64,
}

impl Totals {
    fn count(&self) -> f64 {
        self.cells.values().map(|(count, _)| *count as f64).sum()
    }

    pub fn means(&self) -> BTreeMap<Cell, Vec<f64>> {
        self.cells
            .iter()
            .map(|(&cell, (count, sum))| (cell, sum.iter().map(|value| value / *count as f64).collect()))
            .collect()
    }

    pub fn mean(&self, dim: usize) -> Vec<f64> {
        Matrix::from_rows(dim, self.cells.values().map(|(_, sum)| sum))
            .scaled(self.cells.len() as f64 / self.count())
            .mean_row()
    }

    pub fn rms_length(&self) -> f64 {
        (self.squared_lengths / self.count()).sqrt()
    }
}

impl Pass for Sums {
    const NAME: &'static str = "class sums";
    type Partial = Totals;

    fn map(&self, rows: &Rows, _: &Context) -> Result<Totals> {
        let (labels, rows, mut totals) =
            (Labels::of(rows), self.space.apply(rows).rounded(self.number), Totals::default());
        simd(
            #[inline(always)]
            || {
                for index in 0..rows.len() {
                    let (label, row) = (labels.get(index), rows.vector(index));
                    let cell = match self.by {
                        By::Class => Cell { group: 0, class: label.class },
                        By::GroupAndClass => label.cell(),
                        By::Task if label.task == NO_TASK => continue,
                        By::Task => Cell { group: 0, class: label.task },
                    };
                    let (count, sum) = totals.cells.entry(cell).or_insert_with(|| (0, vec![0.0; rows.dim]));
                    *count += 1;
                    wide_add_scaled(sum, 1.0, row);
                    totals.squared_lengths += wide_dot(row, row);
                }
            },
        );
        Ok(totals)
    }
}

impl Fold for Sums {
    fn span(&self, shards: usize) -> usize {
        wide_span(shards)
    }

    fn merge(&self, total: &mut Totals, next: Totals) {
        total.squared_lengths += next.squared_lengths;
        for (cell, (count, sum)) in next.cells {
            let total = total.cells.entry(cell).or_insert_with(|| (0, vec![0.0; sum.len()]));
            total.0 += count;
            add_scaled(&mut total.1, 1.0, &sum);
        }
    }
}

/// Σ x̃x̃ᵀ, where x̃ is a row less `center`, with a 1 after it: for all rows as group 0, or for each group.
#[derive(Serialize, Deserialize)]
pub struct Moments {
    space: Space,
    center: Vec<f64>,
    by_group: bool,
}

impl Moments {
    pub fn run(
        runner: &Runner,
        split: &Dataset,
        space: Space,
        center: Vec<f64>,
        by_group: bool,
    ) -> Result<BTreeMap<u32, Matrix>> {
        if split.dim() > WIDEST_FOR_MOMENTS {
            let problem = format!(
                "this needs a square matrix of the {} dimensions, over the limit of {WIDEST_FOR_MOMENTS}",
                split.dim()
            );
            return Err(Error::input(problem).fix("use mp, tmp or inlp"));
        }
        let mut moments = runner.run(split, Self { space, center, by_group })?;
        moments.values_mut().for_each(Matrix::mirror_lower);
        Ok(moments)
    }
}

impl Pass for Moments {
    const NAME: &'static str = "moments";
    type Partial = BTreeMap<u32, Matrix>;

    fn map(&self, rows: &Rows, _: &Context) -> Result<Self::Partial> {
        let mut moments = BTreeMap::new();
        for (cell, range) in Labels::of(rows).runs() {
            let mut centred = with_ones(&self.space.block(rows, range), rows.dim);
            (0..centred.height()).for_each(|index| add_scaled(centred.row_mut(index), -1.0, &self.center));
            let sum = moments.entry(if self.by_group { cell.group } else { 0 });
            sum.or_insert_with(|| Matrix::zeros(rows.dim + 1, rows.dim + 1)).add_lower_cross(1.0, &centred, &centred);
        }
        Ok(moments)
    }
}

impl Fold for Moments {
    fn span(&self, shards: usize) -> usize {
        wide_span(shards)
    }

    fn merge(&self, total: &mut Self::Partial, next: Self::Partial) {
        for (group, sum) in next {
            total.entry(group).and_modify(|total| total.add(1.0, &sum)).or_insert(sum);
        }
    }
}

/// The covariance of a split about its `mean`. Rows are centred first, so a large mean costs no precision.
pub fn covariance(runner: &Runner, split: &Dataset, mean: &[f64]) -> Result<Matrix> {
    let moments = Moments::run(runner, split, Space::default(), mean.to_vec(), false)?;
    let (moments, rows) = (&moments[&0], split.rows() as f64);
    Ok(Matrix::from_fn(mean.len(), mean.len(), |row, column| moments.row(row)[column] / rows))
}
