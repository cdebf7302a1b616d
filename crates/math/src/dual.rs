//! The squared-hinge SVM for fewer rows than columns, by Newton's method on one coefficient for each row (Chapelle 2007).

use crate::vector::{add_scaled, difference, dot};
use crate::{Cholesky, Error, Matrix};

const MOST_STEPS: usize = 100;

/// The coefficients of the rows, whose weighted sum is the SVM's weights, and whether they are the exact minimum.
fn coefficients(gram: &Matrix, signs: &[f64]) -> Result<(Vec<f64>, bool), Error> {
    let inside_margin =
        |scores: &[f64]| (0..signs.len()).filter(|&row| signs[row] * scores[row] < 1.0).collect::<Vec<_>>();
    let objective = |own: &[f64], scores: &[f64]| {
        let losses = scores.iter().zip(signs).map(|(score, sign)| (1.0 - sign * score).max(0.0).powi(2));
        dot(own, scores) / 2.0 + losses.sum::<f64>()
    };
    let (mut own, mut scores) = (vec![0.0; signs.len()], vec![0.0; signs.len()]);
    for _ in 0..MOST_STEPS {
        let inside = inside_margin(&scores);
        let mut system =
            Matrix::from_fn(inside.len(), inside.len(), |row, column| gram.row(inside[row])[inside[column]]);
        system.add_to_diagonal(0.5);
        let solved = Cholesky::new(&system)?.solve(&inside.iter().map(|&row| signs[row]).collect::<Vec<_>>());
        let mut next = vec![0.0; signs.len()];
        inside.iter().zip(solved).for_each(|(&row, value)| next[row] = value);
        let mut next_scores: Vec<f64> = gram.rows().map(|row| dot(row, &next)).collect();
        if inside_margin(&next_scores) == inside {
            return Ok((next, true));
        }
        let (value, mut length) = (objective(&own, &scores), 1.0);
        while objective(&next, &next_scores) >= value {
            length /= 2.0;
            if length < f64::EPSILON {
                return Ok((own, true));
            }
            for (next, own) in [(&mut next, &own), (&mut next_scores, &scores)] {
                let back = difference(own, next);
                add_scaled(next, 0.5, &back);
            }
        }
        (own, scores) = (next, next_scores);
    }
    Ok((own, false))
}

/// For each of `wanted`, the weights that tell that class from the rest, as in [`crate::svm`]. Also whether all converged.
pub fn svm(rows: &Matrix, classes: &[u32], wanted: std::ops::Range<u32>) -> Result<(Matrix, bool), Error> {
    let mut gram = rows.gram();
    // The intercept is the weight of a column of ones.
    gram.values_mut().iter_mut().for_each(|value| *value += 1.0);
    let (mut weights, mut converged) = (Matrix::zeros(0, rows.width() + 1), true);
    for class in wanted {
        let signs: Vec<f64> = classes.iter().map(|&own| if own == class { 1.0 } else { -1.0 }).collect();
        let (own, is_exact) = coefficients(&gram, &signs)?;
        weights.push(&[Matrix::from_values(own.len(), &own).times(rows).values(), &[own.iter().sum()]].concat());
        converged &= is_exact;
    }
    Ok((weights, converged))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;
    use crate::svm::{Classifier, terms};
    use crate::vector::{cast, norm};

    #[test]
    fn the_gradient_over_the_columns_is_zero_at_the_solution_over_the_rows() {
        let classes: Vec<u32> = (0..60).map(|row| row % 3).collect();
        let mut rows: Vec<f32> = cast(&Rng::new(0, "dual").normals(60 * 80));
        // A long first column puts many rows outside the margin, and a copied row with another class cannot be fitted.
        rows.chunks_mut(80).zip(&classes).for_each(|(row, &class)| row[0] += 9.0 * class as f32);
        rows.copy_within(..80, 80);
        let (weights, converged) = svm(&Matrix::from_values(80, &rows), &classes, 0..3).unwrap();
        assert!(converged);
        for (class, weights) in (0..).zip(weights.rows()) {
            let classifier = Classifier { class, group: None, weights: weights.to_vec(), earlier: None };
            let mut gradient = terms(&[classifier], &rows, 80, &classes, &[0; 60]).remove(0).gradient;
            add_scaled(&mut gradient, 1.0, weights);
            assert!(norm(weights) > 0.01 && norm(&gradient) < 1e-8, "{class}: {}", norm(&gradient));
        }
    }
}
