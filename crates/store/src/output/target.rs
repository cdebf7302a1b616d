//! Which format a name's ending asks for.

use super::compression::Compression;
use crate::format::parquet::Codec;
use crate::format::{Format, csv};
use crate::source::Source;
use crate::{Error, Result, quoted};

const ENDINGS: &str = "txt, vec, bin, csv, tsv, jsonl, npy, safetensors, arrow, arrows, feather or parquet";

/// R's `write.table` is read as CSV is, and nobody would call it that.
fn is_quoted_text(source: &Source) -> bool {
    matches!(&source.content.format, Format::Csv(dialect) if dialect.delimiter == b' ')
        && source.content.dataset.layout.has_tokens()
}

/// The format that the user asked for.
#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub(super) format: Format,
    pub(super) compression: Compression,
    pub(super) ending: String,
    pub(super) is_folder: bool,
}

impl Target {
    /// From an ending such as `parquet` or `txt.gz`. With a slash after it, a folder of such files.
    pub fn from_ending(ending: &str) -> Result<Self> {
        let (is_folder, ending) = (ending.ends_with('/'), ending.trim_matches(['.', '/']).to_lowercase());
        let (base, compression) = match ending.split_once('.') {
            Some((base, "gz")) => (base, Compression::Gzip),
            Some((base, "zst")) => (base, Compression::Zstd),
            _ => (ending.as_str(), Compression::None),
        };
        let format = match base {
            "txt" | "glove" | "vec" => Format::Text { header: base == "vec", separator: b' ' },
            "bin" => Format::Word2vecBinary,
            "csv" => Format::Csv(csv::Dialect::standard(b',')),
            "tsv" => Format::Csv(csv::Dialect::standard(b'\t')),
            "jsonl" | "ndjson" => Format::JsonLines,
            "npy" => Format::Npy,
            "safetensors" => Format::Safetensors,
            "arrow" | "arrows" | "feather" | "ipc" => Format::Arrow { stream: base == "arrows" },
            "parquet" | "pq" => Format::Parquet(Codec::Snappy),
            _ => {
                let problem = format!("the ending {} names no format", quoted(&ending));
                return Err(Error::input(problem).fix(format!("use {ENDINGS}, or end a folder's name with /")));
            }
        };
        let is_table = matches!(format, Format::Arrow { .. } | Format::Parquet(_));
        if compression != Compression::None && (is_table || matches!(format, Format::Npy | Format::Safetensors)) {
            return Err(Error::input(format!("{} is not written inside gzip or zstd", format.name()))
                .fix(format!("use {base}")));
        }
        if is_folder && !is_table {
            return Err(Error::input("only Arrow and Parquet are written as a folder of parts"));
        }
        Ok(Self { format, compression, ending, is_folder })
    }

    /// From a destination's name. One that ends in a slash is a folder of Arrow shards.
    pub fn from_name(name: &str) -> Result<Self> {
        let pieces: Vec<&str> =
            name.rsplit(std::path::is_separator).next().unwrap_or(name).split('.').skip(1).collect();
        match pieces[..] {
            _ if name.ends_with(std::path::is_separator) => Self::from_ending("arrow/"),
            [.., base, packed @ ("gz" | "zst")] => Self::from_ending(&format!("{base}.{packed}")),
            _ => Self::from_ending(pieces.last().unwrap_or(&"")),
        }
    }

    /// With `verbatim`, CSV and TSV get no apostrophe before text that a spreadsheet would run.
    pub fn verbatim(mut self, verbatim: bool) -> Self {
        if let Format::Csv(dialect) = &mut self.format {
            dialect.verbatim = verbatim;
        }
        self
    }

    pub fn is_folder(&self) -> bool {
        self.is_folder
    }

    /// The source's own format, uncompressed.
    pub(super) fn own(source: &Source) -> Self {
        let format = source.content.format.clone();
        let usual = match &format {
            Format::Text { .. } => "txt",
            Format::Word2vecBinary => "bin",
            Format::Csv(dialect) if dialect.delimiter == b'\t' => "tsv",
            _ if is_quoted_text(source) => "txt",
            Format::Csv(_) => "csv",
            Format::JsonLines => "jsonl",
            Format::Npy => "npy",
            Format::Safetensors => "safetensors",
            Format::Arrow { .. } => "arrow",
            Format::Parquet(_) => "parquet",
        };
        let name = source.location.to_string().to_lowercase();
        let is_alike = |ending: &&str| Self::from_ending(ending).is_ok_and(|named| named.resembles(&format));
        let ending = name.rsplit('.').take(2).find(is_alike).unwrap_or(usual).to_owned();
        Self { format, compression: Compression::None, ending, is_folder: false }
    }

    /// The same, in the source's dialect if that is one of this format.
    pub(super) fn like(&self, source: &Source) -> Self {
        let format = match (&self.format, &source.content.format) {
            (asked, _) if self.ending.starts_with("glove") || is_quoted_text(source) => asked.clone(),
            (Format::Text { .. }, Format::Word2vecBinary) => Format::Text { header: true, separator: b' ' },
            // The source's own header does not name its partition columns.
            (asked @ Format::Csv(_), _) if source.content.dataset.layout.partition_columns > 0 => asked.clone(),
            (_, own) if self.resembles(own) => own.clone(),
            (asked, _) => asked.clone(),
        };
        Self { format, ..self.clone() }
    }

    /// Whether a file in `format` may go by this target's ending.
    fn resembles(&self, format: &Format) -> bool {
        match (&self.format, format) {
            (Format::Text { header: asked, .. }, Format::Text { header, .. }) => *header || !asked,
            (Format::Arrow { stream: asked }, Format::Arrow { stream }) => asked == stream,
            (asked, format) => asked.name() == format.name(),
        }
    }
}
