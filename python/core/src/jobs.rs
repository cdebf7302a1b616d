//! Whole jobs, reports' pages and the command line.

use std::ffi::OsString;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::SystemTime;

use bytesize::ByteSize;
use prost::Message;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use unskew::v1::{self, JobSpec, Report};
use unskew_core::Progress;
use unskew_pipeline::reporting::job_error;
use unskew_pipeline::{DEFAULT_MEMORY, Plan, Store, run_here, set_working_folder};

use crate::watch::Watch;

fn decode<M: Message + Default>(bytes: &[u8]) -> PyResult<M> {
    M::decode(bytes).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// From an encoded spec to its encoded `Report`, or else its encoded `JobError`.
#[pyfunction]
pub fn run<'py>(
    py: Python<'py>,
    spec: &[u8],
    threads: Option<usize>,
    memory: Option<u64>,
    on_progress: Option<Bound<'py, PyAny>>,
) -> PyResult<(Option<Vec<u8>>, Vec<u8>)> {
    let mut spec: JobSpec = decode(spec)?;
    let memory = memory.unwrap_or(DEFAULT_MEMORY.parse::<ByteSize>().map_err(PyRuntimeError::new_err)?.as_u64());
    let store: OnceLock<Store> = OnceLock::new();
    let latest: Mutex<Progress> = Mutex::default();
    let progress = || latest.lock().unwrap_or_else(PoisonError::into_inner);
    let note = |now: &v1::Progress| {
        *progress() = Progress {
            step: now.step.clone(),
            done: now.shards_done as usize,
            total: now.shards_total as usize,
            is_waiting_for_workers: false,
        }
    };
    let cancel = || {
        if let Some(store) = store.get() {
            store.cancel();
        }
    };
    let work = || {
        set_working_folder(&mut spec)?;
        run_here(&Plan::new(spec, SystemTime::now())?, threads, memory, |started| drop(store.set(started)), &note)
    };
    let report = Watch { py, on_progress, progress: &|| progress().clone(), cancel: &cancel }.run(work)?;
    Ok(report.map_or_else(
        |error| (None, job_error(&error).encode_to_vec()),
        |report| (Some(report.encode_to_vec()), Vec::new()),
    ))
}

/// The HTML page of an encoded report.
#[pyfunction]
pub fn page(report: &[u8]) -> PyResult<String> {
    unskew_report::html(&decode::<Report>(report)?).map_err(|error| PyRuntimeError::new_err(error.to_string()))
}

/// The `unskew` command.
#[pyfunction]
pub fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| unskew_cli::main(arguments))
}
