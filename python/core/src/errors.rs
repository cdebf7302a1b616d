//! Errors, in Python's words.

use pyo3::PyErr;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use unskew_core::Error;
use unskew_core::message::plain;

/// Names arguments by the keywords of `unskew.fit` and `unskew.measure`.
pub fn wording(argument: &str, value: Option<&str>) -> String {
    match (argument, value) {
        ("methods", Some(name)) => format!("method={name:?}"),
        ("within_task" | "overall" | "normalize", _) => format!("{argument}=True"),
        ("classes", Some(list)) => format!("classes={list}"),
        ("numeric_columns", _) => "numbers=".to_owned(),
        ("task_column", _) => "task=".to_owned(),
        ("unit_column", _) => "unit=".to_owned(),
        ("evaluate", _) => "unskew.measure with methods=[]".to_owned(),
        ("labels" | "axis" | "association_tests", _) => plain(argument, value),
        _ => format!("{argument}="),
    }
}

pub fn raised(error: Error) -> PyErr {
    let message = error.worded(wording);
    if error.is_bad_input() { PyValueError::new_err(message) } else { PyRuntimeError::new_err(message) }
}
