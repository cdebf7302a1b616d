//! Downloads. Storage credentials never come here.

use std::io::{Read, Write};
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::{StatusCode, redirect};

use crate::storage::Writer;
use crate::{Error, Fault, Location, Object, Result, Store, retrying};

pub const MOST_REDIRECTS: usize = 10;
const RETRIES: usize = 3;

pub fn client(redirects: redirect::Policy) -> Result<Client> {
    let builder = Client::builder().user_agent(concat!("unskew/", env!("CARGO_PKG_VERSION"))).redirect(redirects);
    builder.connect_timeout(Duration::from_secs(20)).timeout(Duration::from_secs(120)).build().map_err(Error::system)
}

/// An error with its causes, and without its URL, which may be signed.
fn network(error: reqwest::Error) -> Error {
    let fault = if error.is_redirect() { Fault::Input } else { Fault::Transient };
    let error = error.without_url();
    let causes = || std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let refusal = causes().find_map(|cause| cause.downcast_ref::<Error>()).cloned();
    refusal.unwrap_or_else(|| Error::new(fault, causes().map(ToString::to_string).collect::<Vec<_>>().join(": ")))
}

fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().map_err(network)?;
    let status = response.status();
    let may_pass =
        status.is_server_error() || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
    let fault = if may_pass { Fault::Transient } else { Fault::Input };
    if status.is_success() { Ok(response) } else { Err(Error::new(fault, format!("the server answered {status}"))) }
}

/// Downloads into a new writer, and starts again if the network fails.
pub fn save(
    store: &Store,
    request: impl Fn() -> RequestBuilder,
    create: impl Fn() -> Result<Writer>,
) -> Result<Object> {
    retrying(Some(RETRIES), || {
        let mut response = send(request())?;
        let mut writer = create()?;
        let mut block = vec![0; 1 << 20];
        loop {
            store.proceed()?;
            match response.read(&mut block).map_err(|_| Error::new(Fault::Transient, "the download broke off"))? {
                0 => return writer.finish(),
                length => writer.write_all(&block[..length])?,
            }
        }
    })
}

/// Copies a file on the web to scratch. Each redirect must pass the access rules too.
pub fn download(store: &Store, url: &str) -> Result<Object> {
    let location = Location::Web(url.to_owned());
    store.permit(&location)?;
    let access = store.access.clone();
    let client = client(redirect::Policy::custom(move |attempt| {
        match access.as_ref().map_or(Ok(()), |access| access.check(&Location::Web(attempt.url().to_string()))) {
            Ok(()) if attempt.previous().len() <= MOST_REDIRECTS => attempt.follow(),
            Ok(()) => attempt.error("too many redirects"),
            Err(refusal) => attempt.error(refusal),
        }
    }))?;
    let saved = save(store, || client.get(url), || store.create_scratch());
    Ok(saved.map_err(|error| error.about(&location))?.known_as(location))
}
