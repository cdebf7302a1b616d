//! What the coordinator keeps under `--state`. Every record is created once and never changed.
//!
//! ```text
//! epoch/N                        one for each start; a coordinator that finds N + 1 has been replaced
//! jobs/ID/submitted.json         the job as accepted
//! jobs/ID/cancelled              a cancel that was acknowledged
//! jobs/ID/report.json
//! jobs/ID/ended.json             the job as it ended
//! work/ID/VERSION/steps/NAME     a finished step; only the version that wrote it can read it
//! work/ID/VERSION/tries/NAME.N   a step that was begun in epoch N
//! work/ID/VERSION/stops/N        the coordinator of epoch N was asked to stop
//! work/ID/scratch/
//! ```

use std::cell::Cell;
use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use unskew::json::{from_stored_json, to_json};
use unskew::v1::{Job, Report};
use unskew_core::exec::Journal;
use unskew_store::{Error, Location, Result, Storage, Store, make_private};

const FORMAT_VERSION: u32 = 1;
const VERSION: &str = unskew_engine::EXCHANGE_VERSION;
/// A step that was under way at this many deaths of the coordinator is taken to be their cause.
const MOST_TRIES: usize = 5;
/// Graceful restarts allowed before a step counts as failing. There is a limit, since a step can cause an eviction.
const MOST_GRACEFUL_RESTARTS: usize = 5;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    format_version: u32,
    job: serde_json::Value,
    #[serde(default)]
    trace_parent: Option<String>,
}

/// A job, as a restart finds it.
#[derive(Clone)]
pub struct StoredJob {
    pub submitted: Job,
    pub trace_parent: Option<String>,
    pub ended: Option<Job>,
    pub is_cancelled: bool,
}

pub struct Records {
    store: Store,
    root: Location,
    epoch: u64,
}

impl Records {
    /// Takes over the state, which fences any coordinator that had it. Returns the file that workers must read.
    pub fn open(root: &Location) -> Result<(Self, (Location, Vec<u8>))> {
        if let Location::Local(root) = root {
            ["jobs", "work"].iter().try_for_each(|folder| make_private(&root.join(folder)))?;
        }
        let store = Storage::new(0).shared(root.clone(), None);
        let epochs = store.children(&root.join("epoch")?)?;
        let last = epochs.iter().filter_map(|(name, _)| name.parse().ok()).max().unwrap_or(0);
        let (mut records, mark) =
            (Self { store, root: root.clone(), epoch: last + 1 }, uuid::Uuid::new_v4().to_string().into_bytes());
        while !records.store.put_new(&records.at(&format!("epoch/{}", records.epoch))?, &mark)? {
            records.epoch += 1;
        }
        let probe = records.at(&format!("epoch/{}", records.epoch))?;
        Ok((records, (probe, mark)))
    }

    fn at(&self, name: &str) -> Result<Location> {
        self.root.join(name)
    }

    fn create(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.store.put_new(&self.at(name)?, bytes)?;
        self.fence()
    }

    fn is_replaced(&self) -> Result<bool> {
        Ok(self.store.pin(&self.at(&format!("epoch/{}", self.epoch + 1))?)?.is_some())
    }

    /// Ends the process if another coordinator has taken over, before it can acknowledge or publish anything.
    pub fn fence(&self) -> Result<()> {
        if self.is_replaced()? {
            tracing::error!("another coordinator has taken over this --state, so this one stops");
            std::process::exit(1);
        }
        Ok(())
    }

    fn write_job(&self, job: &Job, name: &str, trace_parent: Option<String>) -> Result<()> {
        let json = serde_json::from_str(&to_json(job).map_err(Error::system)?).map_err(Error::system)?;
        let record = serde_json::to_vec(&Record { format_version: FORMAT_VERSION, job: json, trace_parent })
            .map_err(Error::system)?;
        self.create(&format!("jobs/{}/{name}", job.id), &record)
    }

    fn read_job(&self, id: &str, name: &str) -> Result<Option<(Job, Option<String>)>> {
        let location = self.at(&format!("jobs/{id}/{name}"))?;
        let Some(bytes) = self.store.get(&location)? else { return Ok(None) };
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::input(format!("this record cannot be read: {cause}")).about(&location)
        };
        let record: Record = serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
        if record.format_version > FORMAT_VERSION {
            return Err(unreadable(&"a later version wrote it"));
        }
        Ok(Some((from_stored_json(&record.job.to_string()).map_err(|error| unreadable(&error))?, record.trace_parent)))
    }

    pub fn submit(&self, job: &Job, trace_parent: Option<String>) -> Result<()> {
        self.write_job(job, "submitted.json", trace_parent)
    }

    pub fn cancel(&self, id: &str) -> Result<()> {
        self.create(&format!("jobs/{id}/cancelled"), &[])
    }

    pub fn end(&self, job: &Job, report: Option<&Report>) -> Result<()> {
        self.fence()?;
        if let Some(report) = report {
            self.create(&format!("jobs/{}/report.json", job.id), to_json(report).map_err(Error::system)?.as_bytes())?;
        }
        self.write_job(job, "ended.json", None)
    }

    pub fn report(&self, id: &str) -> Result<Report> {
        let bytes = self.store.get(&self.at(&format!("jobs/{id}/report.json"))?)?;
        let bytes = bytes.ok_or_else(|| Error::system("the job's report is gone"))?;
        from_stored_json(&String::from_utf8_lossy(&bytes)).map_err(Error::system)
    }

    /// The ids under `jobs` or `work`.
    pub fn ids(&self, folder: &str) -> Result<Vec<String>> {
        let children = self.store.children(&self.at(folder)?)?;
        Ok(children.into_iter().filter(|(_, is_folder)| *is_folder).map(|(id, _)| id).collect())
    }

    /// `None` for what is left of a job whose removal was cut short.
    pub fn load(&self, id: &str) -> Result<Option<StoredJob>> {
        let Some((submitted, trace_parent)) = self.read_job(id, "submitted.json")? else { return Ok(None) };
        let ended = self.read_job(id, "ended.json")?.map(|(job, _)| job);
        let is_cancelled = ended.is_none() && self.store.pin(&self.at(&format!("jobs/{id}/cancelled"))?)?.is_some();
        Ok(Some(StoredJob { submitted, trace_parent, ended, is_cancelled }))
    }

    pub fn forget(&self, id: &str) -> Result<()> {
        self.fence()?;
        // First, or a removal that is cut short could leave a job that looks unfinished.
        self.store.remove(&self.at(&format!("jobs/{id}/submitted.json"))?)?;
        self.store.remove_all(&self.at(&format!("jobs/{id}"))?)
    }

    pub fn scratch(&self, id: &str) -> Result<Location> {
        self.at(&format!("work/{id}/scratch"))
    }

    pub fn remove_work(&self, id: &str) -> Result<()> {
        self.fence()?;
        self.store.remove_all(&self.at(&format!("work/{id}"))?)
    }

    pub fn graceful_stop(&self, id: &str) -> Result<()> {
        self.create(&format!("work/{id}/{VERSION}/stops/{}", self.epoch), &[])
    }

    pub fn journal(&self, id: &str) -> Result<Steps<'_>> {
        let folder = format!("work/{id}/{VERSION}");
        let names = |kind: &str| -> Result<Vec<String>> {
            let children = self.store.children(&self.at(&format!("{folder}/{kind}"))?)?;
            Ok(children.into_iter().map(|(name, _)| name).collect())
        };
        let (finished, stops) = (names("steps")?, names("stops")?);
        let mut graceful_restarts = BTreeMap::new();
        let mut tries = BTreeMap::new();
        for name in names("tries")? {
            let Some((step, epoch)) = name.rsplit_once('.') else { continue };
            let used = graceful_restarts.entry(step.to_owned()).or_insert(0);
            if *used < MOST_GRACEFUL_RESTARTS && stops.iter().any(|stop| stop == epoch) {
                *used += 1;
            } else if !finished.iter().any(|name| name == step) {
                *tries.entry(step.to_owned()).or_insert(0) += 1;
            }
        }
        Ok(Steps { records: self, folder, is_replaying: Cell::new(!finished.is_empty()), tries })
    }
}

/// One job's journal.
pub struct Steps<'a> {
    records: &'a Records,
    folder: String,
    /// False from the first step that is not recorded.
    is_replaying: Cell<bool>,
    tries: BTreeMap<String, usize>,
}

impl Steps<'_> {
    /// How many coordinators died during the step that the job has reached.
    pub fn deaths(&self) -> usize {
        self.tries.values().copied().max().unwrap_or(0)
    }
}

fn file_name(step: &str) -> String {
    step.replace(' ', "-")
}

impl Journal for Steps<'_> {
    fn recall(&self, step: &str) -> Result<Option<Bytes>> {
        let (records, name) = (self.records, file_name(step));
        if self.is_replaying.get()
            && let Some(object) = records.store.pin(&records.at(&format!("{}/steps/{name}", self.folder))?)?
        {
            return records.store.read(&object, 0..object.size).map(Some);
        }
        self.is_replaying.set(false);
        if self.tries.get(&name).is_some_and(|&tries| tries >= MOST_TRIES) {
            let problem = format!("the coordinator keeps dying or being stopped during the step \"{step}\"");
            return Err(Error::system(problem).fix("check its logs, and give it more memory or disk"));
        }
        records.create(&format!("{}/tries/{name}.{}", self.folder, records.epoch), &[]).map(|()| None)
    }

    fn record(&self, step: &str, outcome: &[u8]) -> Result<()> {
        self.records.fence()?;
        let location = self.records.at(&format!("{}/steps/{}", self.folder, file_name(step)))?;
        // A fenced coordinator's last write may have won. Its scratch differs from ours, but its result does not.
        self.records.store.put_new(&location, outcome).map(drop)
    }

    /// An error lets the job give up its claim. The process ends when it tries to record that.
    fn fence(&self) -> Result<()> {
        match self.records.is_replaced()? {
            true => Err(Error::system("another coordinator has taken over this job")),
            false => Ok(()),
        }
    }
}
