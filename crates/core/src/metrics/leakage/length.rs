//! What a vector's length alone tells. A projection shortens each row by its own amount, and an index may rank by that.

use unskew_math::vector::norm;

use crate::Space;
use crate::passes::Sampled;

const MOST_BINS: usize = 32;

/// Cuts the lengths of the rows to fit on into bins of about one size. Gives the bin of each of those rows and of each
/// row to score, and the number of bins.
pub(super) fn bins(space: &Space, dim: usize, rows: [&[&Sampled]; 2]) -> ([Vec<usize>; 2], usize) {
    let lengths = rows.map(|rows| -> Vec<f64> {
        space.vectors::<f32>(rows.iter().map(|sampled| &sampled.row)).chunks_exact(dim).map(norm).collect()
    });
    let mut sorted = lengths[0].clone();
    sorted.sort_by(f64::total_cmp);
    let count = (sorted.len().isqrt() / 3).clamp(2, MOST_BINS);
    let edges: Vec<f64> = (1..count).filter_map(|bin| sorted.get(bin * sorted.len() / count).copied()).collect();
    let bin = |length: f64| edges.partition_point(|&edge| edge <= length);
    (lengths.map(|lengths| lengths.into_iter().map(bin).collect()), count)
}
