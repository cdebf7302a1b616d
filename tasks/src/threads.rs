//! The executor of a single process.

use unskew_core::exec::{self, Outcome};
use unskew_store::{Error, Result, Store};

use crate::errors::failure;
use crate::work::{Executor, Work};

/// A shard as read, as decoded and as rewritten.
const BYTES_PER_SHARD_IN_FLIGHT: u64 = 64 << 20;

pub struct Threads(exec::Threads);

impl Threads {
    /// With `threads` unset, one for each core. `memory` is for shards in flight, and may allow fewer.
    pub fn new(threads: Option<usize>, memory: u64) -> Result<Self> {
        let room = (memory / BYTES_PER_SHARD_IN_FLIGHT) as usize;
        exec::Threads::new(Self::affordable(threads, memory), room).map(Self).map_err(failure)
    }

    /// For a worker: how many threads a single task may use.
    pub fn limit_tasks_to(threads: usize) -> Result<()> {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().map_err(Error::system)
    }

    /// How many shards a process should compute at once.
    pub fn affordable(threads: Option<usize>, memory: u64) -> usize {
        threads.unwrap_or_else(exec::Threads::available).min((memory / BYTES_PER_SHARD_IN_FLIGHT) as usize).max(1)
    }
}

impl Executor for Threads {
    fn execute(
        &self,
        work: &dyn Work,
        store: &Store,
        deliver: &mut dyn FnMut(Outcome) -> Result<()>,
        _: &dyn Fn(bool),
    ) -> Result<()> {
        self.0.in_order(work.count(), &|index| work.run(index, store), deliver)
    }
}

#[cfg(test)]
mod tests {
    use serde::{Deserialize, Serialize};
    use unskew_store::{Fault, Location, Storage};

    use super::*;
    use crate::task::{Batch, Task};

    #[derive(Serialize, Deserialize)]
    struct Halve;

    impl Task for Halve {
        const NAME: &'static str = "halve";
        type Input = u32;
        type Output = u32;

        fn run(&self, input: &u32, _: &Store) -> Result<u32> {
            assert!(input.is_multiple_of(2), "an odd input");
            Ok(input / 2)
        }

        fn subject(input: &u32) -> Option<String> {
            Some(format!("shard {input}"))
        }
    }

    #[test]
    fn a_panic_fails_its_own_pass_by_name_and_no_other() {
        let threads = Threads::new(Some(3), 1 << 30).unwrap();
        let store = Storage::new(0).private(Location::Local("unused".into()));
        let mut delivered = 0;
        let mut run = |inputs: &[u32]| {
            let mut deliver = |_| {
                delivered += 1;
                Ok(())
            };
            threads.execute(&Batch { task: &Halve, inputs }, &store, &mut deliver, &|_| {})
        };
        let error = run(&[2, 7, 4]).unwrap_err();
        assert!(
            error.fault == Fault::System && error.to_string().starts_with("shard 7: unskew has a bug (an odd input)"),
            "{error}"
        );
        run(&[2, 4]).unwrap();
        assert_eq!(delivered, 3);
    }
}
