//! How a pass or a task is known to another process.

use super::decode;
use super::pass::{AnyPass, Pass};
use super::task::{AnyTask, Task};
use crate::Result;

/// Work that came from another process.
pub enum Received {
    /// To run over shards.
    Pass(Box<dyn AnyPass>),
    /// To run on other inputs.
    Task(Box<dyn AnyTask>),
}

/// The name of some work, and its decoder.
pub(crate) struct Entry {
    pub name: &'static str,
    pub decode: fn(&[u8]) -> Result<Received>,
}

impl Entry {
    pub const fn pass<P: Pass>() -> Self {
        Self { name: P::NAME, decode: |bytes| Ok(Received::Pass(Box::new(decode::<P>(bytes)?))) }
    }

    pub const fn task<T: Task>() -> Self {
        Self { name: T::NAME, decode: |bytes| Ok(Received::Task(Box::new(decode::<T>(bytes)?))) }
    }
}
