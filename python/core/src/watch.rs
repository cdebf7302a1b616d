//! Work on another thread, while the calling one stays free to hear Ctrl-C and to show progress.

use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use unskew_core::Progress;

const PERIOD: Duration = Duration::from_millis(100);

pub struct Watch<'a, 'py> {
    pub py: Python<'py>,
    pub on_progress: Option<Bound<'py, PyAny>>,
    pub progress: &'a dyn Fn() -> Progress,
    pub cancel: &'a dyn Fn(),
}

impl Watch<'_, '_> {
    /// Runs `work` without the GIL. If a signal's handler or `on_progress` raises, the work is cancelled and waited for.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> PyResult<T> {
        let (running, ended) = mpsc::channel::<()>();
        let ended = Mutex::new(ended);
        let is_running =
            || ended.lock().is_ok_and(|ended| ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout));
        std::thread::scope(|scope| {
            let worker = std::thread::Builder::new().spawn_scoped(scope, move || {
                // Dropping it, even in a panic, ends the wait.
                let _running = running;
                work()
            })?;
            let mut watched = Ok(());
            while self.py.detach(is_running) {
                watched = watched.and_then(|()| self.look_in().inspect_err(|_| (self.cancel)()));
            }
            let outcome = worker.join().map_err(|_| PyRuntimeError::new_err("unskew has a bug; please report this"));
            watched.and(outcome)
        })
    }

    fn look_in(&self) -> PyResult<()> {
        self.py.check_signals()?;
        if let Some(on_progress) = &self.on_progress {
            let Progress { step, done, total, .. } = (self.progress)();
            on_progress.call1((step, done, total))?;
        }
        Ok(())
    }
}
