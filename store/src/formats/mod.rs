//! One module for each file format, and the dispatch between them.

pub(crate) mod arrow;
mod arrow_slice;
mod columns;
mod container;
pub(crate) mod csv;
pub(crate) mod csv_sniff;
pub(crate) mod dense;
pub(crate) mod detect;
pub(crate) mod json_lines;
pub(crate) mod model;
pub(crate) mod npy;
pub(crate) mod numbers;
pub(crate) mod parquet;
pub(crate) mod text;
pub(crate) mod word2vec;

use serde::{Deserialize, Serialize};

pub use self::container::unpack;
use self::detect::Content;
use crate::vocabulary::Spelling;
use crate::{Dataset, Error, Layout, Object, Result, Shard, Store, contain_panic, quoted};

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
}

/// The text encoding that a user named.
pub fn encoding(label: Option<&str>) -> Result<Option<&'static encoding_rs::Encoding>> {
    let find = |label: &str| {
        let known = |label: &str| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        known(label).or_else(|| known(&label.replace('-', ""))).ok_or_else(|| {
            Error::input(format!("the encoding {} is not known", quoted(label))).fix("try windows-1252 or utf-16le")
        })
    };
    label.map(find).transpose()
}

/// Text as UTF-8, from what its byte order mark or the user says that it is.
pub(crate) fn decoded<R: std::io::Read>(bytes: R, label: Option<&str>) -> Result<impl std::io::Read + use<R>> {
    let mut builder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    Ok(builder.encoding(encoding(label)?).bom_override(true).utf8_passthru(true).strip_bom(true).build(bytes))
}

/// One file, ready to be read shard by shard.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Opened {
    pub format: Format,
    pub dataset: Dataset,
    pub warnings: Vec<String>,
    /// The row count in a word2vec header.
    pub claimed_rows: Option<u64>,
    pub spelling: Spelling,
    pub model: Option<model::Model>,
    /// The tokenizer file that named the rows.
    pub(crate) tokenizer: Option<Object>,
}

impl Opened {
    pub(crate) fn new(format: Format, dataset: Dataset, warnings: Vec<String>) -> Self {
        Self {
            format,
            dataset,
            warnings,
            claimed_rows: None,
            spelling: Spelling::default(),
            model: None,
            tokenizer: None,
        }
    }

    fn in_place(format: Format, layout: Layout, shards: Vec<Shard>, warnings: Vec<String>) -> Self {
        Self::new(format, Dataset { layout: layout.into(), shards }, warnings)
    }

    /// A table without rows. Spark writes such parts.
    fn empty(format: Format) -> Self {
        Self::in_place(format, Layout::of_words(1, crate::Number::F32), Vec::new(), Vec::new())
    }
}

/// Opens a file of any format, told apart by its content.
pub(crate) fn open(store: &Store, object: &Object, options: &Options) -> Result<Opened> {
    let open = || {
        let (object, content) = plain(store, object, options.encoding.as_deref())?;
        if options.vocab.is_some() && !matches!(content, Content::Npy | Content::Safetensors) {
            return Err(Error::input("--vocab is only for .npy and safetensors files").fix("leave it out"));
        }
        match content {
            Content::Arrow { stream } => arrow::open(store, &object, stream, options),
            Content::Parquet => parquet::open(store, &object, options),
            Content::Npy => npy::open(store, &object, options),
            Content::Safetensors => model::open_file(store, &object, options),
            Content::Word2vecBinary => word2vec::open(store, &object, options),
            Content::Text => open_text(store, &object, options),
        }
    };
    contain_panic(Error::corrupt, open).map_err(|error| error.about(object.name()))
}

/// A file out of its compression and archive and, if it is text, in UTF-8.
pub(crate) fn plain(store: &Store, object: &Object, encoding: Option<&str>) -> Result<(Object, Content)> {
    let object = container::unpack(store, object)?;
    let head = store.head(&object, detect::HEAD_BYTES)?;
    let content = detect::content(&head, object.size)?;
    let is_utf16 = encoding_rs::Encoding::for_bom(&head).is_some_and(|(found, _)| found != encoding_rs::UTF_8);
    if content != Content::Text || !(is_utf16 || encoding.is_some()) {
        return Ok((object, content));
    }
    let mut writer = store.create_scratch()?;
    // The mark goes on to a CSV output, where it tells a spreadsheet that the text is UTF-8 now.
    std::io::Write::write_all(&mut writer, text::BOM)?;
    std::io::copy(&mut decoded(store.reader(&object, 0..object.size), encoding)?, &mut writer)?;
    Ok((writer.finish()?.known_as(object.name()), content))
}

/// Whether a file is embeddings, and not a list of words.
pub fn holds_vectors(store: &Store, object: &Object, encoding: Option<&str>) -> Result<bool> {
    let (object, content) = plain(store, object, encoding).map_err(|error| error.about(object.name()))?;
    if content != Content::Text {
        return Ok(true);
    }
    let sample = text::Sample::read(store, &object)?;
    let with_numbers = sample.lines().iter().filter(|(_, line)| text::trailing_numbers(line) > 1).count();
    Ok(json_lines::is_json(&sample)
        || csv_sniff::delimiter(&sample).is_some()
        || 2 * with_numbers >= sample.lines().len())
}

fn open_text(store: &Store, object: &Object, options: &Options) -> Result<Opened> {
    let sample = text::Sample::read(store, object)?;
    if json_lines::is_json(&sample) {
        return json_lines::open(store, object, options);
    }
    match csv_sniff::delimiter(&sample) {
        Some(delimiter) => csv::open(store, object, &sample, delimiter, options),
        None => text::open(store, object, &sample, options),
    }
}
