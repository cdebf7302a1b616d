//! Turns drafts into an output, in such a way that a process that is paused at any point cannot harm a later output.
//!
//! A check followed by a write cannot ensure that, since the pause may fall between them. So an attempt first records
//! its drafts, and a later attempt revokes them before it publishes its own. A draft that is gone cannot appear.
//!
//! On a disk, an old file is removed by moving it among the drafts, which fails once they are gone. A bucket's delete
//! can be neither revoked nor made conditional. It is announced first, and no other attempt writes those names meanwhile.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::claim::{COMMIT, Claim, REMOVAL, taken_over};
use super::together;
use crate::manifest::{self, Manifest};
use crate::storage::{Draft, local, retrying_if};
use crate::{Error, Location, Result, Store, quoted};

/// What an attempt is about to do. It stays until that attempt or a later one has finished.
#[derive(Default, Serialize, Deserialize)]
pub struct CommitRecord {
    /// The files of earlier runs.
    pub old: BTreeSet<String>,
    /// The manifest's first, so that readers refuse the folder until all the others have appeared.
    pub drafts: Vec<(String, Draft)>,
}

impl CommitRecord {
    fn names(&self) -> impl Iterator<Item = &String> {
        self.old.iter().chain(self.drafts.iter().map(|(name, _)| name))
    }
}

fn put(claim: &Claim, ending: &str, value: &impl Serialize) -> Result<()> {
    claim.store.put(&claim.own(ending)?, &serde_json::to_vec(value).map_err(Error::system)?).map(drop)
}

/// Each of the other attempts' files that has this ending and is still there, with its name.
fn read<'n, T: DeserializeOwned>(claim: &Claim, others: &'n [String], ending: &str) -> Result<Vec<(&'n String, T)>> {
    let mut found = Vec::new();
    for name in others.iter().filter(|name| name.ends_with(ending)) {
        let json = claim.store.get(&claim.entry(name)?)?;
        found.extend(json.and_then(|json| serde_json::from_slice(&json).ok()).map(|value| (name, value)));
    }
    Ok(found)
}

/// The files that unskew wrote in a folder, or had begun to publish there.
pub fn earlier_files(claim: &Claim) -> Result<BTreeSet<String>> {
    let others = claim.others()?;
    let records = read::<CommitRecord>(claim, &others, COMMIT)?;
    let unfinished = records.iter().flat_map(|(_, record)| record.names()).filter(|name| *name != manifest::NAME);
    Ok(unfinished.cloned().chain(Manifest::names_in(&claim.store, &claim.folder)?).collect())
}

pub fn revoke(claim: &Claim, drafts: &[(String, Draft)]) -> Result<()> {
    let folder = &claim.folder;
    together::each(drafts.iter().collect(), |(name, draft)| draft.revoke(&folder.join(name)?))
}

/// A commit that has been recorded, and whose earlier attempts can no longer change anything.
pub struct Commit<'a> {
    claim: &'a Claim<'a>,
    record: &'a CommitRecord,
    /// The files of earlier attempts.
    others: Vec<String>,
}

impl<'a> Commit<'a> {
    /// If this fails, the output is as it was.
    pub fn begin(claim: &'a Claim<'a>, record: &'a CommitRecord) -> Result<Self> {
        let begin = || {
            put(claim, COMMIT, record)?;
            let commit = Self { claim, record, others: claim.others()? };
            // A later attempt takes the claim after this check, and so will find the record.
            claim.check()?;
            // A live attempt withdraws its notice within moments, once it has deleted the files or has seen this record.
            retrying_if(Some(4), || commit.check_removals(), Error::is_bad_input)?;
            claim.remove_drafts(&commit.others)?;
            for (_, earlier) in read::<CommitRecord>(claim, &commit.others, COMMIT)? {
                revoke(claim, &earlier.drafts)?;
            }
            Ok(commit)
        };
        begin().inspect_err(|_| drop(claim.own(COMMIT).and_then(|own| claim.store.remove(&own))))
    }

    fn check_removals(&self) -> Result<()> {
        for (notice, names) in read::<HashSet<String>>(self.claim, &self.others, REMOVAL)? {
            if let Some((name, _)) = self.record.drafts.iter().find(|(name, _)| names.contains(name)) {
                let problem =
                    format!("another job is removing files that this one would write, such as {}", quoted(name));
                let fix = format!("wait for it or, if its process has ended, delete {}", self.claim.entry(notice)?);
                return Err(Error::input(problem).about(&self.claim.folder).fix(fix));
            }
        }
        Ok(())
    }

    /// Makes the drafts appear, and removes the old files that none replaces. Cancelling `store` stops it.
    pub fn publish(&self, store: &Store, old: &BTreeSet<String>) -> Result<()> {
        let folder = &self.claim.folder;
        for run in together::runs(&self.record.drafts) {
            together::each(run.iter().collect(), |(name, draft)| {
                store.proceed().and_then(|()| draft.publish(&folder.join(name)?))
            })?;
            if let (Location::Local(folder), true) = (folder, store.shared) {
                let inner: BTreeSet<_> = run.iter().filter_map(|(name, _)| Path::new(name).parent()).collect();
                for inner in inner.into_iter().map(|inner| folder.join(inner)) {
                    local::sync(&inner).map_err(|error| local::fault(&inner, error))?;
                }
            }
        }
        let written: HashSet<&String> = self.record.drafts.iter().map(|(name, _)| name).collect();
        self.remove(old.iter().filter(|name| !written.contains(name)).collect())
    }

    fn check_record(&self) -> Result<()> {
        let record = self.claim.store.pin(&self.claim.own(COMMIT)?)?;
        record.map(drop).ok_or_else(|| taken_over(&self.claim.folder))
    }

    fn check_is_latest(&self) -> Result<()> {
        if self.claim.others()?.iter().any(|name| name.ends_with(COMMIT) && !self.others.contains(name)) {
            return Err(taken_over(&self.claim.folder));
        }
        self.check_record()
    }

    fn remove(&self, names: Vec<&String>) -> Result<()> {
        let Claim { store, folder, .. } = self.claim;
        if names.is_empty() {
            return Ok(());
        } else if let (Some(Location::Local(staging)), Location::Local(path)) = (self.claim.staging(), folder) {
            for (number, name) in names.iter().enumerate() {
                folder.join(name)?;
                local::discard(&path.join(name), &staging.join(format!("old-{number}")))?;
            }
            let inner =
                names.iter().flat_map(|name| Path::new(name).ancestors().skip(1).take(name.matches('/').count()));
            // Only an empty folder goes, and the deepest first.
            for inner in inner.collect::<BTreeSet<_>>().into_iter().rev() {
                std::fs::remove_dir(path.join(inner)).ok();
            }
            return Ok(());
        }
        // A notice would hold up later jobs if this process ended before withdrawing it, so none is left in vain.
        self.check_is_latest()?;
        let remove = || {
            put(self.claim, REMOVAL, &names)?;
            // A later attempt has either left its record by now, or removed ours, or will find the notice.
            self.check_is_latest()?;
            together::each(names.clone(), |name| store.remove(&folder.join(name)?))
        };
        remove().and(store.remove(&self.claim.own(REMOVAL)?))
    }

    /// Removes all that this attempt and the earlier ones have published.
    pub fn take_back(self) -> Result<()> {
        let (manifest, files): (Vec<_>, Vec<_>) = self.record.names().partition(|name| *name == manifest::NAME);
        self.remove(files)?;
        self.remove(manifest)?;
        self.end()
    }

    /// Fails if a later attempt has finished first.
    pub fn end(self) -> Result<()> {
        self.check_record()?;
        for name in self.others.iter().filter(|name| name.ends_with(COMMIT)) {
            self.claim.store.remove(&self.claim.entry(name)?)?;
        }
        self.claim.store.remove(&self.claim.own(COMMIT)?)
    }
}

/// Takes back what this job had published before a restart, unless that had begun to replace an earlier output.
pub fn take_back_earlier_attempts(claim: &Claim) -> Result<()> {
    let others = claim.others()?;
    let records = read::<CommitRecord>(claim, &others, COMMIT)?;
    if records.is_empty() || !records.iter().all(|(name, record)| claim.is_same_job(name) && record.old.is_empty()) {
        return Ok(());
    }
    let old = records.iter().flat_map(|(_, record)| record.names()).cloned().collect();
    Commit::begin(claim, &CommitRecord { old, drafts: Vec::new() })?.take_back()
}
