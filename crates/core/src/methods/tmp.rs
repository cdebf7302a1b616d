//! Tukey Median Projection (Haghighatkhah, Fokkens, Sommerauer, Speckmann and Verbeek 2022).

use super::{Depth, Fitted, Fitting, Recipe, centres, tukey};
use crate::Result;
use crate::passes::{By, Sums};

pub(super) const RECIPE: Recipe = Recipe { can_pool: |_| true, ..Recipe::named("tmp") };

pub(super) fn fit(fitting: &Fitting) -> Result<Fitted> {
    let labelled = fitting.labelled()?;
    let totals = labelled.train.run(Sums::original(By::GroupAndClass))?;
    let means = totals.means();
    centres::check_span(&centres::differences(&means, totals.rms_length(), labelled.dim()))?;
    let medians = tukey::medians(labelled, &means, fitting.seed)?;
    let points = medians.iter().map(|(&cell, median)| (cell, median.point.clone())).collect();
    // A few huge rows inflate the root mean square length, until any difference of medians would pass for rounding.
    let row_length = medians.values().map(|median| median.row_length).fold(0.0, f64::max);
    let mut fitted = centres::projection(labelled, &points, row_length.min(totals.rms_length()))?;
    for (cell, median) in medians {
        let class = labelled.census.cell_name(cell);
        fitted.summary.depths.push(Depth { class, median: median.depth, mean: median.mean_depth });
    }
    Ok(fitted)
}
