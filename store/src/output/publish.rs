//! Makes a job's files appear whole or not at all.
//!
//! Each file is first a [`Draft`], and an earlier output stays as it is until all are. They then appear, the parts of a
//! table together and the report last, under a marker that says the folder is incomplete.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::io::Write;

use super::claim::{Claim, Found};
use super::order::Order;
use super::{manifest, together};
use crate::names::INCOMPLETE;
use crate::storage::{Draft, Writer, Written, local};
use crate::{Error, Location, Result, Store, quoted};

/// Fails once this process may no longer publish.
pub type Fence<'a> = &'a dyn Fn() -> Result<()>;

/// A claim on an output. Dropping it before [`Output::commit`] takes back all that it wrote.
pub struct Output<'a> {
    store: Store,
    fence: Fence<'a>,
    claim: Claim,
    overwrite: bool,
    sources: Vec<Location>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    planned: Vec<String>,
    old: Vec<String>,
    drafts: HashMap<String, Draft>,
    /// Whether the old files are gone, so that any planned name there is ours.
    cleared: bool,
    settled: bool,
}

fn exists(location: &Location) -> Error {
    Error::input("the output exists").about(location).fix("choose another, or give --overwrite")
}

impl<'a> Output<'a> {
    /// Claims a folder, or with `is_folder` false one file. A claim that `owner` already holds is taken up again.
    pub fn claim(
        store: &Store,
        fence: Fence<'a>,
        at: &Location,
        is_folder: bool,
        owner: &str,
        overwrite: bool,
    ) -> Result<Self> {
        store.permit(at)?;
        let mut claim = Claim::new(store, at, is_folder, owner);
        claim.tidy_after_dead_process()?;
        let is_file = store.pin(at)?.is_some();
        let is_filled_folder = !store.children(at)?.is_empty();
        if is_folder && is_file {
            return Err(Error::input("this is a file, and a folder is needed").about(at));
        } else if !is_folder && is_filled_folder {
            return Err(Error::input("this is a folder, and a file is needed").about(at));
        }
        let found = claim.found()?;
        if found.is_none() && !overwrite && (is_file || is_filled_folder) {
            return Err(exists(at));
        }
        // What an earlier claimant had begun to publish is incomplete, and ours to remove if we fail too.
        let cleared = matches!(found, Some(Found { is_publishing: true, .. }));
        let planned = if cleared { manifest::listed(&store.uncancelled(), &claim.folder)? } else { Vec::new() };
        if !claim.take(found.as_ref(), overwrite)? {
            return Err(Error::input("another job is writing this output, or died doing so")
                .about(at)
                .fix("wait, or give --overwrite"));
        }
        let state = RefCell::new(State { planned, cleared, ..State::default() });
        Ok(Self {
            store: store.clone(),
            fence,
            claim,
            overwrite: overwrite || found.is_some(),
            sources: Vec::new(),
            state,
        })
    }

    /// Where its files go.
    pub fn folder(&self) -> &Location {
        &self.claim.folder
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Refuses to write over, or into, one of the job's inputs.
    pub fn protect(&mut self, source: &Location) -> Result<()> {
        let at = self.claim.file.as_ref().map_or(Ok(self.folder().clone()), |file| self.folder().join(file))?;
        let source = source.resolved();
        if source.contains(&at.resolved()) {
            return Err(Error::input("the output is the source, or lies inside it")
                .about(at)
                .fix("write it somewhere else"));
        }
        self.sources.push(source);
        self.replaced(&[]).map(drop)
    }

    /// The files of an earlier run that must go, if `planned` can be written without harm to anything else.
    fn replaced(&self, planned: &[String]) -> Result<Vec<String>> {
        let old = match &self.claim.file {
            Some(_) if self.overwrite => planned.to_vec(),
            Some(_) => Vec::new(),
            None => manifest::listed(&self.store.uncancelled(), self.folder())?,
        };
        for name in old.iter().chain(planned) {
            let location = self.folder().join(name)?;
            self.store.permit(&location)?;
            if self.sources.iter().any(|source| source.contains(&location.resolved())) {
                return Err(Error::input("this would be replaced, and it is the job's own input")
                    .about(location)
                    .fix("write somewhere else"));
            }
        }
        let ours: std::collections::HashSet<&String> = old.iter().collect();
        let may_clash = self.claim.file.is_some() || self.overwrite;
        for name in planned.iter().filter(|name| may_clash && !ours.contains(name)) {
            let location = self.folder().join(name)?;
            if self.store.pin(&location)?.is_some() {
                let foreign = format!("the output has a file {} that unskew did not write", quoted(name));
                return Err(if self.overwrite {
                    Error::input(foreign).about(self.folder()).fix("move it away")
                } else {
                    exists(&location)
                });
            }
        }
        Ok(old)
    }

    /// Announces the files that will be written, in the order that they are to appear.
    pub fn plan(&self, planned: Vec<String>) -> Result<()> {
        let old = self.replaced(&planned)?;
        let mut state = self.state.borrow_mut();
        state.planned = planned;
        state.old = old;
        Ok(())
    }

    /// [`Self::plan`] has checked the name against the access rules.
    pub(super) fn create(&self, name: &str) -> Result<Writer> {
        self.store.unrestricted().create(&self.claim.staging().as_ref().unwrap_or(self.folder()).join(name)?)
    }

    fn add(&self, name: &str, draft: Draft) -> Result<()> {
        self.state.borrow_mut().drafts.insert(name.to_owned(), draft);
        self.store.proceed()
    }

    pub(super) fn finish(&self, name: &str, writer: Writer) -> Result<()> {
        self.add(name, writer.into_draft(&self.folder().join(name)?)?)
    }

    /// What another process needs to write a planned file.
    pub fn order(&self, name: &str) -> Result<Order> {
        let staging = self.claim.staging();
        if let Some(Location::Local(folder)) = &staging {
            std::fs::create_dir_all(folder).map_err(|error| local::fault(folder, error))?;
        }
        Ok(Order { to: self.folder().join(name)?, staging })
    }

    /// Takes what one attempt at its order wrote as the file.
    pub fn take(&self, name: &str, written: Written) -> Result<()> {
        self.add(name, written.into_draft(&self.folder().join(name)?)?)
    }

    /// Writes a small file.
    pub fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        match self.claim.staging() {
            Some(_) => self.stream(name, |out| Ok(out.write_all(bytes)?)),
            None => self.add(name, Draft::held(bytes, &self.folder().join(name)?)),
        }
    }

    /// Writes a file that is too large to hold.
    pub fn stream(&self, name: &str, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
        let mut out = self.create(name)?;
        write(&mut out)?;
        self.finish(name, out)
    }

    /// The markers of folders inside ours that a reader could take for a source.
    fn inner_markers(&self) -> Result<Vec<Location>> {
        let state = self.state.borrow();
        let folders: BTreeSet<&str> =
            state.planned.iter().filter_map(|name| Some(&name[..name.match_indices('/').nth(1)?.0])).collect();
        folders.into_iter().map(|folder| self.folder().join(&format!("{folder}/{INCOMPLETE}"))).collect()
    }

    /// Removes the earlier run's files, its report first, and records ours.
    fn clear(&self) -> Result<()> {
        self.claim.mark_publishing()?;
        self.inner_markers()?.iter().try_for_each(|marker| self.store.put(marker, b"").map(drop))?;
        let mut state = self.state.borrow_mut();
        let can_go = |name: &&String| !state.drafts.get(*name).is_some_and(Draft::is_tied_to_its_name);
        manifest::remove(&self.store, self.folder(), &state.old.iter().filter(can_go).cloned().collect::<Vec<_>>())?;
        state.cleared = true;
        manifest::write(&self.store, self.folder(), &state.planned)
    }

    /// Makes the planned files appear, and gives up the claim.
    pub fn commit(self) -> Result<()> {
        self.store.proceed()?;
        (self.fence)()?;
        self.claim.check()?;
        let planned = self.state.borrow().planned.clone();
        if let Some(name) = planned.iter().find(|name| !self.state.borrow().drafts.contains_key(*name)) {
            return Err(Error::system(format!("the file {} was planned and not written", quoted(name))));
        } else if self.claim.file.is_none() {
            self.clear()?;
        }
        let mut drafts = std::mem::take(&mut self.state.borrow_mut().drafts);
        let mut store = self.store.unrestricted();
        // Once an earlier output has gone, to cancel would leave neither.
        if !self.state.borrow().old.is_empty() {
            store = store.uncancelled();
        }
        for run in together::runs(&planned) {
            (self.fence)()?;
            let drafts: Vec<Draft> = run.iter().filter_map(|name| drafts.remove(name)).collect();
            let folders: BTreeSet<_> = drafts.iter().filter_map(Draft::folder).filter(|_| store.shared).collect();
            together::each(drafts, |draft| store.proceed().and_then(|()| draft.publish(&store)))?;
            folders.iter().try_for_each(|folder| local::sync(folder).map_err(|error| local::fault(folder, error)))?;
        }
        self.release()
    }

    /// Gives up the claim, and leaves what is there.
    pub fn release(self) -> Result<()> {
        self.unclaim()
    }

    fn unclaim(&self) -> Result<()> {
        if self.state.borrow().cleared {
            self.inner_markers()?.iter().try_for_each(|marker| self.store.unrestricted().remove(marker))?;
        }
        self.claim.give_up()?;
        self.state.borrow_mut().settled = true;
        Ok(())
    }

    fn abandon(&mut self) -> Result<()> {
        self.store = self.store.uncancelled();
        (self.fence)()?;
        if self.claim.check().is_err() {
            return self.claim.remove_staging();
        } else if self.state.borrow().cleared {
            manifest::remove_all(&self.store, self.folder())?;
        }
        self.unclaim()?;
        if let (Location::Local(folder), None) = (self.folder(), &self.claim.file) {
            std::fs::remove_dir(folder).ok();
        }
        Ok(())
    }
}

impl Drop for Output<'_> {
    fn drop(&mut self) {
        if !self.state.get_mut().settled {
            // If this fails too, the marker stays and says that the output is incomplete.
            self.abandon().ok();
        }
    }
}
