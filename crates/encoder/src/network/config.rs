//! A transformer's `config.json`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use unskew_math::transformer::Activation;
use unskew_store::{Error, Result, limits};

pub(super) const MOST_LAYERS: usize = 256;
const MOST_POSITIONS: usize = 1 << 17;
pub(super) const MOST_INNER: usize = 4 * limits::DIMENSIONS;

#[derive(Deserialize)]
#[serde(tag = "model_type", rename_all = "kebab-case")]
enum Typed {
    Bert(Common),
    Distilbert(Common),
    Roberta(Common),
    #[serde(alias = "camembert")]
    XlmRoberta(Common),
    Mpnet(Common),
    Modernbert {
        #[serde(flatten)]
        common: Common,
        #[serde(flatten)]
        own: ModernConfig,
    },
    #[serde(other)]
    Other,
}

/// What every architecture has. Where DistilBERT has a name of its own, BERT's wins, as it does in transformers.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Common {
    hidden_size: Option<u64>,
    dim: Option<u64>,
    num_attention_heads: Option<u64>,
    n_heads: Option<u64>,
    num_hidden_layers: Option<u64>,
    n_layers: Option<u64>,
    intermediate_size: Option<u64>,
    hidden_dim: Option<u64>,
    max_position_embeddings: Option<u64>,
    hidden_act: Option<String>,
    activation: Option<String>,
    layer_norm_eps: Option<f32>,
    pad_token_id: Option<u32>,
    position_embedding_type: Option<String>,
    is_decoder: Option<bool>,
    auto_map: BTreeMap<String, IgnoredAny>,
    quantization_config: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ModernConfig {
    hidden_activation: Option<String>,
    norm_eps: Option<f32>,
    pub global_attn_every_n_layers: Option<usize>,
    pub layer_types: Option<Vec<String>>,
    pub local_attention: Option<usize>,
    /// By the kind of layer. Before transformers 5, each kind's base had a name of its own.
    pub rope_parameters: Option<BTreeMap<String, RopeConfig>>,
    pub global_rope_theta: Option<f32>,
    pub local_rope_theta: Option<f32>,
    pub rope_scaling: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(super) struct RopeConfig {
    pub rope_type: Option<String>,
    pub rope_theta: Option<f32>,
}

pub(super) enum Family {
    Bert,
    DistilBert,
    Roberta,
    Mpnet,
    ModernBert(ModernConfig),
}

pub struct Config {
    pub(super) family: Family,
    pub architecture: &'static str,
    pub width: usize,
    pub(super) heads: usize,
    pub(super) layers: usize,
    /// The width of the feed-forward layers.
    pub(super) inner: usize,
    pub(super) activation: Activation,
    pub(super) epsilon: f32,
    /// The token after whose id positions start, in the families where they do not start at 0.
    pub(super) padding: Option<u32>,
    /// The most tokens that a text can have.
    pub longest: usize,
}

/// For a model that is sound, and that we do not implement.
pub fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::input(format!("unskew cannot run {what}")).fix(
        "embed your texts with sentence-transformers, debias those vectors, and put the eraser in the model with `unskew fold`",
    )
}

fn size(name: &str, value: Option<u64>, most: usize) -> Result<usize> {
    let size = value.filter(|size| (1..=most as u64).contains(size)).map(|size| size as usize);
    size.ok_or_else(|| Error::input(format!("its config.json needs a {name} from 1 to {most}")))
}

fn activation(name: Option<&str>) -> Result<Activation> {
    match name {
        None | Some("gelu") => Ok(Activation::Gelu),
        Some("gelu_new" | "gelu_fast" | "gelu_pytorch_tanh") => Ok(Activation::TanhGelu),
        Some("relu") => Ok(Activation::Relu),
        Some("silu" | "swish") => Ok(Activation::Silu),
        Some(other) => Err(unsupported(format!("the activation {other:?}"))),
    }
}

impl Config {
    pub fn new(json: &Value) -> Result<Self> {
        let malformed = |cause| Error::input(format!("its config.json cannot be read ({cause})"));
        let (family, architecture, common) = match Typed::deserialize(json).map_err(malformed)? {
            Typed::Bert(common) => (Family::Bert, "BERT", common),
            Typed::Distilbert(common) => (Family::DistilBert, "DistilBERT", common),
            Typed::Roberta(common) => (Family::Roberta, "RoBERTa", common),
            Typed::XlmRoberta(common) => (Family::Roberta, "XLM-R", common),
            Typed::Mpnet(common) => (Family::Mpnet, "MPNet", common),
            Typed::Modernbert { common, own } => (Family::ModernBert(own), "ModernBERT", common),
            Typed::Other => {
                let known = "BERT, DistilBERT, RoBERTa, XLM-R, MPNet and ModernBERT";
                return Err(unsupported(format!("the architecture {}, only {known}", json["model_type"])));
            }
        };
        let positions = common.position_embedding_type.as_deref().unwrap_or("absolute");
        if !matches!(family, Family::ModernBert(_)) && positions != "absolute" {
            return Err(unsupported(format!("{architecture} with positions of the type {positions:?}")));
        } else if common.is_decoder == Some(true) || common.auto_map.contains_key("AutoModel") {
            return Err(unsupported(format!("{architecture} as a decoder, or with code of its own")));
        } else if common.quantization_config.is_some() {
            return Err(unsupported("a quantised model"));
        }
        let (activation_name, epsilon, inner) = match &family {
            Family::ModernBert(own) => (&own.hidden_activation, own.norm_eps.unwrap_or(1e-5), common.intermediate_size),
            Family::DistilBert => (&common.activation, 1e-12, common.hidden_dim),
            _ => (&common.hidden_act, common.layer_norm_eps.unwrap_or(1e-12), common.intermediate_size),
        };
        let padding = match family {
            Family::Roberta => Some(common.pad_token_id.unwrap_or(1)),
            Family::Mpnet => Some(1),
            _ => None,
        };
        let width = size("hidden_size", common.hidden_size.or(common.dim), limits::DIMENSIONS)?;
        let heads = size("num_attention_heads", common.num_attention_heads.or(common.n_heads), width)?;
        if !width.is_multiple_of(heads) {
            let problem = format!("its config.json has {heads} heads, which do not divide its width of {width}");
            return Err(Error::input(problem));
        }
        let positions = size("max_position_embeddings", common.max_position_embeddings, MOST_POSITIONS)?;
        Ok(Self {
            architecture,
            width,
            heads,
            layers: size("num_hidden_layers", common.num_hidden_layers.or(common.n_layers), MOST_LAYERS)?,
            inner: size(family.inner_key(), inner, MOST_INNER)?,
            activation: activation(activation_name.as_deref())?,
            epsilon,
            padding,
            longest: positions.saturating_sub(padding.map_or(0, |token| token as usize + 1)),
            family,
        })
    }

    /// About how many multiplications a token takes.
    pub fn work(&self) -> u64 {
        self.layers as u64 * self.width as u64 * (4 * self.width + 2 * self.inner) as u64
    }
}

impl Family {
    /// What its `config.json` calls the width of the feed-forward layers.
    pub(super) fn inner_key(&self) -> &'static str {
        if matches!(self, Self::DistilBert) { "hidden_dim" } else { "intermediate_size" }
    }
}
