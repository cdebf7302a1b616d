//! Parquet. Rows are read where they lie, unless their pages are so large that streaming them into shards costs less.

mod file;
mod floats;
mod pages;
pub mod rewrite;
mod runs;
mod splice;
mod types;
mod write;

use parquet::basic::{Compression, Type};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::file::ParquetFile;
pub use self::runs::RowGroups;
use self::runs::runs;
pub use self::splice::Rewriter;
pub use self::types::{Types, alters};
pub use self::write::{ParquetJoiner, encode, write_table};
use super::{Extent, FileTable, Format, OpenRequest, columns::typed_layout, spill::Spill};
use crate::limits::{SHARD_BYTES, rows_per_shard};
use crate::rows::RowOrigin;
use crate::{Error, Layout, Object, Result, Store};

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

    /// That for new vectors in place of a chunk's own. Floats seldom shrink, and they will not if its own did not.
    fn in_place_of(self, chunk: &ColumnChunkMetaData) -> Self {
        let size = match chunk.column_type() {
            Type::FLOAT => 4.0,
            Type::DOUBLE => 8.0,
            _ => return self,
        };
        let has_shrunk = (chunk.compressed_size() as f64) < 0.95 * size * chunk.num_values() as f64;
        if has_shrunk { self } else { Self::None }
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
    let sizes = runs.iter().map(RowGroups::cut_bytes);
    let extents = if sizes.clone().any(|size| size > 4 * SHARD_BYTES as u64) || sizes.sum::<u64>() > 2 * object.size {
        spill(store, &file, object, &layout, shard_rows as usize)?
    } else {
        runs.into_iter().map(Extent::Parquet).collect()
    };
    Ok(FileTable { parquet: Some(Types::of(file.metadata())), ..FileTable::new(format, layout, extents, warnings) })
}

/// Copies the rows to scratch, from as many row groups at once as memory has room for.
fn spill(
    store: &Store,
    file: &ParquetFile,
    object: &Object,
    layout: &Layout,
    shard_rows: usize,
) -> Result<Vec<Extent>> {
    let one_group = |&group: &usize| {
        let mut shards = Spill::new(store, layout.clone());
        shards.rows = file.groups()[..group].iter().map(|earlier| earlier.num_rows() as u64).sum();
        for batch in file.batches(group..group + 1, shard_rows)? {
            let origin = RowOrigin { file: object.clone(), first_row: shards.rows };
            shards.write_rows(layout.split(batch?.columns(), shards.rows)?, Some(origin))?;
        }
        Ok(shards.extents)
    };
    // One page may be most of its row group, and is held both as it is stored and uncompressed.
    let largest = file.groups().iter().map(|group| group.total_byte_size().max(1) as u64).max().unwrap_or(1);
    let at_once = (store.storage.working_bytes() / largest / 2).max(1) as usize;
    let mut extents = Vec::new();
    for groups in (0..file.groups().len()).collect::<Vec<_>>().chunks(at_once) {
        for own in groups.par_iter().map(one_group).collect::<Vec<Result<_>>>() {
            extents.extend(own?);
        }
    }
    Ok(extents)
}
