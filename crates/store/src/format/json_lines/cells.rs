//! The records of a file of JSON Lines, its keys, and columns filled from them.

use std::{ops::Range, sync::Arc};

use arrow_array::{ArrayRef, builder::StringBuilder};
use arrow_schema::Field;

use crate::encoding::BOM;
use crate::format::lines::Lines;
use crate::raw::{self, Values};
use crate::{Error, Object, Result, Store, json, numbers};

const MOST_KEYS: usize = 1024;

/// One line's object.
pub struct JsonRecord<'a> {
    line: &'a str,
    members: Vec<(String, Range<usize>)>,
}

impl<'a> JsonRecord<'a> {
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.members.iter().find(|(own, _)| own == key).map(|(_, span)| &self.line[span.clone()])
    }
}

pub fn each_record(store: &Store, object: &Object, mut visit: impl FnMut(JsonRecord) -> Result<()>) -> Result<()> {
    Lines { object: object.clone(), range: 0..object.size }.each(store, |line, _| {
        let line = std::str::from_utf8(line.strip_prefix(BOM).unwrap_or(line)).map_err(|_| crate::error::not_utf8())?;
        if line.trim().is_empty() {
            return Ok(());
        }
        let members = json::members(line).map_err(|error| {
            Error::input(format!("the line is not a JSON object, or is truncated, at column {}", error.column()))
                .fix(r#"put one object on each line, as pandas does with to_json(orient="records", lines=True)"#)
        })?;
        if members.len() > MOST_KEYS {
            return Err(too_many_keys());
        }
        visit(JsonRecord { line, members })
    })
}

fn too_many_keys() -> Error {
    Error::input(format!("the objects have more than the limit of {MOST_KEYS} keys"))
}

/// What one key's values have been so far.
#[derive(Default)]
pub struct JsonKey {
    pub name: String,
    pub values: Values,
    /// The first that is not null or empty.
    pub first: String,
    /// Whether that is a list of numbers. A damaged vector further on is refused later, with its line.
    pub is_numbers: bool,
    pub has_fractions: bool,
}

impl JsonKey {
    fn observe(&mut self, json: &str) {
        self.values = self.values.and(Values::of(json));
        if self.first.is_empty() && !["null", "[]", "{}"].contains(&json) {
            json.clone_into(&mut self.first);
            let inside = numbers::inside_brackets(json.as_bytes()).filter(|_| json.starts_with('['));
            self.is_numbers = inside.is_some_and(|inside| {
                !inside.iter().any(|byte| b"[{".contains(byte))
                    && numbers::list_fields(inside).any(|field| numbers::parse(field).is_some())
            });
        }
        self.has_fractions = self.has_fractions || (self.is_numbers && json.contains(['.', 'e', 'E']));
    }

    pub fn field(&self) -> Field {
        raw::json_field(&self.name, self.values)
    }
}

/// The keys of a whole file, in order of first appearance.
pub fn keys(store: &Store, object: &Object) -> Result<Vec<JsonKey>> {
    let mut keys: Vec<JsonKey> = Vec::new();
    each_record(store, object, |JsonRecord { line, members }| {
        for (name, span) in members {
            let position = keys.iter().position(|key| key.name == name).unwrap_or(keys.len());
            if position == MOST_KEYS {
                return Err(too_many_keys());
            } else if position == keys.len() {
                keys.push(JsonKey { name, ..JsonKey::default() });
            }
            keys[position].observe(&line[span]);
        }
        Ok(())
    })?;
    Ok(keys)
}

/// Columns being filled from records.
pub struct Cells {
    pub fields: Vec<Field>,
    columns: Vec<StringBuilder>,
    pub rows: usize,
    pub bytes: usize,
}

impl Cells {
    pub fn new(fields: Vec<Field>) -> Self {
        Self { columns: fields.iter().map(|_| StringBuilder::new()).collect(), fields, rows: 0, bytes: 0 }
    }

    /// Adds a row, from its value under each key.
    pub fn push<'a>(&mut self, value: impl Fn(&str) -> Option<&'a str>) {
        self.push_row(self.fields.iter().map(|field| value(field.name())).collect());
    }

    pub fn push_row(&mut self, row: Vec<Option<&str>>) {
        self.rows += 1;
        for (cell, cells) in row.into_iter().zip(&mut self.columns) {
            self.bytes += size_of::<i32>() + cell.map_or(0, str::len);
            cells.append_option(cell);
        }
    }

    pub fn take(&mut self) -> Vec<ArrayRef> {
        self.rows = 0;
        self.bytes = 0;
        self.columns.iter_mut().map(|cells| Arc::new(cells.finish()) as ArrayRef).collect()
    }
}
