//! Which job may write an output. A marker beside it names the job.

use crate::names::INCOMPLETE;
use crate::{Error, Lease, Location, Result, Store};

/// Ends a marker once the files under it are no longer those of a finished run.
const PUBLISHING: &str = " is writing";
const STAGING: &str = ".unskew-staging-";

pub struct Claim {
    /// A cancelled job still takes its claim, so that it can tidy what it left before a restart.
    store: Store,
    pub folder: Location,
    /// The name of the one file, if the folder is not ours.
    pub file: Option<String>,
    owner: String,
    lease: Option<Lease>,
}

/// What a marker says.
pub struct Found {
    owner: String,
    pub is_publishing: bool,
}

impl Claim {
    /// Not yet taken.
    pub fn new(store: &Store, at: &Location, is_folder: bool, owner: &str) -> Self {
        let (folder, file) = match at.split() {
            Some((folder, name)) if !is_folder => (folder, Some(name.to_owned())),
            _ => (at.clone(), None),
        };
        Self { store: store.unrestricted().uncancelled(), folder, file, owner: owner.to_owned(), lease: None }
    }

    fn marker(&self) -> Result<Location> {
        self.folder.join(&self.file.as_ref().map_or(INCOMPLETE.to_owned(), |file| format!(".{file}.unskew-claim")))
    }

    fn staging_of(&self, owner: &str) -> Option<Location> {
        self.folder.join(&format!("{STAGING}{owner}")).ok().filter(|staging| matches!(staging, Location::Local(_)))
    }

    /// Where files wait, on a disk.
    pub fn staging(&self) -> Option<Location> {
        self.staging_of(&self.owner)
    }

    pub fn found(&self) -> Result<Option<Found>> {
        Ok(self.store.get(&self.marker()?)?.map(|marker| {
            let marker = String::from_utf8_lossy(&marker);
            Found { owner: marker.trim_end_matches(PUBLISHING).to_owned(), is_publishing: marker.ends_with(PUBLISHING) }
        }))
    }

    /// Removes the marker and the drafts of a process that was killed. If it had begun to publish, the folder stays
    /// marked as incomplete.
    pub fn tidy_after_dead_process(&self) -> Result<()> {
        let Some(found) = self.found()?.filter(|found| !found.is_publishing) else { return Ok(()) };
        match self.staging_of(&found.owner) {
            Some(Location::Local(staging)) if Lease::has_lapsed(&staging) => {
                self.store.remove(&self.marker()?)?;
                self.store.remove_all(&Location::Local(staging))
            }
            _ => Ok(()),
        }
    }

    /// False if it is another job's, and may not be taken `by_force`.
    pub fn take(&mut self, found: Option<&Found>, by_force: bool) -> Result<bool> {
        match found {
            None if !self.store.put_new(&self.marker()?, self.owner.as_bytes())? => return Ok(false),
            None => {}
            Some(found) if found.owner != self.owner && !by_force => return Ok(false),
            Some(found) => {
                self.mark(found.is_publishing)?;
                self.staging_of(&found.owner).iter().try_for_each(|staging| self.store.remove_all(staging))?;
            }
        }
        // A cluster's job outlives its process, and so has no lease.
        if let Some(Location::Local(staging)) = self.staging().filter(|_| !self.store.shared) {
            self.lease = Some(Lease::take(&staging).inspect_err(|_| drop(self.give_up()))?);
        }
        Ok(true)
    }

    fn mark(&self, is_publishing: bool) -> Result<()> {
        let marker = format!("{}{}", self.owner, if is_publishing { PUBLISHING } else { "" });
        self.store.put(&self.marker()?, marker.as_bytes()).map(drop)
    }

    pub fn mark_publishing(&self) -> Result<()> {
        self.mark(true)
    }

    pub fn check(&self) -> Result<()> {
        match self.found()? {
            Some(found) if found.owner == self.owner => Ok(()),
            _ => Err(Error::system("another job has taken over this output").about(&self.folder)),
        }
    }

    pub fn remove_staging(&self) -> Result<()> {
        self.staging().iter().try_for_each(|staging| self.store.remove_all(staging))
    }

    pub fn give_up(&self) -> Result<()> {
        // An open file keeps its folder from being removed, on NFS and on Windows.
        self.lease.iter().for_each(Lease::end);
        self.remove_staging()?;
        self.store.remove(&self.marker()?)
    }
}
