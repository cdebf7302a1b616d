//! A unit of work, what it runs in, and what runs it.

use std::any::Any;

use super::{Deliver, Outcome, ShardList, Wire, encode};
use crate::{Error, ErrorKind, Result, Shard, ShardLabels, contain_panic};

/// The same work on each of some inputs. [`super::register`] must name it.
pub trait Task: Wire {
    /// Its name in requests and traces.
    const NAME: &'static str;
    /// Whether it holds a sample of rows, and so needs more memory than a shard does.
    const IS_LARGE: bool = false;
    /// What each run is given.
    type Input: Wire;
    /// What each run gives.
    type Output: Wire;

    /// Its result must not depend on threads, timing or the machine.
    fn run(&self, input: &Self::Input, context: &dyn Context) -> Result<Self::Output>;

    /// Inputs with the same key go to the same worker, whose cache may hold them.
    fn key(_input: &Self::Input) -> Option<u64> {
        None
    }

    /// What to call an input in an error.
    fn subject(_input: &Self::Input) -> Option<String> {
        None
    }
}

/// What a task can use as it runs: cancellation, and the host's storage.
pub trait Context: Sync {
    /// Fails once the work is cancelled. Long loops call it.
    fn proceed(&self) -> Result<()>;

    /// Shows `visit` the shard at `address`, of a list with this `layout`. `task` names the reader, for metrics.
    fn visit(
        &self,
        layout: &[u8],
        address: &[u8],
        task: &str,
        visit: &mut dyn FnMut(&Shard) -> Result<()>,
    ) -> Result<()>;

    /// Keeps a sample of labelled rows, whose vectors have `dim` values, for later passes.
    fn keep(&self, labels: ShardLabels, vectors: Vec<f32>, dim: usize) -> Result<ShardList>;

    /// Waits until memory has room for a large task. Dropping the result gives the room back.
    fn reserve(&self) -> Box<dyn Any> {
        Box::new(())
    }

    /// The host's own type, for the host's own tasks.
    fn as_any(&self) -> Option<&dyn Any> {
        None
    }
}

/// Computes tasks: on threads, or on a cluster.
pub trait Executor: Sync {
    /// Computes each input's outcome, and delivers them in order, exactly once each.
    /// `waiting` is told when the work starts and stops waiting for workers.
    fn execute(&self, batch: &dyn Batch, context: &dyn Context, deliver: Deliver, waiting: &dyn Fn(bool))
    -> Result<()>;
}

/// A task and its inputs without their types, as an executor sees them.
pub trait Batch: Sync {
    /// See [`Task::NAME`].
    fn name(&self) -> &'static str;
    /// How many inputs there are.
    fn count(&self) -> usize;
    /// Computes one input's outcome here.
    fn run(&self, index: usize, context: &dyn Context) -> Result<Outcome>;
    /// The task, for [`super::receive`].
    fn request(&self) -> Result<Vec<u8>>;
    /// One input, for [`super::Received::run`].
    fn input(&self, index: usize) -> Result<Vec<u8>>;
    /// See [`Task::key`].
    fn key(&self, index: usize) -> u64;
    /// See [`Task::subject`].
    fn subject(&self, index: usize) -> String;
}

/// Runs a task so that a panic fails its own job and no other.
pub(super) fn run_guarded<T: Task>(task: &T, input: &T::Input, context: &dyn Context) -> Result<T::Output> {
    let _room = T::IS_LARGE.then(|| context.reserve());
    let outcome = contain_panic(Error::bug, || context.proceed().and_then(|()| task.run(input, context)));
    // The subject may be a scratch file, which means something to an operator only.
    outcome.map_err(|error| match T::subject(input) {
        Some(subject) if error.kind != ErrorKind::Input => error.about(subject),
        _ => error,
    })
}

impl<T: Task> Batch for (&T, &[T::Input]) {
    fn name(&self) -> &'static str {
        T::NAME
    }

    fn count(&self) -> usize {
        self.1.len()
    }

    fn run(&self, index: usize, context: &dyn Context) -> Result<Outcome> {
        Ok(Outcome::Value(Box::new(run_guarded(self.0, &self.1[index], context)?)))
    }

    fn request(&self) -> Result<Vec<u8>> {
        encode(&(T::NAME, self.0))
    }

    fn input(&self, index: usize) -> Result<Vec<u8>> {
        encode(&self.1[index])
    }

    fn key(&self, index: usize) -> u64 {
        T::key(&self.1[index]).unwrap_or(index as u64)
    }

    fn subject(&self, index: usize) -> String {
        T::subject(&self.1[index]).unwrap_or_else(|| format!("input {index} of {}", T::NAME))
    }
}
