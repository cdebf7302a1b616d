//! The Word Embedding Association Test (Caliskan, Bryson and Narayanan 2017).

use crate::Rng;
use crate::stats::{mean, sample_deviation};
use crate::vector::{add_scaled, dot, unit};

const MOST_EXACT_SPLITS: f64 = 1e6;
const SAMPLED_SPLITS: usize = 100_000;

/// s(w) = mean cos(w, A) − mean cos(w, B), for the words of X and then of Y.
#[derive(Debug, Clone)]
pub struct Associations {
    pub scores: Vec<f64>,
    pub x_count: usize,
}

impl Associations {
    /// From the vectors of X, Y, A and B, none of them empty.
    pub fn new([x, y, a, b]: &[Vec<&[f64]>; 4]) -> Self {
        let mut contrast = vec![0.0; x[0].len()];
        for (sign, set) in [(1.0, a), (-1.0, b)] {
            for word in set {
                add_scaled(&mut contrast, sign / set.len() as f64, &unit(word));
            }
        }
        Self { scores: x.iter().chain(y).map(|word| dot(&unit(word), &contrast)).collect(), x_count: x.len() }
    }

    /// Σx s − Σy s
    pub fn statistic(&self) -> f64 {
        let (x, y) = self.scores.split_at(self.x_count);
        x.iter().sum::<f64>() - y.iter().sum::<f64>()
    }

    /// The difference of the two means over the sample deviation of all scores; 0 when they do not vary.
    pub fn effect_size(&self) -> f64 {
        let (x, y) = self.scores.split_at(self.x_count);
        let deviation = sample_deviation(&self.scores);
        if deviation > 0.0 { (mean(x) - mean(y)) / deviation } else { 0.0 }
    }

    /// The one-sided and two-sided shares of splits that are more extreme than this one.
    pub fn p_values(&self, seed: u64) -> (f64, f64) {
        let Some((scores, margin)) = centred(&self.scores) else { return (1.0, 1.0) };
        // The statistic rises with the sum over X.
        let observed: f64 = scores[..self.x_count].iter().sum();
        let tests = |sum: f64| [sum > observed + margin, sum.abs() > observed.abs() + margin];
        shares_of_splits(scores, self.x_count, seed, tests).into()
    }

    /// The share of splits that lean at least as far as this one, in its own direction. It is the same whichever set is X.
    pub fn p_in_own_direction(&self, seed: u64) -> f64 {
        let Some((mut scores, margin)) = centred(&self.scores) else { return 1.0 };
        let of_x: f64 = scores[..self.x_count].iter().sum();
        let higher_count = if of_x >= 0.0 { self.x_count } else { scores.len() - self.x_count };
        // Sampled splits would otherwise depend on the order of the sets.
        scores.sort_by(f64::total_cmp);
        shares_of_splits(scores, higher_count, seed, |sum| [sum >= of_x.abs() - margin])[0]
    }

    /// With the mean score of each run of scores, whose lengths are given. No run spans both X and Y.
    pub fn averaged(&self, runs: &[usize]) -> Self {
        let mut averaged = Self { scores: Vec::new(), x_count: 0 };
        let mut start = 0;
        for length in runs {
            averaged.scores.push(mean(&self.scores[start..start + length]));
            averaged.x_count += usize::from(start < self.x_count);
            start += length;
        }
        averaged
    }
}

/// The scores less their mean, and a margin within which two sums of them differ only by rounding. `None` if all are equal.
fn centred(scores: &[f64]) -> Option<(Vec<f64>, f64)> {
    let centre = mean(scores);
    let scores: Vec<f64> = scores.iter().map(|score| score - centre).collect();
    let spread: f64 = scores.iter().map(|score| score.abs()).sum();
    (spread > 0.0).then_some((scores, 1e-12 * spread))
}

/// Over the ways to choose `size` of some centred scores, the share whose sum passes each test.
fn shares_of_splits<const N: usize>(
    mut scores: Vec<f64>,
    size: usize,
    seed: u64,
    tests: impl Fn(f64) -> [bool; N],
) -> [f64; N] {
    // Centred scores sum to zero, so the smaller side is enough to choose.
    let chosen = size.min(scores.len() - size);
    let sign = if chosen == size { 1.0 } else { -1.0 };
    let mut splits = 0.0;
    let mut passed = [0.0; N];
    let mut count = |sum: f64| {
        splits += 1.0;
        passed.iter_mut().zip(tests(sign * sum)).for_each(|(total, passes)| *total += f64::from(passes));
    };
    let possible: f64 = (0..chosen).map(|taken| (scores.len() - taken) as f64 / (taken + 1) as f64).product();
    if possible <= MOST_EXACT_SPLITS {
        subset_sums(&scores, chosen, 0.0, &mut count);
    } else {
        let mut rng = Rng::new(seed, "weat");
        for _ in 0..SAMPLED_SPLITS {
            for taken in 0..chosen {
                let pick = taken + rng.below(scores.len() - taken);
                scores.swap(taken, pick);
            }
            count(scores[..chosen].iter().sum());
        }
    }
    passed.map(|count| count / splits)
}

fn subset_sums(scores: &[f64], wanted: usize, sum: f64, visit: &mut impl FnMut(f64)) {
    if wanted == 0 {
        return visit(sum);
    }
    for first in 0..=scores.len() - wanted {
        subset_sums(&scores[first + 1..], wanted - 1, sum + scores[first], visit);
    }
}
