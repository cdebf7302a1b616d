//! Rows in shards, wherever they lie.

use std::rc::Rc;

use super::{AnyPass, Deliver, Pass};
use crate::labels::Thinning;
use crate::{Error, Result};

/// Keeps shards, and runs passes over them.
pub trait ShardSource {
    /// For each span, adds its shards to a partial in order. Delivers the partials in order, exactly once each.
    fn execute(&self, pass: &dyn AnyPass, spans: &[&[ShardPlace]], deliver: Deliver) -> Result<()>;

    /// A sample of gathered rows, with a shard for each span that has any.
    fn thin(&self, thinning: Thinning, spans: &[&[ShardPlace]]) -> Result<Dataset<'_>>;

    /// Fails once the work is cancelled. Long computations between passes ask it.
    fn proceed(&self) -> Result<()> {
        Ok(())
    }
}

/// Where a shard is in its dataset.
#[derive(Debug, Clone, Copy)]
pub struct ShardPlace {
    /// Its position among all the source's shards.
    pub index: usize,
    /// The position of its first row.
    pub first_row: u64,
    /// How many rows it has.
    pub rows: u64,
}

/// Shards in order. Clones share the source.
#[derive(Clone)]
pub struct Dataset<'a> {
    source: Rc<dyn ShardSource + 'a>,
    dim: usize,
    shards: Vec<ShardPlace>,
}

impl<'a> Dataset<'a> {
    /// `shard_rows` says how many rows each of the source's shards has.
    pub fn new(source: impl ShardSource + 'a, dim: usize, shard_rows: impl IntoIterator<Item = u64>) -> Self {
        let mut shards = Vec::new();
        let mut first_row = 0;
        for (index, rows) in shard_rows.into_iter().enumerate() {
            shards.push(ShardPlace { index, first_row, rows });
            first_row += rows;
        }
        Self { source: Rc::new(source), dim, shards }
    }

    /// The length of a vector.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// How many rows there are.
    pub fn rows(&self) -> u64 {
        self.shards.iter().map(|shard| shard.rows).sum()
    }

    pub(crate) fn proceed(&self) -> Result<()> {
        self.source.proceed()
    }

    /// Runs a long computation between passes, unless the work is cancelled meanwhile.
    pub(crate) fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        super::aside(|| self.proceed(), work)
    }

    /// The same shards, read through a wrapper of their source. [`Self::rows`] still counts any that it leaves out.
    pub(crate) fn wrapped<S: ShardSource + 'a>(&self, wrap: impl FnOnce(Rc<dyn ShardSource + 'a>) -> S) -> Self {
        Self { source: Rc::new(wrap(self.source.clone())), dim: self.dim, shards: self.shards.clone() }
    }

    /// Only the shards that hold one of these rows, which are sorted.
    pub(crate) fn shards_with(&self, rows: &[u64]) -> Self {
        let holds_one = |shard: &&ShardPlace| {
            let next = rows.partition_point(|&row| row < shard.first_row);
            rows.get(next).is_some_and(|&row| row < shard.first_row + shard.rows)
        };
        let shards = self.shards.iter().filter(holds_one).copied().collect();
        Self { source: self.source.clone(), dim: self.dim, shards }
    }

    /// Shards spread evenly over it, with at least about this many rows.
    pub(crate) fn thinned(&self, rows: u64) -> Self {
        let shards = self.shards.iter().step_by((self.rows() / rows).max(1) as usize).copied().collect();
        Self { source: self.source.clone(), dim: self.dim, shards }
    }

    /// The rows that a linear classifier is fitted on: all, or a sample that fixes its score within its interval.
    pub(crate) fn for_classifier(&self, seed: u64) -> Result<Dataset<'_>> {
        const FEWEST_ROWS: u64 = 40_000;
        const ROWS_A_DIMENSION: u64 = 40;
        let share = FEWEST_ROWS.max(ROWS_A_DIMENSION * self.dim as u64) as f64 / self.rows() as f64;
        if share >= 1.0 {
            return Ok(self.clone());
        }
        let spans: Vec<&[ShardPlace]> = self.shards.chunks((share.recip() as usize).min(64)).collect();
        self.source.thin(Thinning { seed, share }, &spans)
    }

    /// Runs a pass, and merges the partials. There must be a shard.
    pub(crate) fn run<P: Pass>(&self, pass: P) -> Result<P::Partial> {
        let spans: Vec<&[ShardPlace]> = self.shards.chunks(pass.span(self.shards.len()).max(1)).collect();
        let mut total = None;
        self.source.execute(&pass, &spans, &mut |outcome| {
            total = Some(pass.merged(total.take(), outcome.into_value()?));
            Ok(())
        })?;
        total.ok_or_else(|| Error::internal(format!("the pass {} ran over no rows", P::NAME)))
    }
}
