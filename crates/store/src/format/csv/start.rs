//! What a delimited file's first records say of its vector, its header and its columns' types.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use csv::ByteRecord;

use crate::delimited::{self, Syntax, VISIBLE_DELIMITERS};
use crate::format::lines::{FirstLines, SAMPLE_LINES};
use crate::format::text::{self, usual};
use crate::numbers::{self, inside_brackets, list_fields};
use crate::{Error, Result};

fn records(sample: &FirstLines, delimiter: u8) -> Vec<ByteRecord> {
    delimited::first_records(
        sample.body(),
        Syntax::of(sample.body(), delimiter).unwrap_or(Syntax::standard(delimiter)),
        SAMPLE_LINES,
    )
}

fn is_number(cell: &[u8]) -> bool {
    numbers::parse(cell).is_some()
}

/// How many numbers a cell holds in brackets.
fn list_length(cell: &[u8]) -> usize {
    inside_brackets(cell).map_or(0, |inside| list_fields(inside).filter(|field| is_number(field)).count())
}

fn number_count(record: &ByteRecord) -> usize {
    record.iter().map(|cell| list_length(cell) + usize::from(is_number(cell))).sum()
}

fn median(mut counts: Vec<usize>) -> usize {
    counts.sort_unstable();
    counts.get(counts.len() / 2).copied().unwrap_or(0)
}

/// The separator that finds the most numbers, or `None` if the file is a token and numbers between blanks.
pub fn delimiter(sample: &FirstLines) -> Option<u8> {
    let lines = sample.lines();
    if lines.len() > 1 && text::header(lines[0].1).is_some() {
        return None;
    }
    let starts_with_decimal =
        |line: &[u8]| text::fields(line).next().is_some_and(|first| first.contains(&b'.') && is_number(first));
    let has_no_tokens = lines.len() > 1 && lines.iter().all(|(_, line)| starts_with_decimal(line));
    // R's write.table puts every word in quotes.
    let is_quoted =
        |(_, line): &(usize, &[u8])| line.starts_with(b"\"") && line[1..].windows(2).any(|pair| pair == b"\" ");
    let has_quoted_tokens = lines.len() > 1 && lines.iter().all(is_quoted);
    let as_text = median(lines.iter().map(|(_, line)| text::trailing_numbers(line)).collect());
    let judge = |delimiter| {
        let count =
            median(records(sample, delimiter).iter().filter(|record| record.len() > 1).map(number_count).collect());
        Some((count, count))
    };
    let (delimiter, count) = delimited::sniff(VISIBLE_DELIMITERS, judge)?;
    let is_table =
        || Start::new(sample, Syntax::standard(delimiter)).is_ok_and(|table| table.is_more_than_word_vectors());
    match delimiter {
        _ if has_quoted_tokens && as_text > count => Some(b' '),
        b'\t' if count >= as_text && (has_no_tokens || is_table()) => Some(delimiter),
        b'\t' if count > 0 && count >= as_text => None,
        _ if count > as_text => Some(delimiter),
        _ if has_no_tokens && as_text > 0 => Some(b' '),
        // A single column of bracketed vectors has no separator to find.
        _ => (as_text == 0 && records(sample, b',').iter().any(|record| number_count(record) > 1)).then_some(b','),
    }
}

/// The start of a table.
#[derive(Debug)]
pub struct Start {
    /// Numbers as floats, bracketed numbers as lists, and everything else as text.
    pub schema: SchemaRef,
    /// As it was written.
    pub header: Option<Vec<u8>>,
    /// The lines above the header that are not blank.
    pub titles: usize,
    /// The records from the first row of data on.
    pub rows: Vec<ByteRecord>,
}

/// pandas names columns 0, 1, 2, … when they have no names.
fn counts_up(record: &ByteRecord) -> bool {
    let whole = |cell: &[u8]| std::str::from_utf8(cell).ok()?.trim().parse::<usize>().ok();
    let Some(names) = record.iter().filter(|cell| is_number(cell)).map(whole).collect::<Option<Vec<_>>>() else {
        return false;
    };
    names.len() > 1 && names[0] <= 1 && names.windows(2).all(|pair| pair[1] == pair[0] + 1)
}

fn filled_width(record: &ByteRecord) -> usize {
    (0..record.len()).rfind(|&column| !record[column].trim_ascii().is_empty()).map_or(0, |last| last + 1)
}

impl Start {
    pub fn new(sample: &FirstLines, syntax: Syntax) -> Result<Self> {
        let mut above = delimited::first_records(sample.body(), syntax, SAMPLE_LINES);
        let counts: Vec<usize> = above.iter().map(number_count).collect();
        // Below a header, or with no row after them, the numbers 0, 1, 2 are values.
        let is_below_header =
            |index: usize| above[..index].last().is_some_and(|last| filled_width(last) + 1 >= above[index].len());
        let is_header = |index: usize| counts_up(&above[index]) && index + 1 < above.len() && !is_below_header(index);
        let is_data = |&index: &usize| 2 * counts[index] >= usual(&counts).max(1) && !is_header(index);
        let first = (0..above.len()).find(is_data).ok_or_else(|| Error::input("the table has no row with a vector"))?;
        let rows = above.split_off(first);
        let data_width = usual(&rows.iter().map(filled_width).collect::<Vec<_>>());
        let header =
            above.pop_if(|record| filled_width(record) + 1 >= data_width && (record.len() > 1 || data_width == 1));
        let width = data_width.max(header.as_ref().map_or(0, filled_width));
        let types: Vec<DataType> = (0..width).map(|column| column_type(&rows, column)).collect();
        let names = match &header {
            Some(header) => {
                // R leaves out the heading of its row names.
                let shift = width.saturating_sub(header.len());
                let name = |column: usize| column.checked_sub(shift).map_or(&b""[..], |column| &header[column]);
                let text = |column| String::from_utf8(name(column).to_vec()).map_err(|_| crate::error::not_utf8());
                let mut names: Vec<String> = (0..width).map(text).collect::<Result<_>>()?;
                // np.savetxt marks its header as a comment.
                if let Some(first) = names.first_mut().filter(|first| first.len() > 2 && first.starts_with("# ")) {
                    first.drain(..2);
                }
                names
            }
            None => invent_names(&rows, &types),
        };
        let fields = names.into_iter().zip(types).map(|(name, data_type)| Field::new(name, data_type, true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let written = |mut header: ByteRecord| {
            let text = &sample.body()[header.position().map_or(0, |position| position.byte() as usize)..];
            let text = &text[text.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count()..];
            let mut reader = syntax.reader(text);
            let length = reader.read_byte_record(&mut header).map_or(0, |_| reader.position().byte() as usize);
            text[..text[..length].iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1)].to_vec()
        };
        Ok(Self { schema, header: header.map(written), titles: above.len(), rows })
    }

    pub fn unescape_names(&mut self) {
        let fields = self.schema.fields().iter();
        let fields = fields.map(|field| field.as_ref().clone().with_name(delimited::unescape_formula(field.name())));
        self.schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    }

    fn is_more_than_word_vectors(&self) -> bool {
        self.header.is_some() || self.schema.fields().iter().skip(1).any(|field| !field.data_type().is_floating())
    }
}

/// Whether most of a column's filled cells pass a test. A damaged cell must not change what the column is.
fn mostly(rows: &[ByteRecord], column: usize, test: impl Fn(&[u8]) -> bool) -> bool {
    let cells = rows.iter().filter_map(|row| row.get(column)).filter(|cell| !cell.trim_ascii().is_empty());
    let (passed, all) = cells.fold((0, 0), |(passed, all), cell| (passed + usize::from(test(cell)), all + 1));
    2 * passed > all
}

fn column_type(rows: &[ByteRecord], column: usize) -> DataType {
    if mostly(rows, column, |cell| list_length(cell) > 0) {
        DataType::new_list(DataType::Float32, true)
    } else if mostly(rows, column, is_number) {
        DataType::Float32
    } else {
        DataType::Utf8
    }
}

/// Without a header, a first column that is not of decimals is the token, and the other numbers are the vector.
fn invent_names(rows: &[ByteRecord], types: &[DataType]) -> Vec<String> {
    let is_decimal = |cell: &[u8]| is_number(cell) && !cell.trim_ascii().iter().all(u8::is_ascii_digit);
    let all_decimal = |column: usize| rows.iter().all(|row| row.get(column).is_some_and(is_decimal));
    let first_text = types.iter().position(|data_type| *data_type == DataType::Utf8);
    let has_index =
        types[0].is_floating() && (!mostly(rows, 0, is_decimal) || (first_text.is_none() && !all_decimal(0)));
    let token = first_text.or(has_index.then_some(0));
    let name = |(column, data_type): (usize, &DataType)| match data_type {
        _ if token == Some(column) => "token".to_owned(),
        _ if column == 0 && has_index => "index".to_owned(),
        DataType::Float32 => format!("d{column}"),
        DataType::Utf8 => format!("column {}", column + 1),
        _ => "embedding".to_owned(),
    };
    types.iter().enumerate().map(name).collect()
}
