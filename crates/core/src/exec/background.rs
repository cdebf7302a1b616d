//! Waiting for a computation that cannot be stopped, such as a large factorisation.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Runs `work` on a thread of its own, and stops waiting once `proceed` fails. The thread then ends by itself.
pub fn in_background<T: Send + 'static>(
    proceed: impl Fn() -> Result<()>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(work()).ok()).map_err(Error::system)?;
    loop {
        match receiver.recv_timeout(POLL_INTERVAL) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Timeout) => proceed()?,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::system("a computation ended without its result"));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_never_ends_is_not_waited_for_once_cancelled() {
        let (_keep_waiting, never) = mpsc::channel::<()>();
        let cancelled = in_background(|| Err(Error::cancelled()), move || never.recv());
        assert_eq!(cancelled.unwrap_err().kind, crate::ErrorKind::Cancelled);
        assert_eq!(in_background(|| Ok(()), || 7).unwrap(), 7);
    }
}
