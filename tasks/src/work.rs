//! What an executor sees.

use unskew_core::exec::Outcome;
use unskew_store::{Error, Fault, Result, Store, contain_panic};

/// A task and its inputs, as an executor sees them: to run here, or to send away.
pub trait Work: Sync {
    fn name(&self) -> &'static str;
    fn count(&self) -> usize;
    fn run(&self, index: usize, store: &Store) -> Result<Outcome>;
    /// The task, for [`crate::receive`].
    fn request(&self) -> Result<Vec<u8>>;
    /// One input, for [`crate::Received::run`].
    fn input(&self, index: usize) -> Result<Vec<u8>>;
    /// Inputs with the same key go to the same worker, whose cache may hold them.
    fn key(&self, index: usize) -> u64;
    /// What to call an input that keeps killing workers.
    fn subject(&self, index: usize) -> String;
}

pub trait Executor: Sync {
    /// Computes each input's outcome, and delivers them in order, exactly once each.
    /// `waiting` is told when the work is, and is no longer, held up for want of workers.
    fn execute(
        &self,
        work: &dyn Work,
        store: &Store,
        deliver: &mut dyn FnMut(Outcome) -> Result<()>,
        waiting: &dyn Fn(bool),
    ) -> Result<()>;
}

/// A panic fails the job that met it, and nothing else.
pub(crate) fn guarded<T>(store: &Store, subject: Option<String>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = contain_panic(Error::bug, || store.proceed().and_then(|()| work()));
    // The subject may be a scratch file, which means something to an operator only.
    outcome.map_err(|error| match subject {
        Some(subject) if error.fault != Fault::Input => error.about(subject),
        _ => error,
    })
}

pub(crate) fn unnamed_input(index: usize, task: &str) -> String {
    format!("input {index} of {task}")
}
