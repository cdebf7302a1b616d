//! Delimited text. Vectors, texts, labels, swap tables and evaluation sets are all read by [`each_record`].

mod header;
mod records;
mod syntax;

use std::borrow::Cow;

use csv::ByteRecord;

pub use self::header::{Header, MOST_TITLES};
pub use self::records::{Record, each_record};
pub use self::syntax::{Escape, Syntax};
use crate::{Error, Result};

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

/// Whether a cell, as it is written in delimited text, stands for no value.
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

/// The first records of a text that are not blank. It may be cut short.
pub fn first_records(text: &[u8], syntax: Syntax, count: usize) -> Vec<ByteRecord> {
    let mut records = Vec::new();
    let keep = |record: &Record| {
        records.push(record.cells.clone());
        if records.len() < count { Ok(()) } else { Err(Error::cancelled()) }
    };
    // A fault is reported when the whole file is read.
    each_record(text, syntax, 0, keep).ok();
    records
}

/// Fails if a row has a cell beyond the header's.
pub fn check_width<'a>(cells: impl Iterator<Item = &'a [u8]>, width: usize) -> Result<()> {
    if cells.skip(width).any(|cell| !cell.trim_ascii().is_empty()) {
        let problem = format!("the row has more than the header's {width} cells");
        return Err(Error::input(problem).fix("put text that holds the separator in quotes"));
    }
    Ok(())
}

fn is_blank(record: &ByteRecord) -> bool {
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
            let syntax = Syntax::new(b',', if backslash { Escape::Backslash } else { Escape::Doubled });
            let mut record = Vec::new();
            for cell in &cells {
                syntax.write(cell.as_bytes(), &mut record);
                record.push(b',');
            }
            record.pop();
            let text = String::from_utf8(record).unwrap();
            let ours: Vec<_> = syntax.spans(text.as_bytes()).unwrap().into_iter().map(|span| syntax.escape.unquoted(&text[span])).collect();
            prop_assert_eq!(&ours, &cells);
            let theirs = syntax.reader(text.as_bytes()).into_records().next().unwrap().unwrap();
            prop_assert_eq!(theirs.iter().collect::<Vec<_>>(), cells);
        }
    }
}
