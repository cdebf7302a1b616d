//! `_unskew.json`: the files that a job wrote in a folder. Readers check files against it, and `--overwrite` removes
//! no others.

use std::collections::{BTreeMap, HashSet};
use std::io::BufRead;
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::names::{INCOMPLETE, is_hidden, is_note};
use crate::{Error, ErrorKind, Location, Object, Result, Store, quoted};

pub const NAME: &str = "_unskew.json";
const VERSION: u32 = 2;
/// These hold times and a job's id. They are listed by name alone, so that the same job gives the same manifest.
const REPORTS: [&str; 2] = ["report.json", "report.html"];
/// How many folders above a source may hold its manifest: enough for `METHOD/embeddings/` and three partition columns.
const MOST_LEVELS: usize = 6;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    pub files: Vec<String>,
    /// Absent in version 1.
    #[serde(default)]
    pub contents: BTreeMap<String, Contents>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Contents {
    size: u64,
    xxh3: String,
    /// In a bucket, a file that still has this ETag need not be read to be checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etag: Option<String>,
}

impl Contents {
    pub fn new(size: u64, checksum: u64) -> Self {
        Self { size, xxh3: format!("{checksum:016x}"), etag: None }
    }
}

fn disagreement(file: &str, how: &str) -> Error {
    Error::input(format!("the folder disagrees with its {NAME}: {} {how}", quoted(file)))
        .fix(format!("wait for the job that writes it, or run that again; if you changed it yourself, delete {NAME}"))
}

impl Manifest {
    pub fn new(files: Vec<(String, Contents)>) -> Self {
        let names = files.iter().map(|(name, _)| name.clone()).collect();
        let contents = files.into_iter().filter(|(name, _)| !REPORTS.contains(&name.as_str())).collect();
        Self { version: VERSION, files: names, contents }
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec_pretty(self).map_err(Error::system)
    }

    /// `None` if the folder has none, or one that is not valid.
    fn read(store: &Store, folder: &Location) -> Result<Option<Self>> {
        Ok(store.get(&folder.join(NAME)?)?.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    fn check_version(&self) -> Result<()> {
        match self.version > VERSION {
            true => Err(Error::input("a newer unskew wrote this folder").fix("upgrade, or choose another")),
            false => Ok(()),
        }
    }

    /// The names that a folder's manifest lists.
    pub fn names_in(store: &Store, folder: &Location) -> Result<Vec<String>> {
        let manifest = Self::read(store, folder)?.unwrap_or_default();
        manifest.check_version().map_err(|error| error.about(folder))?;
        Ok(manifest.files)
    }

    /// The nearest manifest above `location` that lists it or a file inside it, and the name of `location` there.
    fn above(store: &Store, location: &Location) -> Result<Option<(Self, String)>> {
        let mut folder = location.resolved();
        let mut name = String::new();
        for _ in 0..MOST_LEVELS {
            let Some((parent, last)) = folder.split() else { break };
            name = if name.is_empty() { last.to_owned() } else { format!("{last}/{name}") };
            match Self::read(store, &parent) {
                Ok(Some(manifest)) if manifest.files.iter().any(|file| Path::new(file).starts_with(&name)) => {
                    manifest.check_version()?;
                    return Ok(Some((manifest, name)));
                }
                // A job may have the right to read a folder, and not the one above.
                Err(error) if !matches!(error.kind, ErrorKind::Input | ErrorKind::Denied) => return Err(error),
                _ => folder = parent,
            }
        }
        Ok(None)
    }

    /// Checks the size, and leaves the checksum for [`verify`].
    fn check_file(&self, name: &str, object: &mut Object) -> Result<()> {
        match self.contents.get(name) {
            Some(listed) if listed.size != object.size => return Err(disagreement(name, "has another size")),
            Some(listed) if listed.etag.as_ref().is_none_or(|etag| etag.is_empty() || etag != object.etag()) => {
                object.xxh3 = Some(listed.xxh3.clone());
            }
            _ => {}
        }
        Ok(())
    }

    /// `files` are all that there are under `prefix`, each with its name below that.
    fn check_files<'a>(&self, prefix: &str, files: impl Iterator<Item = (&'a str, &'a mut Object)>) -> Result<()> {
        let listed: Vec<&str> = self.files.iter().filter_map(|name| name.strip_prefix(prefix)).collect();
        let is_data = |name: &str| !is_hidden(name) && !is_note(name) && !REPORTS.contains(&name);
        let mut missing: HashSet<&str> = listed.iter().copied().filter(|name| is_data(name)).collect();
        let endings: HashSet<_> = missing.iter().map(|name| Path::new(*name).extension()).collect();
        for (name, object) in files {
            if name.ends_with(INCOMPLETE) && self.version == 1 {
                return Err(half_written());
            } else if missing.remove(name) {
                self.check_file(&format!("{prefix}{name}"), object)?;
            } else if is_data(name) && endings.contains(&Path::new(name).extension()) {
                return Err(disagreement(name, "is not listed there"));
            }
        }
        listed.iter().find(|name| missing.contains(*name)).map_or(Ok(()), |name| Err(disagreement(name, "is missing")))
    }
}

fn half_written() -> Error {
    Error::input("the folder is half written").fix("wait for the job that writes it, or run that again")
}

/// Checks the names and sizes of a folder's files against the manifests inside it or, if it has none, above it.
pub fn check_folder(store: &Store, folder: &Location, files: &mut [(String, Object)]) -> Result<()> {
    let is_manifest = |prefix: &&str| (prefix.is_empty() || prefix.ends_with('/')) && !is_hidden(prefix);
    let mut checked: Vec<String> =
        files.iter().filter_map(|(name, _)| name.strip_suffix(NAME).filter(is_manifest).map(str::to_owned)).collect();
    for prefix in &checked {
        let json = store.get(&folder.join(&format!("{prefix}{NAME}"))?)?.unwrap_or_default();
        let manifest: Manifest =
            serde_json::from_slice(&json).map_err(|_| disagreement(&format!("{prefix}{NAME}"), "is damaged"))?;
        manifest.check_version()?;
        let is_nested = |name: &str| checked.iter().any(|inner| inner.len() > prefix.len() && name.starts_with(inner));
        let own = files.iter_mut().filter(|(name, _)| !is_nested(name));
        manifest.check_files("", own.filter_map(|(name, object)| Some((name.strip_prefix(prefix)?, object))))?;
    }
    if checked.is_empty()
        && !files.is_empty()
        && let Some((manifest, name)) = Manifest::above(store, folder)?
    {
        manifest.check_files(&format!("{name}/"), files.iter_mut().map(|(name, object)| (name.as_str(), object)))?;
        checked.push(String::new());
    }
    let is_unfinished =
        |name: &str| name.contains(INCOMPLETE) && !checked.iter().any(|prefix| name.starts_with(prefix));
    match files.iter().any(|(name, _)| is_unfinished(name) || name.starts_with("_temporary/")) {
        true => Err(half_written()),
        false => Ok(()),
    }
}

/// A file's current version, if its size is the one in any manifest that lists it.
pub fn pin(store: &Store, location: &Location) -> Result<Option<Object>> {
    let Some(mut object) = store.pin(location)? else { return Ok(None) };
    if let Some((manifest, name)) = Manifest::above(store, location)? {
        manifest.check_file(&name, &mut object).map_err(|error| error.about(location))?;
    }
    Ok(Some(object))
}

/// Reads a file, if its manifest left a checksum to compare.
pub fn verify(store: &Store, object: &Object) -> Result<()> {
    let Some(expected) = &object.xxh3 else { return Ok(()) };
    let mut reader = store.reader(object, 0..object.size);
    let mut hasher = Xxh3::new();
    while let bytes @ [_, ..] = reader.fill_buf()? {
        hasher.update(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    if format!("{:016x}", hasher.digest()) == *expected {
        return Ok(());
    }
    let name = object.location.split().map_or("", |(_, name)| name);
    Err(disagreement(name, "has other contents").about(object.name()))
}

/// [`pin`] and [`verify`].
pub fn pin_verified(store: &Store, location: &Location) -> Result<Option<Object>> {
    pin(store, location)?.map(|object| verify(store, &object).map(|()| object)).transpose()
}
