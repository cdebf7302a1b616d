//! Downloads, and the retries of any request. Storage credentials never come here.

use std::io::{Read, Write};
use std::time::{Duration, Instant, SystemTime};

use reqwest::blocking::{Client, ClientBuilder, RequestBuilder, Response};
use reqwest::{StatusCode, redirect};

use super::rate_limit::asked_wait;
use crate::storage::Writer;
use crate::{Error, ErrorKind, Location, Object, Result, Store, retrying};

pub const MOST_REDIRECTS: usize = 10;
/// The hub counts requests in windows of five minutes.
pub const LONGEST_WAIT: Duration = Duration::from_secs(330);
const LONGEST_UNASKED_WAIT: Duration = Duration::from_secs(60);

/// How long a request is tried for.
#[derive(Clone, Copy)]
pub struct Patience {
    /// After the network or the server fails.
    pub retries: usize,
    /// After the server says that it is busy.
    pub waits: u32,
    pub longest_wait: Duration,
}

pub fn builder(redirects: redirect::Policy) -> ClientBuilder {
    let builder = Client::builder().user_agent(concat!("unskew/", env!("CARGO_PKG_VERSION"))).redirect(redirects);
    builder.connect_timeout(Duration::from_secs(20)).timeout(Duration::from_secs(120))
}

pub fn client(redirects: redirect::Policy) -> Result<Client> {
    builder(redirects).build().map_err(Error::system)
}

/// An error with its causes, and without its URL, which may be signed.
pub fn network(error: reqwest::Error) -> Error {
    let fault = if error.is_redirect() { ErrorKind::Input } else { ErrorKind::Transient };
    let error = error.without_url();
    let causes = || std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let refusal = causes().find_map(|cause| cause.downcast_ref::<Error>()).cloned();
    refusal.unwrap_or_else(|| Error::new(fault, causes().map(ToString::to_string).collect::<Vec<_>>().join(": ")))
}

pub enum Answer<T> {
    Done(T),
    /// The server wants to be asked later, and may have said when.
    Busy(StatusCode, Option<Duration>),
}

/// Whose fault a status other than success is.
pub fn fault(status: StatusCode) -> ErrorKind {
    let may_pass = status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT;
    if may_pass { ErrorKind::Transient } else { ErrorKind::Input }
}

pub fn busy<T>(response: &Response) -> Option<Answer<T>> {
    let (status, wait) = (response.status(), asked_wait(response.headers(), SystemTime::now()));
    let is_busy = status == StatusCode::TOO_MANY_REQUESTS || (fault(status) == ErrorKind::Transient && wait.is_some());
    is_busy.then_some(Answer::Busy(status, wait))
}

fn try_saving(store: &Store, request: RequestBuilder, create: impl Fn() -> Result<Writer>) -> Result<Answer<Object>> {
    let mut response = request.send().map_err(network)?;
    let status = response.status();
    if let Some(busy) = busy(&response) {
        return Ok(busy);
    } else if !status.is_success() {
        return Err(Error::new(fault(status), format!("the server answered {status}")));
    }
    let mut writer = create()?;
    let mut block = vec![0; 1 << 20];
    loop {
        store.proceed()?;
        match response.read(&mut block).map_err(|_| Error::new(ErrorKind::Transient, "the download broke off"))? {
            0 => return writer.finish().map(Answer::Done),
            length => writer.write_all(&block[..length])?,
        }
    }
}

/// Sleeps, unless the job is cancelled meanwhile.
fn sleep(store: &Store, time: Duration) -> Result<()> {
    let start = Instant::now();
    while start.elapsed() < time {
        store.proceed()?;
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

/// Tries again if the network fails. A busy server is asked again when it says, unless that is too far away.
pub fn patiently<T>(store: &Store, patience: Patience, attempt: impl Fn() -> Result<Answer<T>>) -> Result<T> {
    let mut waits = 0;
    loop {
        let (status, asked) = match retrying(Some(patience.retries), &attempt)? {
            Answer::Done(done) => return Ok(done),
            Answer::Busy(status, asked) => (status, asked),
        };
        let wait = asked.unwrap_or(Duration::from_secs(1 << waits).min(LONGEST_UNASKED_WAIT));
        if waits == patience.waits || wait > patience.longest_wait {
            let when = asked.map_or("later".to_owned(), |asked| format!("in {} s", asked.as_secs().max(1)));
            let error = Error::new(ErrorKind::Transient, format!("the server answered {status}"));
            return Err(error.fix(format!("try again {when}")));
        }
        tracing::warn!(%status, seconds = wait.as_secs(), "the server is busy; waiting before asking again");
        sleep(store, wait)?;
        waits += 1;
    }
}

/// Downloads into a new writer, and starts again if the network fails.
pub fn save(
    store: &Store,
    longest_wait: Duration,
    request: impl Fn() -> RequestBuilder,
    create: impl Fn() -> Result<Writer>,
) -> Result<Object> {
    patiently(store, Patience { retries: 3, waits: 4, longest_wait }, || try_saving(store, request(), &create))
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
    let saved = save(store, LONGEST_WAIT, || client.get(url), || store.create_scratch());
    Ok(saved.map_err(|error| error.about(&location))?.known_as(location))
}
