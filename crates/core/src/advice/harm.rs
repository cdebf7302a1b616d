//! What erasure cost the task, and the usual cause.

use unskew_math::stats::{mean, mean_interval};
use unskew_math::vector::difference;

use super::Code;
use super::case::{Case, percent};
use crate::findings::{Confounding, FigureId, TprGap};
use crate::labels::Census;
use crate::message::{Message, argument, examples, message, method};
use crate::metrics::fairness::{BALANCED_ACCURACY, GAP_NOISE, GAP_RMS, WORST_GROUP};
use crate::metrics::leakage::TASK_FLOOR;
use crate::metrics::search::NDCG;

/// What was found, and what to do about it.
type Harm = (String, Message);

/// A smaller change of an accuracy or a gap does not matter, however sure it is.
const SMALLEST_CHANGE: f64 = 0.02;
/// A task that lifts a guess of the attribute less above chance does not confound it.
const SMALLEST_FLOOR: f64 = 0.03;

/// What the task alone gives away, if it does and the classes were made alike overall all the same.
pub(super) fn ignored_floor(case: &Case) -> Option<f64> {
    let floor = case.own.figure(&TASK_FLOOR).filter(|_| !case.census.within_task)?;
    (floor.low() > case.chance() && floor.value > case.chance() + SMALLEST_FLOOR).then_some(floor.value)
}

/// What to do about a confounding that was found without a task.
pub(crate) fn confounding_advice(found: &Confounding, census: &Census) -> Harm {
    let attribute = census.attribute_words();
    let finding = format!(
        "The classes differ in more than {attribute}: what mp removes is {:.0}° from what matched does, which compares \
         only similar rows. Making the classes alike overall removes the rest too, and can harm a task and reverse its bias.",
        found.angle
    );
    let next = match &found.columns[..] {
        [] => "Give what they also differ in with ".to_owned(),
        [only] => format!("The column {} would explain it. Give it with ", examples([only])),
        several => format!("Each of the columns {} would explain it. Give one with ", examples(several)),
    };
    (finding, message![next, argument("task_column"), ", or use ", method("matched"), "."])
}

fn confounded(case: &Case) -> Option<Harm> {
    if !case.is_alone && !case.eraser?.origin.properties.contrasts_all_rows {
        return None;
    } else if let Some(found) = case.confounding {
        return Some(confounding_advice(found, case.census));
    }
    let (floor, chance) = (percent(ignored_floor(case)?), percent(case.chance()));
    let (attribute, task) = (case.census.attribute_words(), case.census.task_words());
    let text = format!(
        "Knowing only {task}, one guesses {attribute} right {floor} of the time, where chance is {chance}. Making the \
         classes alike overall then makes them differ within each value of {task}."
    );
    Some((text, message!["Leave out ", argument("overall"), "."]))
}

/// Said once for all erasers, so that silence is not taken for no harm.
pub(super) fn unmeasured(cases: &[Case]) -> Option<Message> {
    let case = cases.iter().find(|case| case.is_erased())?;
    let text = "Harm to a task was not measured";
    match case.own.figure(&BALANCED_ACCURACY) {
        Some(_) => None,
        None if case.census.tasks.len() > 1 => Some(format!("{text}: the family task was left out or skipped.").into()),
        None => {
            Some(message![text, ", since none was given. Name what must survive with ", argument("task_column"), "."])
        }
    }
}

fn remedy(case: &Case) -> Message {
    match ignored_floor(case) {
        Some(_) => message!["Leave out ", argument("overall"), ", or keep the original."],
        None => "Weigh that harm against what was removed, or keep the original.".into(),
    }
}

/// Plain accuracy is not used: it also falls when a classifier only loses a shortcut through the attribute.
fn task_lost(case: &Case) -> Option<Harm> {
    let (attribute, task) = (case.census.attribute_words(), case.census.task_words());
    let fall = |id: FigureId, groups: &str| {
        let (before, after) = case.change(&id)?;
        // The worst group may be another one in each space, so both figures' noise counts.
        let was = if id == WORST_GROUP { before.low() } else { before.value };
        let is_lost = before.value - after.value > SMALLEST_CHANGE && after.high() < was;
        let (before, after) = (percent(before.value), percent(after.value));
        is_lost.then(|| {
            format!("The accuracy of a classifier of {task} fell from {before} to {after}, {groups} of {task} and {attribute}.")
        })
    };
    let text =
        fall(BALANCED_ACCURACY, "averaged over the groups").or_else(|| fall(WORST_GROUP, "in the worst group"))?;
    Some((text, remedy(case)))
}

fn gap_grown(case: &Case) -> Option<Harm> {
    let (before, after) = case.change(&GAP_RMS)?;
    let noise = case.own.value(&GAP_NOISE)?;
    let is_larger = after.value - before.value > SMALLEST_CHANGE.max(noise) && after.low() > before.value;
    let (attribute, task) = (case.census.attribute_words(), case.census.task_words());
    let text = format!(
        "A classifier of {task} now treats the classes of {attribute} less alike: the gap between their true-positive \
         rates grew from {:.3} to {:.3}, where noise alone gives {noise:.3}.",
        before.value, after.value
    );
    is_larger.then(|| (text, remedy(case)))
}

/// How surely the gaps rise with a class's share of each task, in standard errors. Two task values are enough.
fn slope_z_score(gaps: &[TprGap]) -> f64 {
    let usual_share = mean(&gaps.iter().map(|gap| gap.share).collect::<Vec<_>>());
    let slope: f64 = gaps.iter().map(|gap| gap.gap * (gap.share - usual_share)).sum();
    let variance: f64 = gaps.iter().map(|gap| gap.variance * (gap.share - usual_share).powi(2)).sum();
    if variance > 0.0 { slope / variance.sqrt() } else { 0.0 }
}

fn gap_reversed(case: &Case) -> Option<Harm> {
    let (_, rms) = case.change(&GAP_RMS)?;
    let before = slope_z_score(&case.original.tpr_gaps);
    let after = slope_z_score(&case.own.tpr_gaps);
    let is_reversed = before * after < 0.0
        && before.abs() > 1.0
        && after.abs() > 3.0
        && rms.value > SMALLEST_CHANGE.max(case.own.value(&GAP_NOISE)?);
    let [was, is] = if before > 0.0 { ["commoner", "rarer"] } else { ["rarer", "commoner"] };
    let task = case.census.task_words();
    let text = format!(
        "For each value of {task}, its classifier used to serve the {was} class better, and now serves the {is} one better. \
         That is a bias the other way, not its absence."
    );
    is_reversed.then(|| (text, remedy(case)))
}

/// The same queries are scored before and after, so it is their differences that must be beyond noise.
fn search_lost(case: &Case) -> Option<Harm> {
    let (before, after) = case.change(&NDCG)?;
    let (_, most_gain) = mean_interval(&difference(&case.own.ndcgs, &case.original.ndcgs))?;
    let text = format!("The nDCG@10 of search fell from {:.3} to {:.3}.", before.value, after.value);
    (before.value - after.value > SMALLEST_CHANGE && most_gain < 0.0).then(|| (text, remedy(case)))
}

pub(super) fn all(case: &Case) -> Vec<(Code, Harm)> {
    let found = [
        (Code::TaskLost, task_lost(case)),
        (Code::SearchLost, search_lost(case)),
        (Code::GapGrown, gap_grown(case)),
        (Code::GapReversed, gap_reversed(case)),
        (Code::Confounded, confounded(case)),
    ];
    found.into_iter().filter_map(|(code, harm)| Some((code, harm?))).collect()
}

pub(super) fn is_harmful(case: &Case) -> bool {
    !all(case).is_empty()
}
