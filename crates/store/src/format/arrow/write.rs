//! New Arrow files and streams.

use std::io::{Cursor, Write};

use arrow_array::RecordBatch;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_ipc::writer::{FileWriter, StreamWriter};

use crate::Result;

pub enum ArrowJoiner<W: Write> {
    File(FileWriter<W>),
    Stream(StreamWriter<W>),
}

impl<W: Write> ArrowJoiner<W> {
    /// With the schema of its first batch.
    pub fn starting_with(out: W, stream: bool, first: &RecordBatch) -> Result<Self> {
        let mut joiner = match stream {
            true => Self::Stream(StreamWriter::try_new(out, first.schema_ref())?),
            false => Self::File(FileWriter::try_new(out, first.schema_ref())?),
        };
        joiner.append(first)?;
        Ok(joiner)
    }

    pub fn append(&mut self, batch: &RecordBatch) -> Result<()> {
        match self {
            Self::File(out) => Ok(out.write(batch)?),
            Self::Stream(out) => Ok(out.write(batch)?),
        }
    }

    pub fn finish(self) -> Result<W> {
        match self {
            Self::File(out) => Ok(out.into_inner()?),
            Self::Stream(out) => Ok(out.into_inner()?),
        }
    }
}

/// Those of a file that a [`ArrowJoiner`] wrote.
pub fn batches(file: &[u8], stream: bool) -> Result<Vec<RecordBatch>> {
    match stream {
        true => Ok(StreamReader::try_new(file, None)?.collect::<Result<_, _>>()?),
        false => Ok(FileReader::try_new(Cursor::new(file), None)?.collect::<Result<_, _>>()?),
    }
}
