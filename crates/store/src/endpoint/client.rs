//! Requests to one endpoint: a few at a time, smaller if it asks for that, and again if it is busy.

use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use reqwest::blocking::Response;
use reqwest::{StatusCode, header, redirect};
use serde_json::json;
use tokio::sync::Semaphore;
use url::Url;

use super::key::{KEY, KEY_URL, is_loopback, key_for};
use super::{Endpoint, Text, reply};
use crate::source::web::{self, Answer, Patience};
use crate::{Error, ErrorKind, Result, Store};

/// The most that text-embeddings-inference takes by default.
const BATCH: usize = 32;
/// From all the threads of a process.
const IN_FLIGHT: usize = 8;
/// So many texts keep every request busy.
pub const TEXTS_AT_ONCE: usize = BATCH * IN_FLIGHT;
/// A server without a GPU may answer the requests one by one.
const TIMEOUT: Duration = Duration::from_secs(900);
const PATIENCE: Patience = Patience { retries: 5, waits: 10, longest_wait: web::LONGEST_WAIT };
/// Enough for a batch of the widest vectors.
const REPLY_BYTES: u64 = 128 << 20;
/// Servers answer any of these to a request with too many texts or tokens.
const TOO_LARGE: [StatusCode; 3] =
    [StatusCode::PAYLOAD_TOO_LARGE, StatusCode::BAD_REQUEST, StatusCode::UNPROCESSABLE_ENTITY];

pub struct Client {
    endpoint: Endpoint,
    http: reqwest::blocking::Client,
    key: Option<String>,
    in_flight: Semaphore,
    /// The most texts in a request. It falls once smaller ones have worked where a larger one was refused.
    batch: AtomicUsize,
}

enum Reply {
    Vectors(Vec<Vec<f32>>),
    MayBeTooLarge(Error),
}

fn body(response: Response) -> Result<String> {
    let mut body = Vec::new();
    let read = response.take(REPLY_BYTES).read_to_end(&mut body);
    read.map_err(|_| Error::new(ErrorKind::Transient, "the endpoint's reply broke off"))?;
    Ok(String::from_utf8_lossy(&body).into_owned())
}

impl Client {
    pub fn new(store: &Store, endpoint: &Endpoint) -> Result<Self> {
        let url = Url::parse(&endpoint.url).map_err(Error::system)?;
        let key = key_for(&url, store.shared, |name| std::env::var(name).ok())?;
        let builder = web::builder(redirect::Policy::none()).timeout(TIMEOUT);
        // A proxy would take a request for this machine, and its key, elsewhere.
        let http = if is_loopback(&url) { builder.no_proxy() } else { builder }.build().map_err(Error::system)?;
        Ok(Self { endpoint: endpoint.clone(), http, key, in_flight: Semaphore::new(IN_FLIGHT), batch: BATCH.into() })
    }

    fn refusal(&self, store: &Store, response: Response, texts: &[Text]) -> Error {
        let status = response.status();
        let problem = format!("the endpoint answered {status}");
        if status.is_redirection() {
            return Error::input(problem).fix("redirects are not followed, so give the final URL");
        } else if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Error::input(problem).fix(match (&self.key, store.shared) {
                (Some(_), _) => format!("check {KEY}"),
                (None, true) => format!("the workers need its key in {KEY}, and its URL in {KEY_URL}"),
                (None, false) => format!("put its key in {KEY}, and unset any {KEY_URL} that names another"),
            });
        }
        let reason = body(response).ok().and_then(|body| reply::reason(&body, texts, self.key.as_deref()));
        Error::new(web::fault(status), reason.iter().fold(problem, |problem, reason| format!("{problem}: {reason}")))
    }

    fn request(&self, store: &Store, texts: &[Text], dim: Option<usize>) -> Result<Answer<Reply>> {
        store.proceed()?;
        let input: Vec<&str> = texts.iter().map(|text| text.content.as_str()).collect();
        let request = self.http.post(&self.endpoint.url).header(header::CONTENT_TYPE, "application/json");
        let request = self.key.iter().fold(request, |request, key| request.bearer_auth(key));
        let request = request.body(json!({"model": self.endpoint.name, "input": input}).to_string());
        let response = request.send().map_err(web::network)?;
        if let Some(busy) = web::busy(&response) {
            return Ok(busy);
        }
        match response.status() {
            status if status.is_success() => {
                Ok(Answer::Done(Reply::Vectors(reply::vectors(&body(response)?, texts, dim)?)))
            }
            status if TOO_LARGE.contains(&status) => {
                Ok(Answer::Done(Reply::MayBeTooLarge(self.refusal(store, response, texts))))
            }
            _ => Err(self.refusal(store, response, texts)),
        }
    }

    /// One request after another, of at most `most` texts.
    fn in_turn(&self, store: &Store, texts: &[Text], dim: Option<usize>, most: usize) -> Result<Vec<Vec<f32>>> {
        let mut vectors = Vec::new();
        while let left @ [first, ..] = &texts[vectors.len()..] {
            let batch = &left[..left.len().min(most).min(self.batch.load(Ordering::Relaxed))];
            vectors.extend(match web::patiently(store, PATIENCE, || self.request(store, batch, dim))? {
                Reply::Vectors(vectors) => vectors,
                Reply::MayBeTooLarge(error) if batch.len() == 1 => return Err(first.blame(error)),
                Reply::MayBeTooLarge(_) => {
                    let half = batch.len().div_ceil(2);
                    let vectors = self.in_turn(store, batch, dim, half)?;
                    self.batch.fetch_min(half, Ordering::Relaxed);
                    vectors
                }
            });
        }
        Ok(vectors)
    }

    /// An error that names a row is about the caller's table, and any other about the endpoint.
    pub fn embed(&self, store: &Store, texts: &[Text], dim: Option<usize>) -> Result<Vec<Vec<f32>>> {
        let send = |batch: &[Text]| {
            let _permit = futures::executor::block_on(self.in_flight.acquire()).map_err(Error::system)?;
            self.in_turn(store, batch, dim, BATCH)
        };
        let batches: Result<Vec<_>> = std::thread::scope(|scope| {
            let start = |batch| std::thread::Builder::new().spawn_scoped(scope, move || send(batch));
            let threads: Vec<_> = texts.chunks(BATCH).map(start).collect::<Result<_, _>>().map_err(Error::system)?;
            let lost = |_| Error::system("a request ended without its result");
            threads.into_iter().map(|thread| thread.join().map_err(lost)?).collect()
        });
        let named = |error: Error| if error.place.is_some() { error } else { error.about(self.endpoint.location()) };
        Ok(batches.map_err(named)?.concat())
    }
}
