//! Executors, and a worker's way from a request's bytes to the task that it names.

use unskew_store::Result;
use unskew_tasks::Entry;
pub use unskew_tasks::{Executor, Outcome, Received, Threads, Work};

use crate::{jobs, labels};

fn entries() -> impl Iterator<Item = Entry> {
    [jobs::TASKS, jobs::FILE_TASKS, jobs::SENTENCE_TASKS, labels::TASKS, unskew_glove::TASKS]
        .into_iter()
        .flatten()
        .copied()
}

/// Decodes what [`Work::request`] made.
pub fn receive(request: &[u8]) -> Result<Box<dyn Received>> {
    unskew_tasks::receive(request, entries())
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_tasks_share_a_name() {
        let names: Vec<&str> = super::entries().map(|entry| entry.name).chain(unskew_core::registry::names()).collect();
        assert_eq!(names.iter().collect::<std::collections::BTreeSet<_>>().len(), names.len());
    }
}
