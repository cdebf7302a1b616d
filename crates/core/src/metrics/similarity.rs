//! Whether cosines still follow people's judgements of similarity.

use unskew_math::{stats::spearman, vector::cosine};

use super::{Family, Metric, Subject};
use crate::findings::FigureId;
use crate::message::argument;
use crate::words::{Lexicon, SimilaritySet};
use crate::{Findings, Result, Row};

const FAMILY: Family = Family { name: "similarity", reads_labels: false };
pub(super) const METRIC: Metric = Metric { families: &[FAMILY], measure };

/// The rank correlation of cosines with a set's scores.
pub fn spearman_id(set: &str) -> FigureId {
    FAMILY.id_in(set, "spearman")
}

/// The pairs with both words known, and their scores.
pub(super) fn known<'a>(set: &SimilaritySet, lexicon: &'a Lexicon) -> (Vec<[&'a Row; 2]>, Vec<f64>) {
    set.pairs.iter().filter_map(|([a, b], score)| Some(([lexicon.get(a)?, lexicon.get(b)?], *score))).unzip()
}

fn measure(subject: &Subject) -> Result<Findings> {
    if subject.evaluation.similarities.is_empty() {
        return Ok(subject.skipping(FAMILY, subject.lacks(argument("similarities"))));
    }
    let mut findings = subject.findings();
    let dim = subject.rows().dim();
    for set in &subject.evaluation.similarities {
        let words = set.pairs.iter().flat_map(|(pair, _)| pair);
        subject.lexicon.note(&mut findings.notes, FAMILY.set_name(&set.name), words);
        let (pairs, scores) = known(set, subject.lexicon);
        if pairs.len() < 2 {
            findings.notes.skip(FAMILY.set_name(&set.name), "fewer than two pairs have both words in the vocabulary");
            continue;
        }
        for (index, space) in subject.spaces().iter().enumerate() {
            let vectors: Vec<f64> = space.vectors(pairs.iter().flatten().copied());
            let cosines: Vec<f64> =
                vectors.chunks(2 * dim).map(|pair| tie_safe(cosine(&pair[..dim], &pair[dim..]))).collect();
            findings.add(index, spearman_id(&set.name), spearman(&cosines, &scores).unwrap_or(f64::NAN));
            findings.add(index, FAMILY.id_in(&set.name, "pairs"), pairs.len() as f64);
        }
    }
    Ok(findings)
}

/// Cosines that differ only by rounding, such as those of words with themselves, must tie.
fn tie_safe(cosine: f64) -> f64 {
    (cosine * 1e12).round()
}
