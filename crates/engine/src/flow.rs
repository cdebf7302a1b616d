//! One pass, as a flow of short tasks. Ballista gives no result until a whole job has succeeded, can lose that result
//! with a worker, and never counts a lost worker against a task. So an input without an outcome is sent again here.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use unskew_core::exec::{Batch, Outcome};
use unskew_core::message::{argument, message};
use unskew_store::{Error, ErrorKind, Payload, Result, Store};

use crate::affinity::assign_shards;
use crate::attempt::{Attempt, Ballista, Ending};
use crate::board::{Entry, Loss};
use crate::messages::{Inputs, TaskHeader, to_plan};

/// How long a cancel or a lagging worker may go unnoticed: the longer, the longer the tasks are.
const SHORTEST_WAIT: Duration = Duration::from_millis(20);
const LONGEST_WAIT: Duration = Duration::from_millis(250);
/// A task costs the coordinator some milliseconds, so it takes many inputs. Its worker gives back those it has no time for.
const MOST_INPUTS_A_TASK: usize = 256;
/// How many tasks each thread may be ahead of the first input that has no outcome.
const MOST_TASKS_AHEAD: usize = 16;
/// After so many workers die on an input, it goes alone, to find whether it is to blame.
const DEATHS_TO_SUSPECT: u32 = 2;

/// Why inputs go again, as the metric of retries names it, and how often one may.
type Cause = (&'static str, u32);
const STORAGE: Cause = ("storage", 4);
const WORKER_LOST: Cause = ("worker lost", 5);
const RESULTS_LOST: Cause = ("results lost", 12);
pub const CAUSES: [Cause; 3] = [STORAGE, WORKER_LOST, RESULTS_LOST];

struct Task {
    inputs: Vec<usize>,
    attempts: Vec<Attempt>,
    may_speculate: bool,
}

pub struct Flow<'a> {
    ballista: &'a Arc<Ballista>,
    work: &'a dyn Batch,
    store: &'a Store,
    header: TaskHeader,
    endings: (mpsc::Sender<Ending>, mpsc::Receiver<Ending>),
    /// Inputs that are in no task.
    waiting: BTreeSet<usize>,
    tasks: Vec<Task>,
    outcomes: BTreeMap<usize, Result<Payload>>,
    delivered: usize,
    retries: HashMap<(usize, Cause), u32>,
    inputs_a_task: usize,
    /// Twice the longest that a task has taken.
    usual: Option<Duration>,
    /// Its part of the board's count.
    pending: usize,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Drop for Flow<'_> {
    fn drop(&mut self) {
        self.count_pending(0);
        self.header.request.discard(self.store);
    }
}

impl<'a> Flow<'a> {
    pub fn new(ballista: &'a Arc<Ballista>, work: &'a dyn Batch, store: &'a Store) -> Result<Self> {
        let header = TaskHeader {
            scratch: store.scratch().clone(),
            access: store.access().cloned(),
            request: Payload::for_message(work.request()?, store)?,
            trace_parent: unskew_telemetry::trace_parent(),
        };
        Ok(Self {
            ballista,
            work,
            store,
            header,
            endings: mpsc::channel(),
            waiting: (0..work.count()).collect(),
            tasks: Vec::new(),
            outcomes: BTreeMap::new(),
            delivered: 0,
            retries: HashMap::new(),
            inputs_a_task: MOST_INPUTS_A_TASK / 4,
            usual: None,
            pending: 0,
        })
    }

    pub fn run(mut self, deliver: &mut dyn FnMut(Outcome) -> Result<()>, waiting: &dyn Fn(bool)) -> Result<()> {
        let mut was_stalled = false;
        let mut last_ending = Instant::now();
        while self.delivered < self.work.count() {
            self.store.proceed()?;
            self.count_pending(self.work.count() - self.delivered - self.outcomes.len());
            self.take_losses();
            let slots = self.ballista.board.lock().slots(Instant::now());
            if slots.is_empty() != was_stalled {
                was_stalled = slots.is_empty();
                waiting(was_stalled);
            }
            self.send_tasks(&slots)?;
            match self.endings.1.recv_timeout((last_ending.elapsed() / 2).clamp(SHORTEST_WAIT, LONGEST_WAIT)) {
                Ok(ending) => {
                    self.take_ending(ending);
                    last_ending = Instant::now();
                }
                Err(_) => self.ballista.board.lock().wake_workers(Instant::now()),
            }
            while let Some(outcome) = self.outcomes.remove(&self.delivered) {
                let payload = outcome?;
                deliver(Outcome::Encoded(payload.read(self.store)?))?;
                payload.discard(self.store);
                self.delivered += 1;
            }
        }
        Ok(())
    }

    fn count_pending(&mut self, pending: usize) {
        if pending == self.pending {
            return;
        }
        let mut board = self.ballista.board.lock();
        board.pending = board.pending + pending - std::mem::replace(&mut self.pending, pending);
        unskew_telemetry::gauge("unskew.shards.pending", board.pending as f64, &[]);
    }

    fn attempt(&self, inputs: &[usize], owner: String) -> Result<Attempt> {
        let inputs = inputs.iter().map(|&input| Ok((input, self.work.input(input)?.into())));
        let plan = to_plan(&(&self.header, inputs.collect::<Result<Inputs>>()?))?;
        let entry = Entry { job: hash(&self.header.scratch), owner, holder: None, loss: None };
        self.ballista.submit(plan, entry, self.endings.0.clone())
    }

    /// Keeps about a task waiting for each slot. When none is left to wait, late ones get a speculative attempt.
    fn send_tasks(&mut self, slots: &[(String, usize)]) -> Result<()> {
        let round = slots.len() * self.inputs_a_task;
        let inputs: Vec<usize> =
            self.waiting.range(..self.delivered + MOST_TASKS_AHEAD * round).take(round).copied().collect();
        let untaken = {
            let board = self.ballista.board.lock();
            let attempts = self.tasks.iter().flat_map(|task| &task.attempts);
            attempts.filter(|attempt| board.attempts[&attempt.id].holder.is_none()).count()
        };
        if inputs.is_empty() && untaken == 0 {
            return self.send_speculative_attempt();
        } else if 2 * untaken > slots.len() {
            return Ok(());
        }
        // Each job assigns shards differently, or all work on a first shard would go to one worker.
        let keys: Vec<u64> = inputs.iter().map(|&input| hash((&self.header.scratch, self.work.key(input)))).collect();
        let slot_keys: Vec<u64> = slots.iter().map(hash).collect();
        for (share, (owner, _)) in assign_shards(&keys, &slot_keys).into_iter().zip(slots) {
            let share: Vec<usize> = share.into_iter().map(|position| inputs[position]).collect();
            let is_suspect =
                share.iter().any(|&input| self.retries.get(&(input, WORKER_LOST)) >= Some(&DEATHS_TO_SUSPECT));
            for inputs in share.chunks(if is_suspect { 1 } else { MOST_INPUTS_A_TASK }) {
                let attempts = vec![self.attempt(inputs, owner.clone())?];
                self.tasks.push(Task { inputs: inputs.to_vec(), attempts, may_speculate: !is_suspect });
            }
        }
        for input in &inputs {
            self.waiting.remove(input);
        }
        Ok(())
    }

    fn send_speculative_attempt(&mut self) -> Result<()> {
        let target = |task: &Task| {
            self.ballista.board.lock().speculation_target(&task.attempts[0].id, self.usual, Instant::now())
        };
        let mut open = self.tasks.iter().enumerate().filter(|(_, task)| task.may_speculate);
        if let Some((index, worker)) = open.find_map(|(index, task)| Some((index, target(task)?))) {
            let attempt = self.attempt(&self.tasks[index].inputs, worker)?;
            self.tasks[index].attempts.push(attempt);
            self.tasks[index].may_speculate = false;
        }
        Ok(())
    }

    fn take_losses(&mut self) {
        let losses: Vec<(String, Loss)> = {
            let board = self.ballista.board.lock();
            let attempts = self.tasks.iter().flat_map(|task| &task.attempts);
            attempts.filter_map(|attempt| Some((attempt.id.clone(), board.attempts[&attempt.id].loss?))).collect()
        };
        for (id, loss) in losses {
            match loss {
                Loss::Worker => self.fail(&id, WORKER_LOST, "the worker is lost"),
                Loss::Message => self.fail(&id, RESULTS_LOST, "a message about a task was lost"),
            }
        }
    }

    fn find(&self, id: &str) -> Option<(usize, usize)> {
        let position = |task: &Task| task.attempts.iter().position(|attempt| attempt.id == id);
        self.tasks.iter().enumerate().find_map(|(index, task)| Some((index, position(task)?)))
    }

    fn take_ending(&mut self, (id, outcomes): Ending) {
        let outcomes = match outcomes {
            Ok(outcomes) => outcomes,
            Err(error) => return self.fail(&id, RESULTS_LOST, &error.to_string()),
        };
        let Some((index, winner)) = self.find(&id) else { return };
        let mut task = self.tasks.remove(index);
        task.attempts[winner].has_ended = true;
        self.learn_pace(&task, winner, outcomes.len());
        self.waiting.extend(task.inputs.iter().skip(outcomes.len()));
        for (input, outcome) in task.inputs.into_iter().zip(outcomes) {
            let cause = match outcome.as_ref().map_err(|error| error.kind) {
                Err(ErrorKind::Transient) => Some(STORAGE),
                // A worker that lost touch with us gave up by itself.
                Err(ErrorKind::Cancelled) => Some(RESULTS_LOST),
                _ => None,
            };
            cause.inspect(|(name, _)| unskew_telemetry::count("unskew.task.retries", 1, &[("cause", name)]));
            if cause.is_some_and(|cause| self.may_repeat(input, cause)) {
                self.waiting.insert(input);
            } else {
                self.outcomes.insert(input, outcome);
            }
        }
    }

    fn learn_pace(&mut self, task: &Task, winner: usize, done: usize) {
        let now = Instant::now();
        let board = &mut *self.ballista.board.lock();
        let holder = |index: usize| board.attempts[&task.attempts[index].id].holder.as_ref();
        self.usual = self.usual.max(holder(winner).map(|holder| 2 * (now - holder.since) + SHORTEST_WAIT));
        if let Some(loser) = holder(0).filter(|_| winner > 0).and_then(|holder| board.members.get_mut(&holder.worker)) {
            loser.distrust(now);
        }
        if done < task.inputs.len() {
            self.inputs_a_task = (done + self.inputs_a_task.min(2 * done)).div_ceil(2).max(1);
        } else if done >= self.inputs_a_task {
            self.inputs_a_task = (done + done.div_ceil(2)).min(MOST_INPUTS_A_TASK);
        }
    }

    fn may_repeat(&mut self, input: usize, cause: Cause) -> bool {
        let retries = self.retries.entry((input, cause)).or_default();
        *retries += 1;
        *retries < cause.1
    }

    /// Drops an attempt that has no outcomes. Unless the task has another, its inputs go again.
    fn fail(&mut self, id: &str, cause: Cause, trouble: &str) {
        let Some((index, attempt)) = self.find(id) else { return };
        tracing::warn!(pass = self.work.name(), trouble, "submitting shards again");
        unskew_telemetry::count("unskew.task.retries", 1, &[("cause", cause.0)]);
        self.tasks[index].attempts.remove(attempt);
        let inputs = self.tasks[index].inputs.clone();
        let spent: Vec<usize> = inputs.iter().copied().filter(|&input| !self.may_repeat(input, cause)).collect();
        if !self.tasks[index].attempts.is_empty() {
            return;
        }
        self.tasks.remove(index);
        self.waiting.extend(inputs.into_iter().filter(|input| !spent.contains(input)));
        for input in spent {
            let error = if cause == WORKER_LOST {
                let error = Error::system("workers keep dying while they compute this").about(self.work.subject(input));
                error.fix("check their logs, and give them more memory or the job smaller shards")
            } else {
                let problem = format!("the pass {} failed {} times: {trouble}", self.work.name(), cause.1);
                Error::system(problem)
                    .fix(message!["check that the coordinator can reach each worker's ", argument("listen")])
            };
            self.outcomes.insert(input, Err(error));
        }
    }
}
