//! Counts a linear classifier's right answers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::{Matrix, logistic};

use crate::exec::{Context, Dataset, OverShards, Pass, register};
use crate::labels::{Cell, NO_TASK};
use crate::{Result, Shard, Space};

/// What a classifier predicts.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Target {
    Classes,
    Tasks,
    /// The position of a row's cell among these, which are sorted.
    Cells(Vec<Cell>),
}

impl Target {
    /// Each row's true answer, or [`NO_TASK`] if it has none.
    pub fn of(&self, shard: &Shard) -> Vec<u32> {
        let answer = |index| match self {
            Self::Classes => shard.labels.classes[index],
            Self::Tasks => shard.labels.tasks[index],
            Self::Cells(cells) => cells.binary_search(&shard.labels.get(index).cell()).map_or(NO_TASK, |at| at as u32),
        };
        (0..shard.len()).map(answer).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Score {
    pub space: Space,
    /// A row for each answer.
    pub weights: Matrix,
    pub target: Target,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Answers {
    pub right: u64,
    pub all: u64,
}

impl Answers {
    pub fn add(&mut self, more: Self) {
        self.right += more.right;
        self.all += more.all;
    }

    pub fn accuracy(self) -> f64 {
        self.right as f64 / self.all as f64
    }

    /// Of the accuracy. One more right answer and one more wrong keep a few rows from seeming certain.
    pub fn variance(self) -> f64 {
        let rows = self.all as f64 + 2.0;
        let share = (self.right as f64 + 1.0) / rows;
        share * (1.0 - share) / rows
    }
}

/// The answers for each true answer and class.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally(BTreeMap<(u32, u32), Answers>);

impl Tally {
    pub fn count(&mut self, truth: u32, class: u32, predicted: u32) {
        self.0.entry((truth, class)).or_default().add(Answers { right: u64::from(predicted == truth), all: 1 });
    }

    pub fn cells(&self) -> impl Iterator<Item = Answers> {
        self.0.values().copied()
    }

    pub fn get(&self, truth: u32, class: u32) -> Option<Answers> {
        self.0.get(&(truth, class)).copied()
    }

    pub fn total(&self) -> Answers {
        Answers { right: self.cells().map(|cell| cell.right).sum(), all: self.cells().map(|cell| cell.all).sum() }
    }
}

register!(OverShards<Score>);

impl Pass for Score {
    const NAME: &'static str = "score";
    type Partial = Tally;

    fn map(&self, shard: &Shard, _: &dyn Context) -> Result<Tally> {
        let truths = self.target.of(shard);
        let predictions = logistic::predict(&self.weights, &self.space.values(shard));
        let mut tally = Tally::default();
        for ((&truth, &class), predicted) in truths.iter().zip(shard.labels.classes).zip(predictions) {
            if truth != NO_TASK {
                tally.count(truth, class, predicted);
            }
        }
        Ok(tally)
    }

    fn merge(&self, total: &mut Tally, next: Tally) {
        for (key, answers) in next.0 {
            total.0.entry(key).or_default().add(answers);
        }
    }
}

/// The answers on `rows` of a one-vs-rest probe, which for two classes has one row of weights.
pub(crate) fn probe_tally(rows: &Dataset, space: &Space, weights: &Matrix) -> Result<Tally> {
    let weights = match weights.height() {
        1 => Matrix::from_rows(weights.width(), [&vec![0.0; weights.width()][..], weights.row(0)]),
        _ => weights.clone(),
    };
    rows.run(Score { space: space.clone(), weights, target: Target::Classes })
}
