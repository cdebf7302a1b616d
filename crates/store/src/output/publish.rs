//! A job's output, from its claim to its commit. An earlier output stays as it is until every file is a [`Draft`].

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::io::Write;

use unskew_core::message::{argument, message};

use super::claim::{Claim, Fence};
use super::commit::{self, Commit, CommitRecord};
use super::order::Order;
use crate::manifest::{self, Contents, Manifest};
use crate::names::INCOMPLETE;
use crate::storage::{Draft, Writer};
use crate::{Error, Location, Result, Store, quoted};

/// A claim on an output. Dropping it before [`Output::commit`] takes back all that it wrote.
pub struct Output<'a> {
    store: Store,
    claim: Claim<'a>,
    overwrite: bool,
    sources: Vec<Location>,
    planned: RefCell<Vec<String>>,
    drafts: RefCell<HashMap<String, Draft>>,
    is_settled: bool,
}

fn exists(location: &Location) -> Error {
    Error::input("the output exists").about(location).fix(message!["choose another, or give ", argument("overwrite")])
}

impl<'a> Output<'a> {
    /// Claims a folder, or with `is_folder` false one file. A claim that `job` already holds is taken up again.
    pub fn claim(
        store: &Store,
        fence: Fence<'a>,
        at: &Location,
        is_folder: bool,
        job: &str,
        overwrite: bool,
    ) -> Result<Self> {
        let is_file = store.pin(at)?.is_some();
        let is_filled_folder = store.children(at)?.iter().any(|(name, _)| name != INCOMPLETE);
        if is_folder && is_file {
            return Err(Error::input("this is a file, and a folder is needed").about(at));
        } else if !is_folder && is_filled_folder {
            return Err(Error::input("this is a folder, and a file is needed").about(at));
        } else if !overwrite && (is_file || is_filled_folder) {
            return Err(exists(at));
        }
        Ok(Self {
            store: store.clone(),
            claim: Claim::take(store, fence, at, is_folder, job, overwrite)?,
            overwrite,
            sources: Vec::new(),
            planned: RefCell::default(),
            drafts: RefCell::default(),
            is_settled: false,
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
        self.old_files().map(drop)
    }

    fn check_replaceable(&self, name: &str) -> Result<()> {
        let location = self.folder().join(name)?;
        self.store.permit(&location)?;
        let resolved = location.resolved();
        if self.sources.iter().any(|source| source.contains(&resolved)) {
            return Err(Error::input("this would be replaced, and it is the job's own input")
                .about(location)
                .fix("write somewhere else"));
        }
        Ok(())
    }

    /// The files of earlier runs, if the job may replace them.
    fn old_files(&self) -> Result<BTreeSet<String>> {
        let old = match (&self.claim.file, self.overwrite) {
            (Some(_), true) => self.planned.borrow().iter().cloned().collect(),
            (Some(_), false) => BTreeSet::new(),
            (None, _) => commit::earlier_files(&self.claim)?,
        };
        old.iter().try_for_each(|name| self.check_replaceable(name))?;
        Ok(old)
    }

    /// Announces the files that will be written, in the order that they are to appear.
    pub fn plan(&self, planned: Vec<String>) -> Result<()> {
        self.planned.replace(planned);
        let old = self.old_files()?;
        let may_clash = self.claim.file.is_some() || self.overwrite;
        for name in self.planned.borrow().iter().filter(|name| !old.contains(*name)) {
            self.check_replaceable(name)?;
            let location = self.folder().join(name)?;
            if may_clash && self.store.pin(&location)?.is_some() {
                let foreign = format!("the output has a file {} that unskew did not write", quoted(name));
                return Err(if self.overwrite {
                    Error::input(foreign).about(self.folder()).fix("move it away")
                } else {
                    exists(&location)
                });
            }
        }
        Ok(())
    }

    /// What another process needs to write a planned file.
    pub fn order(&self, name: &str) -> Result<Order> {
        Ok(Order { to: self.folder().join(name)?, staging: self.claim.staging() })
    }

    /// Takes what one attempt at its order wrote as the file.
    pub fn take(&self, name: &str, draft: Draft) -> Result<()> {
        self.drafts.borrow_mut().insert(name.to_owned(), draft);
        self.store.proceed()
    }

    /// [`Self::plan`] has checked the name against the access rules.
    pub(super) fn create(&self, name: &str) -> Result<Writer> {
        self.order(name)?.create(&self.store.unrestricted()).map_err(|error| self.claim.explain(error))
    }

    pub(super) fn finish(&self, name: &str, writer: Writer) -> Result<()> {
        self.take(name, writer.into_draft(&self.store).map_err(|error| self.claim.explain(error))?)
    }

    pub fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.stream(name, |out| Ok(out.write_all(bytes)?))
    }

    /// Writes a file that is too large to hold.
    pub fn stream(&self, name: &str, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
        let mut out = self.create(name)?;
        write(&mut out)?;
        self.finish(name, out)
    }

    fn draft(&self, name: &String) -> Result<(String, Draft)> {
        let missing = || Error::system(format!("the file {} was planned and not written", quoted(name)));
        Ok((name.clone(), self.drafts.borrow().get(name).cloned().ok_or_else(missing)?))
    }

    /// Makes the planned files appear, and gives up the claim.
    pub fn commit(mut self) -> Result<()> {
        self.store.proceed()?;
        self.publish().map_err(|error| self.claim.explain(error))?;
        self.is_settled = true;
        self.claim.give_up()
    }

    fn publish(&self) -> Result<()> {
        let mut drafts = self.planned.borrow().iter().map(|name| self.draft(name)).collect::<Result<Vec<_>>>()?;
        let contents = |(name, draft): &(String, Draft)| (name.clone(), Contents::new(draft.size, draft.checksum));
        let manifest = self.claim.file.is_none().then(|| Manifest::new(drafts.iter().map(contents).collect()));
        if let Some(manifest) = &manifest {
            self.put(manifest::NAME, &manifest.to_bytes()?)?;
            drafts.insert(0, self.draft(&manifest::NAME.to_owned())?);
        }
        let record = CommitRecord { old: self.old_files()?, drafts };
        if !self.overwrite && !record.old.is_empty() {
            return Err(exists(self.folder()));
        }
        let commit = Commit::begin(&self.claim, &record)?;
        // An earlier attempt may have finished since the record was made.
        let old: BTreeSet<String> = self.old_files()?.union(&record.old).cloned().collect();
        // Once an earlier output has begun to go, to cancel would leave neither.
        let store = if old.is_empty() { &self.store } else { &self.claim.store };
        if let Err(error) = commit.publish(store, &old) {
            if old.is_empty() {
                // The first error matters more than a failure to tidy up.
                commit.take_back().ok();
            }
            return Err(error);
        }
        if let (Some(manifest), Location::Bucket { .. }) = (manifest, self.folder()) {
            // Without ETags the manifest is still right, and readers take longer.
            self.add_etags(manifest).ok();
        }
        commit.end()
    }

    fn add_etags(&self, mut manifest: Manifest) -> Result<()> {
        let published = manifest.to_bytes()?;
        for (name, object) in self.claim.store.list(self.folder())? {
            manifest.contents.entry(name).and_modify(|listed| listed.etag = Some(object.etag().to_owned()));
        }
        self.claim.store.replace(&self.folder().join(manifest::NAME)?, &published, &manifest.to_bytes()?)
    }

    /// Gives up the claim, and leaves what is there.
    pub fn release(mut self) -> Result<()> {
        self.is_settled = true;
        self.claim.give_up()
    }
}

impl Drop for Output<'_> {
    fn drop(&mut self) {
        if !self.is_settled {
            // The error that ended the job matters more than a failure to tidy up.
            commit::revoke(&self.claim, &self.drafts.take().into_iter().collect::<Vec<_>>()).ok();
            commit::take_back_earlier_attempts(&self.claim).ok();
        }
    }
}
