//! The process that coordinates a job: it runs the steps, and hands out their tasks.

use std::{cell::RefCell, rc::Rc, time::Instant};

use bytes::Bytes;

use super::{Context, Executor, Outcome, Registration, Task, Wire, decode, encode};
use crate::{Error, Result};

/// Keeps the results of a job's finished steps, so that a restart does not repeat them.
pub trait Journal {
    /// The step's result, if it finished before. Otherwise it is about to be tried.
    fn recall(&self, step: &str) -> Result<Option<Bytes>>;
    /// Keeps a step's result.
    fn record(&self, step: &str, outcome: &[u8]) -> Result<()>;
    /// Fails if another process has taken over the job.
    fn fence(&self) -> Result<()>;
}

/// How far the work has come.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Progress {
    /// Such as `fit leace`.
    pub step: String,
    /// How many inputs of the step's current task are done.
    pub done: usize,
    /// How many that task has.
    pub total: usize,
    /// Whether a cluster has no worker for it.
    pub is_waiting_for_workers: bool,
}

/// Something that takes time.
#[derive(Clone, Copy)]
pub enum Activity<'a> {
    /// The step of this name.
    Step(&'a str),
    /// The task of this name, on so many inputs.
    Task(&'a str, usize),
}

/// Runs an activity, and may trace it.
pub type Observer = fn(Activity, &mut dyn FnMut() -> Result<()>) -> Result<()>;

/// Runs a job's steps and tasks, without knowing whether its executor is this process or a cluster.
pub struct Driver<'a> {
    /// Seeds every random choice.
    pub seed: u64,
    /// With one, a step that finished before a restart is not run again.
    pub journal: Option<&'a dyn Journal>,
    /// By default it only runs each activity.
    pub observer: Observer,
    executor: &'a dyn Executor,
    pub(super) context: Rc<dyn Context + 'a>,
    on_progress: Box<dyn Fn(&Progress) + 'a>,
    progress: RefCell<Progress>,
    times: RefCell<Vec<(String, f64)>>,
}

impl<'a> Driver<'a> {
    /// With no journal.
    pub fn new(
        executor: &'a dyn Executor,
        context: Rc<dyn Context + 'a>,
        seed: u64,
        on_progress: impl Fn(&Progress) + 'a,
    ) -> Self {
        Self {
            seed,
            journal: None,
            observer: |_, work| work(),
            executor,
            context,
            on_progress: Box::new(on_progress),
            progress: RefCell::default(),
            times: RefCell::default(),
        }
    }

    /// Each step so far, with the seconds that it took.
    pub fn times(&self) -> Vec<(String, f64)> {
        self.times.borrow().clone()
    }

    fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut self.progress.borrow_mut());
        (self.on_progress)(&self.progress.borrow());
    }

    /// Reports the start of a step.
    pub(crate) fn announce(&self, step: &str) {
        self.update(|progress| *progress = Progress { step: step.to_owned(), ..Progress::default() });
    }

    /// Runs a named step, unless the journal has its result.
    pub fn step<T: Wire>(&self, name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (result, seconds) = match self.journal.map(|journal| journal.recall(name)).transpose()?.flatten() {
            Some(recorded) => decode(&recorded)?,
            None => self.run_step(name, work)?,
        };
        self.times.borrow_mut().push((name.to_owned(), seconds));
        Ok(result)
    }

    fn run_step<T: Wire>(&self, name: &str, work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
        self.context.proceed()?;
        self.announce(name);
        let start = Instant::now();
        let mut work = Some(work);
        let mut result = None;
        (self.observer)(Activity::Step(name), &mut || {
            result = work.take().map(|work| work()).transpose()?;
            Ok(())
        })?;
        let timed = (result.ok_or_else(|| Error::system("a step was not run"))?, start.elapsed().as_secs_f64());
        if let Some(journal) = self.journal {
            journal.record(name, &encode(&timed)?)?;
        }
        Ok(timed)
    }

    /// Runs a task on each input, and hands over the outputs in order.
    pub fn each<T: Task>(
        &self,
        task: &T,
        inputs: &[T::Input],
        mut take: impl FnMut(T::Output) -> Result<()>,
    ) -> Result<()> {
        // A task that no worker could decode must fail in one process too.
        Registration::named(T::NAME)?;
        if inputs.is_empty() {
            return Ok(());
        }
        self.update(|progress| (progress.done, progress.total) = (0, inputs.len()));
        let mut deliver = |outcome: Outcome| {
            take(outcome.into_value()?)?;
            self.update(|progress| progress.done += 1);
            Ok(())
        };
        let waiting = |is_waiting| self.update(|progress| progress.is_waiting_for_workers = is_waiting);
        let mut execute = || self.executor.execute(&(task, inputs), &*self.context, &mut deliver, &waiting);
        (self.observer)(Activity::Task(T::NAME, inputs.len()), &mut execute)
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
}

#[cfg(test)]
mod tests {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::exec::{ShardList, Threads, register};
    use crate::{Shard, ShardLabels};

    struct NoStorage;

    impl Context for NoStorage {
        fn proceed(&self) -> Result<()> {
            Ok(())
        }

        fn visit(&self, _: &[u8], _: &[u8], _: &str, _: &mut dyn FnMut(&Shard) -> Result<()>) -> Result<()> {
            unreachable!()
        }

        fn keep(&self, _: ShardLabels, _: Vec<f32>, _: usize) -> Result<ShardList> {
            unreachable!()
        }
    }

    #[derive(Serialize, Deserialize)]
    struct Halve<const IS_REGISTERED: bool>;

    register!(Halve<true>);

    impl<const IS_REGISTERED: bool> Task for Halve<IS_REGISTERED> {
        const NAME: &'static str = if IS_REGISTERED { "halve" } else { "unlisted" };
        type Input = u32;
        type Output = u32;

        fn run(&self, input: &u32, _: &dyn Context) -> Result<u32> {
            assert!(input.is_multiple_of(2), "an odd input");
            Ok(input / 2)
        }

        fn subject(input: &u32) -> Option<String> {
            Some(format!("shard {input}"))
        }
    }

    #[test]
    fn a_panic_or_a_missing_registration_fails_its_own_task_by_name_and_no_other() {
        let threads = Threads::new(3, 6).unwrap();
        let driver = Driver::new(&threads, Rc::new(NoStorage), 0, |_| {});
        let panicked = driver.collect(&Halve::<true>, &[2, 7, 4]).unwrap_err().to_string();
        assert!(panicked.starts_with("shard 7: unskew has a bug (an odd input)"), "{panicked}");
        assert!(
            driver.collect(&Halve::<false>, &[2]).unwrap_err().to_string().contains("\"unlisted\" is not registered")
        );
        assert_eq!(driver.collect(&Halve::<true>, &[2, 4]).unwrap(), [1, 2]);
    }
}
