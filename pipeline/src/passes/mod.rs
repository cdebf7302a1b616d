//! Passes that several methods and metrics share.

mod fetch;
mod nearest;
mod sums;

pub use fetch::{Fetch, Row, Sample, fetch, sample};
pub use nearest::{Nearest, cosine_blocks, nearest};
pub use sums::{By, Moments, Sums, Totals, covariance};
