//! What the coordinator knows that Ballista does not: who is admitted, who holds what, and what they died of.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// A worker that was admitted.
#[derive(Debug)]
pub struct Member {
    /// How many tasks it computes at once. Zero until it first polls.
    pub slots: usize,
    pub draining: bool,
    pub seen: Instant,
    /// Tasks sent to it and not yet reported on: by Ballista's job and task, their wave and partition.
    pub running: HashMap<(String, usize), (String, usize)>,
    /// How many polls in a row it has had fewer tasks than it was sent.
    pub short_polls: u32,
}

/// One Ballista job.
#[derive(Debug, Default)]
pub struct Placement {
    /// For each partition, the worker whose cache should have its shards.
    pub owners: Vec<String>,
    /// For each partition, how many workers were lost while computing it.
    pub deaths: Vec<u32>,
    /// With this many, a partition goes to no other worker, and waits for its wave to decide what to do.
    pub most_deaths: u32,
    /// Workers that have its tasks, or their results.
    pub holders: HashSet<String>,
}

#[derive(Debug, Default)]
pub struct Membership {
    pub members: BTreeMap<String, Member>,
    pub waves: HashMap<String, Placement>,
    pub passes: HashSet<String>,
}

impl Membership {
    pub fn is_working(&self, worker: &str) -> bool {
        self.members.get(worker).is_some_and(|member| member.slots > 0 && !member.draining)
    }

    /// A worker's id for each task that it can run at once, workers taking turns.
    pub fn slots(&self) -> Vec<String> {
        let working = || self.members.iter().filter(|(id, _)| self.is_working(id));
        let most = working().map(|(_, member)| member.slots).max().unwrap_or(0);
        (0..most)
            .flat_map(|slot| working().filter(move |(_, member)| slot < member.slots).map(|(id, _)| id.clone()))
            .collect()
    }

    /// Ballista never counts a lost worker's tasks as failures, so a shard that kills workers would do so for ever.
    pub fn mark_lost(&mut self, worker: &str) {
        let Some(member) = self.members.remove(worker) else { return };
        for (wave, partition) in member.running.into_values() {
            self.waves.get_mut(&wave).into_iter().for_each(|wave| wave.deaths[partition] += 1);
            unskew_telemetry::count("unskew.task.retries", 1, &[("cause", "worker lost")]);
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Roster {
    membership: Arc<Mutex<Membership>>,
    /// Wakes the polls that wait for work.
    pub work: Arc<tokio::sync::Notify>,
}

impl Roster {
    pub fn lock(&self) -> MutexGuard<'_, Membership> {
        self.membership.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
