//! Work that reads or writes storage.

use unskew_core::exec::{Outcome, Wire, encode};
use unskew_store::{Result, Store};

use crate::errors::failure;
use crate::work::{Work, guarded, unnamed_input};

/// The same work on each of some inputs.
pub trait Task: Wire {
    const NAME: &'static str;
    type Input: Wire;
    type Output: Wire;

    fn run(&self, input: &Self::Input, store: &Store) -> Result<Self::Output>;

    /// See [`Work::key`].
    fn key(_input: &Self::Input, position: usize) -> u64 {
        position as u64
    }

    /// See [`Work::subject`].
    fn subject(_input: &Self::Input) -> Option<String> {
        None
    }
}

pub(crate) fn run_guarded<T: Task>(task: &T, input: &T::Input, store: &Store) -> Result<T::Output> {
    guarded(store, T::subject(input), || task.run(input, store))
}

pub(crate) struct Batch<'a, T: Task> {
    pub task: &'a T,
    pub inputs: &'a [T::Input],
}

impl<T: Task> Work for Batch<'_, T> {
    fn name(&self) -> &'static str {
        T::NAME
    }

    fn count(&self) -> usize {
        self.inputs.len()
    }

    fn run(&self, index: usize, store: &Store) -> Result<Outcome> {
        Ok(Outcome::Value(Box::new(run_guarded(self.task, &self.inputs[index], store)?)))
    }

    fn request(&self) -> Result<Vec<u8>> {
        encode(&(T::NAME, self.task)).map_err(failure)
    }

    fn input(&self, index: usize) -> Result<Vec<u8>> {
        encode(&self.inputs[index]).map_err(failure)
    }

    fn key(&self, index: usize) -> u64 {
        T::key(&self.inputs[index], index)
    }

    fn subject(&self, index: usize) -> String {
        T::subject(&self.inputs[index]).unwrap_or_else(|| unnamed_input(index, T::NAME))
    }
}
