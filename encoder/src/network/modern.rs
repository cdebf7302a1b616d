//! ModernBERT (Warner et al. 2024): norms before each block, rotary positions, gated layers and mostly local attention.

use unskew_math::transformer::{Activation, Attention, LayerNorm, Rotation};
use unskew_store::{Result, Store};

use super::config::{Config, unsupported};
use crate::layers::{Hidden, Linear, layer_norm, look_up};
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
    fn load(config: &Config, weights: &Weights, index: usize) -> Result<Self> {
        let &Config { width, inner, epsilon, .. } = config;
        let norm = |part: &str| layer_norm(weights, &format!("layers.{index}.{part}"), width, epsilon);
        let linear = |part: &str, inputs, outputs| {
            Linear::load(weights, &[format!("layers.{index}.{part}")], inputs, outputs, Activation::Identity)
        };
        let period = config.json["global_attn_every_n_layers"].as_u64().unwrap_or(3) as usize;
        let kind = config.json["layer_types"][index].as_str();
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

/// transformers 5 keeps a kind of layer's base under `rope_parameters`, and earlier versions under a name of its own.
fn rotation(config: &Config, kind: &str, old_name: &str, usual: f64, longest: usize) -> Result<Rotation> {
    let parameters = &config.json["rope_parameters"][kind];
    let is_scaled = parameters["rope_type"].as_str().is_some_and(|kind| kind != "default")
        || !config.json["rope_scaling"].is_null();
    let head_width = config.width / config.heads;
    if is_scaled || !head_width.is_multiple_of(2) {
        return Err(unsupported("ModernBERT with scaled positions, or heads of an odd width"));
    }
    let base = parameters["rope_theta"].as_f64().or(config.json[old_name].as_f64()).unwrap_or(usual);
    Ok(Rotation::new(base as f32, head_width, longest))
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
    pub fn load(config: &Config, weights: &mut Weights, longest: usize) -> Result<Self> {
        let &Config { width, heads, activation, epsilon, .. } = config;
        weights.root_at(WORDS);
        Ok(Self {
            width,
            heads,
            activation,
            words: weights.table(WORDS, width)?,
            first_norm: layer_norm(weights, "embeddings.norm", width, epsilon)?,
            layers: (0..config.layers).map(|index| Layer::load(config, weights, index)).collect::<Result<_>>()?,
            last_norm: layer_norm(weights, "final_norm", width, epsilon)?,
            local_reach: config.json["local_attention"].as_u64().unwrap_or(128) as usize / 2,
            global_rotation: rotation(config, "full_attention", "global_rope_theta", 160_000.0, longest)?,
            local_rotation: rotation(config, "sliding_attention", "local_rope_theta", 10_000.0, longest)?,
        })
    }

    fn attend(&self, layer: &Layer, input: &Hidden, lengths: &[usize]) -> Result<Hidden> {
        let normed = layer.first_norm.as_ref().map(|norm| input.to_normed(norm)).transpose()?;
        let rotation = if layer.is_global { &self.global_rotation } else { &self.local_rotation };
        let packed = layer.projections.apply(normed.as_ref().unwrap_or(input))?.changed(|packed| {
            let mut start = 0;
            for length in lengths {
                let end = start + length * 3 * self.width;
                rotation.apply(&mut packed[start..end], self.width);
                start = end;
            }
        })?;
        let reach = (!layer.is_global).then_some(self.local_reach);
        let attention =
            Attention { heads: self.heads, head_width: self.width / self.heads, offset_biases: None, reach };
        layer.mix.apply(&packed.attended(attention, lengths)?)?.plus(input)
    }

    fn feed(&self, layer: &Layer, input: &Hidden) -> Result<Hidden> {
        let inner = layer.up.outputs() / 2;
        let gated = layer.up.apply(&input.to_normed(&layer.second_norm)?)?.read(|halves| {
            let rows = halves.chunks_exact(2 * inner);
            let mut values = rows.clone().map(|row| &row[..inner]).collect::<Vec<_>>().concat();
            self.activation.apply(&mut values, &vec![0.0; inner]);
            for (values, row) in values.chunks_exact_mut(inner).zip(rows) {
                values.iter_mut().zip(&row[inner..]).for_each(|(value, gate)| *value *= gate);
            }
            values
        })?;
        layer.down.apply(&Hidden::new(gated, inner)?)?.plus(input)
    }

    pub fn apply(&self, texts: &[Vec<u32>], lengths: &[usize], store: &Store) -> Result<Hidden> {
        let mut words = Vec::new();
        look_up(&self.words, self.width, &texts.concat(), &mut words)?;
        let mut hidden = Hidden::new(words, self.width)?.normed(&self.first_norm)?;
        for layer in &self.layers {
            store.proceed()?;
            hidden = self.feed(layer, &self.attend(layer, &hidden, lengths)?)?;
        }
        hidden.normed(&self.last_norm)
    }
}
