//! How much of an attribute that is a number can still be told from the rows.

use serde::{Deserialize, Serialize};
use unskew_math::kernel::KernelRidge;
use unskew_math::ridge::Ridge;
use unskew_math::stats::{mean, mean_interval};
use unskew_math::{Matrix, draw};

use super::FAMILY;
use super::attack::{Attacker, MOST_KERNEL_ROWS};
use super::samples::{FittedOn, Samples};
use crate::exec::{Context, Task, in_background, register};
use crate::findings::{Figure, FigureId};
use crate::labels::{Census, Labelled, Spread};
use crate::metrics::Subject;
use crate::passes::{Sampled, standardised};
use crate::{Findings, Result, Space};

/// The share of a number's variance on the test rows that the best of ridge and kernel ridge explains.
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
        let [rows, test_rows] = standardised(space, dim, [&fitting, &test.iter().collect::<Vec<_>>()]);
        let weights = vec![1.0; fitting.len()];
        let numbers = self.numbers(fitting);
        let guesses = if *attacker == Attacker::Kernel {
            KernelRidge::fit(&rows, dim, Matrix::from_values(1, &numbers), || context.proceed())?.predict(&test_rows)
        } else {
            let targets: Vec<_> = numbers.into_iter().map(|number| (0, number)).collect();
            in_background(|| context.proceed(), move || Ridge::fit(&rows, dim, &targets, 1, &weights))??
                .predict(&test_rows)
        };
        Ok(self.numbers(test).iter().zip(guesses.values()).map(|(number, guess)| (number - guess).powi(2)).collect())
    }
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
    let attacks =
        [Attacker::Kernel, Attacker::Linear].map(|attacker| FittedOn::ALL.map(|fitted_on| (attacker, fitted_on)));
    let attacks = attacks.as_flattened();
    let spaces = subject.written_spaces();
    let inputs = spaces.iter().flat_map(|space| attacks.iter().map(|&(attacker, on)| (space.clone(), attacker, on)));
    let errors = subject.driver().collect(&regressions, &inputs.collect::<Vec<_>>())?;
    let explained = |error: f64| 1.0 - error / variance;
    for (found, errors) in findings.spaces.iter_mut().zip(errors.chunks(attacks.len())) {
        let best = errors.iter().filter(|errors| mean(errors).is_finite()).min_by(|a, b| mean(a).total_cmp(&mean(b)));
        found.figures.extend(best.map(|errors| Figure {
            id: id.clone(),
            value: explained(mean(errors)),
            interval: mean_interval(errors).map(|(low, high)| (explained(high), explained(low.max(0.0)))),
            converged: None,
        }));
    }
    Ok(findings)
}
