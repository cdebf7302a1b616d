//! The rows that attackers are fitted and scored on.

use serde::{Deserialize, Serialize};
use unskew_math::draw;

use crate::Result;
use crate::findings::Notes;
use crate::labels::{Labelled, Split};
use crate::metrics::Subject;
use crate::passes::{Sampled, sample_evenly};

/// Of each split. It fixes a figure within about half a point.
const MOST_ROWS: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum FittedOn {
    /// Rows that no eraser has seen.
    Dev,
    /// More rows, though the equal means of the train rows can mislead.
    TrainAndDev,
}

impl FittedOn {
    /// The slower first.
    pub const ALL: [Self; 2] = [Self::TrainAndDev, Self::Dev];
}

/// As they are in the source.
#[derive(Serialize, Deserialize)]
pub(super) struct Samples {
    pub train: Vec<Sampled>,
    pub dev: Vec<Sampled>,
    pub test: Vec<Sampled>,
    pub dim: usize,
    pub seed: u64,
}

impl Samples {
    pub fn of(subject: &Subject, labelled: &Labelled, notes: &mut Notes) -> Result<Self> {
        let sample = |split| sample_evenly(labelled, split, subject.seed, MOST_ROWS);
        let mut dev = sample(Split::Dev)?;
        let mut test = sample(Split::Test)?;
        if dev.is_empty() {
            // An attacker that saw only the train rows would be misled by their equal means, and flatter the eraser.
            let key = |sampled: &Sampled| sampled.label.unit().unwrap_or(sampled.row.number);
            (dev, test) =
                test.into_iter().partition(|sampled| draw(subject.seed, "half", key(sampled)).is_multiple_of(2));
            notes.warn(
                "there are no dev rows, so the attackers are fitted on half of the test rows and scored on the rest",
            );
        }
        Ok(Self { train: sample(Split::Train)?, dev, test, dim: labelled.dim(), seed: subject.seed })
    }

    pub fn fitting(&self, fitted_on: FittedOn) -> Vec<&Sampled> {
        let train = if fitted_on == FittedOn::TrainAndDev { &self.train[..] } else { &[] };
        train.iter().chain(&self.dev).collect()
    }
}
