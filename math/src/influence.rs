//! How a GloVe word vector would move if its co-occurrence counts changed (Brunet, Alkalay-Houlihan, Anderson and
//! Zemel 2019): one Newton step on that word's share of the loss, with everything else held still.

use serde::{Deserialize, Serialize};

use crate::glove::weight;
use crate::vector::{add_scaled, dot, simd};
use crate::{Cholesky, Error, Matrix};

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
        let counts = if counts.iter().filter(|&&count| count > 0.0).count() < dim { &self.counts } else { counts };
        let (mut hessian, mut rows) = (Matrix::zeros(dim, dim), Matrix::zeros(256, dim));
        for (contexts, counts) in self.contexts.chunks(rows.height()).zip(counts.chunks(rows.height())) {
            rows.values_mut().fill(0.0);
            for (index, (&context, &count)) in contexts.iter().zip(counts).enumerate() {
                add_scaled(rows.row_mut(index), weight(count, self.x_max).sqrt(), context_rows.row(context as usize));
            }
            hessian.add_lower_cross(1.0, &rows, &rows);
        }
        // A rare word has fewer contexts than dimensions. Its gradient lies in their span, so the ridge changes nothing.
        let ridge = 1e-10 * hessian.largest_magnitude();
        (0..dim).for_each(|index| hessian.row_mut(index)[index] += ridge);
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
        simd(
            #[inline(always)]
            || {
                for (position, count) in changes {
                    let change = slope(self.predictions[position], count, self.x_max) - self.slopes[position];
                    add_scaled(&mut gradient, change, context_rows.row(self.contexts[position] as usize));
                }
            },
        );
        crate::vector::difference(&self.vector, &hessian.solve(&gradient))
    }
}
