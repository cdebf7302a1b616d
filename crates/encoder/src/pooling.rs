//! From a vector for each token to one for the text.

use serde_json::{Value, json};
use unskew_math::vector::{cast, wide_add_scaled};
use unskew_store::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    First,
    Max,
    Mean,
    MeanByRoot,
    WeightedMean,
    Last,
}

/// Each with its name, and its switch in the older form of the settings, whose order this is.
const MODES: [(Mode, &str, &str); 6] = [
    (Mode::First, "cls", "pooling_mode_cls_token"),
    (Mode::Max, "max", "pooling_mode_max_tokens"),
    (Mode::Mean, "mean", "pooling_mode_mean_tokens"),
    (Mode::MeanByRoot, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"),
    (Mode::WeightedMean, "weightedmean", "pooling_mode_weightedmean_tokens"),
    (Mode::Last, "lasttoken", "pooling_mode_lasttoken"),
];

pub struct Pooling {
    modes: Vec<Mode>,
    pub includes_prompt: bool,
}

impl Pooling {
    /// From a Pooling module's settings. With none, it is the mean.
    pub fn new(config: &Value) -> Result<Self> {
        let named = |name: &Value| {
            let found = MODES.iter().find(|(_, own, _)| name == own);
            found.map(|&(mode, ..)| mode).ok_or_else(|| Error::input(format!("the pooling mode {name} is not known")))
        };
        let mut modes: Vec<Mode> = match &config["pooling_mode"] {
            Value::Null => MODES.iter().filter(|(.., switch)| config[switch] == true).map(|&(mode, ..)| mode).collect(),
            Value::Array(names) => names.iter().take(MODES.len()).map(named).collect::<Result<_>>()?,
            name => vec![named(name)?],
        };
        if modes.is_empty() {
            modes.push(Mode::Mean);
        }
        Ok(Self { modes, includes_prompt: config["include_prompt"] != false })
    }

    /// The settings of what sentence-transformers gives a model without modules, in the form that all versions read.
    pub fn default_config(width: usize, is_causal: bool) -> Value {
        json!({
            "word_embedding_dimension": width,
            "pooling_mode_cls_token": false,
            "pooling_mode_mean_tokens": !is_causal,
            "pooling_mode_lasttoken": is_causal,
        })
    }

    pub fn dim(&self, width: usize) -> usize {
        width.saturating_mul(self.modes.len())
    }

    /// Appends a text's vector. Its first `skipped` tokens do not count, and with no others it is zero.
    pub fn apply(&self, tokens: &[f32], width: usize, skipped: usize, out: &mut Vec<f32>) {
        let rows = tokens.chunks_exact(width).enumerate().skip(skipped);
        let count = rows.len() as f64;
        let positions: f64 = rows.clone().map(|(index, _)| index as f64 + 1.0).sum();
        for mode in &self.modes {
            let mut pooled = vec![0.0; width];
            for (index, row) in rows.clone() {
                match mode {
                    Mode::First | Mode::Max if index == skipped => pooled = cast(row),
                    Mode::First => break,
                    Mode::Last => pooled = cast(row),
                    Mode::Max => {
                        pooled.iter_mut().zip(row).for_each(|(most, &value)| *most = f64::from(value).max(*most))
                    }
                    Mode::Mean => wide_add_scaled(&mut pooled, count.recip(), row),
                    Mode::MeanByRoot => wide_add_scaled(&mut pooled, count.sqrt().recip(), row),
                    Mode::WeightedMean => wide_add_scaled(&mut pooled, (index as f64 + 1.0) / positions, row),
                }
            }
            out.extend(cast::<f64, f32>(&pooled));
        }
    }
}
