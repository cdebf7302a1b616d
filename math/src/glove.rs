//! GloVe's training step (Pennington, Socher and Manning 2014), on one block of words and one of contexts.

use serde::{Deserialize, Serialize};

use crate::vector::simd;

const LANES: usize = 16;
const LEARNING_RATE: f32 = 0.05;
const ALPHA: f64 = 0.75;

/// The weight f of a count.
pub fn weight(count: f64, x_max: f64) -> f64 {
    if count < x_max { (count / x_max).powf(ALPHA) } else { 1.0 }
}

/// A co-occurrence: positions in the two blocks, then log X and f(X), each little-endian.
pub type Pair = [u8; 16];

pub fn pair(word: u32, context: u32, count: f64, x_max: f64) -> Pair {
    let fields = [word, context, (count.ln() as f32).to_bits(), (weight(count, x_max) as f32).to_bits()];
    std::array::from_fn(|at| fields[at / 4].to_le_bytes()[at % 4])
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Side {
    Word,
    Context,
}

/// The rows of one block: for each, its parameters and then their AdaGrad accumulators.
///
/// A word is (w, b, 1) and a context (u, 1, c), padded with zeros, so one dot product gives w·u + b + c.
#[derive(Debug, Clone)]
pub struct Block {
    dim: usize,
    side: Side,
    pub values: Vec<f32>,
}

impl Block {
    fn width(dim: usize) -> usize {
        (dim + 2).next_multiple_of(LANES)
    }

    /// How many values a row takes.
    pub fn stride(dim: usize) -> usize {
        2 * Self::width(dim)
    }

    pub fn from_values(dim: usize, side: Side, values: Vec<f32>) -> Self {
        Self { dim, side, values }
    }

    fn bias_lane(&self) -> usize {
        self.dim + usize::from(self.side == Side::Context)
    }

    /// Adds a row whose vector and bias start uniform in ±0.5/dim.
    pub fn push(&mut self, rng: &mut crate::Rng) {
        let (mut row, bias) = (vec![0.0; Self::width(self.dim)], self.bias_lane());
        row[self.dim..self.dim + 2].fill(1.0);
        (0..self.dim).chain([bias]).for_each(|lane| row[lane] = ((rng.uniform() - 0.5) / self.dim as f64) as f32);
        row.resize(Self::stride(self.dim), 1.0);
        self.values.extend(row);
    }

    /// A row's vector, and then its bias.
    pub fn row(&self, index: usize) -> impl Iterator<Item = f64> {
        let row = &self.values[index * Self::stride(self.dim)..];
        row[..self.dim].iter().chain([&row[self.bias_lane()]]).map(|&value| value.into())
    }

    /// A bias takes the whole gradient, as in Stanford's trainer, and the constant 1 takes none.
    fn rates(&self) -> Vec<f32> {
        let rate = |lane| if lane < self.dim { LEARNING_RATE } else { f32::from(lane == self.bias_lane()) };
        (0..Self::width(self.dim)).map(rate).collect()
    }
}

/// 1/√x within 0.2%, which only perturbs a step's length, at a third of the cost of a root and a division.
#[inline(always)]
fn inverse_root(x: f32) -> f32 {
    let guess = f32::from_bits(0x5f37_5a86 - (x.to_bits() >> 1));
    guess * (1.5 - 0.5 * x * guess * guess)
}

type Lanes = [f32; LANES];

#[inline(always)]
fn step(value: &mut Lanes, accumulator: &mut Lanes, other: &Lanes, rates: &Lanes, slope: f32) {
    let (mut moved, mut grown) = (*value, *accumulator);
    for lane in 0..LANES {
        let gradient = slope * rates[lane] * other[lane];
        moved[lane] -= gradient * inverse_root(grown[lane]);
        grown[lane] += gradient * gradient;
    }
    (*value, *accumulator) = (moved, grown);
}

/// Steps through the pairs in order, and returns the sum of ½·f·error² as they were met.
pub fn train(words: &mut Block, contexts: &mut Block, pairs: &[Pair]) -> f64 {
    let (word_rates, context_rates, chunks) = (words.rates(), contexts.rates(), Block::width(words.dim) / LANES);
    let (word_rates, context_rates) =
        (&word_rates.as_chunks::<LANES>().0[..chunks], &context_rates.as_chunks::<LANES>().0[..chunks]);
    let (words, contexts) = (words.values.as_chunks_mut::<LANES>().0, contexts.values.as_chunks_mut::<LANES>().0);
    simd(
        #[inline(always)]
        || {
            let mut loss = 0.0;
            for pair in pairs {
                let field = |index: usize| u32::from_le_bytes(pair.as_chunks().0[index]);
                let (w, w_sums) = words[field(0) as usize * 2 * chunks..][..2 * chunks].split_at_mut(chunks);
                let (u, u_sums) = contexts[field(1) as usize * 2 * chunks..][..2 * chunks].split_at_mut(chunks);
                let error = crate::vector::dot(w.as_flattened(), u.as_flattened()) - f32::from_bits(field(2));
                let slope = f32::from_bits(field(3)) * error;
                loss += f64::from(slope * error);
                for chunk in 0..chunks {
                    let (old_w, old_u) = (w[chunk], u[chunk]);
                    step(&mut w[chunk], &mut w_sums[chunk], &old_u, &word_rates[chunk], slope);
                    step(&mut u[chunk], &mut u_sums[chunk], &old_w, &context_rates[chunk], slope);
                }
            }
            loss / 2.0
        },
    )
}
