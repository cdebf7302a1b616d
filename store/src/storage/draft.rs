//! A file that is written in full, and has yet to appear. Making it appear is quick, and sends none of its bytes again.

use std::path::{Path, PathBuf};

use super::backend::Backend;
use super::bucket::{Key, Upload};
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
        object: Object,
        key: String,
        to: Key,
    },
    Held {
        bytes: Vec<u8>,
        to: Location,
    },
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

    /// A scratch object itself, if the storage service can copy it to `to`.
    pub fn stored(object: &Object, to: &Location) -> Result<Option<Self>> {
        let Backend::Bucket(to) = Backend::of(to)? else { return Ok(None) };
        let key = to.copyable(&object.location).map(str::to_owned);
        Ok(key.map(|key| Self(Waiting::Stored { object: object.clone(), key, to })))
    }

    /// Whether removing the file that it replaces would lose it too, as Azure drops a blob's pending blocks with it.
    pub fn is_tied_to_its_name(&self) -> bool {
        matches!(self.0, Waiting::Uploaded(_))
    }

    pub fn publish(self, store: &Store) -> Result<()> {
        match self.0 {
            Waiting::Staged { file: Object { location: Location::Local(from), .. }, to } => {
                local::rename(&from, &to, store.shared)
            }
            Waiting::Staged { file, .. } => Err(file.location.not_storage()),
            Waiting::Uploaded(upload) => upload.finish().map(drop),
            Waiting::Stored { object, key, to } => to.copy_from(&key).and_then(|()| store.remove_scratch(&object)),
            Waiting::Held { bytes, to } => store.put(&to, &bytes).map(drop),
        }
    }
}
