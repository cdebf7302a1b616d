//! Parquet. Rows are read where they lie, unless their pages are so large that streaming them into shards costs less.

mod file;
mod pages;
pub mod rewrite;
mod types;
mod write;

use std::ops::Range;

use parquet::{basic::Compression, file::metadata::RowGroupMetaData};
use serde::{Deserialize, Serialize};

pub use self::file::ParquetFile;
use self::pages::Cut;
pub use self::types::{Types, alters};
pub use self::write::{ParquetJoiner, encode, write_table};
use super::{Extent, FileTable, Format, OpenRequest, columns::typed_layout, spill::Spill};
use crate::limits::{SHARD_BYTES, read_ahead, rows_per_shard};
use crate::rows::RowOrigin;
use crate::{DecodedRows, Error, Layout, Object, Result, Store};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Codec {
    None,
    Snappy,
    Zstd,
}

impl Codec {
    /// The quick one that is most like a file's own.
    fn like(groups: &[RowGroupMetaData]) -> Self {
        match groups.first().and_then(|group| group.columns().first()).map(|column| column.compression()) {
            Some(Compression::UNCOMPRESSED) => Self::None,
            Some(Compression::ZSTD(_) | Compression::GZIP(_) | Compression::BROTLI(_)) => Self::Zstd,
            _ => Self::Snappy,
        }
    }

    fn compression(self) -> Compression {
        match self {
            Self::None => Compression::UNCOMPRESSED,
            Self::Snappy => Compression::SNAPPY,
            Self::Zstd => Compression::ZSTD(Default::default()),
        }
    }
}

pub fn open(store: &Store, object: &Object, asked: OpenRequest) -> Result<FileTable> {
    let file = ParquetFile::open(store, object)?;
    let groups = file.groups();
    let format = Format::Parquet(Codec::like(groups));
    if groups.iter().all(|group| group.num_rows() == 0) {
        return Ok(FileTable::empty(format));
    }
    let first_row = || Ok(file.batches(0..groups.len(), 1)?.next().ok_or_else(Error::truncated)??.columns().to_vec());
    let (layout, warnings) = typed_layout(&file.schema(), asked, &first_row)?;
    let shard_rows = rows_per_shard(asked.options.shard_rows, file.row_bytes().max(4 * layout.dim)) as u64;
    let largest = if asked.options.shard_rows.is_some() { shard_rows } else { 2 * shard_rows };
    let runs = runs(&file, object, &layout, shard_rows, largest)?;
    let sizes = runs.iter().map(|run| run.cuts.iter().map(Cut::bytes).sum::<u64>());
    let extents = if sizes.clone().any(|size| size > 4 * SHARD_BYTES as u64) || sizes.sum::<u64>() > 2 * object.size {
        let mut shards = Spill::new(store, layout.clone());
        for batch in file.batches(0..groups.len(), shard_rows as usize)? {
            let origin = RowOrigin { file: object.clone(), first_row: shards.rows };
            shards.write_rows(layout.split(batch?.columns(), shards.rows)?, Some(origin))?;
        }
        shards.extents
    } else {
        runs.into_iter().map(Extent::Parquet).collect()
    };
    Ok(FileTable { parquet: Some(Types::of(file.metadata())), ..FileTable::new(format, layout, extents, warnings) })
}

/// Joins small row groups, and cuts those of over `largest` rows.
fn runs(file: &ParquetFile, object: &Object, layout: &Layout, shard_rows: u64, largest: u64) -> Result<Vec<RowGroups>> {
    let mut runs: Vec<RowGroups> = Vec::new();
    let mut first_row = 0;
    for (index, group) in file.groups().iter().enumerate() {
        let run = |rows, cuts| RowGroups { object: object.clone(), groups: index..index + 1, rows, cuts };
        let rows = first_row..first_row + group.num_rows() as u64;
        first_row = rows.end;
        match runs.last_mut() {
            _ if rows.end - rows.start > largest => {
                let cut = pages::cut(file, group, &layout.vector_roots(), layout.dim, shard_rows)?;
                runs.extend(cut.into_iter().map(|(own, cuts)| run(rows.start + own.start..rows.start + own.end, cuts)));
            }
            Some(last) if last.cuts.is_empty() && rows.end - last.rows.start <= shard_rows => {
                last.groups.end = index + 1;
                last.rows.end = rows.end;
            }
            _ if rows.is_empty() => {}
            _ => runs.push(run(rows, Vec::new())),
        }
    }
    Ok(runs)
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RowGroups {
    pub object: Object,
    groups: Range<usize>,
    rows: Range<u64>,
    /// For each column, if the rows are only some of one row group.
    cuts: Vec<Cut>,
}

impl RowGroups {
    pub fn origin(&self) -> RowOrigin {
        RowOrigin { file: self.object.clone(), first_row: self.rows.start }
    }

    pub fn decode(&self, store: &Store, layout: &Layout) -> Result<DecodedRows> {
        let file = ParquetFile::open(store, &self.object)?;
        let rows = (self.rows.end - self.rows.start) as usize;
        if !self.cuts.is_empty() {
            return layout.split(&pages::decode(&file, self.groups.start, &self.cuts, rows)?, self.rows.start);
        }
        let chunks = file.groups()[self.groups.clone()].iter().flat_map(|group| group.columns());
        let ranges = chunks.map(|chunk| chunk.byte_range()).map(|(offset, length)| offset..offset + length);
        let file = file.with_fetched(read_ahead(ranges))?;
        layout.split(&file.columns(self.groups.clone(), rows)?, self.rows.start)
    }
}
