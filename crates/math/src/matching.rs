//! Mutual nearest neighbours (Haghverdi, Lun, Morgan and Marioni 2018).

use crate::topk::{Best, Searcher};
use crate::vector::normalize_rows;

const NEIGHBOURS: usize = 10;

fn nearest(queries: &[f32], rows: &[f32], dim: usize) -> Vec<Vec<usize>> {
    const BLOCK_ROWS: usize = 960;
    let searcher = Searcher::new(queries, dim);
    let mut best = vec![Best::new(NEIGHBOURS); queries.len() / dim];
    let numbers: Vec<u64> = (0..(rows.len() / dim) as u64).collect();
    for (rows, numbers) in rows.chunks(BLOCK_ROWS * dim).zip(numbers.chunks(BLOCK_ROWS)) {
        searcher.search(&mut best, rows, numbers);
    }
    best.into_iter().map(|best| best.finish().iter().map(|hit| hit.row as usize).collect()).collect()
}

/// The positions of each row of `first` and row of `second` that are among each other's ten nearest, by cosine.
pub fn mutual_neighbours(mut first: Vec<f32>, mut second: Vec<f32>, dim: usize) -> Vec<(usize, usize)> {
    normalize_rows(&mut first, dim);
    normalize_rows(&mut second, dim);
    let backward = nearest(&second, &first, dim);
    let forward = nearest(&first, &second, dim).into_iter().enumerate();
    let pairs = forward.flat_map(|(own, others)| others.into_iter().map(move |other| (own, other)));
    pairs.filter(|&(own, other)| backward[other].contains(&own)).collect()
}
