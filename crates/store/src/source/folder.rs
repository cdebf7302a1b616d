//! Which files of a folder are the parts of its table.

use unskew_core::message::Message;

use super::Files;
use crate::names::{self, has_ending, is_hidden, is_note};
use crate::{Error, ErrorKind, Location, Object, Result, Store, manifest, quoted};

const TABLE_ENDINGS: [&str; 6] = ["parquet", "pq", "arrow", "arrows", "feather", "ipc"];
/// A file with one of these is not opened to see whether it is a table.
const OTHER_ENDINGS: [&str; 9] = ["json", "jsonl", "csv", "tsv", "txt", "md", "crc", "jpg", "png"];
/// What Hugging Face `datasets` saves beside its parts.
pub const DATASET_STATE: &str = "state.json";
const DATASET_INFO: &str = "dataset_info.json";

/// Refuses a folder whose files are not all current rows: one that is half written, or one with a log of its own.
pub fn check_whole(store: &Store, folder: &Location, files: &mut Files) -> Result<()> {
    manifest::check_folder(store, folder, files)?;
    if files.is_empty() {
        return Ok(());
    }
    let inside = files.iter().find_map(|(name, _)| lake_of(name));
    let Some(lake) = inside.map_or_else(|| enclosing_lake(store, folder), |lake| Ok(Some(lake)))? else {
        return Ok(());
    };
    if lake == "Lance" {
        return Err(Error::input("the folder is a table of LanceDB, whose format is not read")
            .fix("export it, as with pyarrow.parquet.write_table(table.to_arrow(), FILE)"));
    }
    let export = format!("spark.read.format(\"{}\").load(TABLE).write.parquet(FOLDER)", lake.to_lowercase());
    let problem = format!("the folder belongs to a table of {lake}, whose files also hold deleted and replaced rows");
    Err(Error::input(problem).fix(format!("export a snapshot as plain Parquet, as with {export}")))
}

/// The kind of table that a file keeps the log of.
fn lake_of(name: &str) -> Option<&'static str> {
    let has_part = |test: fn(&str) -> bool| name.split('/').any(test);
    if has_part(|part| part == "_delta_log") {
        Some("Delta")
    } else if has_part(|part| part.starts_with(".hoodie")) {
        Some("Hudi")
    } else if has_part(|part| part == "_versions") && name.ends_with(".manifest") {
        Some("Lance")
    } else {
        (has_part(|part| part == "metadata") && name.contains(".metadata.json")).then_some("Iceberg")
    }
}

/// Looks in the folder, and above it for as long as it is named like a table's `data` or a partition.
fn enclosing_lake(store: &Store, folder: &Location) -> Result<Option<&'static str>> {
    // A job may have the right to read a folder, and not the one above.
    let children = |folder: &Location| match store.children(folder) {
        Err(error) if matches!(error.kind, ErrorKind::Input | ErrorKind::Denied) => Ok(Vec::new()),
        outcome => outcome,
    };
    let mut folder = folder.resolved();
    loop {
        let mut names: Vec<String> = children(&folder)?.into_iter().map(|(name, _)| name).collect();
        if names.iter().any(|name| name == "metadata") {
            names.extend(children(&folder.join("metadata")?)?.into_iter().map(|(name, _)| format!("metadata/{name}")));
        }
        match (names.iter().find_map(|name| lake_of(name)), folder.split()) {
            (None, Some((parent, name))) if name == "data" || name.contains('=') => folder = parent,
            (lake, _) => return Ok(lake),
        }
    }
}

pub struct TableFolder {
    pub parts: Files,
    /// The files that go with them.
    pub descriptions: Files,
    pub warnings: Vec<Message>,
}

fn is_typed_table(store: &Store, name: &str, object: &Object) -> Result<bool> {
    if has_ending(name, &TABLE_ENDINGS) || has_ending(name, &OTHER_ENDINGS) {
        return Ok(has_ending(name, &TABLE_ENDINGS));
    }
    let head = store.head(object, 8)?;
    Ok([&b"PAR1\x15"[..], b"ARROW1\0", b"\xff\xff\xff\xff"].iter().any(|magic| head.starts_with(magic)))
}

/// Spark's, Dask's and DuckDB's names, and Hive's and Athena's, which have no ending.
fn is_named_as_part(name: &str, object: &Object) -> bool {
    let file = names::unpacked(names::file_name(name));
    name.contains("part-")
        || file.strip_prefix("data_").is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
        || (object.size > 0 && !file.contains('.') && file.starts_with(|first: char| first.is_ascii_digit()))
}

/// The parts that a saved dataset lists, or none for any other folder. It may also hold caches of the same rows.
pub fn saved_parts(store: &Store, files: &Files) -> Result<Vec<String>> {
    if files.iter().any(|(name, _)| name == "dataset_dict.json") {
        return Err(Error::input("the folder holds several datasets").fix("name the folder of one split"));
    }
    let Some((_, state)) = files.iter().find(|(name, _)| name == DATASET_STATE) else { return Ok(Vec::new()) };
    let state: serde_json::Value = serde_json::from_slice(&store.read_all(state)?).map_err(Error::corrupt)?;
    let listed = state["_data_files"].as_array().into_iter().flatten().filter_map(|file| file["filename"].as_str());
    let present = |listed: &str| match files.iter().any(|(name, _)| name == listed) {
        true => Ok(listed.to_owned()),
        false => Err(Error::input(format!("state.json names {}, which is not in the folder", quoted(listed)))),
    };
    listed.map(present).collect()
}

impl TableFolder {
    pub fn sort(store: &Store, mut files: Files) -> Result<Self> {
        files.sort_by_cached_key(|(name, _)| names::natural_order(name));
        let listed = saved_parts(store, &files)?;
        let visible = files.into_iter().filter(|(name, _)| !is_hidden(name));
        let (descriptions, files): (Files, Files) =
            visible.partition(|(name, _)| name == DATASET_STATE || name == DATASET_INFO);
        let mut parts = Files::new();
        let mut others = Files::new();
        for (name, object) in files {
            let is_part =
                if listed.is_empty() { is_typed_table(store, &name, &object)? } else { listed.contains(&name) };
            if is_part { &mut parts } else { &mut others }.push((name, object));
        }
        if parts.is_empty() {
            (parts, others) =
                others.into_iter().partition(|(name, object)| !is_note(name) && is_named_as_part(name, object));
        }
        if parts.is_empty() && !others.is_empty() {
            return Err(Error::input("the folder has no Arrow or Parquet parts")
                .fix(r#"name one file in it, or start the name of each part with "part-""#));
        }
        // An empty file with no ending is a marker.
        others.retain(|(name, object)| object.size > 0 || names::file_name(name).contains('.'));
        let mut warnings = Vec::new();
        if !others.is_empty() {
            let (count, names) = (others.len(), names::some_of(others.iter().map(|(name, _)| name.as_str())));
            warnings.push(format!("{count} file(s) in the folder are not parts, and are left out: {names}").into());
        }
        let mut subfolders = parts.iter().flat_map(|(name, _)| name.split('/').rev().skip(1));
        if let Some(folder) = subfolders.find(|folder| !folder.contains('=')).map(quoted) {
            let warning =
                format!("parts lie in subfolders such as {folder}; only a name like lang=en is read as a column");
            warnings.push(warning.into());
        }
        Ok(Self { parts, descriptions, warnings })
    }
}
