//! Passes and tasks, and the two traits by which a host runs them wherever it keeps its rows.
//!
//! A [`ShardSource`] runs passes over shards, and an [`Executor`] runs tasks over other inputs. Either may send the work
//! to another process, where [`crate::registry::receive`] decodes it.

mod aside;
mod dataset;
mod entry;
mod pass;
mod task;
mod threads;

use std::any::Any;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::aside::aside;
pub use self::dataset::{Dataset, ShardPlace, ShardSource};
pub(crate) use self::entry::Entry;
pub use self::entry::Received;
pub use self::pass::AnyPass;
pub(crate) use self::pass::{Pass, wide_span};
pub use self::task::{AnyTask, Batch, Executor};
pub(crate) use self::task::{Task, run_each};
pub use self::threads::Threads;
use crate::{Error, Result};

/// What can travel to a worker and back.
pub trait Wire: Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Wire for T {}

/// A value as it travels.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(Error::internal)
}

/// The value that [`encode`] was given.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(corrupt_message)
}

/// The name that a request starts with, and the encoded work after it.
pub fn split_request(request: &[u8]) -> Result<(&str, &[u8])> {
    postcard::take_from_bytes(request).map_err(corrupt_message)
}

fn corrupt_message(cause: postcard::Error) -> Error {
    Error::internal(format!("a message is corrupt: {cause}"))
}

/// The output for one input.
pub enum Outcome {
    /// Computed in this process.
    Value(Box<dyn Any + Send>),
    /// Computed elsewhere.
    Encoded(Bytes),
}

impl Outcome {
    /// The output, which must be of this type.
    pub fn into_value<T: Wire>(self) -> Result<T> {
        match self {
            Self::Value(value) => Ok(*value.downcast().map_err(|_| Error::internal("an output has the wrong type"))?),
            Self::Encoded(bytes) => decode(&bytes),
        }
    }
}

/// Takes each outcome in turn.
pub type Deliver<'a> = &'a mut dyn FnMut(Outcome) -> Result<()>;

/// Tells long computations that their result is no longer wanted.
#[derive(Clone, Copy)]
pub struct Cancel<'a>(pub &'a (dyn Fn() -> bool + Sync));

impl Cancel<'_> {
    /// Fails once the work is cancelled.
    pub fn check(self) -> Result<()> {
        if self.0() { Err(Error::Cancelled) } else { Ok(()) }
    }
}
