//! The error of every crate: its kind, where it happened, what is wrong and what to do.

#[cfg(feature = "formats")]
mod formats;

use std::{cell::Cell, fmt, panic::AssertUnwindSafe};

use serde::{Deserialize, Serialize};

use crate::message::{Message, Wording, message, quoted};

/// The result of anything here that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What caused an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The input or the request is wrong. It is never retried.
    Input,
    /// The access rules forbid it.
    Denied,
    /// Storage or the network failed in a way that may pass.
    Transient,
    /// The system failed for good, or a result did not pass its own check.
    System,
    /// The work was stopped on request.
    Cancelled,
}

/// A position in a file, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    /// Of a text file.
    Line(u64),
    /// Of a table.
    Row(u64),
}

/// Why there is no result.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Error {
    /// What caused it.
    pub kind: ErrorKind,
    /// The file, or the field of a request.
    pub subject: Option<Box<str>>,
    /// Where in that file.
    pub place: Option<Place>,
    token: Option<Box<str>>,
    problem: Message,
    fix: Option<Message>,
    /// Whether a library rejected some data. That is corruption only if it was reading a user's file.
    #[serde(skip)]
    #[cfg_attr(not(feature = "formats"), allow(dead_code))]
    is_rejection: bool,
}

impl Error {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, problem: impl Into<Message>) -> Self {
        Self { kind, subject: None, place: None, token: None, problem: problem.into(), fix: None, is_rejection: false }
    }

    /// For wrong rows, labels or settings.
    pub fn input(problem: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Input, problem)
    }

    /// For a failure of the machine or of a library.
    pub fn system(problem: impl fmt::Display) -> Self {
        Self::new(ErrorKind::System, problem.to_string())
    }

    /// For work that was stopped on request.
    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "cancelled")
    }

    /// For a panic in our own code.
    #[doc(hidden)]
    pub fn bug(cause: String) -> Self {
        Self::system(format!("unskew has a bug ({cause})")).fix("please report this")
    }

    /// For an eraser that does not do what its method promises.
    pub(crate) fn failed_check(what: &str) -> Self {
        Self::system(format!("the eraser failed its check: {what}")).fix("rescale the columns, or use mp")
    }

    /// Whether it is the user's input or request that must change.
    pub fn is_bad_input(&self) -> bool {
        matches!(self.kind, ErrorKind::Input | ErrorKind::Denied)
    }

    /// What is wrong, without where or what to do.
    pub fn problem(&self) -> &Message {
        &self.problem
    }

    /// Names the file or field, unless a closer caller already has.
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        if self.kind != ErrorKind::Cancelled {
            self.subject.get_or_insert_with(|| subject.to_string().into());
        }
        self
    }

    /// Starts the problem with the method or attribute that it concerns, unless it concerns a file.
    pub(crate) fn prefixed(mut self, prefix: &str) -> Self {
        if self.subject.is_none() && self.kind != ErrorKind::Cancelled {
            self.problem = message![prefix, ": ", self.problem];
        }
        self
    }

    /// Gives the line or row, unless a closer caller already has.
    pub fn at(mut self, place: Place) -> Self {
        self.place.get_or_insert(place);
        self
    }

    /// Gives the token of the row at fault.
    pub fn token(self, token: &str) -> Self {
        Self { token: Some(quoted(token).into()), ..self }
    }

    /// Leaves the token out unless it passes a test. The line or row still says where the fault is.
    pub fn keep_token_if(mut self, is_kept: impl FnOnce(&str) -> bool) -> Self {
        self.token = self.token.filter(|token| is_kept(token.trim_matches('"')));
        self
    }

    /// Says what the user can do about it.
    pub fn fix(self, fix: impl Into<Message>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// The place, the problem and the fix.
    pub fn message(&self) -> Message {
        let place = self.place.map(|place| match place {
            Place::Line(line) => format!("line {line}"),
            Place::Row(row) => format!("row {row}"),
        });
        let token = self.token.as_ref().map(|token| format!("token {token}"));
        let context: Vec<&str> =
            [self.subject.as_deref(), place.as_deref(), token.as_deref()].into_iter().flatten().collect();
        let start = if context.is_empty() { String::new() } else { context.join(", ") + ": " };
        self.fix.iter().fold(message![start, self.problem.clone()], |text, fix| message![text, "; ", fix.clone()])
    }

    /// The message as one front end's user should read it.
    pub fn worded(&self, wording: Wording) -> String {
        self.message().worded(wording)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.message().fmt(out)
    }
}

impl std::error::Error for Error {}

impl From<unskew_math::Error> for Error {
    fn from(error: unskew_math::Error) -> Self {
        Self::input(error.to_string())
    }
}

thread_local!(static CONTAINING: Cell<bool> = const { Cell::new(false) });

/// Turns a panic into an error, without the panic's own printout. Parquet's decoders panic on some corrupt files.
#[doc(hidden)]
pub fn contain_panic<T>(blame: fn(String) -> Error, work: impl FnOnce() -> Result<T>) -> Result<T> {
    static QUIETEN: std::sync::Once = std::sync::Once::new();
    QUIETEN.call_once(|| {
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !CONTAINING.get() {
                print(panic);
            }
        }));
    });
    let outer = CONTAINING.replace(true);
    let outcome = std::panic::catch_unwind(AssertUnwindSafe(work));
    CONTAINING.set(outer);
    outcome.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        Err(blame(text.unwrap_or("no message").to_owned()))
    })
}
