//! The two probes of the Mean Projection paper, by plain accuracy, on standardised rows.

use serde::{Deserialize, Serialize};
use unskew_math::Rng;
use unskew_math::columns::ColumnMoments;
use unskew_math::mlp::Mlp;

use super::{Family, Subject};
use crate::exec::{Context, Task, register};
use crate::findings::FigureId;
use crate::labels::{Labelled, Split};
use crate::linear::{Tally, fit_probe, probe_tally};
use crate::passes::{ColumnStats, Sampled, sample};
use crate::{Findings, Result, Space, Transform};

pub(super) const LINEAR_PROBE: Family = Family { name: "linear_probe", reads_labels: true };
pub(super) const MLP_PROBE: Family = Family { name: "mlp_probe", reads_labels: true };

/// The test accuracy of a linear SVM fitted on the train rows.
pub const ACCURACY: FigureId = LINEAR_PROBE.id("accuracy");
/// The same, fitted on the dev rows, which no eraser was fitted on.
pub const FRESH_ACCURACY: FigureId = LINEAR_PROBE.id("fresh_accuracy");
/// How many rows the first was fitted on.
pub const TRAIN_ROWS: FigureId = LINEAR_PROBE.id("train_rows");
/// How many rows the second was fitted on.
pub const DEV_ROWS: FigureId = LINEAR_PROBE.id("dev_rows");
/// The largest class's share of the test rows.
pub const MAJORITY: FigureId = LINEAR_PROBE.id("majority");
/// The test accuracy of a network fitted on the train rows.
pub const MLP_ACCURACY: FigureId = MLP_PROBE.id("accuracy");
/// How many rows it was fitted on.
pub const MLP_TRAIN_ROWS: FigureId = MLP_PROBE.id("train_rows");

const MOST_MLP_ROWS: usize = 20_000;

/// One probe's answers on the test rows.
#[derive(Serialize, Deserialize)]
pub(super) struct Scored {
    pub tally: Tally,
    pub converged: bool,
}

/// A family's findings, and the answers of its probes in each space.
pub(super) struct Probed {
    pub findings: Findings,
    pub by_space: Vec<Vec<Scored>>,
}

impl Probed {
    fn new(spaces: &[Space]) -> Self {
        let findings = Findings::of_spaces(spaces.iter().map(|_| String::new()));
        Self { by_space: findings.spaces.iter().map(|_| Vec::new()).collect(), findings }
    }

    fn add(&mut self, space: usize, id: FigureId, scored: Scored) {
        let answers = scored.tally.total();
        self.findings.add_share(space, id, answers.accuracy(), answers.all).converged = Some(scored.converged);
        self.by_space[space].push(scored);
    }
}

pub(super) fn linear(subject: &Subject, labelled: &Labelled, spaces: &[Space]) -> Result<Probed> {
    let mut probed = Probed::new(spaces);
    for (id, size, split) in [(ACCURACY, TRAIN_ROWS, Split::Train), (FRESH_ACCURACY, DEV_ROWS, Split::Dev)] {
        if !labelled.has(split) {
            probed.findings.notes.skip(id, "the dev split is empty");
            continue;
        }
        let rows = labelled.rows(split).for_classifier(subject.seed)?;
        for (index, space) in spaces.iter().enumerate() {
            let scaler = rows.run(ColumnStats(space.clone()))?.standardising();
            let standardised = space.clone().then(Transform::Scale(scaler));
            let solution = fit_probe(&rows, &standardised, labelled.census.classes.len())?;
            let tally = probe_tally(&labelled.test, &standardised, &solution.weights)?;
            probed.add(index, id.clone(), Scored { tally, converged: solution.converged });
            probed.findings.add(index, size.clone(), rows.rows() as f64);
        }
    }
    for index in 0..spaces.len() {
        probed.findings.add(index, MAJORITY, labelled.census.counts(Split::Test).majority());
    }
    Ok(probed)
}

/// Trains and scores an MLP in each space that it is given.
#[derive(Serialize, Deserialize)]
pub(super) struct MlpProbe {
    train: Vec<Sampled>,
    test: Vec<Sampled>,
    classes: usize,
    dim: usize,
    seed: u64,
}

register!(MlpProbe);

impl Task for MlpProbe {
    const NAME: &'static str = "mlp probe";
    const IS_LARGE: bool = true;
    type Input = Space;
    type Output = Scored;

    fn run(&self, space: &Space, context: &dyn Context) -> Result<Scored> {
        let mut train: Vec<f32> = space.vectors(self.train.iter().map(|sampled| &sampled.row));
        let mut test: Vec<f32> = space.vectors(self.test.iter().map(|sampled| &sampled.row));
        let scaler = ColumnMoments::of(&train, self.dim).standardising();
        scaler.apply(&mut train);
        scaler.apply(&mut test);
        let classes: Vec<u32> = self.train.iter().map(|sampled| sampled.label.class).collect();
        let model =
            Mlp::fit(&train, self.dim, &classes, self.classes, &mut Rng::new(self.seed, "mlp"), || context.proceed())?;
        let mut tally = Tally::default();
        for (sampled, predicted) in self.test.iter().zip(model.predict(&test)) {
            tally.count(sampled.label.class, sampled.label.class, predicted);
        }
        Ok(Scored { tally, converged: model.converged() })
    }
}

pub(super) fn mlp(subject: &Subject, labelled: &Labelled, spaces: &[Space]) -> Result<Probed> {
    let probe = MlpProbe {
        train: sample(&labelled.train, subject.seed, MOST_MLP_ROWS)?,
        test: sample(&labelled.test, subject.seed, MOST_MLP_ROWS)?,
        classes: labelled.census.classes.len(),
        dim: labelled.dim(),
        seed: subject.seed,
    };
    let mut probed = Probed::new(spaces);
    for (index, scored) in subject.driver().collect(&probe, spaces)?.into_iter().enumerate() {
        probed.add(index, MLP_ACCURACY, scored);
        probed.findings.add(index, MLP_TRAIN_ROWS, probe.train.len() as f64);
    }
    Ok(probed)
}
