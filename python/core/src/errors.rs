//! Errors, in Python's words.

use pyo3::PyErr;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use unskew_core::message::Input;
use unskew_pipeline::Fault;

/// Names inputs by the keywords of `unskew.fit` and `unskew.measure`.
pub fn wording(input: &Input) -> String {
    match input {
        Input::Method(name) => format!("method={name:?}"),
        Input::Rounds => "rounds=".to_owned(),
        Input::Task => "task=".to_owned(),
        Input::WithinTask => "within_task=True".to_owned(),
        Input::Numbers => "numbers=".to_owned(),
        Input::Rank => "rank=".to_owned(),
        Input::Units => "unit=".to_owned(),
        Input::Queries => "queries=".to_owned(),
        Input::Evaluation => "unskew.measure with methods=[]".to_owned(),
        other => other.plain_name(),
    }
}

pub fn from_core(error: unskew_core::Error) -> PyErr {
    let message = error.worded(wording);
    match error {
        unskew_core::Error::Input { .. } => PyValueError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

pub fn from_job(error: unskew_pipeline::Error) -> PyErr {
    match error.fault {
        Fault::Input | Fault::Denied => PyValueError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}
