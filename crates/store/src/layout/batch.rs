//! From a file's columns to rows, and back.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, FixedSizeListArray, Float32Array, RecordBatch, StringArray, UInt64Array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::{ColumnRef, Layout, is_text, list_item, nest};
use crate::{DecodedRows, Error, Number, Place, Result, numbers, raw, rows::wrong_count};

impl Layout {
    /// The schema of a file in this layout.
    pub(crate) fn stored_schema(&self) -> SchemaRef {
        let Some(ColumnRef { position, path }) = &self.nest else { return self.schema.clone() };
        let mut fields: Vec<Field> = self.other_fields().into_iter().cloned().collect();
        fields[*position] = nest::with_member(&fields[*position], &path.0, self.vector_field());
        Arc::new(Schema::new_with_metadata(fields, self.schema.metadata().clone()))
    }

    /// Checks and takes apart a batch that starts at `first_row` of its file.
    pub(crate) fn split(&self, stored: &[ArrayRef], first_row: u64) -> Result<DecodedRows> {
        let mut columns = stored.to_vec();
        let mut sparse = None;
        if let Some(ColumnRef { position, path }) = &self.nest {
            sparse = nest::first_sparse(&stored[*position], &path.0);
            columns.push(nest::reach(&stored[*position], &path.0)?);
            columns[*position] = nest::with_values(&stored[*position], self.schema.field(*position), &path.0, None)?;
        }
        let others = columns.iter().zip(self.dimensions()).filter(|(_, dimension)| dimension.is_none());
        let others: Vec<ArrayRef> = others.map(|(column, _)| column.clone()).collect();
        let vector: Vec<&ArrayRef> = self.vector.iter().map(|&column| &columns[column]).collect();
        let floats = match sparse {
            Some(index) => {
                let fix = "make the vectors dense, as Spark's vector_to_array does";
                Err((index, Error::input("the vector is sparse").fix(fix)))
            }
            None if self.is_spread() => interleave(&vector, self.number),
            None if self.is_vector_text() => parse(&raw::as_written(self.vector_field(), vector[0])?, self.dim),
            None => flatten(vector[0], self.dim),
        };
        match floats {
            Ok(floats) => {
                self.with_tokens(DecodedRows::from_floats(self.dim, &floats, others))?.check_finite(first_row)
            }
            Err((index, error)) => {
                let rows = self.with_tokens(DecodedRows::new(self.dim, Vec::new(), others))?;
                Err(rows.blame(index, error).at(Place::Row(first_row + index as u64 + 1)))
            }
        }
    }

    /// Puts rows together as a file in this layout has them. Their other columns must be of its types.
    pub(crate) fn join(&self, rows: &DecodedRows) -> Result<RecordBatch> {
        let floats = rows.floats(self.number);
        let mut others = rows.others.iter();
        let mut columns: Vec<ArrayRef> = Vec::new();
        for (field, dimension) in self.schema.fields().iter().zip(self.dimensions()) {
            let column: ArrayRef = match (dimension, list_item(field.data_type())) {
                (None, _) => others.next().ok_or_else(|| Error::system("a shard lacks a column"))?.clone(),
                (_, Some(item)) => {
                    Arc::new(FixedSizeListArray::try_new(item.clone(), self.dim as i32, floats.clone(), None)?)
                }
                _ if is_text(field.data_type()) => Arc::new(vector_texts(rows, 0..rows.len())),
                (Some(dimension), _) => {
                    let positions = (0..rows.len()).map(|row| (row * self.dim + dimension) as u64);
                    arrow_select::take::take(&floats, &UInt64Array::from_iter_values(positions), None)?
                }
            };
            columns.push(arrow_cast::cast(&column, field.data_type())?);
        }
        let schema = self.stored_schema();
        if let Some(ColumnRef { position, path }) = &self.nest {
            let vectors = columns.pop();
            columns[*position] =
                nest::with_values(&columns[*position], schema.field(*position), &path.0, vectors.as_ref())?;
        }
        Ok(RecordBatch::try_new(schema, columns)?)
    }
}

/// Each vector as a string, as pgvector writes it.
pub fn vector_texts(rows: &DecodedRows, indices: std::ops::Range<usize>) -> StringArray {
    let mut texts = StringBuilder::new();
    for index in indices {
        let mut values = Vec::new();
        numbers::write_vector(&mut values, rows, index, b",");
        texts.append_value(format!("[{}]", String::from_utf8_lossy(&values)));
    }
    texts.finish()
}

/// The length of the first vector of a column of lists or of their text.
pub fn first_length(column: &ArrayRef) -> Result<usize> {
    if column.is_empty() || column.is_null(0) {
        return Err(null("the vector").at(Place::Row(1)));
    }
    Ok(match column.data_type() {
        DataType::List(_) => column.as_list::<i32>().value(0).len(),
        DataType::LargeList(_) => column.as_list::<i64>().value(0).len(),
        DataType::FixedSizeList(_, size) => *size as usize,
        _ => numbers::list_length(arrow_cast::cast(column, &DataType::Utf8)?.as_string::<i32>().value(0).as_bytes()),
    })
}

fn parse(texts: &StringArray, dim: usize) -> Floats {
    let mut values = Vec::new();
    for (index, text) in texts.iter().enumerate() {
        let text = text.ok_or_else(|| (index, null("the vector")))?;
        numbers::push_vector(text.as_bytes(), dim, &mut values).map_err(|error| (index, error))?;
    }
    Ok(Arc::new(Float32Array::from(values)))
}

/// The vectors' values as one array, or the index of a bad row and what is wrong with it.
type Floats = Result<ArrayRef, (usize, Error)>;

fn first_null(array: &dyn Array) -> Option<usize> {
    array.nulls().filter(|nulls| nulls.null_count() > 0)?.iter().position(|valid| !valid)
}

fn null(what: &str) -> Error {
    Error::input(format!("{what} is null")).fix("drop or fill the row")
}

fn flatten(lists: &ArrayRef, dim: usize) -> Floats {
    if let Some(index) = first_null(lists) {
        return Err((index, null("the vector")));
    }
    let (values, starts): (&ArrayRef, Vec<usize>) = if let Some(lists) = lists.as_list_opt::<i32>() {
        (lists.values(), lists.offsets().iter().map(|&start| start as usize).collect())
    } else if let Some(lists) = lists.as_list_opt::<i64>() {
        (lists.values(), lists.offsets().iter().map(|&start| start as usize).collect())
    } else {
        let lists = lists.as_fixed_size_list();
        (lists.values(), (0..=lists.len()).map(|row| row * lists.value_length() as usize).collect())
    };
    if let Some(index) = starts.windows(2).position(|pair| pair[1] - pair[0] != dim) {
        return Err((index, wrong_count(starts[index + 1] - starts[index], dim)));
    }
    let values = values.slice(starts[0], lists.len() * dim);
    first_null(&values).map_or(Ok(values), |at| Err((at / dim, null("a value"))))
}

fn interleave(columns: &[&ArrayRef], number: Number) -> Floats {
    if let Some(index) = columns.iter().filter_map(|column| first_null(column)).min() {
        return Err((index, null("a value")));
    }
    let mut values = vec![0.0; columns.len() * columns[0].len()];
    for (dimension, column) in columns.iter().enumerate() {
        let wide = arrow_cast::cast(column, &DataType::Float64).map_err(|error| (0, error.into()))?;
        let slots = values.iter_mut().skip(dimension).step_by(columns.len());
        slots.zip(wide.as_primitive::<Float64Type>().values()).for_each(|(slot, &value)| *slot = value);
    }
    Ok(match number {
        Number::F64 => Arc::new(arrow_array::Float64Array::from(values)),
        _ => Arc::new(arrow_array::Float32Array::from_iter_values(values.into_iter().map(|value| value as f32))),
    })
}
