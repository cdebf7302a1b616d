//! Objects as `Read` and `Write`.

use std::io::{self, BufRead, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::{Buf, Bytes};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::Xxh3;

use super::Store;
use crate::storage::backend::Backend;
use crate::storage::bucket::Upload;
use crate::storage::draft::Place;
use crate::storage::{Draft, local};
use crate::{Error, Object, Result};

/// Requests double between these sizes, so that a header costs little and a stream few round trips.
const REQUEST_BYTES: Range<u64> = (16 << 10)..(8 << 20);
const LARGE_WRITE_BYTES: usize = 1 << 20;

/// Reads an object in ranges, so that no request runs long enough to time out.
pub struct Reader {
    store: Store,
    object: Object,
    position: u64,
    end: u64,
    ahead: Bytes,
    request: u64,
}

impl Store {
    pub fn reader(&self, object: &Object, range: Range<u64>) -> Reader {
        let (store, object) = (self.clone(), object.clone());
        Reader {
            store,
            object,
            position: range.start,
            end: range.end,
            ahead: Bytes::new(),
            request: REQUEST_BYTES.start,
        }
    }
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.ahead.is_empty() && self.position < self.end {
            self.ahead = self.store.read(&self.object, self.position..self.end.min(self.position + self.request))?;
            self.request = (2 * self.request).min(REQUEST_BYTES.end);
        }
        Ok(&self.ahead)
    }

    fn consume(&mut self, amount: usize) {
        self.ahead.advance(amount);
        self.position += amount as u64;
    }
}

impl Read for Reader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(out)?;
        self.consume(amount);
        Ok(amount)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let target = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.end.checked_add_signed(offset),
        };
        let target = target.ok_or(io::ErrorKind::InvalidInput)?;
        match target.checked_sub(self.position) {
            Some(skipped) if skipped <= self.ahead.len() as u64 => self.consume(skipped as usize),
            _ => (self.position, self.ahead, self.request) = (target, Bytes::new(), REQUEST_BYTES.start),
        }
        Ok(target)
    }
}

/// An object with one range fetched ahead, for decoders that ask for many small pieces of it.
#[derive(Clone)]
pub struct Window {
    pub store: Store,
    pub object: Object,
    start: u64,
    bytes: Bytes,
}

impl Window {
    pub fn new(store: &Store, object: &Object, ahead: Range<u64>) -> Result<Self> {
        Ok(Self { store: store.clone(), object: object.clone(), start: ahead.start, bytes: store.read(object, ahead)? })
    }

    /// What was fetched from `start` on, if `start` is in the window.
    pub fn from(&self, start: u64) -> Option<Bytes> {
        let skipped = start.checked_sub(self.start).filter(|&skipped| skipped < self.bytes.len() as u64)?;
        Some(self.bytes.slice(skipped as usize..))
    }

    pub fn get(&self, range: Range<u64>) -> Result<Bytes> {
        match (self.from(range.start), range.end.checked_sub(range.start)) {
            (Some(rest), Some(length)) if length <= rest.len() as u64 => Ok(rest.slice(..length as usize)),
            _ => self.store.read(&self.object, range),
        }
    }
}

/// Writes an object, which appears whole at [`Writer::finish`] or not at all.
pub struct Writer {
    sink: Sink,
    checksum: Option<Box<Xxh3>>,
}

enum Sink {
    File { file: BufWriter<NamedTempFile>, path: PathBuf, durable: bool },
    Upload(Box<Upload>),
}

impl Writer {
    pub(super) fn new(to: Backend, durable: bool) -> Result<Self> {
        let sink = match to {
            Backend::Local(path) => {
                let file = local::temporary_beside(path).map_err(|error| local::fault(path, error))?;
                Sink::File { file: BufWriter::with_capacity(64 << 10, file), path: path.to_owned(), durable }
            }
            Backend::Bucket(key) => Sink::Upload(Box::new(Upload::new(key))),
        };
        Ok(Self { sink, checksum: None })
    }

    /// A new file in a folder that is not made again if it has gone, so that a late worker leaves nothing there.
    pub(crate) fn inside(folder: &Path, durable: bool) -> Result<Self> {
        let file = local::temporary_in(folder).map_err(|error| local::fault(folder, error))?;
        let path = folder.join(uuid::Uuid::new_v4().to_string());
        Ok(Self { sink: Sink::File { file: BufWriter::with_capacity(64 << 10, file), path, durable }, checksum: None })
    }

    /// For a file that will be a draft.
    pub(crate) fn with_checksum(self) -> Self {
        Self { checksum: Some(Box::default()), ..self }
    }

    /// Ends the writing, but leaves the file to appear later.
    pub(crate) fn into_draft(self, store: &Store) -> Result<Draft> {
        let checksum = self.checksum.as_ref().map(|hasher| hasher.digest());
        let checksum = checksum.ok_or_else(|| Error::system("a draft has no checksum"))?;
        match self.sink {
            Sink::Upload(upload) => {
                let (size, pending) = upload.into_pending(store.scratch())?;
                Ok(Draft { size, checksum, place: Place::Bucket(pending) })
            }
            Sink::File { ref path, .. } => {
                let place = Place::Disk(path.clone());
                Ok(Draft { size: self.finish()?.size, checksum, place })
            }
        }
    }

    pub fn finish(self) -> Result<Object> {
        let (file, path, durable) = match self.sink {
            Sink::Upload(upload) => return upload.finish(),
            Sink::File { file, path, durable } => (file, path, durable),
        };
        let persist = || -> io::Result<()> {
            file.into_inner()?.persist(&path)?;
            path.ancestors().take(if durable { 2 } else { 0 }).try_for_each(local::sync)
        };
        persist().map_err(|error| local::fault(&path, error))?;
        local::pin(&path)?.ok_or_else(|| Error::system("the file vanished as it was written").about(path.display()))
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.sink {
            Sink::File { file, path, .. } => {
                if bytes.len() >= LARGE_WRITE_BYTES {
                    local::reserve(file.get_ref().as_file(), file.buffer().len() + bytes.len());
                }
                file.write_all(bytes).map_err(|error| local::fault(path, error))?;
            }
            Sink::Upload(upload) => upload.write(bytes)?,
        }
        self.checksum.iter_mut().for_each(|hasher| hasher.update(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
