//! The executor of one process.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use unskew_math::vector::Real;

use crate::exec::{Batch, Cancel, Deliver, Executor, Outcome, Threads};
use crate::{Eraser, Error, Result};

/// Enough that a thread's share outweighs the cost of handing it over.
const VALUES_A_SHARE: usize = 1 << 20;

/// How far the work has come.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Progress {
    /// Such as `fit leace`.
    pub step: String,
    /// Shards or tasks done in the step's current pass.
    pub done: usize,
    /// How many that pass has.
    pub total: usize,
}

/// Threads and settings for work on rows in memory. Another thread may watch or cancel it.
pub struct Session {
    /// Seeds every random choice.
    pub seed: u64,
    /// Whether erasers end by scaling rows to length 1.
    pub normalize: bool,
    /// Whether a fit also looks for skewed classes, and scores each of INLP's rounds.
    pub with_diagnostics: bool,
    threads: Threads,
    is_cancelled: AtomicBool,
    progress: Mutex<Progress>,
}

impl Session {
    /// With `None`, a thread for each core. No result depends on their number.
    pub fn new(threads: Option<usize>) -> Result<Self> {
        Ok(Self {
            seed: 0,
            normalize: false,
            with_diagnostics: false,
            threads: Threads::new(threads.unwrap_or_else(Threads::available), usize::MAX)?,
            is_cancelled: AtomicBool::new(false),
            progress: Mutex::default(),
        })
    }

    /// Makes the work under way, and all later work, fail with [`Error::Cancelled`].
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// How far the work has come.
    pub fn progress(&self) -> Progress {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Writes to `erased` the vectors of `values`, which lie end to end, as the eraser leaves them.
    pub fn apply<T: Real + Send + Sync>(&self, eraser: &Eraser, values: &[T], erased: &mut [T]) -> Result<()> {
        eraser.check_length(values.len())?;
        if erased.len() != values.len() {
            return Err(Error::input(format!("there is room for {} values of {}", erased.len(), values.len())));
        }
        let rows = VALUES_A_SHARE.div_ceil(eraser.dim);
        let shares = values.par_chunks(rows * eraser.dim).zip(erased.par_chunks_mut(rows * eraser.dim));
        let erase = |(index, (before, after)): (usize, (&[T], &mut [T]))| {
            self.proceed()?;
            eraser.space.write(before, after, eraser.dim, (index * rows) as u64);
            Ok(())
        };
        self.threads.pool.install(|| shares.enumerate().try_for_each(erase))
    }

    pub(super) fn proceed(&self) -> Result<()> {
        Cancel(&|| self.is_cancelled.load(Ordering::Relaxed)).check()
    }

    fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut self.progress.lock().unwrap_or_else(PoisonError::into_inner));
    }

    pub(super) fn start_step(&self, step: String) {
        self.update(|progress| *progress = Progress { step, ..Progress::default() });
    }

    /// Computes `count` outcomes on the threads, and delivers them in order.
    pub(super) fn compute(
        &self,
        count: usize,
        compute: &(dyn Fn(usize, Cancel) -> Result<Outcome> + Sync),
        deliver: Deliver,
    ) -> Result<()> {
        self.update(|progress| {
            progress.done = 0;
            progress.total = count;
        });
        let is_cancelled = || self.is_cancelled.load(Ordering::Relaxed);
        self.threads.in_order(count, &|index| compute(index, Cancel(&is_cancelled)), &mut |outcome| {
            self.update(|progress| progress.done += 1);
            deliver(outcome)
        })
    }
}

impl Executor for Session {
    fn execute(&self, batch: &dyn Batch, deliver: Deliver) -> Result<()> {
        self.compute(batch.count(), &|index, cancel| batch.run(index, cancel), deliver)
    }
}
