//! Reads `tokenizer.json` as transformers does, with the model's settings laid over it.

use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tokenizers::{
    DecoderWrapper, Encoding, ModelWrapper, PostProcessorWrapper, PreTokenizerWrapper, Token, TokenizerImpl,
    TruncationDirection,
};
use unskew_store::{Error, Result, Store, contain_panic, limits};

use crate::Folder;
use crate::folder::inside;
use crate::normalizer::{BoundedNormalizer, within_limit};
use crate::settings::Settings;

pub type Tokenizer =
    TokenizerImpl<ModelWrapper, BoundedNormalizer, PreTokenizerWrapper, PostProcessorWrapper, DecoderWrapper>;

pub const FILE: &str = "tokenizer.json";
/// Of a pre-tokenizer's steps that can each double a text, or more. Real tokenizers have one.
const MOST_LENGTHENING_STEPS: usize = 2;
/// These classes take `tokenizer.json` as it is.
const GENERIC_CLASSES: [&str; 2] = ["PreTrainedTokenizerFast", "TokenizersBackend"];

pub fn untokenised(cause: tokenizers::Error) -> Error {
    Error::input(format!("the model's tokenizer fails on a text ({cause})"))
}

/// A text's own tokens, without the special ones.
pub fn encode(tokenizer: &Tokenizer, text: &str) -> Result<Encoding> {
    within_limit(|| tokenizer.encode_fast(text, false)).map_err(untokenised)
}

fn lengthening_steps(pre_tokenizer: &PreTokenizerWrapper) -> usize {
    match pre_tokenizer {
        PreTokenizerWrapper::Sequence(steps) => steps.as_ref().iter().map(lengthening_steps).sum(),
        PreTokenizerWrapper::ByteLevel(_) | PreTokenizerWrapper::Metaspace(_) => 1,
        _ => 0,
    }
}

fn has_lowercase(normalizer: &Value) -> bool {
    normalizer["type"] == "Lowercase"
        || normalizer["lowercase"] == true
        || normalizer["normalizers"].as_array().is_some_and(|steps| steps.iter().any(has_lowercase))
}

/// The text of the file, with the normaliser and the pre-tokenizer that the settings ask for.
fn configured(text: &str, settings: &Settings) -> serde_json::Result<String> {
    // The vocabulary is large, and is not parsed here.
    let mut parts: BTreeMap<&str, Box<RawValue>> = serde_json::from_str(text)?;
    let part = |name| parts.get(name).map_or(Ok(Value::Null), |part| serde_json::from_str(part.get()));
    let (mut normalizer, mut pre_tokenizer) = (part("normalizer")?, part("pre_tokenizer")?);
    let config = &settings.tokenizer;
    let is_generic = config.tokenizer_class.as_deref().is_some_and(|class| GENERIC_CLASSES.contains(&class));
    let set = |step: &mut Value, kind: &str, key: &str, value: Option<bool>| {
        if let Some(value) = value.filter(|_| step["type"] == kind && !is_generic) {
            step[key] = value.into();
        }
    };
    set(&mut normalizer, "BertNormalizer", "lowercase", config.do_lower_case);
    set(&mut normalizer, "BertNormalizer", "strip_accents", config.strip_accents);
    set(&mut normalizer, "BertNormalizer", "handle_chinese_chars", config.tokenize_chinese_chars);
    set(&mut pre_tokenizer, "ByteLevel", "add_prefix_space", config.add_prefix_space);
    if settings.is_lower_case() && !has_lowercase(&normalizer) {
        let steps = [json!({"type": "Lowercase"}), normalizer].into_iter().filter(|step| !step.is_null());
        normalizer = json!({"type": "Sequence", "normalizers": steps.collect::<Vec<_>>()});
    }
    parts.extend([("normalizer", to_raw_value(&normalizer)?), ("pre_tokenizer", to_raw_value(&pre_tokenizer)?)]);
    serde_json::to_string(&parts)
}

/// Refuses a tokenizer whose steps after the normaliser could multiply a text's length.
fn parse(text: &str, settings: &Settings) -> tokenizers::Result<(Tokenizer, bool)> {
    let mut tokenizer: Tokenizer = configured(text, settings)?.parse()?;
    let keeps_end = match settings.tokenizer.truncation_side.as_deref() {
        Some(side) => side == "left",
        None => tokenizer.get_truncation().is_some_and(|own| own.direction == TruncationDirection::Left),
    };
    tokenizer.with_padding(None).with_truncation(None)?;
    tokenizer.set_encode_special_tokens(settings.tokenizer.split_special_tokens == Some(true));
    if tokenizer.get_pre_tokenizer().map_or(0, lengthening_steps) > MOST_LENGTHENING_STEPS {
        let limit = MOST_LENGTHENING_STEPS;
        return Err(format!("its pre-tokenizer is over the limit of {limit} ByteLevel or Metaspace steps").into());
    }
    let one_token = Encoding::from_tokens(vec![Token::new(0, String::new(), (0, 0))], 0);
    if tokenizer.post_process(one_token, None, false)?.len() > 1 {
        return Err("its post-processor repeats the text".into());
    }
    Ok((tokenizer, keeps_end))
}

/// The tokenizer, and whether it keeps the end of a text that is too long.
pub fn load(store: &Store, folder: &Folder, settings: &Settings) -> Result<(Tokenizer, bool)> {
    let name = inside(&settings.home, FILE);
    let text = folder.text_within(store, &name, limits::TOKENIZER_BYTES)?.ok_or_else(|| lacking(folder))?;
    // The library panics on a damaged table of characters.
    contain_panic(Error::input, || parse(&text, settings).map_err(|cause| folder.malformed(&name, cause)))
}

pub fn lacking(folder: &Folder) -> Error {
    folder.lacks(FILE).fix("save its fast tokenizer into the folder")
}
