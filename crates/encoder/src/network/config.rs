//! A transformer's `config.json`.

use serde_json::Value;
use unskew_math::transformer::Activation;
use unskew_store::{Error, Result, limits};

const MOST_LAYERS: usize = 256;
const MOST_POSITIONS: usize = 1 << 17;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Bert,
    DistilBert,
    Roberta,
    Mpnet,
    ModernBert,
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
    pub(super) json: Value,
}

/// For a model that is sound, and that we do not implement.
pub fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::input(format!("unskew cannot run {what}")).fix(
        "embed your texts with sentence-transformers, debias those vectors, and put the eraser in the model with `unskew fold`",
    )
}

impl Config {
    pub fn new(json: Value) -> Result<Self> {
        let (family, architecture) = match json["model_type"].as_str().unwrap_or_default() {
            "bert" => (Family::Bert, "BERT"),
            "distilbert" => (Family::DistilBert, "DistilBERT"),
            "roberta" => (Family::Roberta, "RoBERTa"),
            "xlm-roberta" | "camembert" => (Family::Roberta, "XLM-R"),
            "mpnet" => (Family::Mpnet, "MPNet"),
            "modernbert" => (Family::ModernBert, "ModernBERT"),
            other => {
                let known = "BERT, DistilBERT, RoBERTa, XLM-R, MPNet and ModernBERT";
                return Err(unsupported(format!("the architecture {other:?}, only {known}")));
            }
        };
        let kind = json["position_embedding_type"].as_str().unwrap_or("absolute");
        if family != Family::ModernBert && kind != "absolute" {
            return Err(unsupported(format!("{architecture} with positions of the type {kind:?}")));
        } else if json["is_decoder"] == true || !json["auto_map"]["AutoModel"].is_null() {
            return Err(unsupported(format!("{architecture} as a decoder, or with code of its own")));
        }
        let setting = |names: &[&str]| names.iter().map(|name| &json[name]).find(|value| !value.is_null());
        let size = |names: &[&str], most: usize| {
            let size = setting(names).and_then(Value::as_u64).filter(|size| (1..=most as u64).contains(size));
            size.map(|size| size as usize)
                .ok_or_else(|| Error::input(format!("its config.json needs a {} from 1 to {most}", names[0])))
        };
        let activation = match setting(&["hidden_activation", "hidden_act", "activation"]).and_then(Value::as_str) {
            None | Some("gelu") => Activation::Gelu,
            Some("gelu_new" | "gelu_fast" | "gelu_pytorch_tanh") => Activation::TanhGelu,
            Some("relu") => Activation::Relu,
            Some("silu" | "swish") => Activation::Silu,
            Some(other) => return Err(unsupported(format!("the activation {other:?}"))),
        };
        let epsilon = match family {
            Family::ModernBert => json["norm_eps"].as_f64().unwrap_or(1e-5),
            Family::DistilBert => 1e-12,
            _ => json["layer_norm_eps"].as_f64().unwrap_or(1e-12),
        };
        let padding = match family {
            Family::Roberta => Some(json["pad_token_id"].as_u64().map_or(1, |token| token as u32)),
            Family::Mpnet => Some(1),
            _ => None,
        };
        let width = size(&["hidden_size", "dim"], limits::DIMENSIONS)?;
        let heads = size(&["num_attention_heads", "n_heads"], width)?;
        if !width.is_multiple_of(heads) {
            let problem = format!("its config.json has {heads} heads, which do not divide its width of {width}");
            return Err(Error::input(problem));
        }
        let first_position = padding.map_or(0, |token| token as usize + 1);
        Ok(Self {
            family,
            architecture,
            width,
            heads,
            layers: size(&["num_hidden_layers", "n_layers"], MOST_LAYERS)?,
            inner: size(&["intermediate_size", "hidden_dim"], 4 * limits::DIMENSIONS)?,
            activation,
            epsilon: epsilon as f32,
            padding,
            longest: size(&["max_position_embeddings"], MOST_POSITIONS)?.saturating_sub(first_position),
            json,
        })
    }

    /// About how many multiplications a token takes.
    pub fn work(&self) -> u64 {
        self.layers as u64 * self.width as u64 * (4 * self.width + 2 * self.inner) as u64
    }
}
