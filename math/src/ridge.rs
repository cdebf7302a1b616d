//! Weighted ridge regression, with the penalty that has the least leave-one-out error.

use crate::vector::{add_scaled, dot, squared_distance};
use crate::{Error, Matrix, eigen};

const PENALTIES: [f64; 6] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5];

#[derive(Debug)]
pub struct Ridge {
    row_mean: Vec<f64>,
    target_mean: Vec<f64>,
    /// A row for each dimension, and a column for each target.
    weights: Matrix,
}

/// The weighted mean of some rows, and each less that and times the root of its weight.
fn whitened(mut rows: Matrix, weights: &[f64]) -> (Vec<f64>, Matrix) {
    let total: f64 = weights.iter().sum();
    let mut mean = vec![0.0; rows.width()];
    for (row, weight) in rows.rows().zip(weights) {
        add_scaled(&mut mean, weight / total, row);
    }
    for (index, weight) in weights.iter().enumerate() {
        for (value, mean) in rows.row_mut(index).iter_mut().zip(&mean) {
            *value = (*value - mean) * weight.sqrt();
        }
    }
    (mean, rows)
}

/// The squared singular values of some rows, and their principal directions, through the smaller Gram matrix.
fn principal_directions(rows: &Matrix) -> Result<(Vec<f64>, Matrix), Error> {
    if rows.width() <= rows.height() {
        let mut gram = Matrix::zeros(rows.width(), rows.width());
        gram.add_lower_cross(1.0, rows, rows);
        return eigen(&gram);
    }
    let (values, vectors) = eigen(&rows.dots(rows))?;
    let inverse_length =
        |index: usize| if values[index] > 1e-12 * values[0] { values[index].sqrt().recip() } else { 0.0 };
    let directions = vectors.scaled_rows(inverse_length).times(rows);
    Ok((values, directions))
}

impl Ridge {
    /// `targets` has a row for each row. The `weights` should average 1.
    pub fn fit(rows: &[f32], dim: usize, targets: Matrix, weights: &[f64]) -> Result<Self, Error> {
        let (row_mean, rows) = whitened(Matrix::from_values(dim, rows), weights);
        let (target_mean, targets) = whitened(targets, weights);
        let (variances, directions) = principal_directions(&rows)?;
        let coordinates = rows.dots(&directions);
        let correlations = coordinates.cross(&targets);
        let total_weight: f64 = weights.iter().sum();
        let try_penalty = |penalty: f64| {
            let shrinkage: Vec<f64> = variances.iter().map(|variance| (variance.max(0.0) + penalty).recip()).collect();
            let coefficients = correlations.scaled_rows(|index| shrinkage[index]);
            let fitted = coordinates.times(&coefficients);
            let mut squares = vec![0.0; shrinkage.len()];
            let mut error = 0.0;
            for (index, row) in coordinates.rows().enumerate() {
                for (square, value) in squares.iter_mut().zip(row) {
                    *square = value * value;
                }
                let leverage = dot(&squares, &shrinkage) + weights[index] / total_weight;
                error += squared_distance(targets.row(index), fitted.row(index)) / (1.0 - leverage).powi(2);
            }
            (error, coefficients)
        };
        let best = PENALTIES.into_iter().map(try_penalty).min_by(|(a, _), (b, _)| a.total_cmp(b));
        let (_, coefficients) = best.ok_or(Error::Factorisation)?;
        Ok(Self { row_mean, target_mean, weights: directions.cross(&coefficients) })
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
    use crate::vector::cast;

    fn test_error(rows: usize, dim: usize, target: fn(&[f32], f64) -> f64) -> f64 {
        let mut rng = Rng::new(0, "ridge");
        let [train, test]: [Vec<f32>; 2] = [rows, 500].map(|count| cast(&rng.normals(count * dim)));
        let targets: Vec<f64> = train.chunks(dim).map(|row| target(row, rng.normal())).collect();
        let model = Ridge::fit(&train, dim, Matrix::from_values(1, &targets), &vec![1.0; rows]).unwrap();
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
