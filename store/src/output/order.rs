//! A file that another process writes, under a name of its own attempt. Only the output's holder can make it appear.

use serde::{Deserialize, Serialize};

use crate::storage::{Writer, Written, can_copy};
use crate::{Location, Result, Store};

/// Where one file of an output is to wait.
#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub(super) to: Location,
    /// On a disk.
    pub(super) staging: Option<Location>,
}

impl Order {
    /// In a bucket, a file that `is_small` waits in scratch, which goes with its job whatever happens. Any other waits
    /// as the parts of an upload.
    pub fn write(&self, store: &Store, is_small: bool, fill: impl FnOnce(Writer) -> Result<Writer>) -> Result<Written> {
        match &self.staging {
            Some(Location::Local(staging)) => fill(Writer::inside(staging)?)?.finish().map(Written::Object),
            _ if is_small && can_copy(store.scratch(), &self.to)? => {
                fill(store.create_scratch()?)?.finish().map(Written::Object)
            }
            _ => fill(store.create(&self.to)?)?.hand_over(),
        }
    }
}
