//! The texts of one file after another, whatever the format of each.

use std::io::{BufRead, Read};

use arrow_schema::{Field, Schema};
use csv::ByteRecord;
use unskew_core::message::{Message, argument, argument_with, message};

use super::shards::{self, TextWriter};
use super::{TextOptions, Texts};
use crate::delimited::{self, Escape, Syntax, VISIBLE_DELIMITERS};
use crate::encoding::BOM;
use crate::error::reading;
use crate::format::detect::Content;
use crate::format::json_lines::{self, Cells};
use crate::format::lines::FirstLines;
use crate::format::{self, arrow, parquet};
use crate::names::{has_ending, some_of};
use crate::{Error, Object, Place, Result, Store, limits, raw};

const HEAD_BYTES: usize = 256 << 10;
const MOST_TITLES: usize = 10;

pub struct TextReader<'a> {
    store: &'a Store,
    asked: TextOptions<'a>,
    verbatim: bool,
    pub out: TextWriter<'a>,
    warnings: Vec<Message>,
}

fn fields(schema: &Schema) -> Vec<Field> {
    schema.fields().iter().map(|field| field.as_ref().clone()).collect()
}

impl<'a> TextReader<'a> {
    pub fn new(store: &'a Store, asked: TextOptions<'a>, verbatim: bool) -> Self {
        let out = TextWriter::new(store, asked.column, asked.shard_rows);
        Self { store, asked, verbatim, out, warnings: Vec::new() }
    }

    pub fn warn(&mut self, warning: impl Into<Message>) {
        let warning = warning.into();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn finish(self) -> Result<Texts> {
        Ok(Texts { shards: self.out.finish()?, warnings: self.warnings })
    }

    pub fn file(&mut self, object: &Object, is_one_document: bool) -> Result<()> {
        if is_one_document && object.size == 0 {
            return self.document(b"");
        }
        let read = || match format::open::plain(self.store, object, self.asked.encoding)? {
            (object, Content::Parquet) => self.parquet(&object),
            (object, Content::Arrow { stream }) => {
                let rows = self.out.most_documents;
                arrow::each_run(self.store, &object, stream, rows, |schema, columns| {
                    self.out.table(&fields(schema), columns)
                })
            }
            (object, Content::Text) => self.text(&object, is_one_document),
            _ => Err(Error::input("this is not text, CSV, JSON Lines, Arrow or Parquet")),
        };
        reading(read).map_err(|error| error.about(object.name()))
    }

    fn text(&mut self, object: &Object, is_one_document: bool) -> Result<()> {
        let sample = FirstLines::of_head(self.store.head(object, HEAD_BYTES)?);
        if json_lines::is_json(&sample) {
            return self.json_lines(object);
        }
        let TextOptions { column, csv, .. } = self.asked;
        match self.header(&sample) {
            Some((delimiter, header)) if csv => self.csv(object, sample.start() as u64, delimiter, &header),
            None if csv && (column != "text" || has_ending(&object.name(), &["csv", "tsv"])) => {
                Err(Error::input(format!("no header names a column {column:?}"))
                    .fix(message!["name the texts' column with ", argument("text_column")]))
            }
            Some(_) if has_ending(&object.name(), &["csv", "tsv"]) => {
                self.warn(message![
                    "each line is read whole, as a document; for one column, give ",
                    argument_with("text_column", column)
                ]);
                self.lines(object)
            }
            _ if is_one_document => self.document(&self.store.read_all(object)?),
            _ => self.lines(object),
        }
    }

    fn document(&mut self, text: &[u8]) -> Result<()> {
        let text = std::str::from_utf8(text.strip_prefix(BOM).unwrap_or(text)).map_err(|_| crate::error::not_utf8())?;
        self.out.document(text.trim_end_matches(['\r', '\n']))
    }

    fn lines(&mut self, object: &Object) -> Result<()> {
        let mut reader = self.store.reader(object, 0..object.size);
        let mut text = Vec::new();
        let mut line = 1;
        loop {
            (&mut reader).take((limits::LINE_BYTES + 1 - text.len()) as u64).read_until(b'\n', &mut text)?;
            if text.is_empty() {
                return Ok(());
            }
            let is_whole = text.len() <= limits::LINE_BYTES || text.ends_with(b"\n");
            let last_blank = || text.iter().rposition(u8::is_ascii_whitespace).filter(|_| self.asked.cuts_long_lines);
            let end = if is_whole { Some(text.len() - 1) } else { last_blank() };
            let end = end.ok_or_else(|| limits::long_line().at(Place::Line(line)))?;
            self.document(&text[..=end]).map_err(|error| error.at(Place::Line(line)))?;
            text.drain(..=end);
            line += u64::from(is_whole);
            if !is_whole {
                self.warn("a line of over 16 MiB is cut between words, into several documents".to_owned());
            }
        }
    }

    fn parquet(&mut self, object: &Object) -> Result<()> {
        let file = parquet::ParquetFile::open(self.store, object)?;
        let inexact = parquet::Types::of(file.metadata()).inexact;
        if !inexact.is_empty() && !self.asked.cuts_long_lines {
            let names = some_of(inexact.iter().map(String::as_str));
            self.warn(format!("the column(s) {names} cannot keep their Parquet types"));
        }
        let rows = (shards::TEXT_BYTES / file.row_bytes().max(1)).clamp(1, self.out.most_documents);
        let fields = fields(&file.schema());
        file.batches(0..file.groups().len(), rows)?
            .try_for_each(|batch| self.out.table(&fields, batch?.columns().to_vec()))
    }

    fn json_lines(&mut self, object: &Object) -> Result<()> {
        let mut cells = Cells::new(json_lines::keys(self.store, object)?.iter().map(|key| key.field()).collect());
        // A missing column is the file's fault, and not that of a line.
        self.flush(&mut cells)?;
        json_lines::each_record(self.store, object, |record| {
            cells.push(|key| record.get(key));
            self.flush_if_full(&mut cells)
        })?;
        self.flush(&mut cells)
    }

    fn column_name<'h>(&self, heading: &'h str) -> &'h str {
        if self.verbatim { heading } else { delimited::unescape_formula(heading) }
    }

    /// The separator, and the record that names the texts' column.
    fn header(&self, sample: &FirstLines) -> Option<(u8, ByteRecord)> {
        let names_column = |record: &ByteRecord| {
            let mut headings = record.iter().filter_map(|cell| std::str::from_utf8(cell).ok());
            headings.any(|heading| self.column_name(heading).trim_ascii().eq_ignore_ascii_case(self.asked.column))
        };
        delimited::sniff(VISIBLE_DELIMITERS, |delimiter| {
            let header =
                Syntax::standard(delimiter).records(sample.body(), MOST_TITLES).into_iter().find(names_column)?;
            // A lone column fits every separator, and is usually quoted for commas.
            Some(((header.len(), delimiter == b','), header))
        })
    }

    fn csv(&mut self, object: &Object, start: u64, delimiter: u8, header: &ByteRecord) -> Result<()> {
        let syntax = Syntax { delimiter, escape: Escape::of(self.store.reader(object, 0..object.size), delimiter)? };
        let field = |heading| {
            let heading = std::str::from_utf8(heading).map_err(|_| crate::error::not_utf8())?;
            Ok(raw::cell_field(self.column_name(heading), syntax.escape, self.verbatim))
        };
        let mut cells = Cells::new(header.iter().map(field).collect::<Result<_>>()?);
        let mut is_header = true;
        let start = start + header.position().map_or(0, csv::Position::byte);
        format::csv::each_record(self.store, object, start, syntax, |record| {
            if std::mem::take(&mut is_header) {
                return Ok(());
            } else if record.cells.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
                return Err(Error::input("the row has more cells than the header")
                    .fix("put text that holds the separator in quotes"));
            }
            let row = (0..header.len()).map(|column| record.written(column).map(Some));
            cells.push_row(row.collect::<Result<_>>()?);
            self.flush_if_full(&mut cells)
        })?;
        self.flush(&mut cells)
    }

    fn flush_if_full(&mut self, cells: &mut Cells) -> Result<()> {
        if self.out.is_full(cells.rows, cells.bytes) { self.flush(cells) } else { Ok(()) }
    }

    fn flush(&mut self, cells: &mut Cells) -> Result<()> {
        let columns = cells.take();
        self.out.table(&cells.fields, columns)
    }
}
