//! Runs work on threads or on other machines, with the same result.
//!
//! A [`Task`] does the same work on each of some inputs, and a pass is a task whose inputs are shards. A [`Driver`]
//! gives tasks to an [`Executor`], and each task reaches storage through its [`Context`]. To fit on rows that are not in
//! memory, the smaller trait [`crate::Vectors`] is enough.

mod background;
mod dataset;
mod driver;
mod pass;
mod registry;
mod shards;
mod task;
mod threads;

use std::any::Any;

use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};

pub use self::background::in_background;
pub use self::dataset::Dataset;
pub use self::driver::{Activity, Driver, Journal, Observer, Progress};
pub(crate) use self::pass::{GroupOffsets, OverShards, Pass, wide_span};
pub use self::registry::{Received, receive, register};
#[doc(hidden)]
pub use self::registry::{Registration, inventory};
pub use self::shards::{ShardHandle, ShardList};
pub use self::task::{Batch, Context, Executor, Task};
pub use self::threads::Threads;
use crate::{Error, Result};

/// What can travel to a worker and back.
pub trait Wire: Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Wire for T {}

/// A value as it travels.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(Error::system)
}

/// The value that [`encode`] was given.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|cause| Error::system(format!("a message is corrupt: {cause}")))
}

/// The output for one input.
pub enum Outcome {
    /// Computed in this process.
    Value(Box<dyn Any + Send>),
    /// Computed elsewhere.
    Encoded(Bytes),
}

impl Outcome {
    fn into_value<T: Wire>(self) -> Result<T> {
        match self {
            Self::Value(value) => Ok(*value.downcast().map_err(|_| Error::system("an output has the wrong type"))?),
            Self::Encoded(bytes) => decode(&bytes),
        }
    }
}

/// Takes each outcome in turn.
pub type Deliver<'a> = &'a mut dyn FnMut(Outcome) -> Result<()>;
