//! Checked job specs, the steps of each kind of job, and their reports.
//!
//! A job runs through an [`unskew_core::exec::Executor`], without knowing whether that is this process or a cluster.

mod baseline;
mod gates;
mod jobs;
mod labels;
pub mod reporting;
pub mod sets;
mod spec;

pub use jobs::{Host, run, run_here};
pub use spec::{Plan, Url, abridged, each_url, set_working_folder};
pub use unskew_store::{Error, ErrorKind, Location, Result, Storage, Store};

/// The memory that a process uses unless it is told otherwise.
pub const DEFAULT_MEMORY: &str = "2GiB";

/// The name of each method.
pub fn method_names() -> impl Iterator<Item = &'static str> {
    unskew_core::Method::all().into_iter().map(|method| method.name())
}

/// The name of each family of metrics.
pub fn family_names() -> impl Iterator<Item = &'static str> {
    unskew_core::metrics::Family::all().map(|family| family.name)
}
