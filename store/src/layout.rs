//! The shape of a table: which columns are the vector, which is the token, and how rows map to and from it.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, FixedSizeListArray, LargeListArray, ListArray, RecordBatch, StringArray};
use arrow_buffer::OffsetBuffer;
use arrow_ipc::convert::IpcSchemaEncoder;
use arrow_ipc::writer::DictionaryTracker;
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::formats::json_lines;
use crate::rows::wrong_count;
use crate::{Error, Place, Result, Rows, quoted};

/// The type of a vector's values in a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Number {
    F16,
    Bf16,
    F32,
    F64,
}

impl Number {
    pub fn name(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    pub(crate) fn size(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    pub(crate) fn of(data_type: &DataType) -> Option<Self> {
        match data_type {
            DataType::Float16 => Some(Self::F16),
            DataType::Float32 => Some(Self::F32),
            DataType::Float64 => Some(Self::F64),
            _ => None,
        }
    }

    pub(crate) fn arrow(self) -> DataType {
        match self {
            Self::F16 => DataType::Float16,
            Self::Bf16 | Self::F32 => DataType::Float32,
            Self::F64 => DataType::Float64,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    #[serde(serialize_with = "serialize_schema", deserialize_with = "deserialize_schema")]
    pub(crate) schema: SchemaRef,
    /// Positions in `schema`: one column of lists, or a column for each dimension.
    pub(crate) vector: Vec<usize>,
    /// A position in [`Rows::others`].
    pub(crate) token: Option<usize>,
    /// Whether the first other column holds the rows' numbers in the source.
    gathered: bool,
    /// Whether the tokens are words, and not ids or sentences.
    pub words: bool,
    pub dim: usize,
    pub number: Number,
}

pub(crate) fn list_item(data_type: &DataType) -> Option<&FieldRef> {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

pub(crate) fn embedding_field(dim: usize, number: Number) -> Field {
    Field::new_fixed_size_list("embedding", Field::new_list_field(number.arrow(), true), dim as i32, true)
}

impl Layout {
    /// `vector` and `token` are positions in `schema`.
    pub(crate) fn new(schema: SchemaRef, vector: Vec<usize>, token: Option<usize>, dim: usize, number: Number) -> Self {
        let token = token.map(|token| token - vector.iter().filter(|&&column| column < token).count());
        Self { schema, vector, token, gathered: false, words: token.is_some(), dim, number }
    }

    /// These columns, and then `embedding`.
    pub fn native(mut others: Vec<Field>, token: Option<usize>, dim: usize, number: Number) -> Self {
        let vector = vec![others.len()];
        others.push(embedding_field(dim, number));
        Self::new(Arc::new(Schema::new(others)), vector, token, dim, number)
    }

    /// `token` and `embedding`.
    pub fn of_words(dim: usize, number: Number) -> Self {
        Self::native(vec![Field::new("token", DataType::Utf8, true)], Some(0), dim, number)
    }

    /// A table of texts, and then `embedding`.
    pub fn of_texts(others: Vec<Field>, text: usize, dim: usize, number: Number) -> Self {
        Self { words: false, ..Self::native(others, Some(text), dim, number) }
    }

    /// For rows gathered from a source: their numbers there, then `others`.
    pub fn gathered(others: Vec<Field>, dim: usize) -> Self {
        let fields = [Field::new("row", DataType::UInt64, false)].into_iter().chain(others).collect();
        Self { gathered: true, ..Self::native(fields, None, dim, Number::F32) }
    }

    /// The layout of this part and another together, or what differs between them.
    pub(crate) fn joined(&self, other: &Self, null_fits_any: bool) -> Result<Self, String> {
        let (fields, other_fields) = (self.schema.fields(), other.schema.fields());
        if self.dim != other.dim || fields.len() != other_fields.len() {
            return Err(if self.dim == other.dim { "number of columns" } else { "dimension" }.to_owned());
        }
        let join = |(own, other): (&FieldRef, &FieldRef)| match (own.data_type(), other.data_type()) {
            (a, b) if own.name() == other.name() && (a.equals_datatype(b) || null_fits_any && b.is_null()) => {
                Ok(own.clone())
            }
            (DataType::Null, _) if own.name() == other.name() && null_fits_any => Ok(other.clone()),
            _ => Err(format!("column {}", quoted(other.name()))),
        };
        let fields = fields.iter().zip(other_fields).map(join).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { schema: Arc::new(Schema::new_with_metadata(fields, self.schema.metadata().clone())), ..self.clone() })
    }

    /// Whether it was made by [`Self::gathered`].
    pub fn is_gathered(&self) -> bool {
        self.gathered
    }

    pub fn has_tokens(&self) -> bool {
        self.token.is_some()
    }

    pub(crate) fn is_spread(&self) -> bool {
        list_item(self.schema.field(self.vector[0]).data_type()).is_none()
    }

    /// For each column of the schema, its position in the vector's columns if it is one of them.
    pub(crate) fn dimensions(&self) -> Vec<Option<usize>> {
        let mut dimensions = vec![None; self.schema.fields().len()];
        self.vector.iter().enumerate().for_each(|(dimension, &column)| dimensions[column] = Some(dimension));
        dimensions
    }

    /// The fields of [`Rows::others`].
    pub fn other_fields(&self) -> Vec<&Field> {
        let fields = self.schema.fields().iter().zip(self.dimensions());
        fields.filter(|(_, dimension)| dimension.is_none()).map(|(field, _)| field.as_ref()).collect()
    }

    /// The position of a column in [`Rows::others`].
    pub fn other(&self, name: &str) -> Result<usize> {
        find_column(&self.other_fields(), name)
    }

    /// Any other column as text.
    pub fn text(&self, rows: &Rows, other: usize) -> Result<StringArray> {
        column_text(self.other_fields()[other], &rows.others[other])
    }

    /// Sets what follows from the other columns: the tokens and the row numbers.
    pub(crate) fn with_names(&self, mut rows: Rows) -> Result<Rows> {
        rows.tokens = self.token.map(|token| self.text(&rows, token)).transpose()?;
        rows.numbers = self.gathered.then(|| rows.others[0].as_primitive::<UInt64Type>().values().clone());
        Ok(rows)
    }

    /// Checks and takes apart a batch that starts at `first_row` of its file.
    pub(crate) fn split(&self, columns: &[ArrayRef], first_row: u64) -> Result<Rows> {
        let others = columns.iter().zip(self.dimensions()).filter(|(_, dimension)| dimension.is_none());
        let others: Vec<ArrayRef> = others.map(|(column, _)| column.clone()).collect();
        let vector: Vec<&ArrayRef> = self.vector.iter().map(|&column| &columns[column]).collect();
        let floats = if self.is_spread() { interleave(&vector, self.number) } else { flatten(vector[0], self.dim) };
        match floats {
            Ok(floats) => self.with_names(Rows::from_floats(self.dim, &floats, others))?.check_finite(first_row),
            Err((index, error)) => {
                let rows = self.with_names(Rows::new(self.dim, Vec::new(), others))?;
                Err(rows.blame(index, error).at(Place::Row(first_row + index as u64 + 1)))
            }
        }
    }

    /// Puts rows together in this layout.
    pub(crate) fn join(&self, rows: &Rows) -> Result<RecordBatch> {
        let floats = rows.floats(self.number);
        let mut others = rows.others.iter();
        let mut columns: Vec<ArrayRef> = Vec::new();
        for (field, dimension) in self.schema.fields().iter().zip(self.dimensions()) {
            let (lengths, floats) = (std::iter::repeat_n(self.dim, rows.len()), floats.clone());
            let column: ArrayRef = match (dimension, field.data_type().clone()) {
                (None, _) => others.next().ok_or_else(|| Error::system("a shard lacks a column"))?.clone(),
                (_, DataType::FixedSizeList(item, size)) => {
                    Arc::new(FixedSizeListArray::try_new(item, size, floats, None)?)
                }
                (_, DataType::List(item)) => {
                    Arc::new(ListArray::try_new(item, OffsetBuffer::from_lengths(lengths), floats, None)?)
                }
                (_, DataType::LargeList(item)) => {
                    Arc::new(LargeListArray::try_new(item, OffsetBuffer::from_lengths(lengths), floats, None)?)
                }
                (Some(dimension), _) => {
                    let positions = (0..rows.len()).map(|row| (row * self.dim + dimension) as u64);
                    arrow_select::take::take(&floats, &arrow_array::UInt64Array::from_iter_values(positions), None)?
                }
            };
            columns.push(arrow_cast::cast(&column, field.data_type())?);
        }
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}

/// The position of a column, by its exact name or else in any letter case.
pub(crate) fn find_column(fields: &[&Field], name: &str) -> Result<usize> {
    let exact = fields.iter().position(|field| field.name() == name);
    exact.or_else(|| fields.iter().position(|field| field.name().trim().eq_ignore_ascii_case(name))).ok_or_else(|| {
        let names: Vec<String> = fields.iter().take(20).map(|field| quoted(field.name())).collect();
        Error::input(format!("there is no column {}", quoted(name)))
            .fix(format!("the columns are [{}]", names.join(", ")))
    })
}

pub(crate) fn column_text(field: &Field, column: &ArrayRef) -> Result<StringArray> {
    let unreadable = |_| Error::input(format!("the column {} cannot be read as text", quoted(field.name())));
    let text = arrow_cast::cast(column, &DataType::Utf8).map_err(unreadable)?.as_string::<i32>().clone();
    Ok(if json_lines::is_raw(field) {
        text.iter().map(|cell| cell.and_then(json_lines::plain_text)).collect()
    } else if field.data_type().is_floating() {
        // pandas stores a missing number as NaN.
        text.iter().map(|cell| cell.filter(|&cell| cell != "NaN")).collect()
    } else {
        text
    })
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

fn serialize_schema<S: Serializer>(schema: &SchemaRef, serializer: S) -> Result<S::Ok, S::Error> {
    let mut dictionaries = DictionaryTracker::new(false);
    let encoded = IpcSchemaEncoder::new().with_dictionary_tracker(&mut dictionaries).schema_to_fb(schema);
    serializer.serialize_bytes(encoded.finished_data())
}

fn deserialize_schema<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SchemaRef, D::Error> {
    let bytes = bytes::Bytes::deserialize(deserializer)?;
    let schema = arrow_ipc::root_as_schema(&bytes).map_err(serde::de::Error::custom)?;
    Ok(Arc::new(arrow_ipc::convert::fb_to_schema(schema)))
}
