//! Exact nearest neighbours: a first cut in bytes, and the exact score of each row that it cannot rule out.

mod coarse;
mod kernels;

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use self::coarse::Coarse;
use self::kernels::Kernel;
use crate::matrix::{product, view};
use crate::vector::{dot, simd};

/// The widest tile of faer's product, which cuts a larger block unevenly. A block's scores stay in cache.
pub const BLOCK_ROWS: usize = 96;
const BLOCK_QUERIES: usize = 1024;
/// Scores are tested against the threshold this many at a time; nearly every group fails whole.
const GROUP: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub score: f32,
    pub row: u64,
}

/// Higher scores first, then earlier rows.
pub fn rank(a: &Hit, b: &Hit) -> Ordering {
    place(a).cmp(&place(b))
}

/// One number that orders hits, and so compares without a branch.
#[inline(always)]
fn place(hit: &Hit) -> i128 {
    // Adding zero turns −0 into 0. A negative float's bits fall as it rises.
    let bits = (hit.score + 0.0).to_bits() as i32;
    i128::from(!(bits ^ (bits >> 31 & i32::MAX))) << 64 | i128::from(hit.row)
}

/// The best `k` of everything offered, in rising order of row.
#[derive(Debug, Clone)]
pub struct Best {
    k: usize,
    threshold: f32,
    hits: Vec<Hit>,
}

impl Best {
    pub fn new(k: usize) -> Self {
        Self { k, threshold: if k == 0 { f32::INFINITY } else { f32::NEG_INFINITY }, hits: Vec::new() }
    }

    /// For when `k` rows elsewhere are known to score `floor` or more.
    pub fn at_least(k: usize, floor: f32) -> Self {
        let unbounded = Self::new(k);
        Self { threshold: unbounded.threshold.max(floor.next_down()), ..unbounded }
    }

    #[inline(always)]
    pub fn offer(&mut self, score: f32, row: u64) {
        if score > self.threshold {
            self.hits.push(Hit { score, row });
            if self.hits.len() > self.k + self.k / 2 {
                self.trim();
            }
        }
    }

    fn trim(&mut self) {
        let (_, last_kept, _) = self.hits.select_nth_unstable_by(self.k - 1, rank);
        self.threshold = last_kept.score;
        self.hits.truncate(self.k);
    }

    /// The hits, best first.
    pub fn finish(mut self) -> Vec<Hit> {
        if self.hits.len() > self.k {
            self.trim();
        }
        self.hits.sort_unstable_by(rank);
        self.hits
    }
}

/// The best `k` of two ranked lists.
pub fn merge(hits: &mut Vec<Hit>, next: Vec<Hit>, k: usize) {
    hits.extend(next);
    hits.sort_by(rank);
    hits.truncate(k);
}

/// Queries, ready to be compared with many rows.
pub struct Searcher {
    queries: Vec<f32>,
    dim: usize,
    /// `None` on a CPU without fast products of bytes.
    coarse: Option<Coarse>,
}

impl Searcher {
    /// The queries lie end to end.
    pub fn new(queries: &[f32], dim: usize) -> Self {
        let coarse = Kernel::available().next().map(|kernel| Coarse::new(kernel, queries, dim));
        Self { queries: queries.to_vec(), dim, coarse }
    }

    /// Offers each query its dot product with every row that could be among its best. `numbers` rise.
    pub fn search(&self, best: &mut [Best], rows: &[f32], numbers: &[u64]) {
        let dim = self.dim;
        let Some(coarse) = &self.coarse else { return by_products(&self.queries, best, rows, numbers, dim) };
        let thresholds = best.iter().map(|best| best.threshold).collect();
        let mut scores = Vec::new();
        coarse.sift(
            rows,
            thresholds,
            #[inline(always)]
            |pairs, thresholds| {
                // All the scores first, so that none waits on a branch of the one before.
                scores.clear();
                for &(query, row) in pairs {
                    scores.push(dot(&self.queries[query * dim..][..dim], &rows[row * dim..][..dim]));
                }
                for (&(query, row), &score) in pairs.iter().zip(&scores) {
                    best[query].offer(score, numbers[row]);
                    thresholds[query] = best[query].threshold;
                }
            },
        );
    }
}

fn by_products(queries: &[f32], best: &mut [Best], rows: &[f32], numbers: &[u64], dim: usize) {
    let mut scores = vec![0.0; BLOCK_ROWS * BLOCK_QUERIES.min(best.len())];
    for (queries, best) in queries.chunks(BLOCK_QUERIES * dim).zip(best.chunks_mut(BLOCK_QUERIES)) {
        for (rows, numbers) in rows.chunks(BLOCK_ROWS * dim).zip(numbers.chunks(BLOCK_ROWS)) {
            let scores = &mut scores[..best.len() * numbers.len()];
            product(scores, view(queries, dim), view(rows, dim).transpose());
            simd!({
                for (best, scores) in best.iter_mut().zip(scores.chunks_exact(numbers.len())) {
                    select(best, scores, numbers);
                }
            });
        }
    }
}

#[inline(always)]
fn select(best: &mut Best, scores: &[f32], numbers: &[u64]) {
    let (groups, rest) = scores.as_chunks::<GROUP>();
    for (index, group) in groups.iter().enumerate() {
        let mut above = 0u32;
        for (lane, &score) in group.iter().enumerate() {
            above |= u32::from(score > best.threshold) << lane;
        }
        while above != 0 {
            let lane = above.trailing_zeros() as usize;
            best.offer(group[lane], numbers[index * GROUP + lane]);
            above &= above - 1;
        }
    }
    for (&score, &row) in rest.iter().zip(&numbers[groups.len() * GROUP..]) {
        best.offer(score, row);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;
    use crate::testing::normal_rows;

    #[test]
    fn every_first_cut_keeps_the_exact_neighbours() {
        let mut rng = Rng::new(0, "first cut");
        for (dim, mean) in [(1, 0.0), (7, 0.0), (66, 1000.0), (300, 0.0), (300, 3.0)] {
            let mut rows: Vec<f32> = normal_rows(&mut rng, 701, dim).iter().map(|value| value + mean).collect();
            // A spike makes a row's bytes coarse, and near copies differ by far less than a byte can tell.
            rows[3 * dim] = 500.0;
            rows[5 * dim..6 * dim].fill(0.0);
            // Values of one size make the longest lanes, whose products come nearest to wrapping.
            for at in (6 * dim..16 * dim).chain(690 * dim..700 * dim) {
                rows[at] = mean + if at / dim % 2 == 0 { 9.0 } else { -9.0 };
            }
            for at in 100 * dim..200 * dim {
                rows[at] = rows[at % dim] + 1e-4 * rows[at];
            }
            let queries = &rows[..70 * dim];
            let numbers: Vec<u64> = (0..701).collect();
            for kernel in Kernel::available() {
                let searcher =
                    Searcher { coarse: Some(Coarse::new(kernel, queries, dim)), ..Searcher::new(queries, dim) };
                let mut best = vec![Best::new(9); 70];
                searcher.search(&mut best, &rows, &numbers);
                for (query, best) in queries.chunks(dim).zip(best) {
                    let mut all: Vec<Hit> =
                        (0..).zip(rows.chunks(dim)).map(|(row, own)| Hit { score: dot(query, own), row }).collect();
                    all.sort_by(rank);
                    assert_eq!(best.finish(), all[..9], "{kernel:?} in {dim} dimensions");
                }
            }
        }
    }
}
