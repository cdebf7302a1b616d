//! The tokens of a bare matrix, and how a word is spelled among them.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::formats::Options;
use crate::{Error, Kind, Object, Result, Store, sheet};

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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spelling {
    marker: Marker,
    lower_case: bool,
    strip_accents: bool,
    /// NFKC, which also stands for SentencePiece's own table.
    compatibility: bool,
}

/// The letter that byte-level BPE writes for each byte: printable ones stand for themselves.
static BYTE_LETTERS: LazyLock<Vec<char>> = LazyLock::new(|| {
    let mut stand_ins = '\u{100}'..;
    let letter = |byte| {
        if matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..) { Some(char::from(byte)) } else { stand_ins.next() }
    };
    (0..=u8::MAX).filter_map(letter).collect()
});

impl Spelling {
    /// The tokens that could be this word, best first.
    pub fn candidates(&self, word: &str) -> Vec<String> {
        let lower = word.to_lowercase();
        let mut candidates = Vec::new();
        let composed = (!word.is_ascii()).then(|| word.nfc().collect());
        let lowered = (lower != word).then(|| [self.token(&lower), lower]).into_iter().flatten();
        for candidate in [self.token(word), word.to_owned()].into_iter().chain(composed).chain(lowered) {
            if !candidates.contains(&candidate) {
                candidates.push(candidate);
            }
        }
        candidates
    }

    fn token(&self, word: &str) -> String {
        let mut word = if self.compatibility { word.nfkc().collect() } else { word.to_owned() };
        if self.strip_accents {
            word = word.nfd().filter(|&letter| !is_combining_mark(letter)).collect();
        }
        if self.lower_case {
            word = word.to_lowercase();
        }
        match &self.marker {
            Marker::None | Marker::Continuation(_) => word,
            Marker::ByteLevel => format!(" {word}").bytes().map(|byte| BYTE_LETTERS[usize::from(byte)]).collect(),
            Marker::Metaspace => format!("▁{word}"),
            Marker::Ending(suffix) => format!("{word}{suffix}"),
        }
    }

    /// The word that a token stands for, if it starts one.
    pub fn word(&self, token: &str) -> Option<String> {
        match &self.marker {
            Marker::None => Some(token.to_owned()),
            Marker::Continuation(prefix) => (!token.starts_with(prefix)).then(|| token.to_owned()),
            Marker::ByteLevel => {
                let byte = |letter| BYTE_LETTERS.iter().position(|&own| own == letter).map(|byte| byte as u8);
                String::from_utf8(token.strip_prefix('Ġ')?.chars().map(byte).collect::<Option<_>>()?).ok()
            }
            Marker::Metaspace => token.strip_prefix('▁').map(str::to_owned),
            Marker::Ending(suffix) => token.strip_suffix(suffix).map(str::to_owned),
        }
    }

    fn kind(&self, token: &str) -> Kind {
        let is_letter = |letter: char| letter.is_alphabetic() || is_combining_mark(letter);
        if self.marker != Marker::None && is_reserved(token) {
            Kind::Frozen
        } else if self.marker == Marker::None
            || self.word(token).is_some_and(|word| word.chars().count() > 1 && word.chars().all(is_letter))
        {
            Kind::Word
        } else {
            Kind::Piece
        }
    }
}

/// `[CLS]`, `[unused7]`, `<pad>`, `<|endoftext|>` and their like. SentencePiece's `<0x41>` is an ordinary byte.
fn is_reserved(token: &str) -> bool {
    let inside = |open, close| token.strip_prefix(open)?.strip_suffix(close);
    let is_name = |name: &str| name.contains(|letter: char| letter.is_ascii_alphabetic()) && !name.starts_with("0x");
    inside('[', ']').or_else(|| inside('<', '>')).is_some_and(is_name) || token.starts_with("madeupword")
}

#[derive(Debug)]
pub(crate) struct Vocabulary {
    /// By row. A gap in the ids is `None`.
    pub entries: Vec<Option<(String, Kind)>>,
    pub spelling: Spelling,
    /// Whether it is a tokenizer's, and so may be shorter than a padded table.
    pub is_a_models: bool,
    /// The file, if it is JSON.
    pub tokenizer: Option<Object>,
}

impl Vocabulary {
    /// Reads a token on each line, a `tokenizer.json`, or a JSON map or list of tokens, for a matrix of `rows`.
    pub fn read(store: &Store, object: &Object, rows: u64, options: &Options) -> Result<Self> {
        let text = sheet::read_text(store, object, options.encoding.as_deref())?;
        match serde_json::from_str(&text) {
            Ok(json @ (Value::Object(_) | Value::Array(_))) => Self::from_json(&json, object, rows),
            Err(error) if object.name().ends_with(".json") => Err(Error::corrupt(error)),
            _ => Ok(Self::from_lines(&text, rows)),
        }
        .map_err(|error| error.about(object.name()))
    }

    fn from_lines(text: &str, rows: u64) -> Self {
        let mut tokens: Vec<&str> = text.lines().collect();
        if tokens.len() as u64 > rows {
            tokens.retain(|token| !token.is_empty());
        }
        // Stanford GloVe and word2vec write each word's count after it.
        let uncounted = |line: &&'_ str| {
            line.rsplit_once([' ', '\t'])
                .filter(|(_, count)| count.parse::<u64>().is_ok())
                .map(|(token, _)| token.len())
        };
        if let Some(lengths) = tokens
            .iter()
            .map(uncounted)
            .collect::<Option<Vec<_>>>()
            .filter(|_| !tokens.windows(2).any(|pair| same_stem(pair[0], pair[1])))
        {
            tokens.iter_mut().zip(lengths).for_each(|(token, length)| *token = &token[..length]);
        }
        let spelling = Spelling { marker: guess_marker(&tokens), ..Spelling::default() };
        let entries = tokens.iter().map(|&token| Some((token.to_owned(), spelling.kind(token)))).collect();
        Self { entries, is_a_models: spelling.marker != Marker::None, spelling, tokenizer: None }
    }

    fn from_json(json: &Value, object: &Object, rows: u64) -> Result<Self> {
        let is_tokenizer = json["model"].is_object();
        let mut tokens: Vec<(Option<u64>, Option<&str>)> =
            match if is_tokenizer { &json["model"]["vocab"] } else { json } {
                Value::Object(ids) => ids.iter().map(|(token, id)| (id.as_u64(), Some(token.as_str()))).collect(),
                Value::Array(list) => {
                    (0..).map(Some).zip(list.iter().map(|entry| entry.as_str().or(entry[0].as_str()))).collect()
                }
                _ => vec![(None, None)],
            };
        let added = json["added_tokens"].as_array().map_or(&[][..], Vec::as_slice);
        tokens.extend(added.iter().map(|token| (token["id"].as_u64(), token["content"].as_str())));
        let tokens: Vec<(u64, &str)> = (tokens.into_iter().map(|(id, token)| id.zip(token)).collect::<Option<_>>())
            .ok_or_else(|| Error::input("this JSON is neither a tokenizer nor a map from tokens to row numbers"))?;
        let size = tokens.iter().map(|(id, _)| id.saturating_add(1)).max().unwrap_or(0);
        if size > rows {
            return Err(Error::input(format!("the vocabulary size is {size}, but the matrix has {rows} rows"))
                .fix("give the tokenizer that was saved with it"));
        }
        let guessed = guess_marker(&tokens.iter().map(|&(_, token)| token).collect::<Vec<_>>());
        let spelling = if is_tokenizer {
            tokenizer_spelling(json, guessed)
        } else {
            Spelling { marker: guessed, ..Spelling::default() }
        };
        let mut entries = vec![None; size as usize];
        tokens.iter().for_each(|&(id, token)| entries[id as usize] = Some((token.to_owned(), spelling.kind(token))));
        for id in added.iter().filter(|token| token["special"] == true).filter_map(|token| token["id"].as_u64()) {
            entries[id as usize].iter_mut().for_each(|(_, kind)| *kind = Kind::Frozen);
        }
        Ok(Self {
            entries,
            is_a_models: is_tokenizer || spelling.marker != Marker::None,
            spelling,
            tokenizer: Some(object.clone()),
        })
    }

    /// Takes the letter case from `tokenizer_config.json`, where a bare list of tokens does not say.
    pub fn configure(&mut self, config: &Value) {
        if self.tokenizer.is_none() && config["do_lower_case"] == true {
            (self.spelling.lower_case, self.spelling.strip_accents) = (true, config["strip_accents"] != false);
        }
    }
}

/// Names such as "item 1" and "item 2" end in a number that is not a count.
fn same_stem(a: &str, b: &str) -> bool {
    a.rsplit_once([' ', '\t']).map(|(stem, _)| stem) == b.rsplit_once([' ', '\t']).map(|(stem, _)| stem)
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

/// A tokenizer's steps, out of their sequences.
fn steps<'a>(step: &'a Value, found: &mut Vec<&'a Value>) {
    match step["normalizers"].as_array().or(step["pretokenizers"].as_array()) {
        Some(sequence) => sequence.iter().for_each(|inner| steps(inner, found)),
        None => found.push(step),
    }
}

fn tokenizer_spelling(json: &Value, guessed: Marker) -> Spelling {
    let mut all = Vec::new();
    ["normalizer", "pre_tokenizer"].iter().for_each(|stage| steps(&json[stage], &mut all));
    let has = |name: &str| all.iter().any(|step| step["type"] == name);
    let bert = all.iter().find(|step| step["type"] == "BertNormalizer");
    let setting = |name: &str| json["model"][name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let marker = match (setting("end_of_word_suffix"), setting("continuing_subword_prefix")) {
        (Some(suffix), _) => Marker::Ending(suffix),
        (_, Some(prefix)) => Marker::Continuation(prefix),
        _ if has("ByteLevel") => Marker::ByteLevel,
        _ if has("Metaspace") => Marker::Metaspace,
        _ => guessed,
    };
    let bert_lowers = bert.is_some_and(|step| step["lowercase"] == true);
    Spelling {
        marker,
        lower_case: bert_lowers || has("Lowercase"),
        strip_accents: has("StripAccents")
            || bert.is_some_and(|step| step["strip_accents"].as_bool().unwrap_or(bert_lowers)),
        compatibility: ["NFKC", "NFKD", "Precompiled"].into_iter().any(has),
    }
}
