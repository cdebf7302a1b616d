//! How well the attribute can still be read from the rows as they are written, by the best of several attackers.
//!
//! Every figure is a balanced accuracy on the test rows, so chance is 1/k whatever the classes' sizes.

mod attack;
mod reading;

use unskew_math::draw;

use self::attack::{Attack, Attacker, Attacks, FittedOn, Weighting};
use self::reading::Reading;
use super::probes::{self, LINEAR_PROBE, MLP_PROBE, Probed};
use super::{Family, Metric, Subject};
use crate::exec::{Entry, run_each};
use crate::findings::{Figure, FigureId};
use crate::labels::{Census, Labelled, Split};
use crate::linear::Answers;
use crate::passes::sample_evenly;
use crate::{Findings, Result};

/// The figures of this module.
pub const FAMILY: Family = Family { name: "leakage", reads_labels: true };
/// The older probes are among the attackers, so the three families are measured together.
pub(super) const METRIC: Metric = Metric {
    families: &[FAMILY, LINEAR_PROBE, MLP_PROBE],
    measure,
    work: &[Entry::task::<Attacks>(), Entry::task::<probes::MlpProbe>()],
};

/// The largest of the next three.
pub const STRONGEST: FigureId = FAMILY.id("strongest");
/// The best of ridge regression and the linear probes.
pub const LINEAR: FigureId = FAMILY.id("linear");
/// The best of three networks.
pub const MLP: FigureId = FAMILY.id("mlp");
/// Ridge regression with a Gaussian kernel.
pub const KERNEL: FigureId = FAMILY.id("kernel");
/// What guessing scores.
pub const CHANCE: FigureId = FAMILY.id("chance");
/// What the task alone gives away. No eraser that keeps the task gets below it.
pub const TASK_FLOOR: FigureId = FAMILY.id("task_floor");
/// The strongest attacker, with the classes weighted equally within each task value.
pub const WITHIN_TASK: FigureId = FAMILY.id("within_task");

/// Of each split. It fixes a figure within about half a point.
const MOST_ROWS: usize = 20_000;

fn measure(subject: &Subject) -> Result<Findings> {
    let mut findings = subject.findings();
    let wants = |family| subject.evaluation.wants(family);
    let labelled = match subject.testable() {
        Ok(labelled) => labelled,
        Err(reason) => {
            for family in METRIC.families.iter().filter(|&&family| wants(family)) {
                findings.notes.skip(family.name, reason.clone());
            }
            return Ok(findings);
        }
    };
    let linear = (wants(FAMILY) || wants(LINEAR_PROBE)).then(|| probes::linear(subject, labelled)).transpose()?;
    let mlp = (wants(FAMILY) || wants(MLP_PROBE)).then(|| probes::mlp(subject, labelled)).transpose()?;
    if let (true, Some(linear), Some(mlp)) = (wants(FAMILY), &linear, &mlp) {
        findings.extend(attack(subject, labelled, linear, mlp)?);
    }
    for (family, probed) in [(LINEAR_PROBE, linear), (MLP_PROBE, mlp)] {
        if let Some(probed) = probed.filter(|_| wants(family)) {
            findings.extend(probed.findings);
        }
    }
    Ok(findings)
}

fn plan(census: &Census) -> Vec<Attack> {
    let mut weightings = vec![Weighting::Classes];
    weightings.extend((census.tasks.len() > 1).then_some(Weighting::WithinTask));
    let mut attacks = Vec::new();
    for weighting in weightings {
        for attacker in [Attacker::Mlp, Attacker::Kernel, Attacker::Linear] {
            attacks.extend([FittedOn::TrainAndDev, FittedOn::Dev].map(|fitted_on| Attack {
                attacker,
                fitted_on,
                weighting,
            }));
        }
    }
    attacks
}

fn sampled_attacks(subject: &Subject, labelled: &Labelled) -> Result<Attacks> {
    let sample = |split| sample_evenly(labelled, split, subject.seed, MOST_ROWS);
    let mut dev = sample(Split::Dev)?;
    let mut test = sample(Split::Test)?;
    if dev.is_empty() {
        // An attacker that saw only the train rows would be misled by their equal means, and flatter the eraser.
        let key = |sampled: &crate::passes::Sampled| sampled.label.unit().unwrap_or(sampled.row.number);
        (dev, test) = test.into_iter().partition(|sampled| draw(subject.seed, "half", key(sampled)).is_multiple_of(2));
    }
    let classes = labelled.census.classes.len();
    Ok(Attacks { train: sample(Split::Train)?, dev, test, classes, dim: labelled.dim(), seed: subject.seed })
}

fn attack(subject: &Subject, labelled: &Labelled, linear: &Probed, mlp: &Probed) -> Result<Findings> {
    let mut findings = subject.findings();
    let census = &labelled.census;
    let tested_classes =
        (0..census.classes.len()).filter(|&class| census.counts(Split::Test).of_class(class) > 0).count();
    if tested_classes < 2 {
        return Ok(subject.skipping(FAMILY, "the test rows are all of one class"));
    } else if !labelled.has(Split::Dev) {
        findings
            .notes
            .warn("there are no dev rows, so the attackers are fitted on half of the test rows and scored on the rest");
    }
    let attacks = plan(census);
    let spaces = subject.written_spaces();
    let inputs: Vec<_> =
        spaces.iter().flat_map(|space| attacks.iter().map(|&attack| (space.clone(), attack))).collect();
    let outcomes = run_each(subject.executor, &sampled_attacks(subject, labelled)?, &inputs)?;
    for (space, outcomes) in outcomes.chunks(attacks.len()).enumerate() {
        let readings = |is_counted: &dyn Fn(&Attack) -> bool| -> Vec<Reading> {
            attacks
                .iter()
                .zip(outcomes)
                .filter(|(attack, _)| is_counted(attack))
                .filter_map(|(_, reading)| *reading)
                .collect()
        };
        let by = |attacker| readings(&|attack| attack.attacker == attacker && attack.weighting == Weighting::Classes);
        let by_linear = [by(Attacker::Linear), probe_readings(linear, space)].concat();
        let by_mlp = [by(Attacker::Mlp), probe_readings(mlp, space)].concat();
        let by_kernel = by(Attacker::Kernel);
        let by_any = [&by_linear[..], &by_mlp, &by_kernel].concat();
        let figures = [(STRONGEST, by_any), (LINEAR, by_linear), (MLP, by_mlp), (KERNEL, by_kernel)];
        findings.spaces[space]
            .figures
            .extend(figures.into_iter().filter_map(|(id, readings)| Reading::strongest(id, &readings)));
        findings.add(space, CHANCE, (tested_classes as f64).recip());
        findings.spaces[space].figures.extend(task_floor(census));
        match Reading::strongest(WITHIN_TASK, &readings(&|attack| attack.weighting == Weighting::WithinTask)) {
            Some(figure) => findings.spaces[space].figures.push(figure),
            None if census.tasks.len() > 1 => {
                findings.notes.skip(WITHIN_TASK, "no task value has five rows of each class to fit and to score")
            }
            None => {}
        }
    }
    Ok(findings)
}

fn probe_readings(probed: &Probed, space: usize) -> Vec<Reading> {
    let reading = |scored: &probes::Scored| Reading {
        converged: scored.converged,
        ..Reading::weighted(scored.tally.cells().map(|answers| (1.0, answers)))
    };
    probed.by_space[space].iter().map(reading).collect()
}

/// The balanced accuracy of guessing the class in which a row's task is likeliest. `None` without a task or test rows.
pub(crate) fn task_floor(census: &Census) -> Option<Figure> {
    if census.tasks.len() < 2 {
        return None;
    }
    let train = census.counts(Split::Train);
    let class_sizes: Vec<f64> = (0..census.classes.len()).map(|class| train.of_class(class) as f64).collect();
    let mut answers = vec![Answers::default(); class_sizes.len()];
    let mut guesses = std::collections::BTreeMap::new();
    for (task, class, count) in census.counts(Split::Test).by_task() {
        let guess = *guesses.entry(task).or_insert_with(|| {
            let likelihoods: Vec<f64> =
                (0..).zip(&class_sizes).map(|(class, size)| train.of_task(task, class) as f64 / size).collect();
            unskew_math::vector::argmax(&likelihoods) as u32
        });
        answers[class as usize].add(Answers { right: if guess == class { count } else { 0 }, all: count });
    }
    answers.retain(|answers| answers.all > 0);
    let reading = (answers.len() > 1).then(|| Reading::weighted(answers.into_iter().map(|answers| (1.0, answers))))?;
    Some(Figure { converged: None, ..Reading::strongest(TASK_FLOOR, &[reading])? })
}
