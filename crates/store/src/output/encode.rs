//! One shard, as it will stand in an output file.

use std::{borrow::Cow, io::Write};

use arrow_array::RecordBatch;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::compression::Compression;
use crate::format::parquet::{self, Codec};
use crate::format::{Format, arrow, csv, dense, json_lines, text, word2vec};
use crate::limits::TOKEN_BYTES;
use crate::{DecodedRows, Error, Layout, Object, Place, Result, Store, raw};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Content {
    /// New vectors for the Parquet file that the rows are from.
    Pages(Codec),
    Rows(Format),
    /// A token on each line, beside a bare matrix.
    Vocabulary,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RowEncoder {
    pub(super) content: Content,
    pub(super) source: Layout,
    /// The output's.
    pub(super) layout: Layout,
    /// Whether rows keep the types and notes of their own part, and not those common to all.
    pub(super) keeps_parts: bool,
    pub(super) compression: Compression,
    /// Whether a text file may have blanks in its tokens, as its source did.
    pub(super) allow_blanks: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum EncodedShard {
    Bytes(Bytes),
    /// In scratch, where a worker left it. An Arrow part is a whole file, and so is one of new Parquet.
    Stored(Object),
    #[serde(skip)]
    Batch(RecordBatch),
}

impl RowEncoder {
    /// Whether the vectors go into it, and so must be erased first.
    pub fn has_vectors(&self) -> bool {
        self.content != Content::Vocabulary
    }

    pub fn encode(&self, store: &Store, rows: &DecodedRows) -> Result<EncodedShard> {
        self.check(rows)?;
        let own = self.source.of(rows);
        // Partition columns are the last of the rows' others, so a layout without them leaves them unwritten.
        let own = if self.keeps_parts { own.without_partition_columns() } else { Cow::Borrowed(own.as_ref()) };
        let mut out = Vec::new();
        match &self.content {
            Content::Pages(codec) => out = parquet::rewrite::encode(store, rows, &own, *codec)?,
            Content::Vocabulary => {
                // A text only names its row here, so it can do without its line breaks.
                let breaks: &[char] = if self.layout.words { &[] } else { &['\r', '\n'] };
                let mut tokens = (0..rows.len()).filter_map(|index| rows.token(index));
                tokens.try_for_each(|token| writeln!(out, "{}", token.replace(breaks, " ")))?
            }
            Content::Rows(Format::Text { separator, .. }) => text::encode(rows, *separator, &mut out),
            Content::Rows(Format::Word2vecBinary) => word2vec::encode(rows, &mut out),
            Content::Rows(Format::Csv(dialect)) => {
                csv::encode(rows, &own.other_fields(), &self.layout, dialect, &mut out)?
            }
            Content::Rows(Format::JsonLines) => json_lines::encode(rows, &own.other_fields(), &self.layout, &mut out)?,
            Content::Rows(Format::Npy | Format::Safetensors) => dense::encode(rows, self.layout.number, &mut out),
            Content::Rows(Format::Parquet(codec)) => {
                out = parquet::encode(&self.batch(rows, &own)?, &self.layout.vector_roots(), *codec)?
            }
            Content::Rows(Format::Arrow { .. }) => return Ok(EncodedShard::Batch(self.batch(rows, &own)?)),
        }
        self.compression.apply(out).map(EncodedShard::Bytes)
    }

    /// The part in scratch, for another process to join.
    pub fn stored(&self, store: &Store, part: EncodedShard) -> Result<EncodedShard> {
        let stream = self.content == Content::Rows(Format::Arrow { stream: true });
        Ok(EncodedShard::Stored(match part {
            EncodedShard::Stored(object) => object,
            EncodedShard::Bytes(bytes) => store.put_scratch(&bytes)?,
            EncodedShard::Batch(batch) => {
                arrow::ArrowJoiner::starting_with(store.create_scratch()?, stream, &batch)?.finish()?.finish()?
            }
        }))
    }

    fn batch(&self, rows: &DecodedRows, own: &Layout) -> Result<RecordBatch> {
        if self.keeps_parts {
            return own.join(rows);
        }
        let columns = own.other_fields().into_iter().zip(&rows.others).zip(self.layout.other_fields());
        let others = columns.map(|((field, column), typed)| raw::typed_column(field, column, typed));
        self.layout.join(&DecodedRows { others: others.collect::<Result<_>>()?, ..rows.clone() })
    }

    /// Refuses a row that would not read back as it is.
    fn check(&self, rows: &DecodedRows) -> Result<()> {
        let blame = |index: usize, error| rows.blame(index, error).at(Place::Row(rows.number(index) + 1));
        if let Some(index) = rows.rounded(self.layout.number).first_not_finite() {
            let problem = format!("a new value is too large for {}", self.layout.number.name());
            return Err(blame(index, Error::input(problem).fix("convert the source to a wider type first")));
        }
        let holds = |token: Option<&str>| match (&self.content, token) {
            (Content::Rows(format), Some(token)) if format.is_word_vectors() && token.len() > TOKEN_BYTES => false,
            (Content::Rows(Format::Text { .. }), Some(token)) => {
                text::holds(token) && (self.allow_blanks || !(token.is_empty() || token.contains(' ')))
            }
            (Content::Rows(Format::Word2vecBinary), Some(token)) => word2vec::holds(token),
            (Content::Rows(format), None) if format.is_word_vectors() => !self.layout.has_tokens(),
            (Content::Vocabulary, Some(_)) if !self.layout.words => true,
            (Content::Vocabulary, token) => token
                .is_some_and(|token| !token.contains('\n') && !token.ends_with('\r') && !token.starts_with('\u{feff}')),
            _ => true,
        };
        let Some(index) = (0..rows.len()).find(|&index| !holds(rows.token(index))) else { return Ok(()) };
        let format = match &self.content {
            Content::Rows(format) => format.name(),
            _ => "a vocabulary file",
        };
        let what = match rows.token(index) {
            None => "a row without a token",
            Some("") => "an empty token",
            Some(token) if token.len() > TOKEN_BYTES => "so long a token",
            Some(token) if token.contains(['\n', '\r']) => "a token with a line break",
            Some(token) if token.contains(' ') => "a token with a space",
            Some(_) => "a token with a blank or a byte order mark at its edge",
        };
        let problem = format!("{format} cannot hold {what}");
        Err(blame(index, Error::input(problem).fix("write .parquet, .arrow or .jsonl instead")))
    }
}
