//! A decoded shard.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, Float16Array, Float32Array, Float64Array, StringArray};
use arrow_buffer::ScalarBuffer;
use arrow_schema::{DataType, SchemaRef};
use half::{bf16, f16, slice::HalfFloatSliceExt};
use serde::{Deserialize, Serialize};
use unskew_core::RowKind;

use crate::{Error, Number, Object, Place, Result};

/// The Parquet file that some rows are from, and the position there of the first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RowOrigin {
    pub file: Object,
    pub first_row: u64,
}

/// Rows in memory. Clones share the data.
#[derive(Debug, Clone, Default)]
pub struct DecodedRows {
    pub dim: usize,
    /// The vectors, end to end.
    pub values: ScalarBuffer<f32>,
    /// The same in full, if the source is f64.
    pub exact: Option<ScalarBuffer<f64>>,
    /// Every column that is not part of the vector, in the source's order.
    pub others: Vec<ArrayRef>,
    pub(crate) tokens: Option<StringArray>,
    pub(crate) kinds: Option<Arc<[RowKind]>>,
    pub(crate) first_row: u64,
    /// Their own file's, where that differs from their dataset's.
    pub(crate) schema: Option<SchemaRef>,
    pub(crate) origin: Option<RowOrigin>,
}

impl DecodedRows {
    pub fn new(dim: usize, values: impl Into<ScalarBuffer<f32>>, others: Vec<ArrayRef>) -> Self {
        Self { dim, values: values.into(), others, ..Self::default() }
    }

    pub(crate) fn from_exact(dim: usize, exact: ScalarBuffer<f64>, others: Vec<ArrayRef>) -> Self {
        let values: Vec<f32> = exact.iter().map(|&value| value as f32).collect();
        Self { exact: Some(exact), ..Self::new(dim, values, others) }
    }

    /// From the vectors' values as one array of floats.
    pub(crate) fn from_floats(dim: usize, floats: &dyn Array, others: Vec<ArrayRef>) -> Self {
        match floats.data_type() {
            DataType::Float16 => Self::new(dim, floats.as_primitive::<Float16Type>().values().to_f32_vec(), others),
            DataType::Float64 => Self::from_exact(dim, floats.as_primitive::<Float64Type>().values().clone(), others),
            _ => Self::new(dim, floats.as_primitive::<Float32Type>().values().clone(), others),
        }
    }

    /// The vectors' values as one array of floats. Arrow has no bf16, and f32 holds it exactly.
    pub(crate) fn floats(&self, number: Number) -> ArrayRef {
        match (number, &self.exact) {
            (Number::F64, Some(exact)) => Arc::new(Float64Array::new(exact.clone(), None)),
            (Number::F16, _) => {
                let mut narrow = vec![f16::ZERO; self.values.len()];
                narrow.convert_from_f32_slice(&self.values);
                Arc::new(Float16Array::new(narrow.into(), None))
            }
            _ => Arc::new(Float32Array::new(self.values.clone(), None)),
        }
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.dim
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    #[inline]
    pub fn vector(&self, index: usize) -> &[f32] {
        &self.values[index * self.dim..][..self.dim]
    }

    /// The row's number in its dataset, counted from 0.
    #[inline]
    pub fn number(&self, index: usize) -> u64 {
        self.first_row + index as u64
    }

    #[inline]
    pub fn token(&self, index: usize) -> Option<&str> {
        self.tokens.as_ref().filter(|tokens| tokens.is_valid(index)).map(|tokens| tokens.value(index))
    }

    /// What a user calls the row: its token, or its number if the source has no tokens.
    #[inline]
    pub fn name(&self, index: usize) -> std::borrow::Cow<'_, str> {
        match self.tokens {
            Some(_) => self.token(index).unwrap_or_default().into(),
            None => self.number(index).to_string().into(),
        }
    }

    #[inline]
    pub fn kind(&self, index: usize) -> RowKind {
        self.kinds.as_ref().map_or(RowKind::Word, |kinds| kinds[index])
    }

    /// The same rows with other vectors.
    pub fn with_values(&self, values: Vec<f32>) -> Self {
        Self { values: values.into(), exact: None, ..self.clone() }
    }

    pub fn with_exact(&self, exact: Vec<f64>) -> Self {
        let Self { values, exact, .. } = Self::from_exact(self.dim, exact.into(), Vec::new());
        Self { values, exact, ..self.clone() }
    }

    /// The rows as they would be read back after being written as `number`.
    pub fn rounded(&self, number: Number) -> Self {
        match number {
            Number::F16 => self.with_values(self.values.iter().map(|&value| f16::from_f32(value).to_f32()).collect()),
            Number::Bf16 => self.with_values(self.values.iter().map(|&value| bf16::from_f32(value).to_f32()).collect()),
            Number::F32 | Number::F64 => self.clone(),
        }
    }

    /// The index of the first row with a value that is not finite.
    pub(crate) fn first_not_finite(&self) -> Option<usize> {
        // A fold vectorises, where an early exit would not. Only values that are not finite have every bit of the exponent.
        const EXPONENT: i32 = 0x7f80_0000;
        let carry = self
            .values
            .iter()
            .fold(0, |carry, value| carry | (value.to_bits() as i32 & EXPONENT).wrapping_add(1 << 23));
        if carry >= 0 {
            return None;
        }
        self.values.chunks_exact(self.dim).position(|row| row.iter().fold(false, |bad, value| bad | !value.is_finite()))
    }

    /// `first_row` is the position of these rows in their file.
    pub(crate) fn check_finite(self, first_row: u64) -> Result<Self> {
        let Some(index) = self.first_not_finite() else { return Ok(self) };
        let error = not_finite(self.vector(index).iter().any(|value| value.is_nan()));
        Err(self.blame(index, error).at(Place::Row(first_row + index as u64 + 1)))
    }

    /// Adds the row's token to an error.
    pub(crate) fn blame(&self, index: usize, error: Error) -> Error {
        self.token(index).into_iter().fold(error, Error::token)
    }

    pub(crate) fn bytes(&self) -> usize {
        let others = self.others.iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or_default());
        self.values.len() * if self.exact.is_some() { 12 } else { 4 } + others.sum::<usize>()
    }
}

pub(crate) fn not_finite(is_nan: bool) -> Error {
    let problem = if is_nan { "a value is NaN" } else { "a value is infinite, or too large for 32 bits" };
    Error::input(problem).fix("remove the row, or train the vectors again")
}

pub(crate) fn wrong_count(found: usize, dim: usize) -> Error {
    Error::input(format!("wrong number of values: {found}, where the other rows have {dim}"))
        .fix("mend or remove the row")
}
