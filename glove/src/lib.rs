//! GloVe, and SC-GloVe (McGovern 2021), which corrects a model by reweighting the documents that taught it a bias.

mod corpus;
mod counts;
mod influence;
pub mod model;
mod search;
mod train;
pub mod words;

use unskew_tasks::Entry;

pub use self::influence::{Embedded, Influence};
pub use self::search::{Correction, SMALLEST_EFFECT, correct};
pub use self::train::{Trained, train};

/// Every task, for a worker to decode.
pub const TASKS: &[Entry] = &[
    Entry::of::<words::CountWords>(),
    Entry::of::<counts::CountPairs>(),
    Entry::of::<counts::MergePairs>(),
    Entry::of::<train::Epochs>(),
    Entry::of::<influence::ExtractCounts>(),
    Entry::of::<influence::DifferentialBias>(),
    Entry::of::<influence::Reweigh>(),
    Entry::of::<influence::Reembed>(),
];
