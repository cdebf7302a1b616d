//! Parquet. Row groups of a shard's size are read where they lie; larger ones are streamed into shards.

use std::io::Read;
use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::{Buf, Bytes};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Compression;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::SerializedFileWriter;
use serde::{Deserialize, Serialize};

use super::columns::{Choice, first_length};
use super::{Format, Opened, Options};
use crate::dataset::{Extent, SHARD_BYTES, rows_per_shard};
use crate::storage::Window;
use crate::{Error, Layout, Object, Result, Rows, ShardWriter, Store, limits};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Codec {
    None,
    Snappy,
    Zstd,
}

impl Length for Window {
    fn len(&self) -> u64 {
        self.object.size
    }
}

impl ChunkReader for Window {
    type T = Box<dyn Read>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        let fetched = self.from(start).unwrap_or_default();
        let rest = self.store.reader(&self.object, start + fetched.len() as u64..self.object.size);
        Ok(Box::new(Read::chain(fetched.reader(), rest)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        self.get(start..start.saturating_add(length as u64)).map_err(|error| ParquetError::External(error.into()))
    }
}

fn footer(store: &Store, object: &Object) -> Result<ArrowReaderMetadata> {
    if let Some(footer) = store.storage.parquet_footers.get(object) {
        return Ok(footer);
    }
    let file = Window::new(store, object, object.size.saturating_sub(64 << 10)..object.size)?;
    let [a, b, c, d, b'P', b'A', b'R', _] = file.get(object.size.saturating_sub(8)..object.size)?[..] else {
        return Err(Error::truncated());
    };
    limits::check_header(u32::from_le_bytes([a, b, c, d]).into(), object.size)?;
    let footer = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
    store.storage.parquet_footers.insert(object.clone(), footer.clone());
    Ok(footer)
}

/// A reader of the whole file, a page at a time.
pub(crate) fn stream(store: &Store, object: &Object) -> Result<ParquetRecordBatchReaderBuilder<Window>> {
    Ok(ParquetRecordBatchReaderBuilder::new_with_metadata(Window::new(store, object, 0..0)?, footer(store, object)?))
}

pub fn open(store: &Store, object: &Object, options: &Options) -> Result<Opened> {
    let footer = footer(store, object)?;
    let (schema, groups) = (footer.schema(), footer.metadata().row_groups());
    let format = Format::Parquet(
        match groups.first().and_then(|group| group.columns().first()).map(|column| column.compression()) {
            Some(Compression::UNCOMPRESSED) => Codec::None,
            Some(Compression::ZSTD(_) | Compression::GZIP(_) | Compression::BROTLI(_)) => Codec::Zstd,
            _ => Codec::Snappy,
        },
    );
    if groups.iter().all(|group| group.num_rows() <= 0) {
        return Ok(Opened::empty(format));
    }
    let choice = Choice::new(schema, options)?;
    let layout = choice.layout(schema.clone(), |column| {
        let first = stream(store, object)?.with_batch_size(1).build()?.next().ok_or_else(Error::truncated)??;
        first_length(first.column(column))
    })?;
    let stored_row_bytes =
        |group: &RowGroupMetaData| (group.total_byte_size() / group.num_rows().max(1)).max(0) as usize;
    let row_bytes = groups.iter().map(stored_row_bytes).max().unwrap_or(0).max(4 * layout.dim);
    let shard_rows = rows_per_shard(options.shard_rows, row_bytes) as u64;
    let largest = if options.shard_rows.is_some() { shard_rows } else { 2 * shard_rows };
    if groups.iter().any(|group| group.num_rows() as u64 > largest) {
        let mut shards = ShardWriter::new(store, layout);
        for batch in stream(store, object)?.with_batch_size(shard_rows as usize).build()? {
            shards.write_rows(shards.layout().split(batch?.columns(), shards.rows())?)?;
        }
        return Ok(Opened::new(format, shards.finish(), choice.warnings));
    }
    let (mut shards, mut first_row) = (Vec::<RowGroups>::new(), 0);
    for (index, group) in groups.iter().enumerate() {
        let rows = first_row..first_row + group.num_rows() as u64;
        first_row = rows.end;
        match shards.last_mut() {
            Some(last) if rows.end - last.rows.start <= shard_rows => {
                (last.groups.end, last.rows.end) = (index + 1, rows.end)
            }
            _ if rows.is_empty() => {}
            _ => shards.push(RowGroups { object: object.clone(), groups: index..index + 1, rows }),
        }
    }
    let shards = shards.into_iter().map(|groups| Extent::Parquet(groups).into());
    Ok(Opened::in_place(format, layout, shards.collect(), choice.warnings))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RowGroups {
    pub object: Object,
    groups: Range<usize>,
    rows: Range<u64>,
}

impl RowGroups {
    pub fn decode(&self, store: &Store, layout: &Layout) -> Result<Rows> {
        let footer = footer(store, &self.object)?;
        let chunks = footer.metadata().row_groups()[self.groups.clone()].iter().flat_map(|group| group.columns());
        let (start, end) =
            chunks.map(|chunk| chunk.byte_range()).fold((u64::MAX, 0), |(start, end), (offset, length)| {
                (start.min(offset), end.max(offset.saturating_add(length)))
            });
        let file = Window::new(store, &self.object, start..end.min(start.saturating_add(4 * SHARD_BYTES as u64)))?;
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer)
            .with_row_groups(self.groups.clone().collect());
        let rows = (self.rows.end - self.rows.start) as usize;
        let batch = reader.with_batch_size(rows).build()?.next().transpose()?.filter(|batch| batch.num_rows() == rows);
        layout.split(
            batch.ok_or_else(|| Error::corrupt("a row group has fewer rows than it claims"))?.columns(),
            self.rows.start,
        )
    }
}

/// `vector` names the columns whose values never repeat, and that nobody filters on.
fn properties(schema: &SchemaRef, vector: &[usize], codec: Codec) -> Result<WriterProperties> {
    let compression = match codec {
        Codec::None => Compression::UNCOMPRESSED,
        Codec::Snappy => Compression::SNAPPY,
        Codec::Zstd => Compression::ZSTD(Default::default()),
    };
    // Readers such as Spark keep their own schema under keys of the footer.
    let mut notes: Vec<_> = schema.metadata().iter().collect();
    notes.sort();
    let notes =
        notes.into_iter().map(|(key, value)| parquet::file::metadata::KeyValue::new(key.clone(), value.clone()));
    let mut properties = WriterProperties::builder()
        .set_compression(compression)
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

/// A whole Parquet file of one batch.
pub fn encode(batch: &RecordBatch, vector: &[usize], codec: Codec) -> Result<Vec<u8>> {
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
pub struct Joiner<W: std::io::Write + Send>(SerializedFileWriter<W>);

impl<W: std::io::Write + Send> Joiner<W> {
    pub fn new(out: W, schema: &SchemaRef) -> Result<Self> {
        let writer = ArrowWriter::try_new(out, schema.clone(), Some(properties(schema, &[], Codec::None)?))?;
        Ok(Self(writer.into_serialized_writer()?.0))
    }

    pub fn append(&mut self, file: &Bytes) -> Result<()> {
        for group in ParquetMetaDataReader::new().parse_and_finish(file)?.row_groups() {
            let mut out = self.0.next_row_group()?;
            for chunk in group.columns() {
                let (bytes_written, rows_written) = (chunk.compressed_size() as u64, group.num_rows() as u64);
                let (metadata, bloom_filter, column_index, offset_index) = (chunk.clone(), None, None, None);
                out.append_column(
                    file,
                    ColumnCloseResult {
                        bytes_written,
                        rows_written,
                        metadata,
                        bloom_filter,
                        column_index,
                        offset_index,
                    },
                )?;
            }
            out.close()?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<W> {
        Ok(self.0.into_inner()?)
    }
}
