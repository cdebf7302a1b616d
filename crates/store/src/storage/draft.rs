//! A file that is written in full, and has yet to appear.
//!
//! To publish it takes one quick request, which sends none of its bytes again. Any process can revoke it, and that
//! request then fails.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{backend::Backend, bucket::Pending, local};
use crate::{Location, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Draft {
    pub(crate) size: u64,
    pub(crate) checksum: u64,
    pub(super) place: Place,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Place {
    Disk(PathBuf),
    Bucket(Pending),
}

impl Draft {
    pub(crate) fn publish(&self, to: &Location) -> Result<()> {
        match (&self.place, Backend::of(to)?) {
            (Place::Disk(from), Backend::Local(to)) => local::rename(from, to),
            (Place::Bucket(pending), Backend::Bucket(to)) => pending.publish(&to),
            _ => Err(to.not_storage()),
        }
    }

    /// A draft on a disk goes with its folder instead.
    pub(crate) fn revoke(&self, to: &Location) -> Result<()> {
        match (&self.place, Backend::of(to)?) {
            (Place::Bucket(pending), Backend::Bucket(to)) => pending.revoke(&to),
            _ => Ok(()),
        }
    }
}
