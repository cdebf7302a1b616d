//! What travels between the coordinator and a worker, beside Ballista's own messages.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{AsArray, LargeBinaryArray, RecordBatch};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::physical_plan::ExecutionPlan;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use unskew_store::{Access, Error, Location, Payload, Result};

/// What all the tasks of one pass share.
#[derive(Serialize, Deserialize)]
pub struct TaskHeader {
    pub scratch: Location,
    pub access: Option<Access>,
    pub request: Payload,
    pub trace_parent: Option<String>,
}

/// Positions in a pass, each with its encoded input.
pub type Inputs = Vec<(usize, Bytes)>;
/// Those of a task's first inputs. Errors travel here too, since Ballista keeps one only as text inside its own.
pub type Outcomes = Vec<Result<Payload>>;

/// A plan that yields one cell, with the value in it.
pub fn to_plan(value: &impl Serialize) -> Result<Arc<dyn ExecutionPlan>> {
    let cell = LargeBinaryArray::from_iter_values([postcard::to_stdvec(value).map_err(Error::system)?]);
    let batch = RecordBatch::try_from_iter([("unskew task", Arc::new(cell) as _)])?;
    let schema = batch.schema();
    Ok(MemorySourceConfig::try_new_exec(&[vec![batch]], schema, None).map_err(Error::system)?)
}

pub fn from_batches<T: DeserializeOwned>(batches: &[RecordBatch]) -> Result<T> {
    let cell = || batches.first()?.columns().first()?.as_binary_opt::<i64>()?.iter().next()?;
    postcard::from_bytes(cell().unwrap_or_default()).map_err(Error::system)
}

pub const CHECK_IN_PATH: &str = "/ballista.protobuf.SchedulerGrpc/UnskewCheckIn";

/// A worker's standing call. It is protobuf, so that a worker of any version can be told why it is turned away.
#[derive(Clone, prost::Message)]
pub struct CheckIn {
    #[prost(string, tag = "1")]
    pub version: String,
    #[prost(string, tag = "2")]
    pub worker: String,
    /// What it read in the file that the coordinator named.
    #[prost(bytes = "vec", tag = "3")]
    pub proof: Vec<u8>,
    /// The attempts that it is computing.
    #[prost(string, repeated, tag = "4")]
    pub running: Vec<String>,
    #[prost(bool, tag = "5")]
    pub draining: bool,
    /// Why it cannot reach the state, for the coordinator's log.
    #[prost(string, tag = "6")]
    pub trouble: String,
    /// The attempts whose results it keeps.
    #[prost(string, repeated, tag = "7")]
    pub finished: Vec<String>,
    #[prost(uint32, tag = "8")]
    pub threads: u32,
}

#[derive(Clone, prost::Message)]
pub struct Orders {
    /// A file in the state folder to read first. Empty once the worker is admitted.
    #[prost(string, tag = "1")]
    pub probe: String,
    /// Attempts that nobody waits for any more.
    #[prost(string, repeated, tag = "2")]
    pub abandoned: Vec<String>,
    /// Whether a draining worker holds nothing that is still needed.
    #[prost(bool, tag = "3")]
    pub released: bool,
    #[prost(bool, tag = "4")]
    pub has_work: bool,
}
