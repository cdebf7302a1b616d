//! Threads and settings for work in one process.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use unskew_math::vector::Real;

use crate::exec::{Progress, Threads};
use crate::{Eraser, Error, Result};

/// Enough that a thread's share outweighs the cost of handing it over.
const VALUES_A_SHARE: usize = 1 << 20;

/// Threads and settings for work on rows in memory. Another thread may watch or cancel it.
pub struct Session {
    /// Seeds every random choice.
    pub seed: u64,
    /// Whether erasers end by scaling rows to length 1, whatever length they had.
    pub normalize: bool,
    /// Whether they do so if every row had length 1. It is true by default, since the length that is lost is a leak.
    pub keep_unit_length: bool,
    pub(super) threads: Threads,
    is_cancelled: AtomicBool,
    progress: Mutex<Progress>,
}

impl Session {
    /// With `None`, a thread for each core. No result depends on their number.
    pub fn new(threads: Option<usize>) -> Result<Self> {
        Ok(Self {
            seed: 0,
            normalize: false,
            keep_unit_length: true,
            threads: Threads::within(threads, u64::MAX)?,
            is_cancelled: AtomicBool::new(false),
            progress: Mutex::default(),
        })
    }

    /// Makes the work under way, and all later work, fail with [`crate::ErrorKind::Cancelled`].
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// How far the work has come.
    pub fn progress(&self) -> Progress {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Writes to `erased` the vectors of `values`, which lie end to end, as the eraser leaves them.
    pub fn apply<T: Real + Send + Sync>(&self, eraser: &Eraser, values: &[T], erased: &mut [T]) -> Result<()> {
        eraser.check_rows(values)?;
        if erased.len() != values.len() {
            return Err(Error::input(format!("there is room for {} values of {}", erased.len(), values.len())));
        }
        let rows = VALUES_A_SHARE.div_ceil(eraser.dim);
        let shares = values.par_chunks(rows * eraser.dim).zip(erased.par_chunks_mut(rows * eraser.dim));
        let erase = |(before, after): (&[T], &mut [T])| {
            self.proceed()?;
            eraser.space.write(before, after, eraser.dim);
            Ok(())
        };
        self.threads.pool.install(|| shares.try_for_each(erase))
    }

    pub(super) fn proceed(&self) -> Result<()> {
        if self.is_cancelled.load(Ordering::Relaxed) { Err(Error::cancelled()) } else { Ok(()) }
    }

    pub(super) fn set_progress(&self, now: &Progress) {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner).clone_from(now);
    }
}
