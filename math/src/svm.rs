//! The squared-hinge SVM, ½‖w‖² + Σ max(0, 1 − y·w·x)², as sums over rows and a Newton step.
//!
//! Rows carry a trailing 1, so the last weight is the intercept.

use serde::{Deserialize, Serialize};

use crate::vector::{add_scaled, dot, simd};
use crate::{Cholesky, Error, Matrix};

/// A sum of signed outer products. Few rows are cheaper to keep than their d×d sum.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct OuterProducts {
    added: Vec<f64>,
    removed: Vec<f64>,
    lower: Option<Matrix>,
}

impl OuterProducts {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.lower.is_none()
    }

    pub fn merge(&mut self, mut next: Self, width: usize) {
        self.added.append(&mut next.added);
        self.removed.append(&mut next.removed);
        match (&mut self.lower, next.lower) {
            (Some(lower), Some(next)) => lower.add(1.0, &next),
            (lower @ None, next) => *lower = next,
            (Some(_), None) => {}
        }
        self.compact(width);
    }

    /// Adds the sum to the lower triangle of `gram`.
    pub fn add_to(&self, gram: &mut Matrix) {
        for (sign, rows) in [(1.0, &self.added), (-1.0, &self.removed)] {
            let rows = Matrix::from_values(gram.width(), rows);
            gram.add_lower_cross(sign, &rows, &rows);
        }
        if let Some(lower) = &self.lower {
            gram.add(1.0, lower);
        }
    }

    fn compact(&mut self, width: usize) {
        if self.added.len() + self.removed.len() > width * width / 4 {
            let mut lower = self.lower.take().unwrap_or_else(|| Matrix::zeros(width, width));
            std::mem::take(self).add_to(&mut lower);
            self.lower = Some(lower);
        }
    }
}

/// What some rows add to one classifier's objective.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Terms {
    pub loss: f64,
    pub gradient: Vec<f64>,
    /// How the Gram matrix of the rows inside the margin differs from that of the earlier weights.
    pub gram_change: OuterProducts,
}

impl Terms {
    pub fn zero(width: usize) -> Self {
        Self { loss: 0.0, gradient: vec![0.0; width], gram_change: OuterProducts::default() }
    }

    pub fn merge(&mut self, next: Self) {
        self.loss += next.loss;
        add_scaled(&mut self.gradient, 1.0, &next.gradient);
        self.gram_change.merge(next.gram_change, self.gradient.len());
    }
}

/// One class against the rest.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Classifier {
    pub class: u32,
    /// Fit on this group's rows alone.
    pub group: Option<u32>,
    pub weights: Vec<f64>,
    /// The weights whose Gram matrix the caller holds, if it wants the change.
    pub earlier: Option<Vec<f64>>,
}

/// The terms of each classifier over some rows.
pub fn terms(classifiers: &[Classifier], rows: &[f32], dim: usize, classes: &[u32], groups: &[u32]) -> Vec<Terms> {
    let mut sums = vec![Terms::zero(dim + 1); classifiers.len()];
    let mut wide = vec![1.0; dim + 1];
    simd(
        #[inline(always)]
        || {
            for ((row, &class), &group) in rows.chunks_exact(dim).zip(classes).zip(groups) {
                for (wide, &value) in wide.iter_mut().zip(row) {
                    *wide = f64::from(value);
                }
                for (classifier, sum) in classifiers.iter().zip(&mut sums) {
                    if classifier.group.is_some_and(|only| only != group) {
                        continue;
                    }
                    let sign = if class == classifier.class { 1.0 } else { -1.0 };
                    let slack = 1.0 - sign * dot(&wide, &classifier.weights);
                    if slack > 0.0 {
                        sum.loss += slack * slack;
                        add_scaled(&mut sum.gradient, -2.0 * sign * slack, &wide);
                    }
                    let Some(earlier) = &classifier.earlier else { continue };
                    match (1.0 - sign * dot(&wide, earlier) > 0.0, slack > 0.0) {
                        (false, true) => sum.gram_change.added.extend_from_slice(&wide),
                        (true, false) => sum.gram_change.removed.extend_from_slice(&wide),
                        _ => {}
                    }
                }
            }
        },
    );
    sums.iter_mut().for_each(|sum| sum.gram_change.compact(dim + 1));
    sums
}

/// Removes from `vector` its part in the span of the orthonormal `basis`.
pub fn project_out(vector: &mut [f64], basis: &Matrix) {
    for direction in basis.rows() {
        add_scaled(vector, -dot(vector, direction), direction);
    }
}

/// Factors the Hessian I + 2·PGP, where P removes the orthonormal `excluded` and G is the symmetric `gram`.
pub fn hessian(gram: &Matrix, excluded: &Matrix) -> Result<Cholesky, Error> {
    let mut hessian = gram.clone().scaled(2.0);
    if excluded.height() > 0 {
        // PGP = G − QᵀB − BᵀQ, with B = QG − ½(QGQᵀ)Q.
        let mut half = excluded.times(gram);
        half.add(-0.5, &half.dots(excluded).times(excluded));
        hessian.add_lower_cross(-2.0, excluded, &half);
        hessian.add_lower_cross(-2.0, &half, excluded);
    }
    // With huge values the ridge of 1 is lost in G's rounding. A larger one only shortens the step.
    let largest = (0..gram.height()).map(|index| gram.row(index)[index]).fold(0.0, f64::max);
    (0..gram.height()).for_each(|index| hessian.row_mut(index)[index] += 1.0 + 1e-13 * largest);
    Cholesky::new(&hessian)
}
