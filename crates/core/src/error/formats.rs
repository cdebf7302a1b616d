//! The errors of the libraries that decode files. Rust allows these conversions only in the crate of [`Error`].

use std::{fmt, io};

use arrow_schema::ArrowError;
use parquet::errors::ParquetError;
use zip::result::ZipError;

use super::Error;

#[doc(hidden)]
impl Error {
    pub fn truncated() -> Self {
        Self::input("the file is truncated").fix("download or copy it again")
    }

    pub fn corrupt(cause: impl fmt::Display) -> Self {
        Self::input(format!("the file is corrupt or truncated ({cause})")).fix("download or export it again")
    }

    /// For an error in decoding a user's file: what a library rejected is then the file's fault.
    pub fn blaming_the_file(self) -> Self {
        match self.is_rejection {
            true => Self { subject: self.subject, place: self.place, ..Self::corrupt(self.problem) },
            false => self,
        }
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
