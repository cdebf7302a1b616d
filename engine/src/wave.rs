//! Some inputs of a pass, as one Ballista job.
//!
//! Ballista's own client can return a shard twice, and a job that succeeded can lose its results with a worker.
//! So outcomes are keyed by input, and those that are missing are submitted again.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ballista_core::JobId;
use ballista_core::client::BallistaClient;
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::serde::protobuf::{JobStatus, PartitionLocation, job_status};
use bytes::Bytes;
use futures::TryStreamExt;
use tokio::sync::mpsc;
use unskew_store::{Error, Result};

use crate::LARGEST_MESSAGE_BYTES;
use crate::operator::{self, Entries};
use crate::roster::Placement;
use crate::scheduling::{Pass, Scheduling};
use crate::ticket::decode_error;

const MOST_SUBMISSIONS: u32 = 12;
/// After this many workers die on a task, its inputs are tried one to a task, to find which is to blame.
const DEATHS_TO_SUSPECT: u32 = 2;
const DEATHS_TO_CONVICT: u32 = 3;
const TICK: Duration = Duration::from_millis(100);

pub struct Wave<'a> {
    pass: &'a Pass<'a>,
    inputs: Range<usize>,
    outcomes: BTreeMap<usize, Bytes>,
    submission: Submission<'a>,
    one_to_a_task: bool,
}

/// A job in Ballista. Dropping it cancels the job, and has workers remove its files.
struct Submission<'a> {
    cluster: &'a Scheduling,
    name: String,
    job: JobId,
    tasks: Vec<Vec<usize>>,
    statuses: mpsc::Receiver<JobStatus>,
    has_ended: bool,
}

impl Drop for Submission<'_> {
    fn drop(&mut self) {
        let (cluster, _runtime) = (self.cluster, self.cluster.runtime.enter());
        cluster.roster.lock().waves.remove(&self.name);
        if !self.has_ended {
            let (scheduler, job) = (cluster.scheduler.clone(), self.job.clone());
            cluster.runtime.spawn(async move { scheduler.cancel_job(job).await });
        }
        cluster.scheduler.state.executor_manager.clean_up_job_data(self.job.clone());
    }
}

impl<'a> Submission<'a> {
    /// Deals the inputs to the workers' slots by their keys, which is how shards stick to workers.
    fn new(pass: &'a Pass, inputs: impl Iterator<Item = usize>, one_to_a_task: bool) -> Result<Self> {
        let (cluster, slots) = (pass.cluster, wait_for_workers(pass)?);
        // Jobs start dealing at different slots, or all work of one shard would go to the same worker.
        let mut first_slot = DefaultHasher::new();
        pass.store.scratch().hash(&mut first_slot);
        let mut dealt: BTreeMap<(usize, usize), Vec<usize>> = BTreeMap::new();
        for input in inputs {
            let slot = (pass.work.key(input) + (first_slot.finish() >> 32)) as usize % slots.len();
            dealt.entry((slot, if one_to_a_task { input } else { 0 })).or_default().push(input);
        }
        let entries = |task: &Vec<usize>| {
            task.iter().map(|&input| Ok((input as u64, pass.work.input(input)?.into()))).collect::<Result<Entries>>()
        };
        let plan =
            operator::plan(pass.encoded_ticket.clone(), &dealt.values().map(entries).collect::<Result<Vec<_>>>()?)
                .map_err(Error::system)?;
        let name = uuid::Uuid::now_v7().to_string();
        let owners = dealt.keys().map(|&(slot, _)| slots[slot].clone()).collect();
        let most_deaths = if one_to_a_task { DEATHS_TO_CONVICT } else { DEATHS_TO_SUSPECT };
        let placement = Placement { owners, deaths: vec![0; dealt.len()], most_deaths, ..Placement::default() };
        cluster.roster.lock().waves.insert(name.clone(), placement);
        // Ballista drops a status that finds the channel full.
        let (sender, statuses) = mpsc::channel(8 * dealt.len() + 64);
        let job = cluster.runtime.block_on(cluster.scheduler.submit_physical_plan(
            &name,
            cluster.session.clone(),
            plan,
            Some(sender),
        ));
        Ok(Self {
            cluster,
            name,
            job: job.map_err(Error::system)?,
            tasks: dealt.into_values().collect(),
            statuses,
            has_ended: false,
        })
    }
}

fn wait_for_workers(pass: &Pass) -> Result<Vec<String>> {
    let mut was_waiting = false;
    loop {
        let slots = pass.cluster.roster.lock().slots();
        if std::mem::replace(&mut was_waiting, slots.is_empty()) != slots.is_empty() {
            (pass.waiting)(slots.is_empty());
        }
        if !slots.is_empty() {
            return Ok(slots);
        }
        pass.store.proceed()?;
        std::thread::sleep(TICK);
    }
}

impl<'a> Wave<'a> {
    pub fn start(pass: &'a Pass, inputs: Range<usize>) -> Result<Self> {
        Ok(Self {
            submission: Submission::new(pass, inputs.clone(), false)?,
            pass,
            inputs,
            outcomes: BTreeMap::new(),
            one_to_a_task: false,
        })
    }

    /// Each input's outcome, in order.
    pub fn finish(mut self) -> Result<Vec<Bytes>> {
        let mut submissions = 1;
        loop {
            let trouble = self.wait()?.and_then(|locations| self.fetch(locations)).err();
            if self.outcomes.len() == self.inputs.len() {
                return Ok(self.outcomes.into_values().collect());
            }
            let trouble = trouble.unwrap_or_else(|| "results are missing".to_owned());
            if submissions == MOST_SUBMISSIONS {
                let problem = format!("the pass {} failed {submissions} times: {trouble}", self.pass.work.name());
                return Err(Error::system(problem).fix("check that the coordinator can reach each worker's --listen"));
            }
            tracing::warn!(pass = self.pass.work.name(), trouble, "submitting shards again");
            unskew_telemetry::count("unskew.task.retries", 1, &[("cause", "results lost")]);
            submissions += 1;
            let missing = self.inputs.clone().filter(|input| !self.outcomes.contains_key(input));
            self.submission = Submission::new(self.pass, missing, self.one_to_a_task)?;
        }
    }

    /// Where the results are, or why the job must be submitted again.
    fn wait(&mut self) -> Result<Result<Vec<PartitionLocation>, String>> {
        let (cluster, submission, mut last_activity) = (self.pass.cluster, &mut self.submission, Instant::now());
        loop {
            let next = cluster.runtime.block_on(async { tokio::time::timeout(TICK, submission.statuses.recv()).await });
            match next.map(|status| status.map(|status| status.status)) {
                Ok(None) => return Ok(Err("the scheduler forgot the job".to_owned())),
                Ok(Some(Some(job_status::Status::Successful(job)))) => {
                    submission.has_ended = true;
                    return Ok(Ok(job.partition_location));
                }
                Ok(Some(Some(job_status::Status::Failed(job)))) => {
                    submission.has_ended = true;
                    // A task is cancelled on its own when its worker has lost touch with us for a while.
                    let own = decode_error(&job.error).filter(|error| error.fault != unskew_store::Fault::Cancelled);
                    return own.map_or(Ok(Err(job.error)), Err);
                }
                _ => self.pass.store.proceed()?,
            }
            let membership = cluster.roster.lock();
            let deaths = membership
                .waves
                .get(&submission.name)
                .into_iter()
                .flat_map(|wave| wave.deaths.iter().copied().zip(&submission.tasks));
            match deaths.max_by_key(|&(deaths, _)| deaths) {
                Some((DEATHS_TO_SUSPECT.., _)) if !self.one_to_a_task => {
                    self.one_to_a_task = true;
                    return Ok(Err("workers keep dying".to_owned()));
                }
                Some((DEATHS_TO_CONVICT.., task)) => {
                    let error = Error::system("workers keep dying while they compute this")
                        .about(self.pass.work.subject(task[0]));
                    return Err(error.fix("check their logs, and give them more memory or the job smaller shards"));
                }
                _ => {}
            }
            let (has_workers, is_busy) =
                (!membership.slots().is_empty(), membership.members.values().any(|member| !member.running.is_empty()));
            drop(membership);
            if !has_workers && !is_busy {
                wait_for_workers(self.pass)?;
            } else if !is_busy && last_activity.elapsed() > 2 * cluster.worker_timeout {
                return Ok(Err("the scheduler has stopped giving out its tasks".to_owned()));
            }
            if is_busy || !has_workers {
                last_activity = Instant::now();
            }
        }
    }

    fn fetch(&mut self, locations: Vec<PartitionLocation>) -> Result<(), String> {
        // A lost worker's locations stay in the list, before those that replaced them.
        let newest: BTreeMap<_, _> = locations
            .into_iter()
            .map(|location| (location.partition_id.as_ref().map(|id| id.partition_id), location))
            .collect();
        let cluster = self.pass.cluster;
        let fetched = cluster
            .runtime
            .block_on(futures::future::join_all(newest.into_values().map(|location| fetch(cluster, location))));
        self.outcomes
            .extend(fetched.iter().flatten().flatten().map(|(input, outcome)| (*input as usize, outcome.clone())));
        fetched.into_iter().try_for_each(|outcome| outcome.map(drop))
    }
}

/// One task's outcomes. It gives up once the worker is lost, however long the transfer would have taken.
async fn fetch(cluster: &Scheduling, location: PartitionLocation) -> Result<Entries, String> {
    let layout = location.layout();
    let (worker, partition) = location.executor_meta.zip(location.partition_id).ok_or("a result has no place")?;
    let clients = || cluster.clients.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let transfer = async {
        let kept = clients().get(&worker.id).cloned();
        let mut client = match kept {
            Some(client) => client,
            None => {
                let with_tls = cluster.tls.clone().map(|tls| {
                    Arc::new(BallistaConfigGrpcEndpoint::new(Arc::new(move |endpoint| {
                        Ok(endpoint.tls_config(tls.clone())?)
                    })))
                });
                BallistaClient::try_new(
                    &worker.host,
                    worker.port as u16,
                    LARGEST_MESSAGE_BYTES,
                    with_tls.is_some(),
                    with_tls,
                    1,
                    0,
                    64 << 20,
                    16 << 20,
                )
                .await?
            }
        };
        let batches: Vec<_> = client
            .fetch_partition(&worker.id, &partition.into(), location.file_id, layout, false)
            .await?
            .try_collect()
            .await?;
        clients().insert(worker.id.clone(), client);
        Ok::<_, ballista_core::error::BallistaError>(batches.iter().flat_map(operator::from_batch).collect())
    };
    let lost = async {
        let start = Instant::now();
        while cluster.roster.lock().members.contains_key(&worker.id) && start.elapsed() < 6 * cluster.worker_timeout {
            tokio::time::sleep(TICK).await;
        }
    };
    let outcome = tokio::select! {
        biased;
        outcome = transfer => outcome.map_err(|error| error.to_string()),
        () = lost => Err("the worker with the results went silent".to_owned()),
    };
    outcome.inspect_err(|_| drop(clients().remove(&worker.id)))
}
