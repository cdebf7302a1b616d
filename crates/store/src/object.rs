//! A file, pinned to a version.

use serde::{Deserialize, Serialize};

use crate::{Error, Location};

/// One version of a file. Reading it after it has changed is an error, never a mixture.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Object {
    pub location: Location,
    pub size: u64,
    pub(crate) version: String,
    /// What the user calls it, if this is a download or an unpacked copy.
    alias: Option<String>,
    /// The checksum in its folder's manifest, if only reading the file can confirm that.
    pub(crate) xxh3: Option<String>,
}

impl Object {
    pub(crate) fn new(location: Location, size: u64, version: String) -> Self {
        Self { location, size, version, alias: None, xxh3: None }
    }

    /// Azure quotes an ETag in a header, and not in a listing.
    pub(crate) fn etag(&self) -> &str {
        self.version.trim_matches('"')
    }

    pub fn known_as(self, name: impl ToString) -> Self {
        Self { alias: Some(name.to_string()), ..self }
    }

    /// The name for messages.
    pub fn name(&self) -> String {
        self.alias.clone().unwrap_or_else(|| self.location.to_string())
    }
}

pub(crate) fn changed(object: &Object, how: &str) -> Error {
    Error::system(format!("this was {how} while the job ran")).about(&object.location).fix("run the job again")
}
