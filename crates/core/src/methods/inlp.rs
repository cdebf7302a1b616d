//! Iterative Nullspace Projection (Ravfogel, Elazar, Gonen, Twiton and Goldberg 2020).

use unskew_math::columns::Scaler;
use unskew_math::stats::chance_ceiling;
use unskew_math::vector::{dot, norm, unit};
use unskew_math::{Matrix, Projection, basis};

use super::{Fitted, Fitting, Recipe, Round, Setting, centres, pooling};
use crate::exec::Dataset;
use crate::labels::{Labelled, Split};
use crate::linear::{Contrast, Solution, Svm, probe_tally, probe_tally_by_task};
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
    /// Within a task value the classes are uneven, and a classifier with no intercept would take the value's mean for one.
    has_intercept: bool,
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
        let has_intercept = labelled.census.within_task;
        Ok(Self { svm, stack: none.clone(), removed: none, has_intercept, first_length: None, scales, converged: true })
    }

    /// Fits and removes one more round's directions, unless they have faded to noise.
    pub fn advance(&mut self) -> Result<bool> {
        let Solution { weights, converged } = self.svm.fit(&self.removed, self.has_intercept)?;
        self.converged &= converged;
        let directions: Vec<&[f64]> = weights.rows().map(|row| &row[..self.removed.width()]).collect();
        let longest = directions.iter().copied().map(norm).fold(0.0, f64::max);
        if longest <= FADED * *self.first_length.get_or_insert(longest) {
            return Ok(false);
        }
        for direction in directions {
            self.stack.push(&unit(direction));
        }
        self.removed = self.scales.cleared(basis(&self.stack)?);
        Ok(true)
    }

    pub fn eraser(&self) -> Projection {
        Projection { left: self.removed.clone(), right: self.removed.clone(), center: vec![0.0; self.removed.width()] }
    }
}

/// A probe of rows without their task value's mean. A task that goes with the attribute gives it away, so a probe of
/// the rows as they are would reach chance only when the task was gone too.
struct TaskProbe<'a> {
    svm: Svm<'a>,
    classes: usize,
    validation: &'a Dataset<'a>,
    /// Of the validation rows.
    mean: Vec<f64>,
}

impl<'a> TaskProbe<'a> {
    fn new(pooled: &'a Labelled<'a>) -> Result<Self> {
        let classes = pooled.census.classes.len();
        let validation = pooled.rows(pooled.dev_or_train());
        let mean = validation.run(Sums::original(By::Class))?.mean(pooled.dim());
        Ok(Self { svm: Svm::probe(&pooled.train, Space::default(), classes)?, classes, validation, mean })
    }

    /// `None` if no task value has every class.
    fn is_at_chance(&self, removed: &Matrix) -> Result<Option<bool>> {
        // The boundary goes through the mean: the fitted intercept would favour the commonest class.
        let dim = self.mean.len();
        let centred = |row: &[f64]| [&row[..dim], &[-dot(&row[..dim], &self.mean)]].concat();
        let weights = Matrix::from_rows(dim + 1, self.svm.fit(removed, true)?.weights.rows().map(centred));
        let estimate = probe_tally_by_task(self.validation, &weights)?.accuracy_within_tasks(self.classes);
        Ok(estimate.map(|estimate| estimate.value <= (self.classes as f64).recip() + 2.0 * estimate.variance.sqrt()))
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
    let classes = labelled.census.classes.len();
    let probe =
        (has_curve || asked.is_none()).then(|| Svm::probe(&labelled.train, Space::default(), classes)).transpose()?;
    let validation = labelled.dev_or_train();
    let chance = chance_ceiling(labelled.census.counts(validation).majority(), labelled.rows(validation).rows());
    let pooled = (asked.is_none() && labelled.census.within_task).then(|| pooling::pooled(labelled)).transpose()?;
    let pooled = pooled.as_ref().or((asked.is_none() && fitting.is_task_pooled).then_some(labelled));
    let task_probe = pooled.map(TaskProbe::new).transpose()?;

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
        let within_task = match &task_probe {
            Some(probe) => probe.is_at_chance(&rounds.removed)?,
            None => None,
        };
        let probe = probe.as_ref().filter(|_| has_curve || within_task.is_none());
        let solution = probe.map(|probe| probe.fit(&rounds.removed, true)).transpose()?;
        let accuracy_on = |split| -> Result<Option<f64>> {
            let Some(solution) = &solution else { return Ok(None) };
            Ok(Some(probe_tally(labelled.rows(split), &Space::default(), &solution.weights)?.total().accuracy()))
        };
        let accuracy = if has_curve { accuracy_on(Split::Test)? } else { None };
        fitted.summary.rounds.push(Round { rank: rank as u32, accuracy });
        let is_done = match within_task {
            Some(is_at_chance) => is_at_chance,
            None => asked.is_none() && accuracy_on(validation)?.is_some_and(|accuracy| accuracy <= chance),
        };
        if is_done {
            return Ok(fitted.remark(format!("it stopped after {round} round(s), when a probe was at chance")));
        }
    }
    if asked.is_none() {
        let done = fitted.summary.rounds.len();
        fitted.summary.notes.warn(format!("inlp stopped after {done} round(s), before a probe was at chance"));
    }
    Ok(fitted)
}
