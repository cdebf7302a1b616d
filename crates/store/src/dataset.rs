//! A dataset is an ordered list of shards, each a small description of where its rows lie.

use std::sync::Arc;

use arrow_array::ArrayRef;
use serde::{Deserialize, Serialize};

use crate::format::Extent;
use crate::format::spill::Spill;
use crate::layout::partition;
use crate::layout::schema_bytes::WireSchema;
use crate::{DecodedRows, Error, Layout, Object, Result, Store};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredDataset {
    pub layout: Arc<Layout>,
    pub shards: Vec<StoredShard>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredShard {
    extent: Extent,
    /// Its own file's, where that differs from the dataset's.
    pub(crate) schema: Option<WireSchema>,
    /// What its folders' names say, for each of the layout's partition columns.
    partition: partition::PartitionValues,
    /// Its place among the dataset's shards, which it keeps in a selection of them.
    pub position: u64,
    /// The position of its first row in the dataset, and how many it has. A source's are set by [`StoredDataset::count`].
    pub first_row: u64,
    pub rows: u64,
}

impl StoredDataset {
    /// Not yet counted, but for extents that know their rows.
    pub(crate) fn new(layout: Layout, extents: Vec<Extent>) -> Self {
        let counts: Vec<u64> = extents.iter().map(Extent::spilled_rows).collect();
        let shard =
            |extent| StoredShard { extent, schema: None, partition: Vec::new(), position: 0, first_row: 0, rows: 0 };
        let mut dataset = Self { layout: layout.into(), shards: extents.into_iter().map(shard).collect() };
        dataset.count(counts);
        dataset
    }

    pub fn rows(&self) -> u64 {
        self.shards.last().map_or(0, |last| last.first_row + last.rows)
    }

    /// The same rows, with their ids as their tokens. Without a `column`, that is one such as `id`, if they have it.
    pub fn named_by(&self, column: Option<&str>) -> Result<Self> {
        Ok(Self { layout: self.layout.named_by(column)?.into(), shards: self.shards.clone() })
    }

    pub fn dim(&self) -> usize {
        self.layout.dim
    }

    /// Datasets end to end, in the layout that fits them all. Fails with a part's position and what is different in it.
    pub(crate) fn joined(first: Self, others: Vec<Self>) -> Result<Self, (usize, String)> {
        let mut layout = first.layout.clone();
        for (position, part) in others.iter().enumerate() {
            if part.layout != layout {
                layout = layout.joined(&part.layout).map_err(|what| (position + 1, what))?.into();
            }
        }
        let mut shards = Vec::new();
        for part in [first].into_iter().chain(others) {
            let own = (part.layout.schema != layout.schema).then(|| WireSchema(part.layout.schema.clone()));
            for shard in part.shards {
                shards.push(StoredShard { schema: shard.schema.or_else(|| own.clone()), ..shard });
            }
        }
        let mut whole = Self { layout, shards };
        whole.count(whole.shards.iter().map(|shard| shard.rows).collect::<Vec<_>>());
        Ok(whole)
    }

    /// Counted datasets with the same columns, end to end.
    pub fn concat(parts: Vec<Self>) -> Result<Self> {
        let mut parts = parts.into_iter();
        let whole = parts.next().and_then(|first| Self::joined(first, parts.collect()).ok());
        whole.ok_or_else(|| Error::input("the files do not have the same columns"))
    }

    /// Adds the columns that folders such as `lang=en` name, but for those that the files have too. `parts` has each
    /// file's path and how many shards it has.
    pub(crate) fn add_partition_columns(&mut self, parts: &[(String, usize)]) -> Result<()> {
        let mut fields = partition::fields(parts.iter().map(|(path, _)| path.as_str()))?;
        fields.retain(|field| self.layout.schema.index_of(field.name()).is_err());
        if fields.is_empty() {
            return Ok(());
        }
        let values = parts.iter().flat_map(|(path, shards)| vec![partition::values(path, &fields); *shards]);
        for (shard, values) in self.shards.iter_mut().zip(values) {
            shard.partition = values;
            if let Some(WireSchema(own)) = &mut shard.schema {
                *own = self.layout.with_schema(own.clone()).with_partition_columns(&fields).schema;
            }
        }
        self.layout = self.layout.with_partition_columns(&fields).into();
        Ok(())
    }

    /// Records how many rows each shard has.
    pub fn count(&mut self, counts: impl IntoIterator<Item = u64>) {
        let mut first_row = 0;
        for ((position, shard), rows) in (0..).zip(&mut self.shards).zip(counts) {
            shard.position = position;
            shard.first_row = first_row;
            shard.rows = rows;
            first_row += rows;
        }
    }

    /// Only the shards that hold one of these rows, which are sorted, if any shard does.
    pub fn shards_with(&self, rows: &[u64]) -> Option<Self> {
        let holds = |shard: &&StoredShard| {
            let next = rows.partition_point(|&row| row < shard.first_row);
            rows.get(next).is_some_and(|&row| row < shard.first_row + shard.rows)
        };
        let shards: Vec<StoredShard> = self.shards.iter().filter(holds).cloned().collect();
        (!shards.is_empty()).then(|| Self { layout: self.layout.clone(), shards })
    }
}

impl StoredShard {
    /// The file that it lies in.
    pub fn object(&self) -> &Object {
        self.extent.object()
    }

    /// [`Self::load`], counted in the metrics of the task that reads it.
    pub fn load_for(&self, task: &str, store: &Store, layout: &Layout) -> Result<DecodedRows> {
        let is_cached = store.storage.has_rows(self.extent.cache_key(layout)?);
        let rows = self.load(store, layout)?;
        unskew_telemetry::count("unskew.shard.loads", 1, &[("cache", if is_cached { "hit" } else { "miss" })]);
        unskew_telemetry::count("unskew.rows", rows.len() as u64, &[("pass", task)]);
        Ok(rows)
    }

    /// The checked rows, from the cache if they are there.
    pub fn load(&self, store: &Store, layout: &Layout) -> Result<DecodedRows> {
        store.proceed()?;
        let schema = self.schema.clone().map(|WireSchema(schema)| schema);
        let key = self.extent.cache_key(&layout.without_partition_columns())?;
        let mut rows = match store.storage.rows(key) {
            Some(rows) => rows,
            None => {
                let own = schema.clone().map(|schema| layout.with_schema(schema));
                let stored = own.as_ref().unwrap_or(layout).without_partition_columns();
                store.storage.keep_rows(key, self.extent.decode(store, &stored)?)
            }
        };
        for (field, value) in layout.partition_fields().iter().zip(&self.partition) {
            rows.others.push(partition::column(field, value.as_deref(), rows.len())?);
        }
        Ok(DecodedRows { first_row: self.first_row, schema, origin: self.extent.origin(), ..rows })
    }
}

/// Writes rows to the scratch folder, a shard at a time.
pub struct ShardWriter<'a>(Spill<'a>);

impl<'a> ShardWriter<'a> {
    pub fn new(store: &'a Store, layout: Layout) -> Self {
        Self(Spill::new(store, layout))
    }

    pub fn write(&mut self, values: Vec<f32>, others: Vec<ArrayRef>) -> Result<()> {
        self.0.write(values, others)
    }

    pub fn finish(self) -> StoredDataset {
        StoredDataset::new(self.0.layout, self.0.extents)
    }
}
