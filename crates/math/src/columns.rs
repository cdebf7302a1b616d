//! Each column's mean and spread, and the scaling that follows from them.

use serde::{Deserialize, Serialize};

use crate::vector::{Real, simd, wide_add_scaled};

/// One far outlier in a column that hardly varies must not decide a classifier's answer.
const CLIP: f64 = 50.0;

/// Means, and sums of squares about them. A column that never varies has a sum of exactly zero.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ColumnMoments {
    rows: f64,
    means: Vec<f64>,
    squares: Vec<f64>,
}

impl ColumnMoments {
    pub fn of(rows: &[f32], dim: usize) -> Self {
        let count = (rows.len() / dim) as f64;
        let mut means = vec![0.0; dim];
        let mut squares = vec![0.0; dim];
        simd!({
            for row in rows.chunks_exact(dim) {
                wide_add_scaled(&mut means, 1.0, row);
            }
            for mean in &mut means {
                *mean /= count.max(1.0);
            }
            for row in rows.chunks_exact(dim) {
                for ((square, &value), mean) in squares.iter_mut().zip(row).zip(&means) {
                    *square += (f64::from(value) - mean) * (f64::from(value) - mean);
                }
            }
        });
        Self { rows: count, means, squares }
    }

    /// By the formula of Chan, Golub and LeVeque (1979).
    pub fn merge(&mut self, next: &Self) {
        let share = next.rows / (self.rows + next.rows).max(1.0);
        for column in 0..self.means.len() {
            let step = next.means[column] - self.means[column];
            self.means[column] += share * step;
            self.squares[column] += next.squares[column] + step * step * self.rows * share;
        }
        self.rows += next.rows;
    }

    pub fn variances(&self) -> Vec<f64> {
        self.squares.iter().map(|square| square / self.rows).collect()
    }

    /// Standardises every column that is not exactly constant, however small it is.
    pub fn standardising(&self) -> Scaler {
        let inverse_deviation = |variance: f64| if variance > 0.0 { variance.sqrt().recip() } else { 0.0 };
        Scaler {
            shifts: self.means.clone(),
            scales: self.variances().into_iter().map(inverse_deviation).collect(),
            limit: CLIP,
        }
    }
}

/// (x − shift) · scale in each column, clipped.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scaler {
    shifts: Vec<f64>,
    scales: Vec<f64>,
    limit: f64,
}

impl Scaler {
    /// Sets some columns to zero, and leaves the others.
    pub fn hiding(columns: &[usize], dim: usize) -> Self {
        let mut scales = vec![1.0; dim];
        for &column in columns {
            scales[column] = 0.0;
        }
        Self { shifts: vec![0.0; dim], scales, limit: f64::MAX }
    }

    pub fn apply<T: Real>(&self, rows: &mut [T]) {
        simd!({
            for row in rows.chunks_exact_mut(self.shifts.len()) {
                for ((value, shift), scale) in row.iter_mut().zip(&self.shifts).zip(&self.scales) {
                    *value = T::nearest((((*value).into() - shift) * scale).max(-self.limit).min(self.limit));
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_moments_standardise_a_tiny_column_and_zero_a_constant_one() {
        let mut rows: Vec<f32> = (0..100).flat_map(|row| [0.1, row as f32 * 1e-33, 1e6 + row as f32]).collect();
        let mut moments = ColumnMoments::of(&[], 3);
        for part in rows.chunks(3 * 7) {
            moments.merge(&ColumnMoments::of(part, 3));
        }
        moments.standardising().apply(&mut rows);
        let last = 49.5 / (9999.0f32 / 12.0).sqrt();
        assert_eq!(rows[297], 0.0);
        assert!((rows[298] - last).abs() < 1e-5 && (rows[299] - last).abs() < 1e-5, "{:?}", &rows[297..]);
    }
}
