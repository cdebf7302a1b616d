//! Checked job specs, passes, methods and metrics.
//!
//! Every computation over rows is a pass, and a method is an ordinary function that runs passes through an
//! [`exec::Executor`] without knowing whether that is this process or a cluster.

mod eraser_file;
pub mod exec;
mod findings;
mod glove;
mod jobs;
mod labels;
mod lexicon;
mod linear;
mod methods;
mod metrics;
mod passes;
pub mod sets;
mod space;
mod spec;
mod words;

pub use jobs::{Host, Journal, run, run_here};
pub use methods::method_names;
pub use metrics::family_names;
pub use spec::{CheckedSpec, Url, abridged, each_url};
pub use unskew_store::{Error, Fault, Location, Result, Storage, Store};

/// The memory that a process uses unless it is told otherwise.
pub const DEFAULT_MEMORY: &str = "2GiB";

fn algebra(error: unskew_math::Error) -> Error {
    Error::input(error)
}
