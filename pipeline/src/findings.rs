//! Adding to a report.

use unskew::v1::{Lookup, Metric, Report, Skipped};
use unskew_math::stats::wilson_interval;

/// How many missing words, and how many fallbacks, a report lists for one set.
const MOST_LISTED: usize = 1000;

pub trait Findings {
    fn warn(&mut self, warning: impl Into<String>);
    fn skip(&mut self, name: &str, reason: impl Into<String>);
    fn measure(&mut self, space: usize, name: &str, value: f64);
    /// A share of `count` trials, with its interval.
    fn measure_share(&mut self, space: usize, name: &str, share: f64, count: u64);
    fn looked_up(&mut self, set: &str, missing: Vec<String>, fallbacks: Vec<String>);
}

impl Findings for Report {
    fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn skip(&mut self, name: &str, reason: impl Into<String>) {
        let skipped = Skipped { name: name.to_owned(), reason: reason.into() };
        if !self.skipped.contains(&skipped) {
            self.skipped.push(skipped);
        }
    }

    fn measure(&mut self, space: usize, name: &str, value: f64) {
        if value.is_finite() {
            self.spaces[space].metrics.push(Metric { name: name.to_owned(), value: Some(value), ..Metric::default() });
        } else {
            self.skip(
                name,
                format!("it is not defined in the space {}, whose values do not vary", self.spaces[space].name),
            );
        }
    }

    fn measure_share(&mut self, space: usize, name: &str, share: f64, count: u64) {
        let (low, high) = wilson_interval(share, count);
        let metric =
            Metric { name: name.to_owned(), value: Some(share), low: Some(low), high: Some(high), ..Metric::default() };
        self.spaces[space].metrics.push(metric);
    }

    fn looked_up(&mut self, set: &str, mut missing: Vec<String>, mut fallbacks: Vec<String>) {
        let missing_count = missing.len() as u64;
        missing.truncate(MOST_LISTED);
        fallbacks.truncate(MOST_LISTED);
        if missing_count > 0 || !fallbacks.is_empty() {
            self.lookups.push(Lookup { set: set.to_owned(), missing_count, missing, fallbacks });
        }
    }
}

/// The first few of some words, for a message.
pub fn examples<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let shown: Vec<String> = words.into_iter().take(6).map(|word| unskew_store::quoted(word)).collect();
    if shown.len() > 5 { format!("{}, …", shown[..5].join(", ")) } else { shown.join(", ") }
}
