//! Whether a location is on the disk or in a bucket.

use std::path::Path;

use super::bucket::Key;
use crate::{Location, Result};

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
}
