//! Which files a source becomes.

use std::collections::BTreeSet;

use unskew_core::message::{argument, message};

use super::body::{Body, Delegate, Parts};
use super::compression::Compression;
use super::encode::{Content, RowEncoder};
use super::losses;
use super::publish::Output;
use super::shape::{Division, encoder};
use super::target::Target;
use crate::format::model::ModelFile;
use crate::format::{Format, csv, model, npy};
use crate::source::folder::DATASET_STATE;
use crate::source::{Arrangement, Files, Source};
use crate::{Error, Location, Number, Object, Result, quoted};

/// The files that one space of a source is written as.
pub struct FilePlan {
    bodies: Vec<Body>,
    /// The name of the file or folder, relative to the output.
    pub name: String,
    /// The type that values are rounded to.
    pub number: Number,
    pub warnings: Vec<String>,
}

fn spliced(name: String, file: &ModelFile, encoder: &RowEncoder) -> Body {
    Body::Spliced { name, object: file.object.clone(), tables: file.tables.clone(), encoder: encoder.clone() }
}

fn copied(name: String, object: &Object, encoder: &RowEncoder) -> Body {
    Body::Spliced { name, object: object.clone(), tables: Vec::new(), encoder: encoder.clone() }
}

/// The name without an ending that would say that the file is packed.
fn unpacked(name: &str) -> &str {
    let is_packed = |ending: &str| ["gz", "zst", "zip", "tar"].contains(&ending.to_lowercase().as_str());
    name.rsplit_once('.').filter(|(_, ending)| is_packed(ending)).map_or(name, |(stem, _)| unpacked(stem))
}

impl FilePlan {
    /// Inside `folder`, in the `target` format or else the source's own.
    pub fn in_folder(source: &Source, folder: &str, target: Option<&Target>) -> Result<Self> {
        match (target, &source.arrangement) {
            (None, Arrangement::Model) => Ok(Self::model(source, &format!("{folder}/model/"))),
            (None, Arrangement::Folder { parts, descriptions }) => {
                Self::parts(source, &format!("{folder}/embeddings/"), parts, descriptions)
            }
            (None, Arrangement::File) => {
                let own = Target::own(source);
                Ok(Self::with_format(source, &format!("{folder}/embeddings.{}", own.ending), &own))
            }
            (Some(target), _) if target.is_folder => Self::new(source, &format!("{folder}/embeddings/"), target),
            (Some(target), _) => Self::new(source, &format!("{folder}/embeddings.{}", target.ending), target),
        }
    }

    /// The file or folder `name`. A source of the same kind lends it its dialect.
    pub fn new(source: &Source, name: &str, target: &Target) -> Result<Self> {
        Ok(Self::with_format(source, name, &target.like(source)))
    }

    fn model(source: &Source, name: &str) -> Self {
        let encoder = encoder(source, &Format::Safetensors, Compression::None, Division::Whole);
        let files = source.content.model.iter().flat_map(|model| &model.files);
        let bodies = files.map(|file| spliced(format!("{name}{}", file.name), file, &encoder)).collect();
        Self { bodies, name: name.to_owned(), number: encoder.layout.number, warnings: Vec::new() }
    }

    /// A folder like the source's, with a file for each of its own.
    fn parts(source: &Source, name: &str, parts: &[(String, usize)], descriptions: &Files) -> Result<Self> {
        let format = &source.content.format;
        let parts: Vec<&(String, usize)> = parts.iter().filter(|(_, shards)| *shards > 0).collect();
        let is_common = |packing: &Compression| parts.iter().all(|(part, _)| Compression::named(part) == *packing);
        let packing = [Compression::Gzip, Compression::Zstd].into_iter().find(is_common).filter(|_| !format.is_typed());
        let encoder = encoder(source, format, packing.unwrap_or(Compression::None), Division::ByPart);
        let header = match format {
            Format::Csv(dialect) => csv::header(&encoder.layout, dialect),
            Format::Arrow { .. } | Format::Parquet(_) | Format::JsonLines | Format::Text { header: false, .. } => {
                Vec::new()
            }
            other => {
                return Err(Error::input(format!("a folder of {} parts is not written", other.name()))
                    .fix(message!["give ", argument("output_format")]));
            }
        };
        let file = |(part, shards): &&(String, usize)| {
            (format!("{name}{}", if packing.is_some() { part } else { unpacked(part) }), *shards)
        };
        let describe = |(file, object): &(String, Object)| match file.as_str() {
            DATASET_STATE => Body::DatasetState { name: format!("{name}{file}"), object: object.clone() },
            _ => copied(format!("{name}{file}"), object, &encoder),
        };
        let mut bodies: Vec<Body> = descriptions.iter().map(describe).collect();
        let number = encoder.layout.number;
        bodies.push(Body::Rows { encoder, header, files: parts.iter().map(file).collect() });
        let plan = Self { bodies, name: name.to_owned(), number, warnings: Vec::new() };
        let mut seen = BTreeSet::new();
        if let Some(twice) = plan.names().into_iter().find(|name| !seen.insert(name.clone())) {
            let problem = format!("two parts would be written as {}", quoted(&twice));
            return Err(Error::input(problem).fix("remove the packed copy"));
        }
        Ok(plan)
    }

    fn with_format(source: &Source, name: &str, target: &Target) -> Self {
        let content = &source.content;
        let format = &target.format;
        let division = if target.is_folder { Division::ByShard } else { Division::Whole };
        let encoder = encoder(source, format, target.compression, division);
        let rows = content.dataset.rows();
        let dim = content.dataset.dim();
        let shards = content.dataset.shards.len();
        let number = encoder.layout.number;
        let header = match format {
            Format::Text { header: true, .. } | Format::Word2vecBinary => format!("{rows} {dim}\n").into_bytes(),
            Format::Csv(dialect) => csv::header(&encoder.layout, dialect),
            Format::Npy => npy::header(rows, dim, number),
            Format::Safetensors => model::header(rows, dim, number),
            _ => Vec::new(),
        };
        let width = shards.to_string().len().max(5);
        let files = match target.is_folder {
            true => (0..shards).map(|part| (format!("{name}part-{part:0width$}.{}", target.ending), 1)).collect(),
            false => vec![(name.to_owned(), shards)],
        };
        let mut bodies = vec![match (&content.model, &source.arrangement) {
            (Some(model), Arrangement::File) if *format == Format::Safetensors => {
                spliced(name.to_owned(), &model.files[0], &encoder)
            }
            _ => Body::Rows { encoder: encoder.clone(), header, files },
        }];
        let warnings = losses::of(source, &encoder);
        if matches!(format, Format::Npy | Format::Safetensors) && encoder.layout.has_tokens() {
            let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
            bodies.push(match &content.tokenizer {
                Some(tokenizer) => copied(format!("{stem}.tokenizer.json"), tokenizer, &encoder),
                None => Body::Rows {
                    encoder: RowEncoder { content: Content::Vocabulary, ..encoder },
                    header: Vec::new(),
                    files: vec![(format!("{stem}.vocab.txt"), shards)],
                },
            });
        }
        Self { bodies, name: name.to_owned(), number, warnings }
    }

    /// Leaves out a vocabulary file that is already in `folder` as the source's own: the tokens are the same.
    pub fn sharing_vocab(mut self, source: &Source, folder: &Location) -> Self {
        let own = source.vocab.as_ref().map(Location::resolved);
        let is_own =
            |name: &String| *name != self.name && folder.join(name).is_ok_and(|file| Some(file.resolved()) == own);
        self.bodies.retain(|body| own.is_none() || !body.names().iter().any(is_own));
        self
    }

    /// Every file's name, relative to the output.
    pub fn names(&self) -> Vec<String> {
        self.bodies.iter().flat_map(Body::names).collect()
    }

    /// `change` is a hash of what is done to the rows. A fingerprint that the source has becomes a new one by it.
    pub fn write_changed(&self, output: &Output, parts: &Parts, change: u64) -> Result<()> {
        self.bodies.iter().try_for_each(|body| body.write(output, parts, change))
    }

    /// The same, where other processes write the files. The source has so many `shards`.
    pub fn delegate(&self, output: &Output, shards: usize, delegate: &Delegate, change: u64) -> Result<()> {
        self.bodies.iter().try_for_each(|body| body.delegate(output, shards, delegate, change))
    }
}
