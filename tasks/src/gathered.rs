//! Labelled rows in scratch.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, UInt32Array, UInt64Array};
use arrow_schema::{DataType, Field};
use unskew_core::labels::ShardLabels;
use unskew_store::{Dataset, Layout, Result, ShardWriter, Store};

/// Writes labelled rows to scratch, in the columns that [`crate::with_shard`] reads.
pub struct GatheredWriter<'a>(ShardWriter<'a>);

impl<'a> GatheredWriter<'a> {
    pub fn new(store: &'a Store, dim: usize) -> Self {
        let mut fields = ["class", "group", "task"].map(|name| Field::new(name, DataType::UInt32, false)).to_vec();
        fields.push(Field::new("unit", DataType::UInt64, false));
        fields.push(Field::new("value", DataType::Float64, false));
        Self(ShardWriter::new(store, Layout::gathered(fields, dim)))
    }

    pub fn write(&mut self, labels: ShardLabels, vectors: Vec<f32>) -> Result<()> {
        let column = |values: Vec<u32>| Arc::new(UInt32Array::from(values)) as ArrayRef;
        let numbers = Arc::new(UInt64Array::from(labels.numbers));
        let units = Arc::new(UInt64Array::from(labels.units));
        let values = Arc::new(Float64Array::from(labels.values));
        self.0.write(
            vectors,
            vec![numbers, column(labels.classes), column(labels.groups), column(labels.tasks), units, values],
        )
    }

    pub fn finish(self) -> Dataset {
        self.0.finish()
    }
}
