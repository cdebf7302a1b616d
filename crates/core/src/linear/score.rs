//! Counts a linear classifier's right answers.

use serde::{Deserialize, Serialize};
use unskew_math::{Matrix, logistic};

use super::Tally;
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
    /// Whether answers are counted by task value and class, and not by true answer and class.
    pub by_task: bool,
}

register!(OverShards<Score>);

impl Pass for Score {
    const NAME: &'static str = "score";
    const HAS_LARGE_PARTIAL: bool = true;
    type Partial = Tally;

    fn map(&self, shard: &Shard, _: &dyn Context) -> Result<Tally> {
        let truths = self.target.of(shard);
        let predictions = logistic::predict(&self.weights, &self.space.values(shard));
        let mut tally = Tally::default();
        for (index, (&truth, predicted)) in truths.iter().zip(predictions).enumerate() {
            if truth != NO_TASK {
                let label = shard.labels.get(index);
                let stratum = (if self.by_task { label.task } else { truth }, label.class);
                tally.count(stratum, label.cluster(shard.vector(index)), predicted == truth);
            }
        }
        Ok(tally)
    }

    fn merge(&self, total: &mut Tally, next: Tally) {
        total.merge(next);
    }
}

/// The answers on `rows` of a one-vs-rest probe, which for two classes has one row of weights.
pub(crate) fn probe_tally(rows: &Dataset, space: &Space, weights: &Matrix) -> Result<Tally> {
    rows.run(Score { space: space.clone(), weights: for_each_class(weights), target: Target::Classes, by_task: false })
}

/// The same for rows as they are, counted by task value and class.
pub(crate) fn probe_tally_by_task(rows: &Dataset, weights: &Matrix) -> Result<Tally> {
    rows.run(Score {
        space: Space::default(),
        weights: for_each_class(weights),
        target: Target::Classes,
        by_task: true,
    })
}

fn for_each_class(weights: &Matrix) -> Matrix {
    match weights.height() {
        1 => Matrix::from_rows(weights.width(), [&vec![0.0; weights.width()][..], weights.row(0)]),
        _ => weights.clone(),
    }
}
