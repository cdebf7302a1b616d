//! Linear classifiers whose weights are a row per class, with the intercept last.

use serde::{Deserialize, Serialize};

use crate::Matrix;
use crate::matrix::{product, view};
use crate::vector::{add_scaled, argmax, cast, dot, quick_softmax, simd, wide_add_scaled, wide_dot};

/// The rows in f64, each with a trailing 1.
pub fn with_ones(rows: &[f32], dim: usize) -> Matrix {
    let mut wide = Matrix::zeros(rows.len() / dim, dim + 1);
    for (index, row) in rows.chunks_exact(dim).enumerate() {
        let out = wide.row_mut(index);
        for (out, &value) in out.iter_mut().zip(row) {
            *out = f64::from(value);
        }
        out[dim] = 1.0;
    }
    wide
}

/// The class with the highest score, for each row.
pub fn predict(weights: &Matrix, rows: &[f32]) -> Vec<u32> {
    /// With thousands of classes, the scores of all rows at once would be far larger than the rows.
    const MOST_SCORES: usize = 1 << 21;
    let dim = weights.width() - 1;
    let block_rows = (MOST_SCORES / weights.height().max(1)).max(1);
    let mut classes = Vec::new();
    for block in rows.chunks(block_rows * dim) {
        classes.extend(with_ones(block, dim).dots(weights).rows().map(|scores| argmax(scores) as u32));
    }
    classes
}

/// Turns scores into chances, and gives the logarithm of the sum of their exponentials.
#[inline(always)]
pub fn softmax(scores: &mut [f64]) -> f64 {
    let largest = scores[argmax(scores)];
    for score in scores.iter_mut() {
        *score = (*score - largest).exp();
    }
    let total: f64 = scores.iter().sum();
    for score in scores.iter_mut() {
        *score /= total;
    }
    total.ln() + largest
}

/// Turns one row's scores into their gradient, and gives its loss.
#[inline(always)]
fn errors(scores: &mut [f64], target: u32) -> f64 {
    let Some(&own) = scores.get(target as usize) else {
        scores.fill(0.0);
        return 0.0;
    };
    let loss = softmax(scores) - own;
    scores[target as usize] -= 1.0;
    loss
}

/// The multinomial cross-entropy and its gradient. A row whose target is not a class is skipped.
pub fn cross_entropy(weights: &Matrix, rows: &[f32], targets: &[u32]) -> (f64, Matrix) {
    let dim = weights.width() - 1;
    let mut loss = 0.0;
    let mut gradient = Matrix::zeros(weights.height(), dim + 1);
    let mut scores = vec![0.0; weights.height()];
    simd!({
        for (row, &target) in rows.chunks_exact(dim).zip(targets) {
            for (score, own) in scores.iter_mut().zip(weights.rows()) {
                *score = wide_dot(row, &own[..dim]) + own[dim];
            }
            loss += errors(&mut scores, target);
            for (class, &error) in scores.iter().enumerate() {
                wide_add_scaled(&mut gradient.row_mut(class)[..dim], error, row);
                gradient.row_mut(class)[dim] += error;
            }
        }
    });
    (loss, gradient)
}

/// What a classifier pays for its scores.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Cost {
    CrossEntropy,
    /// For each class against the rest.
    SquaredHinge,
}

impl Cost {
    /// Turns one row's scores into their gradient, and gives its loss.
    #[inline(always)]
    fn errors(self, scores: &mut [f32], target: usize) -> f32 {
        let Some(&own) = scores.get(target) else {
            scores.fill(0.0);
            return 0.0;
        };
        if self == Self::CrossEntropy {
            let loss = quick_softmax(scores) - own;
            scores[target] -= 1.0;
            return loss;
        }
        for score in scores.iter_mut() {
            *score = 2.0 * (1.0 + *score).max(0.0);
        }
        scores[target] = -2.0 * (1.0 - own).max(0.0);
        dot(scores, scores) / 4.0
    }

    /// The loss and its gradient, by products in f32, which all the classes share. A row whose target is not a class
    /// is skipped.
    pub fn of(self, weights: &Matrix, rows: &[f32], targets: &[u32]) -> (f64, Matrix) {
        const BLOCK_ROWS: usize = 768;
        let dim = weights.width() - 1;
        let classes = weights.height();
        let columns: Vec<f32> = cast(weights.transposed().values());
        let (slopes, intercepts) = columns.split_at(dim * classes);
        let mut loss = 0.0;
        let mut gradient = Matrix::zeros(classes, dim + 1);
        let mut pulls = vec![0.0; classes * dim];
        let mut scores = vec![0.0; BLOCK_ROWS * classes];
        for (rows, targets) in rows.chunks(BLOCK_ROWS * dim).zip(targets.chunks(BLOCK_ROWS)) {
            let scores = &mut scores[..targets.len() * classes];
            let mut sums = vec![0.0; classes];
            product(scores, view(rows, dim), view(slopes, classes));
            simd!({
                for (scores, &target) in scores.chunks_exact_mut(classes).zip(targets) {
                    add_scaled(scores, 1.0, intercepts);
                    loss += f64::from(self.errors(scores, target as usize));
                    wide_add_scaled(&mut sums, 1.0, scores);
                }
            });
            product(&mut pulls, view(scores, classes).transpose(), view(rows, dim));
            for (class, pulls) in pulls.chunks_exact(dim).enumerate() {
                wide_add_scaled(gradient.row_mut(class), 1.0, pulls);
                gradient.row_mut(class)[dim] += sums[class];
            }
        }
        (loss, gradient)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;
    use crate::svm::{Classifier, terms};
    use crate::testing::{assert_close, normal_matrix, normal_rows, numeric_gradient, random_labels};

    const DIM: usize = 4;
    const CLASSES: usize = 3;
    const ROWS: usize = 50;

    struct Problem {
        weights: Matrix,
        rows: Vec<f32>,
        targets: Vec<u32>,
    }

    fn problem() -> Problem {
        let mut rng = Rng::new(1, "logistic");
        Problem {
            weights: normal_matrix(&mut rng, CLASSES, DIM + 1),
            rows: normal_rows(&mut rng, ROWS, DIM),
            targets: random_labels(&mut rng, ROWS, CLASSES),
        }
    }

    #[test]
    fn the_gradient_agrees_with_finite_differences() {
        let Problem { weights, rows, targets } = problem();
        let loss = |weights: &[f64]| cross_entropy(&Matrix::from_values(DIM + 1, weights), &rows, &targets).0;
        let (_, gradient) = cross_entropy(&weights, &rows, &targets);
        assert_close(gradient.values(), &numeric_gradient(weights.values(), loss), 1e-6);
    }

    #[test]
    fn the_quick_costs_agree_with_those_in_f64() {
        let mut rng = Rng::new(2, "costs");
        let weights = normal_matrix(&mut rng, 20, DIM + 1);
        let rows = normal_rows(&mut rng, 1000, DIM);
        let targets = random_labels(&mut rng, 1000, 20);
        let (loss, gradient) = Cost::CrossEntropy.of(&weights, &rows, &targets);
        let (expected_loss, expected_gradient) = cross_entropy(&weights, &rows, &targets);
        assert_close(&[loss], &[expected_loss], 1e-2);
        assert_close(gradient.values(), expected_gradient.values(), 1e-2);

        let classifier =
            |(class, own): (u32, &[f64])| Classifier { class, group: None, weights: own.to_vec(), earlier: None };
        let classifiers: Vec<Classifier> = (0..).zip(weights.rows()).map(classifier).collect();
        let expected = terms(&classifiers, &rows, DIM, &targets, &[0; 1000]);
        let (loss, gradient) = Cost::SquaredHinge.of(&weights, &rows, &targets);
        assert_close(&[loss], &[expected.iter().map(|terms| terms.loss).sum()], 1e-2);
        assert_close(
            gradient.values(),
            &expected.into_iter().flat_map(|terms| terms.gradient).collect::<Vec<_>>(),
            1e-2,
        );
    }

    #[test]
    fn batches_add_to_the_whole_even_with_an_empty_side() {
        let Problem { weights, rows, targets } = problem();
        let (whole_loss, whole_gradient) = cross_entropy(&weights, &rows, &targets);
        for cut in [0, 20, ROWS] {
            let (first_loss, mut gradient) = cross_entropy(&weights, &rows[..cut * DIM], &targets[..cut]);
            let (second_loss, second_gradient) = cross_entropy(&weights, &rows[cut * DIM..], &targets[cut..]);
            gradient.add(1.0, &second_gradient);
            assert_close(&[first_loss + second_loss], &[whole_loss], 1e-10);
            assert_close(gradient.values(), whole_gradient.values(), 1e-10);
        }
    }

    #[test]
    fn a_row_without_a_class_adds_nothing() {
        let Problem { weights, rows, mut targets } = problem();
        targets[0] = u32::MAX;
        targets[1] = CLASSES as u32;
        let (loss, gradient) = cross_entropy(&weights, &rows, &targets);
        let (expected_loss, expected_gradient) = cross_entropy(&weights, &rows[2 * DIM..], &targets[2..]);
        assert_close(&[loss], &[expected_loss], 1e-10);
        assert_close(gradient.values(), expected_gradient.values(), 1e-10);
    }

    #[test]
    fn huge_scores_do_not_overflow() {
        let weights = Matrix::from_values(2, &[1000.0, 0.0, -1000.0, 0.0]);
        let (loss, gradient) = cross_entropy(&weights, &[2.0], &[1]);
        assert_eq!(loss, 4000.0);
        assert_eq!(gradient.values(), [2.0, 1.0, -2.0, -1.0]);
    }

    #[test]
    fn a_prediction_counts_the_intercept() {
        let weights = Matrix::from_values(2, &[-1.0, 0.0, 0.0, 2.0, 1.0, 0.0]);
        assert_eq!(predict(&weights, &[-3.0, -1.0, 1.0, 3.0]), [0, 1, 1, 2]);
    }
}
