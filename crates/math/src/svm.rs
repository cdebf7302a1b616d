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
            let kept_rows = std::mem::take(self);
            kept_rows.add_to(&mut lower);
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
    simd!({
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
                let earlier_slack = 1.0 - sign * dot(&wide, earlier);
                match (earlier_slack > 0.0, slack > 0.0) {
                    (false, true) => sum.gram_change.added.extend_from_slice(&wide),
                    (true, false) => sum.gram_change.removed.extend_from_slice(&wide),
                    _ => {}
                }
            }
        }
    });
    for sum in &mut sums {
        sum.gram_change.compact(dim + 1);
    }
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
    hessian.add_to_diagonal(1.0 + 1e-13 * gram.diagonal().fold(0.0, f64::max));
    Cholesky::new(&hessian)
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::logistic::with_ones;
    use crate::testing::{assert_close, normal_matrix, normal_rows, numeric_gradient, random_labels};
    use crate::vector::norm;
    use crate::{Rng, basis};

    const DIM: usize = 19;
    const WIDTH: usize = DIM + 1;
    const ROWS: usize = 120;

    struct Problem {
        classifier: Classifier,
        rows: Vec<f32>,
        classes: Vec<u32>,
    }

    impl Problem {
        fn new() -> Self {
            let mut rng = Rng::new(1, "svm");
            Self {
                classifier: Classifier {
                    class: 1,
                    group: None,
                    weights: rng.normals(WIDTH),
                    earlier: Some(rng.normals(WIDTH)),
                },
                rows: normal_rows(&mut rng, ROWS, DIM),
                classes: random_labels(&mut rng, ROWS, 3),
            }
        }

        fn terms_at(&self, weights: &[f64], range: Range<usize>) -> Terms {
            let classifier = Classifier { weights: weights.to_vec(), ..self.classifier.clone() };
            let rows = &self.rows[range.start * DIM..range.end * DIM];
            terms(&[classifier], rows, DIM, &self.classes[range], &[0; ROWS]).remove(0)
        }

        fn terms(&self, range: Range<usize>) -> Terms {
            self.terms_at(&self.classifier.weights, range)
        }

        /// Σ xxᵀ over those of the first `count` rows that are inside the margin.
        fn gram(&self, weights: &[f64], count: usize) -> Matrix {
            let rows = with_ones(&self.rows[..count * DIM], DIM);
            let sign = |class: u32| if class == self.classifier.class { 1.0 } else { -1.0 };
            let inside = rows.rows().zip(&self.classes).filter(|&(row, &class)| sign(class) * dot(row, weights) < 1.0);
            let inside = Matrix::from_rows(WIDTH, inside.map(|(row, _)| row));
            inside.cross(&inside)
        }
    }

    fn updated(mut gram: Matrix, change: &OuterProducts) -> Matrix {
        change.add_to(&mut gram);
        gram.mirror_lower();
        gram
    }

    #[track_caller]
    fn assert_same_terms(found: &Terms, expected: &Terms) {
        let change = |terms: &Terms| updated(Matrix::zeros(WIDTH, WIDTH), &terms.gram_change);
        assert_close(&[found.loss], &[expected.loss], 1e-9);
        assert_close(&found.gradient, &expected.gradient, 1e-9);
        assert_close(change(found).values(), change(expected).values(), 1e-9);
    }

    #[test]
    fn each_classifier_agrees_with_a_hand_calculation_on_its_own_group() {
        let classifiers =
            [None, Some(7)].map(|group| Classifier { class: 1, group, weights: vec![1.0, 0.5], earlier: None });
        // The slacks are −1.5, 0.5 and 2.5.
        let found = terms(&classifiers, &[2.0, 0.0, 1.0], 1, &[1, 1, 0], &[7, 7, 8]);
        assert_eq!([found[0].loss, found[1].loss], [6.5, 0.25]);
        assert_eq!(found[0].gradient, [5.0, 4.0]);
        assert_eq!(found[1].gradient, [0.0, -1.0]);
        assert!(found.iter().all(|terms| terms.gram_change.is_empty()));
    }

    #[test]
    fn the_gradient_agrees_with_finite_differences() {
        let problem = Problem::new();
        let expected = numeric_gradient(&problem.classifier.weights, |weights| problem.terms_at(weights, 0..ROWS).loss);
        assert_close(&problem.terms(0..ROWS).gradient, &expected, 1e-4);
    }

    #[test]
    fn the_change_updates_the_gram_matrix_whether_kept_as_rows_or_as_a_sum() {
        let problem = Problem::new();
        let earlier = problem.classifier.earlier.as_ref().unwrap();
        for (count, is_summed) in [(8, false), (ROWS, true)] {
            let change = problem.terms(0..count).gram_change;
            assert!(!change.is_empty());
            assert_eq!(change.lower.is_some(), is_summed);
            let expected = problem.gram(&problem.classifier.weights, count);
            assert_close(updated(problem.gram(earlier, count), &change).values(), expected.values(), 1e-9);
        }
    }

    #[test]
    fn batches_of_any_size_merge_to_the_whole() {
        let problem = Problem::new();
        for size in [1, 7, 60, ROWS - 3] {
            let mut merged = Terms::zero(WIDTH);
            for start in (0..ROWS).step_by(size) {
                merged.merge(problem.terms(start..ROWS.min(start + size)));
            }
            assert_same_terms(&merged, &problem.terms(0..ROWS));
        }
    }

    #[test]
    fn merging_with_an_empty_side_changes_nothing() {
        let problem = Problem::new();
        for count in [8, ROWS] {
            for (first, second) in [(0..0, 0..count), (0..count, 0..0)] {
                let mut merged = problem.terms(first);
                merged.merge(problem.terms(second));
                assert_same_terms(&merged, &problem.terms(0..count));
            }
        }
    }

    #[test]
    fn the_hessian_is_that_of_the_projected_rows() {
        let mut rng = Rng::new(2, "hessian");
        let rows = normal_matrix(&mut rng, ROWS, WIDTH);
        let step = rng.normals(WIDTH);
        for rank in [0, 3] {
            let excluded = basis(&normal_matrix(&mut rng, rank, WIDTH)).unwrap();
            let mut product = step.clone();
            for row in rows.rows() {
                let mut projected = row.to_vec();
                project_out(&mut projected, &excluded);
                assert!(excluded.rows().all(|direction| dot(direction, &projected).abs() < 1e-12));
                add_scaled(&mut product, 2.0 * dot(&projected, &step), &projected);
            }
            assert_close(&hessian(&rows.cross(&rows), &excluded).unwrap().solve(&product), &step, 1e-8);
        }
    }

    #[test]
    fn newtons_method_ends_in_a_few_steps() {
        let problem = Problem::new();
        let gradient = |weights: &[f64]| {
            let mut gradient = problem.terms_at(weights, 0..ROWS).gradient;
            add_scaled(&mut gradient, 1.0, weights);
            gradient
        };
        let mut weights = vec![0.0; WIDTH];
        for _ in 0..6 {
            let hessian = hessian(&problem.gram(&weights, ROWS), &Matrix::zeros(0, WIDTH)).unwrap();
            let step = hessian.solve(&gradient(&weights));
            add_scaled(&mut weights, -1.0, &step);
        }
        assert!(norm(&gradient(&weights)) < 1e-9);
    }

    #[test]
    fn a_huge_singular_gram_matrix_still_factors() {
        let gram = Matrix::from_fn(WIDTH, WIDTH, |_, _| 2f64.powi(81));
        assert!(hessian(&gram, &Matrix::zeros(0, WIDTH)).is_ok());
    }
}
