//! Whether cosines still follow people's judgements of similarity.

use unskew::v1::{Report, SimilaritySet};
use unskew_math::stats::spearman;
use unskew_math::vector::cosine;
use unskew_store::Result;

use super::Subject;
use crate::findings::Findings;
use crate::lexicon::Lexicon;
use crate::passes::Row;

pub fn words(set: &SimilaritySet) -> impl Iterator<Item = &String> {
    set.pairs.iter().flat_map(|pair| [&pair.word1, &pair.word2])
}

/// The pairs with both words known, and their scores.
pub fn known<'a>(set: &SimilaritySet, lexicon: &'a Lexicon) -> (Vec<[&'a Row; 2]>, Vec<f64>) {
    set.pairs
        .iter()
        .filter_map(|pair| Some(([lexicon.get(&pair.word1)?, lexicon.get(&pair.word2)?], pair.score)))
        .unzip()
}

pub fn measure(subject: &Subject, report: &mut Report) -> Result<()> {
    subject.has_sets("similarity", &subject.evaluation.similarities, "--similarity", report);
    let dim = subject.dataset().dim();
    for set in &subject.evaluation.similarities {
        let family = format!("similarity/{}", set.name);
        subject.lexicon.note(report, &family, words(set));
        let (pairs, scores) = known(set, subject.lexicon);
        if pairs.len() < 2 {
            report.skip(&family, "fewer than two pairs have both words in the vocabulary");
            continue;
        }
        for (index, space) in subject.spaces.iter().enumerate() {
            let vectors: Vec<f64> = space.vectors(pairs.iter().flatten().copied());
            let cosines: Vec<f64> =
                vectors.chunks(2 * dim).map(|pair| tie_safe(cosine(&pair[..dim], &pair[dim..]))).collect();
            report.measure(index, &format!("{family}/spearman"), spearman(&cosines, &scores).unwrap_or(f64::NAN));
            report.measure(index, &format!("{family}/pairs"), pairs.len() as f64);
        }
    }
    Ok(())
}

/// Cosines that differ only by rounding, such as those of words with themselves, must tie.
fn tie_safe(cosine: f64) -> f64 {
    (cosine * 1e12).round()
}
