//! What goes into a planned file, and the writing of it.

use std::io::Write;
use std::ops::Range;

use super::encode::{Content, Encoder, Part};
use super::publish::Output;
use super::sink::Sink;
use crate::storage::Writer;
use crate::{Error, Object, Result, json};

/// Encodes every shard of the source, and hands over the parts in order.
pub type Parts<'a> = dyn Fn(&Encoder, &mut dyn FnMut(Part) -> Result<()>) -> Result<()> + 'a;

pub enum Body {
    /// The rows divided among files, each with its name and how many shards it takes, and each after the header.
    Rows { encoder: Encoder, header: Vec<u8>, files: Vec<(String, usize)> },
    /// A file copied, with the rows in place of each of its tables.
    Spliced { name: String, object: Object, tables: Vec<Range<u64>>, encoder: Encoder },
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
                let mut out = output.create(name)?;
                let mut copied = 0;
                for table in tables {
                    std::io::copy(&mut store.reader(object, copied..table.start), &mut out)?;
                    out = write_table(output, parts, encoder, out)?;
                    copied = table.end;
                }
                std::io::copy(&mut store.reader(object, copied..object.size), &mut out)?;
                output.finish(name, out)
            }
            Self::DatasetState { name, object } => {
                let mut state = String::from_utf8_lossy(&store.read_all(object)?).into_owned();
                if let Some(old) = json::find(&state, &["_fingerprint".to_owned()]) {
                    let new = xxhash_rust::xxh3::xxh3_64_with_seed(state.as_bytes(), change);
                    state.replace_range(old, &format!("\"{new:016x}\""));
                }
                output.put(name, state.as_bytes())
            }
        }
    }
}

fn write_table(output: &Output, parts: &Parts, encoder: &Encoder, out: Writer) -> Result<Writer> {
    let mut open = Some(Sink::Bytes(out));
    parts(encoder, &mut |part| {
        open = open.take().map(|sink| sink.append(output.store(), encoder, part)).transpose()?;
        Ok(())
    })?;
    open.ok_or_else(|| Error::system("a table was not written"))?.finish()
}

fn write_rows(
    output: &Output,
    parts: &Parts,
    encoder: &Encoder,
    header: &[u8],
    files: &[(String, usize)],
) -> Result<()> {
    let is_part_a_file = header.is_empty() && !matches!(encoder.content, Content::Pages(_));
    let mut files = files.iter();
    let mut open: Option<(&String, Sink, usize)> = None;
    parts(encoder, &mut |part| {
        let (name, sink, left) = match open.take() {
            Some(open) => open,
            None => {
                let (name, shards) = files.next().ok_or_else(|| Error::system("there are more parts than files"))?;
                match &part {
                    Part::Stored(whole) if is_part_a_file && *shards == 1 => return output.adopt(name, whole),
                    Part::Bytes(whole) if is_part_a_file && *shards == 1 => {
                        return output.stream(name, |out| Ok(out.write_all(whole)?));
                    }
                    _ => {}
                }
                let mut out = output.create(name)?;
                if !header.is_empty() {
                    out.write_all(&encoder.compression.apply(header.to_vec())?)?;
                }
                (name, Sink::Bytes(out), *shards)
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
