//! Bytes in files and buckets, behind one blocking interface that enforces the access rules.

mod access;
mod bucket;
pub(crate) mod local;
mod location;
mod stream;

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use moka::sync::Cache;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use serde::{Deserialize, Serialize};

pub use self::access::Access;
use self::bucket::Key;
pub use self::location::Location;
pub use self::stream::{Reader, Window, Writer};
use crate::{Error, Fault, Result, Rows, limits};

/// One version of a file. Reading it after it has changed is an error, never a mixture.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Object {
    pub location: Location,
    pub size: u64,
    version: String,
    /// What the user calls it, if this is a download or an unpacked copy.
    alias: Option<String>,
}

impl Object {
    fn new(location: Location, size: u64, version: String) -> Self {
        Self { location, size, version, alias: None }
    }

    pub fn known_as(self, name: impl ToString) -> Self {
        Self { alias: Some(name.to_string()), ..self }
    }

    /// The name for messages.
    pub fn name(&self) -> String {
        self.alias.clone().unwrap_or_else(|| self.location.to_string())
    }
}

fn changed(object: &Object, how: &str) -> Error {
    Error::system(format!("this was {how} while the job ran")).about(&object.location).fix("run the job again")
}

/// What all the jobs of a process share: the cache of decoded shards.
#[derive(Clone)]
pub struct Storage {
    /// Weighed in KiB, because a weight has 32 bits.
    pub(crate) shards: Cache<u128, Rows>,
    pub(crate) parquet_footers: Cache<Object, ArrowReaderMetadata>,
}

impl Storage {
    pub fn new(cache_bytes: u64) -> Self {
        let weigh = |_: &u128, rows: &Rows| u32::try_from(rows.bytes() / 1024 + 1).unwrap_or(u32::MAX);
        let shards = Cache::builder().max_capacity(cache_bytes / 1024).weigher(weigh);
        // Shards of finished jobs must not keep a new job's out, as they would under admission by frequency.
        Self {
            shards: shards.eviction_policy(moka::policy::EvictionPolicy::lru()).build(),
            parquet_footers: Cache::new(4),
        }
    }

    /// The store of a job that runs in this process alone.
    pub fn private(&self, scratch: Location) -> Store {
        Store { storage: self.clone(), scratch, shared: false, access: None, cancelled: Arc::default() }
    }

    /// The store of a job on a cluster, where other processes read `scratch` and it must outlast a crash.
    pub fn shared(&self, scratch: Location, access: Option<Access>) -> Store {
        Store { shared: true, access: access.map(Arc::new), ..self.private(scratch) }
    }
}

/// One job's view of storage.
#[derive(Clone)]
pub struct Store {
    pub(crate) storage: Storage,
    scratch: Location,
    pub(crate) shared: bool,
    pub(crate) access: Option<Arc<Access>>,
    cancelled: Arc<AtomicBool>,
}

enum Backend<'a> {
    Local(&'a std::path::Path),
    Bucket(Key),
}

impl<'a> Backend<'a> {
    fn of(location: &'a Location) -> Result<Self> {
        match location {
            Location::Local(path) => Ok(Self::Local(path)),
            Location::Bucket { root, key } => Key::new(root, key).map(Self::Bucket),
            _ => Err(location.not_storage()),
        }
    }
}

impl Store {
    pub fn scratch(&self) -> &Location {
        &self.scratch
    }

    /// Makes every later read and [`Self::proceed`] of this store and its clones fail.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Fails once the job is cancelled. Long computations call it as they go.
    pub fn proceed(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Error::new(Fault::Cancelled, "cancelled")) } else { Ok(()) }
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
        match Backend::of(&object.location)? {
            _ if range.is_empty() => Ok(Bytes::new()),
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

    /// The whole of a small file, or `None` if there is none.
    pub fn get(&self, location: &Location) -> Result<Option<Bytes>> {
        self.pin(location)?.map(|object| self.read_all(&object)).transpose()
    }

    pub fn reader(&self, object: &Object, range: Range<u64>) -> Reader {
        Reader::new(self.clone(), object.clone(), range)
    }

    pub fn create(&self, location: &Location) -> Result<Writer> {
        self.permit(location)?;
        Writer::new(location, self.shared)
    }

    /// A scratch object under a new name, so that a worker that wakes late overwrites nothing.
    pub fn create_scratch(&self) -> Result<Writer> {
        self.proceed()?;
        Writer::new(&self.scratch.join(&uuid::Uuid::new_v4().to_string())?, self.shared)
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

    /// Copies a scratch object, inside the storage service where it can.
    pub(crate) fn copy(&self, object: &Object, to: &Location) -> Result<()> {
        match (&object.location, to, self.permitted(to)?) {
            (Location::Bucket { root, key: from }, Location::Bucket { root: same, .. }, Backend::Bucket(key))
                if root == same =>
            {
                key.copy_from(from)
            }
            _ => self.put(to, &self.read(object, 0..object.size)?).map(drop),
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
