//! Makes a job's files appear whole or not at all.
//!
//! On a disk they are staged, and renamed once all are written. A bucket has no rename, so there each object appears
//! as it is finished, under a marker that says the folder is incomplete. Either way the report comes last.

use std::cell::RefCell;
use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::INCOMPLETE;
use crate::storage::{Writer, local};
use crate::{Error, Fault, Location, Object, Result, Store, quoted};

const MANIFEST: &str = "_unskew.json";
const MANIFEST_VERSION: u32 = 1;
/// Ends a claim once the files under it are no longer those of a finished run.
const WRITING: &str = " is writing";
const STAGING: &str = ".unskew-staging-";

/// Fails once this process may no longer publish.
pub type Fence<'a> = &'a dyn Fn() -> Result<()>;

/// What we wrote in a folder, and so all that `--overwrite` may remove.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Manifest {
    version: u32,
    files: Vec<String>,
}

/// A claim on an output. Dropping it before [`Output::commit`] takes back all that it wrote.
pub struct Output<'a> {
    store: Store,
    fence: Fence<'a>,
    folder: Location,
    /// The name of the one file, if the folder is not ours.
    file: Option<String>,
    owner: String,
    overwrite: bool,
    sources: Vec<Location>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    planned: Vec<String>,
    old: Vec<String>,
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
        let (folder, file) = match at.split() {
            Some((folder, name)) if !is_folder => (folder, Some(name.to_owned())),
            _ => (at.clone(), None),
        };
        let (state, owner) = (RefCell::new(State { settled: true, ..State::default() }), owner.to_owned());
        let mut output =
            Self { store: store.clone(), fence, folder, file, owner, overwrite, sources: Vec::new(), state };
        // A cancelled job still takes its claim, so that it can tidy what it left before a restart.
        let (marker, own) = (output.marker()?, store.unrestricted().uncancelled());
        let (is_file, is_filled_folder) = (store.pin(at)?.is_some(), !store.children(at)?.is_empty());
        if is_folder && is_file {
            return Err(Error::input("this is a file, and a folder is needed").about(at));
        } else if !is_folder && is_filled_folder {
            return Err(Error::input("this is a folder, and a file is needed").about(at));
        }
        let claimed = || {
            Error::input("another job is writing this output, or died doing so")
                .about(at)
                .fix("wait, or give --overwrite")
        };
        let mut state = State::default();
        match own.get(&marker)? {
            None if !overwrite && (is_file || is_filled_folder) => return Err(exists(at)),
            None if !own.put_new(&marker, output.owner.as_bytes())? => return Err(claimed()),
            None => {}
            Some(claim) => {
                let claim = String::from_utf8_lossy(&claim);
                let claimant = claim.trim_end_matches(WRITING);
                if claimant != output.owner && !overwrite {
                    return Err(claimed());
                }
                // What the claimant had begun to publish is incomplete, and ours to remove if we fail too.
                (output.overwrite, state.cleared) = (true, claim.ends_with(WRITING));
                state.planned = if state.cleared { output.listed(&own)? } else { Vec::new() };
                own.put(&marker, format!("{}{}", output.owner, if state.cleared { WRITING } else { "" }).as_bytes())?;
                if let (Location::Local(_), Ok(staging)) = (at, output.folder.join(&format!("{STAGING}{claimant}"))) {
                    own.remove_all(&staging)?;
                }
            }
        }
        output.state = state.into();
        Ok(output)
    }

    /// The files that the folder's manifest lists.
    fn listed(&self, store: &Store) -> Result<Vec<String>> {
        let manifest = store.get(&self.folder.join(MANIFEST)?)?.and_then(|json| serde_json::from_slice(&json).ok());
        let manifest: Manifest = manifest.unwrap_or_default();
        if manifest.version > MANIFEST_VERSION {
            return Err(Error::input("a newer unskew wrote this folder")
                .about(&self.folder)
                .fix("upgrade, or choose another"));
        }
        Ok(manifest.files)
    }

    /// Where its files go.
    pub fn folder(&self) -> &Location {
        &self.folder
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    fn marker(&self) -> Result<Location> {
        self.folder.join(&self.file.as_ref().map_or(INCOMPLETE.to_owned(), |file| format!(".{file}.unskew-claim")))
    }

    fn staging(&self) -> Option<std::path::PathBuf> {
        let Location::Local(folder) = &self.folder else { return None };
        Some(folder.join(format!("{STAGING}{}", self.owner)))
    }

    /// Refuses to write over, or into, one of the job's inputs.
    pub fn protect(&mut self, source: &Location) -> Result<()> {
        let at = self.file.as_ref().map_or(Ok(self.folder.clone()), |file| self.folder.join(file))?;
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
        let old = match &self.file {
            Some(_) if self.overwrite => planned.to_vec(),
            Some(_) => Vec::new(),
            None => self.listed(&self.store.uncancelled())?,
        };
        for name in old.iter().chain(planned) {
            let location = self.folder.join(name)?;
            self.store.permit(&location)?;
            if self.sources.iter().any(|source| source.contains(&location.resolved())) {
                return Err(Error::input("this would be replaced, and it is the job's own input")
                    .about(location)
                    .fix("write somewhere else"));
            }
        }
        let ours: std::collections::HashSet<&String> = old.iter().collect();
        let may_clash = self.file.is_some() || self.overwrite;
        for name in planned.iter().filter(|name| may_clash && !ours.contains(name)) {
            let location = self.folder.join(name)?;
            if self.store.pin(&location)?.is_some() {
                let foreign = format!("the output has a file {} that unskew did not write", quoted(name));
                return Err(if self.overwrite {
                    Error::input(foreign).about(&self.folder).fix("move it away")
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
        let cleared = self.state.borrow().cleared;
        *self.state.borrow_mut() = State { planned, old, cleared, settled: false };
        if self.staging().is_none() && self.file.is_none() { self.clear() } else { Ok(()) }
    }

    /// The markers of folders inside ours that a reader could take for a source.
    fn inner_markers(&self) -> Result<Vec<Location>> {
        let state = self.state.borrow();
        let folders: std::collections::BTreeSet<&str> =
            state.planned.iter().filter_map(|name| Some(&name[..name.match_indices('/').nth(1)?.0])).collect();
        folders.into_iter().map(|folder| self.folder.join(&format!("{folder}/{INCOMPLETE}"))).collect()
    }

    fn check_claim(&self) -> Result<()> {
        (self.fence)()?;
        match self.store.unrestricted().get(&self.marker()?)? {
            Some(claim) if String::from_utf8_lossy(&claim).trim_end_matches(WRITING) == self.owner => Ok(()),
            _ => Err(Error::new(Fault::System, "another job has taken over this output").about(&self.folder)),
        }
    }

    /// Removes the earlier run's files, its report first, and records ours.
    fn clear(&self) -> Result<()> {
        self.check_claim()?;
        self.store.put(&self.marker()?, format!("{}{WRITING}", self.owner).as_bytes())?;
        self.inner_markers()?.iter().try_for_each(|marker| self.store.put(marker, self.owner.as_bytes()).map(drop))?;
        let mut state = self.state.borrow_mut();
        self.remove(&state.old)?;
        state.cleared = true;
        let manifest = serde_json::to_vec_pretty(&Manifest { version: MANIFEST_VERSION, files: state.planned.clone() });
        self.store.put(&self.folder.join(MANIFEST)?, &manifest.map_err(Error::system)?).map(drop)
    }

    fn remove(&self, names: &[String]) -> Result<()> {
        for name in names.iter().rev() {
            self.store.remove(&self.folder.join(name)?)?;
            if let Location::Local(folder) = &self.folder {
                // Only an empty folder goes; any other refuses.
                Path::new(name)
                    .ancestors()
                    .skip(1)
                    .take(name.matches('/').count())
                    .for_each(|inner| drop(std::fs::remove_dir(folder.join(inner))));
            }
        }
        Ok(())
    }

    /// Where a file is written for now. [`Self::plan`] has checked its final name against the access rules.
    fn draft(&self, name: &str) -> Result<Location> {
        self.staging().map_or_else(|| self.folder.clone(), Location::Local).join(name)
    }

    pub(super) fn create(&self, name: &str) -> Result<Writer> {
        self.store.unrestricted().create(&self.draft(name)?)
    }

    pub(super) fn finish(&self, writer: Writer) -> Result<()> {
        self.store.proceed()?;
        (self.fence)()?;
        writer.finish().map(drop)
    }

    pub(super) fn copy(&self, object: &Object, name: &str) -> Result<()> {
        (self.fence)()?;
        self.store.unrestricted().copy(object, &self.draft(name)?)?;
        self.store.remove_scratch(object)
    }

    pub fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.stream(name, |out| Ok(out.write_all(bytes)?))
    }

    /// Writes a file that is too large to hold.
    pub fn stream(&self, name: &str, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
        let mut out = self.create(name)?;
        write(&mut out)?;
        self.finish(out)
    }

    /// Makes the planned files appear, and gives up the claim.
    pub fn commit(self) -> Result<()> {
        self.store.proceed()?;
        self.check_claim()?;
        if let (Some(staging), Location::Local(folder)) = (self.staging(), &self.folder) {
            if self.file.is_none() {
                self.clear()?;
            }
            for name in &self.state.borrow().planned {
                local::rename(&staging.join(name), &folder.join(name), self.store.shared)?;
            }
        }
        self.release()
    }

    /// Gives up the claim, and leaves what is there.
    pub fn release(self) -> Result<()> {
        self.unclaim()
    }

    fn unclaim(&self) -> Result<()> {
        let own = self.store.unrestricted();
        if self.state.borrow().cleared {
            self.inner_markers()?.iter().try_for_each(|marker| own.remove(marker))?;
        }
        self.staging().iter().try_for_each(|staging| local::remove_all(staging))?;
        own.remove(&self.marker()?)?;
        self.state.borrow_mut().settled = true;
        Ok(())
    }

    fn abandon(&mut self) -> Result<()> {
        self.store = self.store.uncancelled();
        if let Err(lost) = self.check_claim() {
            return (self.fence)()
                .and_then(|()| self.staging().iter().try_for_each(|staging| local::remove_all(staging)))
                .and(Err(lost));
        }
        if self.state.borrow().cleared {
            self.remove(&self.listed(&self.store)?)?;
            self.store.remove(&self.folder.join(MANIFEST)?)?;
        }
        self.unclaim()?;
        if let (Location::Local(folder), None) = (&self.folder, &self.file) {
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
