//! ModernBERT (Warner et al. 2024): norms before each block, rotary positions, gated layers and mostly local attention.

use unskew_math::transformer::{Activation, Attention, LayerNorm, Rotation};
use unskew_store::{Result, Store};

use super::config::{Config, ModernConfig, unsupported};
use crate::layers::{Linear, attended, layer_norm, look_up, normed, plus};
use crate::weights::Weights;

const WORDS: &str = "embeddings.tok_embeddings.weight";

struct Layer {
    is_global: bool,
    /// The first layer has none.
    first_norm: Option<LayerNorm>,
    projections: Linear,
    mix: Linear,
    second_norm: LayerNorm,
    /// Its outputs are the values, and then their gates.
    up: Linear,
    down: Linear,
}

impl Layer {
    fn load(config: &Config, own: &ModernConfig, weights: &Weights, index: usize) -> Result<Self> {
        let &Config { width, inner, epsilon, .. } = config;
        let norm = |part: &str| layer_norm(weights, &format!("layers.{index}.{part}"), width, epsilon);
        let linear = |part: &str, inputs, outputs| {
            Linear::load(weights, &[format!("layers.{index}.{part}")], inputs, outputs, Activation::Identity)
        };
        let period = own.global_attn_every_n_layers.unwrap_or(3);
        let kind = own.layer_types.as_ref().and_then(|kinds| kinds.get(index));
        Ok(Self {
            is_global: kind.map_or(index.is_multiple_of(period), |kind| kind == "full_attention"),
            first_norm: (index > 0).then(|| norm("attn_norm")).transpose()?,
            projections: linear("attn.Wqkv", width, 3 * width)?,
            mix: linear("attn.Wo", width, width)?,
            second_norm: norm("mlp_norm")?,
            up: linear("mlp.Wi", width, 2 * inner)?,
            down: linear("mlp.Wo", inner, width)?,
        })
    }
}

/// For one kind of layer. `base` is for settings without `rope_parameters`.
fn rotation(config: &Config, own: &ModernConfig, kind: &str, base: f32, longest: usize) -> Result<Rotation> {
    let parameters = own.rope_parameters.as_ref().and_then(|parameters| parameters.get(kind));
    let is_scaled =
        parameters.and_then(|parameters| parameters.rope_type.as_ref()).is_some_and(|kind| kind != "default");
    let head_width = config.width / config.heads;
    if is_scaled || own.rope_scaling.is_some() || !head_width.is_multiple_of(2) {
        return Err(unsupported("ModernBERT with scaled positions, or heads of an odd width"));
    }
    Ok(Rotation::new(parameters.and_then(|parameters| parameters.rope_theta).unwrap_or(base), head_width, longest))
}

pub struct Modern {
    width: usize,
    heads: usize,
    activation: Activation,
    local_reach: usize,
    global_rotation: Rotation,
    local_rotation: Rotation,
    words: Vec<f32>,
    first_norm: LayerNorm,
    layers: Vec<Layer>,
    last_norm: LayerNorm,
}

impl Modern {
    pub(super) fn load(config: &Config, own: &ModernConfig, weights: &mut Weights, longest: usize) -> Result<Self> {
        let &Config { width, heads, activation, epsilon, .. } = config;
        weights.root_at(WORDS);
        Ok(Self {
            width,
            heads,
            activation,
            words: weights.table(WORDS, width)?,
            first_norm: layer_norm(weights, "embeddings.norm", width, epsilon)?,
            layers: (0..config.layers).map(|index| Layer::load(config, own, weights, index)).collect::<Result<_>>()?,
            last_norm: layer_norm(weights, "final_norm", width, epsilon)?,
            local_reach: own.local_attention.unwrap_or(128) / 2,
            global_rotation: rotation(
                config,
                own,
                "full_attention",
                own.global_rope_theta.unwrap_or(160_000.0),
                longest,
            )?,
            local_rotation: rotation(
                config,
                own,
                "sliding_attention",
                own.local_rope_theta.unwrap_or(10_000.0),
                longest,
            )?,
        })
    }

    fn attend(&self, layer: &Layer, input: &[f32], lengths: &[usize]) -> Vec<f32> {
        let normed = layer.first_norm.as_ref().map(|norm| normed(input.to_vec(), norm));
        let rotation = if layer.is_global { &self.global_rotation } else { &self.local_rotation };
        let mut packed = layer.projections.apply(normed.as_deref().unwrap_or(input));
        let mut start = 0;
        for length in lengths {
            let end = start + length * 3 * self.width;
            rotation.apply(&mut packed[start..end], self.width);
            start = end;
        }
        let reach = (!layer.is_global).then_some(self.local_reach);
        let attention =
            Attention { heads: self.heads, head_width: self.width / self.heads, offset_biases: None, reach };
        plus(layer.mix.apply(&attended(&packed, attention, lengths)), input)
    }

    fn feed(&self, layer: &Layer, input: &[f32]) -> Vec<f32> {
        let inner = layer.up.outputs() / 2;
        let halves = layer.up.apply(&normed(input.to_vec(), &layer.second_norm));
        let rows = halves.chunks_exact(2 * inner);
        let mut gated = rows.clone().map(|row| &row[..inner]).collect::<Vec<_>>().concat();
        self.activation.apply(&mut gated, &vec![0.0; inner]);
        for (values, row) in gated.chunks_exact_mut(inner).zip(rows) {
            values.iter_mut().zip(&row[inner..]).for_each(|(value, gate)| *value *= gate);
        }
        plus(layer.down.apply(&gated), input)
    }

    pub fn apply(&self, texts: &[Vec<u32>], lengths: &[usize], store: &Store) -> Result<Vec<f32>> {
        let mut words = Vec::new();
        look_up(&self.words, self.width, &texts.concat(), &mut words)?;
        let mut hidden = normed(words, &self.first_norm);
        for layer in &self.layers {
            store.proceed()?;
            hidden = self.feed(layer, &self.attend(layer, &hidden, lengths));
        }
        Ok(normed(hidden, &self.last_norm))
    }
}
