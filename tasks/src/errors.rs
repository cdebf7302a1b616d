//! Between the core's errors and the store's.

use unskew_core::message::Input;
use unskew_store::{Error, Fault};

/// Names inputs by the command's flags, which a job's messages speak of wherever it runs.
pub fn flag_wording(input: &Input) -> String {
    let name = match input {
        Input::Method(name) => return format!("--method {name}"),
        Input::Rounds => "--rounds",
        Input::Pairs => "--pairs",
        Input::Labels => "--label-column or --labels",
        Input::Numbers => "--numeric-column",
        Input::Rank => "--rank",
        Input::Task => "--task-column, or a task column in --labels",
        Input::WithinTask => "--within-task",
        Input::Units => "--unit-column",
        Input::Queries => "--queries",
        Input::Axis => "--axis",
        Input::Weats => "--weat, or the axis he,she",
        Input::Similarities => "--similarity",
        Input::Analogies => "--analogies",
        Input::Professions => "--professions",
        Input::Neighbours => "--neighbours",
        Input::Evaluation => "`unskew evaluate`",
        other => return other.plain_name(),
    };
    name.to_owned()
}

/// An error of the core as a job's error.
pub fn failure(error: impl Into<unskew_core::Error>) -> Error {
    match error.into() {
        unskew_core::Error::Host(cause) => cause.downcast().map_or_else(Error::system, |own| *own),
        error @ unskew_core::Error::Input { .. } => Error::input(error.worded(flag_wording)),
        error @ unskew_core::Error::Internal(_) => Error::system(error.worded(flag_wording)),
        error @ unskew_core::Error::Cancelled => Error::new(Fault::Cancelled, error),
    }
}

/// A job's error, to be carried through the core and come out of [`failure`] as it was.
pub fn carried(error: Error) -> unskew_core::Error {
    unskew_core::Error::Host(Box::new(error))
}
