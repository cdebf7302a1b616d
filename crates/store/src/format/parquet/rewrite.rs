//! A shard's new vectors, as pages for the Parquet file that its rows are from.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parquet::basic::Type;
use parquet::column::writer::{ColumnWriter, get_column_writer};
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};
use serde::{Deserialize, Serialize};

use super::{Codec, ParquetFile, floats};
use crate::{DecodedRows, Error, Layout, Object, Result, Store, layout::vector_texts};

/// The pages of one leaf column for some rows.
#[derive(Serialize, Deserialize)]
pub(super) struct Pages {
    pub leaf: usize,
    /// Where they lie in their part.
    pub bytes: Range<u64>,
    pub uncompressed: i64,
    pub values: i64,
}

/// The rows of a part that are in one row group.
#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    pub group: usize,
    pub rows: u64,
    pub pages: Vec<Pages>,
}

/// Ends a part, before its own length.
#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    pub file: Object,
    pub runs: Vec<Run>,
}

impl Contents {
    pub fn of(part: &[u8]) -> Result<Self> {
        let encoded = part
            .split_last_chunk()
            .and_then(|(rest, &length)| rest.get(rest.len().checked_sub(u32::from_le_bytes(length) as usize)?..));
        postcard::from_bytes(encoded.unwrap_or_default()).map_err(Error::system)
    }
}

/// The leaf columns that hold the vector, in the order of its columns.
pub(super) fn vector_leaves(schema: &SchemaDescriptor, layout: &Layout) -> Result<Vec<usize>> {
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

    /// Appends its pages, and returns their size uncompressed. With no dictionary and no statistics, the pages of
    /// consecutive blocks join end to end.
    fn encode(&self, column: ColumnDescPtr, codec: Codec, out: &mut Vec<u8>) -> Result<i64> {
        let (DecodedRows { values, exact, dim, .. }, start) = (self.rows, out.len());
        let (own, present) = (self.indices.start * dim..self.indices.end * dim, column.max_def_level() as u8);
        match (codec, column.max_rep_level(), column.physical_type(), exact) {
            (Codec::None, 1, Type::FLOAT, _) => floats::write(&values[own], *dim, present, out)?,
            (Codec::None, 1, Type::DOUBLE, Some(exact)) => floats::write(&exact[own], *dim, present, out)?,
            _ => return self.encode_with_library(column, codec, out),
        }
        Ok((out.len() - start) as i64)
    }

    fn encode_with_library(&self, column: ColumnDescPtr, codec: Codec, out: &mut Vec<u8>) -> Result<i64> {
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
        Ok(chunk.uncompressed_size())
    }
}

/// A shard's new vectors, as a part for a [`super::Rewriter`].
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
            let values = (indices.len() * if schema.column(leaf).max_rep_level() > 0 { rows.dim } else { 1 }) as i64;
            let block = Block { rows, indices: indices.clone(), dimensions };
            let uncompressed = block.encode(schema.column(leaf), codec.in_place_of(stored.column(leaf)), &mut out)?;
            pages.push(Pages { leaf, bytes: start..out.len() as u64, uncompressed, values });
        }
        runs.push(Run { group, rows: indices.len() as u64, pages });
    }
    let contents = postcard::to_stdvec(&Contents { file: origin.file.clone(), runs }).map_err(Error::system)?;
    out.extend(&contents);
    out.extend((contents.len() as u32).to_le_bytes());
    Ok(out)
}
