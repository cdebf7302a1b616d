//! The records of a delimited file, both as values and as they were written.

use std::cell::RefCell;
use std::io::{self, Read};
use std::ops::Range;

use csv::ByteRecord;

use super::{Syntax, is_blank};
use crate::{Error, Place, Result, limits};

pub struct Record<'a> {
    /// Where it starts.
    pub line: u64,
    pub cells: &'a ByteRecord,
    text: &'a [u8],
    /// Where each cell lies in the text, if any has quotes.
    spans: Option<Vec<Range<usize>>>,
}

impl Record<'_> {
    /// A cell with its quotes. One that the record stops short of is empty.
    pub fn written(&self, column: usize) -> Result<&str> {
        let cell = match &self.spans {
            Some(spans) => spans.get(column).map(|span| &self.text[span.clone()]),
            None => self.cells.get(column),
        };
        let cell = std::str::from_utf8(cell.unwrap_or_default()).map_err(|_| crate::error::not_utf8())?;
        Ok(cell.trim_end_matches('\r'))
    }
}

/// The bytes from the start of the current record on.
#[derive(Default)]
struct Seen {
    bytes: Vec<u8>,
    /// Where in them that record starts.
    start: usize,
}

/// Keeps what it reads. Fails once a single record has taken more than a line may, as an unclosed quote would.
struct Keeping<'a, R> {
    inner: R,
    seen: &'a RefCell<Seen>,
}

impl<R: Read> Read for Keeping<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let Seen { bytes, start } = &mut *self.seen.borrow_mut();
        bytes.drain(..std::mem::take(start));
        if bytes.len() > limits::LINE_BYTES {
            return Err(limits::long_line().into());
        }
        let amount = self.inner.read(out)?;
        bytes.extend(&out[..amount]);
        Ok(amount)
    }
}

/// `None` for a record that is blank. A lone pair of quotes is an empty cell, and so a row.
fn record<'a>(line: u64, cells: &'a mut ByteRecord, text: &'a [u8], syntax: Syntax) -> Result<Option<Record<'a>>> {
    let stray = || {
        Error::input("a quote opens a cell, and does not end it")
            .fix("put the whole cell in quotes, and write each quote inside it twice")
    };
    let spans = memchr::memchr(b'"', text).map(|_| syntax.spans(text).ok_or_else(stray)).transpose()?;
    if let Some(spans) = spans.as_ref().filter(|_| syntax.is_padded) {
        let value =
            |span: &Range<usize>| syntax.escape.unquoted(&String::from_utf8_lossy(&text[span.clone()])).into_owned();
        cells.clear();
        spans.iter().for_each(|span| cells.push_field(value(span).as_bytes()));
    }
    if cells.as_slice().starts_with(br#"{"ImportId""#) {
        return Err(
            Error::input("this export of Qualtrics has three rows of headings").fix("delete the second and the third")
        );
    }
    Ok((!is_blank(cells) || text == b"\"\"").then_some(Record { line, cells, text, spans }))
}

/// Calls `visit` with each record from byte `start` on that is not blank, and adds the line to its errors.
pub fn each_record(
    text: impl Read,
    syntax: Syntax,
    start: u64,
    mut visit: impl FnMut(&Record) -> Result<()>,
) -> Result<()> {
    let seen = RefCell::default();
    let mut reader = syntax.reader(Keeping { inner: text, seen: &seen });
    let mut cells = ByteRecord::new();
    let is_break = |byte: &&u8| matches!(byte, b'\r' | b'\n');
    loop {
        let before = reader.position().clone();
        let is_read = reader.read_byte_record(&mut cells);
        let Seen { bytes, start: at } = &mut *seen.borrow_mut();
        let whole = &bytes[*at..][..(reader.position().byte() - before.byte()) as usize];
        // A record's position is where the last one ended, before any line breaks.
        let (breaks, text) = whole.split_at(whole.iter().take_while(is_break).count());
        let text = &text[..text.len() - text.iter().rev().take_while(is_break).count()];
        let line = (before.line() + memchr::memchr_iter(b'\n', breaks).count() as u64).max(before.record() + 1);
        match is_read {
            Ok(false) => return Ok(()),
            Ok(true) if before.byte() < start => Ok(()),
            Ok(true) => {
                record(line, &mut cells, text, syntax).and_then(|record| record.iter().try_for_each(&mut visit))
            }
            Err(error) => Err(error.into()),
        }
        .map_err(|error| error.at(Place::Line(line)))?;
        *at += whole.len();
    }
}
