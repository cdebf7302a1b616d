//! JSON Lines: an object on each line. Every value but the vector is held as it was written.

mod cells;
mod write;

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};

pub use self::cells::{Cells, JsonKey, each_record, keys};
pub use self::write::encode;
use super::columns::Choice;
use super::inner::{self, Inner};
use super::lines::FirstLines;
use super::spill::Spill;
use super::text::trailing_numbers;
use super::{FileTable, Format, OpenRequest};
use crate::limits::{SHARD_BYTES, rows_per_shard};
use crate::raw::Values;
use crate::{ColumnRef, Error, Layout, Object, Result, Store, json, numbers, quoted, raw};

/// Whether text is JSON of any shape. What is not one object a line is then refused, and never taken for CSV.
pub fn is_json(sample: &FirstLines) -> bool {
    let opens_object = |line: &[u8]| {
        let inside = line.strip_prefix(b"[").unwrap_or(line).trim_ascii_start().strip_prefix(b"{");
        inside.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\"")) && trailing_numbers(line) == 0
    };
    let lines: Vec<&[u8]> = sample.lines().iter().take(4).map(|(_, line)| line.trim_ascii()).collect();
    matches!(lines.first(), Some([b'[' | b'{'])) || lines.into_iter().any(opens_object)
}

fn floats() -> DataType {
    DataType::new_list(DataType::Float32, true)
}

fn inner_vectors(keys: &[JsonKey]) -> Vec<Inner> {
    let of_key = |(position, key): (usize, &JsonKey)| inner::in_json(&key.field(), position, &key.first);
    keys.iter().enumerate().filter(|(_, key)| !key.is_numbers).flat_map(of_key).collect()
}

/// The keys as the choice of columns should see them. Lists of whole numbers are ids or tags, unless there is no other.
fn candidates(keys: &[JsonKey], asked: Option<&str>) -> Schema {
    let has_floats = keys.iter().any(|key| key.has_fractions) || !inner_vectors(keys).is_empty();
    let candidate = |key: &JsonKey| match key.values {
        _ if key.is_numbers && (key.has_fractions || !has_floats || asked == Some(&key.name)) => floats(),
        Values::Text | Values::Nested => DataType::Utf8,
        _ => DataType::Null,
    };
    // Only a key of strings can name the rows, and a nested one must still be open to a dotted name.
    let field = |key: &JsonKey| match candidate(key) {
        DataType::Utf8 if key.values == Values::Nested => key.field(),
        data_type => Field::new(&key.name, data_type, true),
    };
    Schema::new(keys.iter().map(field).collect::<Vec<_>>())
}

fn layout(keys: &[JsonKey], asked: OpenRequest) -> Result<(Layout, Vec<unskew_core::message::Message>)> {
    let candidates = Arc::new(candidates(keys, asked.options.vector_column.as_deref()));
    let choice = Choice::new(&candidates, asked, &|| Ok(inner_vectors(keys)))?;
    let mut fields: Vec<Field> = keys.iter().map(JsonKey::field).collect();
    for column in choice.vector_columns() {
        fields[column] = candidates.field(column).clone();
    }
    let first_length = |place: &ColumnRef| {
        let first = &keys[place.position].first;
        let vector = json::find(first, &place.path.0).and_then(|span| json::plain_text(&first[span]));
        Ok(numbers::list_length(vector.unwrap_or_default().as_bytes()))
    };
    Ok((choice.layout(&Schema::new(fields), first_length)?, choice.warnings))
}

/// Takes the vector out of a nested value. A list on the way with several items may hold several vectors.
fn take_nested<'a>(value: &'a str, steps: &[String], is_named: bool) -> Result<(&'a str, String)> {
    let Some(span) = json::find(value, steps) else {
        return Err(Error::input("the vector is missing").fix("drop the row, as that of a failed request"));
    };
    let lists = (0..steps.len()).filter_map(|depth| Some(&value[json::find(value, &steps[..depth])?]));
    if !is_named && lists.filter(|holder| holder.starts_with('[')).any(|list| json::children(list).len() > 1) {
        return Err(crate::error::several_vectors());
    }
    Ok((&value[span.clone()], format!("{}null{}", &value[..span.start], &value[span.end..])))
}

pub fn open(store: &Store, object: &Object, asked: OpenRequest) -> Result<FileTable> {
    let (layout, warnings) = layout(&keys(store, object)?, asked)?;
    let others = layout.other_fields();
    let shard_rows = rows_per_shard(asked.options.shard_rows, 4 * layout.dim);
    let mut shards = Spill::new(store, layout.clone());
    let mut cells = Cells::new(others.iter().copied().cloned().collect());
    let mut values = Vec::new();
    let mut push = |record: &cells::JsonRecord| {
        let holder = layout.nest.as_ref().map_or(layout.vector_field(), |nest| others[nest.position]).name();
        let value = record
            .get(holder)
            .ok_or_else(|| Error::input(format!("a missing value: the row has no {}", quoted(holder))))?;
        let (vector, rest) = match &layout.nest {
            Some(nest) => take_nested(value, &nest.path.0, asked.options.vector_column.is_some())?,
            None => (value, String::new()),
        };
        let unquoted = if vector.starts_with('"') { json::plain_text(vector) } else { None };
        numbers::push_vector(unquoted.as_deref().unwrap_or(vector).as_bytes(), layout.dim, &mut values)?;
        cells.push(|key| if key == holder { Some(&rest) } else { record.get(key) });
        if values.len() == shard_rows * layout.dim || cells.bytes > 4 * SHARD_BYTES {
            shards.write(std::mem::take(&mut values), cells.take())?;
        }
        Ok(())
    };
    each_record(store, object, |record| {
        push(&record).map_err(|error: Error| {
            let token = layout.token.and_then(|token| record.get(others[token].name())).and_then(json::plain_text);
            token.iter().fold(error, |error, token| error.token(token))
        })
    })?;
    shards.write(values, cells.take())?;
    Ok(shards.into_table(Format::JsonLines, warnings))
}

/// Whether a column's values have a spelling of their own in JSON, and so keep their type there.
pub fn holds(field: &Field) -> bool {
    match field.data_type() {
        DataType::Struct(members) => members.iter().all(|member| holds(member)),
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => holds(item),
        DataType::Null | DataType::Boolean => true,
        other => !raw::is_uuid(field) && (other.is_string() || other.is_integer() || other.is_floating()),
    }
}
