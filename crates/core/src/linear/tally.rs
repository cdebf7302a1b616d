//! A classifier's right answers, and how sure an accuracy is. The rows of one unit, or the copies of one vector, are a
//! cluster: they are right or wrong together, so variances are computed over clusters.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::stats::{Z, critical_value, wilson_interval};

use crate::findings::{Figure, FigureId};

/// Beyond so many counts by cluster, a random sample of the clusters stands for all.
const MOST_CLUSTER_COUNTS: usize = 8192;

/// A true answer or a task value, and a class.
pub(crate) type Stratum = (u32, u32);

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Answers {
    pub right: u64,
    pub all: u64,
}

impl Answers {
    pub fn add(&mut self, more: Self) {
        self.right += more.right;
        self.all += more.all;
    }

    pub fn accuracy(self) -> f64 {
        self.right as f64 / self.all as f64
    }

    /// Of the accuracy, for independent rows. One more right answer and one more wrong keep a few from seeming certain.
    fn variance(self) -> f64 {
        let rows = self.all as f64 + 2.0;
        let share = (self.right as f64 + 1.0) / rows;
        share * (1.0 - share) / rows
    }
}

/// A weighted sum of accuracies.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Estimate {
    pub value: f64,
    pub variance: f64,
    /// How many times as large the variance is as it would be for independent rows.
    design_effect: f64,
    /// The variance's degrees of freedom.
    freedom: f64,
}

impl Estimate {
    /// For weighted strata whose rows are independent.
    pub fn of_independent(strata: impl Iterator<Item = (f64, Answers)>) -> Self {
        let mut estimate = Self { value: 0.0, variance: 0.0, design_effect: 1.0, freedom: f64::INFINITY };
        for (weight, answers) in strata {
            estimate.value += weight * answers.accuracy();
            estimate.variance += weight * weight * answers.variance();
        }
        estimate
    }

    /// The 95% interval of an accuracy that was picked from among so many.
    pub fn interval(self, among: usize) -> (f64, f64) {
        let margin = critical_value(among, self.freedom) * self.variance.sqrt();
        ((self.value - margin).max(0.0), (self.value + margin).min(1.0))
    }
}

/// The answers in each stratum, and in each cluster.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    strata: BTreeMap<Stratum, Answers>,
    /// Of the clusters with the least hashes.
    clusters: BTreeMap<(u64, Stratum), Answers>,
    /// The least hash that has been left out of those.
    cutoff: Option<u64>,
}

impl Tally {
    pub fn count(&mut self, stratum: Stratum, cluster: u64, is_right: bool) {
        let answers = Answers { right: is_right.into(), all: 1 };
        self.strata.entry(stratum).or_default().add(answers);
        self.add_to_cluster(cluster, stratum, answers);
    }

    fn add_to_cluster(&mut self, cluster: u64, stratum: Stratum, answers: Answers) {
        if self.cutoff.is_none_or(|cutoff| cluster < cutoff) {
            self.clusters.entry((cluster, stratum)).or_default().add(answers);
        }
        if self.clusters.len() > MOST_CLUSTER_COUNTS {
            self.cut_at(self.clusters.last_key_value().map(|(&(last, _), _)| last));
        }
    }

    fn cut_at(&mut self, cutoff: Option<u64>) {
        self.cutoff = self.cutoff.into_iter().chain(cutoff).min();
        if let Some(cutoff) = self.cutoff {
            self.clusters.split_off(&(cutoff, (0, 0)));
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.strata.into_iter().for_each(|(stratum, answers)| self.strata.entry(stratum).or_default().add(answers));
        self.cut_at(other.cutoff);
        other
            .clusters
            .into_iter()
            .for_each(|((cluster, stratum), answers)| self.add_to_cluster(cluster, stratum, answers));
    }

    pub fn strata(&self) -> impl ExactSizeIterator<Item = (Stratum, Answers)> {
        self.strata.iter().map(|(&stratum, &answers)| (stratum, answers))
    }

    pub fn get(&self, stratum: Stratum) -> Option<Answers> {
        self.strata.get(&stratum).copied()
    }

    pub fn total(&self) -> Answers {
        let mut total = Answers::default();
        self.strata.values().for_each(|&answers| total.add(answers));
        total
    }

    /// The mean of the strata's accuracies.
    pub fn balanced_accuracy(&self) -> Estimate {
        self.estimate(self.strata().map(|(stratum, _)| (stratum, (self.strata.len() as f64).recip())).collect())
    }

    /// For strata of task value and class: the balanced accuracy within each task value that has all `classes`, averaged
    /// with the rows of its rarest class as weights. None if no value has them all.
    pub fn accuracy_within_tasks(&self, classes: usize) -> Option<Estimate> {
        let strata: Vec<(Stratum, Answers)> = self.strata().collect();
        let mut weights = BTreeMap::new();
        for task in
            strata.chunk_by(|((task, _), _), ((other, _), _)| task == other).filter(|task| task.len() == classes)
        {
            let rarest = task.iter().map(|(_, answers)| answers.all).min()?;
            weights.extend(task.iter().map(|&(stratum, _)| (stratum, rarest as f64)));
        }
        let sum: f64 = weights.values().sum();
        weights.values_mut().for_each(|weight| *weight /= sum);
        (sum > 0.0).then(|| self.estimate(weights))
    }

    /// The plain accuracy, with Wilson's interval for as many independent rows as would be as sure.
    pub fn accuracy(&self, id: FigureId, converged: bool) -> Figure {
        let total = self.total();
        let shares = self.strata().map(|(stratum, answers)| (stratum, answers.all as f64 / total.all as f64));
        let Estimate { design_effect, freedom, .. } = self.estimate(shares.collect());
        let rows = total.all as f64 / design_effect * (Z / critical_value(1, freedom)).powi(2);
        let interval = Some(wilson_interval(total.accuracy(), rows));
        Figure { id, value: total.accuracy(), interval, converged: Some(converged) }
    }

    /// The sum of some strata's accuracies, each times its weight.
    pub fn estimate(&self, weights: BTreeMap<Stratum, f64>) -> Estimate {
        let strata = weights.iter().filter_map(|(&stratum, &weight)| Some((weight, self.get(stratum)?)));
        let mut estimate = Estimate::of_independent(strata);
        let counts = self.clusters.iter().filter(|((_, stratum), _)| weights.contains_key(stratum));
        let counts: Vec<ClusterCount> =
            counts.map(|(&(cluster, stratum), &answers)| ClusterCount { cluster, stratum, answers }).collect();
        let are_independent = counts.iter().all(|count| count.answers.all == 1)
            && counts.windows(2).all(|pair| pair[0].cluster != pair[1].cluster);
        if !are_independent {
            (estimate.design_effect, estimate.freedom) = clustering(&counts, &weights);
            estimate.variance *= estimate.design_effect;
        }
        estimate
    }
}

struct ClusterCount {
    cluster: u64,
    stratum: Stratum,
    answers: Answers,
}

/// The design effect and the degrees of freedom of a weighted sum of accuracies, from counts in order of cluster.
fn clustering(counts: &[ClusterCount], weights: &BTreeMap<Stratum, f64>) -> (f64, f64) {
    let mut strata: BTreeMap<Stratum, (Answers, f64)> = BTreeMap::new();
    for count in counts {
        let (total, squared_sizes) = strata.entry(count.stratum).or_default();
        total.add(count.answers);
        *squared_sizes += (count.answers.all as f64).powi(2);
    }
    // As many clusters of one size would be as sure (Kish). At least two, so that a variance is defined.
    let clusters = |stratum: &Stratum| ((strata[stratum].0.all as f64).powi(2) / strata[stratum].1).max(2.0);
    let residual = |count: &ClusterCount| {
        let (total, clusters) = (strata[&count.stratum].0, clusters(&count.stratum));
        let surplus = count.answers.right as f64 - total.accuracy() * count.answers.all as f64;
        weights[&count.stratum] * surplus / total.all as f64 * (clusters / (clusters - 1.0)).sqrt()
    };
    let by_cluster = counts.chunk_by(|a, b| a.cluster == b.cluster);
    let observed: f64 = by_cluster.map(|own| own.iter().map(residual).sum::<f64>().powi(2)).sum();
    let sum = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
        strata.keys().map(|stratum| term(weights[stratum].powi(2), clusters(stratum))).sum()
    };
    // A few clusters that are all right are not certain either.
    let least = sum(&|square, clusters| square * (clusters + 1.0) / (clusters + 2.0).powi(3));
    let independent = Estimate::of_independent(strata.iter().map(|(stratum, &(total, _))| (weights[stratum], total)));
    // By Satterthwaite's formula.
    let freedom = sum(&|square, clusters| square / clusters).powi(2)
        / sum(&|square, clusters| (square / clusters).powi(2) / (clusters - 1.0));
    ((observed.max(least) / independent.variance).max(1.0), freedom)
}

#[cfg(test)]
mod tests {
    use unskew_math::{Rng, draw};

    use super::*;

    /// Units of `size` rows, each wholly right or wrong by the toss of a coin.
    fn tossed(units: u64, size: usize, rng: &mut Rng) -> Tally {
        let mut tally = Tally::default();
        for unit in 0..units {
            let is_right = rng.below(2) == 0;
            (0..size).for_each(|_| tally.count((0, unit as u32 % 2), draw(0, "unit", unit), is_right));
        }
        tally
    }

    #[test]
    fn an_interval_over_few_units_covers_the_truth() {
        let mut rng = Rng::new(0, "test");
        let intervals = (0..1000).map(|_| tossed(18, 40, &mut rng).balanced_accuracy().interval(1));
        let missed = intervals.filter(|&(low, high)| low > 0.5 || high < 0.5).count();
        assert!((10..=70).contains(&missed), "{missed}");
    }

    #[test]
    fn a_sample_of_the_clusters_gives_the_design_effect_of_all() {
        let tally = tossed(30_000, 5, &mut Rng::new(0, "test"));
        assert!(tally.clusters.len() <= MOST_CLUSTER_COUNTS && tally.total().all == 150_000);
        assert!((tally.balanced_accuracy().design_effect - 5.0).abs() < 0.05);
    }
}
