//! One class, in units of each column's interquartile range.

use std::collections::BTreeMap;

use unskew_math::depth::Coordinates;
use unskew_math::stats::quantile;
use unskew_math::vector::{cast, norm};

use crate::Result;
use crate::labels::{Cell, Labelled, Split};
use crate::passes::Sample;

const SAMPLE_ROWS: usize = 1024;
/// With many classes their samples are smaller, down to [`FEWEST_SAMPLE_ROWS`], so that all of them fit in this.
const MOST_SAMPLE_VALUES: usize = 1 << 26;
const FEWEST_SAMPLE_ROWS: usize = 32;

pub(super) struct Class {
    pub cell: Cell,
    pub count: u64,
    /// The fixed sample that its medians and ranges come from.
    pub sample: Vec<f32>,
    pub column_medians: Vec<f64>,
    inverse_scale: Vec<f32>,
}

impl Class {
    /// Those of every group that has two or more.
    pub fn all(labelled: &Labelled, seed: u64) -> Result<Vec<Self>> {
        let counts = &labelled.census.counts(Split::Train).cells;
        let contrasts = labelled.census.contrasts();
        let contrasted = counts.iter().filter(|(cell, _)| contrasts.contains_key(&cell.group));
        let values_a_row = (contrasted.clone().count() * labelled.dim()).max(1);
        let rows = (MOST_SAMPLE_VALUES / values_a_row).clamp(FEWEST_SAMPLE_ROWS, SAMPLE_ROWS);
        let shares = contrasted.map(|(&cell, &count)| (cell, rows as f64 / count as f64)).collect();
        let mut samples: BTreeMap<Cell, Vec<f32>> = BTreeMap::new();
        for sampled in labelled.train.run(Sample::ByCell { seed, shares })? {
            samples.entry(sampled.label.cell()).or_default().extend(sampled.row.vector);
        }
        Ok(samples.into_iter().map(|(cell, sample)| Self::new(cell, counts[&cell], sample, labelled.dim())).collect())
    }

    fn new(cell: Cell, count: u64, sample: Vec<f32>, dim: usize) -> Self {
        let mut inverse_scale = Vec::new();
        let mut column_medians = Vec::new();
        for column in 0..dim {
            let mut values: Vec<f64> = sample.iter().skip(column).step_by(dim).map(|&value| value.into()).collect();
            let inverse_range = (quantile(&mut values, 0.75) - quantile(&mut values, 0.25)).recip() as f32;
            inverse_scale.push(if inverse_range.is_finite() { inverse_range } else { 1.0 });
            column_medians.push(quantile(&mut values, 0.5));
        }
        Self { cell, count, sample, column_medians, inverse_scale }
    }

    pub fn median_length(&self) -> f64 {
        let mut lengths: Vec<f64> = self.sample.chunks_exact(self.column_medians.len()).map(norm).collect();
        quantile(&mut lengths, 0.5)
    }

    pub fn frame(&self, origin: &[f64]) -> Coordinates {
        Coordinates { origin: cast(origin), inverse_scale: self.inverse_scale.clone() }
    }

    /// From one point to another, in scaled units.
    pub fn offset(&self, from: &[f64], to: &[f64]) -> Vec<f64> {
        let columns = from.iter().zip(to).zip(&self.inverse_scale);
        columns.map(|((from, to), &scale)| (to - from) * f64::from(scale)).collect()
    }

    pub fn shift(&self, point: &mut [f64], distance: f64, direction: &[f64]) {
        for ((value, step), &scale) in point.iter_mut().zip(direction).zip(&self.inverse_scale) {
            *value += distance * step / f64::from(scale);
        }
    }

    pub fn weiszfeld_step(&self, point: &mut [f64], pull: &[f64]) {
        if let Some((&weight, toward)) = pull.split_last().filter(|(weight, _)| weight.is_normal()) {
            self.shift(point, weight.recip(), toward);
        }
    }
}
