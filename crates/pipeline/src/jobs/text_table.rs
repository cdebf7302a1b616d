//! A table of texts, with a vector beside each.

use std::ops::Range;

use arrow_array::RecordBatch;
use unskew_store::{Error, Layout, Number, Result, ShardWriter, Store, StoredDataset};

/// Where the vectors go.
pub const COLUMN: &str = "embedding";
const VALUES_A_SHARD: usize = 4 << 20;

/// Writes a table whose texts are at `column` to scratch, with the vectors that it asks for a few rows at a time.
pub fn with_vectors(
    store: &Store,
    table: &RecordBatch,
    column: usize,
    dim: usize,
    mut vectors: impl FnMut(Range<usize>) -> Result<Vec<f32>>,
) -> Result<StoredDataset> {
    if table.column_by_name(COLUMN).is_some() {
        return Err(Error::input("the table of texts already has a column \"embedding\"").fix("rename or drop it"));
    }
    let fields: Vec<_> = table.schema().fields().iter().map(|field| field.as_ref().clone()).collect();
    let mut shards = ShardWriter::new(store, Layout::of_texts(fields, column, dim, Number::F32));
    let step = VALUES_A_SHARD / dim;
    for start in (0..table.num_rows()).step_by(step) {
        let count = step.min(table.num_rows() - start);
        shards.write(vectors(start..start + count)?, table.slice(start, count).columns().to_vec())?;
    }
    Ok(shards.finish())
}
