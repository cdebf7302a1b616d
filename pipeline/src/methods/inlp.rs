//! Iterative Nullspace Projection (Ravfogel, Elazar, Gonen, Twiton and Goldberg 2020).

use unskew::v1::{EraserSummary, Report, Round};
use unskew_math::stats::chance_ceiling;
use unskew_math::vector::{norm, unit};
use unskew_math::{Eraser, Matrix, basis};
use unskew_store::Result;

use super::{Fitting, erased_nothing, too_many_directions};
use crate::algebra;
use crate::exec::Runner;
use crate::findings::Findings;
use crate::labels::Labelled;
use crate::linear::{Svm, probe_accuracy};
use crate::passes::{By, Sums};
use crate::space::Space;

const MOST_ROUNDS: u32 = 35;
/// Weights shrink geometrically, and below this share of the first round's they are rounding noise.
const FADED: f64 = 1e-6;

/// The state between rounds.
pub struct Rounds<'a> {
    svm: Svm<'a>,
    /// Every direction so far, at unit length.
    stack: Matrix,
    /// An orthonormal basis of the stack: rebuilt each round, since multiplied projections drift.
    pub removed: Matrix,
    first_length: Option<f64>,
}

impl<'a> Rounds<'a> {
    pub fn new(runner: &'a Runner, labelled: &'a Labelled) -> Result<Self> {
        let by_group = labelled.groups.len() > 1;
        let contrasts: Vec<_> =
            labelled.contrasts().into_iter().map(|(group, classes)| (by_group.then_some(group), classes)).collect();
        let none = Matrix::zeros(0, labelled.dim());
        Ok(Self {
            svm: Svm::new(runner, &labelled.train.rows, Space::default(), &contrasts)?,
            stack: none.clone(),
            removed: none,
            first_length: None,
        })
    }

    /// Fits and removes one more round's directions, unless they have faded to noise.
    pub fn advance(&mut self) -> Result<bool> {
        let (weights, dim) = (self.svm.fit(&self.removed, false)?, self.stack.width());
        let longest = weights.rows().map(norm).fold(0.0, f64::max);
        if longest <= FADED * *self.first_length.get_or_insert(longest) {
            return Ok(false);
        }
        weights.rows().for_each(|weights| self.stack.push(&unit(&weights[..dim])));
        self.removed = basis(&self.stack).map_err(algebra)?;
        Ok(true)
    }

    pub fn eraser(&self) -> Eraser {
        Eraser { left: self.removed.clone(), right: self.removed.clone(), center: vec![0.0; self.removed.width()] }
    }
}

pub fn fit(fitting: &Fitting, summary: &mut EraserSummary, report: &mut Report) -> Result<Space> {
    let (runner, labelled, asked) = (fitting.runner, fitting.labelled()?, fitting.job.rounds);
    let (train, dim, original) = (&labelled.train.rows, labelled.dim(), Space::default());
    if !super::centres::means_differ(&runner.run(train, Sums::original(By::GroupAndClass))?, dim) {
        return Err(erased_nothing());
    }
    let mut rounds = Rounds::new(runner, labelled)?;
    let has_curve = fitting.with_metrics && !labelled.test.is_empty();
    let probe = (has_curve || asked == 0)
        .then(|| Svm::probe(runner, train, Space::default(), labelled.classes.len()))
        .transpose()?;
    let judge = if labelled.dev.is_empty() { &labelled.train } else { &labelled.dev };
    let mut eraser = rounds.eraser();
    for round in 1..=if asked == 0 { MOST_ROUNDS } else { asked } {
        if !rounds.advance()? {
            summary.notes.push(format!(
                "it stopped after {} round(s), when the classifiers had faded to rounding noise",
                round - 1
            ));
            return Ok(eraser.into());
        }
        if rounds.removed.height() >= dim {
            if asked > 0 || round == 1 {
                return Err(too_many_directions(rounds.removed.height(), dim));
            }
            break;
        }
        eraser = rounds.eraser();
        let weights = probe.as_ref().map(|probe| probe.fit(&rounds.removed, true)).transpose()?;
        let accuracy_on =
            |rows| weights.as_ref().map(|weights| probe_accuracy(runner, rows, &original, weights)).transpose();
        let accuracy = if has_curve { accuracy_on(&labelled.test.rows)? } else { None };
        summary.rounds.push(Round { rank: eraser.rank() as u32, accuracy });
        let chance = chance_ceiling(judge.majority(), judge.rows.rows());
        if asked == 0 && accuracy_on(&judge.rows)?.is_some_and(|accuracy| accuracy <= chance) {
            summary.notes.push(format!("it stopped after {round} round(s), when a probe was at chance"));
            return Ok(eraser.into());
        }
    }
    if asked == 0 {
        report.warn(format!("inlp stopped after {} round(s), before a probe was at chance", summary.rounds.len()));
    }
    Ok(eraser.into())
}
