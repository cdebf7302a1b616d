//! What the kernels' tests share.

use crate::{Matrix, Rng, vector::cast};

pub fn normal_matrix(rng: &mut Rng, height: usize, width: usize) -> Matrix {
    Matrix::from_values(width, &rng.normals(height * width))
}

/// Standard normal rows, end to end.
pub fn normal_rows(rng: &mut Rng, count: usize, dim: usize) -> Vec<f32> {
    cast(&rng.normals(count * dim))
}

pub fn random_labels(rng: &mut Rng, count: usize, label_count: usize) -> Vec<u32> {
    (0..count).map(|_| rng.below(label_count) as u32).collect()
}

/// The gradient of `function` at `point`, by central differences.
pub fn numeric_gradient(point: &[f64], function: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    const STEP: f64 = 1e-6;
    let nudged = |index: usize, by: f64| {
        let mut point = point.to_vec();
        point[index] += by;
        function(&point)
    };
    (0..point.len()).map(|index| (nudged(index, STEP) - nudged(index, -STEP)) / (2.0 * STEP)).collect()
}

/// Expects each value within `tolerance` of its counterpart. NaN is close to nothing.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance, "value {index} is {found}, not {expected}");
    }
}
