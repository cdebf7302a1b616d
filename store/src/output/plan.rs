//! Which files a source becomes, and how they are put together.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};

use super::encode::{Compression, Content, Encoder, Part};
use super::publish::Output;
use super::sink::Sink;
use crate::formats::model::ModelFile;
use crate::formats::parquet::Codec;
use crate::formats::{Format, csv, model, npy};
use crate::layout::embedding_field;
use crate::source::{Arrangement, Source};
use crate::{Error, Layout, Location, Number, Object, Result, quoted};

const ENDINGS: &str = "txt, vec, bin, csv, tsv, jsonl, npy, safetensors, arrow, arrows, feather or parquet";

/// Encodes every shard of the source, and hands over the parts in order.
pub type Parts<'a> = dyn Fn(&Encoder, &mut dyn FnMut(Part) -> Result<()>) -> Result<()> + 'a;

/// The format that the user asked for.
#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    format: Format,
    compression: Compression,
    ending: String,
    is_folder: bool,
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
        let pieces: Vec<&str> = name.rsplit('/').next().unwrap_or(name).split('.').skip(1).collect();
        match pieces[..] {
            _ if name.ends_with('/') => Self::from_ending("arrow/"),
            [.., base, packed @ ("gz" | "zst")] => Self::from_ending(&format!("{base}.{packed}")),
            _ => Self::from_ending(pieces.last().unwrap_or(&"")),
        }
    }

    pub fn is_folder(&self) -> bool {
        self.is_folder
    }

    /// The source's own format, uncompressed.
    fn own(source: &Source) -> Self {
        let format = source.content.format.clone();
        let usual = match &format {
            Format::Text { .. } => "txt",
            Format::Word2vecBinary => "bin",
            Format::Csv(dialect) if dialect.delimiter == b'\t' => "tsv",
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

    /// Whether a file in `format` may go by this target's ending.
    fn resembles(&self, format: &Format) -> bool {
        match (&self.format, format) {
            (Format::Text { header: asked, .. }, Format::Text { header, .. }) => *header || !asked,
            (Format::Arrow { stream: asked }, Format::Arrow { stream }) => asked == stream,
            (asked, format) => asked.name() == format.name(),
        }
    }
}

enum Body {
    /// Every row, after a header.
    Rows(Encoder, Vec<u8>),
    /// A file copied, with the rows in place of each of its tables.
    Spliced(Encoder, Object, Vec<Range<u64>>),
    /// The rows divided among files, each with its name and how many shards it takes.
    Folder(Encoder, Vec<u8>, Vec<(String, usize)>),
}

/// The files that one space of a source is written as.
pub struct Plan {
    bodies: Vec<(String, Body)>,
    /// The name of the file or folder, relative to the output.
    pub name: String,
    /// The type that values are rounded to.
    pub number: Number,
    pub warnings: Vec<String>,
}

impl Plan {
    /// Inside `folder`, in the `target` format or else the source's own.
    pub fn in_folder(source: &Source, folder: &str, target: Option<&Target>) -> Result<Self> {
        let own = Target::own(source);
        match (target, &source.arrangement) {
            (None, Arrangement::Model) => Ok(Self::model(source, &format!("{folder}/model/"))),
            (None, Arrangement::Folder { parts, descriptions }) => {
                let (name, encoder) = (format!("{folder}/embeddings/"), encoder(source, &own.format, own.compression));
                let parts = parts
                    .iter()
                    .filter(|(_, shards)| *shards > 0)
                    .map(|(part, shards)| (format!("{name}{part}"), *shards));
                let copies = descriptions.iter().map(|(file, object)| {
                    (format!("{name}{file}"), Body::Spliced(encoder.clone(), object.clone(), Vec::new()))
                });
                let header = match &own.format {
                    Format::Csv(dialect) => csv::header(&encoder.layout, dialect)?,
                    Format::Arrow { .. }
                    | Format::Parquet(_)
                    | Format::JsonLines
                    | Format::Text { header: false, .. } => Vec::new(),
                    other => {
                        return Err(Error::input(format!("a folder of {} parts is not written", other.name()))
                            .fix("give --output-format"));
                    }
                };
                let bodies =
                    copies.chain([(name.clone(), Body::Folder(encoder.clone(), header, parts.collect()))]).collect();
                Ok(Self { bodies, name, number: encoder.layout.number, warnings: Vec::new() })
            }
            (Some(target), _) if target.is_folder => Self::new(source, &format!("{folder}/embeddings/"), target),
            (Some(target), _) => Self::new(source, &format!("{folder}/embeddings.{}", target.ending), target),
            (None, Arrangement::File) => {
                Self::with_format(source, &format!("{folder}/embeddings.{}", own.ending), &own)
            }
        }
    }

    /// The file or folder `name`. A source of the same kind lends it its dialect.
    pub fn new(source: &Source, name: &str, target: &Target) -> Result<Self> {
        let format = match (&target.format, &source.content.format) {
            (Format::Text { .. }, Format::Word2vecBinary) if !target.ending.starts_with("glove") => {
                Format::Text { header: true, separator: b' ' }
            }
            (_, own) if target.resembles(own) && !target.ending.starts_with("glove") => own.clone(),
            (asked, _) => asked.clone(),
        };
        Self::with_format(source, name, &Target { format, ..target.clone() })
    }

    fn model(source: &Source, name: &str) -> Self {
        let encoder = encoder(source, &Format::Safetensors, Compression::None);
        let files = source.content.model.iter().flat_map(|model| &model.files);
        let bodies = files.map(|file| (format!("{name}{}", file.name), spliced(&encoder, file))).collect();
        Self { bodies, name: name.to_owned(), number: encoder.layout.number, warnings: Vec::new() }
    }

    fn with_format(source: &Source, name: &str, target: &Target) -> Result<Self> {
        let (content, format) = (&source.content, &target.format);
        let mut encoder = encoder(source, format, target.compression);
        if matches!((format, &source.arrangement), (Format::Arrow { stream: false }, Arrangement::Folder { .. }))
            && !target.is_folder
        {
            encoder.layout = without_dictionaries(&encoder.layout);
        }
        let (rows, dim, number) = (content.dataset.rows(), content.dataset.dim(), encoder.layout.number);
        let header = match format {
            Format::Text { header: true, .. } | Format::Word2vecBinary => format!("{rows} {dim}\n").into_bytes(),
            Format::Csv(dialect) => csv::header(&encoder.layout, dialect)?,
            Format::Npy => npy::header(rows, dim, number),
            Format::Safetensors => model::header(rows, dim, number),
            _ => Vec::new(),
        };
        let body = match (&content.model, &source.arrangement) {
            (Some(model), Arrangement::File) if *format == Format::Safetensors => spliced(&encoder, &model.files[0]),
            _ if target.is_folder => {
                let shards = content.dataset.shards.len();
                let width = shards.to_string().len().max(5);
                let parts = (0..shards).map(|part| (format!("{name}part-{part:0width$}.{}", target.ending), 1));
                Body::Folder(encoder.clone(), header, parts.collect())
            }
            _ => Body::Rows(encoder.clone(), header),
        };
        let mut bodies = vec![(name.to_owned(), body)];
        if matches!(format, Format::Npy | Format::Safetensors) && encoder.layout.has_tokens() {
            let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
            bodies.push(match &content.tokenizer {
                Some(tokenizer) => {
                    (format!("{stem}.tokenizer.json"), Body::Spliced(encoder, tokenizer.clone(), Vec::new()))
                }
                None => (
                    format!("{stem}.vocab.txt"),
                    Body::Rows(Encoder { content: Content::Vocabulary, ..encoder }, Vec::new()),
                ),
            });
        }
        Ok(Self { bodies, name: name.to_owned(), number, warnings: losses(source, format) })
    }

    /// Leaves out a vocabulary file that is already in `folder` as the source's own: the tokens are the same.
    pub fn sharing_vocab(mut self, source: &Source, folder: &Location) -> Self {
        let own = source.vocab.as_ref().map(Location::resolved);
        self.bodies.retain(|(name, _)| {
            *name == self.name || folder.join(name).map_or(true, |file| Some(file.resolved()) != own)
        });
        self
    }

    /// Every file's name, relative to the output.
    pub fn names(&self) -> Vec<String> {
        let names = self.bodies.iter().map(|(name, body)| match body {
            Body::Folder(_, _, parts) => parts.iter().map(|(part, _)| part.clone()).collect(),
            _ => vec![name.clone()],
        });
        names.flatten().collect()
    }

    pub fn write(&self, output: &Output, parts: &Parts) -> Result<()> {
        let store = output.store();
        let start = |name: &str, encoder: &Encoder, header: &[u8]| {
            let mut out = output.create(name)?;
            if !header.is_empty() {
                out.write_all(&encoder.compression.apply(header.to_vec())?)?;
            }
            Sink::new(encoder, out)
        };
        for (name, body) in &self.bodies {
            match body {
                Body::Rows(encoder, header) => {
                    let mut sink = start(name, encoder, header)?;
                    parts(encoder, &mut |part| sink.append(store, part))?;
                    output.finish(sink.finish()?)?;
                }
                Body::Spliced(encoder, object, tables) => {
                    let (mut out, mut copied) = (output.create(name)?, 0);
                    for table in tables {
                        std::io::copy(&mut store.reader(object, copied..table.start), &mut out)?;
                        let mut sink = Sink::Bytes(out);
                        parts(encoder, &mut |part| sink.append(store, part))?;
                        (out, copied) = (sink.finish()?, table.end);
                    }
                    std::io::copy(&mut store.reader(object, copied..object.size), &mut out)?;
                    output.finish(out)?;
                }
                Body::Folder(encoder, header, files) => {
                    let (mut files, mut open) = (files.iter(), None);
                    parts(encoder, &mut |part| {
                        let (mut sink, left) = match open.take() {
                            Some(open) => open,
                            None => match (
                                files.next().ok_or_else(|| Error::system("there are more parts than files"))?,
                                &part,
                            ) {
                                ((name, 1), Part::Stored(whole)) if header.is_empty() => {
                                    return output.copy(whole, name);
                                }
                                ((name, 1), Part::Bytes(whole)) if header.is_empty() => return output.put(name, whole),
                                ((name, shards), _) => (start(name, encoder, header)?, *shards),
                            },
                        };
                        sink.append(store, part)?;
                        if left == 1 {
                            return output.finish(sink.finish()?);
                        }
                        open = Some((sink, left - 1));
                        Ok(())
                    })?;
                }
            }
        }
        Ok(())
    }
}

fn spliced(encoder: &Encoder, file: &ModelFile) -> Body {
    Body::Spliced(encoder.clone(), file.object.clone(), file.tables.clone())
}

fn encoder(source: &Source, format: &Format, compression: Compression) -> Encoder {
    let (own, mut layout) = (&source.content.format, Layout::clone(&source.content.dataset.layout));
    if own.name() != format.name() {
        let is_csv = |format: &Format| matches!(format, Format::Csv(_));
        layout = match format {
            Format::Csv(_) if !is_csv(own) && layout.other_fields().len() <= 1 && layout.words => spread(&layout),
            Format::Csv(_) => layout,
            _ if layout.is_spread() || is_csv(own) => gathered(&layout),
            _ => layout,
        };
        if *format == (Format::Arrow { stream: false }) {
            layout = without_dictionaries(&layout);
        }
    }
    if matches!(format, Format::Parquet(_)) {
        // The Parquet writer cannot take polars's dictionaries of views.
        layout = retyped(&layout, |key, values| {
            let values = if *values == DataType::Utf8View { DataType::Utf8 } else { values.clone() };
            DataType::Dictionary(key.clone().into(), values.into())
        });
    }
    layout.number = match (format, layout.number) {
        (Format::Safetensors, number) => number,
        (Format::Word2vecBinary, _) | (_, Number::Bf16) => Number::F32,
        (Format::Text { .. } | Format::Csv(_) | Format::JsonLines, Number::F16) => Number::F32,
        (_, number) => number,
    };
    Encoder {
        content: Content::Rows(format.clone()),
        layout,
        compression,
        allow_blanks: matches!(own, Format::Text { .. }),
    }
}

/// The other columns, then the vector in these new ones.
fn rearranged(layout: &Layout, vector: Vec<Field>) -> Layout {
    let mut fields: Vec<Field> = layout.other_fields().into_iter().cloned().collect();
    if let Some(token) = layout.token.filter(|_| layout.words) {
        fields[token].set_name("token");
    }
    let positions = (fields.len()..fields.len() + vector.len()).collect();
    fields.extend(vector);
    Layout::new(Arc::new(Schema::new(fields)), positions, layout.token, layout.dim, layout.number)
}

fn gathered(layout: &Layout) -> Layout {
    rearranged(layout, vec![embedding_field(layout.dim, layout.number)])
}

fn spread(layout: &Layout) -> Layout {
    rearranged(
        layout,
        (0..layout.dim).map(|dimension| Field::new(format!("d{dimension}"), DataType::Float32, true)).collect(),
    )
}

/// An Arrow file has one dictionary for a column, and other sources have one for each shard.
fn without_dictionaries(layout: &Layout) -> Layout {
    retyped(layout, |_, values| values.clone())
}

/// The layout with a new type for each dictionary column, from those of its keys and values.
fn retyped(layout: &Layout, new_type: impl Fn(&DataType, &DataType) -> DataType) -> Layout {
    let plain = layout.schema.fields().iter().map(|field| match field.data_type() {
        DataType::Dictionary(key, values) => field.as_ref().clone().with_data_type(new_type(key, values)),
        _ => field.as_ref().clone(),
    });
    let mut flat = layout.clone();
    flat.schema = Arc::new(Schema::new_with_metadata(plain.collect::<Vec<_>>(), layout.schema.metadata().clone()));
    flat
}

/// What the user should know of a change of format.
fn losses(source: &Source, format: &Format) -> Vec<String> {
    let (layout, mut warnings) = (&source.content.dataset.layout, Vec::new());
    let others = layout.other_fields().into_iter().enumerate().filter(|(other, _)| layout.token != Some(*other));
    let names: Vec<String> = others.map(|(_, field)| quoted(field.name())).collect();
    if !names.is_empty() && (format.is_word_vectors() || matches!(format, Format::Npy | Format::Safetensors)) {
        warnings.push(format!(
            "{} has no place for the column(s) {}, so they are left out",
            format.name(),
            names.join(", ")
        ));
    }
    if *format == Format::Word2vecBinary && layout.number == Number::F64 {
        warnings.push("word2vec binary holds f32, so the f64 values are rounded".to_owned());
    }
    if matches!(format, Format::Csv(_))
        && !matches!(source.content.format, Format::Csv(_))
        && !layout.other_fields().is_empty()
    {
        warnings.push(
            "tokens are written as they are: import them as text, or a spreadsheet may run one such as =A1".to_owned(),
        );
    }
    warnings
}
