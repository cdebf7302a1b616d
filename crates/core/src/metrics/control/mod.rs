//! The random-projection control of Haghighatkhah et al. (2022): do INLP's later rounds do more than removing
//! any directions would?

mod panel;

use serde::{Deserialize, Serialize};
use unskew_math::stats::{mean, quantile};
use unskew_math::svm::project_out;
use unskew_math::vector::set_length;
use unskew_math::{Matrix, Rng, draw, eigen};

use self::panel::Panel;
use super::{Metric, Subject};
use crate::exec::{Context, Task, register};
use crate::findings::{ControlCurve, ControlPoint};
use crate::methods::inlp::Rounds;
use crate::methods::mp::MeanProjection;
use crate::methods::pooling;
use crate::passes::{By, Sums, covariance};
use crate::{Findings, Result, Space};

pub(super) const NAME: &str = "random control";
pub(super) const METRIC: Metric = Metric { families: &[], measure };

const DIRECTIONS_A_ROUND: usize = 3;
const RUNS_A_TASK: usize = 10;

/// Runs of one arm.
#[derive(Serialize, Deserialize)]
struct RandomRuns {
    panel: Panel,
    /// The test words, in the arm's starting space.
    words: Matrix,
    /// That space's principal components, each scaled by its variance.
    components: Matrix,
    rounds: usize,
}

impl RandomRuns {
    fn directions(&self, seed: u64) -> Matrix {
        let dim = self.words.width();
        let draws =
            Matrix::from_values(dim, &Rng::new(seed, "control").normals(DIRECTIONS_A_ROUND * self.rounds * dim));
        let mut directions = Matrix::zeros(0, dim);
        for drawn in draws.times(&self.components).rows() {
            let mut direction = drawn.to_vec();
            project_out(&mut direction, &directions);
            set_length(&mut direction, 1.0);
            directions.push(&direction);
        }
        directions
    }
}

register!(RandomRuns);

impl Task for RandomRuns {
    const NAME: &'static str = NAME;
    const IS_LARGE: bool = true;
    /// A seed for each run.
    type Input = Vec<u64>;
    /// For each run, a row of figures before any round and after each.
    type Output = Vec<Matrix>;

    fn run(&self, seeds: &Vec<u64>, context: &dyn Context) -> Result<Vec<Matrix>> {
        let start = self.panel.products(&self.words);
        let run = |&seed: &u64| {
            context.proceed()?;
            let mut products = start.clone();
            let mut readings = Matrix::from_rows(self.panel.statistics.len(), [self.panel.read(&products)]);
            for (removed, along) in (1..).zip(self.directions(seed).dots(&self.words).rows()) {
                self.panel.remove(&mut products, along);
                if removed % DIRECTIONS_A_ROUND == 0 {
                    readings.push(&self.panel.read(&products));
                }
            }
            Ok(readings)
        };
        seeds.iter().map(run).collect()
    }
}

fn measure(subject: &Subject) -> Result<Findings> {
    let mut findings = subject.findings();
    let dim = subject.rows().dim();
    let (panel, rows) = Panel::new(subject);
    let rounds = (dim * 35 / 300).min(35);
    let Some(labelled) = subject.labelled().filter(|_| rounds > 0 && !panel.statistics.is_empty()) else {
        findings.notes.skip(NAME, "it needs labels, nine or more dimensions, and a similarity set or a WEAT");
        return Ok(findings);
    };
    let words = |space: &Space| Matrix::from_values(dim, &space.vectors::<f64>(rows.iter().copied()));
    let pooled = pooling::is_needed(std::slice::from_ref(labelled)).then(|| pooling::pooled(labelled)).transpose()?;
    let contrasted = pooled.as_ref().unwrap_or(labelled);
    let mut inlp = Rounds::new(contrasted)?;
    let mut after_round = vec![Space::from(inlp.eraser())];
    while after_round.len() <= rounds && inlp.advance()? && inlp.removed.height() < dim {
        after_round.push(inlp.eraser().into());
    }
    let readings = after_round.iter().map(|space| panel.read(&panel.products(&words(space))));
    findings.control = curves(&panel, "inlp", 0, &[Matrix::from_rows(panel.statistics.len(), readings)]);

    let spread = covariance(&labelled.train, &labelled.train.run(Sums::original(By::Class))?.mean(dim))?;
    let early = ((8.0 * rounds as f64 / 35.0).round() as usize).min(after_round.len() - 1);
    let mp = MeanProjection::of(std::slice::from_ref(contrasted))?.fitted.space;
    for (arm, done, start) in
        [("random", 0, &after_round[0]), ("mp+random", 1, &mp), ("inlp+random", early, &after_round[early])]
    {
        let components = components(&spread, start)?;
        let task = RandomRuns { panel: panel.clone(), words: words(start), components, rounds: rounds - done };
        let runs = 0..subject.evaluation.random_control_runs;
        let seeds: Vec<u64> = runs.map(|run| draw(subject.seed, arm, run.into())).collect();
        let batches: Vec<Vec<u64>> = seeds.chunks(RUNS_A_TASK).map(<[u64]>::to_vec).collect();
        findings.control.extend(curves(&panel, arm, done, &subject.driver().collect(&task, &batches)?.concat()));
    }
    Ok(findings)
}

/// The principal components that a projection leaves of a covariance, each scaled by its variance.
fn components(covariance: &Matrix, space: &Space) -> Result<Matrix> {
    let mut projected = covariance.clone();
    if let Some(projection) = space.affine() {
        for _ in 0..2 {
            projection.apply(projected.values_mut());
            projected = projected.transposed();
        }
    }
    let (variances, vectors) = eigen(&projected)?;
    Ok(vectors.scaled_rows(|index| variances[index].max(0.0)))
}

fn curves(panel: &Panel, arm: &str, rounds_done: usize, runs: &[Matrix]) -> Vec<ControlCurve> {
    let mut curves = Vec::new();
    for (column, statistic) in panel.statistics.iter().enumerate() {
        let point = |round: usize| {
            let mut values: Vec<f64> = runs.iter().map(|run| run.row(round)[column]).collect();
            ControlPoint {
                round: (rounds_done + round) as u32,
                mean: mean(&values),
                low: quantile(&mut values, 0.025),
                high: quantile(&mut values, 0.975),
            }
        };
        let points = (0..runs[0].height()).map(point).collect();
        curves.push(ControlCurve { id: statistic.id.clone(), arm: arm.to_owned(), points });
    }
    curves
}
