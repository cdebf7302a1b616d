//! The records of a delimited file, both as values and as they were written.

use std::cell::RefCell;
use std::io::{self, Read};
use std::ops::Range;

use csv::ByteRecord;

use crate::delimited::{self, Syntax};
use crate::format::lines::line_at;
use crate::{Object, Place, Result, Store, limits};

pub struct Record<'a> {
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
        std::str::from_utf8(cell.unwrap_or_default()).map_err(|_| crate::error::not_utf8())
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

/// Calls `visit` with each record from byte `start` on that is not blank, and adds the line to its errors.
pub fn each_record(
    store: &Store,
    object: &Object,
    start: u64,
    syntax: Syntax,
    mut visit: impl FnMut(&Record) -> Result<()>,
) -> Result<()> {
    let seen = RefCell::default();
    let mut reader = syntax.reader(Keeping { inner: store.reader(object, start..object.size), seen: &seen });
    let mut cells = ByteRecord::new();
    loop {
        let before = reader.position().byte();
        let is_read = reader.read_byte_record(&mut cells);
        let Seen { bytes, start: at } = &mut *seen.borrow_mut();
        let rest = &bytes[*at..];
        let length = (reader.position().byte() - before) as usize;
        // A record's position is where the last one ended, before any line breaks.
        let breaks = rest.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        let text = rest.get(breaks..length).unwrap_or_default();
        let outcome = match is_read {
            Ok(false) => return Ok(()),
            Ok(true) if delimited::is_blank(&cells) => Ok(()),
            Ok(true) => visit(&Record { cells: &cells, text, spans: text.contains(&b'"').then(|| syntax.spans(text)) }),
            Err(error) => Err(error.into()),
        };
        if let Err(error) = outcome {
            return Err(error.at(Place::Line(line_at(store, object, start + before + breaks as u64)?)));
        }
        *at += length;
    }
}
