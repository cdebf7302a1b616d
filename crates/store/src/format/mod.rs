//! One module for each file format. A reader turns a file into a [`FileTable`], and knows nothing of datasets or sources.

pub mod arrow;
mod columns;
pub mod csv;
mod decode;
pub mod dense;
pub mod detect;
mod inner;
pub mod json_lines;
pub mod lines;
pub mod model;
pub mod npy;
pub mod open;
pub mod parquet;
pub mod spill;
pub mod text;
pub mod word2vec;

use serde::{Deserialize, Serialize};
use unskew_core::message::Message;

use crate::{Layout, Number, Object, rows::RowOrigin, spelling::TokenSpelling};

/// A file format, with what it takes to write a file like the one that was read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Format {
    /// GloVe, or with a header word2vec and fastText.
    Text {
        header: bool,
        separator: u8,
    },
    Word2vecBinary,
    Csv(csv::Dialect),
    JsonLines,
    Npy,
    Safetensors,
    Arrow {
        stream: bool,
    },
    Parquet(parquet::Codec),
}

impl Format {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Text { header: false, .. } => "GloVe text",
            Self::Text { header: true, .. } => "word2vec text",
            Self::Word2vecBinary => "word2vec binary",
            Self::Csv(dialect) if dialect.delimiter == b'\t' => "TSV",
            Self::Csv(_) => "CSV",
            Self::JsonLines => "JSON Lines",
            Self::Npy => "NumPy",
            Self::Safetensors => "safetensors",
            Self::Arrow { stream: false } => "Arrow IPC file",
            Self::Arrow { stream: true } => "Arrow IPC stream",
            Self::Parquet(_) => "Parquet",
        }
    }

    /// Whether it holds a token and a vector, and nothing else.
    pub(crate) fn is_word_vectors(&self) -> bool {
        matches!(self, Self::Text { .. } | Self::Word2vecBinary)
    }

    /// Whether its columns have types.
    pub(crate) fn is_typed(&self) -> bool {
        matches!(self, Self::Arrow { .. } | Self::Parquet(_))
    }
}

/// What the user said about how to read a source.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Options {
    pub token_column: Option<String>,
    pub vector_column: Option<String>,
    /// Columns that have another use, and so are neither the token nor part of the vector.
    pub reserved: Vec<String>,
    pub vocab: Option<Object>,
    pub encoding: Option<String>,
    pub shard_rows: Option<usize>,
    /// Whether a cell of CSV keeps an apostrophe that stands before a formula.
    pub verbatim: bool,
}

/// How a reader goes about one file.
#[derive(Debug, Clone, Copy)]
pub struct OpenRequest<'a> {
    pub options: &'a Options,
    /// Whether a column that the options name may be absent, since they were meant for another table.
    pub is_lenient: bool,
}

/// Where some consecutive rows lie.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Extent {
    Text(lines::Lines),
    Arrow(arrow::Slices),
    Parquet(parquet::RowGroups),
    Dense(dense::Slab),
    /// In scratch: the other columns, then the vector.
    Spilled {
        object: Object,
        rows: u64,
        origin: Option<RowOrigin>,
    },
}

/// One file, ready to be read an extent at a time.
pub struct FileTable {
    pub format: Format,
    pub layout: Layout,
    pub extents: Vec<Extent>,
    pub warnings: Vec<Message>,
    /// The row count in a word2vec header.
    pub claimed_rows: Option<u64>,
    pub spelling: TokenSpelling,
    pub model: Option<model::ModelFiles>,
    /// The tokenizer file that named the rows.
    pub tokenizer: Option<Object>,
    pub parquet: Option<parquet::Types>,
}

impl FileTable {
    fn new(format: Format, layout: Layout, extents: Vec<Extent>, warnings: Vec<Message>) -> Self {
        let spelling = TokenSpelling::default();
        Self {
            format,
            layout,
            extents,
            warnings,
            claimed_rows: None,
            spelling,
            model: None,
            tokenizer: None,
            parquet: None,
        }
    }

    /// A table without rows. Spark writes such parts.
    pub fn empty(format: Format) -> Self {
        Self::new(format, Layout::of_words(1, Number::F32), Vec::new(), Vec::new())
    }
}
