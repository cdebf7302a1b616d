//! Whether versions of one thing, such as a sentence and its translation, lie together: the mean cosine distance between
//! test rows of one unit and different classes, and how often one is among the other's ten nearest test rows.

use std::collections::BTreeMap;

use unskew_math::stats::mean;
use unskew_math::vector::{cosine, is_zero};

use super::{Family, Metric, Subject};
use crate::message::{argument, message};
use crate::passes::{Sample, Sampled, Wanted, nearest};
use crate::{Findings, Result};

const FAMILY: Family = Family { name: "versions", reads_labels: true };
pub(super) const METRIC: Metric = Metric { families: &[FAMILY], measure };

const NEAREST: usize = 10;
/// Whole units are sampled, to about this many rows.
const MOST_ROWS: f64 = 4000.0;
/// A unit's pairs grow with the square of its rows.
const MOST_VERSIONS: usize = 200;
/// The search's scores are f32.
const SCORE_ROUNDING: f64 = 1e-6;

/// Each row with each row of its unit that has another class, by position.
fn pairs(rows: &[Sampled]) -> Vec<(usize, usize)> {
    let mut units: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
    for (index, sampled) in rows.iter().enumerate() {
        units.entry(sampled.label.unit).or_default().push(index);
    }
    let mut pairs = Vec::new();
    for members in units.values() {
        for &own in members {
            let others = members.iter().filter(|&&other| rows[other].label.class != rows[own].label.class);
            pairs.extend(others.take(MOST_VERSIONS).map(|&other| (own, other)));
        }
    }
    pairs
}

fn measure(subject: &Subject) -> Result<Findings> {
    let Some(labelled) = subject.testable().ok().filter(|labelled| labelled.census.has_units) else {
        return Ok(subject.skipping(FAMILY, message!["it needs test rows with ", argument("unit_column")]));
    };
    let mut rows =
        labelled.test.run(Sample::Units { seed: subject.seed, share: MOST_ROWS / labelled.test.rows() as f64 })?;
    rows.retain(|sampled| !is_zero(&sampled.row.vector));
    let pairs = pairs(&rows);
    if pairs.is_empty() {
        return Ok(subject.skipping(FAMILY, "no unit has test rows of two classes"));
    }
    let dim = labelled.dim();
    let wanted: Vec<Wanted> =
        rows.iter().map(|sampled| Wanted { count: NEAREST, own_row: Some(sampled.row.number) }).collect();
    let mut findings = subject.findings();
    for (index, space) in subject.spaces().iter().enumerate() {
        let vectors: Vec<f32> = space.vectors(rows.iter().map(|sampled| &sampled.row));
        let hits = nearest(&labelled.test, space, vectors.clone(), &wanted)?;
        let mut distances = Vec::new();
        let mut found = Vec::new();
        for &(own, other) in &pairs {
            let closeness = cosine(&vectors[own * dim..][..dim], &vectors[other * dim..][..dim]);
            distances.push(1.0 - closeness);
            // By score, since which of two tied rows a search of gathered shards keeps is not fixed.
            let is_found = hits[own].last().is_some_and(|last| closeness + SCORE_ROUNDING >= f64::from(last.score));
            found.push(f64::from(is_found));
        }
        findings.add(index, FAMILY.id("distance"), mean(&distances));
        findings.add(index, FAMILY.id("found_at_10"), mean(&found));
    }
    Ok(findings)
}
