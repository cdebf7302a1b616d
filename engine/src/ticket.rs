//! What travels between the coordinator and a worker, beside Ballista's own messages.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use unskew_store::{Error, Location, Object, Result, Store};

/// Anything larger goes through the store, so that the scheduler holds and copies little.
const LARGEST_INLINE_BYTES: usize = 1 << 20;

pub fn encode<T: Serialize>(value: &T) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(Error::system)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(Error::system)
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Payload {
    Inline(Bytes),
    Stored(Object),
}

impl Payload {
    pub fn new(bytes: Vec<u8>, store: &Store) -> Result<Self> {
        if bytes.len() > LARGEST_INLINE_BYTES {
            store.put_scratch(&bytes).map(Self::Stored)
        } else {
            Ok(Self::Inline(bytes.into()))
        }
    }

    pub fn read(&self, store: &Store) -> Result<Bytes> {
        match self {
            Self::Inline(bytes) => Ok(bytes.clone()),
            Self::Stored(object) => store.read(object, 0..object.size),
        }
    }

    /// Frees the scratch that it takes. Whatever this misses goes with the job's folder.
    pub fn discard(&self, store: &Store) {
        if let Self::Stored(object) = self {
            store.remove_scratch(object).ok();
        }
    }
}

/// What all the tasks of one pass share.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub pass: u128,
    pub scratch: Location,
    pub request: Payload,
    pub trace_parent: Option<String>,
}

/// Ballista keeps a task's error only as text inside its own, so ours goes through in hex between marks.
pub fn encode_error(error: &Error) -> String {
    format!("<<{}>>", encode(error).unwrap_or_default().iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

pub fn decode_error(text: &str) -> Option<Error> {
    let hex = text.split_once("<<")?.1.split_once(">>")?.0;
    let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok());
    decode(&bytes.collect::<Option<Vec<u8>>>()?).ok()
}

pub const CHECK_IN_PATH: &str = "/ballista.protobuf.SchedulerGrpc/UnskewCheckIn";

/// A worker's regular call. It is protobuf, so that a worker of any version can be told why it is turned away.
#[derive(Clone, prost::Message)]
pub struct CheckIn {
    #[prost(string, tag = "1")]
    pub version: String,
    #[prost(string, tag = "2")]
    pub worker: String,
    /// What it read in the file that the coordinator named.
    #[prost(bytes = "vec", tag = "3")]
    pub proof: Vec<u8>,
    /// The passes that it is computing.
    #[prost(string, repeated, tag = "4")]
    pub passes: Vec<String>,
    #[prost(bool, tag = "5")]
    pub draining: bool,
    /// Why it cannot reach the state, for the coordinator's log.
    #[prost(string, tag = "6")]
    pub trouble: String,
}

#[derive(Clone, prost::Message)]
pub struct Orders {
    /// A file under `--state` to read first. Empty once the worker is admitted.
    #[prost(string, tag = "1")]
    pub probe: String,
    /// Passes that nobody waits for any more.
    #[prost(string, repeated, tag = "2")]
    pub abandoned: Vec<String>,
    /// Whether a draining worker holds nothing that is still needed.
    #[prost(bool, tag = "3")]
    pub released: bool,
}
