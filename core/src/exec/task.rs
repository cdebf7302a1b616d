//! A computation over inputs that are not shards, such as spaces to train a network in.

use super::{Cancel, Deliver, Outcome, Wire, decode, encode};
use crate::Result;

/// The same work on each of some inputs.
pub(crate) trait Task: Wire {
    const NAME: &'static str;
    type Input: Wire;
    type Output: Wire;

    fn run(&self, input: &Self::Input, cancel: Cancel) -> Result<Self::Output>;
}

/// A task and its inputs, as a host sees them: to run here, or to send away.
pub trait Batch: Sync {
    /// Its name in traces.
    fn name(&self) -> &'static str;
    /// How many inputs there are.
    fn count(&self) -> usize;
    /// Computes one input's outcome.
    fn run(&self, index: usize, cancel: Cancel) -> Result<Outcome>;
    /// The task, for [`crate::registry::receive`].
    fn request(&self) -> Result<Vec<u8>>;
    /// One input, for [`AnyTask::run_encoded`].
    fn input(&self, index: usize) -> Result<Vec<u8>>;
}

/// Runs tasks.
pub trait Executor {
    /// Computes each input's outcome, and delivers them in order, exactly once each.
    fn execute(&self, batch: &dyn Batch, deliver: Deliver) -> Result<()>;
}

/// A task that came from another process.
pub trait AnyTask: Send + Sync {
    /// Its name in traces.
    fn name(&self) -> &'static str;
    /// From an encoded input to its encoded output.
    fn run_encoded(&self, input: &[u8], cancel: Cancel) -> Result<Vec<u8>>;
}

impl<T: Task> AnyTask for T {
    fn name(&self) -> &'static str {
        T::NAME
    }

    fn run_encoded(&self, input: &[u8], cancel: Cancel) -> Result<Vec<u8>> {
        encode(&self.run(&decode(input)?, cancel)?)
    }
}

struct TaskBatch<'a, T: Task> {
    task: &'a T,
    inputs: &'a [T::Input],
}

impl<T: Task> Batch for TaskBatch<'_, T> {
    fn name(&self) -> &'static str {
        T::NAME
    }

    fn count(&self) -> usize {
        self.inputs.len()
    }

    fn run(&self, index: usize, cancel: Cancel) -> Result<Outcome> {
        cancel.check()?;
        Ok(Outcome::Value(Box::new(self.task.run(&self.inputs[index], cancel)?)))
    }

    fn request(&self) -> Result<Vec<u8>> {
        encode(&(T::NAME, self.task))
    }

    fn input(&self, index: usize) -> Result<Vec<u8>> {
        encode(&self.inputs[index])
    }
}

/// Each input's output, in order.
pub(crate) fn run_each<T: Task>(executor: &dyn Executor, task: &T, inputs: &[T::Input]) -> Result<Vec<T::Output>> {
    let mut outputs = Vec::new();
    executor.execute(&TaskBatch { task, inputs }, &mut |outcome| {
        outputs.push(outcome.into_value()?);
        Ok(())
    })?;
    Ok(outputs)
}
