//! Vectors that the caller owns.

use crate::{Error, Result};

/// Borrowed vectors of one length, all of whose values are finite.
#[derive(Debug, Clone, Copy)]
pub struct Rows<'a> {
    pub(super) values: &'a [f32],
    pub(super) dim: usize,
}

impl<'a> Rows<'a> {
    /// The longest vector that is accepted.
    pub const MOST_DIMENSIONS: usize = 65_536;

    /// `values` are the vectors end to end, each of `dim` values.
    pub fn new(values: &'a [f32], dim: usize) -> Result<Self> {
        if values.is_empty() || dim == 0 {
            return Err(Error::input("there are no vectors, or they are empty"));
        } else if dim > Self::MOST_DIMENSIONS {
            return Err(Error::input(format!(
                "the vectors have {dim} dimensions, over the limit of {}",
                Self::MOST_DIMENSIONS
            )));
        } else if !values.len().is_multiple_of(dim) {
            return Err(Error::input(format!("{} values are not whole vectors of {dim} dimensions", values.len())));
        }
        // A fold over a whole row vectorises; an early exit would not.
        let is_bad = |row: &[f32]| row.iter().fold(false, |is_bad, value| is_bad | !value.is_finite());
        match values.chunks_exact(dim).position(is_bad) {
            Some(index) => Err(Error::remediable(
                format!("the row at index {index} has a value that is NaN, infinite (inf) or too large for 32 bits"),
                "remove or fill the row",
            )),
            None => Ok(Self { values, dim }),
        }
    }

    /// How many vectors there are.
    pub fn count(&self) -> usize {
        self.values.len() / self.dim
    }

    /// The length of each.
    pub fn dim(&self) -> usize {
        self.dim
    }

    pub(super) fn vector(&self, index: usize) -> &'a [f32] {
        &self.values[index * self.dim..][..self.dim]
    }
}
