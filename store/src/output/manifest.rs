//! `_unskew.json`: what we wrote in a folder, and so all that we may ever remove from it.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::together;
use crate::{Error, Location, Result, Store};

const NAME: &str = "_unskew.json";
const VERSION: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
struct Manifest {
    version: u32,
    files: Vec<String>,
}

pub fn listed(store: &Store, folder: &Location) -> Result<Vec<String>> {
    let manifest = store.get(&folder.join(NAME)?)?.and_then(|json| serde_json::from_slice(&json).ok());
    let manifest: Manifest = manifest.unwrap_or_default();
    if manifest.version > VERSION {
        return Err(Error::input("a newer unskew wrote this folder").about(folder).fix("upgrade, or choose another"));
    }
    Ok(manifest.files)
}

pub fn write(store: &Store, folder: &Location, files: &[String]) -> Result<()> {
    let json = serde_json::to_vec_pretty(&Manifest { version: VERSION, files: files.to_vec() });
    store.put(&folder.join(NAME)?, &json.map_err(Error::system)?).map(drop)
}

/// Removes some of a folder's files, the last first.
pub fn remove(store: &Store, folder: &Location, names: &[String]) -> Result<()> {
    for run in together::runs(names).rev() {
        together::each(run.iter().collect(), |name| store.remove(&folder.join(name)?))?;
    }
    if let Location::Local(folder) = folder {
        let inner = names.iter().flat_map(|name| Path::new(name).ancestors().skip(1).take(name.matches('/').count()));
        // Only an empty folder goes; any other refuses.
        inner
            .collect::<BTreeSet<_>>()
            .into_iter()
            .rev()
            .for_each(|inner| drop(std::fs::remove_dir(folder.join(inner))));
    }
    Ok(())
}

/// Removes every listed file, and the list.
pub fn remove_all(store: &Store, folder: &Location) -> Result<()> {
    remove(store, folder, &listed(store, folder)?)?;
    store.remove(&folder.join(NAME)?)
}
