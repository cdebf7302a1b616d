//! The jobs that the coordinator knows, and the rules for accepting, starting, stopping and forgetting them.
//! Everything here blocks.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use prost::Message;
use tokio::sync::watch;
use tonic::Status;
use unskew::v1::{Job, JobSpec, JobState, Report};
use unskew_engine::Cluster;
use unskew_pipeline::reporting::job_error;
use unskew_pipeline::{Host, Plan, abridged};
use unskew_store::{Access, Error, ErrorKind, Location, Result, Storage, Store};
use unskew_telemetry::Span;

use crate::records::{Records, StoredJob};
use crate::status::refusal;

/// A job that was under way at this many deaths of the coordinator runs alone, so that others do not share the blame.
const DEATHS_TO_SUSPECT: usize = 2;

pub struct Limits {
    pub running: usize,
    pub queued: usize,
    pub keep: Duration,
}

struct Entry {
    job: watch::Sender<Job>,
    /// To tell a repeated request from another with the same id.
    spec_hash: u128,
    /// Until it ends.
    pending: Option<Pending>,
}

#[derive(Clone)]
struct Pending {
    /// An error if a job from before a restart no longer passes the checks.
    spec: Result<Arc<Plan>>,
    output: Option<Location>,
    store: Store,
    trace_parent: Option<String>,
    runs_alone: bool,
}

impl Entry {
    fn state(&self) -> JobState {
        self.job.borrow().state()
    }
}

pub struct Queue {
    records: Records,
    cluster: Arc<Cluster>,
    access: Access,
    /// The coordinator loads no shards, so this caches nothing.
    storage: Storage,
    limits: Limits,
    entries: Mutex<BTreeMap<String, Entry>>,
    /// Held from a submission's checks to its entry, so that two cannot both pass them.
    admission: Mutex<()>,
}

fn hash(spec: Option<&JobSpec>) -> u128 {
    xxhash_rust::xxh3::xxh3_128(&spec.map(Message::encode_to_vec).unwrap_or_default())
}

fn time(stamp: Option<prost_types::Timestamp>) -> SystemTime {
    stamp.and_then(|stamp| stamp.try_into().ok()).unwrap_or(SystemTime::UNIX_EPOCH)
}

impl Queue {
    /// Loads the jobs on record, and resumes those that had not ended.
    pub fn resume(records: Records, cluster: Arc<Cluster>, access: Access, limits: Limits) -> Result<Arc<Self>> {
        let queue = Arc::new(Self {
            records,
            cluster,
            access,
            storage: Storage::new(0),
            limits,
            entries: Mutex::default(),
            admission: Mutex::default(),
        });
        for state in ["succeeded", "gate_tripped", "failed", "cancelled"] {
            // A series must exist at zero for an alert to see its first rise.
            unskew_telemetry::count("unskew.jobs.ended", 0, &[("state", state)]);
        }
        for id in queue.records.ids("jobs")? {
            match queue.records.load(&id) {
                Ok(Some(stored)) => {
                    let runs_alone =
                        stored.ended.is_none() && queue.records.journal(&id)?.deaths() >= DEATHS_TO_SUSPECT;
                    let entry = queue.entry(stored, runs_alone)?;
                    queue.entries().insert(id, entry);
                }
                Ok(None) => queue.records.forget(&id)?,
                Err(error) if error.kind == ErrorKind::Input => {
                    tracing::error!(%error, "a job's record is passed over")
                }
                Err(error) => return Err(error),
            }
        }
        queue.dispatch();
        Ok(queue)
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<String, Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ids_where(&self, is_wanted: impl Fn(&Entry) -> bool) -> Vec<String> {
        self.entries().iter().filter(|(_, entry)| is_wanted(entry)).map(|(id, _)| id.clone()).collect()
    }

    fn entry(&self, stored: StoredJob, runs_alone: bool) -> Result<Entry> {
        let StoredJob { submitted, trace_parent, ended, is_cancelled } = stored;
        let (spec_hash, shown) = (hash(submitted.spec.as_ref()), submitted.spec.as_ref().map(abridged));
        if let Some(ended) = ended {
            return Ok(Entry { job: watch::Sender::new(ended), spec_hash, pending: None });
        }
        let store = self.storage.shared(self.records.scratch(&submitted.id)?, Some(self.access.clone()));
        if is_cancelled {
            store.cancel();
        }
        let spec = Plan::new(submitted.spec.clone().unwrap_or_default(), time(submitted.create_time));
        let spec = spec.and_then(|spec| spec.permit(&store).map(|()| Arc::new(spec)));
        let output = spec.iter().find_map(|spec| spec.output()).map(Location::resolved);
        let pending = Some(Pending { spec, output, store, trace_parent, runs_alone });
        Ok(Entry { job: watch::Sender::new(Job { spec: shown, ..submitted }), spec_hash, pending })
    }

    pub fn submit(
        self: &Arc<Self>,
        spec: Option<JobSpec>,
        request_id: String,
        trace_parent: Option<String>,
    ) -> Result<Job, Status> {
        let _admission = self.admission.lock().unwrap_or_else(PoisonError::into_inner);
        let (id, create_time) = (uuid::Uuid::now_v7().to_string(), Some(SystemTime::now().into()));
        let submitted =
            Job { id: id.clone(), state: JobState::Queued.into(), spec, request_id, create_time, ..Job::default() };
        let stored = StoredJob { submitted, trace_parent, ended: None, is_cancelled: false };
        let entry = self.entry(stored.clone(), false).map_err(refusal)?;
        if let Some(first) = self.admit(&entry)? {
            return self.records.fence().map(|()| first).map_err(refusal);
        }
        if let Err(error) = self.records.submit(&stored.submitted, stored.trace_parent) {
            // The write may have landed. Left there, a restart would run a job that the client saw refused.
            self.records.forget(&id).ok();
            return Err(refusal(error));
        }
        tracing::info!(job = id, "accepted a job");
        let job = entry.job.borrow().clone();
        self.entries().insert(id, entry);
        self.dispatch();
        Ok(job)
    }

    /// The first job, if this is a repeated request, and otherwise `None` if there is room for it.
    fn admit(&self, new: &Entry) -> Result<Option<Job>, Status> {
        let (entries, request_id) = (self.entries(), new.job.borrow().request_id.clone());
        if let Some(first) =
            entries.values().find(|entry| !request_id.is_empty() && entry.job.borrow().request_id == request_id)
        {
            let job = first.job.borrow().clone();
            if first.spec_hash == new.spec_hash {
                return Ok(Some(job));
            }
            let problem = format!("the request id belongs to the job {}, which has another spec", job.id);
            return Err(Status::already_exists(problem + "; use a new one"));
        }
        new.pending.iter().try_for_each(|pending| pending.spec.clone().map(drop)).map_err(refusal)?;
        let output = |entry: &Entry| entry.pending.as_ref()?.output.clone();
        let overlaps =
            |entry: &Entry| output(new).zip(output(entry)).is_some_and(|(a, b)| a.contains(&b) || b.contains(&a));
        if let Some((id, _)) = entries.iter().find(|(_, entry)| overlaps(entry)) {
            return Err(Status::already_exists(format!(
                "the job {id} is writing the same output; wait for it, or choose another"
            )));
        }
        let unfinished = entries.values().filter(|entry| entry.pending.is_some()).count();
        if unfinished >= self.limits.running + self.limits.queued {
            return Err(Status::resource_exhausted(format!(
                "the queue is full, with {} jobs waiting; try again later",
                self.limits.queued
            )));
        }
        Ok(None)
    }

    /// Starts queued jobs, oldest first, while there is room.
    fn dispatch(self: &Arc<Self>) {
        let entries = self.entries();
        let pending = |state| {
            entries
                .iter()
                .filter(move |(_, entry)| entry.state() == state)
                .filter_map(|(id, entry)| Some((id, entry, entry.pending.as_ref()?)))
        };
        let (mut running, mut is_exclusive) =
            (pending(JobState::Running).count(), pending(JobState::Running).any(|(_, _, job)| job.runs_alone));
        let mut has_room = true;
        for (id, entry, job) in pending(JobState::Queued) {
            has_room &= running < self.limits.running && !is_exclusive && (!job.runs_alone || running == 0);
            // A cancelled job only tidies up, so it need not wait its turn.
            if has_room || job.store.proceed().is_err() {
                entry.job.send_modify(|job| job.set_state(JobState::Running));
                (running, is_exclusive) = (running + 1, is_exclusive || job.runs_alone);
                let (queue, id, job, changes) = (self.clone(), id.clone(), job.clone(), entry.job.clone());
                std::thread::spawn(move || queue.run(&id, &job, &changes));
            }
        }
        unskew_telemetry::gauge("unskew.jobs.running", running as f64, &[]);
        unskew_telemetry::gauge("unskew.jobs.queued", pending(JobState::Queued).count() as f64, &[]);
    }

    fn run(self: Arc<Self>, id: &str, pending: &Pending, changes: &watch::Sender<Job>) {
        let span = Span::enter_under(pending.trace_parent.as_deref(), "job").with("unskew.job.id", id.to_owned());
        tracing::info!(job = id, "started a job");
        let outcome = pending.spec.clone().and_then(|spec| {
            let on_progress =
                |progress: &unskew::v1::Progress| changes.send_modify(|job| job.progress = Some(progress.clone()));
            let journal = self.records.journal(id)?;
            let (executor, store) = (&*self.cluster, &pending.store);
            let host = Host { id, executor, store, journal: Some(&journal), on_progress: &on_progress };
            unskew_pipeline::run(&spec, &host)
        });
        let mut job = Job { progress: None, end_time: Some(SystemTime::now().into()), ..changes.borrow().clone() };
        match &outcome {
            Ok(report) => (job.state, job.gate_tripped) = (JobState::Succeeded.into(), report.gate_tripped()),
            Err(_) if pending.store.proceed().is_err() => job.set_state(JobState::Cancelled),
            Err(error) => {
                job.error = Some(job_error(error));
                job.set_state(JobState::Failed);
            }
        }
        // Until its end is on record a restart would resume the job, so nobody may be told.
        let record = || {
            self.records.end(&job, outcome.as_ref().ok()).map_err(|error| {
                tracing::error!(job = id, %error, "cannot record the end of a job; will keep trying");
                Error::new(ErrorKind::Transient, error.message())
            })
        };
        unskew_store::retrying(None, record).ok();
        let state = if job.gate_tripped {
            "gate_tripped".to_owned()
        } else {
            job.state().as_str_name().trim_start_matches("JOB_STATE_").to_lowercase()
        };
        tracing::info!(job = id, state, error = job.error.as_ref().map(|error| &error.message), "a job ended");
        unskew_telemetry::count("unskew.jobs.ended", 1, &[("state", &state)]);
        span.end(outcome).ok();
        if let Some(entry) = self.entries().get_mut(id) {
            entry.pending = None;
            entry.job.send_replace(job);
        }
        self.dispatch();
        // If this fails, the next sweep does it.
        self.records.remove_work(id).ok();
    }

    pub fn watch(&self, id: &str) -> Result<watch::Receiver<Job>, Status> {
        let missing =
            || Status::not_found(format!("there is no job {}; it may have expired", unskew_store::quoted(id)));
        self.entries().get(id).map(|entry| entry.job.subscribe()).ok_or_else(missing)
    }

    pub fn get(&self, id: &str) -> Result<Job, Status> {
        Ok(self.watch(id)?.borrow().clone())
    }

    /// Up to `count` jobs older than `after`, newest first.
    pub fn list(&self, after: Option<&str>, count: usize) -> Vec<Job> {
        let entries = self.entries();
        let older = entries.iter().rev().filter(|(id, _)| after.is_none_or(|after| id.as_str() < after));
        older.take(count).map(|(_, entry)| Job { spec: None, ..entry.job.borrow().clone() }).collect()
    }

    pub fn cancel(self: &Arc<Self>, id: &str) -> Result<(), Status> {
        let store = self.entries().get(id).and_then(|entry| Some(entry.pending.as_ref()?.store.clone()));
        if let Some(store) = store {
            self.records.cancel(id).map_err(refusal)?;
            store.cancel();
            self.dispatch();
        }
        Ok(())
    }

    pub fn delete(&self, id: &str) -> Result<(), Status> {
        if !self.get(id)?.state().has_ended() {
            return Err(Status::failed_precondition("the job has not ended; cancel it first"));
        }
        self.records.forget(id).map_err(refusal)?;
        self.entries().remove(id);
        Ok(())
    }

    pub fn report(&self, id: &str) -> Result<Report, Status> {
        match self.get(id)?.state() {
            JobState::Succeeded => self.records.report(id).map_err(refusal),
            _ => Err(Status::failed_precondition("only a job that succeeded has a report")),
        }
    }

    /// Checks the fence and forgets expired jobs. With `sweep`, also removes scratch that a late worker left.
    pub fn tend(&self, sweep: bool) -> Result<()> {
        self.records.fence()?;
        let has_expired = |entry: &Entry| {
            entry.pending.is_none()
                && time(entry.job.borrow().end_time).elapsed().is_ok_and(|age| age > self.limits.keep)
        };
        let expired = self.ids_where(has_expired);
        expired.iter().try_for_each(|id| self.delete(id)).map_err(|status| Error::system(status.message()))?;
        let is_over = |id: &&String| self.entries().get(*id).is_none_or(|entry| entry.pending.is_none());
        let folders = if sweep { self.records.ids("work")? } else { Vec::new() };
        folders.iter().filter(is_over).try_for_each(|id| self.records.remove_work(id))
    }

    /// Before a stop on request. The jobs resume at the next start.
    pub fn record_graceful_stop(&self) -> Result<()> {
        let running = self.ids_where(|entry| entry.state() == JobState::Running);
        running.iter().try_for_each(|id| self.records.graceful_stop(id))
    }
}
