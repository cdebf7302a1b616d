//! Bytes on their way to another process.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Object, Result, Store};

/// Bytes that travel in a message if they are few, and otherwise through scratch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Payload {
    Inline(Bytes),
    Stored(Object),
}

impl Payload {
    /// For bytes that the coordinator writes or reads itself. Its scheduler should hold and copy little.
    pub fn for_message(bytes: Vec<u8>, store: &Store) -> Result<Self> {
        Self::new(bytes, 1 << 20, store)
    }

    /// For bytes that the coordinator only passes on.
    pub fn for_worker(bytes: Vec<u8>, store: &Store) -> Result<Self> {
        Self::new(bytes, 4 << 10, store)
    }

    fn new(bytes: Vec<u8>, most_inline: usize, store: &Store) -> Result<Self> {
        if store.shared && bytes.len() > most_inline {
            return store.put_scratch(&bytes).map(Self::Stored);
        }
        Ok(Self::Inline(bytes.into()))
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
