//! A task's classifier in each space: its accuracy, and its gap in true-positive rate between two classes
//! (De-Arteaga et al. 2019).

use unskew::v1::{Report, TprGap};
use unskew_math::stats::{mean, pearson};
use unskew_store::Result;

use super::Subject;
use crate::findings::Findings;
use crate::linear::{Score, Tally, accuracy, fit_tasks};

pub fn measure(subject: &Subject, report: &mut Report) -> Result<()> {
    let Some(labelled) = subject.labelled.filter(|labelled| labelled.tasks.len() > 1 && !labelled.test.is_empty())
    else {
        let reason = "it needs test rows with a task of two or more values, from --task-column or --labels";
        ["task", "tpr_gap"]
            .into_iter()
            .filter(|family| subject.wants(family))
            .for_each(|family| report.skip(family, reason));
        return Ok(());
    };
    for (index, space) in subject.spaces.iter().enumerate() {
        let weights = fit_tasks(subject.runner, &labelled.train.rows, space, labelled.tasks.len())?;
        let tally = subject.runner.run(&labelled.test.rows, Score { space: space.clone(), weights, of_tasks: true })?;
        match accuracy(&tally) {
            (_, 0) => report.skip("task", "no test row has a task"),
            (share, count) if subject.wants("task") => report.measure_share(index, "task/accuracy", share, count),
            _ => {}
        }
        let gaps: Vec<TprGap> = (0..).zip(&labelled.tasks).filter_map(|(task, name)| gap(&tally, task, name)).collect();
        if !subject.wants("tpr_gap") {
            continue;
        } else if labelled.classes.len() != 2 || gaps.is_empty() {
            report.skip("tpr_gap", "it needs exactly two classes, and a task with test rows of both");
            continue;
        }
        let (values, shares): (Vec<f64>, Vec<f64>) = gaps.iter().map(|gap| (gap.gap, gap.share)).unzip();
        report.measure(index, "tpr_gap/rms", mean(&values.iter().map(|gap| gap * gap).collect::<Vec<_>>()).sqrt());
        report.measure(index, "tpr_gap/correlation", pearson(&values, &shares).unwrap_or(f64::NAN));
        report.spaces[index].tpr_gaps = gaps;
    }
    Ok(())
}

fn gap(tally: &Tally, task: u32, name: &str) -> Option<TprGap> {
    let (first, second) = (tally.get(&(task, 0))?, tally.get(&(task, 1))?);
    let rate = |&(right, all): &(u64, u64)| right as f64 / all as f64;
    Some(TprGap {
        task: name.to_owned(),
        gap: rate(first) - rate(second),
        share: first.1 as f64 / (first.1 + second.1) as f64,
    })
}
