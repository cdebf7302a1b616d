//! Tukey Median Projection (Haghighatkhah, Fokkens, Sommerauer, Speckmann and Verbeek 2022).

use super::{Fitted, Fitting, Recipe, centres, tukey};
use crate::passes::{By, Sums};
use crate::{Depth, Result};

pub(super) const RECIPE: Recipe = Recipe { work: tukey::WORK, ..Recipe::named("tmp") };

pub(super) fn fit(fitting: &Fitting) -> Result<Fitted> {
    let labelled = fitting.labelled()?;
    let totals = labelled.train.run(Sums::original(By::GroupAndClass))?;
    let medians = tukey::medians(labelled, &totals.means(), fitting.seed)?;
    let points = medians.iter().map(|(&cell, median)| (cell, median.point.clone())).collect();
    let mut fitted = centres::projection(labelled, &points, &totals)?;
    for (cell, median) in medians {
        let class = labelled.census.cell_name(cell);
        fitted.summary.depths.push(Depth { class, median: median.depth, mean: median.mean_depth });
    }
    Ok(fitted)
}
