//! Finds how strongly to reweight documents. Too little leaves the bias, and too much overshoots into its opposite.

use serde::{Deserialize, Serialize};
use unskew_math::Matrix;
use unskew_math::vector::dot;
use unskew_store::Result;

use crate::influence::{Influence, Reembedded};

/// A test with a smaller effect size has nothing to correct, and dividing by it would be wild.
pub const SMALLEST_EFFECT: f64 = 0.05;
/// The scales tried first are the expected one times 2 to these powers, a few at a time.
const POWERS: [[f64; 4]; 4] =
    [[-5.0, -4.0, -3.0, -2.0], [-1.0, 0.0, 1.0, 2.0], [3.0, 4.0, 5.0, 6.0], [7.0, 8.0, 9.0, 10.0]];
const HALVINGS: i32 = 4;
const SWEEPS_OVER_TESTS: usize = 2;

#[derive(Serialize, Deserialize)]
pub struct Correction {
    /// For each document and test.
    pub biases: Matrix,
    /// For each test; 0 for one that was left out.
    pub scales: Vec<f64>,
    /// For each document.
    pub weights: Vec<f64>,
    /// The test words' rows in the model, and their new vectors.
    pub words: Vec<usize>,
    pub after: Reembedded,
}

/// 1 − βₖ, with βₖ = min(1, Σₜ sₜδₖₜ/Bₜ).
fn weights(biases: &Matrix, before: &[f64], scales: &[f64]) -> Vec<f64> {
    let factors: Vec<f64> =
        scales.iter().zip(before).map(|(&scale, before)| if scale > 0.0 { scale / before } else { 0.0 }).collect();
    biases.rows().map(|biases| (1.0 - dot(biases, &factors)).max(0.0)).collect()
}

/// To first order the effect size is B − s·Σδₖ²/B, which is zero near 2 to this power.
fn expected_power(biases: &Matrix, test: usize, before: f64) -> f64 {
    let squares: f64 = biases.rows().map(|biases| biases[test].powi(2)).sum();
    (before.powi(2) / squares).log2().round().clamp(-40.0, 40.0)
}

/// Searches one test's scale at a time, on a log scale, for the first local minimum of Σ B².
pub fn correct(influence: Influence) -> Result<Correction> {
    let biases = influence.differential_biases()?;
    let mut after = influence.unchanged();
    let before = after.effect_sizes.clone();
    let fitted: Vec<usize> = (0..before.len()).filter(|&test| before[test].abs() >= SMALLEST_EFFECT).collect();
    let objective = |outcome: &Reembedded| fitted.iter().map(|&test| outcome.effect_sizes[test].powi(2)).sum::<f64>();
    let mut scales = vec![0.0; before.len()];
    for &test in
        fitted.iter().cycle().take(if fitted.len() > 1 { SWEEPS_OVER_TESTS * fitted.len() } else { fitted.len() })
    {
        let try_powers = |powers: &[f64]| -> Result<Vec<(f64, Reembedded)>> {
            let with = |power: &f64| {
                weights(&biases, &before, &[&scales[..test], &[power.exp2()], &scales[test + 1..]].concat())
            };
            Ok(powers.iter().copied().zip(influence.reembed(&powers.iter().map(with).collect::<Vec<_>>())?).collect())
        };
        let mut tried = Vec::new();
        let expected = expected_power(&biases, test, before[test]);
        let first_minimum = |tried: &[(f64, Reembedded)]| {
            tried.windows(2).position(|pair| objective(&pair[1].1) > objective(&pair[0].1))
        };
        for powers in POWERS {
            if first_minimum(&tried).is_none() {
                tried.extend(try_powers(&powers.map(|power| expected + power))?);
            }
        }
        let mut best = tried.swap_remove(first_minimum(&tried).unwrap_or(tried.len() - 1));
        for gap in (1..=HALVINGS).map(|halvings| 0.5f64.powi(halvings)) {
            let either_side = try_powers(&[best.0 - gap, best.0 + gap])?;
            best = either_side
                .into_iter()
                .fold(best, |best, next| if objective(&next.1) < objective(&best.1) { next } else { best });
        }
        let (power, outcome) = best;
        if objective(&outcome) < objective(&after) {
            scales[test] = power.exp2();
            after = outcome;
        }
    }
    Ok(Correction { weights: weights(&biases, &before, &scales), biases, scales, words: influence.words, after })
}
