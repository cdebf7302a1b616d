//! Mean Projection (Haghighatkhah, Fokkens, Sommerauer, Speckmann and Verbeek 2022).

use super::{Fitted, Fitting, Recipe, centres, tukey};
use crate::Result;
use crate::labels::Labelled;
use crate::message::{Input, examples, message};
use crate::passes::{By, Sums};

pub(super) const RECIPE: Recipe = Recipe::named("mp");

/// A mean less than this deep says that its class is skewed. A perfect centre has a half.
const SKEWED: f64 = 0.3;

pub(crate) fn mean_projection(labelled: &Labelled) -> Result<Fitted> {
    let totals = labelled.train.run(Sums::original(By::GroupAndClass))?;
    centres::projection(labelled, &totals.means(), &totals)
}

pub(super) fn fit(fitting: &Fitting) -> Result<Fitted> {
    let labelled = fitting.labelled()?;
    let mut fitted = mean_projection(labelled)?;
    fitted.summary.equalises_means = true;
    if !fitting.with_diagnostics {
        return Ok(fitted);
    }
    let depths = tukey::quick_mean_depths(labelled, fitting.seed)?.into_iter();
    let skewed: Vec<String> =
        depths.filter(|&(_, depth)| depth < SKEWED).map(|(cell, _)| labelled.census.cell_name(cell)).collect();
    if !skewed.is_empty() {
        let classes = examples(&skewed);
        fitted.summary.notes.warn(message![
            format!("the data is skewed: the mean lies far from the middle of {classes}, so mp may leave much; try "),
            Input::method("tmp")
        ]);
    }
    Ok(fitted)
}
