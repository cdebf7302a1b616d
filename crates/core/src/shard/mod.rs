//! Some rows, as a pass sees them.

mod labels;

use std::{borrow::Cow, ops::Range};

use half::{bf16, f16};
use serde::{Deserialize, Serialize};
use unskew_math::vector::Real;

pub use self::labels::{Cell, Label, NO_TASK, NO_UNIT, PendingShard, ShardLabels};

/// What a row of a tokenizer's vocabulary is. In any other source every row is a word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RowKind {
    /// A whole word, or a row that is not a token.
    Word,
    /// Part of a word, a number or punctuation: rewritten, but never labelled by an axis.
    Piece,
    /// Special, unused or padding: never labelled and never rewritten.
    Frozen,
}

/// The type that values are written in, where that loses some of an f32.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Precision {
    /// IEEE half precision.
    F16,
    /// bfloat16.
    Bf16,
    /// f32 or wider.
    #[default]
    Full,
}

impl Precision {
    /// The name of the type.
    pub fn name(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::Full => "f32",
        }
    }

    /// Makes values what they would be after being written and read back.
    pub fn round<T: Real>(self, values: &mut [T]) {
        let nearest: fn(f32) -> f32 = match self {
            Self::F16 => |value| f16::from_f32(value).to_f32(),
            Self::Bf16 => |value| bf16::from_f32(value).to_f32(),
            Self::Full => return,
        };
        for value in values {
            *value = T::nearest(nearest((*value).into() as f32).into());
        }
    }
}

/// The tokens of a shard's rows, by position.
pub trait RowNames {
    /// `None` if the source has no tokens.
    fn token(&self, index: usize) -> Option<&str>;
    /// What the row is.
    fn kind(&self, index: usize) -> RowKind;
}

/// The numbers that a shard's rows have in their source, counted from 0.
#[derive(Debug, Clone, Copy)]
pub enum RowNumbers<'a> {
    /// They run on from this one.
    From(u64),
    /// The rows were gathered from here and there.
    Listed(&'a [u64]),
}

/// The labels of a gathered shard, whose rows are sorted by group and then by class. Empty in any other shard.
#[derive(Debug, Clone, Copy, Default)]
pub struct LabelColumns<'a> {
    /// Each row's class.
    pub classes: &'a [u32],
    /// Each row's number, if the attribute is one.
    pub values: &'a [f64],
    /// Each row's group.
    pub groups: &'a [u32],
    /// Each row's task, or [`crate::labels::NO_TASK`].
    pub tasks: &'a [u32],
    /// A hash of each row's unit, or [`crate::labels::NO_UNIT`].
    pub units: &'a [u64],
}

/// Some rows that are computed on together.
#[derive(Clone, Copy)]
pub struct Shard<'a> {
    /// The length of a vector.
    pub dim: usize,
    /// The vectors, end to end.
    pub values: &'a [f32],
    /// Where the rows are in their source.
    pub numbers: RowNumbers<'a>,
    /// With `None`, every row is a word with no token.
    pub names: Option<&'a dyn RowNames>,
    /// The rows' labels, if they were gathered.
    pub labels: LabelColumns<'a>,
}

impl<'a> Shard<'a> {
    pub(crate) fn len(&self) -> usize {
        self.values.len() / self.dim
    }

    #[inline]
    pub(crate) fn vector(&self, index: usize) -> &'a [f32] {
        &self.values[index * self.dim..][..self.dim]
    }

    pub(crate) fn vectors(&self, range: Range<usize>) -> &'a [f32] {
        &self.values[range.start * self.dim..range.end * self.dim]
    }

    #[inline]
    pub(crate) fn number(&self, index: usize) -> u64 {
        match self.numbers {
            RowNumbers::From(first) => first + index as u64,
            RowNumbers::Listed(numbers) => numbers[index],
        }
    }

    #[inline]
    pub(crate) fn kind(&self, index: usize) -> RowKind {
        self.names.map_or(RowKind::Word, |names| names.kind(index))
    }

    /// What a user calls the row: its token, or its number if the source has no tokens.
    pub(crate) fn name(&self, index: usize) -> Cow<'a, str> {
        let token = self.names.and_then(|names| names.token(index));
        token.map_or_else(|| self.number(index).to_string().into(), Cow::from)
    }

    pub(crate) fn row(&self, index: usize, with_vector: bool) -> Row {
        let vector = if with_vector { self.vector(index).to_vec() } else { Vec::new() };
        Row { number: self.number(index), name: self.name(index).into_owned(), kind: self.kind(index), vector }
    }
}

/// One row of a source, as it was read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Row {
    /// Its place in the source, counted from 0.
    pub number: u64,
    /// Its token, or else its number.
    pub name: String,
    /// What it is.
    pub kind: RowKind,
    /// Empty if it was fetched without one.
    #[serde(with = "unskew_math::packed")]
    pub vector: Vec<f32>,
}

impl Row {
    /// The number of a row that is not in the source.
    pub const OUTSIDE: u64 = u64::MAX;

    /// A vector from elsewhere, such as a query.
    pub fn outside(name: String, vector: Vec<f32>) -> Self {
        Self { number: Self::OUTSIDE, name, kind: RowKind::Word, vector }
    }
}
