//! One attacker, fitted and scored in one space.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::kernel::KernelRidge;
use unskew_math::mlp::{Examples, Mlp};
use unskew_math::ridge::Ridge;
use unskew_math::vector::{argmax, cast};
use unskew_math::{Matrix, Rng, draw};

use super::length;
use super::reading::Reading;
use super::samples::{FittedOn, Samples};
use crate::exec::{Context, Task, in_background, register};
use crate::labels::{Label, NO_TASK};
use crate::linear::{Stratum, Tally};
use crate::passes::{Sampled, for_network, standardised};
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
    Length,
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
}

/// What every attack shares.
#[derive(Serialize, Deserialize)]
pub(super) struct Attacks {
    pub samples: Samples,
    pub classes: usize,
    pub weightings: Vec<Weighting>,
}

impl Weighting {
    /// Its rows are weighted alike.
    fn stratum(self, label: Label) -> Stratum {
        (if self == Self::WithinTask { label.task } else { 0 }, label.class)
    }
}

/// Those of some rows that have a weight. The weights average 1.
struct Weighted<'a> {
    weighting: Weighting,
    /// Their positions among those rows.
    places: Vec<usize>,
    rows: Vec<&'a Sampled>,
    weights: Vec<f64>,
}

impl<'a> Weighted<'a> {
    fn new(rows: &[&'a Sampled], weighting: Weighting, classes: usize) -> Self {
        let mut counts: BTreeMap<Stratum, usize> = BTreeMap::new();
        for sampled in rows {
            *counts.entry(weighting.stratum(sampled.label)).or_default() += 1;
        }
        let counts: Vec<(Stratum, usize)> = counts.into_iter().collect();
        let mut weight_of = BTreeMap::new();
        for strata in counts.chunk_by(|((task, _), _), ((other, _), _)| task == other) {
            let is_full = |&((task, _), count): &(Stratum, usize)| task != NO_TASK && count >= FEWEST_IN_A_CELL;
            if weighting == Weighting::Classes || (strata.len() == classes && strata.iter().all(is_full)) {
                let even_share = strata.iter().map(|(_, count)| count).sum::<usize>() as f64 / strata.len() as f64;
                weight_of.extend(strata.iter().map(|&(stratum, count)| (stratum, even_share / count as f64)));
            }
        }
        let weighted = |place: usize| Some((place, *weight_of.get(&weighting.stratum(rows[place].label))?));
        let (places, weights): (Vec<usize>, _) = (0..rows.len()).filter_map(weighted).unzip();
        Self { weighting, rows: places.iter().map(|&place| rows[place]).collect(), places, weights }
    }

    fn score(&self, predictions: impl IntoIterator<Item = u32>) -> Reading {
        let mut tally = Tally::default();
        let mut shares: BTreeMap<Stratum, f64> = BTreeMap::new();
        for ((sampled, weight), predicted) in self.rows.iter().zip(&self.weights).zip(predictions) {
            let stratum = self.weighting.stratum(sampled.label);
            *shares.entry(stratum).or_default() += weight;
            tally.count(stratum, sampled.cluster(), predicted == sampled.label.class);
        }
        let total: f64 = shares.values().sum();
        shares.values_mut().for_each(|share| *share /= total);
        Reading { accuracy: tally.estimate(shares), converged: true }
    }
}

/// The rows to fit on and to score, under one weighting.
type Trial<'a> = (Weighted<'a>, Weighted<'a>);

impl Attacks {
    fn fitting_rows(&self, attack: Attack) -> Vec<&Sampled> {
        let mut rows = self.samples.fitting(attack.fitted_on);
        if attack.attacker != Attacker::Kernel || rows.len() <= MOST_KERNEL_ROWS {
            return rows;
        }
        // The classes take turns, so that a rare one keeps all of its rows.
        rows.sort_by_cached_key(|sampled| draw(self.samples.seed, "kernel", sampled.row.number));
        let mut turns = vec![0; self.classes];
        let mut with_turns = Vec::new();
        for sampled in rows {
            turns[sampled.label.class as usize] += 1;
            with_turns.push((turns[sampled.label.class as usize], sampled));
        }
        with_turns.sort_by_key(|&(turn, _)| turn);
        with_turns.into_iter().take(MOST_KERNEL_ROWS).map(|(_, sampled)| sampled).collect()
    }

    /// The likeliest class of each row, for each classifier whose scores lie side by side. Few scores are held at once.
    fn likeliest(&self, rows: &[f32], context: &dyn Context, scores: impl Fn(&[f32]) -> Matrix) -> Result<Vec<u32>> {
        const BLOCK_ROWS: usize = 768;
        let mut guesses = Vec::new();
        for rows in rows.chunks(BLOCK_ROWS * self.samples.dim) {
            context.proceed()?;
            guesses.extend(scores(rows).values().chunks_exact(self.classes).map(|scores| argmax(scores) as u32));
        }
        Ok(guesses)
    }

    fn linear(&self, space: &Space, (fitting, test): &Trial, context: &dyn Context) -> Result<Reading> {
        let [rows, test_rows] = standardised(space, self.samples.dim, [&fitting.rows, &test.rows]);
        let targets: Vec<_> = fitting.rows.iter().map(|sampled| (sampled.label.class as usize, 1.0)).collect();
        let (dim, classes, weights) = (self.samples.dim, self.classes, fitting.weights.clone());
        let model = in_background(|| context.proceed(), move || Ridge::fit(&rows, dim, &targets, classes, &weights))??;
        Ok(test.score(self.likeliest(&test_rows, context, |rows| model.predict(rows))?))
    }

    fn network(&self, space: &Space, (fitting, test): &Trial, context: &dyn Context) -> Result<Reading> {
        let ([rows, test_rows], dim) = for_network(space, self.samples.dim, [&fitting.rows, &test.rows])?;
        let classes: Vec<u32> = fitting.rows.iter().map(|sampled| sampled.label.class).collect();
        let examples = Examples { rows: &rows, dim, classes: &classes, class_count: self.classes };
        let mut rng = Rng::new(self.samples.seed, "attack");
        let model = Mlp::fit(examples, Some(&cast(&fitting.weights)), &mut rng, || context.proceed())?;
        Ok(Reading { converged: model.converged(), ..test.score(model.predict(&test_rows)) })
    }

    /// Guesses the class with the most weight among rows of about the same length.
    fn by_length(&self, space: &Space, (fitting, test): &Trial) -> Reading {
        let ([fitting_bins, test_bins], count) = length::bins(space, self.samples.dim, [&fitting.rows, &test.rows]);
        let mut weights = Matrix::zeros(count, self.classes);
        for ((bin, sampled), weight) in fitting_bins.into_iter().zip(&fitting.rows).zip(&fitting.weights) {
            weights.row_mut(bin)[sampled.label.class as usize] += weight;
        }
        let guesses: Vec<u32> = weights.rows().map(|weights| argmax(weights) as u32).collect();
        test.score(test_bins.into_iter().map(|bin| guesses[bin]))
    }

    /// It nearly interpolates, so weights on its errors would do nothing. Weights as targets estimate each class's
    /// chance over its share, and so every weighting shares one kernel matrix.
    fn kernel(
        &self,
        space: &Space,
        rows: [&[&Sampled]; 2],
        trials: &[Trial],
        context: &dyn Context,
    ) -> Result<Vec<Reading>> {
        let mut targets = Matrix::zeros(rows[0].len(), trials.len() * self.classes);
        for (index, (fitting, _)) in trials.iter().enumerate() {
            for (&place, &weight) in fitting.places.iter().zip(&fitting.weights) {
                targets.row_mut(place)[index * self.classes + rows[0][place].label.class as usize] = weight;
            }
        }
        let [rows, test_rows] = standardised(space, self.samples.dim, rows);
        let model = KernelRidge::fit(&rows, self.samples.dim, targets, || context.proceed())?;
        let guesses = self.likeliest(&test_rows, context, |rows| model.predict(rows))?;
        let score = |(index, (_, test)): (usize, &Trial)| {
            test.score(test.places.iter().map(|place| guesses[place * trials.len() + index]))
        };
        Ok(trials.iter().enumerate().map(score).collect())
    }
}

register!(Attacks);

impl Task for Attacks {
    const NAME: &'static str = "attack";
    const IS_LARGE: bool = true;
    type Input = (Space, Attack);
    /// For each weighting that has rows to fit and to score.
    type Output = Vec<(Weighting, Reading)>;

    fn run(&self, (space, attack): &Self::Input, context: &dyn Context) -> Result<Self::Output> {
        let rows = self.fitting_rows(*attack);
        let test_rows: Vec<&Sampled> = self.samples.test.iter().collect();
        let trial = |&weighting| {
            (Weighted::new(&rows, weighting, self.classes), Weighted::new(&test_rows, weighting, self.classes))
        };
        let is_possible = |(fitting, test): &Trial| fitting.rows.len() > 1 && !test.rows.is_empty();
        let trials: Vec<Trial> = self.weightings.iter().map(trial).filter(is_possible).collect();
        let readings = match attack.attacker {
            _ if trials.is_empty() => Vec::new(),
            Attacker::Linear => trials.iter().map(|trial| self.linear(space, trial, context)).collect::<Result<_>>()?,
            Attacker::Mlp => trials.iter().map(|trial| self.network(space, trial, context)).collect::<Result<_>>()?,
            Attacker::Length => trials.iter().map(|trial| self.by_length(space, trial)).collect(),
            Attacker::Kernel => self.kernel(space, [&rows, &test_rows], &trials, context)?,
        };
        Ok(trials.iter().map(|(fitting, _)| fitting.weighting).zip(readings).collect())
    }
}
