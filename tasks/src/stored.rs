//! Stored datasets, lent to the core.

use std::borrow::Cow;

use unskew_core::exec::{AnyPass, Batch, Deliver, ShardPlace, ShardSource};
use unskew_core::labels::Thinning;
use unskew_core::words::{Spelling, Table};
use unskew_store::source::Source;
use unskew_store::{Dataset, Shard, vocabulary};

use crate::core_work::{PassWork, TaskWork};
use crate::errors::{carried, failure};
use crate::runner::Runner;
use crate::thin::Thin;

struct StoredShards<'a> {
    runner: &'a Runner<'a>,
    dataset: Cow<'a, Dataset>,
}

impl<'a> StoredShards<'a> {
    fn spans(&self, spans: &[&[ShardPlace]]) -> Vec<Vec<Shard>> {
        spans.iter().map(|span| span.iter().map(|place| self.dataset.shards[place.index].clone()).collect()).collect()
    }

    fn lend(self) -> unskew_core::exec::Dataset<'a> {
        let rows: Vec<u64> = self.dataset.shards.iter().map(|shard| shard.rows).collect();
        let dim = self.dataset.dim();
        unskew_core::exec::Dataset::new(self, dim, rows)
    }
}

impl ShardSource for StoredShards<'_> {
    fn thin(&self, thinning: Thinning, spans: &[&[ShardPlace]]) -> unskew_core::Result<unskew_core::exec::Dataset<'_>> {
        let parts = self.runner.collect(&Thin { layout: self.dataset.layout.clone(), thinning }, &self.spans(spans));
        let dataset = parts.and_then(Dataset::concat).map_err(carried)?;
        Ok(StoredShards { runner: self.runner, dataset: Cow::Owned(dataset) }.lend())
    }

    fn proceed(&self) -> unskew_core::Result<()> {
        self.runner.store.proceed().map_err(carried)
    }

    fn execute(&self, pass: &dyn AnyPass, spans: &[&[ShardPlace]], deliver: Deliver) -> unskew_core::Result<()> {
        let work = PassWork { pass, layout: &self.dataset.layout, spans: self.spans(spans) };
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
        StoredShards { runner: self, dataset: Cow::Borrowed(dataset) }.lend()
    }

    /// A source's rows and their spelling, for the core.
    pub fn table(&'a self, source: &'a Source) -> Table<'a> {
        let content = &source.content;
        let spelling =
            content.dataset.layout.words.then(|| Box::new(TokenizerSpelling(&content.spelling)) as Box<dyn Spelling>);
        let rows = self.lend(&content.dataset);
        Table { rows, spelling, is_vocabulary: source.is_vocabulary, fingerprint: String::new() }
    }
}
