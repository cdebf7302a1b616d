//! The columns of a source that a job was not told about, as candidates for a task.

use std::sync::Arc;

use arrow_array::Array;
use serde::{Deserialize, Serialize};
use unskew_core::exec::{Context, Task, register};
use unskew_core::labels::folded;
use unskew_core::metrics::OtherColumns;
use unskew_store::{ColumnRef, Layout, Result, Runner, Store, StoredDataset, StoredShard};
use xxhash_rust::xxh3::xxh3_64;

const MOST_COLUMNS: usize = 100;

/// Only hashes travel, since a column may hold the user's texts.
#[derive(Serialize, Deserialize)]
struct HashCells {
    layout: Arc<Layout>,
    columns: Vec<ColumnRef>,
}

register!(HashCells);

impl Task for HashCells {
    const NAME: &'static str = "hash cells";
    /// A shard, and positions in it.
    type Input = (StoredShard, Vec<usize>);
    /// By column and position.
    type Output = Vec<Vec<Option<u64>>>;

    fn run(&self, (shard, positions): &Self::Input, context: &dyn Context) -> Result<Self::Output> {
        let rows = &shard.load_for(Self::NAME, Store::of(context)?, &self.layout)?;
        let hashes = |column: &ColumnRef| {
            // A column that cannot be read as labels, such as one of images, has no values.
            let cells = self.layout.categories(rows, column).ok();
            let cell = |&at: &usize| cells.as_ref().filter(|cells| cells.is_valid(at)).map(|cells| cells.value(at));
            positions.iter().map(|at| cell(at).map(|text| xxh3_64(folded(text).as_bytes()))).collect()
        };
        Ok(self.columns.iter().map(hashes).collect())
    }

    fn key((shard, _): &Self::Input) -> Option<u64> {
        Some(shard.position)
    }
}

pub struct SourceColumns<'a> {
    pub runner: &'a Runner<'a>,
    pub source: &'a StoredDataset,
}

impl OtherColumns for SourceColumns<'_> {
    fn values(&self, rows: &[u64]) -> Result<Vec<(String, Vec<Option<u64>>)>> {
        let layout = &self.source.layout;
        let names: Vec<&String> = layout.other_fields().iter().map(|field| field.name()).take(MOST_COLUMNS).collect();
        let columns = names.iter().map(|name| layout.column(name)).collect::<Result<_>>()?;
        let with_positions = |shard: &StoredShard| {
            let [start, end] =
                [0, shard.rows].map(|offset| rows.partition_point(|&row| row < shard.first_row + offset));
            let positions = rows[start..end].iter().map(|row| (row - shard.first_row) as usize);
            (start < end).then(|| (shard.clone(), positions.collect()))
        };
        let inputs: Vec<_> = self.source.shards.iter().filter_map(with_positions).collect();
        let mut values: Vec<_> = names.into_iter().map(|name| (name.clone(), Vec::new())).collect();
        self.runner.each(&HashCells { layout: layout.clone(), columns }, &inputs, |hashes| {
            values.iter_mut().zip(hashes).for_each(|((_, all), more)| all.extend(more));
            Ok(())
        })?;
        Ok(values)
    }
}
