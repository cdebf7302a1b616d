//! Joins parts, in order, into one file.

use std::io::{Cursor, Write};

use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_ipc::writer::{FileWriter, StreamWriter};

use super::encode::{Content, Encoder, Part};
use crate::formats::{Format, parquet};
use crate::storage::Writer;
use crate::{Error, Result, Store};

pub enum Sink {
    Bytes(Writer),
    ArrowFile(Box<FileWriter<Writer>>),
    ArrowStream(Box<StreamWriter<Writer>>),
    Parquet(Box<parquet::Joiner<Writer>>),
}

impl Sink {
    pub fn new(encoder: &Encoder, out: Writer) -> Result<Self> {
        let schema = &encoder.layout.schema;
        Ok(match encoder.content {
            Content::Rows(Format::Arrow { stream: false }) => Self::ArrowFile(FileWriter::try_new(out, schema)?.into()),
            Content::Rows(Format::Arrow { stream: true }) => {
                Self::ArrowStream(StreamWriter::try_new(out, schema)?.into())
            }
            Content::Rows(Format::Parquet(_)) => Self::Parquet(parquet::Joiner::new(out, schema)?.into()),
            _ => Self::Bytes(out),
        })
    }

    pub fn append(&mut self, store: &Store, part: Part) -> Result<()> {
        match (self, part) {
            (sink, Part::Stored(object)) => {
                sink.append(store, Part::Bytes(store.read(&object, 0..object.size)?))?;
                store.remove_scratch(&object)?;
            }
            (Self::Bytes(out), Part::Bytes(bytes)) => out.write_all(&bytes)?,
            (Self::Parquet(out), Part::Bytes(file)) => out.append(&file)?,
            (Self::ArrowFile(out), Part::Batch(batch)) => out.write(&batch)?,
            (Self::ArrowStream(out), Part::Batch(batch)) => out.write(&batch)?,
            (Self::ArrowFile(out), Part::Bytes(file)) => {
                FileReader::try_new(Cursor::new(file), None)?.try_for_each(|batch| out.write(&batch?))?
            }
            (Self::ArrowStream(out), Part::Bytes(file)) => {
                StreamReader::try_new(&file[..], None)?.try_for_each(|batch| out.write(&batch?))?
            }
            (_, Part::Batch(_)) => return Err(Error::system("a part does not fit its file")),
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Writer> {
        Ok(match self {
            Self::Bytes(out) => out,
            Self::ArrowFile(out) => out.into_inner()?,
            Self::ArrowStream(out) => out.into_inner()?,
            Self::Parquet(out) => out.finish()?,
        })
    }
}
