//! One shard, as it will stand in an output file.

use std::io::Write;

use arrow_array::RecordBatch;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::sink::Sink;
use crate::formats::{Format, csv, dense, json_lines, parquet, text, word2vec};
use crate::{Error, Layout, Object, Place, Result, Rows, Store};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    /// Both formats allow members end to end, so each part is compressed on its own.
    pub(super) fn apply(self, bytes: Vec<u8>) -> Result<Bytes> {
        Ok(Bytes::from(match self {
            Self::None => bytes,
            Self::Zstd => zstd::bulk::compress(&bytes, 0)?,
            Self::Gzip => {
                let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(2));
                member.write_all(&bytes)?;
                member.finish()?
            }
        }))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Content {
    Rows(Format),
    /// A token on each line, beside a bare matrix.
    Vocabulary,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Encoder {
    pub(super) content: Content,
    pub(super) layout: Layout,
    pub(super) compression: Compression,
    /// Whether a text file may have blanks in its tokens, as its source did.
    pub(super) allow_blanks: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Part {
    Bytes(Bytes),
    /// In scratch, where a worker left it. An Arrow or Parquet part is a whole file.
    Stored(Object),
    #[serde(skip)]
    Batch(RecordBatch),
}

impl Encoder {
    /// Whether the vectors go into it, and so must be erased first.
    pub fn has_vectors(&self) -> bool {
        self.content != Content::Vocabulary
    }

    pub fn encode(&self, store: &Store, rows: &Rows) -> Result<Part> {
        self.check(rows)?;
        let mut out = Vec::new();
        match &self.content {
            Content::Vocabulary => {
                (0..rows.len()).filter_map(|index| rows.token(index)).try_for_each(|token| writeln!(out, "{token}"))?
            }
            Content::Rows(Format::Text { separator, .. }) => text::encode(rows, *separator, &mut out),
            Content::Rows(Format::Word2vecBinary) => word2vec::encode(rows, &mut out),
            Content::Rows(Format::Csv(dialect)) => csv::encode(rows, &self.layout, dialect, &mut out)?,
            Content::Rows(Format::JsonLines) => json_lines::encode(rows, &self.layout, &mut out)?,
            Content::Rows(Format::Npy | Format::Safetensors) => dense::encode(rows, self.layout.number, &mut out),
            Content::Rows(Format::Parquet(codec)) => {
                out = parquet::encode(&self.layout.join(rows)?, &self.layout.vector, *codec)?
            }
            Content::Rows(Format::Arrow { .. }) => {
                let batch = Part::Batch(self.layout.join(rows)?);
                if !store.shared {
                    return Ok(batch);
                }
                let mut sink = Sink::new(self, store.create_scratch()?)?;
                sink.append(store, batch)?;
                return Ok(Part::Stored(sink.finish()?.finish()?));
            }
        }
        let bytes = self.compression.apply(out)?;
        Ok(if store.shared { Part::Stored(store.put_scratch(&bytes)?) } else { Part::Bytes(bytes) })
    }

    /// Refuses a row that would not read back as it is.
    fn check(&self, rows: &Rows) -> Result<()> {
        let blame = |index: usize, error| rows.blame(index, error).at(Place::Row(rows.number(index) + 1));
        if let Some(index) = rows.rounded(self.layout.number).first_not_finite() {
            let problem = format!("a new value is too large for {}", self.layout.number.name());
            return Err(blame(index, Error::input(problem).fix("convert the source to a wider type first")));
        }
        let holds = |token: Option<&str>| match (&self.content, token) {
            (Content::Rows(Format::Text { .. }), Some(token)) => {
                text::holds(token)
                    && token.len() <= crate::limits::TOKEN_BYTES
                    && (self.allow_blanks || !(token.is_empty() || token.contains(' ')))
            }
            (Content::Rows(Format::Word2vecBinary), Some(token)) => {
                word2vec::holds(token) && token.len() <= crate::limits::TOKEN_BYTES
            }
            (Content::Rows(format), None) if format.is_word_vectors() => !self.layout.has_tokens(),
            (Content::Vocabulary, token) => token
                .is_some_and(|token| !token.contains('\n') && !token.ends_with('\r') && !token.starts_with('\u{feff}')),
            _ => true,
        };
        let Some(index) = (0..rows.len()).find(|&index| !holds(rows.token(index))) else { return Ok(()) };
        let format = match &self.content {
            Content::Rows(format) => format.name(),
            Content::Vocabulary => "a vocabulary file",
        };
        let what = match rows.token(index) {
            None => "a row without a token",
            Some("") => "an empty token",
            Some(token) if token.len() > crate::limits::TOKEN_BYTES => "so long a token",
            Some(token) if token.contains(['\n', '\r']) => "a token with a line break",
            Some(token) if token.contains(' ') => "a token with a space",
            Some(_) => "a token with a blank or a byte order mark at its edge",
        };
        Err(blame(
            index,
            Error::input(format!("{format} cannot hold {what}")).fix("write .parquet, .arrow or .jsonl instead"),
        ))
    }
}
