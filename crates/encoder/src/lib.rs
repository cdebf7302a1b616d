//! Sentence models: texts to vectors on one thread, a model with an eraser in it, and sentences to fit one on.

mod encoder;
pub mod fold;
mod folder;
mod identity;
mod layers;
mod modules;
mod network;
mod normalizer;
mod pooling;
pub mod sentences;
mod tokens;
mod weights;

pub use self::encoder::{Description, Embeddings, Encoder};
pub use self::folder::Folder;
