//! The threads of one process.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use super::{Batch, Context, Deliver, Executor};
use crate::{Error, Result};

/// A shard as read, as decoded and as rewritten.
const BYTES_PER_SHARD_IN_FLIGHT: u64 = 64 << 20;

/// A pool that hands over results in the order of their inputs.
pub struct Threads {
    pub(crate) pool: rayon::ThreadPool,
    in_flight: usize,
}

impl Threads {
    /// How many shards to compute at once: `threads` or else one for each core, as far as `memory` has room for them.
    pub fn affordable(threads: Option<usize>, memory: u64) -> usize {
        let threads = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        threads.min((memory / BYTES_PER_SHARD_IN_FLIGHT) as usize).max(1)
    }

    /// With as many threads as are [`Self::affordable`].
    pub fn within(threads: Option<usize>, memory: u64) -> Result<Self> {
        Self::new(Self::affordable(threads, memory), (memory / BYTES_PER_SHARD_IN_FLIGHT) as usize)
    }

    /// For a worker: how many threads a single task may use.
    pub fn limit_tasks_to(threads: usize) -> Result<()> {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().map_err(Error::system)
    }

    /// `room` is how many results memory can hold. Up to two for each thread are computed ahead.
    pub(super) fn new(threads: usize, room: usize) -> Result<Self> {
        let threads = threads.max(1);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(Error::system)?;
        Ok(Self { pool, in_flight: if threads == 1 { 1 } else { room.clamp(threads, 2 * threads) } })
    }

    /// Computes a result for each index below `count`, and delivers them in order on this thread, until one fails.
    fn in_order<T: Send, E: Send>(
        &self,
        count: usize,
        compute: &(dyn Fn(usize) -> Result<T, E> + Sync),
        deliver: &mut dyn FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.in_flight == 1 || count == 1 {
            // On the pool, whose threads a task may share out among its own parts.
            return (0..count).try_for_each(|index| deliver(self.pool.install(|| compute(index))?));
        }
        let has_failed = &AtomicBool::new(false);
        self.pool.in_place_scope_fifo(|scope| {
            let mut started = (0..count).map(|index| {
                let (sender, receiver) = mpsc::sync_channel(1);
                scope.spawn_fifo(move |_| {
                    if !has_failed.load(Ordering::Relaxed) {
                        // Nobody listens once an earlier input has failed.
                        sender.send(compute(index)).ok();
                    }
                });
                receiver
            });
            let mut pending: VecDeque<_> = started.by_ref().take(self.in_flight).collect();
            // Only a panic leaves a result unsent, and the scope passes that on.
            while let Some(result) = pending.pop_front().and_then(|receiver| receiver.recv().ok()) {
                result.and_then(&mut *deliver).inspect_err(|_| has_failed.store(true, Ordering::Relaxed))?;
                pending.extend(started.next());
            }
            Ok(())
        })
    }
}

impl Executor for Threads {
    fn execute(&self, batch: &dyn Batch, context: &dyn Context, deliver: Deliver, _: &dyn Fn(bool)) -> Result<()> {
        self.in_order(batch.count(), &|index| batch.run(index, context), deliver)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_order_and_stop_at_the_first_failure() {
        let compute = |index: usize| {
            // Earlier inputs take longer, so they finish out of order.
            std::thread::sleep(std::time::Duration::from_millis(8u64.saturating_sub(2 * index as u64)));
            if index == 6 || index == 7 { Err(index) } else { Ok(index) }
        };
        let mut delivered = Vec::new();
        let outcome = Threads::new(4, 8).unwrap().in_order(20, &compute, &mut |index| {
            delivered.push(index);
            Ok(())
        });
        assert_eq!(outcome, Err(6));
        assert_eq!(delivered, [0, 1, 2, 3, 4, 5]);
    }
}
