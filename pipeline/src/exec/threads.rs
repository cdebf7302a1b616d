//! The executor of a single process.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use unskew_store::{Error, Result, Store};

use super::{Executor, Outcome, Work};

/// A shard as read, as decoded and as rewritten.
const BYTES_PER_SHARD_IN_FLIGHT: u64 = 64 << 20;

pub struct Threads {
    pool: rayon::ThreadPool,
    in_flight: usize,
}

impl Threads {
    /// With `threads` unset, one for each core. `memory` is for shards in flight, and may allow fewer.
    pub fn new(threads: Option<usize>, memory: u64) -> Result<Self> {
        let threads = Self::affordable(threads, memory);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(Error::system)?;
        let room = (memory / BYTES_PER_SHARD_IN_FLIGHT) as usize;
        Ok(Self { pool, in_flight: if threads == 1 { 1 } else { room.clamp(threads, 2 * threads) } })
    }

    /// For a worker: how many threads a single task may use.
    pub fn limit_tasks_to(threads: usize) -> Result<()> {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().map_err(Error::system)
    }

    /// How many shards a process should compute at once.
    pub fn affordable(threads: Option<usize>, memory: u64) -> usize {
        let threads = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        threads.min((memory / BYTES_PER_SHARD_IN_FLIGHT) as usize).max(1)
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
        if self.in_flight == 1 || work.count() == 1 {
            // On the pool, whose threads a task may share out among its own parts.
            return (0..work.count()).try_for_each(|index| deliver(self.pool.install(|| work.run(index, store))?));
        }
        let failed = &AtomicBool::new(false);
        self.pool.in_place_scope_fifo(|scope| {
            let mut started = (0..work.count()).map(|index| {
                let (sender, receiver) = mpsc::sync_channel(1);
                scope.spawn_fifo(move |_| {
                    if !failed.load(Ordering::Relaxed) {
                        // Nobody listens once an earlier shard has failed.
                        sender.send(work.run(index, store)).ok();
                    }
                });
                receiver
            });
            let mut pending: VecDeque<_> = started.by_ref().take(self.in_flight).collect();
            while let Some(receiver) = pending.pop_front() {
                let outcome = receiver.recv().map_err(Error::system).flatten().and_then(&mut *deliver);
                outcome.inspect_err(|_| failed.store(true, Ordering::Relaxed))?;
                pending.extend(started.next());
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use serde::{Deserialize, Serialize};
    use unskew_store::{Fault, Location, Storage};

    use super::*;
    use crate::exec::{Batch, Task};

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
        let (threads, store) =
            (Threads::new(Some(3), 1 << 30).unwrap(), Storage::new(0).private(Location::Local("unused".into())));
        let mut delivered = 0;
        let mut run = |inputs: &[u32]| {
            let mut deliver = |_| {
                delivered += 1;
                Ok(())
            };
            threads.execute(&Batch(&Halve, inputs), &store, &mut deliver, &|_| {})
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
