//! Cuts a large row group between its pages, so that each shard of it is read where it lies.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::ArrayRef;
use bytes::Bytes;
use parquet::column::page::PageReader;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use serde::{Deserialize, Serialize};

use super::file::{Chunks, Known, ParquetFile, miscounted};
use crate::Result;

/// The library reads pages' headers, and does not say where they were.
struct Spy {
    chunks: Chunks,
    last_read: AtomicU64,
}

impl Length for Spy {
    fn len(&self) -> u64 {
        self.chunks.len()
    }
}

impl ChunkReader for Spy {
    type T = <Chunks as ChunkReader>::T;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        self.last_read.store(start, Ordering::Relaxed);
        self.chunks.get_read(start)
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        self.chunks.get_bytes(start, length)
    }
}

/// One column's data pages.
struct Index {
    /// The bytes of the whole chunk.
    chunk: Range<u64>,
    /// Each page's offset, and how many values come before it. Empty if its rows cannot be counted.
    pages: Vec<(u64, u64)>,
    values_a_row: u64,
}

impl Index {
    /// `dim` is the length of the column's lists, or 0 if they are not vectors.
    fn read(file: &ParquetFile, chunk: &ColumnChunkMetaData, rows: u64, is_alone: bool, dim: usize) -> Result<Self> {
        let (start, length) = chunk.byte_range();
        let values_a_row = if chunk.column_descr().max_rep_level() == 0 { 1 } else { dim as u64 };
        let mut index = Self { chunk: start..start + length, pages: Vec::new(), values_a_row };
        if !is_alone || rows * values_a_row != chunk.num_values() as u64 {
            return Ok(index);
        }
        let spy = Arc::new(Spy { chunks: file.chunks.clone(), last_read: AtomicU64::default() });
        let values = file.chunks.decoding(|| {
            let mut reader = SerializedPageReader::new(spy.clone(), chunk, rows as usize, None)?;
            let mut values = 0;
            while let Some(page) = reader.peek_next_page()? {
                if !page.is_dict {
                    index.pages.push((spy.last_read.load(Ordering::Relaxed), values));
                    values += page.num_levels.unwrap_or(0) as u64;
                }
                reader.skip_next_page()?;
            }
            Ok::<_, parquet::errors::ParquetError>(values)
        })?;
        // A checksum does not cover its page's header, and a wrong count there would shift every later row.
        if values != chunk.num_values() as u64 {
            return Err(miscounted());
        }
        Ok(index)
    }

    fn cut(&self, rows: &Range<u64>) -> Cut {
        let Range { start, end } = self.chunk;
        let Some(&(first_page, _)) = self.pages.first() else {
            return Cut { dictionary: start..start, pages: start..end, skipped: rows.start };
        };
        let first = self.pages.partition_point(|&(_, before)| before <= rows.start * self.values_a_row) - 1;
        let after = self.pages.partition_point(|&(_, before)| before < rows.end * self.values_a_row);
        let (offset, before) = self.pages[first];
        Cut {
            dictionary: start..first_page,
            pages: offset..self.pages.get(after).map_or(end, |&(offset, _)| offset),
            // A page may begin inside a row, whose rest the library skips as one.
            skipped: rows.start - before / self.values_a_row,
        }
    }
}

/// The bytes that hold some rows of one column, and how many rows come before them there.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cut {
    pub dictionary: Range<u64>,
    pub pages: Range<u64>,
    pub skipped: u64,
}

impl Cut {
    pub fn bytes(&self) -> u64 {
        self.dictionary.end - self.dictionary.start + self.pages.end - self.pages.start
    }
}

/// A row group in runs of at most `most_rows`, each with a cut of every column. `lists` are the columns of vectors,
/// and `plain` is their leaf if it can be read without the rest of its struct.
pub fn cut(
    file: &ParquetFile,
    group: &RowGroupMetaData,
    lists: &[usize],
    plain: Option<usize>,
    dim: usize,
    most_rows: u64,
) -> Result<Vec<(Range<u64>, Vec<Cut>)>> {
    let rows = group.num_rows() as u64;
    let schema = group.schema_descr();
    let root = |leaf: usize| (leaf < schema.num_columns()).then(|| schema.get_column_root_idx(leaf));
    let index = |(leaf, chunk): (usize, &ColumnChunkMetaData)| {
        // The leaves of one struct are read together, and so must start at the same row.
        let is_alone = root(leaf.wrapping_sub(1)) != root(leaf) && root(leaf + 1) != root(leaf);
        let is_vector = root(leaf).is_some_and(|root| lists.contains(&root));
        Index::read(file, chunk, rows, is_alone || plain == Some(leaf), if is_vector { dim } else { 0 })
    };
    let indexes = group.columns().iter().enumerate().map(index).collect::<Result<Vec<_>>>()?;
    let size = rows.div_ceil(rows.div_ceil(most_rows));
    let runs = (0..rows).step_by(size as usize).map(|start| start..rows.min(start + size));
    Ok(runs.map(|run| (run.clone(), indexes.iter().map(|index| index.cut(&run)).collect())).collect())
}

/// These rows of each column, read as from a file that has only these pages.
pub fn decode(
    file: &ParquetFile,
    group: usize,
    cuts: &[Cut],
    rows: &Range<u64>,
    known: Known,
) -> Result<Vec<ArrayRef>> {
    let first_row = rows.start - file.groups()[..group].iter().map(|group| group.num_rows() as u64).sum::<u64>();
    let group = &file.groups()[group];
    let schema = group.schema_descr();
    let (mut bytes, mut chunks) = (Vec::new(), Vec::new());
    let mut skipped = vec![0; schema.root_schema().get_fields().len()];
    for (leaf, (cut, chunk)) in cuts.iter().zip(group.columns()).enumerate() {
        if known.as_ref().is_some_and(|(own, _)| *own == leaf) {
            chunks.push(chunk.clone());
            continue;
        }
        let is_sibling = |&other: &usize| {
            other < cuts.len() && schema.get_column_root_idx(other) == schema.get_column_root_idx(leaf)
        };
        let (start, length) = chunk.byte_range();
        // The library reads a struct's leaves together, from their starts.
        let whole = Cut { dictionary: start..start, pages: start..start + length, skipped: first_row };
        let cut = if [leaf.wrapping_sub(1), leaf + 1].iter().any(is_sibling) { &whole } else { cut };
        skipped[schema.get_column_root_idx(leaf)] = cut.skipped as usize;
        let start = bytes.len() as i64;
        bytes.extend_from_slice(&file.chunks.read(cut.dictionary.clone())?);
        let first_page = bytes.len() as i64;
        bytes.extend_from_slice(&file.chunks.read(cut.pages.clone())?);
        let chunk = chunk.clone().into_builder().set_total_compressed_size(bytes.len() as i64 - start);
        let chunk =
            chunk.set_dictionary_page_offset((first_page > start).then_some(start)).set_data_page_offset(first_page);
        chunks.push(chunk.build()?);
    }
    file.columns_in(
        bytes.into(),
        group.clone().into_builder().set_column_metadata(chunks).build()?,
        &skipped,
        (rows.end - rows.start) as usize,
        known,
    )
}
