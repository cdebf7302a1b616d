//! How well a classifier can still read the labels.

use serde::{Deserialize, Serialize};
use unskew_math::mlp::Mlp;
use unskew_math::{Matrix, Rng};

use super::{Family, Metric, Subject, plane};
use crate::exec::{Cancel, Entry, Task, run_each};
use crate::findings::FigureId;
use crate::labels::Split;
use crate::linear::{Svm, probe_accuracy};
use crate::passes::{Sampled, sample};
use crate::{Findings, Result, Space};

const LINEAR_PROBE: Family = Family { name: "linear_probe", reads_labels: true };
const MLP_PROBE: Family = Family { name: "mlp_probe", reads_labels: true };
pub(super) const LINEAR: Metric = Metric { families: &[LINEAR_PROBE], measure: linear, work: &[] };
pub(super) const MLP: Metric = Metric { families: &[MLP_PROBE], measure: mlp, work: &[Entry::task::<MlpProbe>()] };

/// The test accuracy of a linear SVM fitted on the train rows.
pub const ACCURACY: FigureId = LINEAR_PROBE.id("accuracy");
/// The same, fitted on the dev rows, which no eraser was fitted on.
pub const FRESH_ACCURACY: FigureId = LINEAR_PROBE.id("fresh_accuracy");
/// The largest class's share of the test rows.
pub const MAJORITY: FigureId = LINEAR_PROBE.id("majority");
/// The test accuracy of a network fitted on the train rows.
pub const MLP_ACCURACY: FigureId = MLP_PROBE.id("accuracy");
/// How many rows it was fitted on.
pub const MLP_TRAIN_ROWS: FigureId = MLP_PROBE.id("train_rows");

const MOST_MLP_ROWS: usize = 20_000;

fn linear(subject: &Subject) -> Result<Findings> {
    let labelled = match subject.testable() {
        Ok(labelled) => labelled,
        Err(reason) => return Ok(subject.skipping(LINEAR_PROBE, reason)),
    };
    let mut findings = subject.findings();
    for (index, space) in subject.spaces().iter().enumerate() {
        for (id, split) in [(ACCURACY, Split::Train), (FRESH_ACCURACY, Split::Dev)] {
            if !labelled.has(split) {
                findings.notes.skip(id, "the dev split is empty");
                continue;
            }
            let probe = Svm::probe(labelled.rows(split), space.clone(), labelled.census.classes.len())?;
            let weights = probe.fit(&Matrix::zeros(0, labelled.dim()), true)?;
            findings.add_share(index, id, probe_accuracy(&labelled.test, space, &weights)?, labelled.test.rows());
        }
        findings.add(index, MAJORITY, labelled.census.counts(Split::Test).majority());
    }
    for (space, points) in findings.spaces.iter_mut().zip(plane::points(subject, labelled)?) {
        space.points = points;
    }
    Ok(findings)
}

/// Trains and scores an MLP in each space that it is given.
#[derive(Serialize, Deserialize)]
struct MlpProbe {
    train: Vec<Sampled>,
    test: Vec<Sampled>,
    classes: usize,
    dim: usize,
    seed: u64,
}

impl Task for MlpProbe {
    const NAME: &'static str = "mlp probe";
    type Input = Space;
    type Output = f64;

    fn run(&self, space: &Space, cancel: Cancel) -> Result<f64> {
        let vectors = |rows: &[Sampled]| -> Vec<f32> { space.vectors(rows.iter().map(|sampled| &sampled.row)) };
        let classes = |rows: &[Sampled]| -> Vec<u32> { rows.iter().map(|sampled| sampled.label.class).collect() };
        let mut rng = Rng::new(self.seed, "mlp");
        let model = Mlp::fit(&vectors(&self.train), self.dim, &classes(&self.train), self.classes, &mut rng, || {
            cancel.check()
        })?;
        Ok(model.accuracy(&vectors(&self.test), &classes(&self.test)))
    }
}

fn mlp(subject: &Subject) -> Result<Findings> {
    let labelled = match subject.testable() {
        Ok(labelled) => labelled,
        Err(reason) => return Ok(subject.skipping(MLP_PROBE, reason)),
    };
    let probe = MlpProbe {
        train: sample(&labelled.train, subject.seed, MOST_MLP_ROWS)?,
        test: sample(&labelled.test, subject.seed, MOST_MLP_ROWS)?,
        classes: labelled.census.classes.len(),
        dim: labelled.dim(),
        seed: subject.seed,
    };
    let mut findings = subject.findings();
    for (index, accuracy) in run_each(subject.executor, &probe, &subject.spaces())?.into_iter().enumerate() {
        findings.add_share(index, MLP_ACCURACY, accuracy, probe.test.len() as u64);
        findings.add(index, MLP_TRAIN_ROWS, probe.train.len() as f64);
    }
    Ok(findings)
}
