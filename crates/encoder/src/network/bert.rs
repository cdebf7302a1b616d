//! BERT, and the families that differ from it in names and positions alone.

use unskew_math::transformer::{Activation, Attention, LayerNorm};
use unskew_math::vector::add_scaled;
use unskew_store::{Error, Result, Store};

use super::config::{Config, Family};
use crate::layers::{Linear, attended, layer_norm, look_up, normed, plus};
use crate::weights::Weights;

pub(super) const WORDS: &str = "embeddings.word_embeddings.weight";
const TYPES: &str = "embeddings.token_type_embeddings.weight";
const BUCKETS: usize = 32;

/// What a family calls the parts of a layer.
pub(super) struct Names {
    layers: &'static str,
    pub projections: [&'static str; 3],
    pub mix: &'static str,
    pub first_norm: &'static str,
    pub up: &'static str,
    pub down: &'static str,
    pub second_norm: &'static str,
}

const BERT: Names = Names {
    layers: "encoder.layer",
    projections: ["attention.self.query", "attention.self.key", "attention.self.value"],
    mix: "attention.output.dense",
    first_norm: "attention.output.LayerNorm",
    up: "intermediate.dense",
    down: "output.dense",
    second_norm: "output.LayerNorm",
};
const MPNET: Names = Names {
    projections: ["attention.attn.q", "attention.attn.k", "attention.attn.v"],
    mix: "attention.attn.o",
    first_norm: "attention.LayerNorm",
    ..BERT
};
const DISTILBERT: Names = Names {
    layers: "transformer.layer",
    projections: ["attention.q_lin", "attention.k_lin", "attention.v_lin"],
    mix: "attention.out_lin",
    first_norm: "sa_layer_norm",
    up: "ffn.lin1",
    down: "ffn.lin2",
    second_norm: "output_layer_norm",
};

impl Names {
    /// `kind` is `weight` or `bias`.
    pub(super) fn tensor(&self, layer: usize, part: &str, kind: &str) -> String {
        format!("{}.{layer}.{part}.{kind}", self.layers)
    }

    /// `None` for a family that is not like BERT.
    pub(super) fn of(family: &Family) -> Option<Self> {
        match family {
            Family::Bert | Family::Roberta => Some(BERT),
            Family::Mpnet => Some(MPNET),
            Family::DistilBert => Some(DISTILBERT),
            Family::ModernBert(_) => None,
        }
    }
}

struct Layer {
    projections: Linear,
    mix: Linear,
    first_norm: LayerNorm,
    up: Linear,
    down: Linear,
    second_norm: LayerNorm,
}

impl Layer {
    fn load(config: &Config, weights: &Weights, index: usize) -> Result<Self> {
        let &Config { width, inner, epsilon, .. } = config;
        let names = Names::of(&config.family).unwrap_or(BERT);
        let name = |part: &str| format!("{}.{index}.{part}", names.layers);
        Ok(Self {
            projections: Linear::load(weights, &names.projections.map(name), width, width, Activation::Identity)?,
            mix: Linear::load(weights, &[name(names.mix)], width, width, Activation::Identity)?,
            first_norm: layer_norm(weights, &name(names.first_norm), width, epsilon)?,
            up: Linear::load(weights, &[name(names.up)], width, inner, config.activation)?,
            down: Linear::load(weights, &[name(names.down)], inner, width, Activation::Identity)?,
            second_norm: layer_norm(weights, &name(names.second_norm), width, epsilon)?,
        })
    }

    fn apply(&self, input: &[f32], attention: Attention, lengths: &[usize]) -> Vec<f32> {
        let attended = attended(&self.projections.apply(input), attention, lengths);
        let mixed = normed(plus(self.mix.apply(&attended), input), &self.first_norm);
        normed(plus(self.down.apply(&self.up.apply(&mixed)), &mixed), &self.second_norm)
    }
}

/// MPNet's bucket for the offset of a key from its query: eight exact ones each way, and then two for each doubling.
fn bucket(offset: isize) -> usize {
    let distance = offset.unsigned_abs();
    let near =
        if distance < 8 { distance } else { (8 + (distance.saturating_mul(distance) / 64).ilog2() as usize).min(15) };
    near + if offset > 0 { BUCKETS / 2 } else { 0 }
}

/// As [`Attention::offset_biases`] takes them.
fn offset_biases(config: &Config, weights: &Weights, longest: usize) -> Result<Vec<f32>> {
    let table = weights.values("encoder.relative_attention_bias.weight", &[BUCKETS, config.heads])?;
    let buckets = (-(longest as isize)..=longest as isize).map(bucket);
    let places = (0..config.heads).flat_map(|head| buckets.clone().map(move |bucket| bucket * config.heads + head));
    Ok(places.map(|place| table[place]).collect())
}

pub struct Bert {
    width: usize,
    heads: usize,
    padding: Option<u32>,
    words: Vec<f32>,
    /// With the vector of the first token type added, since every token has that.
    positions: Vec<f32>,
    norm: LayerNorm,
    offset_biases: Option<Vec<f32>>,
    layers: Vec<Layer>,
}

impl Bert {
    pub fn load(config: &Config, weights: &mut Weights, longest: usize) -> Result<Self> {
        let &Config { width, heads, padding, .. } = config;
        weights.root_at(WORDS);
        let mut positions = weights.table("embeddings.position_embeddings.weight", width)?;
        if positions.len() / width < config.longest + padding.map_or(0, |token| token as usize + 1) {
            return Err(Error::input("the model has fewer positions than its config.json says"));
        }
        if weights.shape(TYPES).is_some() {
            let types = weights.table(TYPES, width)?;
            positions.chunks_exact_mut(width).for_each(|position| add_scaled(position, 1.0, &types[..width]));
        }
        Ok(Self {
            width,
            heads,
            padding,
            words: weights.table(WORDS, width)?,
            positions,
            norm: layer_norm(weights, "embeddings.LayerNorm", width, config.epsilon)?,
            offset_biases: matches!(config.family, Family::Mpnet)
                .then(|| offset_biases(config, weights, longest))
                .transpose()?,
            layers: (0..config.layers).map(|index| Layer::load(config, weights, index)).collect::<Result<_>>()?,
        })
    }

    fn positions_of(&self, text: &[u32]) -> Vec<u32> {
        let Some(padding) = self.padding else { return (0..text.len() as u32).collect() };
        let mut last = padding;
        let position = |&token: &u32| {
            last += u32::from(token != padding);
            if token == padding { padding } else { last }
        };
        text.iter().map(position).collect()
    }

    pub fn apply(&self, texts: &[Vec<u32>], lengths: &[usize], store: &Store) -> Result<Vec<f32>> {
        let mut words = Vec::new();
        let mut positions = Vec::new();
        for text in texts {
            look_up(&self.words, self.width, text, &mut words)?;
            look_up(&self.positions, self.width, &self.positions_of(text), &mut positions)?;
        }
        add_scaled(&mut words, 1.0, &positions);
        let mut hidden = normed(words, &self.norm);
        let offset_biases = self.offset_biases.as_deref();
        let attention =
            Attention { heads: self.heads, head_width: self.width / self.heads, offset_biases, reach: None };
        for layer in &self.layers {
            store.proceed()?;
            hidden = layer.apply(&hidden, attention, lengths);
        }
        Ok(hidden)
    }
}
