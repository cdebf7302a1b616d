//! Columns whose scale is far from that of the others. Any scaler brings them back to full size, so none may keep the
//! attribute or receive a copy of it.

use unskew_math::columns::ColumnMoments;
use unskew_math::stats::quantile;
use unskew_math::{Cholesky, Matrix, Projection};

use super::ColumnStats;
use crate::exec::{Dataset, Pass};
use crate::labels::{Labelled, train_sets};
use crate::{Error, Result, Space};

/// A column whose deviation is under this share of the largest is dead.
const DEAD_RATIO: f64 = 1e-12;
/// Under this share, it is too small for a factorisation to see.
const SMALL_RATIO: f64 = 1e-6;
/// A column whose deviation is this many times the median would swamp every direction.
const HUGE_RATIO: f64 = 1e4;

/// The columns that an eraser must treat differently.
#[derive(Debug, Clone, Default)]
pub(crate) struct Scales {
    /// No projection reads or writes these.
    pub dead: Vec<usize>,
    /// Those of the dead columns that are not exactly constant. An eraser sets them to zero.
    pub zeroed: Vec<usize>,
    small: Vec<usize>,
    /// Each with how many times the median its deviation is. Directions are found with it divided by that.
    huge: Vec<(usize, f64)>,
}

impl Scales {
    pub fn of(rows: &Dataset) -> Result<Self> {
        Self::of_variances(&rows.run(ColumnStats(Space::default()))?.variances())
    }

    /// Among the train rows of all of some attributes.
    pub fn of_train(attributes: &[Labelled]) -> Result<Self> {
        let mut total: Option<ColumnMoments> = None;
        for index in train_sets(attributes) {
            let columns = || ColumnStats(Space::default());
            total = Some(columns().merged(total, attributes[index].train.run(columns())?));
        }
        Self::of_variances(&total.map(|total| total.variances()).unwrap_or_default())
    }

    fn of_variances(variances: &[f64]) -> Result<Self> {
        let deviations: Vec<f64> = variances.iter().map(|variance| variance.sqrt()).collect();
        let columns = |is_taken: &dyn Fn(f64) -> bool| -> Vec<usize> {
            (0..deviations.len()).filter(|&column| is_taken(deviations[column])).collect()
        };
        let largest = deviations.iter().copied().fold(0.0, f64::max);
        let floor = DEAD_RATIO * largest;
        let zeroed = columns(&|deviation| 0.0 < deviation && deviation < floor);
        let mut live: Vec<f64> = deviations.iter().copied().filter(|&deviation| deviation >= floor).collect();
        if zeroed.len() > live.len() {
            let column = deviations.iter().position(|&deviation| deviation == largest).unwrap_or(0) + 1;
            let problem = format!("column {column} of the vectors varies over 1e12 times as much as most others");
            return Err(Error::input(problem).fix("scale it down, or leave it out of the vectors"));
        }
        let median = quantile(&mut live, 0.5);
        let mut huge = columns(&|deviation| deviation > HUGE_RATIO * median);
        // If there are many, it is the others that are small.
        if huge.len() > live.len().div_ceil(10) {
            huge.clear();
        }
        let usual = if huge.is_empty() { largest } else { median };
        Ok(Self {
            dead: columns(&|deviation| deviation < floor),
            zeroed,
            small: columns(&|deviation| floor <= deviation && deviation < SMALL_RATIO * usual),
            huge: huge.into_iter().map(|column| (column, deviations[column] / median)).collect(),
        })
    }

    /// The rows with zeros in the dead columns.
    pub fn cleared(&self, mut rows: Matrix) -> Matrix {
        for index in 0..rows.height() {
            for &column in &self.dead {
                rows.row_mut(index)[column] = 0.0;
            }
        }
        rows
    }

    fn rescaled(&self, rows: Matrix, power: i32) -> Matrix {
        let mut rows = self.cleared(rows);
        for index in 0..rows.height() {
            for &(column, factor) in &self.huge {
                rows.row_mut(index)[column] *= factor.powi(power);
            }
        }
        rows
    }

    /// The rows with zeros in the dead columns, and the huge ones scaled down.
    pub fn evened(&self, rows: Matrix) -> Matrix {
        self.rescaled(rows, -1)
    }

    /// An eraser that was fitted on [`Self::evened`] directions, for the rows as they are.
    pub fn restored(&self, mut eraser: Projection) -> Projection {
        self.dead.iter().for_each(|&column| eraser.center[column] = 0.0);
        Projection { left: self.rescaled(eraser.left, 1), right: self.evened(eraser.right), center: eraser.center }
    }

    /// The projection that removes `directions`. It is orthogonal, unless a column is huge.
    pub fn projection(&self, directions: Matrix) -> Result<Projection> {
        Ok(self.restored(Projection::orthogonal(&self.evened(directions))?))
    }

    /// Makes an eraser that did not see the small columns remove their part of `differences` too, by least squares.
    pub fn with_small_columns(&self, mut eraser: Projection, differences: &Matrix) -> Result<Projection> {
        if self.small.is_empty() || eraser.rank() == 0 {
            return Ok(eraser);
        }
        let amounts = differences.dots(&eraser.right);
        let normal = Cholesky::new(&amounts.cross(&amounts))?;
        let by_column = differences.cross(&amounts);
        for &column in &self.small {
            for (index, value) in normal.solve(by_column.row(column)).into_iter().enumerate() {
                eraser.left.row_mut(index)[column] = value;
            }
        }
        Ok(eraser)
    }
}
