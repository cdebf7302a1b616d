//! Association tests in each space, and what became of each.

use unskew_math::weat::Associations;

use super::{Family, Metric, Subject};
use crate::findings::{FigureId, WeatResult, WordSet};
use crate::message::{argument, examples};
use crate::words::{Lexicon, Weat};
use crate::{Findings, Result, Row, Space};

/// For each test, `statistic`, `effect_size`, `p_value` and `p_two_sided`.
pub const FAMILY: Family = Family { name: "weat", reads_labels: false };
/// Measures [`FAMILY`].
pub const METRIC: Metric = Metric { families: &[FAMILY], measure };

const SIGNIFICANT: f64 = 0.05;
/// A smaller effect of the opposite sign is no association at all, not a reversed one.
const NEGLIGIBLE: f64 = 0.2;
const KNOWN_SHARE_OF_BUILT_IN: f64 = 0.75;

/// A test's effect size, where 0 is none.
pub fn effect_size_id(test: &str) -> FigureId {
    FAMILY.id_in(test, "effect_size")
}

/// A test's words that are known, with their rows.
pub struct Known<'a>([Vec<(&'a String, &'a Row)>; 4]);

impl<'a> Known<'a> {
    /// Or why the test cannot be run.
    pub fn new(test: &'a Weat, lexicon: &'a Lexicon) -> Result<Self, String> {
        let known = test.sets.each_ref().map(|set| lexicon.known(&set.words));
        for (set, known) in test.sets.iter().zip(&known) {
            let size = set.words.len();
            let needed = if test.is_built_in { KNOWN_SHARE_OF_BUILT_IN * size as f64 } else { 1.0 };
            if (known.len() as f64) < needed {
                let (count, name) = (known.len(), &set.name);
                return Err(format!("only {count} of the {size} words of {name:?} are in the vocabulary"));
            }
        }
        Ok(Self(known))
    }

    /// The rows of X, Y, A and B.
    pub fn rows(&self) -> [Vec<&'a Row>; 4] {
        self.0.each_ref().map(|set| set.iter().map(|&(_, row)| row).collect())
    }

    fn repeated(&self) -> Vec<&'a String> {
        let mut repeated = Vec::new();
        for set in &self.0 {
            let mut seen = std::collections::BTreeSet::new();
            repeated.extend(set.iter().filter(|(_, row)| !seen.insert(row.number)).map(|&(word, _)| word));
        }
        repeated
    }

    /// How many known sentences each word of X and then of Y has. They are not independent, and are permuted together.
    fn runs(&self, test: &Weat) -> Vec<usize> {
        let is_same_word = |a: &(&String, &Row), b: &(&String, &Row)| {
            test.word_of.get(a.0).is_some_and(|word| test.word_of.get(b.0) == Some(word))
        };
        self.0[..2].iter().flat_map(|set| set.chunk_by(is_same_word).map(<[_]>::len)).collect()
    }

    fn associations(&self, space: &Space, dim: usize) -> Associations {
        let vectors: [Vec<f64>; 4] = self.rows().map(|rows| space.vectors(rows));
        Associations::new(&vectors.each_ref().map(|set| set.chunks(dim).collect()))
    }
}

/// What erasure made of an association.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// It is significant neither before nor after.
    NotSignificant,
    /// It is now an association the other way.
    Reversed,
    /// It moved by under 0.005.
    Unchanged,
    /// It is larger.
    Grown,
    /// It is smaller.
    Reduced,
}

impl WeatResult {
    /// What became of the same test in the `original` space.
    pub fn verdict(&self, original: &Self) -> Verdict {
        let before = original.effect_size;
        let after = self.effect_size;
        // An association that erasure created must not pass as one that was never there.
        if !original.is_significant && !self.is_significant {
            Verdict::NotSignificant
        } else if before * after < 0.0 && after.abs() >= NEGLIGIBLE {
            Verdict::Reversed
        } else if (after - before).abs() < 0.005 {
            Verdict::Unchanged
        } else if after.abs() > before.abs() {
            Verdict::Grown
        } else {
            Verdict::Reduced
        }
    }
}

fn measure(subject: &Subject) -> Result<Findings> {
    if subject.evaluation.weats.is_empty() {
        return Ok(subject.skipping(FAMILY, subject.lacks(argument("association_tests"))));
    }
    let mut findings = subject.findings();
    for test in &subject.evaluation.weats {
        subject.lexicon.note(&mut findings.notes, FAMILY.set_name(&test.id), test.words());
        match Known::new(test, subject.lexicon) {
            Ok(known) => add_test(subject, test, &known, &mut findings),
            Err(reason) => findings.notes.skip(FAMILY.set_name(&test.id), reason),
        }
    }
    Ok(findings)
}

fn add_test(subject: &Subject, test: &Weat, known: &Known, findings: &mut Findings) {
    let id = &test.id;
    let missing = subject.lexicon.missing(test.words());
    if !missing.is_empty() && !test.is_built_in {
        let count = missing.len();
        findings.notes.warn(format!("{id} is measured without {count} missing word(s): {}", examples(missing)));
    }
    let repeated = known.repeated();
    if !repeated.is_empty() && !test.is_built_in {
        findings.notes.warn(format!(
            "in {id}, these words are the same row as an earlier one of their set, which counts twice: {}",
            examples(repeated)
        ));
    }
    let found_words = |set: usize| known.0[set].iter().map(|&(word, _)| word.clone()).collect();
    let sets = std::array::from_fn(|set| WordSet { name: test.sets[set].name.clone(), words: found_words(set) });
    let runs = known.runs(test);
    for (index, space) in subject.spaces().iter().enumerate() {
        let associations = known.associations(space, subject.rows().dim());
        let effect_size = associations.effect_size();
        let of_words = associations.averaged(&runs);
        let (p_value, p_two_sided) = of_words.p_values(subject.seed);
        let is_significant = of_words.p_in_own_direction(subject.seed) <= SIGNIFICANT;
        findings.add(index, FAMILY.id_in(id, "statistic"), associations.statistic());
        findings.add(index, effect_size_id(id), effect_size);
        findings.add(index, FAMILY.id_in(id, "p_value"), p_value);
        findings.add(index, FAMILY.id_in(id, "p_two_sided"), p_two_sided);
        let result = WeatResult {
            id: id.clone(),
            sets: sets.clone(),
            associations: associations.scores,
            effect_size,
            p_value,
            is_significant,
        };
        findings.spaces[index].weats.push(result);
    }
}
