//! A dataset is an ordered list of shards, each a small description of where its rows lie.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use serde::{Deserialize, Serialize};

use crate::formats::{arrow, dense, parquet, text};
use crate::{Error, Layout, Number, Object, Result, Rows, Store, contain_panic};

/// The size that shards aim for, decoded or as text.
pub(crate) const SHARD_BYTES: usize = 16 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Dataset {
    pub layout: Arc<Layout>,
    pub shards: Vec<Shard>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Shard {
    extent: Extent,
    /// Its place among the dataset's shards, which it keeps in a selection of them.
    pub position: u64,
    /// The position of its first row in the dataset, and how many it has. A source's are set by [`Dataset::count`].
    pub first_row: u64,
    pub rows: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Extent {
    Text(text::Lines),
    Arrow(arrow::Slices),
    Parquet(parquet::RowGroups),
    Dense(dense::Slab),
    /// Written by [`ShardWriter`]: the other columns, then the vector.
    Scratch(Object),
}

impl From<Extent> for Shard {
    fn from(extent: Extent) -> Self {
        Self { extent, position: 0, first_row: 0, rows: 0 }
    }
}

impl Dataset {
    pub fn rows(&self) -> u64 {
        self.shards.last().map_or(0, |last| last.first_row + last.rows)
    }

    pub fn dim(&self) -> usize {
        self.layout.dim
    }

    /// Counted datasets of one layout, end to end.
    pub fn concat(parts: Vec<Self>) -> Result<Self> {
        let layout = parts
            .first()
            .map(|first| first.layout.clone())
            .filter(|first| parts.iter().all(|part| part.layout == *first));
        let layout = layout.ok_or_else(|| Error::input("the files do not have the same columns"))?;
        let mut whole = Self { layout, shards: parts.into_iter().flat_map(|part| part.shards).collect() };
        whole.count(whole.shards.iter().map(|shard| shard.rows).collect::<Vec<_>>());
        Ok(whole)
    }

    /// Records how many rows each shard has.
    pub fn count(&mut self, counts: impl IntoIterator<Item = u64>) {
        let mut first_row = 0;
        for ((position, shard), rows) in (0..).zip(&mut self.shards).zip(counts) {
            (shard.position, shard.first_row, shard.rows) = (position, first_row, rows);
            first_row += rows;
        }
    }

    /// Only the shards that hold one of these rows, which are sorted, if any shard does.
    pub fn shards_with(&self, rows: &[u64]) -> Option<Self> {
        let holds = |shard: &&Shard| {
            let next = rows.partition_point(|&row| row < shard.first_row);
            rows.get(next).is_some_and(|&row| row < shard.first_row + shard.rows)
        };
        let shards: Vec<Shard> = self.shards.iter().filter(holds).cloned().collect();
        (!shards.is_empty()).then(|| Self { layout: self.layout.clone(), shards })
    }
}

impl Shard {
    /// The file that it lies in.
    pub fn object(&self) -> &Object {
        match &self.extent {
            Extent::Text(lines) => &lines.object,
            Extent::Arrow(slices) => &slices.object,
            Extent::Parquet(groups) => &groups.object,
            Extent::Dense(slab) => &slab.matrix.object,
            Extent::Scratch(object) => object,
        }
    }

    fn cache_key(&self, layout: &Layout) -> Result<u128> {
        let identity = postcard::to_stdvec(&(&self.extent, &layout.vector, layout.token)).map_err(Error::system)?;
        Ok(xxhash_rust::xxh3::xxh3_128(&identity))
    }

    pub fn is_cached(&self, store: &Store, layout: &Layout) -> bool {
        self.cache_key(layout).is_ok_and(|key| store.storage.shards.contains_key(&key))
    }

    /// The checked rows, from the cache if they are there.
    pub fn load(&self, store: &Store, layout: &Layout) -> Result<Rows> {
        store.proceed()?;
        let key = self.cache_key(layout)?;
        let rows = match store.storage.shards.get(&key) {
            Some(rows) => rows,
            None => {
                let decoded = contain_panic(Error::corrupt, || self.decode(store, layout));
                remember(store, key, decoded.map_err(|error| error.about(self.object().name()))?)
            }
        };
        Ok(Rows { first_row: self.first_row, ..rows })
    }

    fn decode(&self, store: &Store, layout: &Layout) -> Result<Rows> {
        match &self.extent {
            Extent::Text(lines) => layout.with_names(lines.decode(store, layout.dim)?),
            Extent::Arrow(slices) => slices.decode(store, layout),
            Extent::Parquet(groups) => groups.decode(store, layout),
            Extent::Dense(slab) => slab.decode(store, layout),
            Extent::Scratch(object) => {
                let mut others = read_scratch_batch(store, object)?.columns().to_vec();
                let vectors = others.pop().ok_or_else(|| Error::corrupt("no columns"))?;
                let floats = arrow_array::cast::AsArray::as_fixed_size_list(&vectors).values();
                layout.with_names(Rows::from_floats(layout.dim, floats, others))
            }
        }
    }
}

fn remember(store: &Store, key: u128, rows: Rows) -> Rows {
    store.storage.shards.insert(key, rows.clone());
    // Eviction is otherwise put off for many inserts, which at this size would pass the memory limit.
    store.storage.shards.run_pending_tasks();
    rows
}

pub(crate) fn write_scratch_batch(store: &Store, batch: &RecordBatch) -> Result<Object> {
    let mut writer = StreamWriter::try_new(store.create_scratch()?, &batch.schema())?;
    writer.write(batch)?;
    writer.into_inner()?.finish()
}

pub(crate) fn read_scratch_batch(store: &Store, object: &Object) -> Result<RecordBatch> {
    let mut bytes = store.read(object, 0..object.size)?.into();
    StreamDecoder::new().decode(&mut bytes)?.ok_or_else(Error::truncated)
}

/// How many rows make a shard: what the user asked for, within the memory that a shard may take.
pub(crate) fn rows_per_shard(asked: Option<usize>, row_bytes: usize) -> usize {
    let natural = (SHARD_BYTES / row_bytes.max(1)).max(1);
    asked.map_or(natural, |asked| asked.clamp(1, 16 * natural))
}

/// Writes rows to the scratch folder, a shard at a time.
pub struct ShardWriter<'a> {
    store: &'a Store,
    stored: Layout,
    dataset: Dataset,
}

impl<'a> ShardWriter<'a> {
    pub fn new(store: &'a Store, layout: Layout) -> Self {
        let others = layout.other_fields().into_iter().cloned().collect();
        let number = if layout.number == Number::F64 { Number::F64 } else { Number::F32 };
        let stored = Layout::native(others, None, layout.dim, number);
        Self { store, stored, dataset: Dataset { layout: Arc::new(layout), shards: Vec::new() } }
    }

    pub fn layout(&self) -> &Layout {
        &self.dataset.layout
    }

    pub fn rows(&self) -> u64 {
        self.dataset.rows()
    }

    pub fn write(&mut self, values: Vec<f32>, others: Vec<ArrayRef>) -> Result<()> {
        self.write_rows(Rows::new(self.stored.dim, values, others))
    }

    pub(crate) fn write_rows(&mut self, rows: Rows) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let extent = Extent::Scratch(write_scratch_batch(self.store, &self.stored.join(&rows)?)?);
        let shard = Shard {
            extent,
            position: self.dataset.shards.len() as u64,
            first_row: self.rows(),
            rows: rows.len() as u64,
        };
        if !self.store.shared {
            remember(self.store, shard.cache_key(self.layout())?, self.layout().with_names(rows)?);
        }
        self.dataset.shards.push(shard);
        Ok(())
    }

    pub fn finish(self) -> Dataset {
        self.dataset
    }
}
