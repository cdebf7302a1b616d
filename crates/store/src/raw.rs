//! Columns of a text format are held as they were written, quotes and all, so that they can be written back untouched.
//! Marks on a field say how to get at the values.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray, cast::AsArray};
use arrow_schema::{DataType, Field};

use crate::delimited::{Escape, unescape_formula};
use crate::{Error, Result, json, quoted};

const EXTENSION: &str = "ARROW:extension:name";
/// Arrow's name for a column of JSON text. A null in it is a key that the row does not have.
const JSON: &str = "arrow.json";
const UUID: &str = "arrow.uuid";
/// Which kind of value a JSON column holds.
const VALUES: &str = "unskew:values";
/// On a column of CSV cells.
const ESCAPE: &str = "unskew:escape";
/// On a column of CSV cells in which an apostrophe before a formula is part of the text.
const VERBATIM: &str = "unskew:verbatim";

/// What the values under one key of JSON have been.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Values {
    #[default]
    Null,
    Boolean,
    Integer,
    /// An integer that a float would round.
    Long,
    Float,
    Text,
    Nested,
}

impl Values {
    const ALL: [Self; 7] =
        [Self::Null, Self::Boolean, Self::Integer, Self::Long, Self::Float, Self::Text, Self::Nested];

    pub fn of(json: &str) -> Self {
        match (json.as_bytes(), json.parse::<i64>()) {
            (b"null", _) => Self::Null,
            (b"true" | b"false", _) => Self::Boolean,
            ([b'[' | b'{', ..], _) => Self::Nested,
            ([b'"', ..], _) => Self::Text,
            (_, Ok(integer)) if integer.unsigned_abs() <= 1 << 53 => Self::Integer,
            (_, Ok(_)) => Self::Long,
            _ if json.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) => Self::Text,
            _ => Self::Float,
        }
    }

    /// The kind that holds both exactly.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Null, only) | (only, Self::Null) => only,
            (Self::Nested, _) | (_, Self::Nested) => Self::Nested,
            (Self::Integer, wider @ (Self::Long | Self::Float))
            | (wider @ (Self::Long | Self::Float), Self::Integer) => wider,
            _ => Self::Text,
        }
    }

    pub fn marked_on(field: &Field) -> Option<Self> {
        let mark = field.metadata().get(VALUES)?;
        Self::ALL.into_iter().find(|values| format!("{values:?}") == *mark)
    }
}

fn marked(mut field: Field, key: &str, value: &str) -> Field {
    field.metadata_mut().insert(key.to_owned(), value.to_owned());
    field
}

pub fn as_json(field: Field) -> Field {
    marked(field, EXTENSION, JSON)
}

pub fn as_uuid(field: Field) -> Field {
    marked(field, EXTENSION, UUID)
}

pub fn json_field(name: &str, values: Values) -> Field {
    marked(as_json(Field::new(name, DataType::Utf8, true)), VALUES, &format!("{values:?}"))
}

pub fn cell_field(name: &str, escape: Escape, verbatim: bool) -> Field {
    let field = marked(Field::new(name, DataType::Utf8, true), ESCAPE, &format!("{escape:?}"));
    if verbatim { marked(field, VERBATIM, "") } else { field }
}

/// Whether it is a column of CSV cells in which `'=1+1` stands for `=1+1`.
pub fn has_escaped_formulas(field: &Field) -> bool {
    escape(field).is_some() && !field.metadata().contains_key(VERBATIM)
}

pub fn is_json(field: &Field) -> bool {
    field.data_type().is_string() && field.extension_type_name() == Some(JSON)
}

pub fn is_uuid(field: &Field) -> bool {
    *field.data_type() == DataType::FixedSizeBinary(16) && field.extension_type_name() == Some(UUID)
}

/// How its cells are quoted, if it is a column of CSV cells.
pub fn escape(field: &Field) -> Option<Escape> {
    let mark = field.metadata().get(ESCAPE)?;
    [Escape::Doubled, Escape::Backslash, Escape::Unquoted].into_iter().find(|escape| format!("{escape:?}") == *mark)
}

/// A column cast to text, with nothing taken off.
pub fn as_written(field: &Field, column: &ArrayRef) -> Result<StringArray> {
    let unreadable = |_| Error::input(format!("the column {} cannot be read as text", quoted(field.name())));
    Ok(arrow_cast::cast(column, &DataType::Utf8).map_err(unreadable)?.as_string::<i32>().clone())
}

/// A column's values as text.
pub fn text(field: &Field, column: &ArrayRef) -> Result<StringArray> {
    let cells = unquoted(field, column)?;
    if has_escaped_formulas(field) && cells.value_data().contains(&b'\'') {
        return Ok(cells.iter().map(|cell| cell.map(unescape_formula)).collect());
    }
    Ok(cells)
}

/// The same as [`text`], except that a CSV cell keeps the apostrophe before a formula.
pub fn unquoted(field: &Field, column: &ArrayRef) -> Result<StringArray> {
    if let Some(ids) = column.as_fixed_size_binary_opt().filter(|_| is_uuid(field)) {
        return Ok(ids.iter().map(|id| Some(uuid::Uuid::from_slice(id?).ok()?.to_string())).collect());
    }
    let written = as_written(field, column)?;
    Ok(match escape(field) {
        Some(escape) if written.value_data().contains(&b'"') => {
            written.iter().map(|cell| Some(escape.unquoted(cell?))).collect()
        }
        _ if is_json(field) => written.iter().map(|cell| json::plain_text(cell?)).collect(),
        // pandas stores a missing number as NaN.
        _ if field.data_type().is_floating() => written.iter().map(|cell| cell.filter(|&cell| cell != "NaN")).collect(),
        _ => written,
    })
}

/// The field as a format with types holds it.
pub fn typed_field(field: &Field) -> Field {
    let plain = |data_type| Field::new(field.name(), data_type, true);
    match Values::marked_on(field) {
        Some(Values::Boolean) => plain(DataType::Boolean),
        Some(Values::Integer | Values::Long) => plain(DataType::Int64),
        Some(Values::Float) => plain(DataType::Float64),
        Some(Values::Null | Values::Text) => plain(DataType::Utf8),
        Some(Values::Nested) => as_json(plain(DataType::Utf8)),
        None if escape(field).is_some() => plain(DataType::Utf8),
        None => field.clone(),
    }
}

/// A column of `field` as one of `typed`.
pub fn typed_column(field: &Field, column: &ArrayRef, typed: &Field) -> Result<ArrayRef> {
    let is_raw = escape(field).is_some() || (Values::marked_on(field).is_some() && !is_json(typed));
    let values: ArrayRef = if is_raw { Arc::new(text(field, column)?) } else { column.clone() };
    let exactly = arrow_cast::CastOptions { safe: false, ..Default::default() };
    arrow_cast::cast_with_options(&values, typed.data_type(), &exactly)
        .map_err(|error| Error::input(format!("the column {} cannot be kept: {error}", quoted(field.name()))))
}
