//! The first cut. With q = q̂ + e and x = x̂ + f, where q̂ and x̂ are bytes times a step, q·x ≤ q̂·x̂ + ‖q‖‖f‖ + ‖e‖‖x̂‖.
//! A row whose bound is under a query's threshold cannot be among its best.

use super::kernels::{Kernel, Quads, Stripe, Sums, TILE_QUERIES, TILE_ROWS};
use crate::vector::{dot, largest, simd};

/// What a vector's bytes leave out.
#[derive(Clone, Copy, Default)]
struct Rounding {
    step: f32,
    /// Upper bounds of its length, rounded or not, and of that of its error.
    length: f32,
    error: f32,
    /// The sum of its bytes.
    sum: i32,
}

/// Fills `bytes` with a vector in steps, of which the largest value has `levels`. `misses` is room to work in.
#[inline(always)]
fn round(vector: &[f32], levels: f32, bytes: &mut [i8], misses: &mut [f32]) -> Rounding {
    // Adding this leaves the nearest whole number in a float's last bits.
    const ROUNDER: f32 = 12_582_912.0;
    let step = (largest(vector, 0.0, f32::abs) / levels).max(f32::MIN_POSITIVE);
    let mut sum = 0;
    for ((byte, miss), value) in bytes.iter_mut().zip(&mut *misses).zip(vector) {
        let steps = value * step.recip();
        *byte = (steps + ROUNDER).to_bits() as i8;
        *miss = steps - (steps + ROUNDER - ROUNDER);
        sum += i32::from(*byte);
    }
    let error = step * dot(misses, misses).sqrt();
    let length = dot(vector, vector).sqrt() + error;
    // The exact score, and this bound, are rounded too.
    Rounding { step, length, error: error + length * f32::EPSILON * (vector.len() / 8 + 32) as f32, sum }
}

/// Some queries, side by side.
struct Tile {
    stripes: Vec<Stripe>,
    steps: [f32; TILE_QUERIES],
    lengths: [f32; TILE_QUERIES],
    errors: [f32; TILE_QUERIES],
}

pub struct Coarse {
    kernel: Kernel,
    dim: usize,
    tiles: Vec<Tile>,
}

impl Coarse {
    pub fn new(kernel: Kernel, queries: &[f32], dim: usize) -> Self {
        let zero = kernel.query_zero();
        let mut bytes = vec![0; dim.next_multiple_of(4)];
        let mut misses = vec![0.0; dim];
        let tile = |queries: &[f32]| {
            let stripes = vec![Stripe([[zero; 4]; TILE_QUERIES]); dim.div_ceil(4)];
            let mut tile = Tile { stripes, steps: [0.0; _], lengths: [0.0; _], errors: [0.0; _] };
            for (lane, query) in queries.chunks_exact(dim).enumerate() {
                let own = round(query, f32::from(zero - 1), &mut bytes, &mut misses);
                (tile.steps[lane], tile.lengths[lane], tile.errors[lane]) = (own.step, own.length, own.error);
                for (stripe, quad) in tile.stripes.iter_mut().zip(bytes.as_chunks::<4>().0) {
                    stripe.0[lane] = quad.map(|byte| zero.wrapping_add_signed(byte));
                }
            }
            tile
        };
        Self { kernel, dim, tiles: queries.chunks(TILE_QUERIES * dim).map(tile).collect() }
    }

    /// The rows' bytes, a tile at a time.
    #[inline(always)]
    fn round_rows(&self, rows: &[f32]) -> (Vec<Quads>, Vec<Rounding>) {
        let depth = self.dim.div_ceil(4);
        let mut quads = vec![Quads::default(); (rows.len() / self.dim).div_ceil(TILE_ROWS) * depth];
        let mut roundings = Vec::with_capacity(rows.len() / self.dim);
        let mut words = vec![0i32; depth];
        let mut misses = vec![0.0; self.dim];
        for (index, row) in rows.chunks_exact(self.dim).enumerate() {
            roundings.push(round(row, 127.0, bytemuck::cast_slice_mut(&mut words), &mut misses));
            for (quads, &word) in quads[index / TILE_ROWS * depth..].iter_mut().zip(&words) {
                quads[index % TILE_ROWS] = word;
            }
        }
        (quads, roundings)
    }

    /// Shows each query, in order, the rows that could pass its threshold. `offer` takes the positions of a query and
    /// a row, and gives the query's new threshold.
    #[inline(always)]
    pub fn sift(&self, rows: &[f32], mut thresholds: Vec<f32>, mut offer: impl FnMut(usize, usize) -> f32) {
        thresholds.resize(self.tiles.len() * TILE_QUERIES, f32::INFINITY);
        let zero = i32::from(self.kernel.query_zero());
        simd(
            #[inline(always)]
            || {
                let (quads, roundings) = self.round_rows(rows);
                let mut sums: Sums = [[0; _]; _];
                let tiles = self.tiles.iter().zip(thresholds.as_chunks_mut::<TILE_QUERIES>().0);
                for ((tile, thresholds), first_query) in tiles.zip((0..).step_by(TILE_QUERIES)) {
                    let row_tiles = quads.chunks_exact(tile.stripes.len()).zip(roundings.chunks(TILE_ROWS));
                    for ((quads, roundings), first_row) in row_tiles.zip((0..).step_by(TILE_ROWS)) {
                        self.kernel.multiply(&tile.stripes, quads, &mut sums);
                        for ((row, own), sums) in (first_row..).zip(roundings).zip(&sums) {
                            let mut passing = tile.passing(sums, own, zero, thresholds);
                            while passing != 0 {
                                let lane = passing.trailing_zeros() as usize;
                                thresholds[lane] = offer(first_query + lane, row);
                                passing &= passing - 1;
                            }
                        }
                    }
                }
            },
        );
    }
}

impl Tile {
    /// A bit for each query whose threshold a row's bound is over.
    #[inline(always)]
    fn passing(&self, sums: &[i32; TILE_QUERIES], row: &Rounding, zero: i32, thresholds: &[f32; TILE_QUERIES]) -> u64 {
        let offset = zero.wrapping_mul(row.sum);
        let mut flags = [0u8; TILE_QUERIES];
        for lane in 0..TILE_QUERIES {
            let rounded = sums[lane].wrapping_sub(offset) as f32 * self.steps[lane] * row.step;
            flags[lane] =
                u8::from(rounded + self.lengths[lane] * row.error + self.errors[lane] * row.length > thresholds[lane]);
        }
        let words: [u64; 8] = bytemuck::cast(flags);
        if words.iter().fold(0, |any, word| any | word) == 0 {
            return 0;
        }
        // The product gathers the last bit of each of a word's bytes.
        (0..8).fold(0, |bits, index| bits | (words[index].wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * index))
    }
}
