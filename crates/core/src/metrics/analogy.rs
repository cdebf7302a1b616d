//! Whether analogies still resolve (Mikolov, Chen, Corrado and Dean 2013).

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::{analogy::Questions, vector::normalize_rows};

use super::{Family, Metric, Subject};
use crate::exec::{Context, OverShards, Pass, register};
use crate::message::argument;
use crate::passes::cosine_blocks;
use crate::{Findings, Result, Row, Shard, Space};

/// For each set, `accuracy` and `answered`.
pub const FAMILY: Family = Family { name: "analogy", reads_labels: false };
/// Measures [`FAMILY`].
pub const METRIC: Metric = Metric { families: &[FAMILY], measure };

/// Which questions some row answers better than the right word does.
#[derive(Serialize, Deserialize)]
struct Challenge {
    space: Space,
    questions: Questions,
}

register!(OverShards<Challenge>);

impl Pass for Challenge {
    const NAME: &'static str = "analogies";
    type Partial = Vec<bool>;

    fn map(&self, shard: &Shard, context: &dyn Context) -> Result<Vec<bool>> {
        let mut beaten = vec![false; self.questions.questions.len()];
        cosine_blocks(&self.space, shard, context, 16_384, |block, numbers| {
            self.merge(&mut beaten, self.questions.beaten(block, numbers))
        })?;
        Ok(beaten)
    }

    fn merge(&self, total: &mut Vec<bool>, next: Vec<bool>) {
        for (total, next) in total.iter_mut().zip(next) {
            *total |= next;
        }
    }
}

fn measure(subject: &Subject) -> Result<Findings> {
    if subject.evaluation.analogies.is_empty() {
        return Ok(subject.skipping(FAMILY, subject.lacks(argument("analogies"))));
    }
    let mut findings = subject.findings();
    let lexicon = subject.lexicon;
    let dim = subject.rows().dim();
    for set in &subject.evaluation.analogies {
        lexicon.note(&mut findings.notes, FAMILY.set_name(&set.name), set.questions.as_flattened());
        let rows_of =
            |[a, b, c, d]: &[String; 4]| Some([lexicon.get(a)?, lexicon.get(b)?, lexicon.get(c)?, lexicon.get(d)?]);
        let known: Vec<[&Row; 4]> = set.questions.iter().filter_map(rows_of).collect();
        if known.is_empty() {
            findings.notes.skip(FAMILY.set_name(&set.name), "no question has all four words in the vocabulary");
            continue;
        }
        let distinct: BTreeMap<u64, &Row> = known.iter().flatten().map(|&row| (row.number, row)).collect();
        let rows: Vec<u64> = distinct.keys().copied().collect();
        let position = |word: &Row| rows.partition_point(|&row| row < word.number) as u32;
        let questions: Vec<[u32; 4]> = known.iter().map(|words| words.map(position)).collect();
        let answered = known.len() as f64;
        for (index, space) in subject.spaces().into_iter().enumerate() {
            let mut words = space.vectors(distinct.values().copied());
            normalize_rows(&mut words, dim);
            let questions = Questions { dim, words, rows: rows.clone(), questions: questions.clone() };
            let beaten = subject.rows().run(Challenge { space, questions })?;
            let right = beaten.iter().filter(|&&beaten| !beaten).count() as f64;
            findings.add_share(index, FAMILY.id_in(&set.name, "accuracy"), right / answered, known.len() as u64);
            findings.add(index, FAMILY.id_in(&set.name, "answered"), answered);
        }
    }
    Ok(findings)
}
