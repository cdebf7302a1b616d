//! The header of a table whose columns are known by name.

use std::cmp::Reverse;

use csv::ByteRecord;

use super::{Syntax, is_blank, sniff};

/// How far down a header may be, below titles.
pub const MOST_TITLES: usize = 20;
/// The delimiter of a table of one column. No text has it.
const NO_DELIMITER: u8 = 0x1f;

pub struct Header {
    pub delimiter: u8,
    /// Without the empty ones at the end.
    pub names: Vec<String>,
    pub has_titles: bool,
    /// Where the rows start in the text.
    pub end: u64,
}

/// A title has fewer cells than the table, or else its cells are prose.
fn is_title(record: &ByteRecord, width: usize) -> bool {
    let filled: Vec<&[u8]> = record.iter().filter(|cell| !cell.trim_ascii().is_empty()).collect();
    let follow_blanks = filled.len() > 1 && filled[1..].iter().all(|cell| cell.starts_with(b" "));
    filled.len() < width || follow_blanks || filled.iter().all(|cell| cell.contains(&b' '))
}

impl Header {
    /// The first record of a text's `head` whose names `accepts` takes, with that delimiter, and that only titles precede.
    pub fn find(head: &[u8], delimiters: &[u8], accepts: impl Fn(&[String], u8) -> bool) -> Option<Self> {
        let judge = |delimiter: u8| {
            let (mut reader, mut above) = (Syntax::standard(delimiter).reader(head), Vec::new());
            let mut record = ByteRecord::new();
            while above.len() < MOST_TITLES && reader.read_byte_record(&mut record).ok()? {
                let name = |cell| String::from_utf8_lossy(cell).trim().trim_matches('"').to_owned();
                let mut names: Vec<String> =
                    record.iter().map(name).filter(|name| delimiter != b' ' || !name.is_empty()).collect();
                while names.pop_if(|name| name.is_empty()).is_some() {}
                if accepts(&names, delimiter) {
                    let is_header = delimiter == b' ' || above.iter().all(|title| is_title(title, names.len()));
                    let delimiter = if record.len() == 1 { NO_DELIMITER } else { delimiter };
                    let header =
                        Self { delimiter, names, has_titles: !above.is_empty(), end: reader.position().byte() };
                    return is_header.then_some(((Reverse(header.end), record.len()), header));
                }
                above.extend((!is_blank(&record)).then(|| record.clone()));
            }
            None
        };
        sniff(delimiters, judge).map(|(_, header)| header)
    }
}
