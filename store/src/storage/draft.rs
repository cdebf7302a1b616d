//! A file that is written in full, and has yet to appear. Making it appear is quick, and sends none of its bytes again.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::bucket::{Key, Sent, Upload};
use super::{Store, local};
use crate::{Location, Object, Result};

pub struct Draft(Waiting);

enum Waiting {
    Staged {
        file: Object,
        to: PathBuf,
    },
    /// Every part is sent, and the upload is not completed.
    Uploaded(Box<Upload>),
    /// In scratch, in the same bucket.
    Stored {
        key: String,
        to: Key,
    },
    Held {
        bytes: Vec<u8>,
        to: Location,
    },
}

/// Whether the storage service can copy from one place to another by itself.
pub fn can_copy(from: &Location, to: &Location) -> Result<bool> {
    Ok(matches!(Backend::of(to)?, Backend::Bucket(to) if to.copyable(from).is_some()))
}

/// A draft, as the process that wrote it hands it over.
#[derive(Debug, Serialize, Deserialize)]
pub enum Written {
    /// Beside its place on a disk, or in scratch in the same bucket.
    Object(Object),
    Upload(Sent),
}

impl Written {
    pub(crate) fn into_draft(self, to: &Location) -> Result<Draft> {
        match (self, Backend::of(to)?) {
            (Self::Object(file), Backend::Local(to)) => Ok(Draft::staged(file, to)),
            (Self::Object(object), Backend::Bucket(to)) => {
                let key = to.copyable(&object.location).ok_or_else(|| object.location.not_storage())?;
                Ok(Draft(Waiting::Stored { key: key.to_owned(), to }))
            }
            (Self::Upload(sent), Backend::Bucket(to)) => Ok(Draft::uploaded(Box::new(Upload::resumed(to, sent)))),
            (Self::Upload(_), Backend::Local(_)) => Err(to.not_storage()),
        }
    }
}

impl Draft {
    pub(super) fn staged(file: Object, to: &Path) -> Self {
        Self(Waiting::Staged { file, to: to.to_owned() })
    }

    pub(super) fn uploaded(upload: Box<Upload>) -> Self {
        Self(Waiting::Uploaded(upload))
    }

    /// For a small file.
    pub fn held(bytes: &[u8], to: &Location) -> Self {
        Self(Waiting::Held { bytes: bytes.to_vec(), to: to.clone() })
    }

    /// The folder on a disk that it will be in.
    pub fn folder(&self) -> Option<PathBuf> {
        if let Waiting::Staged { to, .. } = &self.0 { to.parent().map(Path::to_owned) } else { None }
    }

    /// Whether removing the file that it replaces would lose it too, as Azure drops a blob's pending blocks with it.
    pub fn is_tied_to_its_name(&self) -> bool {
        matches!(self.0, Waiting::Uploaded(_))
    }

    pub fn publish(self, store: &Store) -> Result<()> {
        match self.0 {
            Waiting::Staged { file: Object { location: Location::Local(from), .. }, to } => local::rename(&from, &to),
            Waiting::Staged { file, .. } => Err(file.location.not_storage()),
            Waiting::Uploaded(upload) => upload.finish().map(drop),
            Waiting::Stored { key, to } => to.copy_from(&key),
            Waiting::Held { bytes, to } => store.put(&to, &bytes).map(drop),
        }
    }
}
