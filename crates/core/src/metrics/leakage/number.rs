//! How much of an attribute that is a number can still be told from the rows.

use serde::{Deserialize, Serialize};
use unskew_math::kernel::KernelRidge;
use unskew_math::ridge::Ridge;
use unskew_math::stats::{mean, mean_interval};
use unskew_math::{Matrix, draw};

use super::attack::{Attacker, MOST_KERNEL_ROWS};
use super::samples::{FittedOn, Samples};
use super::{FAMILY, length};
use crate::exec::{Context, Task, in_background, register};
use crate::findings::{Figure, FigureId};
use crate::labels::{Census, Labelled, Spread};
use crate::metrics::Subject;
use crate::passes::{Sampled, standardised};
use crate::{Findings, Result, Space};

/// The share of a number's variance on the test rows that the best of ridge, kernel ridge and the length explains.
pub fn r_squared(census: &Census) -> FigureId {
    FAMILY.id_in(&census.attribute.name, "r_squared")
}

#[derive(Serialize, Deserialize)]
pub(super) struct Regressions {
    samples: Samples,
    spread: Spread,
}

impl Regressions {
    fn numbers<'a>(&self, rows: impl IntoIterator<Item = &'a Sampled>) -> Vec<f64> {
        rows.into_iter().map(|sampled| self.spread.standardised(sampled.label.value)).collect()
    }

    /// Guesses the mean number of the rows of about the same length.
    fn by_length(&self, space: &Space, rows: [&[&Sampled]; 2]) -> Vec<f64> {
        let ([fitting_bins, test_bins], count) = length::bins(space, self.samples.dim, rows);
        let mut totals = vec![(0.0, 0.0_f64); count];
        for (bin, number) in fitting_bins.into_iter().zip(self.numbers(rows[0].iter().copied())) {
            totals[bin] = (totals[bin].0 + number, totals[bin].1 + 1.0);
        }
        test_bins.into_iter().map(|bin| totals[bin].0 / totals[bin].1.max(1.0)).collect()
    }
}

register!(Regressions);

impl Task for Regressions {
    const NAME: &'static str = "regression";
    const IS_LARGE: bool = true;
    type Input = (Space, Attacker, FittedOn);
    /// Each test row's squared error.
    type Output = Vec<f64>;

    fn run(&self, (space, attacker, fitted_on): &Self::Input, context: &dyn Context) -> Result<Vec<f64>> {
        let Samples { test, dim, seed, .. } = &self.samples;
        let dim = *dim;
        let mut fitting = self.samples.fitting(*fitted_on);
        if *attacker == Attacker::Kernel {
            fitting.sort_by_cached_key(|sampled| draw(*seed, "kernel", sampled.row.number));
            fitting.truncate(MOST_KERNEL_ROWS);
        }
        let test: Vec<&Sampled> = test.iter().collect();
        let errors = |guesses: &[f64]| -> Vec<f64> {
            self.numbers(test.iter().copied())
                .iter()
                .zip(guesses)
                .map(|(number, guess)| (number - guess).powi(2))
                .collect()
        };
        if *attacker == Attacker::Length {
            return Ok(errors(&self.by_length(space, [&fitting, &test])));
        }
        let [rows, test_rows] = standardised(space, dim, [&fitting, &test]);
        let weights = vec![1.0; fitting.len()];
        let numbers = self.numbers(fitting);
        let guesses = if *attacker == Attacker::Kernel {
            KernelRidge::fit(&rows, dim, Matrix::from_values(1, &numbers), || context.proceed())?.predict(&test_rows)
        } else {
            let targets: Vec<_> = numbers.into_iter().map(|number| (0, number)).collect();
            in_background(|| context.proceed(), move || Ridge::fit(&rows, dim, &targets, 1, &weights))??
                .predict(&test_rows)
        };
        Ok(errors(guesses.values()))
    }
}

/// One value for each cluster of rows, whose mean is that of the `errors` and whose spread gives its standard error.
fn by_cluster(rows: &[Sampled], errors: &[f64]) -> Vec<f64> {
    let centre = mean(errors);
    let mut surpluses = std::collections::BTreeMap::<u64, f64>::new();
    for (sampled, error) in rows.iter().zip(errors) {
        *surpluses.entry(sampled.cluster()).or_default() += error - centre;
    }
    let usual_size = errors.len() as f64 / surpluses.len() as f64;
    surpluses.into_values().map(|surplus| centre + surplus / usual_size).collect()
}

pub(super) fn measure(subject: &Subject, labelled: &Labelled) -> Result<Findings> {
    let mut findings = subject.findings();
    let id = r_squared(&labelled.census);
    let regressions =
        Regressions { samples: Samples::of(subject, labelled, &mut findings.notes)?, spread: labelled.census.spread };
    let numbers = regressions.numbers(&regressions.samples.test);
    let centre = mean(&numbers);
    let variance = mean(&numbers.iter().map(|number| (number - centre).powi(2)).collect::<Vec<_>>());
    if regressions.samples.dev.len() < 2 || numbers.iter().all(|&number| number == numbers[0]) {
        findings.notes.skip(id, "it needs dev rows, and test rows whose number varies");
        return Ok(findings);
    }
    let attacks = [Attacker::Kernel, Attacker::Linear, Attacker::Length]
        .map(|attacker| FittedOn::ALL.map(|fitted_on| (attacker, fitted_on)));
    let attacks = attacks.as_flattened();
    let spaces = subject.written_spaces();
    let inputs = spaces.iter().flat_map(|space| attacks.iter().map(|&(attacker, on)| (space.clone(), attacker, on)));
    let errors = subject.driver().collect(&regressions, &inputs.collect::<Vec<_>>())?;
    let explained = |error: f64| 1.0 - error / variance;
    for (found, errors) in findings.spaces.iter_mut().zip(errors.chunks(attacks.len())) {
        let best = errors.iter().filter(|errors| mean(errors).is_finite()).min_by(|a, b| mean(a).total_cmp(&mean(b)));
        found.figures.extend(best.map(|errors| {
            Figure {
                id: id.clone(),
                value: explained(mean(errors)),
                interval: mean_interval(&by_cluster(&regressions.samples.test, errors))
                    .map(|(low, high)| (explained(high), explained(low.max(0.0)))),
                converged: None,
            }
        }));
    }
    Ok(findings)
}
