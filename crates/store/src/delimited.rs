//! Delimited text: how its separator is found, and how its cells are quoted and escaped.

use std::borrow::Cow;
use std::io::{BufRead, Read};
use std::ops::Range;

use csv::ByteRecord;
use serde::{Deserialize, Serialize};

use crate::Result;

/// Of two that fit a text equally well, the earlier is taken.
pub const DELIMITERS: [u8; 5] = [b'\t', b';', b',', b'|', b' '];
/// Those that are not also found between the words of a sentence.
pub const VISIBLE_DELIMITERS: &[u8] = DELIMITERS.split_at(4).0;

/// What R, pandas, spreadsheets and databases write, without quotes, where there is no value.
const MISSING: [&str; 9] = ["NA", "<NA>", "NaN", "nan", "N/A", "#N/A", "NULL", "null", "\\N"];

/// The delimiter that fits best, with what `judge` found under it. It gives a score, or `None` for no fit.
pub fn sniff<S: Ord, T>(candidates: &[u8], judge: impl Fn(u8) -> Option<(S, T)>) -> Option<(u8, T)> {
    let judged = candidates.iter().rev().filter_map(|&delimiter| Some((delimiter, judge(delimiter)?)));
    judged.max_by(|(_, (a, _)), (_, (b, _))| a.cmp(b)).map(|(delimiter, (_, found))| (delimiter, found))
}

/// Whether a label, as it is written in delimited text, stands for none.
pub fn is_missing(cell: &str) -> bool {
    MISSING.contains(&cell.trim())
}

/// Whether a spreadsheet would run this text, but for any apostrophes before it. Those do not count, so that the text
/// `'=x` is escaped too, and is not mistaken for the escaped `=x`.
fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    match text.as_bytes() {
        [b'-', b'0'..=b'9' | b'.', ..] => text.replacen(',', ".", 1).parse::<f64>().is_err(),
        [first, ..] => b"=+-@\t\r".contains(first),
        [] => false,
    }
}

/// The text with an apostrophe before it, if it needs one to stay text in a spreadsheet.
pub fn escape_formula(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`escape_formula`]. Any other apostrophe stays, as in `'s`.
pub fn unescape_formula(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_formula(text)).unwrap_or(cell)
}

/// How a quote is written inside a quoted cell.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Escape {
    Doubled,
    /// Spark's way, and that of R's `write.table`.
    Backslash,
}

impl Escape {
    /// Looks through a whole file, since its first quoted quote can be anywhere.
    pub fn of(mut text: impl BufRead, delimiter: u8) -> Result<Self> {
        // The other way, a quote after a backslash ends its cell or is doubled.
        let is_escaped = |three: &[u8]| three[..2] == *b"\\\"" && ![delimiter, b'"', b'\r', b'\n'].contains(&three[2]);
        let mut block = Vec::new();
        while (&mut text).take(1 << 20).read_to_end(&mut block)? > 0 {
            if memchr::memchr_iter(b'\\', &block).filter_map(|at| block.get(at..at + 3)).any(is_escaped) {
                return Ok(Self::Backslash);
            }
            block.drain(..block.len().saturating_sub(2));
        }
        Ok(Self::Doubled)
    }

    /// The length of the quoted part of a cell that opens with a quote. `keep` is given each byte of its text.
    fn quoted_part(self, cell: &[u8], mut keep: impl FnMut(u8)) -> usize {
        let mut at = 1;
        loop {
            let (byte, length) = match cell[at..] {
                [b'\\', byte @ (b'"' | b'\\'), ..] if self == Self::Backslash => (byte, 2),
                [b'"', b'"', ..] => (b'"', 2),
                [b'"', ..] => return at + 1,
                [byte, ..] => (byte, 1),
                [] => return at,
            };
            keep(byte);
            at += length;
        }
    }

    /// The text of a cell as it was written.
    pub fn unquoted(self, cell: &str) -> Cow<'_, str> {
        if !cell.starts_with('"') {
            return cell.into();
        }
        let mut text = Vec::with_capacity(cell.len());
        let end = self.quoted_part(cell.as_bytes(), |byte| text.push(byte));
        text.extend(&cell.as_bytes()[end..]);
        String::from_utf8_lossy(&text).into_owned().into()
    }
}

/// How a file's cells are told apart.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Syntax {
    pub delimiter: u8,
    pub escape: Escape,
}

impl Syntax {
    pub fn standard(delimiter: u8) -> Self {
        Self { delimiter, escape: Escape::Doubled }
    }

    pub fn reader<R: Read>(self, text: R) -> csv::Reader<R> {
        let escape = (self.escape == Escape::Backslash).then_some(b'\\');
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(self.delimiter).escape(escape).has_headers(false).flexible(true);
        builder.buffer_capacity(256 << 10).from_reader(text)
    }

    /// The first records of a text that are not blank.
    pub fn records(self, text: &[u8], count: usize) -> Vec<ByteRecord> {
        let records = self.reader(text).into_byte_records().map_while(Result::ok);
        records.filter(|record| !is_blank(record)).take(count).collect()
    }

    /// Where each cell lies in the text of one record, with its quotes.
    pub fn spans(self, record: &[u8]) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        let mut start = 0;
        while let Some(rest) = record.get(start..) {
            let quoted = if rest.starts_with(b"\"") { self.escape.quoted_part(rest, drop) } else { 0 };
            let bare = memchr::memchr3(self.delimiter, b'\r', b'\n', &rest[quoted..]).unwrap_or(rest.len() - quoted);
            let end = start + quoted + bare;
            spans.push(start..end);
            start = if record.get(end) == Some(&self.delimiter) { end + 1 } else { usize::MAX };
        }
        spans
    }

    /// Appends a cell, in quotes if it needs them.
    pub fn write(self, cell: &[u8], out: &mut Vec<u8>) {
        if !cell.iter().any(|byte| [self.delimiter, b'"', b'\r', b'\n'].contains(byte)) {
            return out.extend(cell);
        }
        out.push(b'"');
        for &byte in cell {
            match (byte, self.escape) {
                (b'"', Escape::Doubled) => out.push(b'"'),
                (b'"' | b'\\', Escape::Backslash) => out.push(b'\\'),
                _ => {}
            }
            out.push(byte);
        }
        out.push(b'"');
    }
}

pub fn is_blank(record: &ByteRecord) -> bool {
    record.as_slice().trim_ascii().is_empty()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn written_cells_are_found_and_read_back(cells in prop::collection::vec("[aé,\"\\\\\n ]{0,5}", 2..5), backslash: bool) {
            let syntax = Syntax { delimiter: b',', escape: if backslash { Escape::Backslash } else { Escape::Doubled } };
            let mut record = Vec::new();
            for cell in &cells {
                syntax.write(cell.as_bytes(), &mut record);
                record.push(b',');
            }
            record.pop();
            let text = String::from_utf8(record).unwrap();
            let ours: Vec<_> = syntax.spans(text.as_bytes()).into_iter().map(|span| syntax.escape.unquoted(&text[span])).collect();
            prop_assert_eq!(&ours, &cells);
            let theirs = syntax.reader(text.as_bytes()).into_records().next().unwrap().unwrap();
            prop_assert_eq!(theirs.iter().collect::<Vec<_>>(), cells);
        }
    }
}
