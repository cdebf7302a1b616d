//! The first cut. A row whose bound is under a query's threshold cannot be among its best.
//!
//! Embeddings share a large mean, which would use up the bytes. So with m the queries' mean, q·x = (q − m)·m + m·x + u·v,
//! where u = q − m and v = x − m. With u = û + e and v = v̂ + f, where û and v̂ are bytes times a step,
//! u·v ≤ û·v̂ + ‖u‖‖f‖ + ‖e‖‖v̂‖.

use super::kernels::{
    Kernel, LONGEST_LANE, PackedRows, Quads, RUN_DIMENSIONS, Rounding, Stripe, TILE_QUERIES, TILE_ROWS, Tile,
};
use crate::Matrix;
use crate::vector::{cast, dot, largest, norm, simd};

/// Σ term(value) over each of a run's two lanes. Its length is a multiple of eight.
#[inline(always)]
fn lane_sums<T: Copy>(run: &[T], term: impl Fn(T) -> f32) -> [f32; 2] {
    let mut sums = [0.0; 8];
    for block in run.as_chunks::<8>().0 {
        for (sum, &value) in sums.iter_mut().zip(block) {
            *sum += term(value);
        }
    }
    let sums = std::hint::black_box(sums);
    [0, 2].map(|first| (sums[first] + sums[first + 1]) + (sums[first + 4] + sums[first + 5]))
}

/// Rounds vectors, less a mean, to bytes.
struct Rounder<'a> {
    mean: &'a [f32],
    kernel: Kernel,
    /// Of the latest vector, four to a word. Both are filled up with zeros to a multiple of eight dimensions.
    bytes: Vec<i32>,
    values: Vec<f32>,
}

impl<'a> Rounder<'a> {
    fn new(mean: &'a [f32], kernel: Kernel) -> Self {
        let padded = mean.len().next_multiple_of(8);
        Self { mean, kernel, bytes: vec![0; padded / 4], values: vec![0.0; padded] }
    }

    /// In steps of which the largest value has at most `levels`.
    #[inline(always)]
    fn round(&mut self, vector: &[f32], levels: f32) -> Rounding {
        // Adding this leaves the nearest whole number in a float's last bits.
        const ROUNDER: f32 = 12_582_912.0;
        for ((centred, value), mean) in self.values.iter_mut().zip(vector).zip(self.mean) {
            *centred = value - mean;
        }
        let length = dot(&self.values, &self.values).sqrt();
        let mut step = (largest(&self.values, 0.0, f32::abs) / levels).max(f32::MIN_POSITIVE);
        if self.kernel.has_runs() {
            // In steps, so that no square is too small for f32.
            let mut square = 0.0f32;
            for run in self.values.chunks(RUN_DIMENSIONS) {
                square = lane_sums(run, |value| (value * step.recip()).powi(2)).into_iter().fold(square, f32::max);
            }
            step *= (square.sqrt() / LONGEST_LANE).max(1.0);
        }
        let mut sum = 0;
        for (byte, value) in bytemuck::cast_slice_mut::<i32, i8>(&mut self.bytes).iter_mut().zip(&mut self.values) {
            let steps = *value * step.recip();
            *byte = (steps + ROUNDER).to_bits() as i8;
            *value = steps - (steps + ROUNDER - ROUNDER);
            sum += i32::from(*byte);
        }
        let error = step * dot(&self.values, &self.values).sqrt();
        let offset = i32::from(self.kernel.query_zero()).wrapping_mul(sum);
        Rounding { step, length: length + error, error, offset, shift: dot(self.mean, vector) }
    }

    /// The start of one of the latest vector's runs.
    #[inline(always)]
    fn start(&self, run: usize) -> i32 {
        let bytes = &bytemuck::cast_slice::<i32, i8>(&self.bytes)[run * RUN_DIMENSIONS..];
        let sums = lane_sums(&bytes[..bytes.len().min(RUN_DIMENSIONS)], f32::from);
        bytemuck::cast(sums.map(|sum| (sum as i16).wrapping_mul(-i16::from(self.kernel.query_zero()))))
    }
}

pub struct Coarse {
    kernel: Kernel,
    mean: Vec<f32>,
    /// Times a row's length, it covers what f32 loses in a bound and in an exact score.
    slack: f32,
    tiles: Vec<Tile>,
}

impl Coarse {
    pub fn new(kernel: Kernel, queries: &[f32], dim: usize) -> Self {
        let mean: Vec<f32> = cast(&Matrix::from_values(dim, queries).mean_row());
        let longest = queries.chunks_exact(dim).map(norm).fold(0.0, f64::max) as f32;
        let mut rounder = Rounder::new(&mean, kernel);
        let zero = kernel.query_zero();
        let tile = |queries: &[f32]| {
            let stripes = vec![Stripe([[zero; 4]; TILE_QUERIES]); dim.div_ceil(4)];
            let mut tile = Tile { stripes, steps: [0.0; _], lengths: [0.0; _], errors: [0.0; _], shifts: [0.0; _] };
            for (lane, query) in queries.chunks_exact(dim).enumerate() {
                let own = rounder.round(query, f32::from(zero - 1));
                tile.steps[lane] = own.step;
                tile.lengths[lane] = own.length;
                tile.errors[lane] = own.error;
                tile.shifts[lane] = own.shift - dot(&mean, &mean);
                for (stripe, word) in tile.stripes.iter_mut().zip(&rounder.bytes) {
                    stripe.0[lane] = word.to_ne_bytes().map(|byte| zero.wrapping_add(byte));
                }
            }
            tile
        };
        let tiles = queries.chunks(TILE_QUERIES * dim).map(tile).collect();
        Self { kernel, mean, slack: longest * f32::EPSILON * (dim + 256) as f32, tiles }
    }

    fn runs(&self) -> usize {
        if self.kernel.has_runs() { self.mean.len().div_ceil(RUN_DIMENSIONS) } else { 0 }
    }

    /// The rows' bytes and then their starts, a tile at a time.
    #[inline(always)]
    fn round_rows(&self, rows: &[f32]) -> (Vec<Quads>, Vec<Rounding>) {
        let dim = self.mean.len();
        let depth = dim.div_ceil(4) + self.runs();
        let mean_length = norm(&self.mean) as f32;
        let mut quads = vec![Quads::default(); (rows.len() / dim).div_ceil(TILE_ROWS) * depth];
        // A row that is not there has a bound that is over no threshold.
        let mut roundings = vec![Rounding { shift: f32::NAN, ..Rounding::default() }; quads.len() / depth * TILE_ROWS];
        let mut rounder = Rounder::new(&self.mean, self.kernel);
        for (index, row) in rows.chunks_exact(dim).enumerate() {
            let own = rounder.round(row, 127.0);
            roundings[index] = Rounding { shift: own.shift + self.slack * (own.length + mean_length), ..own };
            let (quads, starts) = quads[index / TILE_ROWS * depth..][..depth].split_at_mut(dim.div_ceil(4));
            for (quads, &word) in quads.iter_mut().zip(&rounder.bytes) {
                quads[index % TILE_ROWS] = word;
            }
            for (run, starts) in starts.iter_mut().enumerate() {
                starts[index % TILE_ROWS] = rounder.start(run);
            }
        }
        (quads, roundings)
    }

    /// Finds the rows that could pass each query's threshold, in order. `offer` takes some pairs of a query's position
    /// and a row's, and raises the thresholds.
    #[inline(always)]
    pub fn sift(&self, rows: &[f32], mut thresholds: Vec<f32>, mut offer: impl FnMut(&[(usize, usize)], &mut [f32])) {
        thresholds.resize(self.tiles.len() * TILE_QUERIES, f32::INFINITY);
        let mut pairs = Vec::new();
        simd!({
            let (quads, roundings) = self.round_rows(rows);
            for (index, tile) in self.tiles.iter().enumerate() {
                let row_tiles = quads.chunks_exact(tile.stripes.len() + self.runs()).zip(roundings.as_chunks().0);
                for ((quads, roundings), first_row) in row_tiles.zip((0..).step_by(TILE_ROWS)) {
                    let (quads, starts) = quads.split_at(tile.stripes.len());
                    let rounded = PackedRows { quads, starts, roundings };
                    let passing = self.kernel.passing(tile, &thresholds.as_chunks().0[index], &rounded);
                    for (row, mut bits) in (first_row..).zip(passing) {
                        while bits != 0 {
                            pairs.push((index * TILE_QUERIES + bits.trailing_zeros() as usize, row));
                            bits &= bits - 1;
                        }
                    }
                    offer(&pairs, &mut thresholds);
                    pairs.clear();
                }
            }
        });
    }
}
