//! Weighted ridge regression, with the penalty that has the least leave-one-out error.

use crate::matrix::{product, view};
use crate::vector::{add_scaled, cast, dot, simd, wide_add_scaled, wide_dot};
use crate::{Cholesky, Error, Matrix, eigen};

const PENALTIES: [f64; 6] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5];
const BLOCK_ROWS: usize = 512;
/// The errors of about so many rows choose the penalty.
const VALIDATION_ROWS: usize = 6000;

#[derive(Debug)]
pub struct Ridge {
    row_mean: Vec<f64>,
    target_mean: Vec<f64>,
    /// A row for each dimension, and a column for each target.
    weights: Matrix,
}

/// The column that a row's target is in, and its value. The others are 0.
pub type Target = (usize, f64);

struct Examples<'a> {
    rows: &'a [f32],
    targets: &'a [Target],
    weights: &'a [f64],
    row_mean: Vec<f64>,
    target_mean: Vec<f64>,
    total_weight: f64,
}

impl Examples<'_> {
    /// Some rows, each less the mean and times the root of its weight.
    fn whitened(&self, indices: &[usize]) -> Matrix {
        let dim = self.row_mean.len();
        let mut rows = Matrix::zeros(indices.len(), dim);
        for (out, &index) in rows.values_mut().chunks_exact_mut(dim).zip(indices) {
            let root = self.weights[index].sqrt();
            for ((out, &value), mean) in out.iter_mut().zip(&self.rows[index * dim..]).zip(&self.row_mean) {
                *out = (f64::from(value) - mean) * root;
            }
        }
        rows
    }

    /// Through the columns' Gram matrix: the principal directions, and the penalty's effect along each.
    fn fit_by_columns(&self, sums: &Matrix) -> Result<Matrix, Error> {
        let (dim, count) = (self.row_mean.len(), self.weights.len());
        let mut gram = Matrix::zeros(dim, dim);
        for block in (0..count).collect::<Vec<_>>().chunks(BLOCK_ROWS).map(|indices| self.whitened(indices)) {
            gram.add_lower_cross(1.0, &block, &block);
        }
        let (variances, directions) = eigen(&gram)?;
        let correlations = directions.dots(sums);
        let shrinkages = PENALTIES
            .map(|penalty| variances.iter().map(|variance| (variance.max(0.0) + penalty).recip()).collect::<Vec<_>>());
        let coefficients = shrinkages.each_ref().map(|shrinkage| correlations.scaled_rows(|index| shrinkage[index]));
        let singles = coefficients.each_ref().map(|coefficients| cast::<f64, f32>(coefficients.values()));
        let validation: Vec<usize> = (0..count).step_by((count / VALIDATION_ROWS).max(1)).collect();
        let mut errors = [0.0; PENALTIES.len()];
        for indices in validation.chunks(BLOCK_ROWS) {
            let coordinates: Vec<f32> = cast(self.whitened(indices).dots(&directions).values());
            for (penalty, error) in errors.iter_mut().enumerate() {
                *error += self.error(indices, &coordinates, &shrinkages[penalty], &singles[penalty]);
            }
        }
        let best = (0..errors.len()).min_by(|&a, &b| errors[a].total_cmp(&errors[b])).unwrap_or(0);
        Ok(directions.cross(&coefficients[best]))
    }

    /// The same through the rows' Gram matrix K. With A = (K + λ)⁻¹, the residuals are λAy, and a row's leverage is 1 − λAᵢᵢ.
    fn fit_by_rows(&self) -> Result<Matrix, Error> {
        let (count, width) = (self.weights.len(), self.target_mean.len());
        let rows = self.whitened(&(0..count).collect::<Vec<_>>());
        let target = |row: usize, column: usize| {
            let (own, value) = self.targets[row];
            self.weights[row].sqrt() * (f64::from(own == column) * value - self.target_mean[column])
        };
        let targets = Matrix::from_fn(width, count, |column, row| target(row, column));
        let gram = rows.gram();
        let mut best = (f64::INFINITY, Matrix::zeros(width, count));
        for penalty in PENALTIES {
            let mut shifted = gram.clone();
            shifted.add_to_diagonal(penalty);
            let factor = Cholesky::new(&shifted)?;
            let coefficients = Matrix::from_values(count, &factor.solve(targets.values()));
            let error_of = |(row, inverse): (usize, f64)| {
                let squares: f64 = coefficients.rows().map(|own| (penalty * own[row]).powi(2)).sum();
                squares / (penalty * inverse - self.weights[row] / self.total_weight).powi(2)
            };
            let error = factor.inverse_diagonal().into_iter().enumerate().map(error_of).sum();
            if error < best.0 {
                best = (error, coefficients);
            }
        }
        Ok(best.1.times(&rows).transposed())
    }

    /// The leave-one-out error of some rows, given their coordinates, and the shrinkage and coefficients of those.
    fn error(&self, indices: &[usize], coordinates: &[f32], shrinkage: &[f64], coefficients: &[f32]) -> f64 {
        let width = self.target_mean.len();
        let mut fitted = vec![0.0; indices.len() * width];
        product(&mut fitted, view(coordinates, shrinkage.len()), view(coefficients, width));
        let mut squares = vec![0.0; shrinkage.len()];
        let mut error = 0.0;
        simd!({
            for ((&index, row), fitted) in
                indices.iter().zip(coordinates.chunks_exact(shrinkage.len())).zip(fitted.chunks_exact(width))
            {
                squares.iter_mut().zip(row).for_each(|(square, value)| *square = value * value);
                let leverage = wide_dot(&squares, shrinkage) + self.weights[index] / self.total_weight;
                let root = self.weights[index].sqrt();
                let mut residuals: Vec<f64> = cast(fitted);
                add_scaled(&mut residuals, root, &self.target_mean);
                residuals[self.targets[index].0] -= root * self.targets[index].1;
                error += dot(&residuals, &residuals) / (1.0 - leverage).powi(2);
            }
        });
        error
    }
}

impl Ridge {
    /// There is a target for each row, in one of `width` columns. The `weights` should average 1.
    pub fn fit(rows: &[f32], dim: usize, targets: &[Target], width: usize, weights: &[f64]) -> Result<Self, Error> {
        let total_weight: f64 = weights.iter().sum();
        let mut row_mean = vec![0.0; dim];
        let mut target_mean = vec![0.0; width];
        let mut sums = Matrix::zeros(width, dim);
        for ((row, &(column, value)), weight) in rows.chunks_exact(dim).zip(targets).zip(weights) {
            wide_add_scaled(&mut row_mean, weight / total_weight, row);
            wide_add_scaled(sums.row_mut(column), weight * value, row);
            target_mean[column] += weight * value / total_weight;
        }
        for (column, mean) in target_mean.iter().enumerate() {
            add_scaled(sums.row_mut(column), -mean * total_weight, &row_mean);
        }
        let examples = Examples { rows, targets, weights, row_mean, target_mean, total_weight };
        let weights = if dim <= weights.len() { examples.fit_by_columns(&sums) } else { examples.fit_by_rows() }?;
        Ok(Self { row_mean: examples.row_mean, target_mean: examples.target_mean, weights })
    }

    /// A row of targets for each row.
    pub fn predict(&self, rows: &[f32]) -> Matrix {
        let mut rows = Matrix::from_values(self.row_mean.len(), rows);
        rows.add_to_rows(-1.0, &self.row_mean);
        let mut predictions = rows.times(&self.weights);
        predictions.add_to_rows(1.0, &self.target_mean);
        predictions
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;
    use crate::vector::squared_distance;

    fn test_error(rows: usize, dim: usize, target: fn(&[f32], f64) -> f64) -> f64 {
        let mut rng = Rng::new(0, "ridge");
        let [train, test]: [Vec<f32>; 2] = [rows, 500].map(|count| cast(&rng.normals(count * dim)));
        let targets: Vec<_> = train.chunks(dim).map(|row| (0, target(row, rng.normal()))).collect();
        let model = Ridge::fit(&train, dim, &targets, 1, &vec![1.0; rows]).unwrap();
        let truths: Vec<f64> = test.chunks(dim).map(|row| target(row, 0.0)).collect();
        squared_distance(model.predict(&test).values(), &truths) / 500.0
    }

    #[test]
    fn a_plane_is_recovered_and_noise_is_not_fitted() {
        assert!(test_error(400, 10, |row, noise| 3.0 + 2.0 * f64::from(row[4]) + 0.01 * noise) < 1e-3);
        // Least squares would have an error of about 1 here.
        assert!(test_error(200, 100, |_, noise| noise) < 0.05);
    }

    #[test]
    fn columns_of_zeros_that_make_the_rows_the_fewer_change_no_prediction() {
        let mut rng = Rng::new(1, "ridge");
        let rows: Vec<f32> = cast(&rng.normals(80 * 60));
        let padded: Vec<f32> = rows.chunks(60).flat_map(|row| [row, &[0.0; 40]].concat()).collect();
        let weights: Vec<f64> = (0..80).map(|row| [0.5, 1.5][row % 2]).collect();
        for noise in [0.1, 1.0, 10.0] {
            let class = |row: &[f32]| (usize::from(f64::from(row[0]) + noise * rng.normal() > 0.0), 1.0);
            let targets: Vec<Target> = rows.chunks(60).map(class).collect();
            let [narrow, wide] = [(&rows, 60), (&padded, 100)]
                .map(|(rows, dim)| Ridge::fit(rows, dim, &targets, 2, &weights).unwrap().predict(rows));
            assert!(squared_distance(narrow.values(), wide.values()) < 1e-12, "{noise}");
        }
    }

    #[test]
    fn with_fewer_rows_than_columns_it_learns_what_the_rows_span() {
        // 90 rows span three quarters of 120 dimensions, and the target's variance is 1.
        let error = test_error(90, 120, |row, _| f64::from(row[0]));
        assert!((0.1..0.45).contains(&error), "{error}");
    }
}
