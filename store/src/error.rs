//! The one error type: whose fault it is, where it happened, and what to do.

use std::cell::Cell;
use std::panic::AssertUnwindSafe;
use std::{fmt, io};

use arrow_schema::ArrowError;
use parquet::errors::ParquetError;
use serde::{Deserialize, Serialize};
use zip::result::ZipError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// The input or the request is wrong. Never retried.
    Input,
    /// The access rules forbid it.
    Denied,
    /// Storage or the network failed in a way that may pass.
    Transient,
    /// The system failed for good.
    System,
    Cancelled,
}

/// A position in a file, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    Line(u64),
    Row(u64),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Error {
    pub fault: Fault,
    /// The file, or the field of a spec.
    pub subject: Option<Box<str>>,
    pub place: Option<Place>,
    token: Option<Box<str>>,
    problem: Box<str>,
    fix: Option<Box<str>>,
    /// Whether a library rejected some data. That is corruption only if it was reading a user's file.
    #[serde(skip)]
    is_rejection: bool,
}

impl Error {
    pub fn new(fault: Fault, problem: impl fmt::Display) -> Self {
        let problem = problem.to_string().into();
        Self { fault, subject: None, place: None, token: None, problem, fix: None, is_rejection: false }
    }

    pub fn input(problem: impl fmt::Display) -> Self {
        Self::new(Fault::Input, problem)
    }

    pub fn system(problem: impl fmt::Display) -> Self {
        Self::new(Fault::System, problem)
    }

    /// For a panic in our own code.
    pub fn bug(cause: String) -> Self {
        Self::system(format!("unskew has a bug ({cause})")).fix("please report this")
    }

    pub(crate) fn truncated() -> Self {
        Self::input("the file is truncated").fix("download or copy it again")
    }

    pub(crate) fn corrupt(cause: impl fmt::Display) -> Self {
        Self::input(format!("the file is corrupt or truncated ({cause})")).fix("download or export it again")
    }

    pub(crate) fn pickle() -> Self {
        Self::input("this is a Python pickle, such as a gensim or PyTorch model, and opening one can run code")
            .fix("export it with gensim's save_word2vec_format, or as safetensors")
    }

    pub(crate) fn not_utf8() -> Self {
        Self::input("the text is not UTF-8").fix("name its encoding, as in --encoding windows-1252")
    }

    /// Names the file or field, unless a closer caller already has.
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        if self.fault != Fault::Cancelled {
            self.subject.get_or_insert_with(|| subject.to_string().into());
        }
        self
    }

    pub fn at(mut self, place: Place) -> Self {
        self.place.get_or_insert(place);
        self
    }

    pub fn token(mut self, token: &str) -> Self {
        self.token = Some(quoted(token).into());
        self
    }

    /// Leaves the token out unless it passes a test. The line or row still says where the fault is.
    pub fn keep_token_if(mut self, is_kept: impl FnOnce(&str) -> bool) -> Self {
        self.token = self.token.filter(|token| is_kept(token.trim_matches('"')));
        self
    }

    pub fn fix(mut self, fix: impl fmt::Display) -> Self {
        self.fix = Some(fix.to_string().into());
        self
    }

    /// Our own error if a library only passed it on, and otherwise what the library's says of its cause.
    fn from_library(error: &(dyn std::error::Error + 'static)) -> Self {
        let mut cause = Some(error);
        while let Some(link) = cause {
            let io = link.downcast_ref::<io::Error>();
            let is_unsupported = matches!(link.downcast_ref(), Some(ArrowError::NotYetImplemented(_)))
                || matches!(link.downcast_ref(), Some(ParquetError::NYI(_)))
                || matches!(link.downcast_ref(), Some(ZipError::UnsupportedArchive(_)));
            if let Some(own) = link.downcast_ref::<Self>() {
                return own.clone();
            } else if is_unsupported {
                return Self::input(format!("the file uses something that is not supported ({link})"));
            } else if io.is_some_and(|io| io.raw_os_error().is_some() || io.kind() == io::ErrorKind::OutOfMemory) {
                return Self::system(link);
            } else if io.is_some_and(|io| io.kind() == io::ErrorKind::UnexpectedEof) {
                return Self::truncated();
            }
            cause = io.and_then(|io| io.get_ref().map(|inner| inner as _)).or_else(|| link.source());
        }
        Self { is_rejection: true, ..Self::system(error) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let place = self.place.map(|place| match place {
            Place::Line(line) => format!("line {line}"),
            Place::Row(row) => format!("row {row}"),
        });
        let token = self.token.as_ref().map(|token| format!("token {token}"));
        let context: Vec<&str> =
            [self.subject.as_deref(), place.as_deref(), token.as_deref()].into_iter().flatten().collect();
        if !context.is_empty() {
            write!(out, "{}: ", context.join(", "))?;
        }
        out.write_str(&self.problem)?;
        self.fix.iter().try_for_each(|fix| write!(out, "; {fix}"))
    }
}

impl std::error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(error)
    }
}

macro_rules! library_errors {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::from_library(&error)
            }
        }
    )*};
}
library_errors!(io::Error, ArrowError, ParquetError, ZipError);

impl From<csv::Error> for Error {
    fn from(error: csv::Error) -> Self {
        match error.kind() {
            csv::ErrorKind::Io(cause) => Self::from_library(cause),
            _ => Self::from_library(&error),
        }
    }
}

/// A user's text as it may stand in a message: in quotes, short, and with control characters escaped.
pub fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(60).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}

/// Runs the decoding of a user's file, where what a library rejects is the file's fault.
pub(crate) fn reading<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    contain_panic(Error::bug, decode).map_err(|error| match error.is_rejection {
        true => Error { subject: error.subject, place: error.place, ..Error::corrupt(error.problem) },
        false => error,
    })
}

thread_local!(static CONTAINING: Cell<bool> = const { Cell::new(false) });

/// Turns a panic into an error, without the panic's own printout. Parquet's decoders panic on some corrupt files.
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
