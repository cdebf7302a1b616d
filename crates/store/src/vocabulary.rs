//! The tokens of a bare matrix.

use serde_json::Value;
use unskew_core::message::{argument, message};

use crate::{Error, Object, Result, RowKind, Store, sheet, spelling::TokenSpelling};

#[derive(Debug)]
pub(crate) struct Vocabulary {
    /// By row. A gap in the ids is `None`.
    pub entries: Vec<Option<(String, RowKind)>>,
    pub spelling: TokenSpelling,
    /// Whether it is a tokenizer's, and so may be shorter than a padded table.
    pub allows_padding: bool,
    /// The file, if it is JSON.
    pub tokenizer: Option<Object>,
}

impl Vocabulary {
    /// Reads a token on each line, a `tokenizer.json`, or a JSON map or list of tokens, for a matrix of `rows`.
    pub fn read(store: &Store, object: &Object, rows: u64, encoding: Option<&str>) -> Result<Self> {
        // JSON is UTF-8, whatever the user's own files are.
        let is_json = crate::names::has_ending(&object.name(), &["json"]);
        let text = sheet::read_text(store, object, if is_json { None } else { encoding })?;
        match serde_json::from_str(&text) {
            Ok(json @ (Value::Object(_) | Value::Array(_))) => Self::from_json(&json, object, rows),
            Err(error) if is_json => Err(Error::corrupt(error)),
            _ => Ok(Self::from_lines(&text, rows)),
        }
        .map_err(|error| error.about(object.name()))
    }

    fn from_lines(text: &str, rows: u64) -> Self {
        let mut tokens: Vec<&str> = text.lines().collect();
        if tokens.len() as u64 > rows {
            tokens.retain(|token| !token.is_empty());
        }
        // The Embedding Projector's metadata has a header only if it has several columns.
        if rows.checked_add(1) == Some(tokens.len() as u64) && tokens.iter().all(|line| line.contains('\t')) {
            tokens = tokens[1..].iter().filter_map(|line| line.split('\t').next()).collect();
        }
        // Stanford GloVe and word2vec write each word's count after it. In "item 1" and "item 2", that is no count.
        let has_count =
            |line: &&str| line.rsplit_once([' ', '\t']).is_some_and(|(_, count)| count.parse::<u64>().is_ok());
        if tokens.iter().all(has_count) && tokens.windows(2).all(|pair| stem(pair[0]) != stem(pair[1])) {
            tokens = tokens.into_iter().filter_map(stem).collect();
        }
        let spelling = TokenSpelling::guessed(&tokens);
        let entries = tokens.iter().map(|&token| Some((token.to_owned(), spelling.kind(token)))).collect();
        Self { entries, allows_padding: spelling.has_pieces(), spelling, tokenizer: None }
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
        let names: Vec<&str> = tokens.iter().map(|&(_, token)| token).collect();
        let spelling =
            if is_tokenizer { TokenSpelling::of_tokenizer(json, &names)? } else { TokenSpelling::guessed(&names) };
        let mut entries = vec![None; size as usize];
        tokens.iter().for_each(|&(id, token)| entries[id as usize] = Some((token.to_owned(), spelling.kind(token))));
        for id in added.iter().filter(|token| token["special"] == true).filter_map(|token| token["id"].as_u64()) {
            entries[id as usize].iter_mut().for_each(|(_, kind)| *kind = RowKind::Frozen);
        }
        let allows_padding = is_tokenizer || spelling.has_pieces();
        Ok(Self { entries, allows_padding, spelling, tokenizer: Some(object.clone()) })
    }

    /// Takes the letter case from `tokenizer_config.json`, where a bare list of tokens does not say.
    pub fn configure(&mut self, config: &Value) {
        if self.tokenizer.is_none() && config["do_lower_case"] == true {
            self.spelling = self.spelling.in_lower_case(config["strip_accents"] != false);
        }
    }

    /// The error for a matrix of `rows` that this vocabulary does not fit.
    pub fn wrong_size(&self, rows: u64) -> Error {
        Error::input(format!("the vocabulary size is {}, but the matrix has {rows} rows", self.entries.len()))
            .fix(message!["give the vocabulary that was saved with it, as ", argument("vocab")])
    }

    /// A token for each of exactly `rows` rows.
    pub fn into_tokens(self, rows: u64) -> Result<Vec<String>> {
        if self.entries.iter().flatten().count() as u64 != rows {
            return Err(self.wrong_size(rows));
        }
        Ok(self.entries.into_iter().flatten().map(|(token, _)| token).collect())
    }
}

/// A line without its last field.
fn stem(line: &str) -> Option<&str> {
    line.rsplit_once([' ', '\t']).map(|(stem, _)| stem)
}
