//! The arithmetic of a transformer. Rows are tokens, and lie end to end.

use faer::{Accum, MatMut, Par, linalg::matmul::matmul};

use crate::matrix::view;
use crate::vector::{add_scaled, dot, simd};

/// Rows of scores are padded to a multiple of this, so that no loop over one has a scalar tail.
const LANES: usize = 16;
/// So many queries are scored at once, so that a long text takes no square of memory.
const QUERY_BLOCK: usize = 256;

/// eˣ for x ≤ 0, to f32's precision, in a form that vectorises. It stops at e⁻⁶⁰, clear of slow subnormal products.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // Adding this leaves a rounded integer in the low bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    let x = if x < -60.0 { -60.0 } else { x };
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let power = rounded - ROUNDER;
    let rest = x - power * LN_2_HIGH - power * LN_2_LOW;
    let mut series = 1.0 / 5040.0;
    for factorial in [720.0f32, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series * rest + factorial.recip();
    }
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// x · Φ(x), with erfc by Abramowitz and Stegun's formula 7.1.26.
#[inline(always)]
fn gelu(x: f32) -> f32 {
    let z = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
    let t = 1.0 / (1.0 + 0.327_591_1 * z);
    let mut series = 0.0;
    for coefficient in [1.061_405_4, -1.453_152, 1.421_413_7, -0.284_496_74, 0.254_829_6] {
        series = (series + coefficient) * t;
    }
    let tail = 0.5 * series * exp(-z * z);
    x * if x < 0.0 { tail } else { 1.0 - tail }
}

#[inline(always)]
fn sigmoid(x: f32) -> f32 {
    let small = exp(-x.abs());
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Activation {
    Identity,
    Gelu,
    /// GELU's approximation by tanh.
    TanhGelu,
    Relu,
    Silu,
    Tanh,
}

#[inline(always)]
fn map_biased(rows: &mut [f32], bias: &[f32], function: impl Fn(f32) -> f32) {
    for row in rows.chunks_exact_mut(bias.len()) {
        for (value, bias) in row.iter_mut().zip(bias) {
            *value = function(*value + bias);
        }
    }
}

impl Activation {
    /// Adds `bias` to each row, and then applies the function.
    pub fn apply(self, rows: &mut [f32], bias: &[f32]) {
        const TWICE_ROOT_OF_2_OVER_PI: f32 = 1.595_769;
        simd!(match self {
            Self::Identity => map_biased(rows, bias, |x| x),
            Self::Gelu => map_biased(rows, bias, gelu),
            Self::TanhGelu => {
                map_biased(rows, bias, |x| x * sigmoid(TWICE_ROOT_OF_2_OVER_PI * (x + 0.044_715 * x * x * x)));
            }
            Self::Relu => map_biased(rows, bias, |x| x.max(0.0)),
            Self::Silu => map_biased(rows, bias, |x| x * sigmoid(x)),
            Self::Tanh => map_biased(rows, bias, f32::tanh),
        });
    }
}

/// Combines values in an order that depends only on their number.
#[inline(always)]
fn reduce(values: &[f32], start: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let (blocks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for block in blocks {
        for lane in 0..LANES {
            lanes[lane] = combine(lanes[lane], block[lane]);
        }
    }
    // As in `vector`, the barrier keeps the loop above at full width.
    let lanes = std::hint::black_box(lanes);
    let quarter =
        |lane: usize| combine(combine(lanes[lane], lanes[lane + 8]), combine(lanes[lane + 4], lanes[lane + 12]));
    let total = combine(combine(quarter(0), quarter(2)), combine(quarter(1), quarter(3)));
    rest.iter().fold(total, |total, &value| combine(total, value))
}

pub struct LayerNorm {
    pub scale: Vec<f32>,
    pub shift: Vec<f32>,
    pub epsilon: f32,
}

impl LayerNorm {
    pub fn apply(&self, rows: &mut [f32]) {
        let width = self.scale.len() as f32;
        simd!({
            for row in rows.chunks_exact_mut(self.scale.len()) {
                let mean = reduce(row, 0.0, |a, b| a + b) / width;
                for value in row.iter_mut() {
                    *value -= mean;
                }
                let factor = (dot(row, row) / width + self.epsilon).sqrt().recip();
                for ((value, scale), shift) in row.iter_mut().zip(&self.scale).zip(&self.shift) {
                    *value = *value * factor * scale + shift;
                }
            }
        });
    }
}

#[inline(always)]
fn softmax(scores: &mut [f32]) {
    let largest = reduce(scores, f32::MIN, |a, b| if a > b { a } else { b });
    for score in scores.iter_mut() {
        *score = exp(*score - largest);
    }
    let factor = reduce(scores, 0.0, |a, b| a + b).recip();
    for score in scores {
        *score *= factor;
    }
}

/// The self-attention of one layer.
#[derive(Clone, Copy)]
pub struct Attention<'a> {
    pub heads: usize,
    pub head_width: usize,
    /// For each head, a bias for each offset of the key from the query, from −n to n.
    pub offset_biases: Option<&'a [f32]>,
    /// How far from a query its keys may be.
    pub reach: Option<usize>,
}

impl Attention<'_> {
    /// For one text. Each row of `packed` has a token's queries, keys and values, and its row of `out` gets the result.
    pub fn apply(&self, packed: &[f32], out: &mut [f32]) {
        let width = self.heads * self.head_width;
        let packed = view(packed, 3 * width);
        let tokens = packed.nrows();
        let mut out = MatMut::from_row_major_slice_mut(out, tokens, width);
        let reach = self.reach.unwrap_or(tokens).min(tokens);
        let scale = (self.head_width as f32).sqrt().recip();
        let mut scores = Vec::new();
        for first in (0..tokens).step_by(QUERY_BLOCK) {
            let count = QUERY_BLOCK.min(tokens - first);
            let first_key = first.saturating_sub(reach);
            let key_count = tokens.min(first + count + reach) - first_key;
            let stride = key_count.next_multiple_of(LANES);
            scores.resize(count * stride, 0.0);
            for head in 0..self.heads {
                let column = head * self.head_width;
                let queries = packed.submatrix(first, column, count, self.head_width);
                let keys = packed.submatrix(first_key, width + column, key_count, self.head_width);
                let values = packed.submatrix(first_key, 2 * width + column, key_count, self.head_width);
                let block = MatMut::from_row_major_slice_mut(&mut scores, count, stride).subcols_mut(0, key_count);
                matmul(block, Accum::Replace, queries, keys.transpose(), scale, Par::Seq);
                simd!({
                    for (query, row) in (first - first_key..).zip(scores.chunks_exact_mut(stride)) {
                        if let Some(biases) = self.offset_biases {
                            let offsets = biases.len() / self.heads;
                            add_scaled(row, 1.0, &biases[head * offsets + offsets / 2 - query..][..key_count]);
                        }
                        row[..query.saturating_sub(reach)].fill(f32::MIN);
                        row[key_count.min(query + reach + 1)..].fill(f32::MIN);
                        softmax(row);
                    }
                });
                let weights = view(&scores, stride).subcols(0, key_count);
                let block = out.as_mut().submatrix_mut(first, column, count, self.head_width);
                matmul(block, Accum::Replace, weights, values, 1.0, Par::Seq);
            }
        }
    }
}

/// Rotary positions (Su et al. 2021), which pair each value of a head's first half with one of its second.
pub struct Rotation {
    half: usize,
    /// For each position, its cosines and then its sines.
    table: Vec<f32>,
}

impl Rotation {
    pub fn new(base: f32, head_width: usize, positions: usize) -> Self {
        let half = head_width / 2;
        let rates: Vec<f32> = (0..half).map(|pair| base.powf(pair as f32 / half as f32).recip()).collect();
        let mut table = Vec::new();
        for position in 0..positions {
            table.extend(rates.iter().map(|rate| (position as f32 * rate).cos()));
            table.extend(rates.iter().map(|rate| (position as f32 * rate).sin()));
        }
        Self { half, table }
    }

    /// Turns the queries and keys of one text, in rows as [`Attention::apply`] takes them.
    pub fn apply(&self, packed: &mut [f32], width: usize) {
        for (row, turn) in packed.chunks_exact_mut(3 * width).zip(self.table.chunks_exact(2 * self.half)) {
            let (cosines, sines) = turn.split_at(self.half);
            for head in row[..2 * width].chunks_exact_mut(2 * self.half) {
                let (firsts, seconds) = head.split_at_mut(self.half);
                for ((a, b), (cosine, sine)) in firsts.iter_mut().zip(seconds).zip(cosines.iter().zip(sines)) {
                    (*a, *b) = (*a * cosine - *b * sine, *b * cosine + *a * sine);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;
    use crate::vector::cast;

    #[test]
    fn the_exponential_is_as_exact_as_f32() {
        for x in (0..6000).map(|step| step as f32 / -100.0) {
            assert!((f64::from(exp(x)) / f64::from(x).exp() - 1.0).abs() < 3e-7, "{x}");
        }
    }

    #[test]
    fn gelu_is_x_times_the_normal_distribution() {
        for (x, below) in
            [(-3.0, 0.001_349_9), (-1.0, 0.158_655_25), (0.5, 0.691_462_46), (2.0, 0.977_249_87), (40.0, 1.0)]
        {
            let mut values = [x; 2];
            Activation::Gelu.apply(&mut values[..1], &[0.0]);
            Activation::TanhGelu.apply(&mut values[1..], &[0.0]);
            assert!((values[0] - x * below).abs() < 1e-6 && (values[1] - x * below).abs() < 1e-3, "{x}: {values:?}");
        }
    }

    #[test]
    fn attention_in_blocks_is_the_definition() {
        let tokens = QUERY_BLOCK + 45;
        let mut rng = Rng::new(0, "attention");
        let packed: Vec<f32> = cast(&rng.normals(tokens * 24));
        let biases: Vec<f32> = cast(&rng.normals(2 * (2 * tokens + 1)));
        for reach in [None, Some(7)] {
            let mut out = vec![0.0; tokens * 8];
            Attention { heads: 2, head_width: 4, offset_biases: Some(&biases), reach }.apply(&packed, &mut out);
            for (place, &found) in out.iter().enumerate() {
                let query = place / 8;
                let head = place % 8 / 4;
                let part = |token: usize, part: usize| &packed[token * 24 + part * 8 + head * 4..][..4];
                let bias = |key: usize| biases[head * (2 * tokens + 1) + tokens + key - query];
                let weight = |key: usize| (dot(part(query, 0), part(key, 1)) / 2.0 + bias(key)).exp();
                let keys = (0..tokens).filter(|key| key.abs_diff(query) <= reach.unwrap_or(tokens));
                let sum: f32 = keys.clone().map(|key| weight(key) * part(key, 2)[place % 4]).sum();
                assert!((found - sum / keys.map(weight).sum::<f32>()).abs() < 1e-5, "{reach:?}, {place}");
            }
        }
    }
}
