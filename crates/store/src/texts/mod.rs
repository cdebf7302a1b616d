//! Documents to embed or to train on: a table's column, the lines of a file, or a folder of files.

mod reader;
mod shards;

use serde::{Deserialize, Serialize};
use unskew_core::message::Message;

use self::reader::TextReader;
pub use self::shards::TextShard;
use crate::layout::partition;
use crate::names::{is_hidden, is_note, natural_order, some_of};
use crate::source::{self, Files, folder};
use crate::{Error, Location, Result, Store};

/// How to read texts.
#[derive(Debug, Clone, Copy)]
pub struct TextOptions<'a> {
    pub column: &'a str,
    pub encoding: Option<&'a str>,
    /// Whether a file whose header names `column` is CSV. Otherwise a line may say anything.
    pub csv: bool,
    /// Whether a line past the limit is cut into several documents, and not refused.
    pub cuts_long_lines: bool,
    pub shard_rows: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Texts {
    pub shards: Vec<TextShard>,
    pub warnings: Vec<Message>,
}

impl Texts {
    /// With `verbatim`, a cell of CSV keeps an apostrophe that stands before a formula.
    pub fn read(store: &Store, url: &str, asked: TextOptions, verbatim: bool) -> Result<Self> {
        let url = &source::resolve_latest(store, url)?;
        let location = Location::parse(url)?;
        let mut files = if matches!(location, Location::Web(_)) { Vec::new() } else { store.list(&location)? };
        folder::check_whole(store, &location, &mut files).map_err(|error| error.about(&location))?;
        files.retain(|(name, _)| !is_hidden(name));
        let listed = folder::saved_parts(store, &files).map_err(|error| error.about(&location))?;
        let is_aside =
            |name: &String| (is_note(name) && !name.contains('/')) || !(listed.is_empty() || listed.contains(name));
        let (asides, mut files): (Files, Files) = files.into_iter().partition(|(name, _)| is_aside(name));
        files.sort_by_cached_key(|(name, _)| natural_order(name));
        let partition_fields =
            partition::fields(files.iter().map(|(name, _)| name.as_str())).map_err(|error| error.about(&location))?;
        let mut reader = TextReader::new(store, asked, verbatim);
        if !asides.is_empty() {
            let names = some_of(asides.iter().map(|(name, _)| name.as_str()));
            reader.warn(format!("these files of the folder are not read as texts: {names}"));
        }
        if files.is_empty() {
            reader.file(&source::fetch(store, url)?, false)?;
        }
        for (name, object) in &files {
            reader.out.enter_partition(&partition_fields, partition::values(name, &partition_fields))?;
            crate::manifest::verify(store, object)?;
            reader.file(object, true)?;
        }
        let texts = reader.finish()?;
        if texts.shards.is_empty() { Err(Error::input("there are no texts").about(location)) } else { Ok(texts) }
    }
}
