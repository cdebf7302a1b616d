//! How well the attribute can still be read from the rows as they are written, by the best of several attackers.
//!
//! For classes, every figure is a balanced accuracy on the test rows, so chance is 1/k whatever the classes' sizes.

mod attack;
mod length;
mod number;
mod reading;
mod samples;

use self::attack::{Attack, Attacker, Attacks, Weighting};
pub use self::number::r_squared;
use self::reading::Reading;
use self::samples::{FittedOn, Samples};
use super::probes::{self, LINEAR_PROBE, MLP_PROBE, Probed};
use super::{Family, Metric, Subject, plane};
use crate::findings::{Figure, FigureId};
use crate::labels::{AttributeKind, Census, Labelled, Split};
use crate::linear::Tally;
use crate::passes::Sampled;
use crate::{Findings, Result, Space};

/// The figures of this module.
pub const FAMILY: Family = Family { name: "leakage", reads_labels: true };
/// The probes are among the attackers, so the three families are measured together.
pub(super) const METRIC: Metric = Metric { families: &[FAMILY, LINEAR_PROBE, MLP_PROBE], measure };

/// The largest of the next four.
pub const STRONGEST: FigureId = FAMILY.id("strongest");
/// The best of ridge regression and the linear probes.
pub const LINEAR: FigureId = FAMILY.id("linear");
/// The best of three networks.
pub const MLP: FigureId = FAMILY.id("mlp");
/// Ridge regression with a Gaussian kernel.
pub const KERNEL: FigureId = FAMILY.id("kernel");
/// A classifier of the vector's length alone.
pub const LENGTH: FigureId = FAMILY.id("length");
/// The same, with the classes weighted equally within each task value.
pub const LENGTH_WITHIN_TASK: FigureId = FAMILY.id("length_within_task");
/// What guessing scores.
pub const CHANCE: FigureId = FAMILY.id("chance");
/// What the task alone gives away. No eraser that keeps the task gets below it.
pub const TASK_FLOOR: FigureId = FAMILY.id("task_floor");
/// The strongest attacker, with the classes weighted equally within each task value.
pub const WITHIN_TASK: FigureId = FAMILY.id("within_task");

/// A figure such as [`STRONGEST`] for one of several attributes, under its name.
pub fn of_attribute(id: &FigureId, census: &Census) -> FigureId {
    FigureId { set: Some(census.attribute.name.clone()), ..id.clone() }
}

fn measure(subject: &Subject) -> Result<Findings> {
    let mut findings = of_first(subject)?;
    if !subject.evaluation.wants(FAMILY) {
        return Ok(findings);
    }
    for (index, labelled) in subject.attributes.iter().enumerate() {
        let census = &labelled.census;
        let more = match census.attribute.kind {
            AttributeKind::Number => number::measure(subject, labelled)?,
            _ if census.attribute.name.is_empty() => continue,
            _ if index == 0 => named(&findings, census),
            _ => named(&attack_alone(subject, labelled, &subject.written_spaces(), true)?, census),
        };
        findings.extend(more);
    }
    Ok(findings)
}

/// Every figure of the first attribute, if it has classes.
fn of_first(subject: &Subject) -> Result<Findings> {
    let mut findings = subject.findings();
    let wants = |family| subject.evaluation.wants(family);
    let labelled = match subject.testable() {
        Ok(labelled) => labelled,
        Err(reason) => {
            let has_numbers = subject.attributes.iter().any(|labelled| labelled.census.is_number());
            for family in METRIC.families.iter().filter(|&&family| wants(family) && !(family == FAMILY && has_numbers))
            {
                findings.notes.skip(family.name, reason.clone());
            }
            return Ok(findings);
        }
    };
    let spaces = &subject.written_spaces();
    let linear =
        (wants(FAMILY) || wants(LINEAR_PROBE)).then(|| probes::linear(subject, labelled, spaces)).transpose()?;
    let mlp = (wants(FAMILY) || wants(MLP_PROBE)).then(|| probes::mlp(subject, labelled, spaces)).transpose()?;
    if let (true, Some(linear), Some(mlp)) = (wants(FAMILY), &linear, &mlp) {
        findings.extend(attack(subject, labelled, spaces, labelled.census.tasks.len() > 1, [linear, mlp])?);
    }
    for (family, probed) in [(LINEAR_PROBE, linear), (MLP_PROBE, mlp)] {
        if let Some(probed) = probed.filter(|_| wants(family)) {
            findings.extend(probed.findings);
        }
    }
    if wants(LINEAR_PROBE) {
        for (space, points) in findings.spaces.iter_mut().zip(plane::points(subject, labelled)?) {
            space.points = points;
        }
    }
    Ok(findings)
}

/// The figures that every attribute of classes has under its own name.
fn named(found: &Findings, census: &Census) -> Findings {
    let mut findings = Findings::of_spaces(found.spaces.iter().map(|space| space.name.clone()));
    for (own, found) in findings.spaces.iter_mut().zip(&found.spaces) {
        let figures = [STRONGEST, CHANCE, WITHIN_TASK].into_iter().filter_map(|id| found.figure(&id));
        own.figures.extend(figures.map(|figure| Figure { id: of_attribute(&figure.id, census), ..figure.clone() }));
    }
    if findings.spaces.iter().all(|space| space.figures.is_empty()) {
        findings.notes.skip(of_attribute(&STRONGEST, census), "it needs test rows of two classes");
    }
    findings
}

/// Every attacker, without the probes' own figures. With `may_be_within`, also within the task if the erasers were.
fn attack_alone(subject: &Subject, labelled: &Labelled, spaces: &[Space], may_be_within: bool) -> Result<Findings> {
    if !labelled.has(Split::Test) {
        return Ok(Findings::of_spaces(spaces.iter().map(|_| String::new())));
    }
    let probed = [&probes::linear(subject, labelled, spaces)?, &probes::mlp(subject, labelled, spaces)?];
    attack(subject, labelled, spaces, may_be_within && labelled.census.within_task, probed)
}

/// What [`STRONGEST`] would be in other spaces.
pub(super) fn strongest_in(subject: &Subject, labelled: &Labelled, spaces: &[Space]) -> Result<Vec<Option<f64>>> {
    Ok(attack_alone(subject, labelled, spaces, false)?.spaces.iter().map(|space| space.value(&STRONGEST)).collect())
}

fn attack(
    subject: &Subject,
    labelled: &Labelled,
    spaces: &[Space],
    also_within_task: bool,
    [linear, mlp]: [&Probed; 2],
) -> Result<Findings> {
    let mut findings = Findings::of_spaces(spaces.iter().map(|_| String::new()));
    let census = &labelled.census;
    let tested_classes =
        (0..census.classes.len()).filter(|&class| census.counts(Split::Test).of_class(class) > 0).count();
    if tested_classes < 2 {
        findings.notes.skip(FAMILY.name, "the test rows are all of one class");
        return Ok(findings);
    }
    let samples = Samples::of(subject, labelled, &mut findings.notes)?;
    let weightings = [Weighting::Classes].into_iter().chain(also_within_task.then_some(Weighting::WithinTask));
    let task = Attacks { samples, classes: census.classes.len(), weightings: weightings.collect() };
    let attacks = [Attacker::Mlp, Attacker::Kernel, Attacker::Linear, Attacker::Length];
    let attacks = attacks.map(|attacker| FittedOn::ALL.map(|fitted_on| Attack { attacker, fitted_on }));
    let attacks = attacks.as_flattened();
    let inputs: Vec<_> =
        spaces.iter().flat_map(|space| attacks.iter().map(|&attack| (space.clone(), attack))).collect();
    let outcomes = subject.driver().collect(&task, &inputs)?;
    let floor = task_floor(census, &task.samples.test);
    for (space, outcomes) in outcomes.chunks(attacks.len()).enumerate() {
        let readings = |weighting: Weighting, attacker: Option<Attacker>| -> Vec<Reading> {
            let counted =
                attacks.iter().zip(outcomes).filter(|(attack, _)| attacker.is_none_or(|own| own == attack.attacker));
            let readings = counted.flat_map(|(_, readings)| readings);
            readings.filter(|(own, _)| *own == weighting).map(|&(_, reading)| reading).collect()
        };
        let by = |attacker| readings(Weighting::Classes, Some(attacker));
        let by_linear = [by(Attacker::Linear), probe_readings(linear, space)].concat();
        let by_mlp = [by(Attacker::Mlp), probe_readings(mlp, space)].concat();
        let by_kernel = by(Attacker::Kernel);
        let by_length = by(Attacker::Length);
        let by_any = [&by_linear[..], &by_mlp, &by_kernel, &by_length].concat();
        let all = [(STRONGEST, by_any), (LINEAR, by_linear), (MLP, by_mlp), (KERNEL, by_kernel), (LENGTH, by_length)];
        for (id, readings) in all {
            findings.spaces[space].figures.extend(Reading::strongest(id, &readings));
        }
        findings.add(space, CHANCE, (tested_classes as f64).recip());
        findings.spaces[space].figures.extend(floor.clone());
        match Reading::strongest(WITHIN_TASK, &readings(Weighting::WithinTask, None)) {
            Some(figure) => findings.spaces[space].figures.push(figure),
            None if census.tasks.len() > 1 => {
                findings.notes.skip(WITHIN_TASK, "no task value has five rows of each class to fit and to score")
            }
            None => {}
        }
        let by_length = readings(Weighting::WithinTask, Some(Attacker::Length));
        findings.spaces[space].figures.extend(Reading::strongest(LENGTH_WITHIN_TASK, &by_length));
        findings.add(space, FAMILY.id("fitted_rows"), (task.samples.train.len() + task.samples.dev.len()) as f64);
        findings.add(space, FAMILY.id("test_rows"), task.samples.test.len() as f64);
    }
    Ok(findings)
}

fn probe_readings(probed: &Probed, space: usize) -> Vec<Reading> {
    let reading =
        |scored: &probes::Scored| Reading { accuracy: scored.tally.balanced_accuracy(), converged: scored.converged };
    probed.by_space[space].iter().map(reading).collect()
}

/// The balanced accuracy of guessing the class in which a row's task is likeliest. `None` without a task.
fn task_floor(census: &Census, test: &[Sampled]) -> Option<Figure> {
    if census.tasks.len() < 2 || test.is_empty() {
        return None;
    }
    let train = census.counts(Split::Train);
    let mut guesses = std::collections::BTreeMap::new();
    let mut tally = Tally::default();
    for sampled in test {
        let guess = *guesses.entry(sampled.label.task).or_insert_with_key(|&task| {
            let likelihood = |class: usize| train.of_task(task, class as u32) as f64 / train.of_class(class) as f64;
            unskew_math::vector::argmax(&(0..census.classes.len()).map(likelihood).collect::<Vec<_>>()) as u32
        });
        tally.count((0, sampled.label.class), sampled.cluster(), guess == sampled.label.class);
    }
    let accuracy = tally.balanced_accuracy();
    Some(Figure { id: TASK_FLOOR, value: accuracy.value, interval: Some(accuracy.interval(1)), converged: None })
}
