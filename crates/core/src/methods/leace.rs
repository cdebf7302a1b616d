//! LEACE (Belrose, Schneider-Joseph, Ravfogel, Cotterell, Raff and Biderman 2023).

use unskew_math::{Matrix, Projection, vector::add_scaled, whiten::Whitening};

use super::centres::{self, Contrasts};
use super::{Fitted, Fitting, Recipe, Takes};
use crate::Result;
use crate::labels::{Census, Labelled, train_sets};
use crate::passes::{Scales, check_width, covariance};
use crate::transform::erased_nothing;

pub(super) const RECIPE: Recipe =
    Recipe { takes: Takes::Any, can_pool: |census| census.within_task, ..Recipe::named("leace") };

/// The train rows' whitening, and their cross-covariances with the attributes.
pub(super) struct Whitened<'a> {
    pub whitening: Whitening,
    /// With any huge column scaled down, as it is for the whitening.
    pub evened_differences: Matrix,
    pub scales: Scales,
    differences: Matrix,
    census: &'a Census,
}

impl<'a> Whitened<'a> {
    pub fn new(fitting: &Fitting<'a>) -> Result<Self> {
        let labelled = fitting.labelled()?;
        if labelled.census.within_task {
            fitting.attributes.iter().try_for_each(centres::check_groups)?;
        }
        let Contrasts { differences, mut means } = Contrasts::of(fitting.attributes, labelled.census.within_task)?;
        if differences.height() == 0 {
            return Err(erased_nothing());
        }
        if fitting.has_unit_rows {
            // Moments about the origin give an eraser with no bias.
            means.iter_mut().for_each(|mean| mean.fill(0.0));
        }
        let (mean, covariance) = pooled(fitting.attributes, &means)?;
        let scales = Scales::of_train(fitting.attributes)?;
        let covariance = scales.evened(scales.evened(covariance).transposed());
        let whitening = labelled.train.compute(move || Whitening::new(&covariance, mean))??;
        let differences = scales.cleared(differences);
        let evened_differences = scales.evened(differences.clone());
        Ok(Self { whitening, evened_differences, scales, differences, census: &labelled.census })
    }

    /// Checks an eraser that was made from these.
    pub fn verified(&self, eraser: Projection) -> Result<Fitted> {
        let eraser = self.scales.with_small_columns(self.scales.restored(eraser), &self.differences)?;
        let mut fitted = centres::verified(eraser, &self.differences, &self.scales)?;
        fitted.properties.equalises_means = true;
        fitted.properties.by_group = self.census.within_task;
        let rank = self.whitening.rank();
        let dim = self.differences.width();
        if rank < dim {
            fitted = fitted.remark(format!("the train rows' covariance has rank {rank} of {dim}; it was not shrunk"));
        }
        if self.census.has_groups() && !self.census.within_task {
            fitted = fitted.remark("it is fitted on all rows together, not group by group");
        }
        Ok(fitted)
    }
}

/// The mean and covariance of the train rows. Where attributes have different rows, a row counts once for each set.
fn pooled(attributes: &[Labelled], means: &[Vec<f64>]) -> Result<(Vec<f64>, Matrix)> {
    let sets = train_sets(attributes);
    let all_rows: u64 = sets.iter().map(|&index| attributes[index].train.rows()).sum();
    let share = |index: usize| attributes[index].train.rows() as f64 / all_rows as f64;
    let dim = attributes[0].dim();
    let mut mean = vec![0.0; dim];
    for &index in &sets {
        add_scaled(&mut mean, share(index), &means[index]);
    }
    check_width(dim)?;
    let mut total = Matrix::zeros(dim, dim);
    for &index in &sets {
        total.add(share(index), &covariance(&attributes[index].train, &mean)?);
    }
    Ok((mean, total))
}

pub(super) fn fit(fitting: &Fitting) -> Result<Fitted> {
    let whitened = Whitened::new(fitting)?;
    whitened.verified(whitened.whitening.leace(&whitened.evened_differences)?)
}
