//! How a GloVe word vector would move if its co-occurrence counts changed (Brunet, Alkalay-Houlihan, Anderson and
//! Zemel 2019): one Newton step on that word's share of the loss, with everything else held still.

use serde::{Deserialize, Serialize};

use crate::glove::weight;
use crate::vector::{add_scaled, difference, dot, simd};
use crate::{Cholesky, Error, Matrix};

/// The Hessian is summed over this many contexts at a time.
const BLOCK_ROWS: usize = 256;

/// One word's row of counts. The factor 2 of its gradient and Hessian cancels, and is left out.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WordLoss {
    pub vector: Vec<f64>,
    /// Its contexts, rising, as rows of the context matrix.
    pub contexts: Vec<u32>,
    pub counts: Vec<f64>,
    /// w·u + b + c for each.
    predictions: Vec<f64>,
    /// f(X)(w·u + b + c − log X) for each.
    slopes: Vec<f64>,
    x_max: f64,
}

fn slope(prediction: f64, count: f64, x_max: f64) -> f64 {
    // A count that reaches zero drops out of the loss.
    if count > 0.0 { weight(count, x_max) * (prediction - count.ln()) } else { 0.0 }
}

impl WordLoss {
    /// `word` and each row of `context_rows` are a vector and then its bias.
    pub fn new(word: &[f64], context_rows: &Matrix, contexts: Vec<u32>, counts: Vec<f64>, x_max: f64) -> Self {
        let dim = word.len() - 1;
        let predict = |&context: &u32| {
            let row = context_rows.row(context as usize);
            dot(&word[..dim], &row[..dim]) + word[dim] + row[dim]
        };
        let predictions: Vec<f64> = contexts.iter().map(predict).collect();
        let slopes =
            predictions.iter().zip(&counts).map(|(&prediction, &count)| slope(prediction, count, x_max)).collect();
        Self { vector: word[..dim].to_vec(), contexts, counts, predictions, slopes, x_max }
    }

    /// Factors Σ f(X)uuᵀ at these counts. With too few left to fix every direction, at the original ones.
    pub fn hessian(&self, context_rows: &Matrix, counts: &[f64]) -> Result<Cholesky, Error> {
        let dim = self.vector.len();
        let contexts_left = counts.iter().filter(|&&count| count > 0.0).count();
        let counts = if contexts_left < dim { &self.counts } else { counts };
        let mut hessian = Matrix::zeros(dim, dim);
        let mut rows = Matrix::zeros(BLOCK_ROWS, dim);
        for (contexts, counts) in self.contexts.chunks(BLOCK_ROWS).zip(counts.chunks(BLOCK_ROWS)) {
            rows.values_mut().fill(0.0);
            for (index, (&context, &count)) in contexts.iter().zip(counts).enumerate() {
                add_scaled(rows.row_mut(index), weight(count, self.x_max).sqrt(), context_rows.row(context as usize));
            }
            hessian.add_lower_cross(1.0, &rows, &rows);
        }
        // A rare word has fewer contexts than dimensions. Its gradient lies in their span, so the ridge changes nothing.
        hessian.add_to_diagonal(1e-10 * hessian.largest_magnitude());
        Cholesky::new(&hessian)
    }

    /// The vector once some counts, each given by its position in the row, have new values.
    pub fn moved(
        &self,
        context_rows: &Matrix,
        hessian: &Cholesky,
        changes: impl Iterator<Item = (usize, f64)>,
    ) -> Vec<f64> {
        let mut gradient = vec![0.0; self.vector.len()];
        simd!({
            for (position, count) in changes {
                let change = slope(self.predictions[position], count, self.x_max) - self.slopes[position];
                add_scaled(&mut gradient, change, context_rows.row(self.contexts[position] as usize));
            }
        });
        difference(&self.vector, &hessian.solve(&gradient))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, normal_matrix, numeric_gradient};
    use crate::vector::norm;
    use crate::{Rng, lbfgs};

    const DIM: usize = 5;
    const BIAS: f64 = 0.7;
    const X_MAX: f64 = 20.0;

    /// A word that occurs with every other context.
    struct Word {
        context_rows: Matrix,
        contexts: Vec<u32>,
        counts: Vec<f64>,
    }

    impl Word {
        fn new(context_count: usize) -> Self {
            let mut rng = Rng::new(1, "word");
            Self {
                context_rows: normal_matrix(&mut rng, 2 * context_count, DIM + 1),
                contexts: (0..context_count as u32).map(|position| 2 * position + 1).collect(),
                counts: (0..context_count).map(|_| 1.0 + 1.5 * X_MAX * rng.uniform()).collect(),
            }
        }

        /// Σ f(X)(w·u + b + c − log X)²
        fn loss(&self, vector: &[f64], counts: &[f64]) -> f64 {
            let term = |(&context, &count): (&u32, &f64)| {
                let row = self.context_rows.row(context as usize);
                weight(count, X_MAX) * (dot(vector, &row[..DIM]) + BIAS + row[DIM] - count.ln()).powi(2)
            };
            self.contexts.iter().zip(counts).filter(|&(_, &count)| count > 0.0).map(term).sum()
        }

        /// The vector of least loss, found from the loss's values alone.
        fn minimum(&self, counts: &[f64]) -> Vec<f64> {
            let loss = |vector: &[f64]| self.loss(vector, counts);
            lbfgs::search(DIM, 1e-9, |vector| Ok::<_, ()>((loss(vector), numeric_gradient(vector, loss))))
                .unwrap()
                .point
        }

        fn trained(&self) -> WordLoss {
            let mut word = self.minimum(&self.counts);
            word.push(BIAS);
            WordLoss::new(&word, &self.context_rows, self.contexts.clone(), self.counts.clone(), X_MAX)
        }

        /// Where influence puts the trained vector at `counts`, with the Hessian taken at `hessian_counts`.
        fn predicted(&self, counts: &[f64], hessian_counts: &[f64]) -> Vec<f64> {
            let trained = self.trained();
            let hessian = trained.hessian(&self.context_rows, hessian_counts).unwrap();
            let changes =
                counts.iter().copied().enumerate().filter(|&(position, count)| count != self.counts[position]);
            trained.moved(&self.context_rows, &hessian, changes)
        }
    }

    #[test]
    fn a_step_with_the_new_hessian_lands_on_the_new_minimum() {
        // The loss is quadratic in the vector, so this holds however large the change, and as counts drop out.
        let word = Word::new(BLOCK_ROWS + 50);
        let factors = [0.0, 0.3, 1.0, 2.0].iter().cycle();
        let counts: Vec<f64> = word.counts.iter().zip(factors).map(|(count, factor)| count * factor).collect();
        let minimum = word.minimum(&counts);
        assert!(norm(&difference(&minimum, &word.trained().vector)) > 0.05);
        assert_close(&word.predicted(&counts, &counts), &minimum, 1e-6);
    }

    #[test]
    fn a_step_with_the_old_hessian_predicts_a_small_change() {
        let word = Word::new(100);
        let mut counts = word.counts.clone();
        for count in &mut counts[..10] {
            *count *= 0.9;
        }
        let minimum = word.minimum(&counts);
        let distance = norm(&difference(&minimum, &word.trained().vector));
        assert_close(&word.predicted(&counts, &word.counts), &minimum, 0.02 * distance);
    }

    #[test]
    fn a_word_with_fewer_contexts_than_dimensions_moves_only_in_their_span() {
        let word = Word::new(2);
        // Beyond the cap, a count changes its target and not its weight.
        let word = Word { counts: vec![2.0 * X_MAX, 3.0], ..word };
        let counts = [5.0 * X_MAX, 3.0];
        // A search from the origin never leaves that span either.
        assert_close(&word.predicted(&counts, &counts), &word.minimum(&counts), 1e-4);
    }

    #[test]
    fn with_too_few_counts_left_the_hessian_is_the_original() {
        let word = Word::new(20);
        for (left, is_original) in [(0, true), (DIM - 1, true), (DIM, false)] {
            let mut counts = word.counts.clone();
            counts[left..].fill(0.0);
            let trained = word.trained();
            let solve = |counts: &[f64]| trained.hessian(&word.context_rows, counts).unwrap().solve(&[1.0; DIM]);
            assert_eq!(solve(&counts) == solve(&word.counts), is_original, "{left} left");
        }
    }
}
