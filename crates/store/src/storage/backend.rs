//! Sends a request to the disk or to a bucket.

use std::ops::Range;
use std::path::Path;

use bytes::Bytes;

use super::bucket::Key;
use super::local;
use crate::{Location, Object, Result};

pub enum Backend<'a> {
    Local(&'a Path),
    Bucket(Key),
}

impl<'a> Backend<'a> {
    pub fn of(location: &'a Location) -> Result<Self> {
        match location {
            Location::Local(path) => Ok(Self::Local(path)),
            Location::Bucket { root, key } => Key::new(root, key).map(Self::Bucket),
            _ => Err(location.not_storage()),
        }
    }

    pub fn pin(&self) -> Result<Option<Object>> {
        match self {
            Self::Local(path) => local::pin(path),
            Self::Bucket(key) => key.pin(),
        }
    }

    pub fn children(&self) -> Result<Vec<(String, bool)>> {
        match self {
            Self::Local(path) => local::children(path),
            Self::Bucket(key) => key.children(),
        }
    }

    pub fn list(&self) -> Result<Vec<(String, Object)>> {
        match self {
            Self::Local(path) => local::list(path, 0),
            Self::Bucket(key) => key.list(),
        }
    }

    pub fn read(&self, object: &Object, range: Range<u64>) -> Result<Bytes> {
        match self {
            Self::Local(path) => local::read(path, object, range).map(Bytes::from),
            Self::Bucket(key) => key.read(object, range),
        }
    }

    pub fn put_new(&self, bytes: &[u8], durable: bool) -> Result<bool> {
        match self {
            Self::Local(path) => local::put_new(path, bytes, durable),
            Self::Bucket(key) => key.put_new(Bytes::copy_from_slice(bytes)),
        }
    }

    pub fn remove(&self) -> Result<()> {
        match self {
            Self::Local(path) => local::remove(path),
            Self::Bucket(key) => key.remove(),
        }
    }

    pub fn remove_all(&self) -> Result<()> {
        match self {
            Self::Local(path) => local::remove_all(path),
            Self::Bucket(key) => key.remove_all(),
        }
    }
}
