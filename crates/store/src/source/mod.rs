//! From what the user typed to a dataset: find the files, open each one, and put them together.

pub(crate) mod folder;
mod hub;
mod latest;
mod opened;
mod rate_limit;
mod token_table;
pub(crate) mod web;

use serde::{Deserialize, Serialize};
use unskew_core::message::Message;

use self::folder::TableFolder;
pub use self::latest::{finished_folders, resolve_latest};
pub use self::opened::Opened;
pub use self::token_table::TokenTable;
use crate::error::reading;
use crate::format::{self, FileTable, Format, OpenRequest, Options, model};
pub use crate::manifest::pin_verified;
use crate::{Error, Location, Object, Result, Store, manifest, sheet};

/// Files, each with its name in their folder.
pub(crate) type Files = Vec<(String, Object)>;

/// A file that must exist. One on the web is downloaded.
pub fn fetch(store: &Store, url: &str) -> Result<Object> {
    match Location::parse(&resolve_latest(store, url)?)? {
        Location::Web(url) => web::download(store, &url),
        location => pin_verified(store, &location)?.ok_or_else(|| no_such_file(&location)),
    }
}

fn no_such_file(location: &Location) -> Error {
    Error::input("there is no such file").about(location).fix("check the path")
}

/// What can be opened on its own, and so on any worker.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Piece {
    File(Object),
    Model { files: Files, left_out: Vec<String> },
}

impl Piece {
    pub fn name(&self) -> Option<String> {
        if let Self::File(object) = self { Some(object.name()) } else { None }
    }

    pub fn open(&self, store: &Store, options: &Options) -> Result<Opened> {
        self.open_as(store, OpenRequest { options, is_lenient: false })
    }

    /// For a table beside the one that the options were meant for: a column that they name may be absent.
    pub fn open_leniently(&self, store: &Store, options: &Options) -> Result<Opened> {
        self.open_as(store, OpenRequest { options, is_lenient: true })
    }

    fn open_as(&self, store: &Store, asked: OpenRequest) -> Result<Opened> {
        let table = match self {
            Self::File(object) => {
                manifest::verify(store, object).and_then(|()| format::open::open(store, object, asked))
            }
            Self::Model { files, left_out } => reading(|| model::open(store, files, left_out.clone(), asked.options)),
        };
        table.map(Opened::from)
    }
}

/// How a source's files are arranged, so that its output can be arranged alike.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Arrangement {
    File,
    Model,
    /// Each part's name and how many shards it has, and the files that describe them.
    Folder {
        parts: Vec<(String, usize)>,
        descriptions: Files,
    },
}

/// A source's files, pinned to their versions.
#[derive(Debug)]
pub struct Located {
    pub location: Location,
    pub pieces: Vec<Piece>,
    /// `NAME.vocab.txt` or `NAME.tokenizer.json`, beside a bare matrix.
    pub vocab: Option<Object>,
    /// Set for a cached hub model that may lack some settings. Its token table can be read, but it must not be run.
    pub incomplete: Option<Error>,
    arrangement: Arrangement,
    warnings: Vec<Message>,
}

/// A source, ready to be read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Source {
    pub location: Location,
    /// The vocabulary that was found beside a bare matrix.
    pub vocab: Option<Location>,
    pub arrangement: Arrangement,
    pub content: Opened,
    /// Whether its tokens are words that a report may show. It is false until every row has been read.
    pub is_vocabulary: bool,
}

pub fn locate(store: &Store, url: &str) -> Result<Located> {
    let location = Location::parse(&resolve_latest(store, url)?)?;
    store.permit(&location)?;
    let located = match &location {
        Location::Web(url) => web::download(store, url).map(|file| Located::single(&location, Piece::File(file))),
        Location::Hub(name) => hub::model_files(store, name).map(|hub::HubModel { files, left_out, incomplete }| {
            Located { incomplete, ..Located::single(&location, Piece::Model { files, left_out }) }
        }),
        _ => locate_stored(store, &location),
    };
    located.map_err(|error| error.about(&location))
}

fn locate_stored(store: &Store, location: &Location) -> Result<Located> {
    if let Some(object) = manifest::pin(store, location)? {
        return Ok(Located { vocab: vocab_beside(store, location)?, ..Located::single(location, Piece::File(object)) });
    }
    let mut files = store.list(location)?;
    folder::check_whole(store, location, &mut files)?;
    let has = |wanted: &str| files.iter().any(|(name, _)| name == wanted);
    if has("report.json") {
        return Err(Error::input("this is a job's output folder").fix("name the embeddings inside it"));
    } else if has("config.json") || has("model.safetensors") || has("modules.json") {
        return Ok(Located::single(location, model_in(store, &files)?));
    }
    let TableFolder { parts, descriptions, warnings } = TableFolder::sort(store, files)?;
    descriptions.iter().try_for_each(|(_, object)| manifest::verify(store, object))?;
    if parts.is_empty() {
        return Err(no_such_file(location));
    }
    let (parts, pieces) = parts.into_iter().map(|(name, object)| ((name, 0), Piece::File(object))).unzip();
    let arrangement = Arrangement::Folder { parts, descriptions };
    Ok(Located { location: location.clone(), pieces, vocab: None, incomplete: None, arrangement, warnings })
}

fn model_in(store: &Store, files: &Files) -> Result<Piece> {
    let names: Vec<&str> = files.iter().map(|(name, _)| name.as_str()).collect();
    let read = |wanted: &str| {
        let file = files.iter().find(|(name, _)| name == wanted);
        file.map_or(Ok(String::new()), |(_, object)| sheet::read_text(store, object, None))
    };
    let (copied, left_out) = model::files::sort(&names, read)?;
    let files: Files = files.iter().filter(|(name, _)| copied.contains(&name.as_str())).cloned().collect();
    files.iter().try_for_each(|(_, object)| manifest::verify(store, object))?;
    Ok(Piece::Model { files, left_out: left_out.into_iter().map(str::to_owned).collect() })
}

fn vocab_beside(store: &Store, location: &Location) -> Result<Option<Object>> {
    let Some((folder, name)) = location.split() else { return Ok(None) };
    let Some((stem, _)) = name.rsplit_once(".npy").or_else(|| name.rsplit_once(".safetensors")) else {
        return Ok(None);
    };
    for ending in ["tokenizer.json", "vocab.txt"] {
        let beside = folder.join(&format!("{stem}.{ending}"))?;
        if store.permit(&beside).is_ok()
            && let Some(vocab) = pin_verified(store, &beside)?
        {
            return Ok(Some(vocab));
        }
    }
    Ok(None)
}

impl Located {
    fn single(location: &Location, piece: Piece) -> Self {
        let arrangement = if matches!(piece, Piece::File(_)) { Arrangement::File } else { Arrangement::Model };
        let pieces = vec![piece];
        Self { location: location.clone(), pieces, vocab: None, incomplete: None, arrangement, warnings: Vec::new() }
    }

    /// Joins the opened pieces, which must be alike.
    pub fn assemble(mut self, opened: Vec<Opened>) -> Result<Source> {
        if let Arrangement::Folder { parts, descriptions } = &mut self.arrangement {
            for (((name, shards), part), piece) in parts.iter_mut().zip(&opened).zip(&self.pieces) {
                *shards = part.dataset.shards.len();
                // A part without rows has nothing to rewrite, and is copied.
                if let (0, Piece::File(object)) = (*shards, piece) {
                    descriptions.push((name.clone(), object.clone()));
                }
            }
        }
        let names = self.pieces.iter().map(|piece| piece.name().unwrap_or_default());
        let mut filled = names.zip(opened).filter(|(_, part)| !part.dataset.shards.is_empty());
        let first = filled.next().ok_or_else(|| no_rows(&self.location))?;
        let mut content = Opened::joined(first, filled.collect())?;
        content.dataset.count(std::iter::repeat(0));
        if let Arrangement::Folder { parts, .. } = &self.arrangement {
            content.dataset.add_partition_columns(parts).map_err(|error| error.about(&self.location))?;
        }
        content.warnings.extend(self.warnings);
        content.warnings.extend(self.incomplete.map(|error| error.message()));
        let vocab = self.vocab.map(|vocab| vocab.location);
        Ok(Source { location: self.location, vocab, arrangement: self.arrangement, content, is_vocabulary: false })
    }
}

fn no_rows(location: &Location) -> Error {
    Error::input("the source is empty: it has no rows").about(location)
}

impl Source {
    /// Rows that a job made, to be written like any source.
    pub fn derived(location: Location, dataset: crate::StoredDataset) -> Self {
        let mut content = Opened::from(FileTable::empty(Format::JsonLines));
        content.dataset = dataset;
        Self { location, vocab: None, arrangement: Arrangement::File, content, is_vocabulary: false }
    }

    /// Records each shard's row count, and compares the total with the header's.
    pub fn count(&mut self, counts: Vec<u64>) -> Result<()> {
        self.content.dataset.count(counts);
        if self.content.dataset.rows() == 0 {
            return Err(no_rows(&self.location));
        }
        self.content.check_claims(self.location.to_string())
    }

    /// Whether blanks in a token are worth a warning: other tools split these formats on them.
    pub fn is_split_on_blanks(&self) -> bool {
        self.content.format.is_word_vectors()
    }
}
