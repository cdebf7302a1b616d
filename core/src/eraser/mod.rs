//! A fitted eraser: its space, where it came from, and what was noticed on the way.

mod file;

use serde::{Deserialize, Serialize};
use unskew_math::vector::Real;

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
}

/// What was learnt while fitting.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct FitSummary {
    /// INLP's rounds.
    pub rounds: Vec<Round>,
    /// How central each class's median and mean are.
    pub depths: Vec<Depth>,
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
