//! A balanced accuracy, and how far it can be trusted.

use serde::{Deserialize, Serialize};

use crate::findings::{Figure, FigureId};
use crate::linear::Estimate;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Reading {
    pub accuracy: Estimate,
    pub converged: bool,
}

impl Reading {
    /// The largest of some readings. The more there are the luckier it may be, so the wider its interval.
    /// It counts as converged only if all did, since one that stopped early might have read more.
    pub fn strongest(id: FigureId, readings: &[Self]) -> Option<Figure> {
        let best = readings.iter().map(|reading| reading.accuracy).max_by(|a, b| a.value.total_cmp(&b.value))?;
        Some(Figure {
            id,
            value: best.value,
            interval: Some(best.interval(readings.len())),
            converged: Some(readings.iter().all(|reading| reading.converged)),
        })
    }
}
