//! From a vector for each token to one for the text.

use serde::Deserialize;
use serde_json::{Map, Value};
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

#[derive(Deserialize)]
#[serde(untagged)]
enum ModeNames {
    One(String),
    Several(Vec<String>),
}

/// A Pooling module's `config.json`, in the older or the newer form.
#[derive(Deserialize)]
pub struct PoolingConfig {
    embedding_dimension: Option<usize>,
    word_embedding_dimension: Option<usize>,
    pooling_mode: Option<ModeNames>,
    include_prompt: Option<bool>,
    #[serde(flatten)]
    switches: Map<String, Value>,
}

impl PoolingConfig {
    /// The length of a token's vector.
    pub fn width(&self) -> Option<usize> {
        self.embedding_dimension.or(self.word_embedding_dimension)
    }
}

pub struct Pooling {
    modes: Vec<Mode>,
    pub includes_prompt: bool,
}

impl Pooling {
    /// With no mode, it is the mean.
    pub fn new(config: &PoolingConfig) -> Result<Self> {
        let named = |name: &String| {
            let found = MODES.iter().find(|(_, own, _)| name == own);
            found.map(|&(mode, ..)| mode).ok_or_else(|| Error::input(format!("the pooling mode {name:?} is not known")))
        };
        let is_on = |switch: &str| config.switches.get(switch).is_some_and(|value| value == true);
        let mut modes: Vec<Mode> = match &config.pooling_mode {
            None => MODES.iter().filter(|(.., switch)| is_on(switch)).map(|&(mode, ..)| mode).collect(),
            Some(ModeNames::Several(names)) => names.iter().take(MODES.len()).map(named).collect::<Result<_>>()?,
            Some(ModeNames::One(name)) => vec![named(name)?],
        };
        if modes.is_empty() {
            modes.push(Mode::Mean);
        }
        Ok(Self { modes, includes_prompt: config.include_prompt != Some(false) })
    }

    /// What sentence-transformers gives a model without modules.
    pub fn usual(is_causal: bool) -> Self {
        Self { modes: vec![if is_causal { Mode::Last } else { Mode::Mean }], includes_prompt: true }
    }

    /// Its settings in the form that all versions read. `None` if that form cannot give the order of its modes.
    pub fn old_config(&self, width: usize) -> Option<Value> {
        let mut config = Map::from_iter([("word_embedding_dimension".to_owned(), width.into())]);
        config.extend(MODES.map(|(mode, _, switch)| (switch.to_owned(), self.modes.contains(&mode).into())));
        config.insert("include_prompt".to_owned(), self.includes_prompt.into());
        let in_old_order = MODES.iter().map(|(mode, ..)| mode).filter(|mode| self.modes.contains(mode));
        in_old_order.eq(&self.modes).then_some(config.into())
    }

    /// Whether it is one weighted mean of the tokens, with weights that add up to 1.
    pub fn is_average(&self) -> bool {
        matches!(self.modes[..], [Mode::First | Mode::Mean | Mode::WeightedMean | Mode::Last])
    }

    /// `mean` or `cls`, if it is just one of those.
    pub fn plain_name(&self) -> Option<&'static str> {
        let plain = MODES.iter().filter(|(mode, ..)| matches!(mode, Mode::First | Mode::Mean));
        plain.into_iter().find(|(mode, ..)| self.modes == [*mode]).map(|&(_, name, _)| name)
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
