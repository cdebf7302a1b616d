//! A Parquet file with new vectors. Its schema, its notes and every other column chunk are copied as they are, so no
//! type has to be understood to be kept.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::basic::Encoding;
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};
use serde::{Deserialize, Serialize};

use super::{Codec, ParquetFile};
use crate::{DecodedRows, Error, Layout, Object, Payload, Result, Store, layout::vector_texts, limits::SHARD_BYTES};

/// A row group's new pages wait in memory up to this size, and then in scratch.
const MOST_HELD_BYTES: usize = 4 * SHARD_BYTES;

/// The pages of one leaf column for some rows.
#[derive(Serialize, Deserialize)]
struct Pages {
    leaf: usize,
    /// Where they lie in their part.
    bytes: Range<u64>,
    uncompressed: i64,
    values: i64,
}

/// The rows of a part that are in one row group.
#[derive(Serialize, Deserialize)]
struct Run {
    group: usize,
    rows: u64,
    pages: Vec<Pages>,
}

/// Ends a part, before its own length.
#[derive(Serialize, Deserialize)]
struct Contents {
    file: Object,
    runs: Vec<Run>,
}

impl Contents {
    fn of(part: &[u8]) -> Result<Self> {
        let encoded = part
            .split_last_chunk()
            .and_then(|(rest, &length)| rest.get(rest.len().checked_sub(u32::from_le_bytes(length) as usize)?..));
        postcard::from_bytes(encoded.unwrap_or_default()).map_err(Error::system)
    }
}

/// The leaf columns that hold the vector, in the order of its columns.
fn vector_leaves(schema: &SchemaDescriptor, layout: &Layout) -> Result<Vec<usize>> {
    let steps = layout.nest.as_ref().map_or(&[][..], |nest| &nest.path.0);
    let within = (0..schema.num_columns()).filter(|&leaf| schema.column(leaf).path().parts()[1..].starts_with(steps));
    let by_root: BTreeMap<usize, usize> = within.map(|leaf| (schema.get_column_root_idx(leaf), leaf)).collect();
    let leaves = layout.vector_roots().into_iter().map(|root| by_root.get(&root).copied());
    leaves.collect::<Option<_>>().ok_or_else(|| Error::system("the vector is not among the file's columns"))
}

/// Some values of each of some rows.
struct Block<'a> {
    rows: &'a DecodedRows,
    indices: Range<usize>,
    dimensions: Range<usize>,
}

impl Block<'_> {
    fn values<T: Copy, U>(&self, all: &[T], convert: impl Fn(T) -> U) -> Vec<U> {
        let mut values = Vec::with_capacity(self.indices.len() * self.dimensions.len());
        for row in all.chunks_exact(self.rows.dim).skip(self.indices.start).take(self.indices.len()) {
            values.extend(row[self.dimensions.clone()].iter().map(|&value| convert(value)));
        }
        values
    }

    /// Appends its pages. With no dictionary and no statistics, the pages of consecutive blocks join end to end.
    fn encode(&self, column: ColumnDescPtr, codec: Codec, out: &mut Vec<u8>) -> Result<ColumnChunkMetaData> {
        let per_row = if column.max_rep_level() > 0 { self.dimensions.len() } else { 1 };
        let defined = vec![column.max_def_level(); self.indices.len() * per_row];
        let mut repeated = vec![column.max_rep_level(); defined.len()];
        repeated.iter_mut().step_by(per_row).for_each(|first| *first = 0);
        let (defined, repeated) = (Some(&defined[..]), Some(&repeated[..]));
        let properties = WriterProperties::builder()
            .set_compression(codec.compression())
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true);
        let mut sink = TrackedWrite::new(out);
        let mut writer =
            get_column_writer(column, Arc::new(properties.build()), Box::new(SerializedPageWriter::new(&mut sink)));
        let DecodedRows { values, exact, .. } = self.rows;
        match &mut writer {
            ColumnWriter::FloatColumnWriter(out) => {
                out.write_batch(&self.values(values, |value| value), defined, repeated)
            }
            ColumnWriter::DoubleColumnWriter(out) => {
                let wide = exact
                    .as_ref()
                    .map_or_else(|| self.values(values, f64::from), |exact| self.values(exact, |value| value));
                out.write_batch(&wide, defined, repeated)
            }
            ColumnWriter::FixedLenByteArrayColumnWriter(out) => {
                let narrow =
                    self.values(values, |value| FixedLenByteArray::from(ByteArray::from(half::f16::from_f32(value))));
                out.write_batch(&narrow, defined, repeated)
            }
            ColumnWriter::ByteArrayColumnWriter(out) => {
                let texts = vector_texts(self.rows, self.indices.clone());
                out.write_batch(&texts.iter().flatten().map(ByteArray::from).collect::<Vec<_>>(), defined, repeated)
            }
            _ => return Err(Error::system("the vector's column is not of floats")),
        }?;
        let chunk = writer.close()?.metadata;
        sink.into_inner()?;
        Ok(chunk)
    }
}

/// A shard's new vectors, as a part for a [`Rewriter`].
pub fn encode(store: &Store, rows: &DecodedRows, layout: &Layout, codec: Codec) -> Result<Vec<u8>> {
    let origin = rows.origin.as_ref().ok_or_else(|| Error::system("the rows are not from a Parquet file"))?;
    let file = ParquetFile::open(store, &origin.file)?;
    let schema = file.metadata().file_metadata().schema_descr();
    let leaves = vector_leaves(schema, layout)?;
    let mut out = Vec::new();
    let mut runs = Vec::new();
    let mut group_start = 0;
    for (group, stored) in file.groups().iter().enumerate() {
        let index = |row: u64| (row.saturating_sub(origin.first_row) as usize).min(rows.len());
        let indices = index(group_start)..index(group_start + stored.num_rows() as u64);
        group_start += stored.num_rows() as u64;
        if indices.is_empty() {
            continue;
        }
        let mut pages = Vec::new();
        for (dimension, &leaf) in leaves.iter().enumerate() {
            let dimensions = if layout.is_spread() { dimension..dimension + 1 } else { 0..rows.dim };
            let start = out.len() as u64;
            let chunk =
                Block { rows, indices: indices.clone(), dimensions }.encode(schema.column(leaf), codec, &mut out)?;
            let bytes = start..out.len() as u64;
            pages.push(Pages { leaf, bytes, uncompressed: chunk.uncompressed_size(), values: chunk.num_values() });
        }
        runs.push(Run { group, rows: indices.len() as u64, pages });
    }
    let contents = postcard::to_stdvec(&Contents { file: origin.file.clone(), runs }).map_err(Error::system)?;
    out.extend(&contents);
    out.extend((contents.len() as u32).to_le_bytes());
    Ok(out)
}

/// The pages of one column chunk, from the parts that hold them.
struct Pieces {
    store: Store,
    pieces: Vec<(Payload, Range<u64>)>,
}

impl Length for Pieces {
    fn len(&self) -> u64 {
        self.pieces.iter().map(|(_, range)| range.end - range.start).sum()
    }
}

/// Reads each piece in turn, and lets go of it after.
struct InTurn(std::collections::VecDeque<Box<dyn Read>>);

impl Read for InTurn {
    fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
        while let Some(piece) = self.0.front_mut() {
            match piece.read(out)? {
                0 if !out.is_empty() => drop(self.0.pop_front()),
                amount => return Ok(amount),
            }
        }
        Ok(0)
    }
}

impl ChunkReader for Pieces {
    type T = InTurn;

    /// A chunk is only ever copied whole.
    fn get_read(&self, _: u64) -> parquet::errors::Result<InTurn> {
        let reader = |(held, range): &(Payload, Range<u64>)| match held {
            Payload::Inline(bytes) => {
                Box::new(bytes.slice(range.start as usize..range.end as usize).reader()) as Box<dyn Read>
            }
            Payload::Stored(object) => Box::new(self.store.reader(object, range.clone())),
        };
        Ok(InTurn(self.pieces.iter().map(reader).collect()))
    }

    fn get_bytes(&self, _: u64, _: usize) -> parquet::errors::Result<Bytes> {
        Err(parquet::errors::ParquetError::General("a chunk is only copied whole".to_owned()))
    }
}

/// A column chunk that is already encoded, for `append_column`.
pub(super) fn closed(metadata: ColumnChunkMetaData, rows: i64) -> ColumnCloseResult {
    let bytes_written = metadata.compressed_size() as u64;
    ColumnCloseResult {
        bytes_written,
        rows_written: rows as u64,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    }
}

/// Joins parts from [`encode`] with the chunks of their own files, which must have one schema.
pub struct Rewriter<W: Write + Send> {
    store: Store,
    codec: Codec,
    out: SerializedFileWriter<W>,
    /// Of the row group under way.
    runs: Vec<(Payload, Run)>,
}

impl<W: Write + Send> Rewriter<W> {
    /// With the schema and notes of the file that the first part is from.
    pub fn new(store: &Store, out: W, first_part: &[u8], codec: Codec) -> Result<Self> {
        let file = ParquetFile::open(store, &Contents::of(first_part)?.file)?;
        let source = file.metadata().file_metadata();
        let properties = WriterProperties::builder().set_key_value_metadata(source.key_value_metadata().cloned());
        let out =
            SerializedFileWriter::new(out, source.schema_descr().root_schema_ptr(), Arc::new(properties.build()))?;
        Ok(Self { store: store.clone(), codec, out, runs: Vec::new() })
    }

    pub fn append(&mut self, part: &Bytes) -> Result<()> {
        let Contents { file, runs } = Contents::of(part)?;
        let file = ParquetFile::open(&self.store, &file)?;
        for run in runs {
            let group = &file.groups()[run.group];
            let is_last = self.runs.iter().map(|(_, run)| run.rows).sum::<u64>() + run.rows == group.num_rows() as u64;
            let has_room = (self.runs.len() + 1) * part.len() <= MOST_HELD_BYTES;
            let held = if is_last || has_room {
                Payload::Inline(part.clone())
            } else {
                Payload::Stored(self.store.put_scratch(part)?)
            };
            self.runs.push((held, run));
            if is_last {
                self.write_group(&file, group)?;
            }
        }
        Ok(())
    }

    fn write_group(&mut self, file: &ParquetFile, group: &RowGroupMetaData) -> Result<()> {
        let runs = std::mem::take(&mut self.runs);
        let mut new: BTreeMap<usize, Vec<(&Payload, &Pages)>> = BTreeMap::new();
        for (held, run) in &runs {
            run.pages.iter().for_each(|pages| new.entry(pages.leaf).or_default().push((held, pages)));
        }
        let mut out = self.out.next_row_group()?;
        for (leaf, chunk) in group.columns().iter().enumerate() {
            let Some(parts) = new.get(&leaf) else {
                out.append_column(&file.chunks, closed(chunk.clone(), group.num_rows()))?;
                continue;
            };
            let pieces = parts.iter().map(|&(held, pages)| (held.clone(), pages.bytes.clone())).collect();
            let pieces = Pieces { store: self.store.clone(), pieces };
            let chunk = ColumnChunkMetaData::builder(chunk.column_descr_ptr())
                .set_compression(self.codec.compression())
                .set_encodings(vec![Encoding::PLAIN, Encoding::RLE])
                .set_total_compressed_size(pieces.len() as i64)
                .set_total_uncompressed_size(parts.iter().map(|(_, pages)| pages.uncompressed).sum())
                .set_num_values(parts.iter().map(|(_, pages)| pages.values).sum())
                .set_data_page_offset(0);
            out.append_column(&pieces, closed(chunk.build()?, group.num_rows()))?;
        }
        out.close()?;
        for (held, _) in &runs {
            if let Payload::Stored(object) = held {
                self.store.remove_scratch(object)?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<W> {
        if !self.runs.is_empty() {
            return Err(Error::system("a row group lacks some of its rows"));
        }
        Ok(self.out.into_inner()?)
    }
}
