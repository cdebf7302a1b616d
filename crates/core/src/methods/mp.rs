//! Mean Projection (Haghighatkhah, Fokkens, Sommerauer, Speckmann and Verbeek 2022).

use unskew_math::{Matrix, Projection};

use super::centres::{self, Contrasts};
use super::{Fitted, Fitting, Recipe, Takes, tukey};
use crate::Result;
use crate::labels::Labelled;
use crate::message::{examples, message, method};
use crate::passes::Scales;

pub(super) const RECIPE: Recipe = Recipe { takes: Takes::Any, can_pool: |_| true, ..Recipe::named("mp") };

/// A mean less than this deep says that its class is skewed. A perfect centre has a half.
const SKEWED: f64 = 0.3;

/// The orthogonal projection after which no attribute has a covariance with the rows, within any group.
#[derive(Clone)]
pub(crate) struct MeanProjection {
    pub fitted: Fitted,
    pub eraser: Projection,
    pub scales: Scales,
}

impl MeanProjection {
    pub fn of(attributes: &[Labelled]) -> Result<Self> {
        attributes.iter().try_for_each(centres::check_groups)?;
        let scales = Scales::of_train(attributes)?;
        let differences = scales.cleared(Contrasts::of(attributes, true)?.differences);
        let eraser = scales.projection(differences.clone())?;
        Ok(Self { fitted: centres::verified(eraser.clone(), &differences, &scales)?, eraser, scales })
    }

    /// What it leaves of a symmetric matrix, without the dead columns.
    pub fn left_of(&self, mut symmetric: Matrix) -> Matrix {
        let Projection { left, right, .. } = &self.eraser;
        for _ in 0..2 {
            symmetric = self.scales.cleared(symmetric);
            symmetric.add(-1.0, &symmetric.dots(right).times(left));
            symmetric = symmetric.transposed();
        }
        symmetric
    }
}

pub(super) fn fit(fitting: &Fitting) -> Result<Fitted> {
    let mut fitted = MeanProjection::of(fitting.some_attributes()?)?.fitted;
    fitted.properties.equalises_means = true;
    // `tmp`, which the warning offers, takes one attribute of classes.
    let [labelled] = fitting.attributes else { return Ok(fitted) };
    if !fitting.with_diagnostics || labelled.census.is_number() {
        return Ok(fitted);
    }
    let depths = tukey::quick_mean_depths(labelled, fitting.seed)?.into_iter();
    let skewed: Vec<String> =
        depths.filter(|&(_, depth)| depth < SKEWED).map(|(cell, _)| labelled.census.cell_name(cell)).collect();
    if !skewed.is_empty() {
        let classes = examples(&skewed);
        fitted.summary.notes.warn(message![
            format!("the data is skewed: the mean lies far from the middle of {classes}, so mp may leave much; try "),
            method("tmp")
        ]);
    }
    Ok(fitted)
}
