//! Tasks on stored data, and the executors that run them.
//!
//! A job's code runs tasks through a [`Runner`], without knowing whether its [`Executor`] is this process or a cluster.
//! The runner also lends stored datasets to `unskew_core`, whose passes then run the same way.

mod core_work;
mod errors;
mod gathered;
mod pass;
mod receive;
mod runner;
mod scratch;
mod stored;
mod task;
mod thin;
mod threads;
mod work;

pub use core_work::with_shard;
pub use errors::{carried, failure, flag_wording};
pub use gathered::GatheredWriter;
pub use pass::{Mapped, Pass, load};
pub use receive::{Entry, Received, receive};
pub use runner::{Journal, Progress, Runner, StepTime};
pub use scratch::Scratch;
pub use task::Task;
pub use threads::Threads;
pub use unskew_core::exec::{Outcome, Wire};
pub use work::{Executor, Work};
