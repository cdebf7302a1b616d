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

    /// Erases rows in place, each on its own, so a row's result does not depend on its shard.
    pub fn apply<T: Real>(&self, rows: &mut [T]) {
        let dim = self.dim();
        let negated_left: Vec<T> = cast(self.left.clone().scaled(-1.0).values());
        let right: Vec<T> = cast(self.right.values());
        let shift: Vec<T> = self.center.iter().map(|&value| T::nearest(-value)).collect();
        let mut centred = vec![T::default(); dim];
        let mut amounts = vec![T::default(); self.rank()];
        simd(
            #[inline(always)]
            || {
                for row in rows.chunks_exact_mut(dim) {
                    for ((centred, &value), &shift) in centred.iter_mut().zip(&*row).zip(&shift) {
                        *centred = value + shift;
                    }
                    for (amount, right) in amounts.iter_mut().zip(right.chunks_exact(dim)) {
                        *amount = dot(&centred, right);
                    }
                    for (&amount, left) in amounts.iter().zip(negated_left.chunks_exact(dim)) {
                        add_scaled(row, amount, left);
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
