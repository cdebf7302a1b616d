//! A fitted eraser: its space, and where it came from.

mod file;
mod tensors;

use serde::{Deserialize, Serialize};
use unskew_math::Matrix;
use unskew_math::vector::{Real, cast, dot, is_zero};

use crate::{Error, Result, Space};

/// What a method gives. It cannot be changed, and is the same value after it is saved and loaded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Eraser {
    pub(crate) space: Space,
    pub(crate) dim: usize,
    pub(crate) origin: Origin,
}

/// What an eraser was fitted by, and on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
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
    /// What it promises.
    pub properties: Properties,
}

/// What an eraser promises, which metrics and advice depend on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Properties {
    /// Whether the classes were contrasted within each group.
    pub by_group: bool,
    /// Whether the train rows' class means should now be equal.
    pub equalises_means: bool,
    /// How many directions it was asked to remove beyond the means, if it is a method that can.
    pub extra_rank: Option<u32>,
    /// Whether it is only a control, and was not meant to remove the attribute.
    pub is_control: bool,
    /// Whether labels went into it.
    pub reads_labels: bool,
}

fn not_an_eraser(why: impl std::fmt::Display) -> Error {
    Error::input(format!("this is not an eraser ({why})")).fix("give an eraser.safetensors from unskew debias")
}

impl Eraser {
    /// What it does to rows.
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The length of the vectors that it is for.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// What it was fitted by, and on.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The same map, marked as being for a model's vectors before the model scales them to length 1.
    #[doc(hidden)]
    pub fn before_unit_length(mut self, caveat: &str) -> Self {
        self.origin = Origin { is_before_unit_length: true, caveat: Some(caveat.to_owned()), ..self.origin };
        self
    }

    /// Erases vectors that lie end to end, on this thread. [`crate::Session::apply`] uses several.
    pub fn apply<T: Real>(&self, values: &[T]) -> Result<Vec<T>> {
        check_length(values.len(), self.dim)?;
        let mut erased = vec![T::default(); values.len()];
        self.space.write(values, &mut erased, self.dim, 0);
        Ok(erased)
    }

    /// A warning if it is a transport, and some vectors show that they have been through it.
    pub fn repeat_warning(&self, values: &[f32]) -> Option<&'static str> {
        self.space.transport()?;
        let projection = self.space.affine()?;
        let nonzero = values.chunks_exact(self.dim).filter(|row| !is_zero(row));
        let rows = Matrix::from_rows(self.dim, nonzero.map(cast::<f32, f64>));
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
        Err(Error::input(format!("the eraser is for vectors of {} dimensions, and the source's have {dim}", self.dim))
            .fix("use one that was fitted on the same model's vectors"))
    }
}

/// Fails unless so many values are whole vectors of `dim` values.
pub(crate) fn check_length(values: usize, dim: usize) -> Result<()> {
    if values.is_multiple_of(dim) {
        return Ok(());
    }
    Err(Error::input(format!("{values} values are not whole vectors of {dim} dimensions")))
}
