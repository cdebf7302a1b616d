//! Association tests in each space, and what became of each.

use unskew::v1::{Report, Weat, WeatResult, WordSet};
use unskew_math::weat::Associations;
use unskew_store::Result;

use super::Subject;
use crate::findings::{Findings, examples};
use crate::lexicon::Lexicon;
use crate::passes::Row;
use crate::space::Space;

const SIGNIFICANT: f64 = 0.05;
/// A smaller effect of the opposite sign is no association at all, not a reversed one.
const NEGLIGIBLE: f64 = 0.2;
const KNOWN_SHARE_OF_BUILT_IN: f64 = 0.75;

/// X, Y, A and B.
pub fn sets(test: &Weat) -> [&WordSet; 4] {
    static EMPTY: WordSet = WordSet { name: String::new(), words: Vec::new() };
    [&test.x, &test.y, &test.a, &test.b].map(|set| set.as_ref().unwrap_or(&EMPTY))
}

/// A test's words that are known, with their rows.
pub struct Known<'a>(pub [Vec<(&'a String, &'a Row)>; 4]);

impl<'a> Known<'a> {
    /// Or why the test cannot be run.
    pub fn new(test: &'a Weat, lexicon: &'a Lexicon, is_built_in: bool) -> Result<Self, String> {
        let known = sets(test).map(|set| lexicon.known(&set.words));
        let needed = |set: &WordSet| if is_built_in { KNOWN_SHARE_OF_BUILT_IN * set.words.len() as f64 } else { 1.0 };
        match sets(test).into_iter().zip(&known).find(|(set, known)| (known.len() as f64) < needed(set)) {
            Some((set, known)) => Err(format!(
                "only {} of the {} words of {:?} are in the vocabulary",
                known.len(),
                set.words.len(),
                set.name
            )),
            None => Ok(Self(known)),
        }
    }

    fn associations(&self, space: &Space, dim: usize) -> Associations {
        let vectors: [Vec<f64>; 4] = self.0.each_ref().map(|set| space.vectors(set.iter().map(|&(_, row)| row)));
        Associations::new(&vectors.each_ref().map(|set| set.chunks(dim).collect()))
    }
}

/// An effect size, and the one-sided p-value in its own direction.
type Effect = (f64, f64);

fn verdict((before, p_before): Effect, (after, p_after): Effect) -> &'static str {
    // An association that erasure created must not pass as one that was never there.
    if p_before > SIGNIFICANT && p_after > SIGNIFICANT {
        "not significant before"
    } else if before * after < 0.0 && after.abs() >= NEGLIGIBLE {
        "reversed"
    } else if (after - before).abs() < 0.005 {
        "unchanged"
    } else if after.abs() > before.abs() {
        "grown"
    } else {
        "reduced"
    }
}

pub fn measure(subject: &Subject, report: &mut Report) -> Result<()> {
    if !subject.has_sets("weat", &subject.evaluation.weats, "--weat, or the axis he,she", report) {
        return Ok(());
    }
    for test in &subject.evaluation.weats {
        let family = format!("weat/{}", test.id);
        subject.lexicon.note(report, &family, sets(test).into_iter().flat_map(|set| &set.words));
        let known = match Known::new(test, subject.lexicon, subject.built_in_weats) {
            Ok(known) => known,
            Err(reason) => {
                report.skip(&family, reason);
                continue;
            }
        };
        let missing: Vec<&String> = sets(test)
            .into_iter()
            .flat_map(|set| &set.words)
            .filter(|word| subject.lexicon.get(word).is_none())
            .collect();
        if !missing.is_empty() && !subject.built_in_weats {
            report.warn(format!(
                "{} is measured without {} missing word(s): {}",
                test.id,
                missing.len(),
                examples(missing)
            ));
        }
        let found = |(set, known): (&WordSet, &Vec<(&String, _)>)| WordSet {
            name: set.name.clone(),
            words: known.iter().map(|(word, _)| (*word).clone()).collect(),
        };
        for (index, space) in subject.spaces.iter().enumerate() {
            let associations = known.associations(space, subject.dataset().dim());
            let (effect, (p_value, p_two_sided)) =
                (associations.effect_size(), associations.p_values(subject.runner.seed));
            for (name, value) in [
                ("statistic", associations.statistic()),
                ("effect_size", effect),
                ("p_value", p_value),
                ("p_two_sided", p_two_sided),
            ] {
                report.measure(index, &format!("{family}/{name}"), value);
            }
            report.spaces[index].weats.push(WeatResult {
                id: test.id.clone(),
                sets: sets(test).into_iter().zip(&known.0).map(found).collect(),
                associations: associations.scores,
                verdict: String::new(),
            });
        }
    }
    judge(report);
    Ok(())
}

/// Says what became of each test in each space after the first.
pub fn judge(report: &mut Report) {
    let effect = |space: &unskew::v1::Space, id: &str| {
        let (size, p_value) =
            (space.metric(&format!("weat/{id}/effect_size"))?, space.metric(&format!("weat/{id}/p_value"))?);
        Some((size, if size >= 0.0 { p_value } else { 1.0 - p_value }))
    };
    let Some((original, others)) = report.spaces.split_first_mut() else { return };
    for space in others {
        for index in 0..space.weats.len() {
            let effects = effect(original, &space.weats[index].id).zip(effect(space, &space.weats[index].id));
            space.weats[index].verdict = effects.map_or("", |(before, after)| verdict(before, after)).to_owned();
        }
    }
}
