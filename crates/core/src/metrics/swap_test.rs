//! How far a text moves, in space and in a ranking, when it is written for another class.

use unskew_math::Matrix;
use unskew_math::stats::mean;
use unskew_math::vector::{argmax, difference, dot, normalize_rows};

use super::neighbours::seeded_rows;
use super::{Family, Metric, Subject};
use crate::findings::FigureId;
use crate::message::{argument, message};
use crate::{Findings, Result, Row, Space};

/// What swapping first names does: `distance`, `identical`, `rank_change` and `accuracy`.
pub const NAMES: Family = Family { name: "names", reads_labels: false };
pub(super) const METRIC: Metric = Metric { families: &[NAMES], measure: measure_names };

/// The mean cosine distance between a text with a man's first name and the same text with a woman's.
pub const NAME_DISTANCE: FigureId = NAMES.id("distance");

/// Vectors that differ only by rounding are nearer than this, in cosine distance.
const IDENTICAL: f64 = 1e-10;
/// Ranks in a larger source are estimated from a sample of this size.
const MOST_RANKED_ROWS: usize = 2000;
const MOST_QUERIES: usize = 500;

/// Each two versions of each text.
pub(super) fn pairs_within(texts: &[Vec<Row>]) -> Vec<[&Row; 2]> {
    let mut pairs = Vec::new();
    for versions in texts {
        for (index, version) in versions.iter().enumerate() {
            pairs.extend(versions[..index].iter().map(|earlier| [earlier, version]));
        }
    }
    pairs
}

fn unit_vectors<'a>(subject: &Subject, space: &Space, rows: impl IntoIterator<Item = &'a Row>) -> Matrix {
    let dim = subject.rows().dim();
    let mut vectors: Vec<f64> = space.vectors(rows);
    normalize_rows(&mut vectors, dim);
    Matrix::from_values(dim, &vectors)
}

/// For each pair, how many of the `ranked` rows lie between its versions, for the query that suits it best.
fn rows_between(versions: &Matrix, queries: &Matrix, ranked: &Matrix) -> Vec<f64> {
    let (own_scores, other_scores) = (versions.dots(queries), queries.dots(ranked));
    let between = |pair: usize| {
        let (first, second) = (own_scores.row(2 * pair), own_scores.row(2 * pair + 1));
        let query = argmax(&first.iter().zip(second).map(|(a, b)| a + b).collect::<Vec<_>>());
        // The versions may be among the rows themselves.
        let (low, high) = (first[query].min(second[query]) + 1e-9, first[query].max(second[query]) - 1e-9);
        other_scores.row(query).iter().filter(|&&score| low < score && score < high).count() as f64
    };
    (0..versions.height() / 2).map(between).collect()
}

/// Adds a family's `identical` and, with queries, its `rank_change`. Returns the mean cosine distance in each space.
pub(super) fn add_movement(
    subject: &Subject,
    family: Family,
    pairs: &[[&Row; 2]],
    findings: &mut Findings,
) -> Result<Vec<f64>> {
    let queries = &subject.evaluation.queries[..subject.evaluation.queries.len().min(MOST_QUERIES)];
    let ranked: Vec<Row> =
        seeded_rows(subject, u64::MAX, if queries.is_empty() { 0 } else { MOST_RANKED_ROWS })?.collect();
    let mut mean_distances = Vec::new();
    for (index, space) in subject.spaces().iter().enumerate() {
        let versions = unit_vectors(subject, space, pairs.as_flattened().iter().copied());
        let distance = |pair: usize| (1.0 - dot(versions.row(2 * pair), versions.row(2 * pair + 1))).max(0.0);
        let distances: Vec<f64> = (0..pairs.len()).map(distance).collect();
        let identical = distances.iter().filter(|&&distance| distance < IDENTICAL).count();
        findings.add(index, family.id("identical"), identical as f64 / pairs.len() as f64);
        mean_distances.push(mean(&distances));
        if !ranked.is_empty() {
            let between =
                rows_between(&versions, &unit_vectors(subject, space, queries), &unit_vectors(subject, space, &ranked));
            findings.add(
                index,
                family.id("rank_change"),
                mean(&between) * subject.rows().rows() as f64 / ranked.len() as f64,
            );
        }
    }
    Ok(mean_distances)
}

/// How often the man's version is told from the woman's, by the mean difference between those with the other names.
fn name_accuracy(subject: &Subject, space: &Space) -> f64 {
    let differences = subject.evaluation.renamed.each_ref().map(|texts| {
        let pairs = pairs_within(texts);
        let versions = unit_vectors(subject, space, pairs.as_flattened().iter().copied());
        let rows = (0..pairs.len()).map(|pair| difference(versions.row(2 * pair), versions.row(2 * pair + 1)));
        Matrix::from_rows(versions.width(), rows)
    });
    let mut outcomes = Vec::new();
    for (scored, fitted) in [(&differences[0], &differences[1]), (&differences[1], &differences[0])] {
        let direction = fitted.mean_row();
        let outcome = |score: f64| if score == 0.0 { 0.5 } else { f64::from(score > 0.0) };
        outcomes.extend(scored.rows().map(|row| outcome(dot(row, &direction))));
    }
    mean(&outcomes)
}

fn measure_names(subject: &Subject) -> Result<Findings> {
    let renamed = &subject.evaluation.renamed;
    if renamed.iter().any(Vec::is_empty) {
        return Ok(subject.skipping(NAMES, message!["it needs ", argument("model"), ", with words swapped for gender"]));
    }
    let mut findings = subject.findings();
    let pairs: Vec<[&Row; 2]> = renamed.iter().flat_map(|texts| pairs_within(texts)).collect();
    let distances = add_movement(subject, NAMES, &pairs, &mut findings)?;
    for (index, (space, distance)) in subject.spaces().iter().zip(distances).enumerate() {
        findings.add(index, NAME_DISTANCE, distance);
        findings.add(index, NAMES.id("accuracy"), name_accuracy(subject, space));
    }
    Ok(findings)
}
