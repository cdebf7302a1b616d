//! Trying again, after pauses that grow and have jitter.

use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};

use crate::{Error, ErrorKind, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(150);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// With no number of `retries`, for as long as the error `may_pass`.
pub fn retrying_if<T, E>(
    retries: Option<usize>,
    attempt: impl FnMut() -> Result<T, E>,
    may_pass: impl FnMut(&E) -> bool,
) -> Result<T, E> {
    let pauses = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_delay(LONGEST_PAUSE).with_jitter();
    let pauses = retries.map_or(pauses.without_max_times(), |retries| pauses.with_max_times(retries));
    attempt.retry(pauses).when(may_pass).call()
}

/// Tries again after a transient error: up to `retries` times, or with `None` for ever.
pub fn retrying<T>(retries: Option<usize>, attempt: impl FnMut() -> Result<T>) -> Result<T> {
    retrying_if(retries, attempt, |error: &Error| error.kind == ErrorKind::Transient)
}
