//! A task's classifier in each space: its accuracy, and its gap in true-positive rate between two classes
//! (De-Arteaga et al. 2019).

use unskew_math::stats::{Z, mean, pearson};

use super::{Family, Metric, Subject};
use crate::findings::{Figure, FigureId, GroupAccuracy, TprGap};
use crate::labels::{Census, Labelled, Split};
use crate::linear::{Estimate, Score, Solution, Tally, Target, fit_tasks};
use crate::message::{argument, examples, message};
use crate::{Findings, Result};

const TASK: Family = Family { name: "task", reads_labels: true };
const TPR_GAP: Family = Family { name: "tpr_gap", reads_labels: true };
pub(super) const METRIC: Metric = Metric { families: &[TASK, TPR_GAP], measure };

/// The accuracy of a logistic classifier of the task, on the dev and test rows.
pub const TASK_ACCURACY: FigureId = TASK.id("accuracy");
/// The mean of its accuracies in each pair of a task value and a class. A shortcut through the attribute does not raise it.
pub const BALANCED_ACCURACY: FigureId = TASK.id("balanced_accuracy");
/// The least of them.
pub const WORST_GROUP: FigureId = TASK.id("worst_group");
/// The root mean square of that classifier's gaps in true-positive rate.
pub const GAP_RMS: FigureId = TPR_GAP.id("rms");
/// The root mean square that sampling alone would give.
pub const GAP_NOISE: FigureId = TPR_GAP.id("noise");
/// The correlation of the gaps with the first class's share of each task.
pub const GAP_CORRELATION: FigureId = TPR_GAP.id("correlation");

fn measure(subject: &Subject) -> Result<Findings> {
    let mut findings = subject.findings();
    let has_task = |labelled: &&Labelled| labelled.has(Split::Test) && labelled.census.tasks.len() > 1;
    let Some(labelled) = subject.attributes.first().filter(has_task) else {
        let reason = message!["it needs test rows with a task of two or more values, from ", argument("task")];
        for family in [TASK, TPR_GAP].into_iter().filter(|&family| subject.evaluation.wants(family)) {
            findings.notes.skip(family.name, reason.clone());
        }
        return Ok(findings);
    };
    let train = labelled.train.for_classifier(subject.seed)?;
    for (index, space) in subject.spaces().into_iter().enumerate() {
        let Solution { weights, converged } = fit_tasks(&train, &space, labelled.census.tasks.len())?;
        // Neither the classifier nor an eraser was fitted on the dev rows, and gaps need all the rows that they can get.
        let mut tally = Tally::default();
        for split in [Split::Dev, Split::Test].into_iter().filter(|&split| labelled.has(split)) {
            let score = Score { space: space.clone(), weights: weights.clone(), target: Target::Tasks, by_task: false };
            tally.merge(labelled.rows(split).run(score)?);
        }
        if tally.total().all == 0 {
            findings.notes.skip(TASK.name, "no test row has a task");
        } else if subject.evaluation.wants(TASK) {
            add_accuracies(&mut findings, index, &tally, &labelled.census, converged);
            findings.add(index, TASK.id("train_rows"), train.rows() as f64);
        }
        if subject.evaluation.wants(TPR_GAP) {
            add_gaps(&mut findings, index, &tally, &labelled.census, converged);
        }
    }
    Ok(findings)
}

fn add_accuracies(findings: &mut Findings, space: usize, tally: &Tally, census: &Census, converged: bool) {
    findings.add_figure(space, tally.accuracy(TASK_ACCURACY, converged));
    let mut add = |id, value, interval| {
        findings.add_figure(space, Figure { id, value, interval: Some(interval), converged: Some(converged) });
    };
    let balanced = tally.balanced_accuracy();
    add(BALANCED_ACCURACY, balanced.value, balanced.interval(1));
    let groups: Vec<Estimate> = tally.strata().map(|(stratum, _)| tally.estimate([(stratum, 1.0)].into())).collect();
    let least = |of: &dyn Fn(&Estimate) -> f64| groups.iter().map(of).fold(f64::INFINITY, f64::min);
    // Of many groups, one will be low by chance.
    let interval = (least(&|group| group.interval(1).0), least(&|group| group.interval(groups.len()).1));
    add(WORST_GROUP, least(&|group| group.value), interval);
    let name = |names: &[String], code: u32| names.get(code as usize).cloned().unwrap_or_default();
    let named = tally.strata().zip(groups).map(|(((task, class), _), group)| GroupAccuracy {
        task: name(&census.tasks, task),
        class: name(&census.classes, class),
        accuracy: group.value,
        interval: group.interval(1),
    });
    findings.spaces[space].groups = named.collect();
}

/// The gaps' root mean square, and the noise in it. Noise adds to the square, so the interval is of what is left.
fn rms_and_noise(gaps: &[TprGap], converged: bool) -> (Figure, f64) {
    let average = |of: &dyn Fn(&TprGap) -> f64| mean(&gaps.iter().map(of).collect::<Vec<_>>());
    let (square, noise) = (average(&|gap| gap.gap.powi(2)), average(&|gap| gap.variance));
    let variance =
        average(&|gap| 4.0 * gap.gap.powi(2) * gap.variance + 2.0 * gap.variance.powi(2)) / gaps.len() as f64;
    let end = |errors: f64| (square - noise + errors * variance.sqrt()).clamp(0.0, 1.0).sqrt();
    let interval = Some((end(-Z), end(Z).max(square.sqrt())));
    (Figure { id: GAP_RMS, value: square.sqrt(), interval, converged: Some(converged) }, noise.sqrt())
}

fn add_gaps(findings: &mut Findings, space: usize, tally: &Tally, census: &Census, converged: bool) {
    let (mut gaps, mut left_out) = (Vec::new(), Vec::new());
    for (task, name) in (0..).zip(&census.tasks) {
        match gap(tally, task, name) {
            Some(gap) => gaps.push(gap),
            None => left_out.push(name),
        }
    }
    if census.classes.len() != 2 || gaps.is_empty() {
        return findings.notes.skip(TPR_GAP.name, "it needs exactly two classes, and a task with test rows of both");
    }
    let (values, shares): (Vec<f64>, Vec<f64>) = gaps.iter().map(|gap| (gap.gap, gap.share)).unzip();
    let (rms, noise) = rms_and_noise(&gaps, converged);
    findings.add_figure(space, rms);
    findings.add(space, GAP_NOISE, noise);
    if gaps.len() < 3 {
        findings.notes.skip(GAP_CORRELATION, "it needs three task values, since two points always lie on a line");
    } else {
        findings.add_solved(space, GAP_CORRELATION, pearson(&values, &shares).unwrap_or(f64::NAN), converged);
    }
    if !left_out.is_empty() {
        findings.notes.warn(format!(
            "the gap in true-positive rate leaves out {} value(s) of {} that lack dev or test rows of a class: {}",
            left_out.len(),
            census.task_words(),
            examples(left_out)
        ));
    }
    findings.spaces[space].tpr_gaps = gaps;
}

fn gap(tally: &Tally, task: u32, name: &str) -> Option<TprGap> {
    let first = tally.get((task, 0))?;
    let second = tally.get((task, 1))?;
    Some(TprGap {
        task: name.to_owned(),
        gap: first.accuracy() - second.accuracy(),
        share: first.all as f64 / (first.all + second.all) as f64,
        variance: tally.estimate([((task, 0), 1.0), ((task, 1), -1.0)].into()).variance,
    })
}
