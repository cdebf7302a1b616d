//! New Parquet files, from Arrow's batches.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{KeyValue, ParquetMetaDataReader};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use super::Codec;
use crate::{Error, Result, contain_panic, quoted};

/// `vector` names the columns whose values never repeat, and that nobody filters on.
fn properties(schema: &SchemaRef, vector: &[usize], codec: Codec) -> Result<WriterProperties> {
    // Readers such as Spark keep their own schema under keys of the footer.
    let mut notes: Vec<_> = schema.metadata().iter().collect();
    notes.sort();
    let notes = notes.into_iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    let mut properties = WriterProperties::builder()
        .set_compression(codec.compression())
        .set_key_value_metadata(Some(notes.collect()))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    let columns = parquet::arrow::ArrowSchemaConverter::new().convert(schema)?;
    for (leaf, column) in columns.columns().iter().enumerate() {
        if vector.contains(&columns.get_column_root_idx(leaf)) {
            properties = properties
                .set_column_dictionary_enabled(column.path().clone(), false)
                .set_column_statistics_enabled(column.path().clone(), EnabledStatistics::None);
        }
    }
    Ok(properties.build())
}

/// A whole Parquet file of one batch. A column that Parquet cannot hold is refused by name.
pub fn encode(batch: &RecordBatch, vector: &[usize], codec: Codec) -> Result<Vec<u8>> {
    let attempt = |batch: &RecordBatch, vector| contain_panic(Error::system, || file_of(batch, vector, codec));
    attempt(batch, vector).map_err(|error| {
        let fails = |&column: &usize| batch.project(&[column]).is_ok_and(|alone| attempt(&alone, &[]).is_err());
        (0..batch.num_columns()).find(fails).map_or(error, |column| {
            let field = batch.schema_ref().field(column);
            let problem =
                format!("Parquet cannot hold the column {}, of type {}", quoted(field.name()), field.data_type());
            Error::input(problem).fix("write .arrow instead, or cast it")
        })
    })
}

fn file_of(batch: &RecordBatch, vector: &[usize], codec: Codec) -> Result<Vec<u8>> {
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties(&batch.schema(), vector, codec)?))?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

/// Writes a table that is not embeddings, from the batches that `produce` hands over.
pub fn write_table(
    out: &mut (dyn std::io::Write + Send),
    schema: SchemaRef,
    produce: impl FnOnce(&mut dyn FnMut(Vec<arrow_array::ArrayRef>) -> Result<()>) -> Result<()>,
) -> Result<()> {
    let mut writer = ArrowWriter::try_new(out, schema.clone(), Some(properties(&schema, &[], Codec::Snappy)?))?;
    produce(&mut |columns| Ok(writer.write(&RecordBatch::try_new(schema.clone(), columns)?)?))?;
    Ok(writer.close().map(drop)?)
}

/// Joins files from [`encode`] without decoding them, so that encoding runs on every core.
pub struct ParquetJoiner<W: std::io::Write + Send>(SerializedFileWriter<W>);

impl<W: std::io::Write + Send> ParquetJoiner<W> {
    pub fn new(out: W, schema: &SchemaRef) -> Result<Self> {
        let writer = ArrowWriter::try_new(out, schema.clone(), Some(properties(schema, &[], Codec::None)?))?;
        Ok(Self(writer.into_serialized_writer()?.0))
    }

    pub fn append(&mut self, file: &Bytes) -> Result<()> {
        for group in ParquetMetaDataReader::new().parse_and_finish(file)?.row_groups() {
            let mut out = self.0.next_row_group()?;
            for chunk in group.columns() {
                let closed = ColumnCloseResult {
                    bytes_written: chunk.compressed_size() as u64,
                    rows_written: group.num_rows() as u64,
                    metadata: chunk.clone(),
                    bloom_filter: None,
                    column_index: None,
                    offset_index: None,
                };
                out.append_column(file, closed)?;
            }
            out.close()?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<W> {
        Ok(self.0.into_inner()?)
    }
}
