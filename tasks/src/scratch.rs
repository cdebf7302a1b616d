//! Room on this machine's disk.

use unskew_store::{Error, Location, Result};

/// A folder under the system's temporary one, which goes when this is dropped.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        let made = tempfile::Builder::new().prefix("unskew-").tempdir();
        made.map(Self).map_err(|error| {
            Error::system(format!("cannot make a scratch folder: {error}")).fix("set TMPDIR to a folder with room")
        })
    }

    pub fn location(&self) -> Location {
        Location::Local(self.0.path().to_owned())
    }
}
