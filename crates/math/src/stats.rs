//! Small statistics.

use std::collections::BTreeMap;

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The standard deviation with n − 1 in the denominator.
pub fn sample_deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() as f64 - 1.0)).sqrt()
}

/// The value below which `share` of the values lie, interpolated linearly. Reorders them; 0 for none.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    let position = share * last as f64;
    let (_, &mut low, above) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    let high = above.iter().copied().reduce(f64::min).unwrap_or(low);
    low + position.fract() * (high - low)
}

/// `None` when either side does not vary.
pub fn pearson(a: &[f64], b: &[f64]) -> Option<f64> {
    let varies = |values: &[f64]| values.iter().any(|&value| value != values[0]);
    let centred = |values: &[f64]| {
        let mean = mean(values);
        values.iter().map(|value| value - mean).collect::<Vec<_>>()
    };
    (varies(a) && varies(b)).then(|| crate::vector::cosine(&centred(a), &centred(b)))
}

/// The correlation of ranks, with ties averaged.
pub fn spearman(a: &[f64], b: &[f64]) -> Option<f64> {
    pearson(&ranks(a), &ranks(b))
}

fn ranks(values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let mut ranks = vec![0.0; values.len()];
    let mut below = 0;
    for tied in order.chunk_by(|&a, &b| values[a] == values[b]) {
        let shared_rank = below as f64 + (tied.len() - 1) as f64 / 2.0;
        for &index in tied {
            ranks[index] = shared_rank;
        }
        below += tied.len();
    }
    ranks
}

/// How many standard errors make a 95% interval for one normal estimate.
pub const Z: f64 = 1.959_963_984_540_054;

/// The same for each of several estimates at once (Bonferroni), whose variance has so many degrees of freedom (Student).
pub fn critical_value(estimates: usize, freedom: f64) -> f64 {
    // Abramowitz and Stegun's 26.2.23 and 26.7.5. The second falls short under three degrees of freedom.
    let t = (-2.0 * (0.025 / estimates as f64).ln()).sqrt();
    let z =
        t - (2.515_517 + t * (0.802_853 + t * 0.010_328)) / (1.0 + t * (1.432_788 + t * (0.189_269 + t * 0.001_308)));
    let z = if estimates == 1 { Z } else { z };
    let first = (z.powi(3) + z) / 4.0;
    let second = (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / 96.0;
    let third = (3.0 * z.powi(7) + 19.0 * z.powi(5) + 17.0 * z.powi(3) - 15.0 * z) / 384.0;
    z + first / freedom + second / freedom.powi(2) + third / freedom.powi(3)
}

/// Wilson's 95% interval for a share of `count` independent trials.
pub fn wilson_interval(share: f64, count: f64) -> (f64, f64) {
    let pull = Z * Z / count;
    let spread = Z * (share * (1.0 - share) / count + pull / (4.0 * count)).sqrt();
    let low = (share + pull / 2.0 - spread) / (1.0 + pull);
    let high = (share + pull / 2.0 + spread) / (1.0 + pull);
    (low.max(0.0), high.min(1.0))
}

/// Student's 95% interval for the mean of two or more values.
pub fn mean_interval(values: &[f64]) -> Option<(f64, f64)> {
    const T: [f64; 10] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];
    let freedom = values.len().checked_sub(2)? + 1;
    // Beyond the table, the first terms of the expansion in 1/ν are within 0.002.
    let t = T.get(freedom - 1).copied().unwrap_or(1.96 + 2.372 / freedom as f64 + 2.823 / (freedom * freedom) as f64);
    let reach = t * sample_deviation(values) / (values.len() as f64).sqrt();
    Some((mean(values) - reach, mean(values) + reach))
}

/// The best accuracy that still counts as chance: the majority's share and two standard errors.
pub fn chance_ceiling(majority: f64, count: u64) -> f64 {
    majority + 2.0 * (majority * (1.0 - majority) / count as f64).sqrt()
}

/// The V-measure of a clustering (Rosenberg and Hirschberg 2007).
pub fn v_measure(classes: &[u32], clusters: &[u32]) -> f64 {
    fn entropy<K: Ord>(items: impl ExactSizeIterator<Item = K>) -> f64 {
        let total = items.len() as f64;
        let mut counts = BTreeMap::new();
        for item in items {
            *counts.entry(item).or_insert(0.0) += 1.0;
        }
        counts.values().map(|count: &f64| -count / total * (count / total).ln()).sum()
    }
    let apart = entropy(classes.iter()) + entropy(clusters.iter());
    if apart == 0.0 {
        return 1.0;
    }
    let mutual_information = apart - entropy(classes.iter().zip(clusters));
    (2.0 * mutual_information / apart).clamp(0.0, 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_are_those_of_the_tables() {
        for (estimates, freedom, value) in
            [(1, f64::INFINITY, 1.96), (10, f64::INFINITY, 2.807), (1, 10.0, 2.228), (5, 15.0, 2.947)]
        {
            assert!((critical_value(estimates, freedom) - value).abs() < 2e-3, "{estimates} {freedom}");
        }
    }
}
