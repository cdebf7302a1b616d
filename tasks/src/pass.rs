//! Passes that need a shard's other columns, or the store.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unskew_core::exec::Wire;
use unskew_store::{Layout, Result, Rows, Shard, Store};

use crate::task::Task;

/// Maps each stored shard to an output. The outputs are taken in shard order.
pub trait Pass: Wire {
    const NAME: &'static str;
    type Output: Wire;

    fn map(&self, rows: &Rows, layout: &Layout, store: &Store) -> Result<Self::Output>;
}

/// A pass, as the task whose inputs are shards.
#[derive(Serialize, Deserialize)]
pub struct Mapped<P> {
    pub(crate) pass: P,
    pub(crate) layout: Arc<Layout>,
}

/// A shard's rows, counted in the metrics of the pass that reads them.
pub fn load(shard: &Shard, layout: &Layout, store: &Store, pass: &str) -> Result<Rows> {
    let cache = if shard.is_cached(store, layout) { "hit" } else { "miss" };
    let rows = shard.load(store, layout)?;
    unskew_telemetry::count("unskew.shard.loads", 1, &[("cache", cache)]);
    unskew_telemetry::count("unskew.rows", rows.len() as u64, &[("pass", pass)]);
    Ok(rows)
}

impl<P: Pass> Task for Mapped<P> {
    const NAME: &'static str = P::NAME;
    type Input = Shard;
    type Output = P::Output;

    fn run(&self, shard: &Shard, store: &Store) -> Result<P::Output> {
        self.pass.map(&load(shard, &self.layout, store, P::NAME)?, &self.layout, store)
    }

    fn key(shard: &Shard, _: usize) -> u64 {
        shard.position
    }

    fn subject(shard: &Shard) -> Option<String> {
        Some(shard.object().name())
    }
}
