//! Iterative Nullspace Projection (Ravfogel, Elazar, Gonen, Twiton and Goldberg 2020).

use unskew_math::columns::Scaler;
use unskew_math::stats::chance_ceiling;
use unskew_math::vector::{norm, unit};
use unskew_math::{Matrix, Projection, basis};

use super::{Fitted, Fitting, Recipe, Round, Setting, centres};
use crate::labels::{Labelled, Split};
use crate::linear::{Contrast, Solution, Svm, probe_tally};
use crate::passes::{By, Scales, Sums};
use crate::transform::{erased_nothing, too_many_directions};
use crate::{Result, Space, Transform};

pub(super) const RECIPE: Recipe =
    Recipe { reads_dev: true, can_pool: |_| true, settings: &[ROUNDS], ..Recipe::named("inlp") };

const ROUNDS: Setting = Setting {
    name: "rounds",
    help: "exactly this many rounds",
    default: "until a probe is at chance, 35 at most",
    least: 1.0,
    most: 1000.0,
    is_whole: true,
};
const MOST_ROUNDS: u32 = 35;
/// Weights shrink geometrically, and below this share of the first round's they are rounding noise.
const FADED: f64 = 1e-6;

/// The state between rounds.
pub(crate) struct Rounds<'a> {
    svm: Svm<'a>,
    /// Every direction so far, at unit length.
    stack: Matrix,
    /// An orthonormal basis of the stack: rebuilt each round, since multiplied projections drift.
    pub removed: Matrix,
    first_length: Option<f64>,
    scales: Scales,
    /// Whether every round's classifiers did.
    converged: bool,
}

impl<'a> Rounds<'a> {
    pub fn new(labelled: &'a Labelled<'a>) -> Result<Self> {
        let by_group = labelled.census.has_groups();
        let contrast = |(group, classes)| Contrast { group: by_group.then_some(group), classes };
        let contrasts: Vec<Contrast> = labelled.census.contrasts().into_iter().map(contrast).collect();
        let scales = Scales::of(&labelled.train)?;
        // A constant column would serve as an intercept, and removing a direction with one in it removes nothing.
        let hiding = (!scales.dead.is_empty()).then(|| Transform::Scale(Scaler::hiding(&scales.dead, labelled.dim())));
        let svm = Svm::new(&labelled.train, Space { transforms: hiding.into_iter().collect() }, &contrasts)?;
        let none = Matrix::zeros(0, labelled.dim());
        Ok(Self { svm, stack: none.clone(), removed: none, first_length: None, scales, converged: true })
    }

    /// Fits and removes one more round's directions, unless they have faded to noise.
    pub fn advance(&mut self) -> Result<bool> {
        let Solution { weights, converged } = self.svm.fit(&self.removed, false)?;
        self.converged &= converged;
        let longest = weights.rows().map(norm).fold(0.0, f64::max);
        if longest <= FADED * *self.first_length.get_or_insert(longest) {
            return Ok(false);
        }
        for row in weights.rows() {
            self.stack.push(&unit(&row[..self.removed.width()]));
        }
        self.removed = self.scales.cleared(basis(&self.stack)?);
        Ok(true)
    }

    pub fn eraser(&self) -> Projection {
        Projection { left: self.removed.clone(), right: self.removed.clone(), center: vec![0.0; self.removed.width()] }
    }
}

pub(super) fn fit(fitting: &Fitting, asked: Option<u32>) -> Result<Fitted> {
    let labelled = fitting.labelled()?;
    centres::check_groups(labelled)?;
    let dim = labelled.dim();
    let totals = labelled.train.run(Sums::original(By::GroupAndClass))?;
    let differences = centres::differences(&totals.means(), totals.rms_length(), dim);
    if differences.height() == 0 {
        return Err(erased_nothing());
    }
    centres::check_span(&differences)?;
    let has_curve = fitting.with_diagnostics && labelled.has(Split::Test);
    let needs_probe = has_curve || asked.is_none();
    let classes = labelled.census.classes.len();
    let probe = needs_probe.then(|| Svm::probe(&labelled.train, Space::default(), classes)).transpose()?;
    let validation = labelled.dev_or_train();
    let chance = chance_ceiling(labelled.census.counts(validation).majority(), labelled.rows(validation).rows());

    let mut rounds = Rounds::new(labelled)?;
    let mut fitted = Fitted::new(rounds.eraser(), &rounds.scales);
    for round in 1..=asked.unwrap_or(MOST_ROUNDS) {
        if !rounds.advance()? {
            let done = round - 1;
            return Ok(fitted.remark(format!(
                "it stopped after {done} round(s), when the classifiers had faded to rounding noise"
            )));
        }
        let rank = rounds.removed.height();
        if rank >= dim && (asked.is_some() || round == 1) {
            return Err(too_many_directions(rank, dim));
        } else if rank >= dim {
            break;
        }
        fitted.space = rounds.eraser().into();
        if !rounds.converged {
            let warning = "a classifier of inlp stopped before it converged, so its direction is not the best";
            fitted.summary.notes.warn(warning);
        }
        let solution = probe.as_ref().map(|probe| probe.fit(&rounds.removed, true)).transpose()?;
        let accuracy_on = |split| -> Result<Option<f64>> {
            let Some(solution) = &solution else { return Ok(None) };
            Ok(Some(probe_tally(labelled.rows(split), &Space::default(), &solution.weights)?.total().accuracy()))
        };
        let accuracy = if has_curve { accuracy_on(Split::Test)? } else { None };
        fitted.summary.rounds.push(Round { rank: rank as u32, accuracy });
        if asked.is_none() && accuracy_on(validation)?.is_some_and(|accuracy| accuracy <= chance) {
            return Ok(fitted.remark(format!("it stopped after {round} round(s), when a probe was at chance")));
        }
    }
    if asked.is_none() {
        let done = fitted.summary.rounds.len();
        fitted.summary.notes.warn(format!("inlp stopped after {done} round(s), before a probe was at chance"));
    }
    Ok(fitted)
}
