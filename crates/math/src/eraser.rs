//! The affine map that every method ends in.

use serde::{Deserialize, Serialize};

use crate::matrix::{product, view};
use crate::transport::BLOCK_ROWS;
use crate::vector::{Real, add_scaled, cast, dot, simd};
use crate::{Error, Matrix, basis};

/// x′ = x − Σⱼ ((x − center) · rightⱼ) leftⱼ, over the rows j of `left` and `right`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Projection {
    pub left: Matrix,
    pub right: Matrix,
    pub center: Vec<f64>,
}

impl Projection {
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
        let floor = |row: &[f64]| NOISE_RATIO * row.iter().fold(0.0, |largest, value| value.abs().max(largest));
        let floors: Vec<f64> = self.left.rows().map(floor).collect();
        for column in 0..self.dim() {
            if self.left.rows().zip(&floors).all(|(row, &floor)| row[column].abs() <= floor) {
                for index in 0..self.rank() {
                    self.left.row_mut(index)[column] = 0.0;
                }
            }
        }
        self
    }

    /// With one more direction for each of some columns that it neither reads nor writes, which sets that column to zero.
    pub fn zeroing(mut self, columns: &[usize]) -> Self {
        for &column in columns {
            let mut axis = vec![0.0; self.dim()];
            axis[column] = 1.0;
            self.left.push(&axis);
            self.right.push(&axis);
        }
        self
    }

    /// The columns that it does not write to.
    pub fn untouched_columns(&self) -> Vec<usize> {
        (0..self.dim()).filter(|&column| self.left.rows().all(|row| row[column] == 0.0)).collect()
    }

    /// Whether its rank is so high that matrix products apply it faster than loops do.
    pub fn is_by_products(&self) -> bool {
        self.rank() >= 8
    }

    /// Each product is of a whole block, padded if need be, so that a row's arithmetic is the same in any shard.
    fn apply_by_products<T: Real>(&self, rows: &mut [T]) {
        let dim = self.dim();
        let left: Vec<T> = cast(self.left.values());
        let right: Vec<T> = cast(self.right.transposed().values());
        let center: Vec<T> = cast(&self.center);
        let untouched = self.untouched_columns();
        let mut moves = vec![T::default(); BLOCK_ROWS * dim];
        let mut amounts = vec![T::default(); BLOCK_ROWS * self.rank()];
        for rows in rows.chunks_mut(BLOCK_ROWS * dim) {
            simd!({
                for (centred, row) in moves.chunks_exact_mut(dim).zip(rows.chunks_exact(dim)) {
                    for ((centred, &value), &center) in centred.iter_mut().zip(row).zip(&center) {
                        *centred = value - center;
                    }
                }
                product(&mut amounts, view(&moves, dim), view(&right, self.rank()));
                product(&mut moves, view(&amounts, self.rank()), view(&left, dim));
                for (row, moves) in rows.chunks_exact_mut(dim).zip(moves.chunks_exact_mut(dim)) {
                    if row.iter().any(|&value| value.into() != 0.0) {
                        // Taking away 0 keeps even the sign of a zero.
                        untouched.iter().for_each(|&column| moves[column] = T::default());
                        row.iter_mut().zip(&*moves).for_each(|(value, &own)| *value -= own);
                    }
                }
            });
        }
    }

    /// Erases rows in place, each on its own, so a row's result does not depend on its shard.
    /// Rows of zeros, and [`Self::untouched_columns`], keep their very bits.
    pub fn apply<T: Real>(&self, rows: &mut [T]) {
        if self.is_by_products() {
            return self.apply_by_products(rows);
        }
        let dim = self.dim();
        let negated_left: Vec<T> = cast(self.left.clone().scaled(-1.0).values());
        let right: Vec<T> = cast(self.right.values());
        let shift: Vec<T> = self.center.iter().map(|&value| T::nearest(-value)).collect();
        let mut centred = vec![T::default(); dim];
        let mut amounts = vec![T::default(); self.rank()];
        // Adding 0 to −0 gives 0, so even the sign of a zero could tell that of the erased score.
        let mut untouched: Vec<(usize, T)> =
            self.untouched_columns().into_iter().map(|column| (column, T::default())).collect();
        simd!({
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
        });
    }

    /// How far erasing twice is from erasing once: the map is idempotent when right · leftᵀ is the identity.
    pub fn idempotence_error(&self) -> f64 {
        let mut product = self.right.dots(&self.left);
        product.add_to_diagonal(-1.0);
        product.largest_magnitude()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;
    use crate::testing::{normal_matrix, normal_rows};

    #[test]
    fn at_a_high_rank_a_row_is_erased_alike_wherever_it_stands() {
        let mut rng = Rng::new(0, "high rank");
        for (rank, dim) in [(8, 9), (19, 101), (60, 300)] {
            let eraser = Projection::orthogonal(&normal_matrix(&mut rng, rank, dim)).unwrap();
            let rows = normal_rows(&mut rng, 300, dim);
            let mut together = rows.clone();
            eraser.apply(&mut together);
            let mut apart = rows;
            apart.chunks_mut(7 * dim).for_each(|some| eraser.apply(some));
            assert!(together == apart, "rank {rank}");
            assert!(Matrix::from_values(dim, &together).dots(&eraser.right).largest_magnitude() < 1e-5);
        }
    }
}
