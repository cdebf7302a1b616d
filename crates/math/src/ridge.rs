//! Weighted ridge regression, with the penalty that has the least leave-one-out error.

use crate::matrix::{product, view};
use crate::vector::{add_scaled, cast, dot, simd, wide_add_scaled, wide_dot};
use crate::{Error, Matrix, eigen};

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

    /// The squared singular values of the rows, and their principal directions, through the smaller Gram matrix.
    fn principal_directions(&self) -> Result<(Vec<f64>, Matrix), Error> {
        let dim = self.row_mean.len();
        let all: Vec<usize> = (0..self.weights.len()).collect();
        if dim <= all.len() {
            let mut gram = Matrix::zeros(dim, dim);
            for block in all.chunks(BLOCK_ROWS).map(|indices| self.whitened(indices)) {
                gram.add_lower_cross(1.0, &block, &block);
            }
            return eigen(&gram);
        }
        let rows = self.whitened(&all);
        let (values, vectors) = eigen(&rows.dots(&rows))?;
        let inverse_length =
            |index: usize| if values[index] > 1e-12 * values[0] { values[index].sqrt().recip() } else { 0.0 };
        let directions = vectors.scaled_rows(inverse_length).times(&rows);
        Ok((values, directions))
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
        let (variances, directions) = examples.principal_directions()?;
        let correlations = directions.dots(&sums);
        let shrinkages = PENALTIES
            .map(|penalty| variances.iter().map(|variance| (variance.max(0.0) + penalty).recip()).collect::<Vec<_>>());
        let coefficients = shrinkages.each_ref().map(|shrinkage| correlations.scaled_rows(|index| shrinkage[index]));
        let singles = coefficients.each_ref().map(|coefficients| cast::<f64, f32>(coefficients.values()));
        let validation: Vec<usize> = (0..weights.len()).step_by((weights.len() / VALIDATION_ROWS).max(1)).collect();
        let mut errors = [0.0; PENALTIES.len()];
        for indices in validation.chunks(BLOCK_ROWS) {
            let coordinates: Vec<f32> = cast(examples.whitened(indices).dots(&directions).values());
            for (penalty, error) in errors.iter_mut().enumerate() {
                *error += examples.error(indices, &coordinates, &shrinkages[penalty], &singles[penalty]);
            }
        }
        let best = (0..errors.len()).min_by(|&a, &b| errors[a].total_cmp(&errors[b])).unwrap_or(0);
        let weights = directions.cross(&coefficients[best]);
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
    fn with_fewer_rows_than_columns_it_learns_what_the_rows_span() {
        // 90 rows span three quarters of 120 dimensions, and the target's variance is 1.
        let error = test_error(90, 120, |row, _| f64::from(row[0]));
        assert!((0.1..0.45).contains(&error), "{error}");
    }
}
