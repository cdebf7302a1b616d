//! How a file's cells are told apart and quoted.

use std::borrow::Cow;
use std::io::{BufRead, Read};
use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2};
use serde::{Deserialize, Serialize};

use crate::{Error, Place, Result, limits};

/// How a quote is written inside a quoted cell.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Escape {
    Doubled,
    /// Spark's way, and that of R's `write.table`.
    Backslash,
    /// No cell is quoted, so a quote is text like any other.
    Unquoted,
}

impl Escape {
    /// The length of a cell's quoted part, unless it never closes. `keep` is given each piece of its text.
    fn quoted_part(self, cell: &[u8], mut keep: impl FnMut(&[u8])) -> Option<usize> {
        let mut at = 1;
        loop {
            let mark = at + memchr2(b'"', if self == Self::Backslash { b'\\' } else { b'"' }, &cell[at..])?;
            keep(&cell[at..mark]);
            at = match cell[mark..] {
                [b'\\', b'"' | b'\\', ..] | [b'"', b'"', ..] => mark + 2,
                [b'"', ..] => return Some(mark + 1),
                _ => mark + 1,
            };
            keep(&cell[at - 1..at]);
        }
    }

    /// The text of a cell as it was written.
    pub fn unquoted(self, cell: &str) -> Cow<'_, str> {
        if self == Self::Unquoted || !cell.starts_with('"') {
            return cell.into();
        }
        let mut text = Vec::with_capacity(cell.len());
        self.quoted_part(cell.as_bytes(), |piece| text.extend(piece));
        String::from_utf8_lossy(&text).into_owned().into()
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Syntax {
    pub delimiter: u8,
    pub escape: Escape,
    /// Whether a quoted cell may follow blanks, as when a file is typed.
    pub is_padded: bool,
    /// Whether a carriage return within a line is text.
    is_cr_text: bool,
}

impl Syntax {
    pub fn new(delimiter: u8, escape: Escape) -> Self {
        Self { delimiter, escape, is_padded: false, is_cr_text: false }
    }

    pub fn standard(delimiter: u8) -> Self {
        Self::new(delimiter, Escape::Doubled)
    }

    /// Looks through a whole file, since the first line that tells can be anywhere. Quotes are text if some do not
    /// enclose a cell, and each line is a whole row without them.
    pub fn of(mut text: impl BufRead, delimiter: u8) -> Result<Self> {
        let head = text.fill_buf()?;
        let first_end = memchr2(b'\r', b'\n', head).map(|at| &head[at..]);
        let end = if matches!(first_end, Some([b'\r', next, ..]) if *next != b'\n') { b'\r' } else { b'\n' };
        let is_blank = delimiter.is_ascii_whitespace();
        let padded = Self { is_padded: !is_blank, ..Self::standard(delimiter) };
        // With doubled quotes, one after a backslash ends its cell or is doubled.
        let is_escaped = |three: &[u8]| three[1] == b'"' && ![delimiter, b'"'].contains(&three[2]);
        let (mut syntax, mut buffer) = (Self::standard(delimiter), Vec::new());
        let (mut width, mut may_be_unquoted, mut first_stray, mut odd_lines) = (0, true, None, 0);
        for number in 1.. {
            buffer.clear();
            if (&mut text).take(limits::LINE_BYTES as u64).read_until(end, &mut buffer)? == 0 {
                break;
            }
            let line = &buffer[..buffer.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1)];
            syntax.is_cr_text |= memchr(b'\r', line).is_some();
            let quotes = memchr_iter(b'"', line).count();
            let spans = if quotes > 0 { padded.spans(line) } else { Some(Vec::new()) };
            if memchr_iter(b'\\', line).filter_map(|at| line.get(at..at + 3)).any(is_escaped) {
                syntax.escape = Escape::Backslash;
            }
            let count = memchr_iter(delimiter, line).count();
            if width == 0 {
                width = count;
                may_be_unquoted = count == 0 || spans.is_none() || !line.starts_with(b"\"");
            }
            may_be_unquoted &= count == width || delimiter == b' ' || line.trim_ascii().is_empty();
            first_stray = first_stray.or(spans.is_none().then_some(number));
            odd_lines += quotes % 2;
            let follows_blank = |span: &Range<usize>| !is_blank && line[..span.start].ends_with(b" ");
            syntax.is_padded |= spans.iter().flatten().any(follows_blank);
        }
        syntax.is_padded &= first_stray.is_none();
        let may_span_lines = odd_lines > 0 && odd_lines % 2 == 0 && (width == 0 || !is_blank);
        match first_stray.filter(|_| may_be_unquoted && syntax.escape == Escape::Doubled) {
            Some(_) if !may_span_lines => Ok(Self { escape: Escape::Unquoted, ..syntax }),
            Some(line) if width > 0 => Err(Error::input("this quote may open a cell of several lines, or be text")
                .at(Place::Line(line))
                .fix("save the table with every cell in quotes, or as Parquet")),
            _ => Ok(syntax),
        }
    }

    pub fn reader<R: Read>(self, text: R) -> csv::Reader<R> {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(self.delimiter).has_headers(false).flexible(true).buffer_capacity(256 << 10);
        builder.quoting(self.escape != Escape::Unquoted && !self.is_padded);
        builder.terminator(if self.is_cr_text { csv::Terminator::Any(b'\n') } else { csv::Terminator::CRLF });
        builder.escape((self.escape == Escape::Backslash).then_some(b'\\')).from_reader(text)
    }

    /// Where each cell lies in the text of one record, with its quotes. `None` if a quote opens a cell and does not end it.
    pub fn spans(self, record: &[u8]) -> Option<Vec<Range<usize>>> {
        let (mut spans, mut start) = (Vec::new(), 0);
        while let Some(rest) = record.get(start..) {
            let cell = if self.is_padded { rest.trim_ascii_start() } else { rest };
            let is_quoted = cell.starts_with(b"\"") && self.escape != Escape::Unquoted;
            let quoted = if is_quoted { self.escape.quoted_part(cell, |_| ())? } else { 0 };
            let bare = memchr(self.delimiter, &cell[quoted..]).unwrap_or(cell.len() - quoted);
            if is_quoted && !cell[quoted..][..bare].trim_ascii().is_empty() {
                return None;
            }
            start += rest.len() - cell.len();
            spans.push(start..start + quoted + bare);
            start += quoted + bare + 1;
        }
        Some(spans)
    }

    /// Appends a cell, in quotes if it needs them.
    pub fn write(self, cell: &[u8], out: &mut Vec<u8>) {
        if !cell.iter().any(|byte| [self.delimiter, b'"', b'\r', b'\n'].contains(byte)) {
            return out.extend(cell);
        }
        out.push(b'"');
        for &byte in cell {
            match (byte, self.escape) {
                (b'"' | b'\\', Escape::Backslash) => out.push(b'\\'),
                (b'"', _) => out.push(b'"'),
                _ => {}
            }
            out.push(byte);
        }
        out.push(b'"');
    }
}
