//! The transformers that can be run. A batch's tokens lie end to end, with no padding.

mod bert;
mod config;
mod last_layer;
mod modern;

use unskew_store::{Result, Store};

use self::config::Family;
pub use self::config::{Config, unsupported};
pub use self::last_layer::LastLayer;
use crate::weights::Weights;

pub enum Network {
    Bert(bert::Bert),
    Modern(modern::Modern),
}

impl Network {
    /// For texts of up to `longest` tokens.
    pub fn load(config: &Config, weights: &mut Weights, longest: usize) -> Result<Self> {
        match &config.family {
            Family::ModernBert(own) => modern::Modern::load(config, own, weights, longest).map(Self::Modern),
            _ => bert::Bert::load(config, weights, longest).map(Self::Bert),
        }
    }

    /// A vector for each token of some texts, of which one at least has a token. It stops if the job is cancelled.
    pub fn apply(&self, texts: &[Vec<u32>], store: &Store) -> Result<Vec<f32>> {
        let lengths: Vec<usize> = texts.iter().map(Vec::len).filter(|&length| length > 0).collect();
        match self {
            Self::Bert(network) => network.apply(texts, &lengths, store),
            Self::Modern(network) => network.apply(texts, &lengths, store),
        }
    }
}
