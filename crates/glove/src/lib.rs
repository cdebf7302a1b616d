//! GloVe, and SC-GloVe (McGovern 2021), which corrects a model by reweighting the documents that taught it a bias.

mod corpus;
mod counts;
mod influence;
pub mod model;
mod search;
mod train;
pub mod words;

pub use self::influence::{Influence, Reembedded};
pub use self::search::{Correction, SMALLEST_EFFECT, correct};
pub use self::train::{Trained, train};
