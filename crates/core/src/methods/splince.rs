//! SPLINCE (Holstege, Ravfogel and Wouters 2025): LEACE, keeping the covariance with a task.

use unskew_math::{basis, vector::difference};

use super::{Fitted, Fitting, Recipe, Takes, centres, leace::Whitened, pooling};
use crate::message::{argument, message, method};
use crate::passes::{By, Sums};
use crate::{Error, Result};

pub(super) const RECIPE: Recipe = Recipe { takes: Takes::Any, ..Recipe::named("splince") };

pub(super) fn fit(fitting: &Fitting) -> Result<Fitted> {
    let labelled = fitting.labelled()?;
    if labelled.census.tasks.len() < 2 {
        let remedy = message!["give ", argument("task")];
        return Err(Error::input("it needs a task of two or more values to keep").fix(remedy));
    }
    let totals = labelled.train.run(Sums::original(By::Task))?;
    let mean = labelled.train.run(Sums::original(By::class(labelled.census.within_task)))?.mean(labelled.dim());
    // Rows without a task count as one more value of it, so each task's mean is taken from that of all rows.
    let offsets = totals.means().into_values().map(|task_mean| difference(&task_mean, &mean));
    let kept = centres::beyond_rounding(offsets, totals.rms_length(), labelled.dim());
    if basis(&kept)?.height() == labelled.dim() {
        let problem = format!("the task's {} values span every direction, so none could be removed", kept.height());
        return Err(Error::input(problem).fix(message!["use ", method("leace")]));
    }
    // Pooling hides the task's means, so it comes after they are taken.
    let pools = labelled.census.within_task && pooling::is_needed(fitting.attributes);
    pooling::fit(fitting, pools, |fitting| {
        let whitened = Whitened::new(fitting)?;
        let kept = whitened.scales.evened(kept);
        whitened.verified(whitened.whitening.splince(&whitened.evened_differences, &kept)?)
    })
}
