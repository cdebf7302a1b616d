//! The columns beside the vector: found by name, and read as text.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};

use super::{Layout, is_text, list_item, nest};
use crate::path::{self, Path};
use crate::{DecodedRows, Error, Result, delimited, json, names, quoted, raw};

const CLASS_NAMES: &str = "unskew:classes";

/// A column, or a value inside one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnRef {
    pub(crate) position: usize,
    pub(crate) path: Path,
}

/// The position of a column, by its exact name or else in any letter case.
pub fn find_column(fields: &[&Field], name: &str) -> Result<usize> {
    path::position(fields.iter().map(|field| field.name().as_str()), name).ok_or_else(|| {
        let names = names::first(20, fields.iter().map(|field| field.name()));
        Error::input(format!("there is no column {}", quoted(name))).fix(format!("the columns are [{names}]"))
    })
}

/// Whether a type could have a value at the end of some steps. Text could, since it may be JSON.
fn leads_on(data_type: &DataType, steps: &[String]) -> bool {
    let Some((step, rest)) = steps.split_first() else { return true };
    match (data_type, list_item(data_type)) {
        (DataType::Struct(fields), _) => path::position(fields.iter().map(|field| field.name().as_str()), step)
            .is_some_and(|child| leads_on(fields[child].data_type(), rest)),
        (_, Some(item)) => step.parse::<usize>().is_ok() && leads_on(item.data_type(), rest),
        _ => is_text(data_type) || matches!(data_type, DataType::Map(..)),
    }
}

/// A column of this name, or else a value inside the column that the name starts with.
pub fn find_path(fields: &[&Field], name: &str) -> Result<ColumnRef> {
    let inside = |(at, _): (usize, &str)| {
        let position = path::position(fields.iter().map(|field| field.name().as_str()), &name[..at])?;
        let path = Path::parse(&name[at..]);
        leads_on(fields[position].data_type(), &path.0).then_some(ColumnRef { position, path })
    };
    match find_column(fields, name) {
        Ok(position) => Ok(ColumnRef { position, path: Path::default() }),
        Err(absent) => name.rmatch_indices(['.', '[']).find_map(inside).ok_or(absent),
    }
}

pub fn text_at(field: &Field, column: &ArrayRef, steps: &[String]) -> Result<StringArray> {
    let Some((step, rest)) = steps.split_first() else { return raw::text(field, column) };
    if !is_text(field.data_type()) {
        let (field, column) = nest::child(column, step)?;
        return text_at(&field, &column, rest);
    }
    // A string may hold JSON, also within JSON.
    let inner = |cell: Option<&str>| json::plain_text(&cell?[json::find(cell?, steps)?]);
    Ok(raw::text(field, column)?.iter().map(inner).collect())
}

/// The field, marked with the names behind it if it is a `ClassLabel` of Hugging Face `datasets`, whose -1 is no class.
pub fn with_class_names(field: &Field, schema: &Schema) -> Field {
    let notes = schema.metadata().get("huggingface").and_then(|notes| serde_json::from_str(notes).ok());
    let (notes, mut field): (serde_json::Value, _) = (notes.unwrap_or_default(), field.clone());
    let feature = &notes["info"]["features"][field.name()];
    if feature["_type"] == "ClassLabel" && field.data_type().is_integer() {
        field.metadata_mut().insert(CLASS_NAMES.to_owned(), feature["names"].to_string());
    }
    field
}

impl Layout {
    /// The position of a column in [`DecodedRows::others`].
    pub fn other(&self, name: &str) -> Result<usize> {
        find_column(&self.other_fields(), name)
    }

    /// A column of [`DecodedRows::others`], or with a dotted name a value inside one.
    pub fn column(&self, name: &str) -> Result<ColumnRef> {
        find_path(&self.other_fields(), name)
    }

    fn text_at(&self, rows: &DecodedRows, other: usize, path: &Path) -> Result<StringArray> {
        text_at(self.of(rows).other_fields()[other], &rows.others[other], &path.0)
    }

    /// A column of an attribute, as its values were typed. Which of them mean no value is for the core to say.
    pub fn labels(&self, rows: &DecodedRows, column: &ColumnRef) -> Result<StringArray> {
        let own = self.of(rows);
        let field = with_class_names(own.other_fields()[column.position], &own.schema);
        let text = self.text_at(rows, column.position, &column.path)?;
        let names = field.metadata().get(CLASS_NAMES).and_then(|names| serde_json::from_str::<Vec<String>>(names).ok());
        Ok(match names {
            Some(names) => text.iter().map(|code| names.get(code?.parse::<usize>().ok()?)).collect(),
            None => text,
        })
    }

    /// A column of splits, tasks, groups or units. A CSV cell such as `NA`, without quotes, is null.
    pub fn categories(&self, rows: &DecodedRows, column: &ColumnRef) -> Result<StringArray> {
        let (own, text) = (self.of(rows), self.labels(rows, column)?);
        let field = own.other_fields()[column.position];
        if raw::escape(field).is_none() {
            return Ok(text);
        }
        let written = raw::as_written(field, &rows.others[column.position])?;
        Ok(text
            .iter()
            .zip(&written)
            .map(|(text, cell)| text.filter(|_| !cell.is_some_and(delimited::is_missing)))
            .collect())
    }

    /// A column's field in a format with types. A value inside one is text.
    pub fn typed_field(&self, column: &ColumnRef) -> Field {
        let field = self.other_fields()[column.position];
        match column.path.is_empty() {
            true => raw::typed_field(field).with_nullable(true),
            false => Field::new(format!("{}{}", field.name(), column.path), DataType::Utf8, true),
        }
    }

    /// A column's values, in the type of [`Self::typed_field`].
    pub fn typed_column(&self, rows: &DecodedRows, column: &ColumnRef) -> Result<ArrayRef> {
        if !column.path.is_empty() {
            return Ok(Arc::new(self.text_at(rows, column.position, &column.path)?));
        }
        let own = self.of(rows);
        raw::typed_column(own.other_fields()[column.position], &rows.others[column.position], &self.typed_field(column))
    }

    /// The same columns with another as the token: the one of this name, or else one that is named as ids usually are.
    pub(crate) fn named_by(&self, column: Option<&str>) -> Result<Self> {
        const ID_NAMES: [&str; 9] = ["_id", "id", "doc_id", "docid", "corpus-id", "query_id", "query-id", "qid", "pid"];
        let usual = || ID_NAMES.iter().find_map(|name| self.column(name).ok());
        Ok(match column.map(|name| self.column(name)).transpose()?.or_else(usual) {
            Some(ColumnRef { position, path }) => {
                Self { token: Some(position), token_path: path, words: false, ..self.clone() }
            }
            None => self.clone(),
        })
    }

    /// Sets the tokens from their column.
    pub(crate) fn with_tokens(&self, mut rows: DecodedRows) -> Result<DecodedRows> {
        rows.tokens = self.token.map(|token| self.text_at(&rows, token, &self.token_path)).transpose()?;
        Ok(rows)
    }
}
