//! Ridge regression with the Gaussian kernel exp(−2‖a − b‖²/m), where m is the median squared distance.
//!
//! Its intercept is free, as in a least-squares SVM (Suykens and Vandewalle 1999). That lets it read how far a row lies
//! from all the others, which on erased pairs of sentences is worth ten points.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{MatMut, Par};

use crate::matrix::{product, view};
use crate::stats::quantile;
use crate::vector::{add_scaled, cast, decay, dot, simd, squared_distance};
use crate::{Error, Matrix};

const PENALTY: f32 = 0.3;
const BLOCK_ROWS: usize = 384;
/// The median distance is taken among about this many rows.
const MEDIAN_ROWS: usize = 200;
/// ‖a‖² + ‖b‖² − 2a·b loses a distance to rounding when a row's ‖a‖², times the sharpness, is over this. It is about 1
/// for a typical standardised row, unless a few huge rows have moved the mean far from all the others.
const LARGEST_SAFE_SQUARE: f32 = 256.0;

#[derive(Debug)]
pub struct KernelRidge<'a> {
    rows: &'a [f32],
    dim: usize,
    squares: Vec<f32>,
    /// 2/m.
    sharpness: f32,
    intercepts: Vec<f64>,
    /// A row for each row, and a column for each target.
    coefficients: Vec<f32>,
}

fn median_squared_distance(rows: &[f32], dim: usize) -> f64 {
    let some: Vec<&[f32]> = rows.chunks_exact(dim).step_by((rows.len() / dim / MEDIAN_ROWS).max(1)).collect();
    let pairs =
        some.iter().enumerate().flat_map(|(index, a)| some[..index].iter().map(move |b| squared_distance(a, b)));
    let mut distances: Vec<f64> = pairs.filter(|&distance| distance > 0.0).collect();
    if distances.is_empty() { 1.0 } else { quantile(&mut distances, 0.5) }
}

impl<'a> KernelRidge<'a> {
    /// `targets` has a row for each row. It holds a square matrix of the rows, and asks `proceed` as it fills that.
    pub fn fit<E: From<Error>>(
        rows: &'a [f32],
        dim: usize,
        mut targets: Matrix,
        proceed: impl Fn() -> Result<(), E>,
    ) -> Result<Self, E> {
        let count = rows.len() / dim;
        let intercepts = targets.mean_row();
        targets.add_to_rows(-1.0, &intercepts);
        let squares = rows.chunks_exact(dim).map(|row| dot(row, row)).collect();
        let sharpness = ((2.0 / median_squared_distance(rows, dim)) as f32).min(f32::MAX);
        let mut model = Self { rows, dim, squares, sharpness, intercepts, coefficients: Vec::new() };

        // Each block of rows is taken only with itself and later rows: the lower triangle, as faer sees columns.
        let mut gram = vec![0.0; count * count];
        for (block, first) in rows.chunks(BLOCK_ROWS * dim).zip((0..).step_by(BLOCK_ROWS)) {
            proceed()?;
            for (row, kernels) in (first..).zip(model.kernels(block, first).chunks_exact(count - first)) {
                gram[row * count + first..][..count - first].copy_from_slice(kernels);
                gram[row * count + row] = 1.0 + PENALTY;
            }
        }
        let mut factor = MatMut::from_column_major_slice_mut(&mut gram, count, count);
        let mut memory = MemBuffer::new(cholesky_in_place_scratch::<f32>(count, Par::Seq, Default::default()));
        let stack = MemStack::new(&mut memory);
        cholesky_in_place(factor.as_mut(), Default::default(), Par::Seq, stack, Default::default())
            .map_err(|_| Error::Factorisation)?;
        // The last column solves for a target of ones.
        let width = targets.width();
        let mut solved: Vec<f32> = targets.rows().flat_map(|row| cast(row).into_iter().chain([1.0])).collect();
        let mut solution = MatMut::from_row_major_slice_mut(&mut solved, count, width + 1);
        solve_lower_triangular_in_place(factor.as_ref(), solution.as_mut(), Par::Seq);
        solve_upper_triangular_in_place(factor.as_ref().transpose(), solution, Par::Seq);
        let solved = Matrix::from_values(width + 1, &solved);
        let means = solved.mean_row();
        let shifts: Vec<f64> = means[..width].iter().map(|mean| mean / means[width]).collect();
        add_scaled(&mut model.intercepts, 1.0, &shifts);
        for row in solved.rows() {
            let shifted = row.iter().zip(&shifts).map(|(value, shift)| (value - shift * row[width]) as f32);
            model.coefficients.extend(shifted);
        }
        Ok(model)
    }

    /// The kernel of each of `others` with each fitted row from `first` on.
    fn kernels(&self, others: &[f32], first: usize) -> Vec<f32> {
        let squares = &self.squares[first..];
        let mut kernels = vec![0.0; others.len() / self.dim * squares.len()];
        product(&mut kernels, view(others, self.dim), view(&self.rows[first * self.dim..], self.dim).transpose());
        simd!({
            for (other, kernels) in others.chunks_exact(self.dim).zip(kernels.chunks_exact_mut(squares.len())) {
                let own_square = dot(other, other);
                if own_square * self.sharpness > LARGEST_SAFE_SQUARE {
                    for (value, row) in kernels.iter_mut().zip(self.rows[first * self.dim..].chunks_exact(self.dim)) {
                        *value = decay(squared_distance(other, row) as f32 * self.sharpness);
                    }
                    continue;
                }
                for (value, square) in kernels.iter_mut().zip(squares) {
                    *value = decay((own_square + square - 2.0 * *value) * self.sharpness);
                }
            }
        });
        kernels
    }

    /// A row of targets for each row.
    pub fn predict(&self, rows: &[f32]) -> Matrix {
        let width = self.intercepts.len();
        let mut values = vec![0.0; rows.len() / self.dim * width];
        for (block, values) in rows.chunks(BLOCK_ROWS * self.dim).zip(values.chunks_mut(BLOCK_ROWS * width)) {
            product(values, view(&self.kernels(block, 0), self.squares.len()), view(&self.coefficients, width));
        }
        let mut predictions = Matrix::from_values(width, &values);
        predictions.add_to_rows(1.0, &self.intercepts);
        predictions
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    #[test]
    fn the_decay_is_the_exponential() {
        for x in (0..200).map(|step| step as f32 / 10.0) {
            assert!((decay(x) - (-x).exp()).abs() < 1e-5, "{x}");
        }
    }

    #[test]
    fn rows_far_from_the_origin_are_fitted_like_rows_around_it() {
        let near: Vec<f32> = cast(&Rng::new(1, "kernel").normals(500 * 3));
        let targets = Matrix::from_fn(500, 1, |row, _| f64::from(near[3 * row]));
        let fitted =
            |rows: &[f32]| KernelRidge::fit(rows, 3, targets.clone(), || Ok::<_, Error>(())).unwrap().predict(rows);
        let mut gap = fitted(&near.iter().map(|value| value + 3000.0).collect::<Vec<_>>());
        gap.add(-1.0, &fitted(&near));
        assert!(gap.largest_magnitude() < 0.01);
    }

    #[test]
    fn a_product_of_two_columns_is_learnt_over_several_blocks() {
        let mut rng = Rng::new(0, "kernel");
        let [train, test]: [Vec<f32>; 2] = [1000, 500].map(|count| cast(&rng.normals(count * 3)));
        let products = |rows: &[f32]| rows.chunks(3).map(|row| f64::from(row[0] * row[1])).collect::<Vec<_>>();
        let model =
            KernelRidge::fit(&train, 3, Matrix::from_values(1, &products(&train)), || Ok::<_, Error>(())).unwrap();
        // The target's variance is 1, and no linear function explains any of it.
        assert!(squared_distance(model.predict(&test).values(), &products(&test)) / 500.0 < 0.1);
    }
}
