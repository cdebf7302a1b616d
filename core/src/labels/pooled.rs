//! Labelled rows with their groups pooled: each group is moved onto the mean of all rows, and the groups are then
//! treated as one. This is the "within" transformation of a fixed-effects regression. The differences between the classes
//! that remain are a weighted average of those within the groups.
//!
//! No rows are copied to storage: each shard is transformed as a pass reads it.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unskew_math::vector::{cast, difference};

use super::{Cell, Labelled, Split, Thinning};
use crate::exec::{AnyPass, Cancel, Dataset, Deliver, Outcome, ShardPlace, ShardSource, encode};
use crate::{LabelColumns, Result, RowNumbers, Shard};

/// Starts the request of a [`PooledPass`]. Its [`GroupOffsets`] and the inner pass's request follow.
pub(crate) const POOLED_PASS: &str = "pooled pass";

/// What is subtracted from the rows of each group. The rows of any other group are left out.
#[derive(Serialize, Deserialize)]
pub(crate) struct GroupOffsets(BTreeMap<u32, Vec<f32>>);

impl GroupOffsets {
    pub fn new(group_means: impl IntoIterator<Item = (u32, Vec<f64>)>, overall_mean: &[f64]) -> Self {
        Self(group_means.into_iter().map(|(group, mean)| (group, cast(&difference(&mean, overall_mean)))).collect())
    }
}

/// Runs another pass on pooled shards.
pub(crate) struct PooledPass<P> {
    pub inner: P,
    pub offsets: Arc<GroupOffsets>,
}

fn picked<T: Copy>(column: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| column[row]).collect()
}

impl<P: Deref<Target: AnyPass> + Send + Sync> AnyPass for PooledPass<P> {
    fn name(&self) -> &'static str {
        self.inner.name()
    }

    fn request(&self) -> Result<Vec<u8>> {
        encode(&(POOLED_PASS, &self.offsets, self.inner.request()?))
    }

    fn add(&self, total: Option<Outcome>, shard: &Shard, cancel: Cancel) -> Result<Outcome> {
        let (labels, offsets) = (shard.labels, &self.offsets.0);
        let mut rows: Vec<usize> = (0..shard.len()).filter(|&row| offsets.contains_key(&labels.groups[row])).collect();
        // Passes expect the rows of a cell side by side.
        rows.sort_by_key(|&row| labels.classes[row]);
        let mut values = Vec::with_capacity(rows.len() * shard.dim);
        for &row in &rows {
            let offset = &offsets[&labels.groups[row]];
            values.extend(shard.vector(row).iter().zip(offset).map(|(value, offset)| value - offset));
        }
        let numbers: Vec<u64> = rows.iter().map(|&row| shard.number(row)).collect();
        let labels = LabelColumns {
            classes: &picked(labels.classes, &rows),
            values: &picked(labels.values, &rows),
            groups: &vec![0; rows.len()],
            tasks: &picked(labels.tasks, &rows),
            units: &picked(labels.units, &rows),
        };
        let numbers = RowNumbers::Listed(&numbers);
        self.inner.add(total, &Shard { dim: shard.dim, values: &values, numbers, names: None, labels }, cancel)
    }

    fn encode(&self, partial: Outcome) -> Result<Vec<u8>> {
        self.inner.encode(partial)
    }
}

struct PooledSource<'a> {
    inner: Rc<dyn ShardSource + 'a>,
    offsets: Arc<GroupOffsets>,
}

impl ShardSource for PooledSource<'_> {
    fn execute(&self, pass: &dyn AnyPass, spans: &[&[ShardPlace]], deliver: Deliver) -> Result<()> {
        self.inner.execute(&PooledPass { inner: pass, offsets: self.offsets.clone() }, spans, deliver)
    }

    fn thin(&self, thinning: Thinning, spans: &[&[ShardPlace]]) -> Result<Dataset<'_>> {
        let sample = self.inner.thin(thinning, spans)?;
        Ok(sample.wrapped(|inner| PooledSource { inner, offsets: self.offsets.clone() }))
    }

    fn proceed(&self) -> Result<()> {
        self.inner.proceed()
    }
}

impl Labelled<'_> {
    /// The same rows as one group, given the offsets of each split. A split without offsets is empty.
    /// Rows that are left out are no longer counted in any cell, but still are in the totals.
    pub(crate) fn pooled(&self, offsets: [GroupOffsets; 3]) -> Self {
        let mut census = self.census.clone();
        census.groups = vec![String::new()];
        census.within_task = false;
        let offsets = offsets.map(Arc::new);
        let [train, dev, test] = Split::ALL.map(|split| {
            let offsets = &offsets[split as usize];
            let cells = &mut census.counts[split as usize].cells;
            for (cell, count) in
                std::mem::take(cells).into_iter().filter(|(cell, _)| offsets.0.contains_key(&cell.group))
            {
                *cells.entry(Cell { group: 0, ..cell }).or_default() += count;
            }
            let source = |inner| PooledSource { inner, offsets: offsets.clone() };
            let rows = self.rows(split);
            if offsets.0.is_empty() { rows.shards_with(&[]) } else { rows.wrapped(source) }
        });
        Self { census, train, dev, test }
    }
}
