//! A Parquet file with new vectors. Its schema, its notes and every other column chunk are copied as they are, so no
//! type has to be understood to be kept.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::properties::DEFAULT_CREATED_BY;
use parquet::file::writer::TrackedWrite;

use super::rewrite::{Contents, Pages, Run};
use super::{Codec, ParquetFile};
use crate::{Error, Object, Payload, Result, Store, limits::SHARD_BYTES};

/// With a column for each dimension, a row group's new pages wait in memory up to this size, and then in scratch.
const MOST_HELD_BYTES: usize = 4 * SHARD_BYTES;

/// Joins parts from [`super::rewrite::encode`] with the chunks of their own files, which must have one schema.
///
/// The library's writer needs a chunk's size before its bytes. This one writes the vector's first column as its pages come.
pub struct Rewriter<W: Write> {
    store: Store,
    codec: Codec,
    out: TrackedWrite<W>,
    source: FileMetaData,
    groups: Vec<RowGroupMetaData>,
    /// The finished chunks of the row group under way.
    chunks: Vec<ColumnChunkMetaData>,
    /// Its runs so far, each with its part if that has pages still to write.
    runs: Vec<(Payload, Run)>,
}

impl<W: Write> Rewriter<W> {
    /// With the schema and notes of the file that the first part is from.
    pub fn new(store: &Store, out: W, first_part: &[u8], codec: Codec) -> Result<Self> {
        let source = ParquetFile::open(store, &Contents::of(first_part)?.file)?.metadata().file_metadata().clone();
        let mut out = TrackedWrite::new(out);
        out.write_all(b"PAR1")?;
        Ok(Self { store: store.clone(), codec, out, source, groups: Vec::new(), chunks: Vec::new(), runs: Vec::new() })
    }

    fn copy(&mut self, object: &Object, range: Range<u64>) -> Result<()> {
        for start in range.clone().step_by(SHARD_BYTES) {
            self.out.write_all(&self.store.read(object, start..range.end.min(start + SHARD_BYTES as u64))?)?;
        }
        Ok(())
    }

    fn copy_chunk(&mut self, object: &Object, chunk: &ColumnChunkMetaData) -> Result<()> {
        let (start, length) = chunk.byte_range();
        let shift = self.out.bytes_written() as i64 - start as i64;
        self.copy(object, start..start + length)?;
        let moved = chunk.clone().into_builder().set_data_page_offset(chunk.data_page_offset().saturating_add(shift));
        let moved = moved.set_dictionary_page_offset(chunk.dictionary_page_offset().map(|offset| offset + shift));
        let moved = moved.set_index_page_offset(None).set_bloom_filter_offset(None).set_bloom_filter_length(None);
        let moved = moved.set_offset_index_offset(None).set_offset_index_length(None);
        self.chunks.push(moved.set_column_index_offset(None).set_column_index_length(None).build()?);
        Ok(())
    }

    /// Records the pages that were written last, in place of the `old` chunk.
    fn end_chunk(&mut self, old: &ColumnChunkMetaData, parts: &[(&Payload, &Pages)]) -> Result<()> {
        let total = |of: fn(&Pages) -> i64| parts.iter().map(|(_, pages)| of(pages)).sum::<i64>();
        let size = total(|pages| (pages.bytes.end - pages.bytes.start) as i64);
        let chunk = ColumnChunkMetaData::builder(old.column_descr_ptr())
            .set_compression(self.codec.in_place_of(old).compression())
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE])
            .set_total_compressed_size(size)
            .set_total_uncompressed_size(total(|pages| pages.uncompressed))
            .set_num_values(total(|pages| pages.values))
            .set_data_page_offset(self.out.bytes_written() as i64 - size);
        self.chunks.push(chunk.build()?);
        Ok(())
    }

    fn write_pages(&mut self, part: &Payload, Pages { bytes, .. }: &Pages) -> Result<()> {
        match part {
            Payload::Inline(part) => Ok(self.out.write_all(&part[bytes.start as usize..bytes.end as usize])?),
            Payload::Stored(object) => self.copy(object, bytes.clone()),
        }
    }

    pub fn append(&mut self, part: &Bytes) -> Result<()> {
        let Contents { file: object, runs } = Contents::of(part)?;
        let file = ParquetFile::open(&self.store, &object)?;
        for run in runs {
            let group = &file.groups()[run.group];
            let first = run.pages.iter().min_by_key(|pages| pages.leaf);
            let first = first.ok_or_else(|| Error::system("a part has no pages"))?;
            for chunk in &group.columns()[self.chunks.len()..first.leaf] {
                self.copy_chunk(&object, chunk)?;
            }
            self.write_pages(&Payload::Inline(part.clone()), first)?;
            let is_last = self.runs.iter().map(|(_, run)| run.rows).sum::<u64>() + run.rows == group.num_rows() as u64;
            let held = if run.pages.len() == 1 {
                Payload::Inline(Bytes::new())
            } else if is_last || (self.runs.len() + 1) * part.len() <= MOST_HELD_BYTES {
                Payload::Inline(part.clone())
            } else {
                Payload::Stored(self.store.put_scratch(part)?)
            };
            self.runs.push((held, run));
            if is_last {
                self.end_group(&object, group)?;
            }
        }
        Ok(())
    }

    /// Writes the chunks that follow the vector's first.
    fn end_group(&mut self, object: &Object, group: &RowGroupMetaData) -> Result<()> {
        let runs = std::mem::take(&mut self.runs);
        let mut new: BTreeMap<usize, Vec<(&Payload, &Pages)>> = BTreeMap::new();
        for (held, run) in &runs {
            run.pages.iter().for_each(|pages| new.entry(pages.leaf).or_default().push((held, pages)));
        }
        let first = self.chunks.len();
        for (leaf, chunk) in group.columns().iter().enumerate().skip(first) {
            let Some(parts) = new.get(&leaf) else {
                self.copy_chunk(object, chunk)?;
                continue;
            };
            if leaf > first {
                parts.iter().try_for_each(|(held, pages)| self.write_pages(held, pages))?;
            }
            self.end_chunk(chunk, parts)?;
        }
        runs.iter().for_each(|(held, _)| held.discard(&self.store));
        let chunks = std::mem::take(&mut self.chunks);
        let written = RowGroupMetaData::builder(self.source.schema_descr_ptr())
            .set_num_rows(group.num_rows())
            .set_file_offset(chunks[0].byte_range().0 as i64)
            .set_total_byte_size(chunks.iter().map(ColumnChunkMetaData::uncompressed_size).sum());
        self.groups.push(written.set_column_metadata(chunks).build()?);
        Ok(())
    }

    pub fn finish(mut self) -> Result<W> {
        if !self.runs.is_empty() {
            return Err(Error::system("a row group lacks some of its rows"));
        }
        let (rows, notes) =
            (self.groups.iter().map(RowGroupMetaData::num_rows).sum(), self.source.key_value_metadata());
        let (writer, schema) = (Some(DEFAULT_CREATED_BY.to_owned()), self.source.schema_descr_ptr());
        let footer =
            ParquetMetaData::new(FileMetaData::new(1, rows, writer, notes.cloned(), schema, None), self.groups);
        let mut bytes = Vec::new();
        ParquetMetaDataWriter::new(&mut bytes, &footer).finish()?;
        self.out.write_all(&bytes)?;
        Ok(self.out.into_inner()?)
    }
}
