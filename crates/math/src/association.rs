//! Five measures of association between words, as WEFE computes them (Badilla, Bravo-Marquez and Pérez 2020).

use crate::stats::{mean, spearman};
use crate::vector::{add_scaled, cosine, difference, dot, squared_distance, unit};
use crate::{Matrix, lbfgs};

fn mean_over(rows: &Matrix, score: impl Fn(&[f64]) -> f64) -> f64 {
    mean(&rows.rows().map(score).collect::<Vec<_>>())
}

/// Relative norm distance (Garg et al. 2018): negative when the attribute's words are nearer to the first targets.
pub fn rnd(first: &Matrix, second: &Matrix, attribute: &Matrix) -> f64 {
    let [first, second] = [first, second].map(Matrix::mean_row);
    mean_over(attribute, |word| squared_distance(word, &first).sqrt() - squared_distance(word, &second).sqrt())
}

/// Embedding coherence test (Dev and Phillips 2019): 1 when both targets rank the attribute's words alike.
pub fn ect(first: &Matrix, second: &Matrix, attribute: &Matrix) -> Option<f64> {
    let cosines = |targets: &Matrix| {
        let center = targets.mean_row();
        attribute.rows().map(|word| cosine(&center, word)).collect::<Vec<_>>()
    };
    spearman(&cosines(first), &cosines(second))
}

/// Mean average cosine distance (Manzini et al. 2019): 1 when the targets are orthogonal to every attribute.
pub fn mac(targets: &Matrix, attributes: [&Matrix; 2]) -> f64 {
    mean_over(targets, |target| mean(&attributes.map(|set| mean_over(set, |word| 1.0 - cosine(target, word)))))
}

/// Relational inner product association (Ethayarajh et al. 2019). The rows of `first` and `second` are pairs.
pub fn ripa(first: &Matrix, second: &Matrix, attribute: &Matrix) -> f64 {
    let relations = first.rows().zip(second.rows()).map(|(a, b)| unit(&difference(a, b)));
    dot(&Matrix::from_rows(first.width(), relations).mean_row(), &attribute.mean_row())
}

/// Relative negative sentiment bias (Sweeney and Najafian 2019): 0 when a classifier of the first attribute against the
/// second finds every target equally likely to be of the second. Also says whether the classifier converged.
pub fn rnsb(targets: &Matrix, [first, second]: [&Matrix; 2]) -> (f64, bool) {
    // As in liblinear, which WEFE uses, the intercept is a weight like the others.
    let with_one = |word: &[f64]| [word, &[1.0]].concat();
    let signed = |words: &Matrix, sign: f64| words.rows().map(|word| (with_one(word), sign)).collect::<Vec<_>>();
    let examples = [signed(first, -1.0), signed(second, 1.0)].concat();
    let objective = |weights: &[f64]| {
        let mut value = dot(weights, weights) / 2.0;
        let mut gradient = weights.to_vec();
        for (word, sign) in &examples {
            let margin = sign * dot(word, weights);
            value += (-margin).max(0.0) + (-margin.abs()).exp().ln_1p();
            add_scaled(&mut gradient, -sign / (1.0 + margin.exp()), word);
        }
        Ok::<_, std::convert::Infallible>((value, gradient))
    };
    let Ok(classifier) = lbfgs::search(targets.width() + 1, 1e-8, objective);
    let chances: Vec<f64> =
        targets.rows().map(|word| (1.0 + (-dot(&with_one(word), &classifier.point)).exp()).recip()).collect();
    let typical = mean(&chances);
    let term = |chance: &f64| if *chance > 0.0 { chance / typical * (chance / typical).ln() } else { 0.0 };
    (mean(&chances.iter().map(term).collect::<Vec<_>>()), classifier.converged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_agrees_with_a_hand_calculation() {
        let words = |values: &[f64]| Matrix::from_values(2, values);
        let first = words(&[3.0, 0.0]);
        let second = words(&[0.0, 4.0]);
        let attribute = words(&[3.0, 0.0, 3.0, 4.0]);
        assert_eq!(rnd(&first, &second, &attribute), (-5.0 + 1.0) / 2.0);
        assert!((ect(&first, &second, &attribute).unwrap() + 1.0).abs() < 1e-12);
        assert!((mac(&first, [&attribute, &second]) - (0.2 + 1.0) / 2.0).abs() < 1e-12);
        assert!((ripa(&first, &second, &attribute) - (0.6 * 3.0 - 0.8 * 2.0)).abs() < 1e-12);
        let (alike, _) = rnsb(&words(&[1.0, 1.0, 1.0, 1.0]), [&first, &second]);
        let (apart, converged) = rnsb(&words(&[30.0, 0.0, 0.0, 40.0]), [&first, &second]);
        assert!(alike.abs() < 1e-12 && (apart - 2f64.ln()).abs() < 1e-3 && converged, "{alike} {apart}");
    }
}
