//! Joins parts, in order, into one file.

use std::io::Write;

use super::encode::{Content, EncodedShard, RowEncoder};
use crate::format::parquet::Rewriter;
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
        let bytes = match part {
            EncodedShard::Batch(batch) => return self.append_batch(encoder, &batch),
            EncodedShard::Bytes(bytes) => bytes,
            EncodedShard::Stored(object) => store.read(&object, 0..object.size)?,
        };
        let mut sink = match (self, &encoder.content) {
            (Self::OnePart(out), _) => Self::Bytes(out),
            (sink, Content::Rows(Format::Arrow { stream })) => {
                let batches = arrow::batches(&bytes, *stream)?;
                return batches.iter().try_fold(sink, |sink, batch| sink.append_batch(encoder, batch));
            }
            (Self::Bytes(out), Content::Rows(Format::Parquet(_))) => {
                Self::Parquet(parquet::ParquetJoiner::new(out, &encoder.layout.stored_schema())?.into())
            }
            (Self::Bytes(out), Content::Pages(codec)) => Self::Pages(Rewriter::new(store, out, &bytes, *codec)?.into()),
            (sink, _) => sink,
        };
        match &mut sink {
            Self::Bytes(out) | Self::OnePart(out) => out.write_all(&bytes)?,
            Self::Parquet(out) => out.append(&bytes)?,
            Self::Pages(out) => out.append(&bytes)?,
            Self::Arrow(_) => return Err(Error::system("a part does not fit its file")),
        }
        Ok(sink)
    }

    fn append_batch(self, encoder: &RowEncoder, batch: &arrow_array::RecordBatch) -> Result<Self> {
        match (self, &encoder.content) {
            (Self::Bytes(out) | Self::OnePart(out), Content::Rows(Format::Arrow { stream })) => {
                Ok(Self::Arrow(arrow::ArrowJoiner::starting_with(out, *stream, batch)?.into()))
            }
            (Self::Arrow(mut out), _) => out.append(batch).map(|()| Self::Arrow(out)),
            _ => Err(Error::system("a part does not fit its file")),
        }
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
