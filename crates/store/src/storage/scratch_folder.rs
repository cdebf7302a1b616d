//! Room on this machine's disk.

use super::{Lease, private_temporary_folder};
use crate::{Location, Result};

const PREFIX: &str = "unskew-";

/// A folder under the system's temporary one, which goes when this is dropped.
pub struct Scratch {
    lease: Lease,
    folder: tempfile::TempDir,
}

/// Removes the folders of processes that were killed.
fn sweep() {
    for entry in std::fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        let is_scratch = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_scratch && Lease::has_lapsed(&entry.path()) {
            // Another process may be removing it too.
            std::fs::remove_dir_all(entry.path()).ok();
        }
    }
}

impl Scratch {
    pub fn new() -> Result<Self> {
        sweep();
        let folder = private_temporary_folder(PREFIX)?;
        Ok(Self { lease: Lease::take(folder.path())?, folder })
    }

    pub fn location(&self) -> Location {
        Location::Local(self.folder.path().to_owned())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.lease.end();
    }
}
