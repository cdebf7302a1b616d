//! GloVe's training step (Pennington, Socher and Manning 2014), on one block of words and one of contexts.

use serde::{Deserialize, Serialize};

use crate::Rng;
use crate::vector::{dot, simd};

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
    let log_count = count.ln() as f32;
    let weight = weight(count, x_max) as f32;
    let fields = [word, context, log_count.to_bits(), weight.to_bits()];
    std::array::from_fn(|at| fields[at / 4].to_le_bytes()[at % 4])
}

/// The fields of a [`Pair`].
struct Cooccurrence {
    word: usize,
    context: usize,
    log_count: f32,
    weight: f32,
}

impl Cooccurrence {
    #[inline(always)]
    fn decode(pair: &Pair) -> Self {
        let (fields, _) = pair.as_chunks();
        Self {
            word: u32::from_le_bytes(fields[0]) as usize,
            context: u32::from_le_bytes(fields[1]) as usize,
            log_count: f32::from_le_bytes(fields[2]),
            weight: f32::from_le_bytes(fields[3]),
        }
    }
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
pub struct GloveBlock {
    dim: usize,
    side: Side,
    pub values: Vec<f32>,
}

impl GloveBlock {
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
    pub fn push(&mut self, rng: &mut Rng) {
        let mut row = vec![0.0; Self::width(self.dim)];
        row[self.dim..self.dim + 2].fill(1.0);
        for lane in (0..self.dim).chain([self.bias_lane()]) {
            row[lane] = ((rng.uniform() - 0.5) / self.dim as f64) as f32;
        }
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
    let mut moved = *value;
    let mut grown = *accumulator;
    for lane in 0..LANES {
        let gradient = slope * rates[lane] * other[lane];
        moved[lane] -= gradient * inverse_root(grown[lane]);
        grown[lane] += gradient * gradient;
    }
    *value = moved;
    *accumulator = grown;
}

/// Steps through the pairs in order, and returns the sum of ½·f·error² as they were met.
pub fn train(words: &mut GloveBlock, contexts: &mut GloveBlock, pairs: &[Pair]) -> f64 {
    let chunks = GloveBlock::width(words.dim) / LANES;
    let word_rates = words.rates();
    let word_rates = &word_rates.as_chunks::<LANES>().0[..chunks];
    let context_rates = contexts.rates();
    let context_rates = &context_rates.as_chunks::<LANES>().0[..chunks];
    let (words, _) = words.values.as_chunks_mut::<LANES>();
    let (contexts, _) = contexts.values.as_chunks_mut::<LANES>();
    simd!({
        let mut loss = 0.0;
        for pair in pairs {
            let pair = Cooccurrence::decode(pair);
            let (w, w_sums) = words[pair.word * 2 * chunks..][..2 * chunks].split_at_mut(chunks);
            let (u, u_sums) = contexts[pair.context * 2 * chunks..][..2 * chunks].split_at_mut(chunks);
            let error = dot(w.as_flattened(), u.as_flattened()) - pair.log_count;
            let slope = pair.weight * error;
            loss += f64::from(slope * error);
            for chunk in 0..chunks {
                let old_w = w[chunk];
                let old_u = u[chunk];
                step(&mut w[chunk], &mut w_sums[chunk], &old_u, &word_rates[chunk], slope);
                step(&mut u[chunk], &mut u_sums[chunk], &old_w, &context_rates[chunk], slope);
            }
        }
        loss / 2.0
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    const X_MAX: f64 = 100.0;

    fn block(dim: usize, side: Side, rows: usize, rng: &mut Rng) -> GloveBlock {
        let mut block = GloveBlock::from_values(dim, side, Vec::new());
        for _ in 0..rows {
            block.push(rng);
        }
        block
    }

    fn parameters(block: &GloveBlock, index: usize) -> Vec<f64> {
        block.row(index).collect()
    }

    /// w·u + b + c
    fn prediction(word: &[f64], context: &[f64]) -> f64 {
        let dim = word.len() - 1;
        dot(&word[..dim], &context[..dim]) + word[dim] + context[dim]
    }

    /// One AdaGrad step on a vector and then its bias, as Stanford's trainer takes it.
    fn reference_step(values: &mut [f64], accumulators: &mut [f64], other: &[f64], slope: f64) {
        let dim = values.len() - 1;
        for index in 0..=dim {
            let gradient = if index < dim { 0.05 * slope * other[index] } else { slope };
            values[index] -= gradient / accumulators[index].sqrt();
            accumulators[index] += gradient * gradient;
        }
    }

    #[test]
    fn the_weight_is_a_power_of_three_quarters_up_to_the_cap() {
        let weights = [0.0, X_MAX / 16.0, X_MAX, 9.0 * X_MAX].map(|count| weight(count, X_MAX));
        assert_close(&weights, &[0.0, 0.125, 1.0, 1.0], 1e-15);
    }

    #[test]
    fn the_inverse_root_is_within_a_fifth_of_a_percent() {
        for x in (0..2000).map(|power| 1.01f32.powi(power)) {
            assert!((inverse_root(x) * x.sqrt() - 1.0).abs() < 0.002, "{x}");
        }
    }

    #[test]
    fn steps_follow_the_formula_and_move_no_other_row() {
        const COUNT: f64 = 40.0;
        // The two bias lanes lie inside a chunk, at its end, across two, and in the second.
        for dim in [3, LANES - 2, LANES - 1, LANES + 4] {
            let mut rng = Rng::new(1, "start");
            let mut words = block(dim, Side::Word, 2, &mut rng);
            let mut contexts = block(dim, Side::Context, 2, &mut rng);
            let bystanders = [parameters(&words, 0), parameters(&contexts, 1)];
            let mut word_accumulators = vec![1.0; dim + 1];
            let mut context_accumulators = vec![1.0; dim + 1];
            // Only later steps show whether the accumulators grew and the constant lanes held.
            for _ in 0..3 {
                let word = parameters(&words, 1);
                let context = parameters(&contexts, 0);
                let error = prediction(&word, &context) - COUNT.ln();
                let slope = weight(COUNT, X_MAX) * error;
                let loss = train(&mut words, &mut contexts, &[pair(1, 0, COUNT, X_MAX)]);
                assert_close(&[loss], &[slope * error / 2.0], 1e-5);
                for (found, before, accumulators, other) in [
                    (parameters(&words, 1), &word, &mut word_accumulators, &context),
                    (parameters(&contexts, 0), &context, &mut context_accumulators, &word),
                ] {
                    let mut expected = before.clone();
                    reference_step(&mut expected, accumulators, other, slope);
                    for index in 0..=dim {
                        let length = (expected[index] - before[index]).abs();
                        assert_close(&[found[index]], &[expected[index]], 0.002 * length + 1e-7);
                    }
                }
            }
            assert_eq!([parameters(&words, 0), parameters(&contexts, 1)], bystanders);
        }
    }

    #[test]
    fn training_fits_counts_that_biases_alone_cannot() {
        const WORDS: u32 = 8;
        let count = |word: u32, context: u32| if word % 2 == context % 2 { 200.0 } else { 20.0 };
        let cells = || (0..WORDS).flat_map(|word| (0..WORDS).map(move |context| (word, context)));
        let mut pairs: Vec<Pair> =
            cells().map(|(word, context)| pair(word, context, count(word, context), X_MAX)).collect();
        let mut rng = Rng::new(2, "start");
        let mut words = block(4, Side::Word, WORDS as usize, &mut rng);
        let mut contexts = block(4, Side::Context, WORDS as usize, &mut rng);
        for _ in 0..200 {
            rng.shuffle(&mut pairs);
            train(&mut words, &mut contexts, &pairs);
        }
        for (word, context) in cells() {
            let found = prediction(&parameters(&words, word as usize), &parameters(&contexts, context as usize));
            assert_close(&[found], &[count(word, context).ln()], 0.05);
        }
    }
}
