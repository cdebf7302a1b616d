//! A Parquet file in storage: its footer, and its rows as batches.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchReader, StructArray, cast::AsArray};
use arrow_schema::{DataType, Field, FieldRef, SchemaRef};
use arrow_select::concat::concat_batches;
use bytes::{Buf, Bytes};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelectionPolicy, RowSelector,
};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};

use super::types;
use crate::{Error, Object, Result, Store, contain_panic, layout::list_item, limits, storage::Window};

/// The library moves a batch's list values again for each page that it adds, so vectors are read in small batches.
const LIST_BATCH_ROWS: usize = 256;

/// A file's bytes for the Parquet library, which passes on an error of storage only as text. So that is also kept here.
#[derive(Clone)]
pub struct Chunks {
    window: Window,
    failure: Arc<OnceLock<Error>>,
}

impl Chunks {
    pub fn new(store: &Store, object: &Object, ahead: Range<u64>) -> Result<Self> {
        Ok(Self { window: Window::new(store, object, ahead)?, failure: Arc::default() })
    }

    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.window.get(range)
    }

    /// Calls the library, which panics on some corrupt files.
    pub fn decoding<T, E: Into<Error>>(&self, decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
        contain_panic(Error::corrupt, || decode().map_err(Into::into))
            .map_err(|error| self.failure.get().cloned().unwrap_or(error))
    }
}

struct Noting<R> {
    inner: R,
    failure: Arc<OnceLock<Error>>,
}

impl<R: Read> Read for Noting<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.inner.read(out).map_err(|error| self.failure.get_or_init(|| error.into()).clone().into())
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.window.object.size
    }
}

impl ChunkReader for Chunks {
    type T = Box<dyn Read>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        let Window { store, object, .. } = &self.window;
        let fetched = self.window.from(start).unwrap_or_default();
        let rest = store.reader(object, start + fetched.len() as u64..object.size);
        Ok(Box::new(Read::chain(fetched.reader(), Noting { inner: rest, failure: self.failure.clone() })))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let bytes = self.window.get(start..start.saturating_add(length as u64));
        bytes.map_err(|error| ParquetError::External(self.failure.get_or_init(|| error).clone().into()))
    }
}

pub fn miscounted() -> Error {
    Error::corrupt("a row group does not have the rows that it claims")
}

/// A leaf column that need not be decoded again, with its position. It is a whole column, or a member of a struct.
pub type Known = Option<(usize, ArrayRef)>;

/// A struct that was read without one of its `field`'s members, with that member put back.
fn with_member(others: &ArrayRef, field: &Field, values: ArrayRef) -> Result<ArrayRef> {
    let (DataType::Struct(members), Some(others)) = (field.data_type(), others.as_struct_opt()) else {
        return Err(Error::system("the vector is not a member of a struct"));
    };
    let member = |member: &FieldRef| {
        let column = others.column_by_name(member.name()).unwrap_or(&values).clone();
        (member.as_ref().clone().with_data_type(column.data_type().clone()), column)
    };
    let (fields, columns): (Vec<Field>, _) = members.iter().map(member).unzip();
    Ok(Arc::new(StructArray::try_new(fields.into(), columns, others.nulls().cloned())?))
}

pub struct ParquetFile {
    pub chunks: Chunks,
    footer: ArrowReaderMetadata,
}

fn read_footer(store: &Store, object: &Object) -> Result<ArrowReaderMetadata> {
    let tail = Chunks::new(store, object, object.size.saturating_sub(64 << 10)..object.size)?;
    let [a, b, c, d, b'P', b'A', b'R', _] = tail.window.get(object.size.saturating_sub(8)..object.size)?[..] else {
        return Err(Error::truncated());
    };
    limits::check_header(u32::from_le_bytes([a, b, c, d]).into(), object.size)?;
    let metadata = Arc::new(tail.decoding(|| ParquetMetaDataReader::new().parse_and_finish(&tail))?);
    let footer = tail
        .decoding(|| ArrowReaderMetadata::try_new(metadata.clone(), ArrowReaderOptions::new()))
        .map_err(|error| types::wide_integers(&metadata).unwrap_or(error))?;
    let fits = |group: &RowGroupMetaData| {
        let is_inside = |(offset, length): (u64, u64)| offset.saturating_add(length) <= object.size;
        u32::try_from(group.num_rows()).is_ok() && group.columns().iter().all(|chunk| is_inside(chunk.byte_range()))
    };
    if !tail.decoding(|| Ok::<_, Error>(footer.metadata().row_groups().iter().all(fits)))? {
        return Err(Error::corrupt("a row group lies outside the file"));
    }
    let Some(schema) = types::roomier(footer.schema(), footer.parquet_schema()) else { return Ok(footer) };
    tail.decoding(|| {
        ArrowReaderMetadata::try_new(footer.metadata().clone(), ArrowReaderOptions::new().with_schema(schema))
    })
}

impl ParquetFile {
    pub fn open(store: &Store, object: &Object) -> Result<Self> {
        let footer = store.storage.parquet_footer(object, || read_footer(store, object))?;
        Ok(Self { chunks: Chunks::new(store, object, 0..0)?, footer })
    }

    /// The same, with a range of it fetched ahead.
    pub fn with_fetched(&self, range: Range<u64>) -> Result<Self> {
        let Window { store, object, .. } = &self.chunks.window;
        Ok(Self { chunks: Chunks::new(store, object, range)?, footer: self.footer.clone() })
    }

    pub fn metadata(&self) -> &ParquetMetaData {
        self.footer.metadata()
    }

    pub fn groups(&self) -> &[RowGroupMetaData] {
        self.metadata().row_groups()
    }

    pub fn schema(&self) -> SchemaRef {
        types::marked(self.footer.schema(), self.footer.parquet_schema())
    }

    /// What a row takes, decoded, in the row group where that is most.
    pub fn row_bytes(&self) -> usize {
        let of_group = |group: &RowGroupMetaData| group.total_byte_size() / group.num_rows().max(1);
        self.groups().iter().map(of_group).max().unwrap_or(0).max(0) as usize
    }

    /// So many `rows` of each column, after those that it `skipped`, from a row group whose chunks are in `bytes`.
    pub fn columns_in(
        &self,
        bytes: Bytes,
        group: RowGroupMetaData,
        skipped: &[usize],
        rows: usize,
        known: Known,
    ) -> Result<Vec<ArrayRef>> {
        let metadata = Arc::new(ParquetMetaData::new(self.metadata().file_metadata().clone(), vec![group]));
        let options = ArrowReaderOptions::new().with_schema(self.footer.schema().clone());
        let footer = self.chunks.decoding(|| ArrowReaderMetadata::try_new(metadata, options))?;
        self.read_columns(&bytes, &footer, 0..1, skipped, rows, known)
    }

    /// Each column of some row groups, which claim so many `rows`.
    pub fn columns(&self, groups: Range<usize>, rows: usize, known: Known) -> Result<Vec<ArrayRef>> {
        let skipped = vec![0; self.footer.schema().fields().len()];
        self.read_columns(&self.chunks, &self.footer, groups, &skipped, rows, known)
    }

    fn read_columns(
        &self,
        chunks: &(impl ChunkReader + Clone + 'static),
        footer: &ArrowReaderMetadata,
        groups: Range<usize>,
        skipped: &[usize],
        rows: usize,
        known: Known,
    ) -> Result<Vec<ArrayRef>> {
        let schema = footer.parquet_schema();
        let mut together: BTreeMap<(usize, usize), Vec<usize>> = BTreeMap::new();
        for leaf in (0..schema.num_columns()).filter(|leaf| known.as_ref().is_none_or(|(own, _)| own != leaf)) {
            let root = schema.get_column_root_idx(leaf);
            let item = list_item(footer.schema().field(root).data_type());
            let batch_rows =
                if item.is_some_and(|item| item.data_type().is_floating()) { LIST_BATCH_ROWS } else { rows };
            together.entry((skipped[root], batch_rows)).or_default().push(leaf);
        }
        let mut columns = BTreeMap::new();
        for ((skip, batch_rows), leaves) in together {
            let roots: BTreeSet<usize> = leaves.iter().map(|&leaf| schema.get_column_root_idx(leaf)).collect();
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(chunks.clone(), footer.clone())
                .with_row_groups(groups.clone().collect())
                .with_projection(ProjectionMask::leaves(schema, leaves))
                .with_row_selection(vec![RowSelector::skip(skip), RowSelector::select(rows)].into())
                .with_row_selection_policy(RowSelectionPolicy::Selectors)
                .with_batch_size(batch_rows);
            let batch = self.chunks.decoding(|| {
                let reader = builder.build()?;
                concat_batches(&reader.schema(), &reader.collect::<Result<Vec<_>, _>>()?)
            })?;
            if batch.num_rows() != rows {
                return Err(miscounted());
            }
            columns.extend(roots.into_iter().zip(batch.columns().iter().cloned()));
        }
        if let Some((leaf, values)) = known {
            let root = schema.get_column_root_idx(leaf);
            let column = match columns.get(&root) {
                Some(others) => with_member(others, footer.schema().field(root), values)?,
                None => values,
            };
            columns.insert(root, column);
        }
        Ok(columns.into_values().collect())
    }

    /// Some row groups, read a page at a time. If they lack rows that they claim, the last item is an error.
    pub fn batches(&self, groups: Range<usize>, rows: usize) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let mut unread: i64 = self.groups()[groups.clone()].iter().map(RowGroupMetaData::num_rows).sum();
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.chunks.clone(), self.footer.clone());
        let mut reader =
            self.chunks.decoding(|| builder.with_row_groups(groups.collect()).with_batch_size(rows).build())?;
        let mut next = move || {
            let batch = self.chunks.decoding(|| reader.next().transpose())?;
            match &batch {
                Some(batch) => unread -= batch.num_rows() as i64,
                None if unread != 0 => return Err(miscounted()),
                None => {}
            }
            Ok(batch)
        };
        Ok(std::iter::from_fn(move || next().transpose()))
    }
}
