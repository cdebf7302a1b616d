//! The two probes of the Mean Projection paper, by plain accuracy, on standardised rows.

use serde::{Deserialize, Serialize};
use unskew_math::Rng;
use unskew_math::mlp::{Examples, Mlp};

use super::{Family, Subject};
use crate::exec::{Context, Task, register};
use crate::findings::FigureId;
use crate::labels::{Labelled, Split};
use crate::linear::{Tally, fit_probe, probe_tally};
use crate::passes::{ColumnStats, Sampled, for_network, sample};
use crate::{Findings, Result, Space, Transform};

pub(super) const LINEAR_PROBE: Family = Family { name: "linear_probe", reads_labels: true };
pub(super) const MLP_PROBE: Family = Family { name: "mlp_probe", reads_labels: true };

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
        self.findings.add_figure(space, scored.tally.accuracy(id, scored.converged));
        self.by_space[space].push(scored);
    }
}

pub(super) fn linear(subject: &Subject, labelled: &Labelled, spaces: &[Space]) -> Result<Probed> {
    let mut probed = Probed::new(spaces);
    // The second probe is fitted on the dev rows, which no eraser was fitted on.
    for (name, size, split) in [("accuracy", "train_rows", Split::Train), ("fresh_accuracy", "dev_rows", Split::Dev)] {
        if !labelled.has(split) {
            probed.findings.notes.skip(LINEAR_PROBE.id(name), "the dev split is empty");
            continue;
        }
        let rows = labelled.rows(split).for_classifier(subject.seed)?;
        for (index, space) in spaces.iter().enumerate() {
            let scaler = rows.run(ColumnStats(space.clone()))?.standardising();
            let scaled = space.clone().then(Transform::Scale(scaler));
            let solution = fit_probe(&rows, &scaled, labelled.census.classes.len())?;
            let tally = probe_tally(&labelled.test, &scaled, &solution.weights)?;
            probed.add(index, LINEAR_PROBE.id(name), Scored { tally, converged: solution.converged });
            probed.findings.add(index, LINEAR_PROBE.id(size), rows.rows() as f64);
        }
    }
    for index in 0..spaces.len() {
        probed.findings.add(index, LINEAR_PROBE.id("majority"), labelled.census.counts(Split::Test).majority());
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
        let [train, test] = [&self.train, &self.test].map(|rows| rows.iter().collect::<Vec<_>>());
        let ([train, test], dim) = for_network(space, self.dim, [&train, &test])?;
        let classes: Vec<u32> = self.train.iter().map(|sampled| sampled.label.class).collect();
        let examples = Examples { rows: &train, dim, classes: &classes, class_count: self.classes };
        let model = Mlp::fit(examples, None, &mut Rng::new(self.seed, "mlp"), || context.proceed())?;
        let mut tally = Tally::default();
        for (sampled, predicted) in self.test.iter().zip(model.predict(&test)) {
            let class = sampled.label.class;
            tally.count((class, class), sampled.cluster(), predicted == class);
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
        probed.add(index, MLP_PROBE.id("accuracy"), scored);
        probed.findings.add(index, MLP_PROBE.id("train_rows"), probe.train.len() as f64);
    }
    Ok(probed)
}
