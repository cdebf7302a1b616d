//! Our errors as gRPC statuses.

use std::collections::HashMap;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};
use unskew_store::{Error, Fault};

pub fn refusal(error: Error) -> Status {
    let field = error.subject.as_deref().filter(|subject| subject.starts_with("spec") || *subject == "request_id");
    let (code, reason) = match error.fault {
        Fault::Input if field.is_some() => (Code::InvalidArgument, "BAD_SPEC"),
        Fault::Denied => (Code::PermissionDenied, "URL_NOT_ALLOWED"),
        Fault::Transient => (Code::Unavailable, "STATE_UNAVAILABLE"),
        _ => (Code::Internal, "STATE_FAILED"),
    };
    let mut details = ErrorDetails::with_error_info(reason, "unskew", HashMap::new());
    if let Some(field) = field {
        details.add_bad_request_violation(field, error.to_string());
    }
    Status::with_error_details(code, error.to_string(), details)
}
