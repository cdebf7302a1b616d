//! Tells the folder of a process that is at work from that of one that was killed.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::local;
use crate::Result;

const NAME: &str = ".unskew-lease";

/// A lock on a file in a folder. The system lets go of it when the process ends, however it ends.
pub struct Lease {
    path: PathBuf,
    locked: Mutex<Option<File>>,
}

impl Lease {
    /// Where files cannot be locked there is no lease, and so the folder is never taken for a dead process's.
    pub fn take(folder: &Path) -> Result<Self> {
        let path = folder.join(NAME);
        let lock = || {
            let file = local::temporary_beside(&path)?;
            // It has its name only once it is locked.
            let is_locked = file.as_file().try_lock().is_ok();
            Ok(is_locked.then(|| file.persist(&path)).transpose()?)
        };
        let locked = lock().map_err(|error| local::fault(folder, error))?;
        Ok(Self { path, locked: locked.into() })
    }

    /// Ends it without letting it lapse.
    pub fn end(&self) {
        std::fs::remove_file(&self.path).ok();
        self.locked.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// Whether the folder had a lease, and its holder has ended.
    pub fn has_lapsed(folder: &Path) -> bool {
        let path = folder.join(NAME);
        // Opening a pipe of this name would wait for ever.
        path.is_file() && File::options().write(true).open(path).is_ok_and(|file| file.try_lock().is_ok())
    }
}
