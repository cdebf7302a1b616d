//! Joins parts, in order, into one file.

use std::io::Write;

use super::encode::{Content, EncodedShard, RowEncoder};
use crate::format::parquet::rewrite::Rewriter;
use crate::format::{Format, arrow, parquet};
use crate::storage::Writer;
use crate::{Error, Result, Store};

pub enum Sink {
    /// Also a file of any format before its first part, from which it takes its schema.
    Bytes(Writer),
    /// A file that its one part will be.
    OnePart(Writer),
    Arrow(Box<arrow::ArrowJoiner<Writer>>),
    Parquet(Box<parquet::ParquetJoiner<Writer>>),
    Pages(Box<Rewriter<Writer>>),
}

impl Sink {
    pub fn append(self, store: &Store, encoder: &RowEncoder, part: EncodedShard) -> Result<Self> {
        Ok(match (self, &encoder.content, part) {
            (sink, _, EncodedShard::Stored(object)) => {
                sink.append(store, encoder, EncodedShard::Bytes(store.read(&object, 0..object.size)?))?
            }
            (Self::OnePart(mut out), _, EncodedShard::Bytes(whole)) => {
                out.write_all(&whole)?;
                Self::Bytes(out)
            }
            (sink, Content::Rows(Format::Arrow { stream }), EncodedShard::Bytes(file)) => {
                let mut batches = arrow::batches(&file, *stream)?.into_iter();
                batches.try_fold(sink, |sink, batch| sink.append(store, encoder, EncodedShard::Batch(batch)))?
            }
            (
                Self::Bytes(out) | Self::OnePart(out),
                Content::Rows(Format::Arrow { stream }),
                EncodedShard::Batch(batch),
            ) => Self::Arrow(arrow::ArrowJoiner::starting_with(out, *stream, &batch)?.into()),
            (Self::Bytes(out), Content::Rows(Format::Parquet(_)), part) => {
                Self::Parquet(parquet::ParquetJoiner::new(out, &encoder.layout.stored_schema())?.into())
                    .append(store, encoder, part)?
            }
            (Self::Bytes(out), Content::Pages(codec), EncodedShard::Bytes(pages)) => Self::Pages(
                Rewriter::new(store, out, &pages, *codec)?.into(),
            )
            .append(store, encoder, EncodedShard::Bytes(pages))?,
            (mut sink, _, part) => {
                match (&mut sink, part) {
                    (Self::Bytes(out), EncodedShard::Bytes(bytes)) => out.write_all(&bytes)?,
                    (Self::Arrow(out), EncodedShard::Batch(batch)) => out.append(&batch)?,
                    (Self::Parquet(out), EncodedShard::Bytes(file)) => out.append(&file)?,
                    (Self::Pages(out), EncodedShard::Bytes(pages)) => out.append(&pages)?,
                    _ => return Err(Error::system("a part does not fit its file")),
                }
                sink
            }
        })
    }

    pub fn finish(self) -> Result<Writer> {
        match self {
            Self::Bytes(out) | Self::OnePart(out) => Ok(out),
            Self::Arrow(out) => out.finish(),
            Self::Parquet(out) => out.finish(),
            Self::Pages(out) => out.finish(),
        }
    }
}
