//! A task's classifier in each space: its accuracy, and its gap in true-positive rate between two classes
//! (De-Arteaga et al. 2019).

use unskew_math::stats::{mean, pearson};

use super::{Family, Metric, Subject};
use crate::findings::{FigureId, TprGap};
use crate::labels::{Census, Labelled, Split};
use crate::linear::{Score, Solution, Tally, Target, fit_tasks};
use crate::message::{argument, examples, message};
use crate::{Findings, Result};

const TASK: Family = Family { name: "task", reads_labels: true };
const TPR_GAP: Family = Family { name: "tpr_gap", reads_labels: true };
pub(super) const METRIC: Metric = Metric { families: &[TASK, TPR_GAP], measure };

/// The test accuracy of a logistic classifier of the task.
pub const TASK_ACCURACY: FigureId = TASK.id("accuracy");
/// The root mean square of that classifier's gaps in true-positive rate.
pub const GAP_RMS: FigureId = TPR_GAP.id("rms");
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
        let tally = labelled.test.run(Score { space, weights, target: Target::Tasks })?;
        let answers = tally.total();
        if answers.all == 0 {
            findings.notes.skip(TASK.name, "no test row has a task");
        } else if subject.evaluation.wants(TASK) {
            findings.add_share(index, TASK_ACCURACY, answers.accuracy(), answers.all).converged = Some(converged);
            findings.add(index, TASK.id("train_rows"), train.rows() as f64);
        }
        if subject.evaluation.wants(TPR_GAP) {
            add_gaps(&mut findings, index, &tally, &labelled.census, converged);
        }
    }
    Ok(findings)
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
    let squares: Vec<f64> = values.iter().map(|gap| gap * gap).collect();
    findings.add_solved(space, GAP_RMS, mean(&squares).sqrt(), converged);
    if gaps.len() < 3 {
        findings.notes.skip(GAP_CORRELATION, "it needs three task values, since two points always lie on a line");
    } else {
        findings.add_solved(space, GAP_CORRELATION, pearson(&values, &shares).unwrap_or(f64::NAN), converged);
    }
    if !left_out.is_empty() {
        findings.notes.warn(format!(
            "the gap in true-positive rate leaves out {} value(s) of {} that lack test rows of a class: {}",
            left_out.len(),
            census.task_words(),
            examples(left_out)
        ));
    }
    findings.spaces[space].tpr_gaps = gaps;
}

fn gap(tally: &Tally, task: u32, name: &str) -> Option<TprGap> {
    let first = tally.get(task, 0)?;
    let second = tally.get(task, 1)?;
    Some(TprGap {
        task: name.to_owned(),
        gap: first.accuracy() - second.accuracy(),
        share: first.all as f64 / (first.all + second.all) as f64,
        variance: first.variance() + second.variance(),
    })
}
