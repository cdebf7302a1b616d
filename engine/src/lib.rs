//! The cluster executor, on Apache DataFusion Ballista in pull mode.
//!
//! Ballista schedules tasks, carries their results and retries them. This crate gives it one operator, and adds what it
//! lacks: admitting workers, noticing a lost one within seconds, keeping shards near their cache, and making sure that
//! each input yields exactly one outcome.

mod cluster;
mod gateway;
mod net;
mod operator;
mod placement;
mod roster;
mod scheduling;
mod ticket;
mod wave;
mod worker;

pub use cluster::{Cluster, ClusterSettings};
pub use net::{EngineTls, bind, health, read_secret};
pub use worker::{WorkerSettings, work};

/// Tasks and their statuses travel in batches, which Ballista's default of 16 MB is too small for.
const LARGEST_MESSAGE_BYTES: usize = 256 << 20;
const VERSION: &str = unskew_pipeline::exec::EXCHANGE_VERSION;
