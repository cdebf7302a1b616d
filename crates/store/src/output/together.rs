//! Many requests to storage at once, where their order does not matter.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use crate::{Result, manifest};

const THREADS: usize = 64;

/// Files in runs that may appear in any order: those in a row with one ending, as the parts of a table are.
pub fn runs<T>(files: &[(String, T)]) -> impl Iterator<Item = &[(String, T)]> {
    let together = |a: &String, b: &String| a != manifest::NAME && Path::new(a).extension() == Path::new(b).extension();
    files.chunk_by(move |(a, _), (b, _)| together(a, b))
}

/// Stops at the first failure, once the requests under way have ended.
pub fn each<T: Send>(items: Vec<T>, request: impl Fn(T) -> Result<()> + Sync) -> Result<()> {
    let helpers = items.len().min(THREADS).saturating_sub(1);
    let left = Mutex::new(items.into_iter());
    let left = || left.lock().unwrap_or_else(PoisonError::into_inner);
    let work = || {
        std::iter::from_fn(|| left().next()).try_for_each(&request).inspect_err(|_| *left() = Vec::new().into_iter())
    };
    std::thread::scope(|scope| {
        // Fewer threads are only slower.
        let helpers: Vec<_> =
            (0..helpers).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        let own = work();
        helpers
            .into_iter()
            .try_for_each(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .and(own)
    })
}
