//! LEACE (Belrose, Schneider-Joseph, Ravfogel, Cotterell, Raff and Biderman 2023).

use unskew_math::whiten::Whitening;
use unskew_math::{Eraser, Matrix};

use super::{Fitted, Fitting, Recipe, centres};
use crate::Result;
use crate::labels::Labelled;
use crate::passes::{By, Sums, covariance};
use crate::transform::erased_nothing;

pub(super) const RECIPE: Recipe = Recipe::named("leace");

/// The train rows' whitening, and the differences of their class means.
pub(super) struct Whitened {
    pub whitening: Whitening,
    pub differences: Matrix,
    pub mean: Vec<f64>,
    has_groups: bool,
}

impl Whitened {
    pub fn new(labelled: &Labelled) -> Result<Self> {
        let dim = labelled.dim();
        let totals = labelled.train.run(Sums::original(By::Class))?;
        let differences = centres::differences(&totals.means(), &totals, dim);
        if differences.height() == 0 {
            return Err(erased_nothing());
        }
        let mean = totals.mean(dim);
        let whitening = Whitening::new(&covariance(&labelled.train, &mean)?, mean.clone())?;
        Ok(Self { whitening, differences, mean, has_groups: labelled.census.has_groups() })
    }

    /// Checks an eraser that was made from these.
    pub fn verified(&self, eraser: Eraser) -> Result<Fitted> {
        let mut fitted = centres::verified(eraser, &self.differences)?;
        fitted.summary.equalises_means = true;
        fitted.summary.by_group = false;
        let rank = self.whitening.rank();
        let dim = self.mean.len();
        if rank < dim {
            fitted = fitted.remark(format!("the train rows' covariance has rank {rank} of {dim}; it was not shrunk"));
        }
        if self.has_groups {
            fitted = fitted.remark("it is fitted on all rows together, not group by group");
        }
        Ok(fitted)
    }
}

pub(super) fn fit(fitting: &Fitting) -> Result<Fitted> {
    let whitened = Whitened::new(fitting.labelled()?)?;
    whitened.verified(whitened.whitening.leace(&whitened.differences)?)
}
