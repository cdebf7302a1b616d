//! Small tables and word lists, as people type them and spreadsheets save them.

use std::io::Read;

pub use crate::delimited::is_missing;
use crate::delimited::{self, DELIMITERS, Escape, Header, MOST_TITLES, Syntax, VISIBLE_DELIMITERS};
use crate::encoding::decoded;
use crate::{Error, Object, Place, Result, Store, container, limits, quoted};

/// How many lines of a [`grid`] decide its delimiter.
const SNIFFED_LINES: usize = 200;
const GRID_LINE_BYTES: usize = 64 << 10;

/// The names that a token's column may have.
pub const TOKEN: &[&str] = &["token", "word", "term", "id", "text", "tokens", "words"];

/// The whole of a small text file.
pub fn read_text(store: &Store, object: &Object, encoding: Option<&str>) -> Result<String> {
    read_text_within(store, object, encoding, limits::SIDE_FILE_BYTES)
}

/// As [`read_text`], but refuses a file of more than `most_bytes`, once unpacked, without reading it.
pub fn read_text_within(store: &Store, object: &Object, encoding: Option<&str>, most_bytes: u64) -> Result<String> {
    let read = || {
        let unpacked = container::unpack(store, object)?;
        if unpacked.size > most_bytes {
            let (limit, unit) =
                if most_bytes < 1 << 30 { (most_bytes >> 20, "MiB") } else { (most_bytes >> 30, "GiB") };
            return Err(Error::input(format!("the file is over the limit of {limit} {unit}")));
        }
        let bytes = store.read_all(&unpacked)?;
        let binary =
            [(&b"\x93NUMPY"[..], "a NumPy array"), (b"PAR1\x15", "a Parquet table"), (b"ARROW1\0", "an Arrow table")];
        if let Some((_, what)) = binary.iter().find(|(magic, _)| bytes.starts_with(magic)) {
            return Err(Error::input(format!("this is {what}, where text is needed")).fix(
                "save it as CSV; labels go under the header token,label, and rows without tokens go by their numbers from 0",
            ));
        }
        let mut text = String::new();
        decoded(&bytes[..], encoding)?.read_to_string(&mut text).map_err(|_| crate::error::not_utf8())?;
        Ok(text)
    };
    read().map_err(|error: Error| error.about(object.name()))
}

/// One row of a table: the wanted columns, in the order asked for. A missing cell is empty.
#[derive(Debug, Clone, PartialEq)]
pub struct SheetRow {
    pub line: u64,
    pub cells: Vec<String>,
}

fn is_filled(cell: &str) -> bool {
    !cell.trim_ascii().is_empty()
}

/// Calls `visit` with each row from byte `start` on, without the empty cells at its end.
fn each_row(text: &str, delimiter: u8, start: u64, mut visit: impl FnMut(SheetRow) -> Result<()>) -> Result<()> {
    let syntax = Syntax::of(text.as_bytes(), delimiter)?;
    delimited::each_record(text.as_bytes(), syntax, start, |record| {
        let mut cells = Vec::new();
        for column in 0..record.cells.len() {
            let written = record.written(column)?;
            // A token made only of blanks stays as it is.
            let cell =
                syntax.escape.unquoted(if is_filled(written) { written.trim_matches([' ', '\t']) } else { written });
            match delimiter {
                b' ' => cells.extend((!written.is_empty()).then(|| cell.into_owned())),
                _ => cells.push(delimited::unescape_formula(&cell).to_owned()),
            }
        }
        while cells.pop_if(|cell| !is_filled(cell)).is_some() {}
        if cells.is_empty() { Ok(()) } else { visit(SheetRow { line: record.line, cells }) }
    })
}

fn position(names: &[String], spellings: &[&str]) -> Option<usize> {
    spellings.iter().find_map(|spelling| names.iter().position(|name| name.eq_ignore_ascii_case(spelling)))
}

/// A table of exactly the required columns, below any titles.
fn without_header(text: &str, delimiter: u8, columns: &[&[&str]], required: usize) -> Option<Vec<SheetRow>> {
    let (mut rows, mut titles) = (Vec::new(), 0);
    let keep = |row: SheetRow| {
        match row.cells.iter().filter(|cell| is_filled(cell)).count() {
            width if width == required && row.cells.len() == required => rows.push(row),
            width if width < required && rows.is_empty() && titles < MOST_TITLES => titles += 1,
            _ => return Err(Error::cancelled()),
        }
        Ok(())
    };
    each_row(text, delimiter, 0, keep).ok()?;
    // A header that lacks a column is still a header.
    let is_heading =
        |(cell, names): (&String, &&[&str])| cell.len() > 1 && names.contains(&cell.to_lowercase().as_str());
    let first = &rows.first()?.cells;
    let is_header = first.iter().zip(columns).any(is_heading) || position(first, &["token", "label"]).is_some();
    (!is_header).then_some(rows)
}

/// Reads the columns with these names, each given with its other spellings. The first `required` must be there.
/// A table of exactly the required columns needs no header, and may be a JSON list of lists.
pub fn table(text: &str, columns: &[&[&str]], required: usize) -> Result<Vec<SheetRow>> {
    // With spaces between cells, a title could pass for the header unless every word is a column's name.
    let accepts = |names: &[String], delimiter: u8| {
        let is_known = |spellings: &&&[&str]| position(names, spellings).is_some();
        columns[..required].iter().all(|spellings| is_known(&spellings))
            && (delimiter != b' ' || columns.iter().filter(is_known).count() == names.len())
    };
    let mut positions: Vec<_> = (0..columns.len()).map(|column| (column < required).then_some(column)).collect();
    let rows = if let Some(rows) = json_rows(text).filter(|rows| rows.iter().all(|row| row.cells.len() == required)) {
        rows
    } else if let Some(Header { delimiter, names, end, .. }) = Header::find(text.as_bytes(), &DELIMITERS, accepts) {
        positions = columns.iter().map(|spellings| position(&names, spellings)).collect();
        let mut rows = Vec::new();
        each_row(text, delimiter, end, |row| {
            delimited::check_width(row.cells.iter().map(String::as_bytes), names.len())?;
            rows.push(row);
            Ok(())
        })?;
        rows
    } else {
        DELIMITERS.iter().find_map(|&delimiter| without_header(text, delimiter, columns, required)).ok_or_else(
            || {
                let names: Vec<String> = columns[..required].iter().map(|names| quoted(names[0])).collect();
                let problem = if is_filled(text) { "no header names the columns" } else { "the file is empty" };
                Error::input(problem).fix(format!("start it with a row of {}", names.join(", ")))
            },
        )?
    };
    let chosen = |mut row: SheetRow| {
        let mut cell = |position: &Option<usize>| row.cells.get_mut((*position)?).map(std::mem::take);
        SheetRow { cells: positions.iter().map(|position| cell(position).unwrap_or_default()).collect(), ..row }
    };
    Ok(rows.into_iter().map(chosen).collect())
}

fn json_rows(text: &str) -> Option<Vec<SheetRow>> {
    let rows: Vec<Vec<String>> = serde_json::from_str(text).ok()?;
    (!rows.is_empty()).then(|| (1..).zip(rows).map(|(line, cells)| SheetRow { line, cells }).collect())
}

/// Calls `visit` with each row of a table of two columns or more, whatever their names. It may be a JSON list of lists.
pub fn grid(text: &str, mut visit: impl FnMut(SheetRow) -> Result<()>) -> Result<()> {
    if let Some(rows) = json_rows(text) {
        return rows.into_iter().try_for_each(visit);
    } else if let Some(index) = text.split(['\r', '\n']).position(|line| line.len() > GRID_LINE_BYTES) {
        return Err(Error::input("the row is longer than the limit of 64 KiB").at(Place::Line(index as u64 + 1)));
    }
    let judge = |delimiter| {
        let records = delimited::first_records(text.as_bytes(), Syntax::standard(delimiter), SNIFFED_LINES);
        let width = |record: &csv::ByteRecord| record.iter().filter(|cell| !cell.trim_ascii().is_empty()).count();
        let first = records.iter().take(MOST_TITLES).find(|record| width(record) > 1)?;
        let alike = records.iter().filter(|record| width(record) == width(first)).count();
        Some((alike, first.position()?.byte()))
    };
    delimited::sniff(&DELIMITERS, judge)
        .map_or(Ok(()), |(delimiter, start)| each_row(text, delimiter, start, &mut visit))
}

/// Reads a word on each line, the word column of a table, or a JSON list.
pub fn words(text: &str) -> Result<Vec<String>> {
    const NAMES: [&str; 4] = ["token", "word", "tokens", "words"];
    if let Ok(words) = serde_json::from_str(text) {
        return Ok(words);
    } else if Header::find(text.as_bytes(), VISIBLE_DELIMITERS, |names, _| position(names, &NAMES).is_some()).is_some()
    {
        return Ok(table(text, &[&NAMES], 1)?.into_iter().flat_map(|row| row.cells).collect());
    }
    // A spreadsheet adds empty cells and rows, and puts some words in quotes. A separator alone is a word.
    let word = |line: &str| {
        let word = if line.len() > 1 { line.trim_matches(' ').trim_end_matches([',', ';', '\t']) } else { line };
        let is_quoted = Syntax::standard(b'\t').spans(word.as_bytes()).is_some();
        is_filled(word).then(|| if is_quoted { Escape::Doubled.unquoted(word) } else { word.into() }.into_owned())
    };
    let words: Vec<String> = text.split(['\r', '\n']).filter_map(word).collect();
    if words.is_empty() { Err(Error::input("the file is empty")) } else { Ok(words) }
}

/// A cell that must be a score.
pub fn score(cell: &str) -> Result<f64> {
    let plain = cell.trim().replacen(',', ".", 1).replace('\u{2212}', "-");
    let score = plain.parse().ok().filter(|value: &f64| value.is_finite());
    score.ok_or_else(|| Error::input(format!("the score {} is not a number", quoted(cell))))
}
