//! Which attempt may write an output.
//!
//! Attempts keep their files in a work folder inside the output, or beside it if it is one file. No name there is
//! ever used twice, so a process that wakes from a long pause cannot remove a later attempt's file by mistake.
//!
//! ```text
//! ATTEMPT.claim               the attempt holds the output until a later one removes this
//! ATTEMPT.commit              it has begun to publish
//! ATTEMPT.removal             it is deleting old files in a bucket
//! .unskew-staging-ATTEMPT/    its drafts, on a disk
//! ```

use std::cell::Cell;

use unskew_core::message::{argument, message};

use crate::names::{CLAIM, INCOMPLETE};
use crate::storage::local;
use crate::{Error, Lease, Location, Result, Store};

pub const COMMIT: &str = ".commit";
pub const REMOVAL: &str = ".removal";
/// Starts the names of staging folders and of temporary files.
const TEMPORARY: &str = ".unskew-";
const STAGING: &str = ".unskew-staging-";

/// Fails once this process may no longer publish.
pub type Fence<'a> = &'a dyn Fn() -> Result<()>;

/// Dropping it gives it up.
pub struct Claim<'a> {
    /// A cancelled job still takes its claim, so that it can tidy what it left before a restart.
    pub store: Store,
    pub folder: Location,
    /// The name of the one file, if the folder is not ours.
    pub file: Option<String>,
    fence: Fence<'a>,
    work: Location,
    job: String,
    /// The job's id and a random part, since a cluster's job starts again after a restart.
    attempt: String,
    lease: Option<Lease>,
    is_given_up: Cell<bool>,
}

pub fn taken_over(folder: &Location) -> Error {
    Error::system("another job has taken over this output").about(folder)
}

impl<'a> Claim<'a> {
    /// Another job's claim is taken from it only `by_force`, or if its process has died.
    pub fn take(
        store: &Store,
        fence: Fence<'a>,
        at: &Location,
        is_folder: bool,
        job: &str,
        by_force: bool,
    ) -> Result<Self> {
        let (folder, file) = match at.split() {
            Some((folder, name)) if !is_folder => (folder, Some(name.to_owned())),
            _ => (at.clone(), None),
        };
        let work_name = file.as_ref().map_or(INCOMPLETE.to_owned(), |file| format!(".{file}.unskew-claim"));
        let work = folder.join(&work_name)?;
        let store = store.unrestricted().uncancelled();
        let busy = || {
            Error::input("another job is writing this output, or died doing so")
                .about(at)
                .fix(message!["wait, or give ", argument("overwrite")])
        };
        if work.resolved() != folder.resolved().join(&work_name)? {
            return Err(Error::input("this is a link, where unskew needs a folder").about(work).fix("remove it"));
        } else if store.pin(&work)?.is_some() {
            // A killed run of an earlier release left a file by this name.
            if by_force { store.remove(&work)? } else { return Err(busy()) }
        }
        let attempt = format!("{job}_{}", uuid::Uuid::new_v4().simple());
        fence()?;
        let job = job.to_owned();
        let mut claim = Self { store, folder, file, fence, work, job, attempt, lease: None, is_given_up: false.into() };
        if let Some(Location::Local(staging)) = claim.staging() {
            std::fs::create_dir_all(&staging).map_err(|error| local::fault(&staging, error).about(at))?;
            // A cluster's job outlives its process, and so has no lease.
            claim.lease = (!claim.store.shared).then(|| Lease::take(&staging)).transpose()?;
        }
        claim.store.put(&claim.own(CLAIM)?, claim.job.as_bytes())?;
        let others = claim.others()?;
        let claimants = || others.iter().filter_map(|name| name.strip_suffix(CLAIM));
        if !by_force && claimants().any(|other| !claim.is_same_job(other) && !claim.has_died(other)) {
            return Err(busy());
        }
        // If this attempt still holds the output now, all that it listed came before it.
        claim.check()?;
        claimants().try_for_each(|other| claim.store.remove(&claim.entry(&format!("{other}{CLAIM}"))?))?;
        // One that has begun to publish may finish, until this one is ready to publish in its place.
        let others = claim.others()?;
        claim.check()?;
        let is_publishing = |attempt: &str| others.contains(&format!("{attempt}{COMMIT}"));
        claim.remove_drafts(others.iter().filter(|name| !name.strip_prefix(STAGING).is_some_and(is_publishing)))?;
        Ok(claim)
    }

    pub fn entry(&self, name: &str) -> Result<Location> {
        self.work.join(name)
    }

    /// This attempt's file with the given ending.
    pub fn own(&self, ending: &str) -> Result<Location> {
        self.entry(&format!("{}{ending}", self.attempt))
    }

    /// The names of other attempts' files.
    pub fn others(&self) -> Result<Vec<String>> {
        let names = self.store.children(&self.work)?.into_iter().map(|(name, _)| name);
        Ok(names.filter(|name| !name.contains(&self.attempt)).collect())
    }

    /// Whether an attempt, or its file, is of this job.
    pub fn is_same_job(&self, name: &str) -> bool {
        name.rsplit_once('_').is_some_and(|(job, _)| job == self.job)
    }

    fn has_died(&self, attempt: &str) -> bool {
        matches!(self.entry(&format!("{STAGING}{attempt}")), Ok(Location::Local(staging)) if Lease::has_lapsed(&staging))
    }

    /// Where drafts wait, on a disk.
    pub fn staging(&self) -> Option<Location> {
        self.entry(&format!("{STAGING}{}", self.attempt)).ok().filter(|staging| matches!(staging, Location::Local(_)))
    }

    /// Removes those of `names` that hold drafts on a disk, after which their attempts can change nothing.
    pub fn remove_drafts<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> Result<()> {
        for name in names.into_iter().filter(|name| name.starts_with(TEMPORARY)) {
            let entry = self.entry(name)?;
            if name.starts_with(STAGING) { self.store.remove_all(&entry) } else { self.store.remove(&entry) }?;
        }
        Ok(())
    }

    pub fn check(&self) -> Result<()> {
        let is_held = self.store.pin(&self.own(CLAIM)?)?.is_some();
        (self.fence)()?;
        if is_held { Ok(()) } else { Err(taken_over(&self.folder)) }
    }

    /// The true cause of a failure, if the output was taken over meanwhile.
    pub fn explain(&self, error: Error) -> Error {
        let is_lost = matches!(self.own(CLAIM).and_then(|claim| self.store.pin(&claim)), Ok(None));
        if is_lost { taken_over(&self.folder) } else { error }
    }

    pub fn give_up(&self) -> Result<()> {
        if self.is_given_up.replace(true) {
            return Ok(());
        }
        // An open file keeps its folder from being removed, on NFS and on Windows.
        self.lease.iter().for_each(Lease::end);
        self.staging().iter().try_for_each(|staging| self.store.remove_all(staging))?;
        self.store.remove(&self.own(CLAIM)?)?;
        // Only an empty folder goes.
        for folder in [Some(&self.work), self.file.is_none().then_some(&self.folder)] {
            if let Some(Location::Local(folder)) = folder {
                std::fs::remove_dir(folder).ok();
            }
        }
        Ok(())
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.give_up().ok();
    }
}
