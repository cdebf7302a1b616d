//! Errors, and the exit status of each.

use unskew_pipeline::Error;

pub const FAILED: u8 = 1;
pub const BAD_INPUT: u8 = 2;
pub const GATE_TRIPPED: u8 = 3;

/// A client's error, as bad input if the user can correct it.
pub fn from_client(error: unskew::Error) -> Error {
    use unskew::Error::{Conflict, Denied, InvalidSpec, JobFailed, NotFound, Settings, Unauthenticated};
    match error {
        Unauthenticated(_) => Error::input(error.to_string()).fix("give --token-file"),
        Settings(_) | InvalidSpec { .. } | Denied(_) | NotFound(_) | Conflict(_) => Error::input(error.to_string()),
        JobFailed { message, bad_input: true } => Error::input(message),
        _ => Error::system(error),
    }
}
