//! Vectors that are not a column of lists: inside a nested column, or written as a string.

use arrow_array::{Array, ArrayRef};
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field, Fields};

use crate::layout::{is_text, list_item, reach, text_at};
use crate::path::Path;
use crate::{ColumnRef, DecodedRows, Layout, Result, json, numbers, raw};

/// Deeper than any export nests its vector.
const DEEPEST: usize = 8;
/// A list of more objects than this is not where a row's one vector is.
const MOST_ITEMS: usize = 4;

/// Somewhere that the first row has a vector.
#[derive(Debug, Clone)]
pub struct Inner {
    pub place: ColumnRef,
    /// A list of floats, or text, under its dotted name.
    pub field: Field,
}

impl Inner {
    fn new(outer: &Field, position: usize, path: Path, field: Field) -> Self {
        Self { field: field.with_name(format!("{}{path}", outer.name())), place: ColumnRef { position, path } }
    }
}

pub fn is_float_list(data_type: &DataType) -> bool {
    list_item(data_type).is_some_and(|item| item.data_type().is_floating())
}

/// A list of whole numbers is of ids or tags.
pub fn is_vector_text(text: &str) -> bool {
    let has_fractions =
        numbers::inside_brackets(text.as_bytes()).is_some_and(|inside| inside.iter().any(|byte| b".eE".contains(byte)));
    has_fractions && numbers::push_list(text.as_bytes(), &mut Vec::new()).is_ok()
}

/// Those in the first row of some Arrow columns.
pub fn in_columns(fields: &Fields, columns: &[ArrayRef]) -> Result<Vec<Inner>> {
    let mut found = Vec::new();
    for (position, (outer, column)) in fields.iter().zip(columns).enumerate() {
        let mut pending = vec![(Path::default(), outer.clone())];
        while let Some((path, field)) = pending.pop() {
            let is_vector = match field.data_type() {
                DataType::Struct(members) => {
                    pending.extend(members.iter().rev().map(|member| (path.then(member.name()), member.clone())));
                    false
                }
                text if is_text(text) => {
                    let values = reach(column, &path.0)?;
                    !values.is_empty() && is_vector_text(raw::as_written(&field, &values)?.value(0))
                }
                other => is_float_list(other),
            };
            found.extend(is_vector.then(|| Inner::new(outer, position, path, field.as_ref().clone())));
        }
    }
    Ok(found)
}

/// Those in one JSON value, which is under the key of the field at `position`.
pub fn in_json(outer: &Field, position: usize, value: &str) -> Vec<Inner> {
    let mut found = Vec::new();
    let mut pending = vec![(Path::default(), value)];
    while let Some((path, value)) = pending.pop() {
        let is_string = value.starts_with('"');
        if is_string && json::plain_text(value).is_some_and(|text| is_vector_text(&text)) {
            found.push(Inner::new(outer, position, path, Field::new("", DataType::Utf8, true)));
        } else if value.starts_with('[') && is_vector_text(value) {
            let floats = DataType::new_list(DataType::Float32, true);
            found.push(Inner::new(outer, position, path, Field::new("", floats, true)));
        } else if !is_string && path.0.len() < DEEPEST {
            let most = if value.starts_with('[') { MOST_ITEMS } else { usize::MAX };
            let children = json::children(value).into_iter().take(most).rev();
            pending.extend(children.map(|(step, span)| (path.then(&step), &value[span])));
        }
    }
    found
}

impl Layout {
    /// The name and the values of each other vector of the same length in the first of some rows.
    pub fn other_vectors(&self, rows: &DecodedRows) -> Result<Vec<(String, Vec<f32>)>> {
        let (own, mut found) = (self.of(rows), Vec::new());
        for (field, column) in own.other_fields().into_iter().zip(&rows.others).filter(|(_, column)| !column.is_empty())
        {
            let first = column.slice(0, 1);
            let places = match is_text(field.data_type()) {
                true => in_json(field, 0, raw::text(field, &first)?.value(0)),
                false => in_columns(&vec![field.clone()].into(), std::slice::from_ref(&first))?,
            };
            for Inner { place, field: inner } in places {
                let text = match is_text(field.data_type()) {
                    true => text_at(field, &first, &place.path.0)?.value(0).to_owned(),
                    false => array_value_to_string(&reach(&first, &place.path.0)?, 0)?,
                };
                let mut values = Vec::new();
                if numbers::push_vector(text.as_bytes(), self.dim, &mut values).is_ok() {
                    found.push((inner.name().clone(), values));
                }
            }
        }
        Ok(found)
    }
}
