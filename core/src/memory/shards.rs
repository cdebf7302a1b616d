//! Shards over borrowed rows. A gathered shard is copied only while a pass reads it.

use super::rows::Rows;
use super::session::Session;
use crate::exec::{AnyPass, Cancel, Dataset, Deliver, ShardPlace, ShardSource};
use crate::labels::{ShardLabels, Thinned, Thinning};
use crate::{Error, LabelColumns, Result, RowNumbers, Shard};

/// 16 MB, as a file's shards have.
const SHARD_VALUES: usize = 4 << 20;

struct MemoryShards<'a> {
    session: &'a Session,
    rows: Rows<'a>,
    /// With `None`, the shards are stretches of all the rows.
    gathered: Option<Vec<ShardLabels>>,
}

impl MemoryShards<'_> {
    fn with_shard<T>(&self, place: &ShardPlace, visit: impl FnOnce(&Shard) -> T) -> T {
        let dim = self.rows.dim;
        let Some(gathered) = &self.gathered else {
            let values = &self.rows.values[place.first_row as usize * dim..][..place.rows as usize * dim];
            let numbers = RowNumbers::From(place.first_row);
            return visit(&Shard { dim, values, numbers, names: None, labels: LabelColumns::default() });
        };
        let labels = &gathered[place.index];
        let vectors: Vec<&[f32]> = labels.numbers.iter().map(|&number| self.rows.vector(number as usize)).collect();
        let numbers = RowNumbers::Listed(&labels.numbers);
        visit(&Shard { dim, values: &vectors.concat(), numbers, names: None, labels: labels.columns() })
    }
}

impl ShardSource for MemoryShards<'_> {
    fn thin(&self, thinning: Thinning, spans: &[&[ShardPlace]]) -> Result<Dataset<'_>> {
        let shard = |span: &&[ShardPlace]| {
            let mut thinned = Thinned::default();
            span.iter().for_each(|place| self.with_shard(place, |shard| thinning.add(shard, &mut thinned)));
            thinned.finish(self.rows.dim).0
        };
        Ok(gathered(self.session, self.rows, spans.iter().map(shard).collect()))
    }

    fn proceed(&self) -> Result<()> {
        self.session.proceed()
    }

    fn execute(&self, pass: &dyn AnyPass, spans: &[&[ShardPlace]], deliver: Deliver) -> Result<()> {
        let compute = |span: usize, cancel: Cancel| {
            let mut total = None;
            for place in spans[span] {
                total = Some(self.with_shard(place, |shard| pass.add(total, shard, cancel))?);
            }
            total.ok_or_else(|| Error::internal("a span has no shards"))
        };
        self.session.compute(spans.len(), &compute, deliver)
    }
}

pub(super) fn all_rows<'a>(session: &'a Session, rows: Rows<'a>) -> Dataset<'a> {
    let sizes = rows.values.chunks(SHARD_VALUES / rows.dim * rows.dim).map(|shard| (shard.len() / rows.dim) as u64);
    Dataset::new(MemoryShards { session, rows, gathered: None }, rows.dim, sizes)
}

pub(super) fn gathered<'a>(session: &'a Session, rows: Rows<'a>, mut shards: Vec<ShardLabels>) -> Dataset<'a> {
    shards.retain(|shard| !shard.numbers.is_empty());
    let sizes: Vec<u64> = shards.iter().map(|shard| shard.numbers.len() as u64).collect();
    Dataset::new(MemoryShards { session, rows, gathered: Some(shards) }, rows.dim, sizes)
}
