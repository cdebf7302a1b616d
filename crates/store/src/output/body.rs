//! What goes into a planned file, and the writing of it.

use std::{io::Write, ops::Range};

use serde::{Deserialize, Serialize};

use super::encode::{Content, EncodedShard, RowEncoder};
use super::publish::Output;
use super::sink::Sink;
use crate::{Error, Object, Result, Store, json, storage::Writer};

/// Encodes every shard of the source, and hands over the parts in order.
pub type Parts<'a> = dyn Fn(&RowEncoder, &mut dyn FnMut(EncodedShard) -> Result<()>) -> Result<()> + 'a;

/// Has other processes write some files of the output.
pub type Delegate<'a> = dyn Fn(&RowEncoder, Vec<PlannedFile>) -> Result<()> + 'a;

/// One planned file.
pub struct PlannedFile {
    pub name: String,
    /// Those of the source whose rows it has.
    pub shards: Range<usize>,
    pub frame: Frame,
}

/// What a file has besides its rows.
#[derive(Debug, Serialize, Deserialize)]
pub enum Frame {
    Header {
        bytes: Vec<u8>,
        shards: usize,
    },
    /// A file to copy, with the rows in place of each of its tables.
    Around {
        object: Object,
        tables: Vec<Range<u64>>,
    },
}

pub enum Body {
    /// The rows divided among files, each with its name and how many shards it takes, and each after the header.
    Rows { encoder: RowEncoder, header: Vec<u8>, files: Vec<(String, usize)> },
    /// A file copied, with the rows in place of each of its tables.
    Spliced { name: String, object: Object, tables: Vec<Range<u64>>, encoder: RowEncoder },
    /// The `state.json` of Hugging Face `datasets`, which keys its caches by the fingerprint there.
    DatasetState { name: String, object: Object },
}

impl Body {
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Rows { files, .. } => files.iter().map(|(name, _)| name.clone()).collect(),
            Self::Spliced { name, .. } | Self::DatasetState { name, .. } => vec![name.clone()],
        }
    }

    pub fn write(&self, output: &Output, parts: &Parts, change: u64) -> Result<()> {
        let store = output.store();
        match self {
            Self::Rows { encoder, header, files } => write_rows(output, parts, encoder, header, files),
            Self::Spliced { name, object, tables, encoder } => {
                let frame = Frame::Around { object: object.clone(), tables: tables.clone() };
                output.finish(name, frame.fill(store, encoder, parts, output.create(name)?)?)
            }
            Self::DatasetState { name, object } => write_state(output, name, object, change),
        }
    }

    /// The same, where the source has `shards` and others write them.
    pub fn delegate(&self, output: &Output, shards: usize, delegate: &Delegate, change: u64) -> Result<()> {
        match self {
            Self::Rows { encoder, header, files } => {
                let mut taken = 0..0;
                let file = |(name, shards): &(String, usize)| {
                    taken = taken.end..taken.end + shards;
                    let frame = Frame::Header { bytes: header.clone(), shards: *shards };
                    PlannedFile { name: name.clone(), shards: taken.clone(), frame }
                };
                delegate(encoder, files.iter().map(file).collect())
            }
            Self::Spliced { name, object, tables, encoder } => {
                let shards = 0..if tables.is_empty() { 0 } else { shards };
                let frame = Frame::Around { object: object.clone(), tables: tables.clone() };
                delegate(encoder, vec![PlannedFile { name: name.clone(), shards, frame }])
            }
            Self::DatasetState { name, object } => write_state(output, name, object, change),
        }
    }
}

fn write_state(output: &Output, name: &str, object: &Object, change: u64) -> Result<()> {
    let mut state = String::from_utf8_lossy(&output.store().read_all(object)?).into_owned();
    if let Some(old) = json::find(&state, &["_fingerprint".to_owned()]) {
        let new = xxhash_rust::xxh3::xxh3_64_with_seed(state.as_bytes(), change);
        state.replace_range(old, &format!("\"{new:016x}\""));
    }
    output.put(name, state.as_bytes())
}

impl Frame {
    /// Writes the whole file, given the parts of its own shards.
    pub fn fill(&self, store: &Store, encoder: &RowEncoder, parts: &Parts, mut out: Writer) -> Result<Writer> {
        let table = |sink: Sink| {
            let mut open = Some(sink);
            parts(encoder, &mut |part| {
                open = open.take().map(|sink| sink.append(store, encoder, part)).transpose()?;
                Ok(())
            })?;
            open.ok_or_else(|| Error::system("a table was not written"))?.finish()
        };
        match self {
            Self::Header { bytes, shards } => table(start(encoder, bytes, *shards, out)?),
            Self::Around { object, tables } => {
                let mut copied = 0;
                for range in tables {
                    std::io::copy(&mut store.reader(object, copied..range.start), &mut out)?;
                    out = table(Sink::Bytes(out))?;
                    copied = range.end;
                }
                std::io::copy(&mut store.reader(object, copied..object.size), &mut out)?;
                Ok(out)
            }
        }
    }
}

/// A file that is ready for the parts of so many shards.
fn start(encoder: &RowEncoder, header: &[u8], shards: usize, mut out: Writer) -> Result<Sink> {
    if !header.is_empty() {
        out.write_all(&encoder.compression.apply(header.to_vec())?)?;
    } else if shards == 1 && !matches!(encoder.content, Content::Pages(_)) {
        return Ok(Sink::OnePart(out));
    }
    Ok(Sink::Bytes(out))
}

fn write_rows(
    output: &Output,
    parts: &Parts,
    encoder: &RowEncoder,
    header: &[u8],
    files: &[(String, usize)],
) -> Result<()> {
    let mut files = files.iter();
    let mut open: Option<(&String, Sink, usize)> = None;
    parts(encoder, &mut |part| {
        let (name, sink, left) = match open.take() {
            Some(open) => open,
            None => {
                let (name, shards) = files.next().ok_or_else(|| Error::system("there are more parts than files"))?;
                (name, start(encoder, header, *shards, output.create(name)?)?, *shards)
            }
        };
        let sink = sink.append(output.store(), encoder, part)?;
        if left == 1 {
            return output.finish(name, sink.finish()?);
        }
        open = Some((name, sink, left - 1));
        Ok(())
    })
}
