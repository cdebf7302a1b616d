//! Runs of rows that are read where they lie: some small row groups, or part of a large one.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, FixedSizeListArray, PrimitiveArray};
use arrow_schema::{DataType, Field};
use parquet::basic::Type;
use serde::{Deserialize, Serialize};

use super::floats::Wanted;
use super::pages::{self, Cut};
use super::{ParquetFile, rewrite};
use crate::layout::list_item;
use crate::limits::read_ahead;
use crate::rows::RowOrigin;
use crate::{DecodedRows, Layout, Location, Number, Object, Result, Store};

/// The leaf column of the vectors, if they are lists of f32 or f64: a whole column, or a struct's member as in Spark.
fn plain_leaf(file: &ParquetFile, layout: &Layout) -> Option<usize> {
    let schema = file.metadata().file_metadata().schema_descr();
    let wanted = match (list_item(layout.vector_field().data_type())?.data_type(), layout.number) {
        (DataType::Float32, Number::F32) => Type::FLOAT,
        (DataType::Float64, Number::F64) => Type::DOUBLE,
        _ => return None,
    };
    let leaf = *rewrite::vector_leaves(schema, layout).ok()?.first()?;
    let is_reachable = layout.nest.as_ref().is_none_or(|nest| {
        let leaves = (0..schema.num_columns()).filter(|&other| schema.get_column_root_idx(other) == nest.position);
        nest.path.0.len() == 1 && leaves.count() > 1
    });
    let column = schema.column(leaf);
    (is_reachable && column.physical_type() == wanted && column.max_rep_level() == 1).then_some(leaf)
}

/// Joins small row groups, and cuts those of over `largest` rows.
pub fn runs(
    file: &ParquetFile,
    object: &Object,
    layout: &Layout,
    shard_rows: u64,
    largest: u64,
) -> Result<Vec<RowGroups>> {
    let mut runs: Vec<RowGroups> = Vec::new();
    let mut first_row = 0;
    for (index, group) in file.groups().iter().enumerate() {
        let run = |rows, cuts| RowGroups { object: object.clone(), groups: index..index + 1, rows, cuts };
        let rows = first_row..first_row + group.num_rows() as u64;
        first_row = rows.end;
        match runs.last_mut() {
            _ if rows.end - rows.start > largest => {
                let cut =
                    pages::cut(file, group, &layout.vector_roots(), plain_leaf(file, layout), layout.dim, shard_rows)?;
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
    /// How much of the file it reads, if it is part of a row group.
    pub(super) fn cut_bytes(&self) -> u64 {
        self.cuts.iter().map(Cut::bytes).sum()
    }

    pub fn origin(&self) -> RowOrigin {
        RowOrigin { file: self.object.clone(), first_row: self.rows.start }
    }

    /// The vectors of a `leaf` column of lists, unless its pages are irregular.
    fn vectors<T>(&self, file: &ParquetFile, leaf: usize, dim: usize) -> Result<Option<ArrayRef>>
    where
        T: ArrowPrimitiveType<Native: bytemuck::Pod>,
    {
        let rows = (self.rows.end - self.rows.start) as usize;
        let mut values = Vec::with_capacity(rows * dim);
        for group in &file.groups()[self.groups.clone()] {
            let chunk = group.column(leaf);
            let (start, length) = chunk.byte_range();
            let wanted = match self.cuts.get(leaf).cloned() {
                Some(Cut { dictionary, pages, skipped }) => {
                    Wanted { chunk, dictionary, pages, skipped: skipped as usize, rows }
                }
                None => Wanted {
                    chunk,
                    dictionary: 0..0,
                    pages: start..start + length,
                    skipped: 0,
                    rows: group.num_rows() as usize,
                },
            };
            let is_whole = chunk.num_values() == group.num_rows() * dim as i64;
            if !is_whole || !file.chunks.decoding(|| wanted.read(&file.chunks, dim, &mut values))? {
                return Ok(None);
            }
        }
        let (item, values) = (Field::new_list_field(T::DATA_TYPE, true), PrimitiveArray::<T>::new(values.into(), None));
        Ok(Some(Arc::new(FixedSizeListArray::try_new(item.into(), dim as i32, Arc::new(values), None)?)))
    }

    pub fn decode(&self, store: &Store, layout: &Layout) -> Result<DecodedRows> {
        let mut file = ParquetFile::open(store, &self.object)?;
        let rows = (self.rows.end - self.rows.start) as usize;
        let leaf = plain_leaf(&file, layout);
        // From a disk, vectors are read a page at a time, which stays in the CPU's cache.
        if leaf.is_none() || !matches!(self.object.location, Location::Local(_)) {
            let chunks = file.groups()[self.groups.clone()].iter().flat_map(|group| group.columns());
            let ranges = chunks.map(|chunk| chunk.byte_range()).map(|(offset, length)| offset..offset + length);
            let of_cut = || leaf.map_or(0..0, |leaf| self.cuts[leaf].pages.clone());
            file = file.with_fetched(if self.cuts.is_empty() { read_ahead(ranges) } else { of_cut() })?;
        }
        let vectors = match (leaf, layout.number) {
            (Some(leaf), Number::F64) => self.vectors::<Float64Type>(&file, leaf, layout.dim)?,
            (Some(leaf), _) => self.vectors::<Float32Type>(&file, leaf, layout.dim)?,
            (None, _) => None,
        };
        let known = leaf.zip(vectors);
        let columns = match &self.cuts[..] {
            [] => file.columns(self.groups.clone(), rows, known)?,
            cuts => pages::decode(&file, self.groups.start, cuts, &self.rows, known)?,
        };
        layout.split(&columns, self.rows.start)
    }
}
