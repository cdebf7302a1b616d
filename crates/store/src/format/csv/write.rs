//! Rows as delimited text.

use std::borrow::Cow;

use arrow_array::{ArrayRef, StringArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::Field;

use super::{Dialect, Header};
use crate::{DecodedRows, Error, Layout, Result, delimited::escape_formula, encoding::BOM, numbers, quoted, raw};

impl Dialect {
    fn escaped<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.verbatim { text.into() } else { escape_formula(text) }
    }

    fn end_record(&self, out: &mut Vec<u8>) {
        out.extend(if self.crlf { &b"\r\n"[..] } else { b"\n" });
    }
}

pub fn header(layout: &Layout, dialect: &Dialect) -> Vec<u8> {
    let mut out = if dialect.bom { BOM.to_vec() } else { Vec::new() };
    match &dialect.header {
        Header::None => return out,
        Header::Written(line) => out.extend(line),
        Header::Names => {
            for field in layout.schema.fields() {
                dialect.syntax().write(dialect.escaped(field.name()).as_bytes(), &mut out);
                out.push(dialect.delimiter);
            }
            out.pop();
        }
    }
    dialect.end_record(&mut out);
    out
}

/// A column's cells, and whether they are already in the dialect's quotes.
fn cells(field: &Field, column: &ArrayRef, dialect: &Dialect) -> Result<(StringArray, bool)> {
    if raw::escape(field).is_some() && matches!(dialect.header, Header::None | Header::Written(_)) {
        return Ok((raw::as_written(field, column)?, true));
    } else if raw::has_escaped_formulas(field) {
        // A cell of one CSV or TSV file goes into another as it came, with an apostrophe or without.
        return Ok((raw::unquoted(field, column)?, false));
    }
    let texts = texts(field, column)?;
    if field.data_type().is_numeric() {
        return Ok((texts, false));
    }
    Ok((texts.iter().map(|text| text.map(|text| dialect.escaped(text))).collect(), false))
}

fn texts(field: &Field, column: &ArrayRef) -> Result<StringArray> {
    if raw::escape(field).is_some() || raw::is_json(field) || raw::is_uuid(field) {
        return raw::text(field, column);
    }
    let unwritable = |error: arrow_schema::ArrowError| {
        Error::input(format!("the column {} cannot be written as text: {error}", quoted(field.name())))
    };
    let options = FormatOptions::default().with_display_error(false);
    let formatter = ArrayFormatter::try_new(column, &options).map_err(unwritable)?;
    (0..column.len()).map(|index| formatter.value(index).try_to_string().map(Some).map_err(unwritable)).collect()
}

/// `others` are the fields of the rows' other columns.
pub fn encode(
    rows: &DecodedRows,
    others: &[&Field],
    layout: &Layout,
    dialect: &Dialect,
    out: &mut Vec<u8>,
) -> Result<()> {
    let others = others.iter().zip(&rows.others).map(|(field, column)| cells(field, column, dialect));
    let others = others.collect::<Result<Vec<_>>>()?;
    let mut dimensions = layout.dimensions();
    dimensions.truncate(dimensions.len() - usize::from(dialect.has_vocabulary));
    let is_spread = layout.is_spread();
    let [open, between, close] = &dialect.list;
    let mut cell = Vec::new();
    for index in 0..rows.len() {
        let mut others = others.iter().map(|(cells, is_written)| (cells.value(index).as_bytes(), *is_written));
        for dimension in &dimensions {
            cell.clear();
            match dimension {
                Some(dimension) if is_spread => {
                    numbers::write_value(&mut cell, rows, index * rows.dim + dimension);
                    if dialect.decimal_comma {
                        cell.iter_mut().filter(|byte| **byte == b'.').for_each(|point| *point = b',');
                    }
                }
                Some(_) => {
                    cell.extend(open);
                    numbers::write_vector(&mut cell, rows, index, between);
                    cell.extend(close);
                }
                None => match others.next().unwrap_or_default() {
                    // Another part of a folder may have had another delimiter.
                    (text, true) if text.starts_with(b"\"") || !text.contains(&dialect.delimiter) => out.extend(text),
                    (text, _) => cell.extend(text),
                },
            }
            dialect.syntax().write(&cell, out);
            out.push(dialect.delimiter);
        }
        out.pop();
        dialect.end_record(out);
    }
    Ok(())
}
