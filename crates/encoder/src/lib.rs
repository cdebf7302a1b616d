//! Sentence models: texts to vectors on one thread, a model with an attribute taken out, and sentences to fit on.

mod dense;
pub mod edited;
mod encoder;
pub mod fold;
mod folder;
mod identity;
mod layers;
mod modules;
mod network;
mod normalizer;
mod parts;
mod pooling;
pub mod sentences;
mod settings;
mod stack;
pub mod tie;
mod tokenizer;
mod tokens;
mod weights;

pub use self::encoder::{Embeddings, Encoder};
pub use self::folder::Folder;
pub use self::parts::Description;
