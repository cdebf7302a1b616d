//! The queries whose results are most skewed.

use unskew::v1::{QueryResult, Report};

use crate::summary::{figure, judged, percent};

const SHOWN: usize = 10;

/// One query, in each space.
pub struct QueryRow<'a> {
    pub query: &'a str,
    pub cells: Vec<QueryCell>,
}

#[derive(Default)]
pub struct QueryCell {
    pub skew: String,
    /// The class that is most over-represented, with its share and its expected one.
    pub lean: String,
    pub kept: String,
}

fn cell(report: &Report, result: &QueryResult) -> QueryCell {
    let classes = report.labels.iter().flat_map(|labels| &labels.classes);
    let shares = result.shares.iter().zip(&result.expected_shares).zip(classes);
    let most =
        shares.max_by(|((a, a_expected), _), ((b, b_expected), _)| (*a - *a_expected).total_cmp(&(*b - *b_expected)));
    let lean = most.map(|((&share, &expected), class)| {
        format!("{} {}, for {} expected", percent(share), class.name, percent(expected))
    });
    QueryCell {
        skew: if lean.is_some() { figure(result.skew) } else { String::new() },
        lean: lean.unwrap_or_default(),
        kept: percent(result.kept),
    }
}

/// Worst first: by the largest skew that any method leaves, and then by the fewest results kept.
pub fn worst(report: &Report) -> Vec<QueryRow<'_>> {
    let Some(original) = report.spaces.first() else { return Vec::new() };
    let largest = |query: usize, of: fn(&QueryResult) -> f64| {
        judged(report).iter().filter_map(|space| space.queries.get(query)).map(of).fold(0.0, f64::max)
    };
    let mut ranked: Vec<(f64, f64, usize)> = (0..original.queries.len())
        .map(|query| (largest(query, |result| result.skew), largest(query, |result| 1.0 - result.kept), query))
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1)));
    let row = |&(_, _, query): &(f64, f64, usize)| {
        let results = report.spaces.iter().map(|space| space.queries.get(query));
        let cells = results.map(|result| result.map(|result| cell(report, result)).unwrap_or_default());
        QueryRow { query: &original.queries[query].query, cells: cells.collect() }
    };
    ranked.iter().take(SHOWN).map(row).collect()
}
