//! Whose fault a storage service's error is. The library gives a response's status and body only as text.

use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
use object_store::client::{HttpError, HttpErrorKind};

use crate::{Error, ErrorKind};

const WRONG_REGION: [&str; 4] =
    ["configured region", "AuthorizationHeaderMalformed", "PermanentRedirect", "IllegalLocationConstraint"];
const EXPIRED: [&str; 3] = ["ExpiredToken", "TokenRefreshRequired", "InvalidToken"];
const MAY_PASS: [&str; 4] = ["code: 408", "code: 409", "code: 429", "RequestTimeout"];

/// An error's text without its URLs' query strings, which may be signatures.
fn without_queries(text: &str) -> String {
    let words =
        text.split(' ').map(|word| if word.contains("://") { word.split('?').next().unwrap_or(word) } else { word });
    words.collect::<Vec<_>>().join(" ")
}

pub fn is_unanswered(error: &object_store::Error) -> bool {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
        .filter_map(|error| error.downcast_ref::<HttpError>())
        .any(|error| matches!(error.kind(), HttpErrorKind::Timeout | HttpErrorKind::Interrupted))
}

pub fn explained(error: &object_store::Error) -> Error {
    let text = without_queries(&error.to_string());
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    match error {
        _ if says(&WRONG_REGION) => Error::input("the bucket is in another region").fix("set AWS_REGION to its own"),
        _ if says(&EXPIRED) => Error::input("the session token has expired, or is not valid")
            .fix("renew the credentials in the environment"),
        PermissionDenied { .. } | Unauthenticated { .. } => {
            Error::input("the storage service refused access").fix("check the credentials in the environment")
        }
        _ if says(&["NoSuchBucket", "ContainerNotFound"]) => Error::input("there is no such bucket"),
        NotFound { .. } => Error::input(text),
        // The answer to a HEAD request has no body to say why.
        _ if says(&["status code: 4"]) && !says(&MAY_PASS) => Error::input(text.trim_end_matches([':', ' ']))
            .fix("check the region, and that the credentials have not expired"),
        _ => Error::new(ErrorKind::Transient, text),
    }
}
