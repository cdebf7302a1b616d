//! Stored datasets, lent to the core.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, UInt32Array, UInt64Array};
use arrow_schema::{DataType, Field};
use unskew_core::exec::{AnyPass, Batch, Deliver, ShardPlace, ShardSource};
use unskew_core::labels::ShardLabels;
use unskew_core::words::{Spelling, Table};
use unskew_store::source::Source;
use unskew_store::{Dataset, Layout, Result, ShardWriter, Store, vocabulary};

use crate::core_work::{PassWork, TaskWork};
use crate::errors::{carried, failure};
use crate::runner::Runner;

struct StoredShards<'a> {
    runner: &'a Runner<'a>,
    dataset: &'a Dataset,
}

impl ShardSource for StoredShards<'_> {
    fn proceed(&self) -> unskew_core::Result<()> {
        self.runner.store.proceed().map_err(carried)
    }

    fn execute(&self, pass: &dyn AnyPass, spans: &[&[ShardPlace]], deliver: Deliver) -> unskew_core::Result<()> {
        let shards = |span: &&[ShardPlace]| span.iter().map(|place| self.dataset.shards[place.index].clone()).collect();
        let work = PassWork { pass, layout: &self.dataset.layout, spans: spans.iter().map(shards).collect() };
        self.runner.execute(&work, &mut |outcome| deliver(outcome).map_err(failure)).map_err(carried)
    }
}

impl unskew_core::exec::Executor for Runner<'_> {
    fn execute(&self, batch: &dyn Batch, deliver: Deliver) -> unskew_core::Result<()> {
        self.execute(&TaskWork(batch), &mut |outcome| deliver(outcome).map_err(failure)).map_err(carried)
    }
}

struct TokenizerSpelling<'a>(&'a vocabulary::Spelling);

impl Spelling for TokenizerSpelling<'_> {
    fn candidates(&self, word: &str) -> Vec<String> {
        self.0.candidates(word)
    }

    fn word(&self, token: &str) -> Option<String> {
        self.0.word(token)
    }
}

impl<'a> Runner<'a> {
    /// A counted dataset, for the core to run passes over.
    pub fn lend(&'a self, dataset: &'a Dataset) -> unskew_core::exec::Dataset<'a> {
        let rows = dataset.shards.iter().map(|shard| shard.rows);
        unskew_core::exec::Dataset::new(StoredShards { runner: self, dataset }, dataset.dim(), rows)
    }

    /// A source's rows and their spelling, for the core.
    pub fn table(&'a self, source: &'a Source) -> Table<'a> {
        let content = &source.content;
        let spelling =
            content.dataset.layout.words.then(|| Box::new(TokenizerSpelling(&content.spelling)) as Box<dyn Spelling>);
        Table { rows: self.lend(&content.dataset), spelling, fingerprint: String::new() }
    }
}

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
