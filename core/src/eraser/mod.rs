//! A fitted eraser: its space, where it came from, and what was noticed on the way.

mod file;
mod tensors;

use serde::{Deserialize, Serialize};
use unskew_math::Matrix;
use unskew_math::vector::{Real, cast, dot, is_zero};

use crate::findings::Notes;
use crate::{Error, Result, Space};

/// What a method gives.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Eraser {
    /// What it does to rows.
    pub space: Space,
    /// The length of the vectors that it is for.
    pub dim: usize,
    /// What its file records.
    pub origin: Origin,
    /// How the fit went. Empty for an eraser that was read from bytes.
    pub summary: FitSummary,
}

/// What an eraser was fitted by, and on.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Origin {
    /// The method's name.
    pub method: String,
    /// Of the train rows, or of the source for a method without labels.
    pub fingerprint: String,
    /// The classes' names.
    pub classes: Vec<String>,
    /// How many rounds INLP ran.
    pub rounds: u32,
    /// The seed of the fit.
    pub seed: u64,
    /// What the stored form leaves undone, if the space has transforms that cannot be stored.
    pub caveat: Option<String>,
    /// Whether it is for a model's vectors as they are before the model scales them to length 1.
    pub is_before_unit_length: bool,
}

/// What was learnt while fitting.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct FitSummary {
    /// INLP's rounds.
    pub rounds: Vec<Round>,
    /// How central each class's median and mean are.
    pub depths: Vec<Depth>,
    /// How many directions it was asked to remove beyond the means, if it is a method that can.
    pub extra_rank: Option<u32>,
    /// Anything else to know about the eraser.
    pub remarks: Vec<String>,
    /// Warnings, and the words that were not found.
    pub notes: Notes,
    /// Whether the train rows' class means should now be equal.
    pub equalises_means: bool,
    /// Whether the classes were contrasted within each group.
    pub by_group: bool,
    /// Whether labels went into it.
    pub reads_labels: bool,
    /// Whether it is only a control, and was not meant to remove the attribute.
    pub is_control: bool,
}

/// The state after one INLP round.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Round {
    /// Directions removed so far.
    pub rank: u32,
    /// The test accuracy of a linear probe fitted on the train rows, if diagnostics were asked for.
    pub accuracy: Option<f64>,
}

/// Upper bounds on Tukey depth in one class.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Depth {
    /// The class, after its group if there are groups.
    pub class: String,
    /// The depth of its median.
    pub median: f64,
    /// The depth of its mean.
    pub mean: f64,
}

impl Eraser {
    /// Erases vectors that lie end to end, on this thread. [`crate::Session::apply`] uses several.
    pub fn apply<T: Real>(&self, values: &[T]) -> Result<Vec<T>> {
        self.check_length(values.len())?;
        let mut erased = vec![T::default(); values.len()];
        self.space.write(values, &mut erased, self.dim, 0);
        Ok(erased)
    }

    /// A warning if it is a transport, and some vectors show that they have been through it.
    pub fn repeat_warning(&self, values: &[f32]) -> Option<&'static str> {
        let projection = self.space.affine().filter(|_| self.space.transport().is_some())?;
        let rows = Matrix::from_rows(
            self.dim,
            values.chunks_exact(self.dim).filter(|row| !is_zero(row)).map(cast::<f32, f64>),
        );
        let amounts = rows.dots(&projection.right);
        let mean_square = |matrix: &Matrix| dot(matrix.values(), matrix.values()) / matrix.values().len() as f64;
        // Erased rows keep only rounding there, at most that of bf16. One or two values could be as small by chance.
        let ratio: f64 = if amounts.values().len() >= 4 { 0.02 } else { 1e-4 };
        (mean_square(&amounts) < ratio.powi(2) * mean_square(&rows)).then_some(
            "these rows have nothing left in the directions that this eraser removes, so they were erased before. A \
             transport is not idempotent, and moves them again: apply it to the original rows",
        )
    }

    /// Fails unless it is for vectors of this length.
    pub fn check_dim(&self, dim: usize) -> Result<()> {
        if dim == self.dim {
            return Ok(());
        }
        Err(Error::remediable(
            format!("the eraser is for vectors of {} dimensions, and the source's have {dim}", self.dim),
            "use one that was fitted on the same model's vectors",
        ))
    }

    pub(crate) fn check_length(&self, values: usize) -> Result<()> {
        if values.is_multiple_of(self.dim) {
            return Ok(());
        }
        Err(Error::input(format!("{values} values are not whole vectors of {} dimensions", self.dim)))
    }
}
