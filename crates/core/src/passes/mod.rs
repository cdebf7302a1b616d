//! Passes that several methods and metrics share.

mod cells;
mod columns;
mod fetch;
mod moments;
mod nearest;
mod numbers;
mod sample;
mod scales;
mod sums;

pub(crate) use self::cells::{CellShape, each_cell};
pub(crate) use self::columns::ColumnStats;
pub use self::fetch::fetch;
pub(crate) use self::moments::{Moments, check_width, covariance};
pub(crate) use self::nearest::cosine_blocks;
pub use self::nearest::{Wanted, nearest};
pub(crate) use self::numbers::NumberSums;
pub(crate) use self::sample::{
    MOST_SAMPLE_VALUES, Sample, Sampled, for_network, sample, sample_classes, sample_evenly, standardised,
};
pub(crate) use self::scales::Scales;
pub(crate) use self::sums::{By, Sums};
