//! What can go wrong, and whose fault it is.

use std::fmt;

use crate::message::{Input, Message, Wording, message};

/// The result of anything here that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no result.
#[derive(Debug)]
pub enum Error {
    /// The rows, the labels or a setting are at fault.
    Input {
        /// What is wrong.
        problem: Message,
        /// What the user can do about it.
        remedy: Option<Message>,
    },
    /// The computation failed, or its result did not pass its own check.
    Internal(Message),
    /// The work was stopped on request.
    Cancelled,
    /// An error of the [`crate::exec::ShardSource`] or [`crate::exec::Executor`], passed on as it came.
    Host(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub(crate) fn input(problem: impl Into<Message>) -> Self {
        Self::Input { problem: problem.into(), remedy: None }
    }

    pub(crate) fn remediable(problem: impl Into<Message>, remedy: impl Into<Message>) -> Self {
        Self::Input { problem: problem.into(), remedy: Some(remedy.into()) }
    }

    pub(crate) fn internal(problem: impl ToString) -> Self {
        Self::Internal(problem.to_string().into())
    }

    /// For an eraser that does not do what its method promises.
    pub(crate) fn failed_check(what: &str) -> Self {
        Self::internal(format!("the eraser failed its check: {what}; rescale the columns, or use mp"))
    }

    /// Says what a problem of our own finding is about.
    pub(crate) fn about(self, subject: &str) -> Self {
        let prefixed = |problem: Message| message![format!("{subject}: "), problem];
        match self {
            Self::Input { problem, remedy } => Self::Input { problem: prefixed(problem), remedy },
            Self::Internal(problem) => Self::Internal(prefixed(problem)),
            other => other,
        }
    }

    /// The problem and its remedy, as one front end's user should read them.
    pub fn worded(&self, wording: Wording) -> String {
        match self {
            Self::Input { problem, remedy: Some(remedy) } => {
                format!("{}; {}", problem.worded(wording), remedy.worded(wording))
            }
            Self::Input { problem, .. } | Self::Internal(problem) => problem.worded(wording),
            Self::Cancelled => "cancelled".to_owned(),
            Self::Host(cause) => cause.to_string(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.worded(Input::plain_name))
    }
}

impl std::error::Error for Error {}

impl From<unskew_math::Error> for Error {
    fn from(error: unskew_math::Error) -> Self {
        Self::input(error.to_string())
    }
}
