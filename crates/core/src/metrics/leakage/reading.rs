//! A balanced accuracy, and how far it can be trusted.

use serde::{Deserialize, Serialize};

use crate::findings::{Figure, FigureId};
use crate::linear::Answers;

/// How many standard errors make a 95% interval for the largest of 1, 2, … readings, by Bonferroni's bound.
const CRITICAL_VALUES: [f64; 10] = [1.96, 2.241, 2.394, 2.498, 2.576, 2.638, 2.690, 2.734, 2.773, 2.807];

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Reading {
    pub value: f64,
    pub variance: f64,
    pub converged: bool,
}

impl Reading {
    /// The weighted mean of some strata's accuracies.
    pub fn weighted(strata: impl Iterator<Item = (f64, Answers)>) -> Self {
        let mut total_weight = 0.0;
        let mut value = 0.0;
        let mut variance = 0.0;
        for (weight, answers) in strata {
            total_weight += weight;
            value += weight * answers.accuracy();
            variance += weight * weight * answers.variance();
        }
        Self { value: value / total_weight, variance: variance / (total_weight * total_weight), converged: true }
    }

    /// The largest of some readings. The more there are the luckier it may be, so the wider its interval.
    /// It counts as converged only if all did, since one that stopped early might have read more.
    pub fn strongest(id: FigureId, readings: &[Self]) -> Option<Figure> {
        let best = readings.iter().max_by(|a, b| a.value.total_cmp(&b.value))?;
        let margin = CRITICAL_VALUES[readings.len().min(CRITICAL_VALUES.len()) - 1] * best.variance.sqrt();
        Some(Figure {
            id,
            value: best.value,
            interval: Some(((best.value - margin).max(0.0), (best.value + margin).min(1.0))),
            converged: Some(readings.iter().all(|reading| reading.converged)),
        })
    }
}
