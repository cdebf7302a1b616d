//! The cluster executor, on Apache DataFusion Ballista in pull mode.
//!
//! Each attempt at a task is a Ballista job of one partition. Ballista carries it to a worker, runs it, serves its
//! result and notices lost workers. Each module here says what Ballista lacks that makes it necessary.

mod affinity;
mod attempt;
mod board;
mod cluster;
mod flow;
mod gateway;
mod messages;
mod net;
mod placement;
mod stage;
mod worker;

pub use cluster::{Cluster, ClusterSettings};
pub use net::{EngineTls, bind, health, read_secret};
pub use worker::{WorkerSettings, work};

/// Processes exchange tasks, and read each other's journals, only if this is the same.
pub const EXCHANGE_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("UNSKEW_SOURCES"));
/// Tasks and their statuses travel in batches, which Ballista's default of 16 MB is too small for.
const LARGEST_MESSAGE_BYTES: usize = 256 << 20;
/// How many tasks a worker may take beyond its threads, each of a job that has no other there.
const SPARE_LANES: usize = 4;
