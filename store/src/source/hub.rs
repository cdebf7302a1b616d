//! Models on the Hugging Face hub, kept in the cache of `huggingface_hub` and under its settings.

use std::path::PathBuf;

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::redirect;
use serde_json::Value;

use super::{Files, web};
use crate::format::model::files;
use crate::{Error, Fault, Location, Object, Result, Store, sheet};

const DEFAULT_REVISION: &str = "main";
/// Where version 0.1 noted the commit of `main`.
const OLD_LISTING: &str = "unskew-listing.json";

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()))
}

fn path_variable(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(variable(name)?);
    Some(
        path.strip_prefix("~")
            .ok()
            .zip(std::env::home_dir())
            .map_or_else(|| path.clone(), |(rest, home)| home.join(rest)),
    )
}

fn home() -> PathBuf {
    let user_cache = || path_variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    path_variable("HF_HOME").unwrap_or_else(|| user_cache().unwrap_or_else(std::env::temp_dir).join("huggingface"))
}

fn token() -> Option<String> {
    let saved = || std::fs::read_to_string(path_variable("HF_TOKEN_PATH").unwrap_or_else(|| home().join("token"))).ok();
    let token = variable("HF_TOKEN").or_else(|| variable("HUGGING_FACE_HUB_TOKEN")).or_else(saved)?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty() && !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
}

/// One commit of a model, and the names of its files.
struct Snapshot {
    commit: String,
    names: Vec<String>,
}

struct Repository<'a> {
    client: Client,
    model: &'a str,
    revision: &'a str,
    endpoint: String,
    token: Option<String>,
    cache: Location,
    /// The cache is ours, and no access rule applies to it.
    store: Store,
}

impl<'a> Repository<'a> {
    fn new(store: &Store, name: &'a str) -> Result<Self> {
        let (model, revision) = name.split_once('@').unwrap_or((name, DEFAULT_REVISION));
        let is_name = |part: &str| {
            !part.trim_matches('.').is_empty()
                && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter))
        };
        if model.split('/').count() != 2 || !model.split('/').chain(revision.split('/')).all(is_name) {
            return Err(Error::input("a model on the hub is named hf://OWNER/MODEL, or hf://OWNER/MODEL@REVISION"));
        }
        let hub = path_variable("HF_HUB_CACHE").or_else(|| path_variable("HUGGINGFACE_HUB_CACHE"));
        let hub = std::path::absolute(hub.unwrap_or_else(|| home().join("hub")))?;
        Ok(Self {
            client: web::client(redirect::Policy::limited(web::MOST_REDIRECTS))?,
            model,
            revision,
            endpoint: variable("HF_ENDPOINT")
                .as_deref()
                .unwrap_or("https://huggingface.co")
                .trim_end_matches('/')
                .to_owned(),
            token: token(),
            cache: Location::Local(hub.join(format!("models--{}", model.replace('/', "--")))),
            store: store.unrestricted(),
        })
    }

    /// The client drops the token when a redirect leaves the hub's host.
    fn get(&self, path: &str) -> RequestBuilder {
        self.token.iter().fold(self.client.get(format!("{}/{path}", self.endpoint)), RequestBuilder::bearer_auth)
    }

    fn reference(&self) -> Result<Location> {
        self.cache.join(&format!("refs/{}", self.revision))
    }

    fn on_the_hub(&self) -> Result<Snapshot> {
        let request = || self.get(&format!("api/models/{}/revision/{}", self.model, self.revision.replace('/', "%2F")));
        let answer =
            web::save(&self.store, request, || self.store.create_scratch()).map_err(|error| match error.fault {
                Fault::Input => error.fix("check the model's name and revision; a private or gated one needs HF_TOKEN"),
                _ => error,
            })?;
        let listing: Value = serde_json::from_slice(&self.store.read_all(&answer)?).unwrap_or_default();
        let commit =
            listing["sha"].as_str().ok_or_else(|| Error::input("the hub's answer is not a model's listing"))?;
        let names = listing["siblings"].as_array().into_iter().flatten().filter_map(|file| file["rfilename"].as_str());
        Ok(Snapshot { commit: commit.to_owned(), names: names.map(str::to_owned).collect() })
    }

    /// What we or `huggingface_hub` fetched before.
    fn in_the_cache(&self) -> Result<Option<Snapshot>> {
        let referred =
            self.store.get(&self.reference()?)?.map(|commit| String::from_utf8_lossy(&commit).trim().to_owned());
        let old_listing = self.store.get(&self.cache.join(OLD_LISTING)?)?.filter(|_| self.revision == DEFAULT_REVISION);
        let listed = || Some(serde_json::from_slice::<Value>(&old_listing?).ok()?["sha"].as_str()?.to_owned());
        let commit = referred.or_else(listed).unwrap_or_else(|| self.revision.to_owned());
        let files = self.store.list(&self.cache.join(&format!("snapshots/{commit}"))?)?;
        Ok((!files.is_empty()).then(|| Snapshot { commit, names: files.into_iter().map(|(name, _)| name).collect() }))
    }

    fn snapshot(&self) -> Result<Snapshot> {
        if is_on("HF_HUB_OFFLINE") || (variable("HF_HUB_OFFLINE").is_none() && is_on("TRANSFORMERS_OFFLINE")) {
            let absent = || Error::input("the model is not cached").fix("unset HF_HUB_OFFLINE, or give its folder");
            return self.in_the_cache()?.ok_or_else(absent);
        }
        match self.on_the_hub() {
            Err(error) if error.fault == Fault::Transient => self.in_the_cache()?.ok_or(error),
            outcome => outcome,
        }
    }

    fn file(&self, commit: &str, name: &str) -> Result<Object> {
        let path = self.cache.join(&format!("snapshots/{commit}/{name}"))?;
        let request = || self.get(&format!("{}/resolve/{commit}/{name}", self.model));
        let object = match (self.store.pin(&path)?, self.store.shared) {
            (Some(cached), false) => cached,
            (None, false) => web::save(&self.store, request, || self.store.create(&path))?,
            // Workers cannot see this machine's cache, and a pod's disk may be smaller than the model.
            (None, true) => web::save(&self.store, request, || self.store.create_scratch())?,
            (Some(cached), true) => {
                let mut writer = self.store.create_scratch()?;
                std::io::copy(&mut self.store.reader(&cached, 0..cached.size), &mut writer)?;
                writer.finish()?
            }
        };
        Ok(object.known_as(format!("hf://{}/{name}", self.model)))
    }

    /// Makes the revision stand for a commit, whose files must all be cached by now.
    fn refer_to(&self, commit: &str) -> Result<()> {
        let reference = self.reference()?;
        if commit != self.revision && self.store.get(&reference)?.is_none_or(|known| known != commit) {
            self.store.put(&reference, commit.as_bytes())?;
        }
        Ok(())
    }
}

/// A model's files that are worth copying, downloaded if need be, and the names of the rest.
pub fn model_files(store: &Store, model: &str) -> Result<(Files, Vec<String>)> {
    let repository = Repository::new(store, model)?;
    let Snapshot { commit, mut names } = repository.snapshot()?;
    names.sort();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let (copied, left_out) =
        files::sort(&names, |name| sheet::read_text(store, &repository.file(&commit, name)?, None))?;
    let files = copied.into_iter().map(|name| Ok((name.to_owned(), repository.file(&commit, name)?)));
    let files = files.collect::<Result<_>>()?;
    if !store.shared {
        repository.refer_to(&commit)?;
    }
    Ok((files, left_out.into_iter().map(str::to_owned).collect()))
}
