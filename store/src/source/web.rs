//! Downloads, from any web server and from the model hub. Storage credentials never come here.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::{StatusCode, redirect};
use serde_json::Value;

use super::Files;
use crate::formats::model;
use crate::storage::Writer;
use crate::{Error, Fault, Location, Object, Result, Store};

const MOST_REDIRECTS: usize = 10;
const ATTEMPTS: u32 = 4;

fn client(redirects: redirect::Policy) -> Result<Client> {
    let builder = Client::builder().user_agent(concat!("unskew/", env!("CARGO_PKG_VERSION"))).redirect(redirects);
    builder.connect_timeout(Duration::from_secs(20)).timeout(Duration::from_secs(120)).build().map_err(Error::system)
}

/// An error with its causes, and without its URL, which may be signed.
fn network(error: reqwest::Error) -> Error {
    let (fault, error) = (if error.is_redirect() { Fault::Input } else { Fault::Transient }, error.without_url());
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
fn save(store: &Store, request: impl Fn() -> RequestBuilder, create: impl Fn() -> Result<Writer>) -> Result<Object> {
    let attempt = || {
        let (mut response, mut writer, mut block) = (send(request())?, create()?, vec![0; 1 << 20]);
        loop {
            store.proceed()?;
            match response.read(&mut block).map_err(|_| Error::new(Fault::Transient, "the download broke off"))? {
                0 => return writer.finish(),
                length => writer.write_all(&block[..length])?,
            }
        }
    };
    for failures in 0..ATTEMPTS - 1 {
        match attempt() {
            Err(Error { fault: Fault::Transient, .. }) => std::thread::sleep(Duration::from_millis(250 << failures)),
            outcome => return outcome,
        }
    }
    attempt()
}

/// Copies a file on the web to scratch. Each redirect must pass the access rules too.
pub fn download(store: &Store, url: &str) -> Result<Object> {
    let (location, access) = (Location::Web(url.to_owned()), store.access.clone());
    store.permit(&location)?;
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

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A model on the hub, and its folder in the cache that Hugging Face's own tools use.
struct Repository {
    client: Client,
    model: String,
    endpoint: String,
    token: Option<String>,
    cache: Location,
}

impl Repository {
    fn new(model: &str) -> Result<Self> {
        let is_name = |part: &str| part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter));
        if model.split('/').count() != 2 || !model.split('/').all(is_name) {
            return Err(Error::input("a model on the hub is named hf://OWNER/MODEL"));
        }
        let user_cache =
            variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let home = variable("HF_HOME")
            .map_or_else(|| user_cache.unwrap_or_else(std::env::temp_dir).join("huggingface"), PathBuf::from);
        let saved_token = || Some(std::fs::read_to_string(home.join("token")).ok()?.trim().to_owned());
        let hub = variable("HF_HUB_CACHE").map_or_else(|| home.join("hub"), PathBuf::from);
        Ok(Self {
            client: client(redirect::Policy::limited(MOST_REDIRECTS))?,
            model: model.to_owned(),
            endpoint: variable("HF_ENDPOINT")
                .as_deref()
                .unwrap_or("https://huggingface.co")
                .trim_end_matches('/')
                .to_owned(),
            token: variable("HF_TOKEN").or_else(saved_token),
            cache: Location::Local(std::path::absolute(hub)?.join(format!("models--{}", model.replace('/', "--")))),
        })
    }

    /// The client drops the token when a redirect leaves the hub's host.
    fn get(&self, path: &str) -> RequestBuilder {
        self.token.iter().fold(self.client.get(format!("{}/{path}", self.endpoint)), RequestBuilder::bearer_auth)
    }

    /// The newest commit and its files. Without a network, those seen last time.
    fn listing(&self, cache: &Store) -> Result<Value> {
        let (saved, request) =
            (self.cache.join("unskew-listing.json")?, || self.get(&format!("api/models/{}/revision/main", self.model)));
        let object = match (cache.pin(&saved)?, variable("HF_HUB_OFFLINE").is_some_and(|value| value != "0")) {
            (Some(known), true) => known,
            (None, true) => {
                return Err(Error::input("the model is not cached").fix("unset HF_HUB_OFFLINE, or give its folder"));
            }
            (known, _) => match (save(cache, request, || cache.create(&saved)), known) {
                (Err(Error { fault: Fault::Transient, .. }), Some(known)) => known,
                (Err(error @ Error { fault: Fault::Input, .. }), _) => {
                    return Err(error.fix("check the model's name; a private or gated one needs HF_TOKEN"));
                }
                (outcome, _) => outcome?,
            },
        };
        serde_json::from_slice(&cache.read_all(&object)?)
            .map_err(|_| Error::input("the hub's answer is not a model's listing"))
    }
}

/// A model's files that are worth copying, downloaded if need be, and the names of the rest.
pub fn model_files(store: &Store, model: &str) -> Result<(Files, Vec<String>)> {
    let (repository, cache) = (Repository::new(model)?, store.unrestricted());
    let listing = repository.listing(&cache)?;
    let commit = listing["sha"].as_str().unwrap_or_default();
    let names = listing["siblings"].as_array().into_iter().flatten().filter_map(|file| file["rfilename"].as_str());
    let (copied, left_out): (Vec<&str>, Vec<&str>) = names.partition(|name| model::is_copied(name));
    let mut files = Vec::new();
    for name in copied {
        let path = repository.cache.join(&format!("snapshots/{commit}/{name}"))?;
        let request = || repository.get(&format!("{model}/resolve/{commit}/{name}"));
        let mut object = cache.pin(&path)?.map_or_else(|| save(&cache, request, || cache.create(&path)), Ok)?;
        if store.shared {
            // Workers cannot see this machine's cache.
            let mut writer = store.create_scratch()?;
            std::io::copy(&mut store.reader(&object, 0..object.size), &mut writer)?;
            object = writer.finish()?;
        }
        files.push((name.to_owned(), object.known_as(format!("hf://{model}/{name}"))));
    }
    Ok((files, left_out.into_iter().map(str::to_owned).collect()))
}
