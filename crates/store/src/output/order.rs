//! A file that any process may write, under a name of its own attempt. Only the output's holder can make it appear.

use serde::{Deserialize, Serialize};

use crate::storage::{Draft, Writer};
use crate::{Location, Result, Store};

/// Where one file of an output is to wait.
#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub(super) to: Location,
    /// On a disk.
    pub(super) staging: Option<Location>,
}

impl Order {
    pub(super) fn create(&self, store: &Store) -> Result<Writer> {
        match &self.staging {
            Some(Location::Local(staging)) => Writer::inside(staging, store.shared),
            _ => store.create(&self.to),
        }
        .map(Writer::with_checksum)
    }

    pub fn write(&self, store: &Store, fill: impl FnOnce(Writer) -> Result<Writer>) -> Result<Draft> {
        fill(self.create(store)?)?.into_draft(store)
    }
}
