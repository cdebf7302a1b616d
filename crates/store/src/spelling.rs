//! How a word is spelled among a vocabulary's tokens.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokenizers::normalizers::{BertNormalizer, ByteLevel};
use tokenizers::{Decoder, NormalizedString, Normalizer, NormalizerWrapper};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use unskew_core::words::Spelling;

use crate::{Error, Result, RowKind};

/// How a vocabulary marks a whole word.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
enum Marker {
    /// Word vectors: every token is a word.
    #[default]
    None,
    /// WordPiece: a word's later pieces carry this prefix.
    Continuation(String),
    /// GPT-2's bytes as letters, where `Ġ` is the space before a word.
    ByteLevel,
    /// SentencePiece's `▁`.
    Metaspace,
    /// The original BPE: a word's last piece carries this suffix.
    Ending(String),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TokenSpelling {
    marker: Marker,
    /// The tokenizer's, as JSON.
    normalizer: Option<String>,
    #[serde(skip)]
    parsed: OnceLock<Option<NormalizerWrapper>>,
}

fn normalized(normalizer: &impl Normalizer, text: &str) -> String {
    let mut text = NormalizedString::from(text);
    normalizer.normalize(&mut text).map(|()| text.get().to_owned()).unwrap_or_default()
}

impl TokenSpelling {
    /// From a bare list of tokens.
    pub(crate) fn guessed(tokens: &[&str]) -> Self {
        Self { marker: guess_marker(tokens), ..Self::default() }
    }

    /// From a `tokenizer.json`.
    pub(crate) fn of_tokenizer(json: &Value, tokens: &[&str]) -> Result<Self> {
        let outer = &json["pre_tokenizer"];
        let steps = outer["pretokenizers"].as_array().map_or(std::slice::from_ref(outer), Vec::as_slice);
        let has = |name: &str| steps.iter().any(|step| step["type"] == name);
        let setting = |name: &str| json["model"][name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let marker = match (setting("end_of_word_suffix"), setting("continuing_subword_prefix")) {
            (Some(suffix), _) => Marker::Ending(suffix),
            (_, Some(prefix)) => Marker::Continuation(prefix),
            _ if has("ByteLevel") => Marker::ByteLevel,
            _ if has("Metaspace") => Marker::Metaspace,
            _ => guess_marker(tokens),
        };
        let mut normalizer = json["normalizer"].clone();
        if normalizer["type"] == "BertNormalizer" {
            // The library wants even those fields that have defaults.
            for field in ["clean_text", "handle_chinese_chars", "lowercase"] {
                normalizer[field] = normalizer[field].as_bool().unwrap_or(true).into();
            }
        }
        let normalizer = (!normalizer.is_null()).then(|| normalizer.to_string());
        // The library panics on a damaged table of characters.
        let parse = || normalizer.as_deref().map(serde_json::from_str).transpose().map_err(Error::corrupt);
        let parsed = crate::contain_panic(Error::corrupt, parse)?;
        Ok(Self { marker, normalizer, parsed: OnceLock::from(parsed) })
    }

    /// The same, behind BERT's lower-casing.
    pub(crate) fn in_lower_case(&self, strip_accents: bool) -> Self {
        let normalizer = serde_json::to_string(&BertNormalizer::new(true, true, Some(strip_accents), true)).ok();
        Self { marker: self.marker.clone(), normalizer, parsed: OnceLock::new() }
    }

    /// Whether the tokens are a tokenizer's pieces, and not all words.
    pub(crate) fn has_pieces(&self) -> bool {
        self.marker != Marker::None
    }

    fn token(&self, word: &str) -> String {
        let normalizer = self.parsed.get_or_init(|| serde_json::from_str(self.normalizer.as_deref()?).ok());
        let word = normalizer.as_ref().map_or_else(|| word.to_owned(), |own| normalized(own, word).trim().to_owned());
        match &self.marker {
            Marker::None | Marker::Continuation(_) => word,
            Marker::ByteLevel => normalized(&ByteLevel::new(), &format!(" {word}")),
            Marker::Metaspace => format!("▁{}", word.trim_start_matches('▁')),
            Marker::Ending(suffix) => format!("{word}{suffix}"),
        }
    }

    pub(crate) fn kind(&self, token: &str) -> RowKind {
        let is_letter = |letter: char| letter.is_alphabetic() || is_combining_mark(letter);
        let is_word = |word: String| word.chars().count() > 1 && word.chars().all(is_letter);
        if self.has_pieces() && is_reserved(token) {
            RowKind::Frozen
        } else if !self.has_pieces() || self.word(token).is_some_and(is_word) {
            RowKind::Word
        } else {
            RowKind::Piece
        }
    }
}

/// `[CLS]`, `[unused7]`, `<pad>`, `<|endoftext|>` and their like. SentencePiece's `<0x41>` is an ordinary byte.
fn is_reserved(token: &str) -> bool {
    let inside = |open, close| token.strip_prefix(open)?.strip_suffix(close);
    let is_name = |name: &str| name.contains(|letter: char| letter.is_ascii_alphabetic()) && !name.starts_with("0x");
    inside('[', ']').or_else(|| inside('<', '>')).is_some_and(is_name) || token.starts_with("madeupword")
}

fn guess_marker(tokens: &[&str]) -> Marker {
    let is_common = |test: &dyn Fn(&str) -> bool| 10 * tokens.iter().filter(|token| test(token)).count() > tokens.len();
    if tokens.contains(&"[UNK]") && tokens.iter().any(|token| token.starts_with("##")) {
        Marker::Continuation("##".to_owned())
    } else if is_common(&|token| token.starts_with('Ġ')) {
        Marker::ByteLevel
    } else if is_common(&|token| token.starts_with('▁')) {
        Marker::Metaspace
    } else if is_common(&|token| token.ends_with("</w>")) {
        Marker::Ending("</w>".to_owned())
    } else {
        Marker::None
    }
}

impl Spelling for TokenSpelling {
    /// The tokens that could be this word, best first.
    fn candidates(&self, word: &str) -> Vec<String> {
        let lower = word.to_lowercase();
        let mut candidates = Vec::new();
        let composed = (!word.is_ascii()).then(|| word.nfc().collect());
        let lowered = (lower != word).then(|| [self.token(&lower), lower.clone()]).into_iter().flatten();
        let straight = word.contains('’').then(|| [word, &lower].map(|word| self.token(&word.replace('’', "'"))));
        let spellings = [self.token(word), word.to_owned()].into_iter().chain(composed).chain(lowered);
        for candidate in spellings.chain(straight.into_iter().flatten()) {
            if !candidates.contains(&candidate) {
                candidates.push(candidate);
            }
        }
        candidates
    }

    /// The word that a token stands for, if it starts one.
    fn word(&self, token: &str) -> Option<String> {
        match &self.marker {
            Marker::None => Some(token.to_owned()),
            Marker::Continuation(prefix) => (!token.starts_with(prefix)).then(|| token.to_owned()),
            Marker::ByteLevel => {
                let word = tokenizers::decoders::byte_level::ByteLevel::default()
                    .decode(vec![token.strip_prefix('Ġ')?.to_owned()]);
                word.ok().filter(|word| !word.contains(char::REPLACEMENT_CHARACTER))
            }
            Marker::Metaspace => token.strip_prefix('▁').map(str::to_owned),
            Marker::Ending(suffix) => token.strip_suffix(suffix).map(str::to_owned),
        }
    }
}
