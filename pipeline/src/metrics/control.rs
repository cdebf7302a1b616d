//! The random-projection control of Haghighatkhah et al. (2022): do INLP's later rounds do more than removing
//! any directions would?

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew::v1::{ControlCurve, ControlPoint, EraserSummary, Report};
use unskew_math::stats::{mean, quantile, spearman};
use unskew_math::svm::project_out;
use unskew_math::vector::{dot, set_length};
use unskew_math::weat::Associations;
use unskew_math::{Eraser, Matrix, Rng, draw, eigen};
use unskew_store::{Result, Store};

use super::{Subject, similarity, weat};
use crate::algebra;
use crate::exec::Task;
use crate::findings::Findings;
use crate::methods::inlp::Rounds;
use crate::methods::mean_projection;
use crate::passes::{By, Row, Sums, covariance};
use crate::space::Space;

const DIRECTIONS_A_ROUND: usize = 3;
const RUNS_A_TASK: usize = 10;

/// A metric, as a function of the cosines of a stretch of pairs.
#[derive(Clone, Serialize, Deserialize)]
enum Gauge {
    Similarity {
        scores: Vec<f64>,
    },
    /// Each target with each attribute: how many of X, Y, A and B.
    Weat([usize; 4]),
}

/// The metrics, and the pairs of words that each needs.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Panel(Vec<Entry>);

type Entry = (String, Gauge, Vec<[usize; 2]>);

/// Dot products among the test words. Removing a direction only subtracts from them, so no vector is rewritten.
#[derive(Clone)]
struct Products {
    squares: Vec<f64>,
    pairs: Vec<Vec<f64>>,
}

impl Panel {
    fn products(&self, words: &Matrix) -> Products {
        let products = |pairs: &Vec<[usize; 2]>| pairs.iter().map(|&[a, b]| dot(words.row(a), words.row(b))).collect();
        Products {
            squares: words.rows().map(|word| dot(word, word)).collect(),
            pairs: self.0.iter().map(|(_, _, pairs)| products(pairs)).collect(),
        }
    }

    /// `along` is each word's coordinate on the direction.
    fn remove(&self, products: &mut Products, along: &[f64]) {
        products.squares.iter_mut().zip(along).for_each(|(square, along)| *square -= along * along);
        for ((_, _, pairs), products) in self.0.iter().zip(&mut products.pairs) {
            products.iter_mut().zip(pairs).for_each(|(product, &[a, b])| *product -= along[a] * along[b]);
        }
    }

    fn read(&self, products: &Products) -> Vec<f64> {
        let lengths: Vec<f64> = products.squares.iter().map(|square| square.max(f64::MIN_POSITIVE).sqrt()).collect();
        let read = |((_, gauge, pairs), products): (&Entry, &Vec<f64>)| {
            let cosines: Vec<f64> =
                products.iter().zip(pairs).map(|(product, &[a, b])| product / lengths[a] / lengths[b]).collect();
            match gauge {
                Gauge::Similarity { scores } => spearman(&cosines, scores).unwrap_or(0.0),
                &Gauge::Weat([x_count, _, a, b]) => Associations {
                    scores: cosines.chunks(a + b).map(|row| mean(&row[..a]) - mean(&row[a..])).collect(),
                    x_count,
                }
                .effect_size(),
            }
        };
        self.0.iter().zip(&products.pairs).map(read).collect()
    }
}

/// Runs of one arm.
#[derive(Serialize, Deserialize)]
pub struct RandomRuns {
    panel: Panel,
    /// The test words, in the arm's starting space.
    words: Matrix,
    /// That space's principal components, each scaled by its variance.
    components: Matrix,
    rounds: usize,
}

impl Task for RandomRuns {
    const NAME: &'static str = "random control";
    /// A seed for each run.
    type Input = Vec<u64>;
    /// For each run, a row of metrics before any round and after each.
    type Output = Vec<Matrix>;

    fn run(&self, seeds: &Vec<u64>, store: &Store) -> Result<Vec<Matrix>> {
        let (start, dim) = (self.panel.products(&self.words), self.words.width());
        let run = |&seed: &u64| {
            store.proceed()?;
            let draws =
                Matrix::from_values(dim, &Rng::new(seed, "control").normals(DIRECTIONS_A_ROUND * self.rounds * dim));
            let mut directions = Matrix::zeros(0, dim);
            for drawn in draws.times(&self.components).rows() {
                let mut direction = drawn.to_vec();
                project_out(&mut direction, &directions);
                set_length(&mut direction, 1.0);
                directions.push(&direction);
            }
            let (along, mut products) = (directions.dots(&self.words), start.clone());
            let mut readings = Matrix::from_rows(self.panel.0.len(), [self.panel.read(&products)]);
            for (removed, along) in (1..).zip(along.rows()) {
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

fn panel<'a>(subject: &Subject<'a>) -> (Panel, Vec<&'a Row>) {
    let (mut panel, mut rows, mut positions) = (Panel::default(), Vec::new(), BTreeMap::new());
    let mut position = |row: &'a Row| {
        *positions.entry(row.number).or_insert_with(|| {
            rows.push(row);
            rows.len() - 1
        })
    };
    for set in &subject.evaluation.similarities {
        let (pairs, scores) = similarity::known(set, subject.lexicon);
        if pairs.len() > 1 {
            let pairs = pairs.into_iter().map(|pair| pair.map(&mut position)).collect();
            panel.0.push((format!("similarity/{}/spearman", set.name), Gauge::Similarity { scores }, pairs));
        }
    }
    for test in &subject.evaluation.weats {
        let Ok(weat::Known(sets)) = weat::Known::new(test, subject.lexicon, subject.built_in_weats) else { continue };
        let [targets, attributes] = [&sets[..2], &sets[2..]]
            .map(|sets| sets.iter().flatten().map(|&(_, row)| position(row)).collect::<Vec<_>>());
        let pairs =
            targets.iter().flat_map(|&target| attributes.iter().map(move |&attribute| [target, attribute])).collect();
        panel.0.push((format!("weat/{}/effect_size", test.id), Gauge::Weat(sets.each_ref().map(Vec::len)), pairs));
    }
    (panel, rows)
}

pub fn measure(subject: &Subject, report: &mut Report) -> Result<()> {
    let (runner, dim, (panel, rows)) = (subject.runner, subject.dataset().dim(), panel(subject));
    let rounds = (dim * 35 / 300).min(35);
    let Some(labelled) = subject.labelled.filter(|_| rounds > 0 && !panel.0.is_empty()) else {
        report.skip("random control", "it needs labels, nine or more dimensions, and a similarity set or a WEAT");
        return Ok(());
    };
    let words =
        |eraser: &Eraser| Matrix::from_values(dim, &Space::from(eraser.clone()).vectors::<f64>(rows.iter().copied()));
    let mut inlp = Rounds::new(runner, labelled)?;
    let mut erasers = vec![inlp.eraser()];
    while erasers.len() <= rounds && inlp.advance()? && inlp.removed.height() < dim {
        erasers.push(inlp.eraser());
    }
    let own =
        Matrix::from_rows(panel.0.len(), erasers.iter().map(|eraser| panel.read(&panel.products(&words(eraser)))));
    add_curves(report, &panel, "inlp", 0, &[own]);

    let train = &labelled.train.rows;
    let spread = covariance(runner, train, &runner.run(train, Sums::original(By::Class))?.mean(dim))?;
    let early = ((8.0 * rounds as f64 / 35.0).round() as usize).min(erasers.len() - 1);
    let mp = mean_projection(runner, labelled, &mut EraserSummary::default())?;
    for (arm, done, eraser) in
        [("random", 0, &erasers[0]), ("mp+random", 1, &mp), ("inlp+random", early, &erasers[early])]
    {
        let mut projected = spread.clone();
        for _ in 0..2 {
            eraser.apply(projected.values_mut());
            projected = projected.transposed();
        }
        let (variances, vectors) = eigen(&projected).map_err(algebra)?;
        let components = vectors.scaled_rows(|index| variances[index].max(0.0));
        let task = RandomRuns { panel: panel.clone(), words: words(eraser), components, rounds: rounds - done };
        let seeds: Vec<u64> =
            (0..subject.evaluation.random_control_runs).map(|run| draw(runner.seed, arm, run.into())).collect();
        let batches: Vec<Vec<u64>> = seeds.chunks(RUNS_A_TASK).map(<[u64]>::to_vec).collect();
        add_curves(report, &panel, arm, done, &runner.collect(&task, &batches)?.concat());
    }
    Ok(())
}

fn add_curves(report: &mut Report, panel: &Panel, arm: &str, done: usize, runs: &[Matrix]) {
    for (column, (metric, _, _)) in panel.0.iter().enumerate() {
        let point = |round: usize| {
            let mut values: Vec<f64> = runs.iter().map(|run| run.row(round)[column]).collect();
            ControlPoint {
                round: (done + round) as u32,
                mean: mean(&values),
                low: quantile(&mut values, 0.025),
                high: quantile(&mut values, 0.975),
            }
        };
        report.control.push(ControlCurve {
            metric: metric.clone(),
            arm: arm.to_owned(),
            points: (0..runs[0].height()).map(point).collect(),
        });
    }
}
