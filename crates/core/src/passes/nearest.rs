//! Exact nearest neighbours by cosine.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use serde::{Deserialize, Serialize};
use unskew_math::topk::{self, Best, Hit, Searcher};
use unskew_math::vector::{is_zero, normalize_rows};

use crate::exec::{Context, Dataset, OverShards, Pass, register, wide_span};
use crate::{Result, Row, RowKind, Shard, Space};

/// Hands over a shard's rows in a space, at unit length and with their numbers, a block at a time.
/// Zero rows have no cosine, and a model's special rows are no words, so both are left out.
pub(crate) fn cosine_blocks(
    space: &Space,
    shard: &Shard,
    context: &dyn Context,
    block_rows: usize,
    mut visit: impl FnMut(&[f32], &[u64]),
) -> Result<()> {
    let dim = shard.dim;
    for start in (0..shard.len()).step_by(block_rows) {
        context.proceed()?;
        let range = start..shard.len().min(start + block_rows);
        let mut block = space.block(shard, range.clone());
        let mut numbers = Vec::new();
        for index in range.filter(|&index| shard.kind(index) != RowKind::Frozen && !is_zero(shard.vector(index))) {
            let position = index - start;
            if position != numbers.len() {
                block.copy_within(position * dim..(position + 1) * dim, numbers.len() * dim);
            }
            numbers.push(shard.number(index));
        }
        block.truncate(numbers.len() * dim);
        normalize_rows(&mut block, dim);
        visit(&block, &numbers);
    }
    Ok(())
}

#[derive(Serialize, Deserialize)]
pub(super) struct Nearest {
    space: Space,
    /// Unit vectors, end to end.
    #[serde(with = "unskew_math::packed")]
    queries: Vec<f32>,
    #[serde(skip)]
    searcher: OnceLock<Searcher>,
    counts: Vec<usize>,
    /// For each query, a score that enough rows seen in this process have reached. Later shards pass over what is
    /// below it, which saves most of the selection and cannot change the merged result.
    #[serde(skip)]
    floors: Mutex<Vec<f32>>,
}

impl Nearest {
    fn floors(&self) -> MutexGuard<'_, Vec<f32>> {
        let mut floors = self.floors.lock().unwrap_or_else(PoisonError::into_inner);
        floors.resize(self.counts.len(), f32::NEG_INFINITY);
        floors
    }

    fn raise_floors(&self, found: &[Vec<Hit>]) {
        for ((floor, hits), &count) in self.floors().iter_mut().zip(found).zip(&self.counts) {
            if let Some(last) = hits.last().filter(|_| hits.len() == count) {
                *floor = floor.max(last.score);
            }
        }
    }
}

register!(OverShards<Nearest>);

impl Pass for Nearest {
    const NAME: &'static str = "top k";
    type Partial = Vec<Vec<Hit>>;

    fn map(&self, shard: &Shard, context: &dyn Context) -> Result<Self::Partial> {
        let mut best: Vec<Best> =
            self.counts.iter().zip(&*self.floors()).map(|(&count, &floor)| Best::at_least(count, floor)).collect();
        let searcher = self.searcher.get_or_init(|| Searcher::new(&self.queries, shard.dim));
        cosine_blocks(&self.space, shard, context, 4 * topk::BLOCK_ROWS, |block, numbers| {
            searcher.search(&mut best, block, numbers)
        })?;
        let found: Self::Partial = best.into_iter().map(Best::finish).collect();
        self.raise_floors(&found);
        Ok(found)
    }

    fn merge(&self, total: &mut Self::Partial, next: Self::Partial) {
        for ((hits, next), &count) in total.iter_mut().zip(next).zip(&self.counts) {
            topk::merge(hits, next, count);
        }
        self.raise_floors(total);
    }

    fn span(&self, shards: usize) -> usize {
        wide_span(shards / 4)
    }
}

/// What one query asks for.
#[derive(Debug, Clone, Copy)]
pub struct Wanted {
    /// How many rows.
    pub count: usize,
    /// The query's own row, to leave out.
    pub own_row: Option<u64>,
}

/// The nearest rows of a space to each query. The queries are in that space already, and lie end to end.
pub fn nearest(source: &Dataset, space: &Space, mut queries: Vec<f32>, wanted: &[Wanted]) -> Result<Vec<Vec<Hit>>> {
    normalize_rows(&mut queries, source.dim());
    let has_own_row = |wanted: &Wanted| wanted.own_row.is_some_and(|row| row != Row::OUTSIDE);
    let counts = wanted.iter().map(|wanted| wanted.count + usize::from(has_own_row(wanted))).collect();
    let pass = Nearest { space: space.clone(), queries, searcher: OnceLock::new(), counts, floors: Mutex::default() };
    let mut found = source.run(pass)?;
    for (hits, wanted) in found.iter_mut().zip(wanted) {
        hits.retain(|hit| Some(hit.row) != wanted.own_row);
        hits.truncate(wanted.count);
    }
    Ok(found)
}
