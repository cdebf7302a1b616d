//! Exact nearest neighbours by cosine.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use unskew_math::topk::{self, Best, Hit};
use unskew_math::vector::{is_zero, normalize_rows};
use unskew_store::{Dataset, Kind, Result, Rows, Store};

use crate::exec::{Context, Fold, Pass, Runner, wide_span};
use crate::space::Space;

/// Hands over a shard's rows in a space, at unit length and with their numbers, a block at a time.
/// Zero rows have no cosine, and a model's special rows are no words, so both are left out.
pub fn cosine_blocks(
    space: &Space,
    rows: &Rows,
    store: &Store,
    block_rows: usize,
    mut visit: impl FnMut(&[f32], &[u64]),
) -> Result<()> {
    for start in (0..rows.len()).step_by(block_rows) {
        store.proceed()?;
        let range = start..rows.len().min(start + block_rows);
        let (mut block, mut numbers) = (space.block(rows, range.clone()), Vec::new());
        for index in range.filter(|&index| rows.kind(index) != Kind::Frozen && !is_zero(rows.vector(index))) {
            let from = (index - start) * rows.dim;
            if index - start != numbers.len() {
                block.copy_within(from..from + rows.dim, numbers.len() * rows.dim);
            }
            numbers.push(rows.number(index));
        }
        block.truncate(numbers.len() * rows.dim);
        normalize_rows(&mut block, rows.dim);
        visit(&block, &numbers);
    }
    Ok(())
}

#[derive(Serialize, Deserialize)]
pub struct Nearest {
    space: Space,
    /// Unit vectors, end to end.
    queries: Vec<f32>,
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
            *floor = hits.last().filter(|_| hits.len() == count).map_or(*floor, |last| floor.max(last.score));
        }
    }
}

impl Pass for Nearest {
    const NAME: &'static str = "top k";
    type Partial = Vec<Vec<Hit>>;

    fn map(&self, rows: &Rows, context: &Context) -> Result<Self::Partial> {
        let mut best: Vec<Best> =
            self.counts.iter().zip(&*self.floors()).map(|(&count, &floor)| Best::at_least(count, floor)).collect();
        cosine_blocks(&self.space, rows, context.store, 4 * topk::BLOCK_ROWS, |block, numbers| {
            topk::search(&self.queries, &mut best, block, numbers, rows.dim)
        })?;
        let found: Self::Partial = best.into_iter().map(Best::finish).collect();
        self.raise_floors(&found);
        Ok(found)
    }
}

impl Fold for Nearest {
    fn span(&self, shards: usize) -> usize {
        wide_span(shards / 4)
    }

    fn merge(&self, total: &mut Self::Partial, next: Self::Partial) {
        total.iter_mut().zip(next).zip(&self.counts).for_each(|((hits, next), &count)| topk::merge(hits, next, count));
        self.raise_floors(total);
    }
}

/// For each query vector, its nearest rows. `wanted` gives how many, and the query's own row to leave out.
pub fn nearest(
    runner: &Runner,
    source: &Dataset,
    space: &Space,
    mut queries: Vec<f32>,
    wanted: &[(usize, Option<u64>)],
) -> Result<Vec<Vec<Hit>>> {
    normalize_rows(&mut queries, source.dim());
    let counts = wanted.iter().map(|(count, own)| count + usize::from(own.is_some())).collect();
    let mut found = runner.run(source, Nearest { space: space.clone(), queries, counts, floors: Mutex::default() })?;
    for (hits, &(count, own)) in found.iter_mut().zip(wanted) {
        hits.retain(|hit| Some(hit.row) != own);
        hits.truncate(count);
    }
    Ok(found)
}
