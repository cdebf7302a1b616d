//! Small tables and word lists, as people type them and spreadsheets save them.

use std::io::Read;

pub use crate::delimited::is_missing;
use crate::delimited::{self, DELIMITERS, VISIBLE_DELIMITERS};
use crate::encoding::decoded;
use crate::{Error, Object, Place, Result, Store, container, limits, quoted};

/// How far down a header may be, below titles.
const MOST_TITLES: usize = 20;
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

/// A token made only of blanks stays as it is.
fn tidy(cell: &str) -> String {
    let trimmed = cell.trim_matches([' ', '\t']);
    let cell = if trimmed.is_empty() { cell } else { trimmed };
    match cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inside) if !inside.replace("\"\"", "").contains('"') => inside.replace("\"\"", "\""),
        _ => cell.to_owned(),
    }
}

/// Splits a line. A quote opens a cell only if it also closes one, since `"` alone is a token in many vocabularies.
fn cells(line: &str, delimiter: u8) -> Vec<String> {
    let plain = line.split(char::from(delimiter)).filter(|cell| delimiter != b' ' || !cell.is_empty());
    let needs_parser = |cell: &str| cell.starts_with('"') && tidy(cell) == cell;
    if !line.contains('"') || line.matches('"').count() % 2 == 1 || !plain.clone().any(needs_parser) {
        return plain.map(tidy).collect();
    }
    let mut builder = csv::ReaderBuilder::new();
    let mut reader = builder.delimiter(delimiter).has_headers(false).buffer_capacity(256).from_reader(line.as_bytes());
    let record = reader.records().next().and_then(Result::ok).unwrap_or_default();
    record.iter().map(|cell| cell.trim_matches(' ').to_owned()).collect()
}

/// The lines that are not blank, with their numbers. One whose quoted cell holds a line break goes on to its end.
fn lines(text: &str) -> impl Iterator<Item = (u64, &str)> {
    let mut physical = text.split_inclusive(if text.contains('\n') { '\n' } else { '\r' });
    let is_odd = |line: &str| !line.contains('\t') && line.matches('"').count() % 2 == 1;
    let (mut next_number, mut offset) = (1, 0);
    let joined = std::iter::from_fn(move || {
        let line = physical.next()?;
        let opens_cell =
            is_odd(line) && line.split([',', ';']).any(|cell| cell.starts_with('"') && cell.trim().len() > 1);
        let closing = opens_cell.then(|| physical.clone().take(MOST_TITLES).position(is_odd)).flatten();
        let more_lines = closing.map_or(0, |closing| closing + 1);
        let (number, start) = (next_number, offset);
        next_number += 1 + more_lines as u64;
        offset += line.len() + physical.by_ref().take(more_lines).map(str::len).sum::<usize>();
        Some((number, text[start..offset].trim_end_matches(['\r', '\n'])))
    });
    joined.filter(|(_, line)| is_filled(line))
}

fn is_filled(cell: &str) -> bool {
    !cell.trim_ascii().is_empty()
}

/// How a table is laid out.
struct Shape {
    /// The position among the lines of its first row.
    first: usize,
    /// Where each wanted column is.
    positions: Vec<Option<usize>>,
    width: usize,
}

/// The table below the first line that names the required columns.
fn with_header(lines: &[(u64, &str)], delimiter: u8, columns: &[&[&str]], required: usize) -> Option<Shape> {
    lines.iter().take(MOST_TITLES).enumerate().find_map(|(index, (_, line))| {
        let headings: Vec<String> = cells(line, delimiter).iter().map(|cell| cell.trim().to_lowercase()).collect();
        let find = |names: &&[&str]| names.iter().find_map(|name| headings.iter().position(|heading| heading == name));
        let positions: Vec<Option<usize>> = columns.iter().map(find).collect();
        // With spaces between cells, a title could otherwise pass for the header.
        let is_title = delimiter == b' ' && positions.iter().flatten().count() < headings.len();
        // Below a row of words, the same words are a row too.
        let is_row = |(_, line): &(u64, &str)| {
            cells(line, delimiter).iter().filter(|cell| is_filled(cell) && !cell.contains(' ')).count()
                == headings.len()
        };
        let is_below_rows = delimiter != b' ' && lines[..index].iter().any(is_row);
        let is_header = positions[..required].iter().all(Option::is_some) && !is_title && !is_below_rows;
        is_header.then_some(Shape { first: index + 1, positions, width: headings.len() })
    })
}

/// A table of exactly the required columns.
fn without_header(lines: &[(u64, &str)], delimiter: u8, columns: &[&[&str]], required: usize) -> Option<Shape> {
    let widths = lines.iter().map(|(_, line)| cells(line, delimiter).iter().filter(|cell| is_filled(cell)).count());
    let titles = widths.clone().take(MOST_TITLES).take_while(|&width| width < required).count();
    let fits =
        titles < lines.len().min(MOST_TITLES) && widths.skip(titles).all(|width| width == required || width == 0);
    // A header that lacks a column is still a header.
    let is_heading =
        |cell: &String| columns.iter().any(|names| names[0].len() > 1 && names[0].eq_ignore_ascii_case(cell));
    let positions = (0..columns.len()).map(|column| (column < required).then_some(column)).collect();
    let is_table = fits && !cells(lines[titles].1, delimiter).iter().any(is_heading);
    is_table.then_some(Shape { first: titles, positions, width: required })
}

/// Reads the columns with these names, each given with its other spellings. The first `required` must be there.
/// A table of exactly the required columns needs no header, and may be a JSON list of lists.
pub fn table(text: &str, columns: &[&[&str]], required: usize) -> Result<Vec<SheetRow>> {
    if let Ok(rows) = serde_json::from_str::<Vec<Vec<String>>>(text)
        && !rows.is_empty()
        && rows.iter().all(|row| row.len() == required)
    {
        let row = |(line, mut cells): (u64, Vec<String>)| {
            cells.resize(columns.len(), String::new());
            SheetRow { line, cells }
        };
        return Ok((1..).zip(rows).map(row).collect());
    }
    let lines: Vec<_> = lines(text).collect();
    let highest = |delimiter| {
        with_header(&lines, delimiter, columns, required).map(|shape| (std::cmp::Reverse(shape.first), shape))
    };
    let headless = |delimiter| without_header(&lines, delimiter, columns, required).map(|shape| ((), shape));
    let found = delimited::sniff(&DELIMITERS, highest).or_else(|| delimited::sniff(&DELIMITERS, headless));
    let Some((delimiter, Shape { first, positions, width })) = found else {
        let names: Vec<String> = columns[..required].iter().map(|names| quoted(names[0])).collect();
        let problem = if lines.is_empty() { "the file is empty" } else { "no header names the columns" };
        return Err(Error::input(problem).fix(format!("start it with a row of {}", names.join(", "))));
    };
    let mut rows = Vec::new();
    for &(line, text) in &lines[first..] {
        let found = cells(text, delimiter);
        if found.iter().skip(width).any(|cell| is_filled(cell)) {
            let problem = format!("the row has more than the header's {width} cells");
            return Err(Error::input(problem).at(Place::Line(line)).fix("put text that holds the separator in quotes"));
        }
        if found.iter().any(|cell| is_filled(cell)) {
            let cell = |position: &Option<usize>| {
                let cell = position.and_then(|position| found.get(position)).map_or("", String::as_str);
                // Text between spaces is not for spreadsheets.
                if delimiter == b' ' { cell } else { delimited::unescape_formula(cell) }.to_owned()
            };
            rows.push(SheetRow { line, cells: positions.iter().map(cell).collect() });
        }
    }
    Ok(rows)
}

/// Reads a table of two columns or more, whatever their names, or gives `None`. Its first row is the header.
/// Rows are split as they are taken, so the caller can stop at a limit of its own.
pub fn grid(text: &str) -> Result<Option<impl Iterator<Item = SheetRow>>> {
    if let Some((line, _)) = lines(text).find(|(_, line)| line.len() > GRID_LINE_BYTES) {
        return Err(Error::input("the row is longer than the limit of 64 KiB").at(Place::Line(line)));
    }
    let mut filled = lines(text).filter(|(_, line)| !line.trim_matches([',', ';', '\t', ' ']).is_empty());
    let row = |(line, text): (u64, &str), delimiter: u8| {
        let mut cells: Vec<String> = cells(text, delimiter).iter().map(|cell| cell.trim().to_owned()).collect();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        SheetRow { line, cells }
    };
    let first_lines: Vec<_> = filled.by_ref().take(SNIFFED_LINES).collect();
    let judge = |delimiter| {
        let widths: Vec<usize> = first_lines.iter().map(|&line| row(line, delimiter).cells.len()).collect();
        let titles = widths.iter().take(MOST_TITLES).position(|&width| width > 1)?;
        Some((widths.iter().filter(|&&width| width == widths[titles]).count(), titles))
    };
    let Some((delimiter, titles)) = delimited::sniff(&DELIMITERS, judge) else { return Ok(None) };
    let rows = first_lines.into_iter().chain(filled).skip(titles).map(move |line| row(line, delimiter));
    Ok(Some(rows.filter(|row| !row.cells.is_empty())))
}

/// Reads a word on each line, the word column of a table, or a JSON list.
pub fn words(text: &str) -> Result<Vec<String>> {
    if let Ok(words) = serde_json::from_str(text) {
        return Ok(words);
    }
    let lines: Vec<_> = lines(text).collect();
    let is_heading =
        |cell: &String| ["token", "word", "tokens", "words"].contains(&cell.trim().to_lowercase().as_str());
    let is_header =
        |line: &str| VISIBLE_DELIMITERS.iter().any(|&delimiter| cells(line, delimiter).iter().any(is_heading));
    // "word" further down, below other words, is just a word.
    let titles = lines.iter().take_while(|(_, line)| line.trim().contains(' ') && !is_header(line)).count();
    let first_cell = |line: &str| {
        tidy(Some(line.trim_end_matches([',', ';', '\t'])).filter(|rest| !rest.is_empty()).unwrap_or(line))
    };
    let is_empty_row = |line: &str| line.len() > 1 && line.trim_matches([',', ';', '\t', ' ']).is_empty();
    let list = |lines: &[(u64, &str)]| {
        lines.iter().filter(|(_, line)| !is_empty_row(line)).map(|(_, line)| first_cell(line)).collect()
    };
    match lines.get(titles) {
        Some((_, header)) if is_heading(&first_cell(header)) => Ok(list(&lines[titles + 1..])),
        Some((_, header)) if is_header(header) => {
            Ok(table(text, &[TOKEN], 1)?.into_iter().flat_map(|row| row.cells).collect())
        }
        _ if lines.is_empty() => Err(Error::input("the file is empty")),
        _ => Ok(list(&lines)),
    }
}

/// A label as it is compared: without the blanks around it, in lower case, with its accents composed and its widths plain.
pub fn folded(label: &str) -> String {
    unicode_normalization::UnicodeNormalization::nfkc(label.trim()).flat_map(char::to_lowercase).collect()
}

/// A cell that must be a score.
pub fn score(cell: &str) -> Result<f64> {
    let plain = cell.trim().replacen(',', ".", 1).replace('\u{2212}', "-");
    let score = plain.parse().ok().filter(|value: &f64| value.is_finite());
    score.ok_or_else(|| Error::input(format!("the score {} is not a number", quoted(cell))))
}
