//! How well a classifier can still read the labels.

use serde::{Deserialize, Serialize};
use unskew::v1::Report;
use unskew_math::mlp::Mlp;
use unskew_math::{Matrix, Rng};
use unskew_store::{Result, Store};

use super::{Subject, plane};
use crate::exec::Task;
use crate::findings::Findings;
use crate::labels::Label;
use crate::linear::{Svm, probe_accuracy};
use crate::passes::{Row, sample};
use crate::space::Space;

const MOST_MLP_ROWS: usize = 20_000;

pub fn linear(subject: &Subject, report: &mut Report) -> Result<()> {
    let Some(labelled) = subject.testable("linear_probe", report) else { return Ok(()) };
    let (runner, test) = (subject.runner, &labelled.test.rows);
    for (index, space) in subject.spaces.iter().enumerate() {
        for (name, split) in
            [("linear_probe/accuracy", &labelled.train), ("linear_probe/fresh_accuracy", &labelled.dev)]
        {
            if split.is_empty() {
                report.skip(name, "the dev split is empty");
                continue;
            }
            let weights = Svm::probe(runner, &split.rows, space.clone(), labelled.classes.len())?
                .fit(&Matrix::zeros(0, labelled.dim()), true)?;
            report.measure_share(index, name, probe_accuracy(runner, test, space, &weights)?, test.rows());
        }
        report.measure(index, "linear_probe/majority", labelled.test.majority());
    }
    plane::plot(subject, labelled, report)
}

/// Trains and scores an MLP in each space that it is given.
#[derive(Serialize, Deserialize)]
pub struct MlpProbe {
    train: Vec<(Label, Row)>,
    test: Vec<(Label, Row)>,
    classes: usize,
    dim: usize,
    seed: u64,
}

impl Task for MlpProbe {
    const NAME: &'static str = "mlp probe";
    type Input = Space;
    type Output = f64;

    fn run(&self, space: &Space, store: &Store) -> Result<f64> {
        let prepare = |rows: &[(Label, Row)]| -> (Vec<f32>, Vec<u32>) {
            (space.vectors(rows.iter().map(|(_, row)| row)), rows.iter().map(|(label, _)| label.class).collect())
        };
        let ((train, classes), (test, truths)) = (prepare(&self.train), prepare(&self.test));
        let model =
            Mlp::fit(&train, self.dim, &classes, self.classes, &mut Rng::new(self.seed, "mlp"), || store.proceed())?;
        Ok(model.accuracy(&test, &truths))
    }
}

pub fn mlp(subject: &Subject, report: &mut Report) -> Result<()> {
    let Some(labelled) = subject.testable("mlp_probe", report) else { return Ok(()) };
    let runner = subject.runner;
    let (train, test) =
        (sample(runner, &labelled.train.rows, MOST_MLP_ROWS)?, sample(runner, &labelled.test.rows, MOST_MLP_ROWS)?);
    let (trained_on, tested_on) = (train.len(), test.len());
    let probe = MlpProbe { train, test, classes: labelled.classes.len(), dim: labelled.dim(), seed: runner.seed };
    for (index, accuracy) in runner.collect(&probe, subject.spaces)?.into_iter().enumerate() {
        report.measure_share(index, "mlp_probe/accuracy", accuracy, tested_on as u64);
        report.measure(index, "mlp_probe/train_rows", trained_on as f64);
    }
    Ok(())
}
