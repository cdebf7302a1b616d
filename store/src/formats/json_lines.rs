//! JSON Lines: an object on each line, with the vector as an array.

use std::borrow::Cow;
use std::io::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field, Schema};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::columns::Choice;
use super::text::{BOM, Lines, Sample, trailing_numbers};
use super::{Format, Opened, Options, numbers};
use crate::dataset::{SHARD_BYTES, rows_per_shard};
use crate::rows::wrong_count;
use crate::{Error, Layout, Object, Result, Rows, ShardWriter, Store, quoted};

const MOST_KEYS: usize = 1024;
/// Arrow's mark for a column of JSON text. A null in it is a key that the row does not have.
const RAW: (&str, &str) = ("ARROW:extension:name", "arrow.json");

pub fn is_raw(field: &Field) -> bool {
    field.data_type().is_string() && field.metadata().get(RAW.0).is_some_and(|name| name == RAW.1)
}

/// A JSON value as plain text, without a string's quotes.
pub fn plain_text(json: &str) -> Option<String> {
    serde_json::from_str(json).unwrap_or_else(|_| Some(json.to_owned()))
}

/// Whether text is JSON of any shape. What is not one object a line is then refused, and never taken for CSV.
pub fn is_json(sample: &Sample) -> bool {
    let opens_object = |line: &[u8]| {
        let inside = line.strip_prefix(b"[").unwrap_or(line).trim_ascii_start().strip_prefix(b"{");
        inside.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\"")) && trailing_numbers(line) == 0
    };
    let lines: Vec<&[u8]> = sample.lines().iter().take(4).map(|(_, line)| line.trim_ascii()).collect();
    matches!(lines.first(), Some([b'[' | b'{'])) || lines.into_iter().any(opens_object)
}

/// An object's keys in order, with their values unparsed.
pub(crate) struct Record<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Record<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Record(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Record<'de> {
    type Value = Self;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

impl<'a> Record<'a> {
    pub(crate) fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| value.get())
    }
}

pub(crate) fn each_record(store: &Store, object: &Object, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
    Lines { object: object.clone(), range: 0..object.size }.each(store, |line, _| {
        let line = std::str::from_utf8(line.strip_prefix(BOM).unwrap_or(line)).map_err(|_| Error::not_utf8())?;
        if line.trim().is_empty() {
            return Ok(());
        }
        visit(serde_json::from_str(line).map_err(|error| {
            let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
            if rest.starts_with("NaN") || rest.starts_with("Infinity") {
                return crate::rows::not_finite(rest.starts_with("NaN"));
            }
            Error::input(format!("the line is not a JSON object, or is truncated, at column {}", error.column()))
                .fix(r#"put one object on each line, as pandas does with to_json(orient="records", lines=True)"#)
        })?)
    })
}

/// What one key's values have been so far.
struct Key {
    name: String,
    rows: u64,
    /// `Null` until a value is seen, and `Binary` once values disagree or fit no plain column.
    data_type: DataType,
    first_length: usize,
}

impl Key {
    fn observe(&mut self, json: &str) {
        self.rows += 1;
        let data_type = match json.as_bytes() {
            b"null" => return,
            b"true" | b"false" => DataType::Boolean,
            [b'"', ..] => DataType::Utf8,
            [b'[', inside @ .., b']']
                if self.data_type.is_nested()
                    || numbers::list_fields(inside).any(|field| numbers::parse(field).is_some())
                        && !inside.contains(&b'[')
                        && !inside.contains(&b'{') =>
            {
                if self.first_length == 0 {
                    self.first_length = numbers::list_fields(inside).count();
                }
                // Arrays of whole numbers are ids or tags, unless there is no other array.
                let has_fractions = || inside.iter().any(|byte| b".eE".contains(byte));
                let floats = DataType::new_list(DataType::Float32, true);
                if self.data_type == floats || has_fractions() {
                    floats
                } else {
                    DataType::new_list(DataType::Int64, true)
                }
            }
            _ if json.parse::<i64>().is_ok() => DataType::Int64,
            _ if json.parse::<f64>().is_ok_and(|value| zmij::Buffer::new().format(value) == json) => DataType::Float64,
            _ => DataType::Binary,
        };
        let agrees = self.data_type.is_null()
            || self.data_type == data_type
            || data_type.is_nested() && self.data_type.is_nested();
        // A damaged vector must not change what the column is: it is refused later, with its line.
        if agrees || !self.data_type.is_nested() {
            self.data_type = if agrees { data_type } else { DataType::Binary };
        }
    }

    /// The column that keeps this key's values exactly.
    fn field(&self, rows: u64) -> Field {
        if self.rows == rows
            && (self.data_type.is_primitive() || matches!(self.data_type, DataType::Utf8 | DataType::Boolean))
        {
            return Field::new(&self.name, self.data_type.clone(), true);
        }
        Field::new(&self.name, DataType::Utf8, true).with_metadata([(RAW.0.to_owned(), RAW.1.to_owned())].into())
    }
}

fn survey(store: &Store, object: &Object) -> Result<(Vec<Key>, u64)> {
    let (mut keys, mut rows) = (Vec::<Key>::new(), 0);
    each_record(store, object, |record| {
        rows += 1;
        for (name, value) in record.0 {
            let position = keys.iter().position(|key| key.name == name).unwrap_or(keys.len());
            if position == MOST_KEYS {
                return Err(Error::input(format!("the objects have more than the limit of {MOST_KEYS} keys")));
            } else if position == keys.len() {
                keys.push(Key { name, rows: 0, data_type: DataType::Null, first_length: 0 });
            }
            keys[position].observe(value.get());
        }
        Ok(())
    })?;
    Ok((keys, rows))
}

/// Columns being filled from records.
pub(crate) struct Cells {
    pub fields: Vec<Field>,
    columns: Vec<Vec<Option<String>>>,
    pub bytes: usize,
}

impl Cells {
    fn new(fields: Vec<Field>) -> Self {
        Self { columns: vec![Vec::new(); fields.len()], fields, bytes: 0 }
    }

    /// A column for every key of a file.
    pub fn for_all_keys(store: &Store, object: &Object) -> Result<Self> {
        let (keys, rows) = survey(store, object)?;
        Ok(Self::new(keys.iter().map(|key| key.field(rows)).collect()))
    }

    pub fn push(&mut self, record: &Record) {
        for (field, cells) in self.fields.iter().zip(&mut self.columns) {
            let json = record.get(field.name());
            self.bytes += json.map_or(0, str::len);
            cells.push(if is_raw(field) { json.map(str::to_owned) } else { json.and_then(plain_text) });
        }
    }

    pub fn take(&mut self) -> Result<Vec<ArrayRef>> {
        self.bytes = 0;
        let column = |(cells, field): (&mut Vec<_>, &Field)| {
            arrow_cast::cast(&StringArray::from(std::mem::take(cells)), field.data_type())
        };
        Ok(self.columns.iter_mut().zip(&self.fields).map(column).collect::<Result<_, _>>()?)
    }
}

pub fn open(store: &Store, object: &Object, options: &Options) -> Result<Opened> {
    let (keys, rows) = survey(store, object)?;
    let floats = DataType::new_list(DataType::Float32, true);
    let has_floats = keys.iter().any(|key| key.data_type == floats);
    let candidate = |key: &Key| match &key.data_type {
        DataType::List(_) if !has_floats => Field::new(&key.name, floats.clone(), true),
        DataType::List(_) | DataType::Utf8 => Field::new(&key.name, key.data_type.clone(), true),
        _ => Field::new(&key.name, DataType::Binary, true),
    };
    let choice = Choice::new(&Arc::new(Schema::new(keys.iter().map(candidate).collect::<Vec<_>>())), options)?;
    let vector = &keys[choice.vector[0]];
    let fields = keys
        .iter()
        .map(|key| if key.name == vector.name { Field::new(&key.name, floats.clone(), true) } else { key.field(rows) });
    let layout = choice.layout(Arc::new(Schema::new(fields.collect::<Vec<_>>())), |_| Ok(vector.first_length))?;

    let (others, shard_rows) = (layout.other_fields(), rows_per_shard(options.shard_rows, 4 * layout.dim));
    let mut shards = ShardWriter::new(store, layout.clone());
    let (mut values, mut cells) = (Vec::new(), Cells::new(others.iter().copied().cloned().collect()));
    each_record(store, object, |record| {
        let token = layout.token.and_then(|token| record.get(others[token].name())).and_then(plain_text);
        let blame = |error: Error| token.iter().fold(error, |error, token| error.token(token));
        let found =
            numbers::push_list(record.get(&vector.name).unwrap_or_default().as_bytes(), &mut values).map_err(blame)?;
        if found != layout.dim {
            return Err(blame(wrong_count(found, layout.dim)));
        }
        cells.push(&record);
        if values.len() == shard_rows * layout.dim || cells.bytes > 4 * SHARD_BYTES {
            shards.write(std::mem::take(&mut values), cells.take()?)?;
        }
        Ok(())
    })?;
    shards.write(values, cells.take()?)?;
    Ok(Opened::new(Format::JsonLines, shards.finish(), choice.warnings))
}

fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// One cell as JSON. Dates, decimals and bytes become strings.
fn cell(column: &ArrayRef, index: usize) -> Result<String> {
    let join = |items: Result<Vec<String>>| items.map(|items| items.join(","));
    let shown = || ArrayFormatter::try_new(column, &FormatOptions::default())?.value(index).try_to_string();
    let list = |items: ArrayRef| Ok(format!("[{}]", join((0..items.len()).map(|item| cell(&items, item)).collect())?));
    match column.data_type() {
        data_type if data_type.is_null() || column.is_null(index) => Ok("null".to_owned()),
        DataType::List(_) => list(column.as_list::<i32>().value(index)),
        DataType::LargeList(_) => list(column.as_list::<i64>().value(index)),
        DataType::FixedSizeList(..) => list(column.as_fixed_size_list().value(index)),
        DataType::Dictionary(_, values) => cell(&arrow_cast::cast(&column.slice(index, 1), values)?, 0),
        DataType::Struct(fields) => {
            let member =
                |(field, values): (&Arc<Field>, _)| Ok(format!("{}:{}", string(field.name()), cell(values, index)?));
            Ok(format!("{{{}}}", join(fields.iter().zip(column.as_struct().columns()).map(member).collect())?))
        }
        data_type if data_type.is_integer() || *data_type == DataType::Boolean => Ok(shown()?),
        data_type if data_type.is_floating() => Ok(Some(shown()?)
            .filter(|text| text.parse().is_ok_and(f64::is_finite))
            .unwrap_or_else(|| "null".to_owned())),
        _ => Ok(string(&shown()?)),
    }
}

pub fn encode(rows: &Rows, layout: &Layout, out: &mut Vec<u8>) -> Result<()> {
    let keys: Vec<String> = layout.schema.fields().iter().map(|field| string(field.name())).collect();
    let dimensions = layout.dimensions();
    for index in 0..rows.len() {
        let (mut others, mut opening) = (rows.others.iter(), '{');
        for ((field, key), dimension) in layout.schema.fields().iter().zip(&keys).zip(&dimensions) {
            let column = if dimension.is_none() { others.next() } else { None };
            let value: Cow<str> = match (column, column.and_then(|column| column.as_string_opt::<i32>())) {
                (_, Some(raw)) if is_raw(field) && raw.is_null(index) => continue,
                (_, Some(raw)) if is_raw(field) => raw.value(index).replace('\n', " ").into(),
                (Some(column), _) => cell(column, index).map_err(|error| error.about(quoted(field.name())))?.into(),
                (None, _) => "[".into(),
            };
            write!(out, "{}{key}:{value}", std::mem::replace(&mut opening, ','))?;
            if column.is_none() {
                numbers::write_vector(out, rows, index, b",");
                out.push(b']');
            }
        }
        out.extend_from_slice(b"}\n");
    }
    Ok(())
}
