//! A computation over shards.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Context, ShardHandle, Task, Wire};
use crate::{Error, Result, Shard, ShardLabels};

/// Maps each shard to a partial result. Partials merge in shard order, so the result is the same anywhere.
/// Register it as `OverShards<ThePass>`.
pub(crate) trait Pass: Wire {
    const NAME: &'static str;
    /// Whether a partial is costly to send, so that a task should merge several first.
    const HAS_LARGE_PARTIAL: bool = false;
    type Partial: Wire;

    fn map(&self, shard: &Shard, context: &dyn Context) -> Result<Self::Partial>;

    fn merge(&self, total: &mut Self::Partial, next: Self::Partial);

    /// How many shards are merged before a partial travels. It must depend only on the pass and the data.
    fn span(&self, shards: usize) -> usize {
        if Self::HAS_LARGE_PARTIAL { wide_span(shards) } else { 1 }
    }

    fn merged(&self, total: Option<Self::Partial>, next: Self::Partial) -> Self::Partial {
        let Some(mut total) = total else { return next };
        self.merge(&mut total, next);
        total
    }
}

/// A span for passes whose partial is large: about 64 partials however many shards there are, up to a limit
/// that keeps a task short.
pub(crate) fn wide_span(shards: usize) -> usize {
    shards.div_ceil(64).min(64)
}

/// What to subtract from the rows of each group. The rows of any other group are left out.
pub(crate) type GroupOffsets = BTreeMap<u32, Vec<f32>>;

/// A pass, as the task whose inputs are spans of shards.
#[derive(Serialize, Deserialize)]
pub(crate) struct OverShards<P> {
    pub(super) pass: P,
    pub(super) layout: Bytes,
    /// With these, the pass sees the groups pooled as one.
    pub(super) offsets: Option<Arc<GroupOffsets>>,
}

/// A shard's labels and vectors, with each group moved by its offset and then renamed as group 0.
fn pooled(shard: &Shard, offsets: &GroupOffsets) -> (ShardLabels, Vec<f32>) {
    let labels = shard.labels;
    let mut rows: Vec<usize> = (0..shard.len()).filter(|&row| offsets.contains_key(&labels.groups[row])).collect();
    // Passes expect the rows of a cell side by side.
    rows.sort_by_key(|&row| labels.classes[row]);
    let mut values = Vec::with_capacity(rows.len() * shard.dim);
    for &row in &rows {
        let offset = &offsets[&labels.groups[row]];
        values.extend(shard.vector(row).iter().zip(offset).map(|(value, offset)| value - offset));
    }
    let mut labels = ShardLabels::of(rows.iter().map(|&row| (shard.number(row), labels.get(row))));
    labels.groups.fill(0);
    (labels, values)
}

impl<P: Pass> Task for OverShards<P> {
    const NAME: &'static str = P::NAME;
    type Input = Vec<ShardHandle>;
    type Output = P::Partial;

    fn run(&self, span: &Vec<ShardHandle>, context: &dyn Context) -> Result<P::Partial> {
        let mut total = None;
        for handle in span {
            context.proceed()?;
            context.visit(&self.layout, &handle.address, P::NAME, &mut |shard| {
                let partial = match &self.offsets {
                    Some(offsets) => {
                        let (labels, values) = pooled(shard, offsets);
                        self.pass.map(&labels.shard(&values, shard.dim), context)?
                    }
                    None => self.pass.map(shard, context)?,
                };
                total = Some(self.pass.merged(total.take(), partial));
                Ok(())
            })?;
        }
        total.ok_or_else(|| Error::system("a span has no shards"))
    }

    fn key(span: &Vec<ShardHandle>) -> Option<u64> {
        if let [only] = &span[..] { Some(only.position) } else { None }
    }

    fn subject(span: &Vec<ShardHandle>) -> Option<String> {
        span.first()?.name.as_deref().map(str::to_owned)
    }
}
