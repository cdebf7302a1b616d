//! Exact nearest neighbours: a blocked product fused with selection.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::matrix::{product, view};
use crate::vector::simd;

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
    // Adding zero turns −0 into 0, which `total_cmp` would tell apart.
    (b.score + 0.0).total_cmp(&(a.score + 0.0)).then(a.row.cmp(&b.row))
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
            if self.hits.len() >= 2 * self.k {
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

/// Offers each query the dot product with every row. `rows` are numbered by `numbers`, which rise.
pub fn search(queries: &[f32], best: &mut [Best], rows: &[f32], numbers: &[u64], dim: usize) {
    let mut scores = vec![0.0; BLOCK_ROWS * BLOCK_QUERIES.min(best.len())];
    for (queries, best) in queries.chunks(BLOCK_QUERIES * dim).zip(best.chunks_mut(BLOCK_QUERIES)) {
        for (rows, numbers) in rows.chunks(BLOCK_ROWS * dim).zip(numbers.chunks(BLOCK_ROWS)) {
            let scores = &mut scores[..best.len() * numbers.len()];
            product(scores, view(queries, dim), view(rows, dim).transpose());
            simd(
                #[inline(always)]
                || {
                    for (best, scores) in best.iter_mut().zip(scores.chunks_exact(numbers.len())) {
                        select(best, scores, numbers);
                    }
                },
            );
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
