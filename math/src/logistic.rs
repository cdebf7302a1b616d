//! Linear classifiers whose weights are a row per class, with the intercept last.

use crate::Matrix;
use crate::vector::argmax;

/// The rows in f64, each with a trailing 1.
pub fn with_ones(rows: &[f32], dim: usize) -> Matrix {
    let mut wide = Matrix::zeros(rows.len() / dim, dim + 1);
    for (index, row) in rows.chunks_exact(dim).enumerate() {
        let out = wide.row_mut(index);
        out.iter_mut().zip(row).for_each(|(out, &value)| *out = f64::from(value));
        out[dim] = 1.0;
    }
    wide
}

/// The class with the highest score, for each row.
pub fn predict(weights: &Matrix, rows: &[f32]) -> Vec<u32> {
    with_ones(rows, weights.width() - 1).dots(weights).rows().map(|scores| argmax(scores) as u32).collect()
}

/// The multinomial cross-entropy and its gradient. A row whose target is not a class is skipped.
pub fn cross_entropy(weights: &Matrix, rows: &[f32], targets: &[u32]) -> (f64, Matrix) {
    let rows = with_ones(rows, weights.width() - 1);
    let mut errors = rows.dots(weights);
    let mut loss = 0.0;
    for (index, &target) in targets.iter().enumerate() {
        let scores = errors.row_mut(index);
        let Some(&own) = scores.get(target as usize) else {
            scores.fill(0.0);
            continue;
        };
        let largest = scores[argmax(scores)];
        scores.iter_mut().for_each(|score| *score = (*score - largest).exp());
        let total: f64 = scores.iter().sum();
        scores.iter_mut().for_each(|score| *score /= total);
        scores[target as usize] -= 1.0;
        loss += total.ln() + largest - own;
    }
    (loss, errors.cross(&rows))
}
