//! One attacker, fitted and scored in one space.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::columns::ColumnMoments;
use unskew_math::kernel::KernelRidge;
use unskew_math::mlp::{Examples, Mlp};
use unskew_math::ridge::Ridge;
use unskew_math::vector::{argmax, cast};
use unskew_math::{Matrix, Rng, draw};

use super::Samples;
use super::reading::Reading;
use crate::exec::{Cancel, Task, aside};
use crate::labels::{Label, NO_TASK};
use crate::linear::Answers;
use crate::passes::Sampled;
use crate::{Result, Space};

/// The kernel attacker factors a square matrix of its rows.
pub(super) const MOST_KERNEL_ROWS: usize = 5000;
/// A task value with fewer rows of some class is left out of the figure within tasks.
const FEWEST_IN_A_CELL: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Attacker {
    Linear,
    Mlp,
    Kernel,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum FittedOn {
    /// Rows that no eraser has seen.
    Dev,
    /// More rows, though the equal means of the train rows can mislead.
    TrainAndDev,
}

impl FittedOn {
    /// The slower first.
    pub const ALL: [Self; 2] = [Self::TrainAndDev, Self::Dev];
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Weighting {
    /// Each class counts the same.
    Classes,
    /// Each class counts the same within each task value, so the task gives nothing away.
    WithinTask,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Attack {
    pub attacker: Attacker,
    pub fitted_on: FittedOn,
    pub weighting: Weighting,
}

/// What every attack shares.
#[derive(Serialize, Deserialize)]
pub(super) struct Attacks {
    pub samples: Samples,
    pub classes: usize,
}

/// Rows that are weighted alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stratum {
    task: u32,
    class: u32,
}

impl Weighting {
    fn stratum(self, label: Label) -> Stratum {
        Stratum { task: if self == Self::WithinTask { label.task } else { 0 }, class: label.class }
    }
}

/// Rows, each with a weight. The weights average 1.
struct Weighted<'a> {
    rows: Vec<&'a Sampled>,
    weights: Vec<f64>,
}

impl<'a> Weighted<'a> {
    fn new(rows: Vec<&'a Sampled>, weighting: Weighting, classes: usize) -> Self {
        let mut counts: BTreeMap<Stratum, usize> = BTreeMap::new();
        for sampled in &rows {
            *counts.entry(weighting.stratum(sampled.label)).or_default() += 1;
        }
        let counts: Vec<(Stratum, usize)> = counts.into_iter().collect();
        let mut weight_of = BTreeMap::new();
        for strata in counts.chunk_by(|(a, _), (b, _)| a.task == b.task) {
            let is_full = |&(stratum, count): &(Stratum, usize)| stratum.task != NO_TASK && count >= FEWEST_IN_A_CELL;
            if weighting == Weighting::Classes || (strata.len() == classes && strata.iter().all(is_full)) {
                let even_share = strata.iter().map(|(_, count)| count).sum::<usize>() as f64 / strata.len() as f64;
                weight_of.extend(strata.iter().map(|&(stratum, count)| (stratum, even_share / count as f64)));
            }
        }
        let weighted = |sampled: &'a Sampled| Some((sampled, *weight_of.get(&weighting.stratum(sampled.label))?));
        let (rows, weights) = rows.into_iter().filter_map(weighted).unzip();
        Self { rows, weights }
    }

    fn vectors(&self, space: &Space) -> Vec<f32> {
        space.vectors(self.rows.iter().map(|sampled| &sampled.row))
    }

    /// A row for each row, with `value` of its weight in its class's column.
    fn one_hot(&self, classes: usize, value: fn(f64) -> f64) -> Matrix {
        let mut targets = Matrix::zeros(self.rows.len(), classes);
        for (index, (sampled, &weight)) in self.rows.iter().zip(&self.weights).enumerate() {
            targets.row_mut(index)[sampled.label.class as usize] = value(weight);
        }
        targets
    }

    fn score(&self, predictions: &[u32], weighting: Weighting) -> Reading {
        let mut strata: BTreeMap<Stratum, (f64, Answers)> = BTreeMap::new();
        for ((sampled, weight), &predicted) in self.rows.iter().zip(&self.weights).zip(predictions) {
            let (total_weight, answers) = strata.entry(weighting.stratum(sampled.label)).or_default();
            *total_weight += weight;
            answers.add(Answers { right: u64::from(predicted == sampled.label.class), all: 1 });
        }
        Reading::weighted(strata.into_values())
    }
}

fn likeliest(scores: Matrix) -> Vec<u32> {
    scores.rows().map(|row| argmax(row) as u32).collect()
}

impl Attacks {
    fn fitting_rows(&self, attack: Attack) -> Vec<&Sampled> {
        let mut rows = self.samples.fitting(attack.fitted_on);
        if attack.attacker != Attacker::Kernel || rows.len() <= MOST_KERNEL_ROWS {
            return rows;
        }
        // The classes take turns, so that a rare one keeps all of its rows.
        rows.sort_by_cached_key(|sampled| draw(self.samples.seed, "kernel", sampled.row.number));
        let mut turns = vec![0; self.classes];
        let mut with_turns: Vec<(usize, &Sampled)> = Vec::new();
        for sampled in rows {
            let turn = &mut turns[sampled.label.class as usize];
            *turn += 1;
            with_turns.push((*turn, sampled));
        }
        with_turns.sort_by_key(|&(turn, _)| turn);
        with_turns.into_iter().take(MOST_KERNEL_ROWS).map(|(_, sampled)| sampled).collect()
    }
}

impl Task for Attacks {
    const NAME: &'static str = "attack";
    type Input = (Space, Attack);
    /// `None` if there are no rows to fit or to score.
    type Output = Option<Reading>;

    fn run(&self, (space, attack): &Self::Input, cancel: Cancel) -> Result<Option<Reading>> {
        let fitting = Weighted::new(self.fitting_rows(*attack), attack.weighting, self.classes);
        let test = Weighted::new(self.samples.test.iter().collect(), attack.weighting, self.classes);
        if fitting.rows.len() < 2 || test.rows.is_empty() {
            return Ok(None);
        }
        let mut rows = fitting.vectors(space);
        let mut test_rows = test.vectors(space);
        let scaler = ColumnMoments::of(&rows, self.samples.dim).standardising();
        scaler.apply(&mut rows);
        scaler.apply(&mut test_rows);
        let mut converged = true;
        let predictions = match attack.attacker {
            Attacker::Linear => {
                let targets = fitting.one_hot(self.classes, |_| 1.0);
                let dim = self.samples.dim;
                let model = aside(|| cancel.check(), move || Ridge::fit(&rows, dim, targets, &fitting.weights))??;
                likeliest(model.predict(&test_rows))
            }
            Attacker::Kernel => {
                // It nearly interpolates, so weights on its errors would do nothing. Weights as targets estimate each
                // class's chance over its share.
                let targets = fitting.one_hot(self.classes, |weight| weight);
                likeliest(KernelRidge::fit(&rows, self.samples.dim, targets, || cancel.check())?.predict(&test_rows))
            }
            Attacker::Mlp => {
                let classes: Vec<u32> = fitting.rows.iter().map(|sampled| sampled.label.class).collect();
                let weights = cast(&fitting.weights);
                let examples =
                    Examples { rows: &rows, dim: self.samples.dim, classes: &classes, class_count: self.classes };
                let model = Mlp::fit_weighted(examples, &weights, &mut Rng::new(self.samples.seed, "attack"), || {
                    cancel.check()
                })?;
                converged = model.converged();
                model.predict(&test_rows)
            }
        };
        Ok(Some(Reading { converged, ..test.score(&predictions, attack.weighting) }))
    }
}
