//! Whether analogies still resolve (Mikolov, Chen, Corrado and Dean 2013).

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew::v1::{AnalogySet, Report};
use unskew_math::analogy::Questions;
use unskew_math::vector::normalize_rows;
use unskew_store::{Result, Rows};

use super::Subject;
use crate::exec::{Context, Fold, Pass};
use crate::findings::Findings;
use crate::passes::{Row, cosine_blocks};
use crate::space::Space;

pub fn words(set: &AnalogySet) -> impl Iterator<Item = &String> {
    set.questions.iter().flat_map(|question| [&question.a, &question.b, &question.c, &question.d])
}

/// Which questions some row answers better than the right word does.
#[derive(Serialize, Deserialize)]
pub struct Challenge {
    space: Space,
    questions: Questions,
}

impl Pass for Challenge {
    const NAME: &'static str = "analogies";
    type Partial = Vec<bool>;

    fn map(&self, rows: &Rows, context: &Context) -> Result<Vec<bool>> {
        let mut beaten = vec![false; self.questions.questions.len()];
        cosine_blocks(&self.space, rows, context.store, 16_384, |block, numbers| {
            self.merge(&mut beaten, self.questions.beaten(block, numbers))
        })?;
        Ok(beaten)
    }
}

impl Fold for Challenge {
    fn merge(&self, total: &mut Vec<bool>, next: Vec<bool>) {
        total.iter_mut().zip(next).for_each(|(total, next)| *total |= next);
    }
}

pub fn measure(subject: &Subject, report: &mut Report) -> Result<()> {
    subject.has_sets("analogy", &subject.evaluation.analogies, "--analogies", report);
    let (lexicon, dim) = (subject.lexicon, subject.dataset().dim());
    for set in &subject.evaluation.analogies {
        let family = format!("analogy/{}", set.name);
        lexicon.note(report, &family, words(set));
        let known = set.questions.iter().filter_map(|asked| {
            Some([lexicon.get(&asked.a)?, lexicon.get(&asked.b)?, lexicon.get(&asked.c)?, lexicon.get(&asked.d)?])
        });
        let known: Vec<[&Row; 4]> = known.collect();
        if known.is_empty() {
            report.skip(&family, "no question has all four words in the vocabulary");
            continue;
        }
        let distinct: BTreeMap<u64, &Row> = known.iter().flatten().map(|&row| (row.number, row)).collect();
        let rows: Vec<u64> = distinct.keys().copied().collect();
        let questions: Vec<[u32; 4]> =
            known.iter().map(|words| words.map(|word| rows.partition_point(|&row| row < word.number) as u32)).collect();
        for (index, space) in subject.spaces.iter().enumerate() {
            let mut words = space.vectors(distinct.values().copied());
            normalize_rows(&mut words, dim);
            let questions = Questions { dim, words, rows: rows.clone(), questions: questions.clone() };
            let beaten = subject.runner.run(subject.dataset(), Challenge { space: space.clone(), questions })?;
            let right = beaten.iter().filter(|&&beaten| !beaten).count();
            report.measure_share(
                index,
                &format!("{family}/accuracy"),
                right as f64 / known.len() as f64,
                known.len() as u64,
            );
            report.measure(index, &format!("{family}/answered"), known.len() as f64);
        }
    }
    Ok(())
}
