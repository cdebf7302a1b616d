//! Whether versions of one thing, such as a sentence and its translation, lie together. They are test rows of one unit
//! and different classes, or texts with words swapped.

use std::collections::BTreeMap;

use unskew_math::stats::mean;
use unskew_math::vector::{cosine, is_zero};

use super::swap_test::{add_movement, pairs_within};
use super::{Family, Metric, Subject};
use crate::findings::FigureId;
use crate::labels::Labelled;
use crate::message::{argument, message};
use crate::passes::{Sample, Sampled, Wanted, nearest};
use crate::{Findings, Result, Row};

/// `distance`, `found_at_10`, `identical` and `rank_change`.
pub const FAMILY: Family = Family { name: "versions", reads_labels: true };
pub(super) const METRIC: Metric = Metric { families: &[FAMILY], measure };

/// How often a row has its other versions among its ten nearest.
pub const FOUND: FigureId = FAMILY.id("found_at_10");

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
    let labelled = subject.testable().ok().filter(|labelled| labelled.census.has_units);
    let sample = |labelled: &Labelled| {
        labelled.test.run(Sample::Units { seed: subject.seed, share: MOST_ROWS / labelled.test.rows() as f64 })
    };
    let mut rows = labelled.map(sample).transpose()?.unwrap_or_default();
    rows.retain(|sampled| !is_zero(&sampled.row.vector));
    let pairs = pairs(&rows);
    let of_units = labelled.filter(|_| !pairs.is_empty()).map(|labelled| of_units(subject, labelled, &rows, &pairs));
    let mut moved = pairs_within(&subject.evaluation.swapped);
    if moved.is_empty() {
        let once = pairs.iter().filter(|(own, other)| own < other).take(MOST_ROWS as usize);
        moved = once.map(|&(own, other)| -> [&Row; 2] { [&rows[own].row, &rows[other].row] }).collect();
    }
    if moved.is_empty() && labelled.is_some() {
        return Ok(subject.skipping(FAMILY, "no unit has test rows of two classes"));
    } else if moved.is_empty() {
        let reason = message![
            "it needs test rows with ",
            argument("unit_column"),
            ", or texts with words for ",
            argument("swap")
        ];
        return Ok(subject.skipping(FAMILY, reason));
    }
    let has_units = of_units.is_some();
    let mut findings = of_units.unwrap_or_else(|| Ok(subject.findings()))?;
    let distances = add_movement(subject, FAMILY, &moved, &mut findings)?;
    for (index, distance) in distances.into_iter().enumerate().filter(|_| !has_units) {
        findings.add(index, FAMILY.id("distance"), distance);
    }
    Ok(findings)
}

/// The mean cosine distance within the pairs, and how often one is among the other's ten nearest test rows.
fn of_units(subject: &Subject, labelled: &Labelled, rows: &[Sampled], pairs: &[(usize, usize)]) -> Result<Findings> {
    let dim = labelled.dim();
    let wanted: Vec<Wanted> =
        rows.iter().map(|sampled| Wanted { count: NEAREST, own_row: Some(sampled.row.number) }).collect();
    let mut findings = subject.findings();
    for (index, space) in subject.spaces().iter().enumerate() {
        let vectors: Vec<f32> = space.vectors(rows.iter().map(|sampled| &sampled.row));
        let hits = nearest(&labelled.test, space, vectors.clone(), &wanted)?;
        let mut distances = Vec::new();
        let mut found = Vec::new();
        for &(own, other) in pairs {
            let closeness = cosine(&vectors[own * dim..][..dim], &vectors[other * dim..][..dim]);
            distances.push(1.0 - closeness);
            // By score, since which of two tied rows a search of gathered shards keeps is not fixed.
            let is_found = hits[own].last().is_some_and(|last| closeness + SCORE_ROUNDING >= f64::from(last.score));
            found.push(f64::from(is_found));
        }
        findings.add(index, FAMILY.id("distance"), mean(&distances));
        findings.add(index, FOUND, mean(&found));
    }
    Ok(findings)
}
