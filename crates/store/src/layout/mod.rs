//! The shape of a table: which columns are the vector, and which is the token.

mod batch;
mod column;
mod nest;
pub(crate) mod partition;
pub(crate) mod schema_bytes;
mod unify;

use std::{borrow::Cow, sync::Arc};

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

pub(crate) use self::batch::{first_length, vector_texts};
pub use self::column::ColumnRef;
pub(crate) use self::column::{find_column, find_path, text_at, with_class_names};
pub(crate) use self::nest::{blanked, reach, with_leaves};
use crate::{DecodedRows, Number, path::Path};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    #[serde(with = "schema_bytes")]
    pub(crate) schema: SchemaRef,
    /// Positions in `schema`: one column of lists or of their text, or a column for each dimension.
    pub(crate) vector: Vec<usize>,
    /// Where a file has the vector, if that is inside another column. Here it is the last column, and the other has a
    /// null in its place.
    pub(crate) nest: Option<ColumnRef>,
    /// A position in [`DecodedRows::others`].
    pub(crate) token: Option<usize>,
    /// Where the token is inside that column.
    pub(crate) token_path: Path,
    /// Whether the first other column holds the rows' numbers in the source.
    pub(crate) gathered: bool,
    /// How many of the other columns, at their end, come from the names of folders and are not in the files.
    pub(crate) partition_columns: usize,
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

pub(crate) fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        other => other.is_string(),
    }
}

pub(crate) fn embedding_field(dim: usize, number: Number) -> Field {
    Field::new_fixed_size_list("embedding", Field::new_list_field(number.arrow(), true), dim as i32, true)
}

impl Layout {
    /// `vector` and `token` are positions in `schema`.
    pub(crate) fn new(schema: SchemaRef, vector: Vec<usize>, token: Option<usize>, dim: usize, number: Number) -> Self {
        let token = token.map(|token| token - vector.iter().filter(|&&column| column < token).count());
        let words = token.is_some();
        Self {
            schema,
            vector,
            nest: None,
            token,
            token_path: Path::default(),
            gathered: false,
            partition_columns: 0,
            words,
            dim,
            number,
        }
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

    /// The same, with other types for its columns.
    pub(crate) fn with_schema(&self, schema: SchemaRef) -> Self {
        Self { schema, ..self.clone() }
    }

    /// The same, with each field changed.
    pub(crate) fn with_fields(&self, change: impl Fn(&Field) -> Field) -> Self {
        let fields: Vec<Field> = self.schema.fields().iter().map(|field| change(field)).collect();
        self.with_schema(Arc::new(Schema::new_with_metadata(fields, self.schema.metadata().clone())))
    }

    /// The layout of the part of a folder that these rows are from.
    pub(crate) fn of(&self, rows: &DecodedRows) -> Cow<'_, Self> {
        rows.schema.clone().map_or(Cow::Borrowed(self), |own| Cow::Owned(self.with_schema(own)))
    }

    pub fn has_tokens(&self) -> bool {
        self.token.is_some()
    }

    /// The name of the column that has the tokens, or of the field inside it.
    pub fn token_name(&self) -> Option<String> {
        let column = self.other_fields()[self.token?].name().clone();
        Some(self.token_path.0.last().cloned().unwrap_or(column))
    }

    pub(crate) fn vector_field(&self) -> &Field {
        self.schema.field(self.vector[0])
    }

    /// The columns of a file that have the vector in them.
    pub(crate) fn vector_roots(&self) -> Vec<usize> {
        self.nest.as_ref().map_or_else(|| self.vector.clone(), |nest| vec![nest.position])
    }

    pub(crate) fn is_spread(&self) -> bool {
        self.vector_field().data_type().is_floating()
    }

    /// Whether each vector is one string, such as `[0.5,1.0]`.
    pub(crate) fn is_vector_text(&self) -> bool {
        is_text(self.vector_field().data_type())
    }

    /// For each column of the schema, its position in the vector's columns if it is one of them.
    pub(crate) fn dimensions(&self) -> Vec<Option<usize>> {
        let mut dimensions = vec![None; self.schema.fields().len()];
        for (dimension, &column) in self.vector.iter().enumerate() {
            dimensions[column] = Some(dimension);
        }
        dimensions
    }

    /// The fields of [`DecodedRows::others`].
    pub fn other_fields(&self) -> Vec<&Field> {
        let fields = self.schema.fields().iter().zip(self.dimensions());
        fields.filter(|(_, dimension)| dimension.is_none()).map(|(field, _)| field.as_ref()).collect()
    }
}
