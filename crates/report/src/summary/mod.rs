//! A report in plain words and as tables. The terminal and the page both show these.

mod advice;
mod caveats;
mod overview;
mod table;
mod verdict;
mod words;

use unskew::v1::{Report, Space};

pub(crate) use self::advice::HARMS;
pub use self::advice::{AdviceLine, advice_lines, harm, recommendation, warnings};
pub use self::caveats::caveats;
pub use self::overview::{Overview, overview};
pub use self::table::{TableCell, TableRow, comparison};
pub(crate) use self::verdict::{erased, fitted_sentence, names_sentence};
pub use self::verdict::{headline, notes, remarks, training, verdict};
pub(crate) use self::words::{all_labels, attribute, listed, name_of, task};
pub use self::words::{figure, inert, is_active, one_line, percent};

/// Every space but the original, or the original if it is alone.
pub fn judged(report: &Report) -> &[Space] {
    &report.spaces[usize::from(report.spaces.len() > 1)..]
}

/// Whether there are erasers to choose between, so that one table stands for a verdict on each.
pub fn is_choice(report: &Report) -> bool {
    report.spaces.iter().filter(|space| space.eraser.is_some()).count() > 1
}
