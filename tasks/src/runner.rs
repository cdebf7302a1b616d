//! What a job runs its steps and tasks with.

use std::cell::RefCell;
use std::time::Instant;

use bytes::Bytes;
use unskew_core::exec::{Outcome, Wire, decode, encode};
use unskew_store::{Dataset, Error, Result, Store};
use unskew_telemetry::Span;

use crate::errors::failure;
use crate::pass::{Mapped, Pass};
use crate::task::{Batch, Task};
use crate::work::{Executor, Work};

/// Where a job's finished steps outlast its process.
pub trait Journal {
    /// What the step left, if it finished before. Otherwise it is about to be tried.
    fn recall(&self, step: &str) -> Result<Option<Bytes>>;
    fn record(&self, step: &str, outcome: &[u8]) -> Result<()>;
    /// Fails if another process has taken over the job.
    fn fence(&self) -> Result<()>;
}

#[derive(Debug, Clone, Default)]
pub struct Progress {
    pub step: String,
    /// Of the inputs of the task under way.
    pub done: u64,
    pub total: u64,
    pub is_waiting_for_workers: bool,
}

#[derive(Debug, Clone)]
pub struct StepTime {
    pub name: String,
    pub seconds: f64,
}

pub struct Runner<'a> {
    pub store: &'a Store,
    pub seed: u64,
    executor: &'a dyn Executor,
    journal: Option<&'a dyn Journal>,
    on_progress: &'a dyn Fn(&Progress),
    progress: RefCell<Progress>,
    times: RefCell<Vec<StepTime>>,
}

impl<'a> Runner<'a> {
    pub fn new(
        executor: &'a dyn Executor,
        store: &'a Store,
        journal: Option<&'a dyn Journal>,
        seed: u64,
        on_progress: &'a dyn Fn(&Progress),
    ) -> Self {
        Self { store, seed, executor, journal, on_progress, progress: RefCell::default(), times: RefCell::default() }
    }

    /// How long each step so far took.
    pub fn times(&self) -> Vec<StepTime> {
        self.times.borrow().clone()
    }

    /// Runs a named step, unless the journal has its result.
    pub fn step<T: Wire>(&self, name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let recorded = self.journal.map(|journal| journal.recall(name)).transpose()?.flatten();
        let (result, seconds) = match recorded {
            Some(recorded) => decode(&recorded).map_err(failure)?,
            None => self.run_step(name, work)?,
        };
        self.times.borrow_mut().push(StepTime { name: name.to_owned(), seconds });
        Ok(result)
    }

    fn run_step<T: Wire>(&self, name: &str, work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
        self.store.proceed()?;
        self.update(|progress| *progress = Progress { step: name.to_owned(), ..Progress::default() });
        let span = Span::enter(&format!("step {name}"));
        let start = Instant::now();
        let timed = (span.end(work())?, start.elapsed().as_secs_f64());
        if let Some(journal) = self.journal {
            journal.record(name, &encode(&timed).map_err(failure)?)?;
        }
        Ok(timed)
    }

    fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut self.progress.borrow_mut());
        (self.on_progress)(&self.progress.borrow());
    }

    pub(crate) fn execute(&self, work: &dyn Work, take: &mut dyn FnMut(Outcome) -> Result<()>) -> Result<()> {
        if work.count() == 0 {
            return Ok(());
        }
        let span = Span::enter(&format!("pass {}", work.name())).with("unskew.shards", work.count() as i64);
        let start = Instant::now();
        self.update(|progress| {
            progress.done = 0;
            progress.total = work.count() as u64;
        });
        let mut deliver = |outcome| {
            take(outcome)?;
            self.update(|progress| progress.done += 1);
            Ok(())
        };
        let waiting = |is_waiting| self.update(|progress| progress.is_waiting_for_workers = is_waiting);
        let outcome = self.executor.execute(work, self.store, &mut deliver, &waiting);
        unskew_telemetry::seconds("unskew.pass.duration", start.elapsed(), &[("pass", work.name())]);
        span.end(outcome)
    }

    /// Runs a task on each input, and hands over the outputs in order.
    pub fn each<T: Task>(
        &self,
        task: &T,
        inputs: &[T::Input],
        mut take: impl FnMut(T::Output) -> Result<()>,
    ) -> Result<()> {
        self.execute(&Batch { task, inputs }, &mut |outcome| take(outcome.into_value().map_err(failure)?))
    }

    /// Each input's output, in order.
    pub fn collect<T: Task>(&self, task: &T, inputs: &[T::Input]) -> Result<Vec<T::Output>> {
        let mut outputs = Vec::new();
        self.each(task, inputs, |output| {
            outputs.push(output);
            Ok(())
        })?;
        Ok(outputs)
    }

    /// The output for a single input.
    pub fn one<T: Task>(&self, task: &T, input: T::Input) -> Result<T::Output> {
        self.collect(task, &[input])?.pop().ok_or_else(|| Error::system("a task had no output"))
    }

    /// Runs a pass, and hands over each shard's output in order.
    pub fn stream<P: Pass>(&self, dataset: &Dataset, pass: P, take: impl FnMut(P::Output) -> Result<()>) -> Result<()> {
        self.each(&Mapped { pass, layout: dataset.layout.clone() }, &dataset.shards, take)
    }
}
