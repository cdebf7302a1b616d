//! From what the user typed to a dataset: find the files, open each one, and put them together.

mod web;

use serde::{Deserialize, Serialize};

use crate::formats::{self, Opened, Options, model};
use crate::output::INCOMPLETE;
use crate::{Error, Location, Object, Place, Result, Store, contain_panic, quoted};

const TABLE_ENDINGS: [&str; 6] = [".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc"];
/// What Hugging Face `datasets` saves beside its parts.
const DATASET_FILES: [&str; 2] = ["state.json", "dataset_info.json"];

/// Files, each with its name in their folder.
type Files = Vec<(String, Object)>;

/// A file that must exist. One on the web is downloaded.
pub fn fetch(store: &Store, url: &str) -> Result<Object> {
    match Location::parse(&resolve_latest(store, url)?)? {
        Location::Web(url) => web::download(store, &url),
        location => store.pin(&location)?.ok_or_else(|| no_such_file(&location)),
    }
}

fn no_such_file(location: &Location) -> Error {
    Error::input("there is no such file").about(location).fix("check the path")
}

/// The URLs that `placeholder` in `url` can stand for: each finished folder there, last name first.
pub fn finished_folders(store: &Store, url: &str, placeholder: &str) -> Result<Vec<String>> {
    let Some((before, after)) = url.split_once(placeholder) else { return Ok(vec![url.to_owned()]) };
    let (parent, prefix) =
        before.rsplit_once('/').map_or((".", before), |(parent, prefix)| (&before[..=parent.len()], prefix));
    let parent = Location::parse(parent)?;
    let mut folders = Vec::new();
    for (name, _) in
        store.children(&parent)?.into_iter().rev().filter(|(name, is_folder)| *is_folder && !is_hidden(name))
    {
        let Some(middle) =
            name.strip_prefix(prefix).filter(|_| parent.join(&name).and_then(|folder| store.permit(&folder)).is_ok())
        else {
            continue;
        };
        let inside = store.children(&parent.join(&name)?)?;
        let has = |marker: &str| inside.iter().any(|(name, _)| name == marker);
        if !inside.is_empty() && !has(INCOMPLETE) && !has("_temporary") {
            folders.push((format!("{before}{middle}{after}"), has("_SUCCESS")));
        }
    }
    // Where the writer marks its finished folders, one without the mark is not finished.
    let is_marked = folders.iter().any(|(_, success)| *success);
    Ok(folders.into_iter().filter(|(_, success)| *success || !is_marked).map(|(url, _)| url).collect())
}

/// The URL with `{latest}` replaced, if it has that.
pub fn resolve_latest(store: &Store, url: &str) -> Result<String> {
    let latest = finished_folders(store, url, "{latest}")?.into_iter().next();
    latest.ok_or_else(|| Error::input("there is no complete folder for {latest} to stand for").about(url))
}

pub(crate) fn is_hidden(name: &str) -> bool {
    name.split('/').any(|part| part.starts_with(['_', '.']))
}

/// Notes and checksums that travel with data.
pub(crate) fn is_aside(name: &str) -> bool {
    let file = name.rsplit('/').next().unwrap_or(name).to_lowercase();
    file.starts_with(['.', '_']) || file.starts_with("readme") || file.starts_with("licen") || file.ends_with(".md")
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
        match self {
            Self::File(object) => formats::open(store, object, options),
            Self::Model { files, left_out } => {
                contain_panic(Error::corrupt, || model::open(store, files, left_out.clone(), options))
            }
        }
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
    arrangement: Arrangement,
    warnings: Vec<String>,
}

/// A source, ready to be read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Source {
    pub location: Location,
    /// The vocabulary that was found beside a bare matrix.
    pub vocab: Option<Location>,
    pub arrangement: Arrangement,
    pub content: Opened,
}

pub fn locate(store: &Store, url: &str) -> Result<Located> {
    let location = Location::parse(&resolve_latest(store, url)?)?;
    store.permit(&location)?;
    let single = |piece, arrangement| Located {
        location: location.clone(),
        pieces: vec![piece],
        vocab: None,
        arrangement,
        warnings: Vec::new(),
    };
    let model = |(files, left_out): (Files, Vec<String>)| {
        if !files.iter().any(|(name, _)| name.ends_with(".safetensors")) {
            return Err(Error::input("the model has no model.safetensors")
                .fix("save it again with transformers' save_pretrained"));
        }
        Ok(single(Piece::Model { files, left_out }, Arrangement::Model))
    };
    let locate = || match &location {
        Location::Web(url) => Ok(single(Piece::File(web::download(store, url)?), Arrangement::File)),
        Location::Hub(name) => model(web::model_files(store, name)?),
        _ => {
            if let Some(object) = store.pin(&location)? {
                return Ok(Located {
                    vocab: vocab_beside(store, &location)?,
                    ..single(Piece::File(object), Arrangement::File)
                });
            }
            let files = store.list(&location)?;
            let has = |wanted: &str| files.iter().any(|(name, _)| name == wanted);
            check_whole(&files)?;
            if has("report.json") {
                Err(Error::input("this is a job's output folder").fix("name the embeddings inside it"))
            } else if has("config.json") || has("model.safetensors") || has("modules.json") {
                let (copied, rest): (Vec<_>, Vec<_>) = files.into_iter().partition(|(name, _)| model::is_copied(name));
                model((copied, rest.into_iter().map(|(name, _)| name).filter(|name| !is_hidden(name)).collect()))
            } else {
                folder(store, &location, files)
            }
        }
    };
    locate().map_err(|error| error.about(&location))
}

/// Refuses a folder that its writer has not finished.
pub(crate) fn check_whole(files: &Files) -> Result<()> {
    if files.iter().any(|(name, _)| name.ends_with(INCOMPLETE) || name.starts_with("_temporary/")) {
        return Err(
            Error::input("the folder is half written").fix("wait for the job that writes it, or run that again")
        );
    }
    Ok(())
}

fn vocab_beside(store: &Store, location: &Location) -> Result<Option<Object>> {
    let Some((folder, name)) = location.split() else { return Ok(None) };
    let Some((stem, _)) = name.rsplit_once(".npy").or_else(|| name.rsplit_once(".safetensors")) else {
        return Ok(None);
    };
    for ending in ["tokenizer.json", "vocab.txt"] {
        let beside = folder.join(&format!("{stem}.{ending}"))?;
        if store.permit(&beside).is_ok()
            && let Some(vocab) = store.pin(&beside)?
        {
            return Ok(Some(vocab));
        }
    }
    Ok(None)
}

fn folder(store: &Store, location: &Location, files: Files) -> Result<Located> {
    let visible = files.into_iter().filter(|(name, _)| !is_hidden(name) && !is_aside(name));
    let (descriptions, mut parts): (Vec<_>, Vec<_>) =
        visible.partition(|(name, _)| DATASET_FILES.contains(&name.as_str()));
    if parts.iter().any(|(name, _)| name == "dataset_dict.json") {
        return Err(Error::input("the folder holds several datasets").fix("name the folder of one split"));
    }
    if let Some((_, state)) = descriptions.iter().find(|(name, _)| name == DATASET_FILES[0]) {
        // The folder may also hold caches of the same rows.
        let state: serde_json::Value = serde_json::from_slice(&store.read_all(state)?).map_err(Error::corrupt)?;
        let listed: Vec<&str> = state["_data_files"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|file| file["filename"].as_str())
            .collect();
        if let Some(missing) = listed.iter().find(|listed| !parts.iter().any(|(name, _)| name == *listed)) {
            return Err(Error::input(format!("state.json names {}, which is not in the folder", quoted(missing))));
        }
        parts.retain(|(name, _)| listed.is_empty() || listed.contains(&name.as_str()));
    }
    let is_table = |name: &str| TABLE_ENDINGS.iter().any(|ending| name.to_lowercase().ends_with(ending));
    let has_tables = parts.iter().any(|(name, _)| is_table(name));
    let (parts, ignored): (Vec<_>, Vec<_>) =
        parts.into_iter().partition(|(name, _)| if has_tables { is_table(name) } else { name.contains("part-") });
    match (parts.is_empty(), ignored.first()) {
        (true, None) => return Err(no_such_file(location)),
        (true, Some(_)) => {
            return Err(Error::input("the folder has no Arrow or Parquet parts").fix("name one file in it"));
        }
        _ => {}
    }
    let warning = ignored
        .first()
        .map(|(name, _)| format!("{} file(s) in the folder are not parts, such as {}", ignored.len(), quoted(name)));
    let partitioned = parts.iter().find_map(|(name, _)| name.rsplit_once('/')).map(|(folder, _)| {
        format!("parts lie in subfolders such as {}; a column that is only in their names is not read", quoted(folder))
    });
    let warnings = warning.into_iter().chain(partitioned).collect();
    let (parts, pieces) = parts.into_iter().map(|(name, object)| ((name, 0), Piece::File(object))).unzip();
    let arrangement = Arrangement::Folder { parts, descriptions };
    Ok(Located { location: location.clone(), pieces, vocab: None, arrangement, warnings })
}

impl Located {
    /// Joins the opened pieces, which must be alike.
    pub fn assemble(mut self, opened: Vec<Opened>) -> Result<Source> {
        if let Arrangement::Folder { parts, .. } = &mut self.arrangement {
            parts.iter_mut().zip(&opened).for_each(|((_, shards), opened)| *shards = opened.dataset.shards.len());
        }
        let names = self.pieces.iter().map(|piece| piece.name().unwrap_or_default());
        let mut filled = opened.into_iter().zip(names).filter(|(opened, _)| !opened.dataset.shards.is_empty());
        let (mut content, _) = filled.next().ok_or_else(|| no_rows(&self.location))?;
        for (part, name) in filled {
            // A Parquet part carries its own types, so there a column of nothing but nulls fits any.
            let is_parquet = matches!(part.format, formats::Format::Parquet(_));
            let joined = match part.format.name() == content.format.name() {
                true => content.dataset.layout.joined(&part.dataset.layout, is_parquet),
                false => Err("format".to_owned()),
            };
            let unlike = |what| {
                Error::input(format!("this part's {what} differs from that of the first"))
                    .about(name)
                    .fix("keep one table in a folder")
            };
            content.dataset.layout = joined.map_err(unlike)?.into();
            content.claimed_rows = None;
            content.dataset.shards.extend(part.dataset.shards);
        }
        content.dataset.count(std::iter::repeat(0));
        content.warnings.extend(self.warnings);
        let vocab = self.vocab.map(|vocab| vocab.location);
        Ok(Source { location: self.location, vocab, arrangement: self.arrangement, content })
    }
}

fn no_rows(location: &Location) -> Error {
    Error::input("the source is empty: it has no rows").about(location)
}

impl Source {
    /// Rows that a job made, to be written like any source.
    pub fn derived(location: Location, dataset: crate::Dataset) -> Self {
        Self {
            location,
            vocab: None,
            arrangement: Arrangement::File,
            content: Opened::new(formats::Format::JsonLines, dataset, Vec::new()),
        }
    }

    /// Records each shard's row count, and holds the total against the header's.
    pub fn count(&mut self, counts: Vec<u64>) -> Result<()> {
        self.content.dataset.count(counts);
        let rows = self.content.dataset.rows();
        let stale = |claimed| format!("the header row count is {claimed}, but the file has {rows} rows");
        match self.content.claimed_rows {
            _ if rows == 0 => return Err(no_rows(&self.location)),
            Some(claimed) if claimed > rows => {
                let error = Error::input(stale(claimed)).about(&self.location).at(Place::Line(1));
                return Err(error.fix("the file is truncated, or else correct its header"));
            }
            Some(claimed) if claimed < rows => self.content.warnings.push(stale(claimed) + "; all were read"),
            _ => {}
        }
        Ok(())
    }

    /// Whether blanks in a token are worth a warning: other tools split these formats on them.
    pub fn is_split_on_blanks(&self) -> bool {
        self.content.format.is_word_vectors()
    }
}
