//! LEACE (Belrose, Schneider-Joseph, Ravfogel, Cotterell, Raff and Biderman 2023).

use unskew_math::whiten::Whitening;
use unskew_math::{Eraser, Matrix};

use super::{Fitted, Fitting, Recipe, centres};
use crate::Result;
use crate::labels::Labelled;
use crate::passes::{By, DeadColumns, Sums, covariance};
use crate::transform::erased_nothing;

pub(super) const RECIPE: Recipe = Recipe::named("leace");

/// The train rows' whitening, and the differences of their class means.
pub(super) struct Whitened {
    pub whitening: Whitening,
    pub differences: Matrix,
    pub mean: Vec<f64>,
    dead: DeadColumns,
    has_groups: bool,
    by_group: bool,
}

impl Whitened {
    pub fn new(labelled: &Labelled) -> Result<Self> {
        let dim = labelled.dim();
        let by_group = labelled.census.within_task;
        let totals = labelled.train.run(Sums::original(By::class(by_group)))?;
        let differences = centres::differences(&totals.means(), &totals, dim);
        if differences.height() == 0 {
            return Err(erased_nothing());
        }
        let mean = totals.mean(dim);
        let covariance = covariance(&labelled.train, &mean)?;
        let dead = DeadColumns::of_covariance(&covariance);
        let covariance = dead.cleared(dead.cleared(covariance).transposed());
        let center = mean.clone();
        let whitening = labelled.train.compute(move || Whitening::new(&covariance, center))??;
        let differences = dead.cleared(differences);
        Ok(Self { whitening, differences, mean, dead, has_groups: labelled.census.has_groups(), by_group })
    }

    /// Checks an eraser that was made from these.
    pub fn verified(&self, eraser: Eraser) -> Result<Fitted> {
        let mut fitted = centres::verified(self.dead.spared_by(eraser), &self.differences)?;
        fitted.summary.equalises_means = true;
        fitted.summary.by_group = self.by_group;
        let rank = self.whitening.rank();
        let dim = self.mean.len();
        if rank < dim {
            fitted = fitted.remark(format!("the train rows' covariance has rank {rank} of {dim}; it was not shrunk"));
        }
        if self.has_groups && !self.by_group {
            fitted = fitted.remark("it is fitted on all rows together, not group by group");
        }
        Ok(fitted)
    }
}

pub(super) fn fit(fitting: &Fitting) -> Result<Fitted> {
    let whitened = Whitened::new(fitting.labelled()?)?;
    whitened.verified(whitened.whitening.leace(&whitened.differences)?)
}
