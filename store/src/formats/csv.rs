//! CSV and TSV, with a column for each dimension or the vector in one bracketed cell.

use std::cell::Cell;
use std::io::{self, Read};
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{Array, ArrayRef};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field, Schema};
use csv::ByteRecord;
use serde::{Deserialize, Serialize};

use super::columns::Choice;
use super::csv_sniff::{self, Sniffed};
use super::text::{BOM, Sample, line_at};
use super::{Format, Opened, Options, numbers};
use crate::dataset::{SHARD_BYTES, rows_per_shard};
use crate::rows::wrong_count;
use crate::{Error, Layout, Object, Place, Result, Rows, ShardWriter, Store, limits};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dialect {
    pub delimiter: u8,
    header: bool,
    bom: bool,
    crlf: bool,
    decimal_comma: bool,
    /// Whether a bracketed vector has commas, as Python writes a list, or only spaces, as NumPy does.
    list_commas: bool,
}

impl Dialect {
    pub(crate) fn standard(delimiter: u8) -> Self {
        Self { delimiter, header: true, bom: false, crlf: false, decimal_comma: false, list_commas: true }
    }

    fn writer<'a>(&self, out: &'a mut Vec<u8>) -> csv::Writer<&'a mut Vec<u8>> {
        let terminator = if self.crlf { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') };
        csv::WriterBuilder::new().delimiter(self.delimiter).terminator(terminator).from_writer(out)
    }
}

/// Fails once a single record has taken more than a line may, as an unclosed quote would.
struct Bounded<'a, R> {
    inner: R,
    taken: &'a Cell<usize>,
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let amount = self.inner.read(out)?;
        self.taken.set(self.taken.get() + amount);
        if self.taken.get() > limits::LINE_BYTES { Err(limits::long_line().into()) } else { Ok(amount) }
    }
}

/// Calls `visit` with each record from byte `start` on that is not blank, and adds the line to its errors.
pub(crate) fn each_record(
    store: &Store,
    object: &Object,
    start: u64,
    delimiter: u8,
    mut visit: impl FnMut(&ByteRecord) -> Result<()>,
) -> Result<()> {
    let taken = Cell::new(0);
    let mut reader =
        csv_sniff::reader(Bounded { inner: store.reader(object, start..object.size), taken: &taken }, delimiter);
    let mut record = ByteRecord::new();
    loop {
        let offset = start + reader.position().byte();
        taken.set(0);
        let outcome = match reader.read_byte_record(&mut record) {
            Ok(false) => return Ok(()),
            Ok(true) if csv_sniff::is_blank(&record) => Ok(()),
            Ok(true) => visit(&record),
            Err(error) => Err(error.into()),
        };
        if let Err(error) = outcome {
            // A record's position is where the last one ended, before any line breaks.
            let ahead = store.read(object, offset..object.size.min(offset + 4096))?;
            let breaks = ahead.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
            return Err(error.at(Place::Line(line_at(store, object, offset + breaks as u64)?)));
        }
    }
}

pub fn open(store: &Store, object: &Object, sample: &Sample, delimiter: u8, options: &Options) -> Result<Opened> {
    let table = Sniffed::new(sample, delimiter)?;
    let mut choice = Choice::new(&table.schema, options)?;
    // Whatever is not the vector stays text, so that it is written back as it was.
    let fields =
        table.schema.fields().iter().enumerate().map(|(column, field)| match choice.vector.contains(&column) {
            true => field.clone(),
            false => Arc::new(Field::new(field.name(), DataType::Utf8, true)),
        });
    let first = &table.rows[0];
    let first_length = |column| {
        Ok(first
            .get(column)
            .and_then(numbers::inside_brackets)
            .map_or(1, |inside| numbers::list_fields(inside).count()))
    };
    let layout = choice.layout(Arc::new(Schema::new(fields.collect::<Vec<_>>())), first_length)?;
    let has_comma = table
        .rows
        .iter()
        .any(|row| choice.vector.iter().any(|&column| row.get(column).is_some_and(|cell| cell.contains(&b','))));
    let dialect = Dialect {
        delimiter,
        header: table.has_header,
        bom: sample.has_bom,
        crlf: sample.lines().first().is_some_and(|(_, line)| line.ends_with(b"\r")),
        decimal_comma: has_comma && layout.is_spread(),
        list_commas: has_comma,
    };
    if table.titles > 0 {
        choice.warnings.push(format!("skipped {} line(s) of titles above the table", table.titles));
    }

    let shard_rows = rows_per_shard(options.shard_rows, 4 * layout.dim);
    let is_padded = choice.vector.iter().filter_map(|&column| first.get(column)).any(|cell| cell.trim_ascii() != cell);
    let mut shard = Builder::new(&layout, is_padded);
    let mut shards = ShardWriter::new(store, layout.clone());
    let start = sample.start() as u64 + first.position().map_or(0, csv::Position::byte);
    each_record(store, object, start, delimiter, |record| {
        shard.push(record)?;
        if shard.values.len() == shard_rows * layout.dim || shard.text_bytes > 4 * SHARD_BYTES {
            shard.flush(&mut shards)?;
        }
        Ok(())
    })?;
    shard.flush(&mut shards)?;
    Ok(Opened::new(Format::Csv(dialect), shards.finish(), choice.warnings))
}

/// The rows of the shard being read.
struct Builder<'a> {
    layout: &'a Layout,
    values: Vec<f32>,
    others: Vec<(usize, StringBuilder)>,
    text_bytes: usize,
    /// Whether the file pads its cells with spaces, which are then no part of a token.
    is_padded: bool,
}

impl<'a> Builder<'a> {
    fn new(layout: &'a Layout, is_padded: bool) -> Self {
        let columns = layout.dimensions().into_iter().enumerate().filter(|(_, dimension)| dimension.is_none());
        Self {
            layout,
            values: Vec::new(),
            others: columns.map(|(column, _)| (column, StringBuilder::new())).collect(),
            text_bytes: 0,
            is_padded,
        }
    }

    fn push(&mut self, record: &ByteRecord) -> Result<()> {
        let token = self.layout.token.and_then(|token| record.get(self.others[token].0));
        let blame =
            |error: Error| token.into_iter().fold(error, |error, token| error.token(&String::from_utf8_lossy(token)));
        self.push_vector(record).map_err(blame)?;
        for (column, cells) in &mut self.others {
            let cell = std::str::from_utf8(record.get(*column).unwrap_or_default()).map_err(|_| Error::not_utf8())?;
            self.text_bytes += cell.len();
            cells.append_value(if self.is_padded { cell.trim_ascii() } else { cell });
        }
        Ok(())
    }

    fn push_vector(&mut self, record: &ByteRecord) -> Result<()> {
        let (width, dim) = (self.layout.schema.fields().len(), self.layout.dim);
        let overflows = record.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty());
        if overflows || self.layout.vector.iter().any(|&column| column >= record.len()) {
            let problem =
                format!("wrong number of values: {} cell(s), where the other rows have {width}", record.len());
            return Err(Error::input(problem).fix("mend the row, and put text that holds the separator in quotes"));
        }
        if self.layout.is_spread() {
            return self
                .layout
                .vector
                .iter()
                .try_for_each(|&column| numbers::value(&record[column]).map(|value| self.values.push(value)));
        }
        match numbers::push_list(&record[self.layout.vector[0]], &mut self.values)? {
            found if found == dim => Ok(()),
            found => Err(wrong_count(found, dim)),
        }
    }

    fn flush(&mut self, shards: &mut ShardWriter) -> Result<()> {
        self.text_bytes = 0;
        let others = self.others.iter_mut().map(|(_, cells)| Arc::new(cells.finish()) as ArrayRef);
        shards.write(std::mem::take(&mut self.values), others.collect())
    }
}

pub fn header(layout: &Layout, dialect: &Dialect) -> Result<Vec<u8>> {
    let mut out = if dialect.bom { BOM.to_vec() } else { Vec::new() };
    if dialect.header {
        dialect.writer(&mut out).write_record(layout.schema.fields().iter().map(|field| field.name()))?;
    }
    Ok(out)
}

pub fn encode(rows: &Rows, layout: &Layout, dialect: &Dialect, out: &mut Vec<u8>) -> Result<()> {
    let options = FormatOptions::default().with_display_error(false);
    let plain = |(other, field): (usize, &Field)| match super::json_lines::is_raw(field) {
        true => layout.text(rows, other).map(|text| Arc::new(text) as ArrayRef),
        false => Ok(rows.others[other].clone()),
    };
    let others = layout.other_fields().into_iter().enumerate().map(plain).collect::<Result<Vec<_>>>()?;
    let others = others
        .iter()
        .map(|column| ArrayFormatter::try_new(column as &dyn Array, &options))
        .collect::<Result<Vec<_>, _>>()?;
    let (dimensions, is_spread) = (layout.dimensions(), layout.is_spread());
    let (mut writer, mut cell) = (dialect.writer(out), Vec::new());
    for index in 0..rows.len() {
        let mut others = others.iter();
        for dimension in &dimensions {
            cell.clear();
            match dimension {
                Some(dimension) if is_spread => {
                    numbers::write_value(&mut cell, rows, index * rows.dim + dimension);
                    cell.iter_mut()
                        .filter(|byte| dialect.decimal_comma && **byte == b'.')
                        .for_each(|point| *point = b',');
                }
                Some(_) => {
                    cell.push(b'[');
                    numbers::write_vector(&mut cell, rows, index, if dialect.list_commas { b", " } else { b" " });
                    cell.push(b']');
                }
                None => cell.extend(
                    others
                        .next()
                        .map(|column| column.value(index).try_to_string())
                        .transpose()?
                        .unwrap_or_default()
                        .bytes(),
                ),
            }
            writer.write_field(&cell)?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    Ok(writer.flush()?)
}
