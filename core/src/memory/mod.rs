//! Rows in memory, as a source of shards.

mod attributes;
mod blocks;
mod rows;
mod session;
mod shards;
mod study;

pub use self::attributes::{Attributes, Column};
pub use self::rows::Rows;
pub use self::session::{Progress, Session};
pub use self::study::Study;
use crate::metrics::Evaluation;
use crate::{Eraser, Findings, Result};

/// Measures the rows as they are and after each eraser, by every metric, in a default [`Session`].
///
/// Probes are scored on the test rows of `attributes`, so fit the erasers with the same ones.
pub fn measure(rows: &Rows, attributes: &Attributes, erasers: &[Eraser]) -> Result<Findings> {
    Session::new(None)?.study(rows, attributes)?.measure(erasers, &Evaluation::default())
}
