//! Who is admitted, who holds which attempt, and who should take the next. Ballista serves jobs in no order, has no
//! time-out for a task, and waits for a slow worker.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use crate::SPARE_LANES;

/// A worker that is this late with a call is taken to be stopped.
pub const GRACE: Duration = Duration::from_millis(150);
/// For so long after it has held up a task, a worker gets only what the others have no room for.
const DISTRUST: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Member {
    pub threads: usize,
    pub is_draining: bool,
    /// When it last called, and when it is expected to next.
    pub called: Instant,
    pub due: Instant,
    pub lags_until: Instant,
    /// Ends the call that it has open.
    pub wake: Arc<Notify>,
}

#[derive(Debug)]
pub struct Holder {
    pub worker: String,
    pub since: Instant,
    /// When the worker last said that it was computing this.
    pub confirmed: Instant,
    pub is_done: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Loss {
    Worker,
    Message,
}

#[derive(Debug)]
pub struct Entry {
    pub job: u64,
    /// The worker whose cache should have its shards.
    pub owner: String,
    pub holder: Option<Holder>,
    pub loss: Option<Loss>,
}

#[derive(Debug, Default)]
pub struct Board {
    pub members: BTreeMap<String, Member>,
    /// By id, which rises with time.
    pub attempts: BTreeMap<String, Entry>,
    /// The inputs of all passes under way that have no outcome yet.
    pub pending: usize,
}

/// The job of each attempt that each worker is computing.
type Loads<'a> = HashMap<&'a str, Vec<u64>>;

/// Reasons not to give an attempt to a worker, the strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Penalty {
    is_lagging: bool,
    is_busy: bool,
    lacks_cache: bool,
}

impl Member {
    fn is_prompt(&self, now: Instant) -> bool {
        now <= self.due && now >= self.lags_until
    }

    pub fn distrust(&mut self, now: Instant) {
        self.lags_until = now + DISTRUST;
    }
}

impl Board {
    fn loads(&self) -> Loads<'_> {
        let mut loads = Loads::new();
        for entry in self.attempts.values() {
            if let Some(holder) = entry.holder.as_ref().filter(|holder| !holder.is_done) {
                loads.entry(&holder.worker).or_default().push(entry.job);
            }
        }
        loads
    }

    /// The workers that have room for an attempt.
    fn candidates<'a>(
        &'a self,
        entry: &'a Entry,
        loads: &Loads,
        now: Instant,
    ) -> impl Iterator<Item = (Penalty, &'a str)> {
        self.members.iter().filter_map(move |(worker, member)| {
            let jobs = loads.get(worker.as_str()).map_or(&[][..], Vec::as_slice);
            let is_busy = jobs.len() >= member.threads;
            let has_room = !is_busy || (!jobs.contains(&entry.job) && jobs.len() < member.threads + SPARE_LANES);
            let penalty = Penalty { is_lagging: !member.is_prompt(now), is_busy, lacks_cache: *worker != entry.owner };
            (has_room && !member.is_draining && now <= member.due).then_some((penalty, worker.as_str()))
        })
    }

    fn waiting(&self) -> impl Iterator<Item = (&String, &Entry)> {
        self.attempts.iter().filter(|(_, entry)| entry.holder.is_none())
    }

    /// Of the attempts that suit no other worker better, one of the job that has the fewest running.
    pub fn next_for(&self, worker: &str, now: Instant, is_ready: impl Fn(&str) -> bool) -> Option<String> {
        let loads = self.loads();
        let mut shares: HashMap<u64, usize> = HashMap::new();
        loads.values().flatten().for_each(|&job| *shares.entry(job).or_default() += 1);
        let mut ready: Vec<_> = self.waiting().filter(|(id, _)| is_ready(id)).collect();
        ready.sort_by_key(|(_, entry)| (shares.get(&entry.job).copied(), entry.owner != worker));
        let suits = |entry: &Entry| {
            let best =
                self.candidates(entry, &loads, now).min_by_key(|&(penalty, candidate)| (penalty, candidate != worker));
            best.is_some_and(|(_, candidate)| candidate == worker)
        };
        ready.into_iter().find(|(_, entry)| suits(entry)).map(|(id, _)| id.clone())
    }

    pub fn assign(&mut self, id: &str, worker: &str, now: Instant) {
        if let Some(entry) = self.attempts.get_mut(id) {
            entry.holder = Some(Holder { worker: worker.to_owned(), since: now, confirmed: now, is_done: false });
        }
    }

    /// Wakes a worker for each attempt that one could take.
    pub fn wake_workers(&self, now: Instant) {
        let mut loads = self.loads();
        for (_, entry) in self.waiting() {
            let best = self.candidates(entry, &loads, now).min();
            if let Some((_, worker)) = best {
                self.members[worker].wake.notify_one();
                loads.entry(worker).or_default().push(entry.job);
            }
        }
    }

    /// A worker that could overtake an attempt, if that is on a lagging one or has run for over `usual`.
    pub fn speculation_target(&self, id: &str, usual: Option<Duration>, now: Instant) -> Option<String> {
        let entry = self.attempts.get(id)?;
        let holder = entry.holder.as_ref()?;
        let member = self.members.get(&holder.worker)?;
        let loads = self.loads();
        let others = self.candidates(entry, &loads, now).filter(|&(_, worker)| worker != holder.worker);
        let (Penalty { is_busy, .. }, other) = others.min().filter(|(penalty, _)| !penalty.is_lagging)?;
        let age = now - holder.since;
        if now - member.called.max(holder.since) > (age / 2).max(GRACE / 3) {
            // A stopped worker shows by not calling again.
            member.wake.notify_one();
        }
        (!member.is_prompt(now) || (!is_busy && usual.is_some_and(|usual| age > usual))).then(|| other.to_owned())
    }

    /// Each thread that shards may be dealt to, as its worker and its number there.
    pub fn slots(&self, now: Instant) -> Vec<(String, usize)> {
        let working = || self.members.iter().filter(|(_, member)| !member.is_draining);
        let has_prompt = working().any(|(_, member)| member.is_prompt(now));
        let chosen = working().filter(|(_, member)| !has_prompt || member.is_prompt(now));
        chosen.flat_map(|(worker, member)| (0..member.threads).map(|thread| (worker.clone(), thread))).collect()
    }

    pub fn held_by(&mut self, worker: &str) -> impl Iterator<Item = (&String, &mut Holder, &mut Option<Loss>)> {
        let held =
            self.attempts.iter_mut().filter_map(|(id, entry)| Some((id, entry.holder.as_mut()?, &mut entry.loss)));
        held.filter(move |(_, holder, _)| holder.worker == worker)
    }

    /// Ballista's poll loop drops the tasks and statuses of a poll that fails, and the job would wait for ever.
    pub fn confirm(&mut self, worker: &str, running: &[String], patience: Duration, now: Instant) {
        for (id, holder, loss) in self.held_by(worker) {
            if running.contains(id) {
                holder.confirmed = now;
            } else if !holder.is_done && now - holder.confirmed > patience {
                *loss = Some(Loss::Message);
            }
        }
    }

    /// Whether it was a member.
    pub fn remove(&mut self, worker: &str) -> bool {
        self.held_by(worker).for_each(|(_, _, loss)| *loss = Some(Loss::Worker));
        self.members.remove(worker).is_some()
    }
}

#[derive(Debug, Clone, Default)]
pub struct SharedBoard(Arc<Mutex<Board>>);

impl SharedBoard {
    pub fn lock(&self) -> MutexGuard<'_, Board> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests;
