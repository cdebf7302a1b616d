//! A text file as lines: its first few, or those that begin in a range of bytes.

use std::{io::BufRead, ops::Range};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Object, Place, Result, Store, encoding::BOM, limits};

/// How many lines decide a file's layout.
pub const SAMPLE_LINES: usize = 64;

/// The first whole lines of a text file.
pub struct FirstLines {
    bytes: Bytes,
    pub has_bom: bool,
}

impl FirstLines {
    pub fn read(store: &Store, object: &Object) -> Result<Self> {
        let mut length = 256 << 10;
        loop {
            let bytes = store.head(object, length)?;
            let ends = || memchr::memchr2_iter(b'\n', b'\r', &bytes);
            let is_whole = bytes.len() as u64 == object.size;
            if is_whole || length > limits::LINE_BYTES || ends().count() >= SAMPLE_LINES {
                let end = if is_whole { Some(bytes.len()) } else { ends().next_back() };
                let bytes = bytes.slice(..end.ok_or_else(limits::long_line)?);
                return Ok(Self { has_bom: bytes.starts_with(BOM), bytes });
            }
            length = (4 * length).min(limits::LINE_BYTES + 1);
        }
    }

    /// The start of a file whose lines may be of any length.
    pub fn of_head(head: Bytes) -> Self {
        Self { has_bom: head.starts_with(BOM), bytes: head }
    }

    /// Where the text starts in the file.
    pub fn start(&self) -> usize {
        if self.has_bom { BOM.len() } else { 0 }
    }

    pub fn body(&self) -> &[u8] {
        &self.bytes[self.start()..]
    }

    /// The lines that are not blank, each with its offset in the file.
    pub fn lines(&self) -> Vec<(usize, &[u8])> {
        let lines = self
            .body()
            .split(|&byte| byte == b'\n')
            .scan(self.start(), |offset, line| Some((std::mem::replace(offset, *offset + line.len() + 1), line)));
        lines.filter(|(_, line)| !line.trim_ascii().is_empty()).take(SAMPLE_LINES).collect()
    }
}

/// The number of the line that holds a byte. Only an error pays for counting.
pub fn line_at(store: &Store, object: &Object, offset: u64) -> Result<u64> {
    let (mut reader, mut line) = (store.reader(object, 0..offset), 1);
    while let bytes @ [_, ..] = reader.fill_buf()? {
        line += memchr::memchr_iter(b'\n', bytes).count() as u64;
        let length = bytes.len();
        reader.consume(length);
    }
    Ok(line)
}

/// The lines that begin within a range of bytes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Lines {
    pub object: Object,
    pub range: Range<u64>,
}

impl Lines {
    /// Calls `visit` with each line, and the text from its start on, which a parser may look ahead into.
    pub fn each(&self, store: &Store, mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        // A block that fits the CPU's cache is parsed faster than a whole shard.
        let block: usize = if matches!(self.object.location, crate::Location::Local(_)) { 256 << 10 } else { 8 << 20 };
        let at_start = self.range.start == 0 || (self.range.start == 3 && store.head(&self.object, 3)? == BOM);
        // The byte before the range says whether a line begins exactly at its start.
        let (mut offset, mut skip) = (self.range.start - u64::from(!at_start), !at_start);
        let mut wanted = block;
        while offset < self.range.end {
            let end = (offset + wanted as u64).min(self.object.size).min(self.range.end + wanted as u64 / 2);
            let bytes = store.read(&self.object, offset..end)?;
            let last = (end == self.object.size).then_some(bytes.len());
            let mut start = 0;
            for line_end in memchr::memchr_iter(b'\n', &bytes).chain(last) {
                if offset + start as u64 >= self.range.end {
                    return Ok(());
                }
                if !std::mem::take(&mut skip)
                    && let Err(error) = visit(&bytes[start..line_end], &bytes[start..])
                {
                    return Err(error.at(Place::Line(line_at(store, &self.object, offset + start as u64)?)));
                }
                start = line_end + 1;
            }
            if start == 0 && bytes.len() > limits::LINE_BYTES {
                return Err(limits::long_line().at(Place::Line(line_at(store, &self.object, offset)?)));
            }
            wanted = if start == 0 { (2 * wanted).min(2 * limits::LINE_BYTES + 2) } else { block };
            offset += start as u64;
        }
        Ok(())
    }
}
