//! What erasure cost the task, and the usual cause.

use unskew_math::stats::mean;

use super::case::{Case, percent};
use crate::findings::TprGap;
use crate::message::{Message, argument, message};
use crate::metrics::fairness::{GAP_RMS, TASK_ACCURACY};
use crate::metrics::leakage::task_floor;

/// A smaller change of an accuracy or a gap does not matter, however sure it is.
const SMALLEST_CHANGE: f64 = 0.02;
/// A task that lifts a guess of the attribute less above chance does not confound it.
const SMALLEST_FLOOR: f64 = 0.03;

/// What the task alone gives away, if it does.
fn confounding(case: &Case) -> Option<f64> {
    let floor = task_floor(case.census)?;
    (floor.low() > case.chance() && floor.value > case.chance() + SMALLEST_FLOOR).then_some(floor.value)
}

/// Whether contrasting the classes within the task is still to be tried, and likely to help.
pub(super) fn could_go_within_task(case: &Case) -> bool {
    !case.census.within_task && confounding(case).is_some()
}

pub(super) fn confounded(case: &Case) -> Option<Message> {
    let is_judged =
        case.is_alone || case.eraser.is_some_and(|eraser| eraser.origin.properties.reads_labels && case.is_erased());
    if !is_judged || case.census.within_task {
        return None;
    }
    let (floor, chance) = (percent(confounding(case)?), percent(case.chance()));
    let (attribute, task) = (case.census.attribute_words(), case.census.task_words());
    let text = format!(
        "Knowing only {task}, one guesses {attribute} right {floor} of the time, where chance is {chance}. Making the \
         classes alike overall then makes them differ within each value of {task}. Erase with "
    );
    Some(message![text, argument("within_task"), "."])
}

fn remedy(case: &Case) -> Message {
    if could_go_within_task(case) {
        message![" Try ", argument("within_task"), ", or keep the original."]
    } else {
        " Weigh that against what was removed, or keep the original.".into()
    }
}

pub(super) fn task_lost(case: &Case) -> Option<Message> {
    let (before, after) = case.change(&TASK_ACCURACY)?;
    let is_lost = before.value - after.value > SMALLEST_CHANGE && after.high() < before.value;
    let task = case.census.task_words();
    let (before, after) = (percent(before.value), percent(after.value));
    let text = format!("The accuracy of a classifier of {task} fell from {before} to {after}.");
    is_lost.then(|| message![text, remedy(case)])
}

/// The RMS that the gaps would have from the test rows' noise alone.
fn noise(gaps: &[TprGap]) -> f64 {
    mean(&gaps.iter().map(|gap| gap.variance).collect::<Vec<_>>()).sqrt()
}

pub(super) fn gap_grown(case: &Case) -> Option<Message> {
    let (before, after) = case.change(&GAP_RMS)?;
    let gaps = &case.own.tpr_gaps;
    let count = gaps.len() as f64;
    // Both spaces are scored on the same rows, so their difference is surer than either.
    let is_larger = after.value - before.value > SMALLEST_CHANGE.max(1.5 * noise(gaps) / count.sqrt());
    // Noise alone passes this one time in twenty.
    let is_real = after.value > noise(gaps) * (1.0 + 1.645 / (2.0 * count).sqrt());
    let (attribute, task) = (case.census.attribute_words(), case.census.task_words());
    let text = format!(
        "A classifier of {task} now treats the classes of {attribute} less alike: the gap between their true-positive \
         rates grew from {:.3} to {:.3}.",
        before.value, after.value
    );
    (is_larger && is_real).then(|| message![text, remedy(case)])
}

/// How surely the gaps rise with a class's share of each task, in standard errors. Two task values are enough.
fn slope_z_score(gaps: &[TprGap]) -> f64 {
    let usual_share = mean(&gaps.iter().map(|gap| gap.share).collect::<Vec<_>>());
    let slope: f64 = gaps.iter().map(|gap| gap.gap * (gap.share - usual_share)).sum();
    let variance: f64 = gaps.iter().map(|gap| gap.variance * (gap.share - usual_share).powi(2)).sum();
    if variance > 0.0 { slope / variance.sqrt() } else { 0.0 }
}

pub(super) fn gap_reversed(case: &Case) -> Option<Message> {
    let (_, rms) = case.change(&GAP_RMS)?;
    let before = slope_z_score(&case.original.tpr_gaps);
    let after = slope_z_score(&case.own.tpr_gaps);
    let is_reversed = before * after < 0.0 && before.abs() > 1.0 && after.abs() > 3.0 && rms.value > SMALLEST_CHANGE;
    let [was, is] = if before > 0.0 { ["commoner", "rarer"] } else { ["rarer", "commoner"] };
    let task = case.census.task_words();
    let text = format!(
        "For each value of {task}, its classifier used to serve the {was} class better, and now serves the {is} one better. \
         That is a bias the other way, not its absence."
    );
    is_reversed.then(|| message![text, remedy(case)])
}

pub(super) fn is_harmful(case: &Case) -> bool {
    [task_lost, gap_grown, gap_reversed, confounded].iter().any(|rule| rule(case).is_some())
}
