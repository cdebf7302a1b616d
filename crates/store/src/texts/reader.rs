//! The texts of one file after another, whatever the format of each.

use std::io::{BufRead, Read};

use arrow_schema::{Field, Schema};
use unskew_core::message::{Message, argument, argument_with, message};

use super::shards::{self, TextWriter};
use super::{TextOptions, Texts};
use crate::delimited::{self, Header, Syntax, VISIBLE_DELIMITERS};
use crate::encoding::BOM;
use crate::error::reading;
use crate::format::detect::Content;
use crate::format::json_lines::{self, Cells};
use crate::format::lines::{FirstLines, SAMPLE_LINES};
use crate::format::{self, arrow, parquet};
use crate::names::{has_ending, some_of};
use crate::{Error, Object, Place, Result, Store, layout, limits, raw};

const HEAD_BYTES: usize = 256 << 10;

pub struct TextReader<'a> {
    store: &'a Store,
    asked: TextOptions<'a>,
    verbatim: bool,
    pub out: TextWriter<'a>,
    warnings: Vec<Message>,
}

fn fields(schema: &Schema) -> Vec<Field> {
    schema.fields().iter().map(|field| layout::with_class_names(field, schema)).collect()
}

/// Whether a file's first records all have the same number of cells, and more than one.
fn is_regular(head: &[u8], delimiter: u8) -> bool {
    let syntax = Syntax::of(head, delimiter).unwrap_or(Syntax::standard(delimiter));
    let mut records = delimited::first_records(head, syntax, SAMPLE_LINES);
    records.truncate(records.len().saturating_sub(usize::from(head.len() + BOM.len() >= HEAD_BYTES)));
    records.len() > 1 && records[0].len() > 1 && records.iter().all(|record| record.len() == records[0].len())
}

/// Whether a file that has no column of texts is still a table: of tabs, or under headings of one word each.
fn is_table(head: &[u8]) -> bool {
    let has_headings = head.split(|byte| b"\r\n".contains(byte)).next().is_some_and(|line| !line.contains(&b' '));
    VISIBLE_DELIMITERS.iter().any(|&delimiter| (has_headings || delimiter == b'\t') && is_regular(head, delimiter))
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
        if json_lines::is_json(&sample) || has_ending(&object.name(), &["json", "jsonl", "ndjson"]) {
            return self.json_lines(object);
        }
        let (TextOptions { column, csv, .. }, head) = (self.asked, sample.body());
        let is_named_table = column != "text" || has_ending(&object.name(), &["csv", "tsv"]);
        let names_column =
            |names: &[String], _| names.iter().any(|name| self.column_name(name).eq_ignore_ascii_case(column));
        // In a file of lines, one may have the word "text", alone or between commas.
        let is_header = |header: &Header| {
            let is_plain = !header.has_titles && !head[..header.end as usize].windows(2).any(|pair| pair == b", ");
            let below_titles = head[..header.end as usize].trim_ascii_end().iter().rposition(|&byte| byte == b'\n');
            is_named_table || is_plain || is_regular(&head[below_titles.unwrap_or(0)..], header.delimiter)
        };
        match Header::find(head, VISIBLE_DELIMITERS, names_column).filter(is_header) {
            Some(header) if csv => self.csv(object, sample.start() as u64, &header),
            None if csv && (is_named_table || (!is_one_document && is_table(head))) => {
                let as_lines = format!(", or if each line is one text, put the line {column:?} above them");
                Err(Error::input(format!("no header names a column {column:?}")).fix(message![
                    "name the texts' column with ",
                    argument("text_column"),
                    as_lines
                ]))
            }
            Some(_) if has_ending(&object.name(), &["csv", "tsv"]) => {
                self.warn(message![
                    "each line is read whole, as a document; for one column, give ",
                    argument_with("text_column", column)
                ]);
                self.lines(object, head)
            }
            _ if is_one_document => self.document(&self.store.read_all(object)?),
            _ => self.lines(object, head),
        }
    }

    fn document(&mut self, text: &[u8]) -> Result<()> {
        let text = std::str::from_utf8(text.strip_prefix(BOM).unwrap_or(text)).map_err(|_| crate::error::not_utf8())?;
        self.out.document(text.trim_end_matches(['\r', '\n']))
    }

    fn lines(&mut self, object: &Object, head: &[u8]) -> Result<()> {
        let line_end = if head.contains(&b'\n') || !head.contains(&b'\r') { b'\n' } else { b'\r' };
        let mut reader = self.store.reader(object, 0..object.size);
        let mut text = Vec::new();
        let mut line = 1;
        loop {
            (&mut reader).take((limits::LINE_BYTES + 1 - text.len()) as u64).read_until(line_end, &mut text)?;
            if text.is_empty() {
                return Ok(());
            }
            let is_whole = text.len() <= limits::LINE_BYTES || text.ends_with(&[line_end]);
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

    fn csv(&mut self, object: &Object, start: u64, header: &Header) -> Result<()> {
        let text = || self.store.reader(object, start..object.size);
        let (syntax, rows) = (Syntax::of(text(), header.delimiter)?, text());
        if header.names.iter().any(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(crate::error::not_utf8());
        }
        let field = |name: &String| raw::cell_field(self.column_name(name), syntax.escape, self.verbatim);
        let mut cells = Cells::new(header.names.iter().map(field).collect());
        delimited::each_record(rows, syntax, header.end, |record| {
            delimited::check_width(record.cells.iter(), header.names.len())?;
            let row = (0..header.names.len()).map(|column| record.written(column).map(Some));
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
