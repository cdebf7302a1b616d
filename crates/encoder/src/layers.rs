//! The parts that networks are made of. Their values are a row for each token, end to end.

use unskew_math::linear::PackedWeights;
use unskew_math::transformer::{Activation, Attention, LayerNorm};
use unskew_math::vector::{add_scaled, simd};
use unskew_store::{Error, Result};

use crate::weights::Weights;

pub fn plus(mut rows: Vec<f32>, other: &[f32]) -> Vec<f32> {
    simd(
        #[inline(always)]
        || add_scaled(&mut rows, 1.0, other),
    );
    rows
}

pub fn normed(mut rows: Vec<f32>, norm: &LayerNorm) -> Vec<f32> {
    norm.apply(&mut rows);
    rows
}

/// From queries, keys and values side by side. Each text, of these `lengths`, attends to itself alone.
pub fn attended(packed: &[f32], attention: Attention, lengths: &[usize]) -> Vec<f32> {
    let width = attention.heads * attention.head_width;
    let mut out = vec![0.0; lengths.iter().sum::<usize>() * width];
    let mut start = 0;
    for length in lengths {
        let end = start + length * width;
        attention.apply(&packed[3 * start..3 * end], &mut out[start..end]);
        start = end;
    }
    out
}

pub struct Linear {
    weights: PackedWeights,
    bias: Vec<f32>,
    activation: Activation,
}

impl Linear {
    /// Some layers that have the same input and number of outputs, as one.
    pub fn load(
        weights: &Weights,
        names: &[String],
        inputs: usize,
        outputs: usize,
        activation: Activation,
    ) -> Result<Self> {
        let mut rows = Vec::new();
        let mut bias = Vec::new();
        for name in names {
            rows.extend(weights.values(&format!("{name}.weight"), &[outputs, inputs])?);
            bias.extend(weights.bias(name, outputs)?);
        }
        Ok(Self { weights: PackedWeights::new(&rows, inputs), bias, activation })
    }

    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    pub fn apply(&self, input: &[f32]) -> Vec<f32> {
        self.weights.apply(input, &|block| self.activation.apply(block, &self.bias))
    }
}

pub fn layer_norm(weights: &Weights, name: &str, width: usize, epsilon: f32) -> Result<LayerNorm> {
    let scale = weights.values(&format!("{name}.weight"), &[width])?;
    Ok(LayerNorm { scale, shift: weights.bias(name, width)?, epsilon })
}

/// Appends the row of a table for each token.
pub fn look_up(table: &[f32], width: usize, tokens: &[u32], rows: &mut Vec<f32>) -> Result<()> {
    for &token in tokens {
        let unknown = || Error::input(format!("the tokenizer has a token {token}, which the model lacks"));
        rows.extend(table.chunks_exact(width).nth(token as usize).ok_or_else(unknown)?);
    }
    Ok(())
}
