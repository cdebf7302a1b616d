//! A fitted eraser: its space, and where it came from.

mod file;
mod tensors;

use serde::{Deserialize, Serialize};
use unskew_math::Matrix;
use unskew_math::vector::{Real, cast, dot, has_unit_length, norm};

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
    /// What the user calls the attributes, if they have names.
    pub attributes: Vec<String>,
    /// What the user calls the task, if the classes were contrasted within one. It is empty if that has no name.
    pub within_task: Option<String>,
    /// The sentence model whose vectors it was fitted on, if that is known.
    pub model: Option<ModelId>,
    /// The first attribute's classes.
    pub classes: Vec<String>,
    /// How many rounds INLP ran.
    pub rounds: u32,
    /// The seed of the fit.
    pub seed: u64,
    /// A warning that an earlier release stored with it.
    pub caveat: Option<String>,
    /// Whether an earlier release fitted it on a model's vectors before the model scales them to length 1.
    pub is_before_unit_length: bool,
    /// What it promises.
    pub properties: Properties,
}

/// A sentence model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelId {
    /// A hash of its weights, which is the same for any copy of them. Empty for a model behind an endpoint.
    pub fingerprint: String,
    /// Its name on the hub or at its endpoint, or that of its folder.
    pub name: String,
}

/// What an eraser promises, which metrics and advice depend on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Properties {
    /// Whether the classes were contrasted within each group.
    pub by_group: bool,
    /// Whether it removes whatever the classes differ in, and not only what similar rows do.
    pub contrasts_all_rows: bool,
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
    /// How many rows [`Self::check_rows`] looks at.
    pub const CHECKED_ROWS: usize = 2000;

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

    /// The same map, with a record of the model that it is for.
    #[doc(hidden)]
    pub fn for_model(mut self, model: ModelId) -> Self {
        self.origin.model = Some(model);
        self
    }

    /// Erases vectors that lie end to end, on this thread. [`crate::Session::apply`] uses several.
    pub fn apply<T: Real>(&self, values: &[T]) -> Result<Vec<T>> {
        self.check_rows(values)?;
        let mut erased = vec![T::default(); values.len()];
        self.space.write(values, &mut erased, self.dim);
        Ok(erased)
    }

    /// Whether [`Self::check_rows`] looks at the values.
    pub fn can_refuse_rows(&self) -> bool {
        self.origin.is_before_unit_length || self.space.transport().is_some()
    }

    /// Fails unless these are whole vectors, or if the first of them show that it would give a wrong result.
    pub fn check_rows<T: Real>(&self, values: &[T]) -> Result<()> {
        check_length(values.len(), self.dim)?;
        if !self.can_refuse_rows() {
            return Ok(());
        }
        let first = values.chunks_exact(self.dim).take(Self::CHECKED_ROWS).filter(|row| norm(row) > 0.0);
        let rows = Matrix::from_rows(self.dim, first.map(cast::<T, f64>));
        if self.origin.is_before_unit_length && rows.height() > 0 && rows.rows().all(has_unit_length) {
            let problem = "the eraser is for a model's vectors before its Normalize module, and would not erase these unit vectors";
            return Err(Error::input(problem).fix("fold it into the model, or fit a new eraser"));
        } else if self.has_transported(&rows) {
            let problem = "these rows were erased before, and a transport would move them again";
            return Err(Error::input(problem).fix("apply it to the original rows"));
        }
        Ok(())
    }

    /// Whether it is a transport, and the rows have nothing left in the directions that it removes.
    fn has_transported(&self, rows: &Matrix) -> bool {
        /// Fewer values could be as small by chance.
        const FEWEST_AMOUNTS: usize = 16;
        /// Erased rows keep only rounding, at most that of bf16.
        const ROUNDING: f64 = 0.02;
        let Some(projection) = self.space.transport().and(self.space.affine()) else { return false };
        let amounts = rows.dots(&projection.right);
        let mean_square = |matrix: &Matrix| dot(matrix.values(), matrix.values()) / matrix.values().len() as f64;
        amounts.values().len() >= FEWEST_AMOUNTS && mean_square(&amounts) < ROUNDING.powi(2) * mean_square(rows)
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
