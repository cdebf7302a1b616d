//! A job's way to storage: each request is checked against its access rules, and fails once the job is cancelled.

mod cache;
mod stream;

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;

pub use self::cache::Storage;
pub use self::stream::{Window, Writer};
use super::{Access, backend::Backend, local};
use crate::{Error, Location, Object, Result, limits};

/// One job's view of storage.
#[derive(Clone)]
pub struct Store {
    pub(crate) storage: Storage,
    scratch: Location,
    pub(crate) shared: bool,
    pub(crate) access: Option<Arc<Access>>,
    cancelled: Arc<AtomicBool>,
}

impl Storage {
    /// The store of a job that runs in this process alone.
    pub fn private(&self, scratch: Location) -> Store {
        Store { storage: self.clone(), scratch, shared: false, access: None, cancelled: Arc::default() }
    }

    /// The store of a job on a cluster, where other processes read `scratch` and it must outlast a crash.
    pub fn shared(&self, scratch: Location, access: Option<Access>) -> Store {
        Store { shared: true, access: access.map(Arc::new), ..self.private(scratch) }
    }
}

impl Store {
    pub fn scratch(&self) -> &Location {
        &self.scratch
    }

    pub fn access(&self) -> Option<&Access> {
        self.access.as_deref()
    }

    /// Whether other processes work on the job too.
    pub fn is_shared(&self) -> bool {
        self.shared
    }

    /// Makes every later read and [`Self::proceed`] of this store and its clones fail.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Fails once the job is cancelled. Long computations call it as they go.
    pub fn proceed(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// The same store without the access rules, for files of our own such as the hub's cache.
    pub(crate) fn unrestricted(&self) -> Self {
        Self { access: None, ..self.clone() }
    }

    /// The same store, able to tidy up after a cancel.
    pub(crate) fn uncancelled(&self) -> Self {
        Self { cancelled: Arc::default(), ..self.clone() }
    }

    pub fn permit(&self, location: &Location) -> Result<()> {
        self.access.as_ref().map_or(Ok(()), |access| access.check(location))
    }

    fn permitted<'a>(&self, location: &'a Location) -> Result<Backend<'a>> {
        self.permit(location)?;
        Backend::of(location)
    }

    /// The current version of a file, or `None` if there is no file by that name.
    pub fn pin(&self, location: &Location) -> Result<Option<Object>> {
        match self.permitted(location)? {
            Backend::Local(path) => local::pin(path),
            Backend::Bucket(key) => key.pin(),
        }
    }

    /// The names directly inside a folder, sorted, each with whether it is a folder too.
    pub fn children(&self, folder: &Location) -> Result<Vec<(String, bool)>> {
        let mut children = match self.permitted(folder)? {
            Backend::Local(path) => local::children(path)?,
            Backend::Bucket(key) => key.children()?,
        };
        children.sort();
        Ok(children)
    }

    /// Every file under a folder, sorted by its name relative to the folder.
    pub fn list(&self, folder: &Location) -> Result<Vec<(String, Object)>> {
        let mut files = match self.permitted(folder)? {
            Backend::Local(path) => local::list(path, 0)?,
            Backend::Bucket(key) => key.list()?,
        };
        files.iter().try_for_each(|(_, object)| self.permit(&object.location))?;
        files.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(files)
    }

    /// A range that passes the end of the object is refused before anything is allocated.
    pub fn read(&self, object: &Object, range: Range<u64>) -> Result<Bytes> {
        self.proceed()?;
        if range.start > range.end || range.end > object.size {
            return Err(Error::truncated().about(object.name()));
        }
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        match Backend::of(&object.location)? {
            Backend::Local(path) => local::read(path, object, range).map(Bytes::from),
            Backend::Bucket(key) => key.read(object, range),
        }
    }

    /// Up to `length` bytes from the start.
    pub(crate) fn head(&self, object: &Object, length: usize) -> Result<Bytes> {
        self.read(object, 0..object.size.min(length as u64))
    }

    /// The whole of a file that is meant to be small.
    pub fn read_all(&self, object: &Object) -> Result<Bytes> {
        if object.size > limits::SIDE_FILE_BYTES {
            return Err(Error::input("the file is over the limit of 1 GiB").about(object.name()));
        }
        self.read(object, 0..object.size)
    }

    /// The whole of a small file, or `None` if there is none. Another job may replace or remove it meanwhile.
    pub fn get(&self, location: &Location) -> Result<Option<Bytes>> {
        let mut current = self.pin(location)?;
        while let Some(object) = current {
            let outcome = self.read_all(&object);
            current = if outcome.is_ok() { Some(object.clone()) } else { self.pin(location)? };
            if current == Some(object) {
                return outcome.map(Some);
            }
        }
        Ok(None)
    }

    pub fn create(&self, location: &Location) -> Result<Writer> {
        Writer::new(self.permitted(location)?, self.shared)
    }

    /// A scratch object under a new name, so that a worker that wakes late overwrites nothing.
    pub fn create_scratch(&self) -> Result<Writer> {
        self.proceed()?;
        Writer::new(Backend::of(&self.scratch.join(&uuid::Uuid::new_v4().to_string())?)?, self.shared)
    }

    pub fn put(&self, location: &Location, bytes: &[u8]) -> Result<Object> {
        let mut writer = self.create(location)?;
        writer.write_all(bytes)?;
        writer.finish()
    }

    pub fn put_scratch(&self, bytes: &[u8]) -> Result<Object> {
        let mut writer = self.create_scratch()?;
        writer.write_all(bytes)?;
        writer.finish()
    }

    /// Creates an object unless it exists, and says whether it now holds these bytes.
    pub fn put_new(&self, location: &Location, bytes: &[u8]) -> Result<bool> {
        let created = match self.permitted(location)? {
            Backend::Local(path) => local::put_new(path, bytes, self.shared)?,
            Backend::Bucket(key) => key.put_new(Bytes::copy_from_slice(bytes))?,
        };
        // A retried request may have met its own write.
        Ok(created || self.get(location)?.is_some_and(|found| found == bytes))
    }

    /// Replaces an object in a bucket, unless it no longer holds the `expected` bytes.
    pub(crate) fn replace(&self, location: &Location, expected: &[u8], bytes: &[u8]) -> Result<()> {
        match self.permitted(location)? {
            Backend::Bucket(key) => key.replace(expected, Bytes::copy_from_slice(bytes)),
            Backend::Local(_) => Err(location.not_storage()),
        }
    }

    /// Removes a file. One that is already gone is no error.
    pub fn remove(&self, location: &Location) -> Result<()> {
        match self.permitted(location)? {
            Backend::Local(path) => local::remove(path),
            Backend::Bucket(key) => key.remove(),
        }
    }

    pub fn remove_scratch(&self, object: &Object) -> Result<()> {
        self.unrestricted().remove(&object.location)
    }

    pub fn remove_all(&self, folder: &Location) -> Result<()> {
        match self.permitted(folder)? {
            Backend::Local(path) => local::remove_all(path),
            Backend::Bucket(key) => key.remove_all(),
        }
    }
}
