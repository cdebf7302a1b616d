//! Errors, and the exit status of each.

pub const FAILED: u8 = 1;
pub const BAD_INPUT: u8 = 2;
pub const GATE_TRIPPED: u8 = 3;

#[derive(Debug)]
pub struct Failure {
    pub status: u8,
    pub message: String,
}

impl Failure {
    pub fn usage(message: impl ToString) -> Self {
        Self { status: BAD_INPUT, message: message.to_string() }
    }

    pub fn system(message: impl ToString) -> Self {
        Self { status: FAILED, message: message.to_string() }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.message)
    }
}

impl From<unskew_pipeline::Error> for Failure {
    fn from(error: unskew_pipeline::Error) -> Self {
        Self { status: if error.is_bad_input() { BAD_INPUT } else { FAILED }, message: error.worded(unskew::flag) }
    }
}

impl From<unskew::Error> for Failure {
    fn from(error: unskew::Error) -> Self {
        use unskew::Error::{Conflict, Denied, InvalidSpec, JobFailed, NotFound, Settings, Unauthenticated};
        match error {
            Unauthenticated(_) => Self::usage(format!("{error}; give --token-file")),
            Settings(_)
            | InvalidSpec { .. }
            | Denied(_)
            | NotFound(_)
            | Conflict(_)
            | JobFailed { bad_input: true, .. } => Self::usage(error),
            _ => Self::system(error),
        }
    }
}

impl From<unskew::json::JsonError> for Failure {
    fn from(error: unskew::json::JsonError) -> Self {
        Self::system(error)
    }
}
