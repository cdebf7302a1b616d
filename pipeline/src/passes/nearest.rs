//! Exact nearest neighbours by cosine.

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
}

impl Pass for Nearest {
    const NAME: &'static str = "top k";
    type Partial = Vec<Vec<Hit>>;

    fn map(&self, rows: &Rows, context: &Context) -> Result<Self::Partial> {
        let mut best: Vec<Best> = self.counts.iter().map(|&count| Best::new(count)).collect();
        cosine_blocks(&self.space, rows, context.store, 1024, |block, numbers| {
            topk::search(&self.queries, &mut best, block, numbers, rows.dim)
        })?;
        Ok(best.into_iter().map(Best::finish).collect())
    }
}

impl Fold for Nearest {
    fn span(&self, shards: usize) -> usize {
        wide_span(shards / 4)
    }

    fn merge(&self, total: &mut Self::Partial, next: Self::Partial) {
        total.iter_mut().zip(next).zip(&self.counts).for_each(|((hits, next), &count)| topk::merge(hits, next, count));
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
    let mut found = runner.run(source, Nearest { space: space.clone(), queries, counts })?;
    for (hits, &(count, own)) in found.iter_mut().zip(wanted) {
        hits.retain(|hit| Some(hit.row) != own);
        hits.truncate(count);
    }
    Ok(found)
}
