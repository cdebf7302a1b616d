//! Our errors as gRPC statuses.

use std::collections::HashMap;

use prost::Message as _;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};
use unskew_pipeline::reporting::job_error;
use unskew_store::{Error, ErrorKind};

pub fn refusal(error: Error) -> Status {
    let field = error.subject.as_deref().filter(|subject| subject.starts_with("spec") || *subject == "request_id");
    let (code, reason) = match error.kind {
        ErrorKind::Input if field.is_some() => (Code::InvalidArgument, "BAD_SPEC"),
        ErrorKind::Denied => (Code::PermissionDenied, "URL_NOT_ALLOWED"),
        ErrorKind::Transient => (Code::Unavailable, "STATE_UNAVAILABLE"),
        _ => (Code::Internal, "STATE_FAILED"),
    };
    let mut details = ErrorDetails::with_error_info(reason, "unskew", HashMap::new());
    if let Some(field) = field {
        details.add_bad_request_violation(field, error.worded(unskew::flag));
    }
    let status = Status::with_error_details(code, error.worded(unskew::flag), details);
    // The message in parts goes beside the standard details.
    let mut all = tonic_types::Status::decode(status.details()).unwrap_or_default();
    let type_url = "type.googleapis.com/unskew.v1.JobError".to_owned();
    all.details.push(prost_types::Any { type_url, value: job_error(&error).encode_to_vec() });
    Status::with_details(code, status.message(), all.encode_to_vec().into())
}
