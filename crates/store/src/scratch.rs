//! Tables in a job's scratch folder.

use arrow_array::RecordBatch;
use arrow_ipc::{reader::StreamDecoder, writer::StreamWriter};

use crate::{Error, Object, Result, Store};

pub fn write_batch(store: &Store, batch: &RecordBatch) -> Result<Object> {
    let mut writer = StreamWriter::try_new(store.create_scratch()?, &batch.schema())?;
    writer.write(batch)?;
    writer.into_inner()?.finish()
}

pub fn read_batch(store: &Store, object: &Object) -> Result<RecordBatch> {
    let mut bytes = store.read(object, 0..object.size)?.into();
    StreamDecoder::new().decode(&mut bytes)?.ok_or_else(Error::truncated)
}
