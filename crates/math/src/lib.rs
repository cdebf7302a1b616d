//! Kernels and algebra: slices in, numbers out.
//!
//! Everything here is sequential and sums in a fixed order, so a result never depends on the thread count.

pub mod analogy;
pub mod association;
pub mod columns;
mod decompose;
pub mod depth;
pub mod dual;
mod eraser;
pub mod glove;
pub mod influence;
pub mod kernel;
pub mod kmeans;
pub mod lbfgs;
pub mod linear;
pub mod logistic;
pub mod matching;
mod matrix;
pub mod mlp;
pub mod packed;
mod random;
pub mod ridge;
pub mod span;
pub mod stats;
pub mod svm;
#[cfg(test)]
mod testing;
pub mod topk;
pub mod transformer;
pub mod transport;
pub mod vector;
pub mod weat;
pub mod whiten;

pub use decompose::{Cholesky, basis, eigen};
pub use eraser::Projection;
pub use matrix::Matrix;
pub use random::{Rng, draw};

/// Why some algebra has no answer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("a matrix factorisation failed; the values may be too large, so rescale the vectors")]
    Factorisation,
    #[error("the task determines the attribute, so no eraser can remove one and keep the other; use leace")]
    TaskDeterminesAttribute,
}
