//! The affine map that every method ends in.

use serde::{Deserialize, Serialize};

use crate::vector::{Real, add_scaled, cast, dot, simd};
use crate::{Error, Matrix, basis};

/// x′ = x − Σⱼ ((x − center) · rightⱼ) leftⱼ, over the rows j of `left` and `right`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Eraser {
    pub left: Matrix,
    pub right: Matrix,
    pub center: Vec<f64>,
}

impl Eraser {
    /// The orthogonal projection that removes the span of `directions`.
    pub fn orthogonal(directions: &Matrix) -> Result<Self, Error> {
        let basis = basis(directions)?;
        Ok(Self { center: vec![0.0; basis.width()], left: basis.clone(), right: basis })
    }

    pub fn dim(&self) -> usize {
        self.center.len()
    }

    /// How many dimensions it removes.
    pub fn rank(&self) -> usize {
        self.left.height()
    }

    /// Sets to zero what is only rounding in `left`. Added to a column that is smaller still, it would be a copy of
    /// the erased score.
    pub fn without_noise(mut self) -> Self {
        const NOISE_RATIO: f64 = 1e-9;
        let floors: Vec<f64> = self
            .left
            .rows()
            .map(|row| NOISE_RATIO * row.iter().fold(0.0, |largest, value| value.abs().max(largest)))
            .collect();
        for column in 0..self.dim() {
            if self.left.rows().zip(&floors).all(|(row, &floor)| row[column].abs() <= floor) {
                for index in 0..self.rank() {
                    self.left.row_mut(index)[column] = 0.0;
                }
            }
        }
        self
    }

    /// The columns that it does not write to.
    pub fn untouched_columns(&self) -> Vec<usize> {
        (0..self.dim()).filter(|&column| self.left.rows().all(|row| row[column] == 0.0)).collect()
    }

    /// Erases rows in place, each on its own, so a row's result does not depend on its shard.
    /// Rows of zeros, and [`Self::untouched_columns`], keep their very bits.
    pub fn apply<T: Real>(&self, rows: &mut [T]) {
        let dim = self.dim();
        let negated_left: Vec<T> = cast(self.left.clone().scaled(-1.0).values());
        let right: Vec<T> = cast(self.right.values());
        let shift: Vec<T> = self.center.iter().map(|&value| T::nearest(-value)).collect();
        let mut centred = vec![T::default(); dim];
        let mut amounts = vec![T::default(); self.rank()];
        // Adding 0 to −0 gives 0, so even the sign of a zero could tell that of the erased score.
        let mut untouched: Vec<(usize, T)> =
            self.untouched_columns().into_iter().map(|column| (column, T::default())).collect();
        simd(
            #[inline(always)]
            || {
                for row in rows.chunks_exact_mut(dim) {
                    if row.iter().all(|&value| value.into() == 0.0) {
                        continue;
                    }
                    for (column, value) in &mut untouched {
                        *value = row[*column];
                    }
                    for ((centred, &value), &shift) in centred.iter_mut().zip(&*row).zip(&shift) {
                        *centred = value + shift;
                    }
                    for (amount, right) in amounts.iter_mut().zip(right.chunks_exact(dim)) {
                        *amount = dot(&centred, right);
                    }
                    for (&amount, left) in amounts.iter().zip(negated_left.chunks_exact(dim)) {
                        add_scaled(row, amount, left);
                    }
                    for &(column, value) in &untouched {
                        row[column] = value;
                    }
                }
            },
        );
    }

    /// How far erasing twice is from erasing once: the map is idempotent when right · leftᵀ is the identity.
    pub fn idempotence_error(&self) -> f64 {
        let mut product = self.right.dots(&self.left);
        for index in 0..self.rank() {
            product.row_mut(index)[index] -= 1.0;
        }
        product.largest_magnitude()
    }
}
