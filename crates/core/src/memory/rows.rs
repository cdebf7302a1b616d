//! Vectors that the caller owns.

use std::{borrow::Cow, ops::Range};

use unskew_math::vector::{has_unit_length, is_zero};

use crate::{Error, Result, eraser::check_length};

/// Vectors of one length in storage of the caller's own. [`Rows`] is those in memory.
pub trait Vectors: Sync {
    /// How many vectors there are.
    fn count(&self) -> usize;

    /// The length of each.
    fn dim(&self) -> usize;

    /// Some consecutive vectors, end to end. Several threads call it, for single rows and for up to 16 MB.
    fn read(&self, rows: Range<usize>) -> Result<Cow<'_, [f32]>>;

    /// [`Self::read`], but an error unless that gave whole and finite vectors.
    #[doc(hidden)]
    fn read_checked(&self, rows: Range<usize>) -> Result<Cow<'_, [f32]>> {
        let values = self.read(rows.clone())?;
        if values.len() != rows.len() * self.dim() {
            return Err(Error::input(format!("{} values were read for the rows {rows:?}", values.len())));
        }
        check_finite(&values, self.dim(), rows.start).map(|()| values)
    }
}

pub(super) fn check_shape(count: usize, dim: usize) -> Result<()> {
    if count == 0 || dim == 0 {
        Err(Error::input("there are no vectors, or they are empty"))
    } else if dim > Rows::MOST_DIMENSIONS {
        Err(Error::input(format!("the vectors have {dim} dimensions, over the limit of {}", Rows::MOST_DIMENSIONS)))
    } else {
        Ok(())
    }
}

/// Whether every vector that is not zero has length 1.
pub(super) fn have_unit_length(rows: &impl Vectors, proceed: impl Fn() -> Result<()>) -> Result<bool> {
    let step = (1usize << 20).div_ceil(rows.dim());
    for first in (0..rows.count()).step_by(step) {
        proceed()?;
        let values = rows.read_checked(first..rows.count().min(first + step))?;
        if !values.chunks_exact(rows.dim()).all(|row| has_unit_length(row) || is_zero(row)) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn check_finite(values: &[f32], dim: usize, first: usize) -> Result<()> {
    // A fold over a whole row vectorises; an early exit would not.
    let is_bad = |row: &[f32]| row.iter().fold(false, |is_bad, value| is_bad | !value.is_finite());
    let Some(index) = values.chunks_exact(dim).position(is_bad).map(|index| first + index) else { return Ok(()) };
    Err(Error::input(format!(
        "the row at index {index} has a value that is NaN, infinite (inf) or too large for 32 bits"
    ))
    .fix("remove or fill the row"))
}

/// Borrowed vectors of one length, all of whose values are finite.
#[derive(Debug, Clone, Copy)]
pub struct Rows<'a> {
    values: &'a [f32],
    dim: usize,
}

impl<'a> Rows<'a> {
    /// The longest vector that is accepted.
    pub const MOST_DIMENSIONS: usize = 65_536;

    /// `values` are the vectors end to end, each of `dim` values.
    pub fn new(values: &'a [f32], dim: usize) -> Result<Self> {
        check_shape(values.len(), dim)?;
        check_length(values.len(), dim)?;
        check_finite(values, dim, 0).map(|()| Self { values, dim })
    }

    /// How many vectors there are.
    pub fn count(&self) -> usize {
        self.values.len() / self.dim
    }

    /// The length of each.
    pub fn dim(&self) -> usize {
        self.dim
    }
}

impl Vectors for Rows<'_> {
    fn count(&self) -> usize {
        self.count()
    }

    fn dim(&self) -> usize {
        self.dim
    }

    fn read(&self, rows: Range<usize>) -> Result<Cow<'_, [f32]>> {
        let values = self.values.get(rows.start.saturating_mul(self.dim)..rows.end.saturating_mul(self.dim));
        values.map(Cow::from).ok_or_else(|| Error::input(format!("there are no rows {rows:?}")))
    }

    fn read_checked(&self, rows: Range<usize>) -> Result<Cow<'_, [f32]>> {
        self.read(rows)
    }
}
