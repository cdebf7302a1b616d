//! Compression of a whole text file.

use std::io::Write;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Result;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    /// What a file's name says.
    pub fn named(name: &str) -> Self {
        match name.to_lowercase().rsplit_once('.') {
            Some((_, "gz")) => Self::Gzip,
            Some((_, "zst")) => Self::Zstd,
            _ => Self::None,
        }
    }

    /// Both formats allow members end to end, so each part is compressed on its own.
    pub fn apply(self, bytes: Vec<u8>) -> Result<Bytes> {
        Ok(Bytes::from(match self {
            Self::None => bytes,
            Self::Zstd => zstd::bulk::compress(&bytes, 0)?,
            Self::Gzip => {
                let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(2));
                member.write_all(&bytes)?;
                member.finish()?
            }
        }))
    }
}
