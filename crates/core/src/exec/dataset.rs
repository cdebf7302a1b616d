//! Rows in shards, wherever they lie.

use std::{rc::Rc, sync::Arc};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use unskew_math::draw;

use super::{Context, Driver, GroupOffsets, OverShards, Pass, ShardHandle, ShardList, Task, in_background, register};
use crate::{Error, PendingShard, Result};

/// Shards, and the driver that runs passes over them.
#[derive(Clone)]
pub struct Dataset<'a> {
    pub(crate) driver: Rc<Driver<'a>>,
    dim: usize,
    list: ShardList,
    offsets: Option<Arc<GroupOffsets>>,
}

impl<'a> Dataset<'a> {
    /// The shards' vectors have `dim` values.
    pub fn new(driver: Rc<Driver<'a>>, dim: usize, list: ShardList) -> Self {
        Self { driver, dim, list, offsets: None }
    }

    /// The length of a vector.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// How many rows there are.
    pub fn rows(&self) -> u64 {
        self.list.shards.iter().map(|shard| shard.rows).sum()
    }

    pub(crate) fn proceed(&self) -> Result<()> {
        self.driver.context.proceed()
    }

    /// Runs a long computation between passes, unless the work is cancelled meanwhile.
    pub(crate) fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        in_background(|| self.proceed(), work)
    }

    /// The same shards, with their groups pooled as they are read. [`Self::rows`] still counts rows that are left out.
    pub(crate) fn pooled(&self, offsets: GroupOffsets) -> Self {
        Self { offsets: Some(offsets.into()), ..self.clone() }
    }

    fn with_shards<'s>(&self, shards: impl Iterator<Item = &'s ShardHandle>) -> Self {
        let list = ShardList { layout: self.list.layout.clone(), shards: shards.cloned().collect() };
        Self { driver: self.driver.clone(), dim: self.dim, list, offsets: self.offsets.clone() }
    }

    /// Only the shards that hold one of these rows, which are sorted.
    pub(crate) fn shards_with(&self, rows: &[u64]) -> Self {
        self.with_shards(self.list.shards.iter().filter(|shard| {
            let next = rows.partition_point(|&row| row < shard.first_row);
            rows.get(next).is_some_and(|&row| row < shard.first_row + shard.rows)
        }))
    }

    /// Shards spread evenly over it, with at least about this many rows.
    pub(crate) fn thinned(&self, rows: u64) -> Self {
        self.with_shards(self.list.shards.iter().step_by((self.rows() / rows).max(1) as usize))
    }

    fn spans(&self, length: usize) -> Vec<Vec<ShardHandle>> {
        self.list.shards.chunks(length.max(1)).map(<[_]>::to_vec).collect()
    }

    /// The rows that a linear classifier is fitted on: all, or a sample that fixes its score within its interval.
    pub(crate) fn for_classifier(&self, seed: u64) -> Result<Self> {
        const FEWEST_ROWS: u64 = 40_000;
        const ROWS_PER_DIMENSION: u64 = 40;
        let share = FEWEST_ROWS.max(ROWS_PER_DIMENSION * self.dim as u64) as f64 / self.rows() as f64;
        if share >= 1.0 {
            return Ok(self.clone());
        }
        let task = Subsample { layout: self.list.layout.clone(), dim: self.dim, seed, share };
        let mut list = ShardList::default();
        for part in self.driver.collect(&task, &self.spans((share.recip() as usize).min(64)))? {
            list.layout = part.layout;
            part.shards.into_iter().for_each(|shard| list.push(shard.address, shard.name, shard.rows));
        }
        Ok(Self { list, ..self.with_shards([].iter()) })
    }

    /// Runs a pass, and merges the partials. There must be a shard.
    pub(crate) fn run<P: Pass>(&self, pass: P) -> Result<P::Partial> {
        let spans = self.spans(pass.span(self.list.shards.len()));
        let task = OverShards { pass, layout: self.list.layout.clone(), offsets: self.offsets.clone() };
        let mut total = None;
        self.driver.each(&task, &spans, |partial| {
            total = Some(task.pass.merged(total.take(), partial));
            Ok(())
        })?;
        total.ok_or_else(|| Error::system(format!("the pass {} ran over no rows", P::NAME)))
    }
}

/// Keeps a random share of some shards' labelled rows, as a shard of its own.
#[derive(Serialize, Deserialize)]
struct Subsample {
    layout: Bytes,
    dim: usize,
    seed: u64,
    share: f64,
}

register!(Subsample);

impl Task for Subsample {
    const NAME: &'static str = "thin";
    type Input = Vec<ShardHandle>;
    type Output = ShardList;

    fn run(&self, span: &Vec<ShardHandle>, context: &dyn Context) -> Result<ShardList> {
        let mut sample = PendingShard::new(0, self.dim, 1);
        for handle in span {
            context.visit(&self.layout, &handle.address, Self::NAME, &mut |shard| {
                for index in 0..shard.len() {
                    if (draw(self.seed, "thin", shard.number(index)) as f64) < self.share * u64::MAX as f64 {
                        sample.push(shard.number(index), shard.labels.get(index), shard.vector(index));
                    }
                }
                Ok(())
            })?;
        }
        let (labels, vectors) = sample.take();
        context.keep(labels, vectors, self.dim)
    }
}
