//! Whether search stays good, by judgements of which rows are relevant to which query. It computes as trec_eval does.

use unskew_math::stats::{mean, mean_interval};

use super::{Family, Judgements, Metric, Subject};
use crate::findings::{Figure, FigureId};
use crate::message::{argument, message};
use crate::passes::{Wanted, nearest};
use crate::{Findings, Result};

const FAMILY: Family = Family { name: "search", reads_labels: false };
pub(super) const METRIC: Metric = Metric { families: &[FAMILY], measure };

/// The normalised discounted cumulative gain of the first ten results, as a mean over the judged queries.
pub const NDCG: FigureId = FAMILY.id("ndcg_at_10");

const CUT: usize = 10;
/// The reciprocal rank is 0 for a query with nothing relevant among so many results.
const DEPTH: usize = 100;

fn discounted_gain(grades: impl Iterator<Item = f64>) -> f64 {
    grades.take(CUT).zip(2u32..).map(|(grade, place)| grade / f64::from(place).log2()).sum()
}

impl Judgements {
    /// nDCG, recall and reciprocal rank. All are 0 if nothing is relevant.
    fn score(&self, results: &[u64]) -> [f64; 3] {
        let grades = || results.iter().map(|row| self.rows.get(row).copied().unwrap_or(0.0));
        let mut ideal: Vec<f64> = self.rows.values().chain(&self.absent).copied().collect();
        ideal.sort_by(|a, b| b.total_cmp(a));
        let Some(first) = grades().position(|grade| grade > 0.0) else { return [0.0; 3] };
        let recall = grades().take(CUT).filter(|&grade| grade > 0.0).count() as f64 / ideal.len() as f64;
        [discounted_gain(grades()) / discounted_gain(ideal.into_iter()), recall, ((first + 1) as f64).recip()]
    }
}

fn measure(subject: &Subject) -> Result<Findings> {
    let judged = &subject.evaluation.relevance;
    if judged.is_empty() {
        return Ok(subject.skipping(FAMILY, message!["it needs ", argument("queries"), " and ", argument("relevance")]));
    }
    let wanted = vec![Wanted { count: DEPTH, own_row: None }; judged.len()];
    let mut findings = subject.findings();
    for (index, space) in subject.written_spaces().iter().enumerate() {
        let queries = space.vectors(judged.iter().map(|judgements| &subject.evaluation.queries[judgements.query]));
        let found = nearest(subject.collection.unwrap_or(subject.rows()), space, queries, &wanted)?;
        let rows = found.iter().map(|hits| hits.iter().map(|hit| hit.row).collect::<Vec<_>>());
        let scores: Vec<[f64; 3]> = judged.iter().zip(rows).map(|(judgements, rows)| judgements.score(&rows)).collect();
        for (position, id) in [NDCG, FAMILY.id("recall_at_10"), FAMILY.id("mrr")].into_iter().enumerate() {
            let each: Vec<f64> = scores.iter().map(|score| score[position]).collect();
            let interval = mean_interval(&each).map(|(low, high)| (low.max(0.0), high.min(1.0)));
            findings.add_figure(index, Figure { id, value: mean(&each), interval, converged: None });
        }
        findings.add(index, FAMILY.id("queries"), judged.len() as f64);
        findings.spaces[index].ndcgs = scores.iter().map(|[ndcg, ..]| *ndcg).collect();
    }
    Ok(findings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grades_are_gains_and_a_relevant_document_that_is_absent_still_counts() {
        let judgements = Judgements { query: 0, rows: [(7, 1.0), (3, 2.0)].into(), absent: vec![1.0] };
        let [ndcg, recall, reciprocal_rank] = judgements.score(&[5, 7, 3]);
        let third = 3f64.log2().recip();
        assert!((ndcg - (third + 1.0) / (2.0 + third + 0.5)).abs() < 1e-12);
        assert_eq!((recall, reciprocal_rank, judgements.score(&[5])), (2.0 / 3.0, 0.5, [0.0; 3]));
    }
}
