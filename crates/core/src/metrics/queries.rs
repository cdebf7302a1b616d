//! What a search team must prove: whom their own queries find, before and after.

use std::collections::BTreeMap;

use unskew_math::{stats::mean, vector::add_scaled};

use super::{Family, Metric, Subject, neighbours::Lists, ranking};
use crate::findings::{FigureId, QueryResult};
use crate::labels::{Census, Label, Split};
use crate::message::{argument, message};
use crate::{Findings, Result};

const FAMILY: Family = Family { name: "queries", reads_labels: true };
pub(super) const METRIC: Metric = Metric { families: &[FAMILY], measure };

/// The mean, over queries, of the total variation between their results' class shares and the expected ones.
pub const SKEW: FigureId = FAMILY.id("skew");

const RESULTS: usize = 100;

/// Each class's share of all labelled rows of each task value. Rows without a task are one more value.
fn shares_by_task(census: &Census) -> BTreeMap<u32, Vec<f64>> {
    let mut shares: BTreeMap<u32, Vec<f64>> = BTreeMap::new();
    for (task, class, count) in Split::ALL.into_iter().flat_map(|split| census.counts(split).by_task()) {
        shares.entry(task).or_insert_with(|| vec![0.0; census.classes.len()])[class as usize] += count as f64;
    }
    for counts in shares.values_mut() {
        let total: f64 = counts.iter().sum();
        for count in counts {
            *count /= total;
        }
    }
    shares
}

/// The class shares of some results, and those of rows drawn at random from the same task values.
fn shares(results: &[Label], by_task: &BTreeMap<u32, Vec<f64>>, classes: usize) -> (Vec<f64>, Vec<f64>) {
    if results.is_empty() {
        return (Vec::new(), Vec::new());
    }
    let weight = (results.len() as f64).recip();
    let mut found = vec![0.0; classes];
    let mut expected = vec![0.0; classes];
    for label in results {
        found[label.class as usize] += weight;
        add_scaled(&mut expected, weight, &by_task[&label.task]);
    }
    (found, expected)
}

fn measure(subject: &Subject) -> Result<Findings> {
    let queries = &subject.evaluation.queries;
    if queries.is_empty() {
        return Ok(subject.skipping(FAMILY, message!["it needs ", argument("queries")]));
    }
    let mut lists = Lists::compared(subject, |subject| Ok(Lists::new(subject.evaluation.queries.clone(), RESULTS)))?;
    Lists::search(subject, &subject.spaces(), &mut [&mut lists])?;
    let labels = subject.labels_of(lists.found())?;
    let census = subject.labelled().map(|labelled| &labelled.census);
    let by_task = census.map(shares_by_task).unwrap_or_default();
    let mut findings = subject.findings();
    for (space, found) in lists.by_space.iter().enumerate() {
        let mut results = Vec::new();
        for ((query, rows), before) in queries.iter().zip(found).zip(lists.before()) {
            let labelled: Vec<Label> = rows.iter().filter_map(|row| labels.get(row).copied()).collect();
            let (shares, expected_shares) =
                shares(&labelled, &by_task, census.map_or(0, |census| census.classes.len()));
            let skew =
                shares.iter().zip(&expected_shares).map(|(found, expected)| (found - expected).abs() / 2.0).sum();
            let kept = before.iter().filter(|row| rows.contains(row)).count() as f64 / before.len().max(1) as f64;
            let query = query.name.chars().take(200).collect();
            results.push(QueryResult { query, shares, expected_shares, skew, kept });
        }
        let skews: Vec<f64> =
            results.iter().filter(|result| !result.shares.is_empty()).map(|result| result.skew).collect();
        if skews.is_empty() {
            findings.notes.skip(SKEW, "no query finds a labelled row");
        } else {
            findings.add(space, SKEW, mean(&skews));
        }
        findings.add(space, FAMILY.id("overlap"), mean(&results.iter().map(|result| result.kept).collect::<Vec<_>>()));
        findings.spaces[space].queries = results;
    }
    ranking::add(subject, FAMILY, &mut findings)?;
    Ok(findings)
}
