//! `{latest}` in a URL, and its like.

use crate::names::{CLAIM, INCOMPLETE, is_hidden, natural_order};
use crate::{Error, Location, Result, Store};

/// The URLs that `placeholder` in `url` can stand for: each finished folder there, last name first.
pub fn finished_folders(store: &Store, url: &str, placeholder: &str) -> Result<Vec<String>> {
    let Some((before, after)) = url.split_once(placeholder) else { return Ok(vec![url.to_owned()]) };
    let (parent, prefix) = before
        .rsplit_once(std::path::is_separator)
        .map_or((".", before), |(parent, prefix)| (&before[..=parent.len()], prefix));
    let parent = Location::parse(parent)?;
    let mut folders = Vec::new();
    let mut children = store.children(&parent)?;
    children.sort_by_cached_key(|(name, _)| natural_order(name));
    for (name, _) in children.into_iter().rev().filter(|(name, is_folder)| *is_folder && !is_hidden(name)) {
        let (Some(middle), Ok(folder)) = (name.strip_prefix(prefix), parent.join(&name)) else { continue };
        if store.permit(&folder).is_err() {
            continue;
        }
        let inside = store.children(&folder)?;
        let has = |marker: &str| inside.iter().any(|(name, _)| name == marker);
        let work = if has(INCOMPLETE) { store.children(&folder.join(INCOMPLETE)?)? } else { Vec::new() };
        let is_claimed =
            inside.contains(&(INCOMPLETE.to_owned(), false)) || work.iter().any(|(name, _)| name.ends_with(CLAIM));
        if inside.iter().any(|(name, _)| name != INCOMPLETE) && !is_claimed && !has("_temporary") {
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
