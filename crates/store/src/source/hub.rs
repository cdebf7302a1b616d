//! Models on the Hugging Face hub, kept in the cache of `huggingface_hub` and under its settings.

use std::path::PathBuf;
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::redirect;
use serde_json::Value;
use url::Url;

use super::{Files, web};
use crate::format::model::files;
use crate::storage::Writer;
use crate::{Error, ErrorKind, Location, Object, Result, Store, sheet};

const DEFAULT_REVISION: &str = "main";
/// Where version 0.1 noted the commit of `main`.
const OLD_LISTING: &str = "unskew-listing.json";
const MODULES: &str = "modules.json";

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
    /// Set if it is from the cache, and may lack a file of settings that the model has.
    incomplete: Option<Error>,
}

/// The files that a model may or may not have, and that change its sentence vectors if it does.
fn optional_settings(names: &[String]) -> Vec<String> {
    let home = files::home(names.iter().map(String::as_str)).unwrap_or_default();
    let mut settings = vec![MODULES.to_owned(), format!("{home}tokenizer_config.json")];
    if names.iter().any(|name| name == MODULES) {
        settings.extend(["config_sentence_transformers.json".to_owned(), format!("{home}sentence_bert_config.json")]);
    }
    settings
}

/// The commit and the names in the hub's description of a model.
fn parse_listing(json: &[u8]) -> Option<Snapshot> {
    let listing: Value = serde_json::from_slice(json).ok()?;
    let names = listing["siblings"].as_array().into_iter().flatten().filter_map(|file| file["rfilename"].as_str());
    let names = names.map(str::to_owned).collect();
    Some(Snapshot { commit: listing["sha"].as_str()?.to_owned(), names, incomplete: None })
}

/// The hub answers a request for a private or gated model as if it were a mistake.
fn with_token_hint(error: Error, fix: &str) -> Error {
    let is_from_the_hub = error.kind == ErrorKind::Input && error.subject.is_none();
    if is_from_the_hub { error.fix(fix) } else { error }
}

struct Repository<'a> {
    client: Client,
    model: &'a str,
    revision: &'a str,
    endpoint: Url,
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
        let endpoint = Url::parse(variable("HF_ENDPOINT").as_deref().unwrap_or("https://huggingface.co")).ok();
        let endpoint = endpoint.filter(|url| matches!(url.scheme(), "http" | "https"));
        Ok(Self {
            client: web::client(redirect::Policy::limited(web::MOST_REDIRECTS))?,
            model,
            revision,
            endpoint: endpoint.ok_or_else(|| Error::input("HF_ENDPOINT is not an https:// or http:// URL"))?,
            token: token(),
            cache: Location::Local(hub.join(format!("models--{}", model.replace('/', "--")))),
            store: store.unrestricted(),
        })
    }

    /// Each part of the path is percent-encoded. The client drops the token when a redirect leaves the hub's host.
    fn get<'b>(&self, path: impl Iterator<Item = &'b str>) -> RequestBuilder {
        let mut url = self.endpoint.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        self.token.iter().fold(self.client.get(url), RequestBuilder::bearer_auth)
    }

    fn reference(&self) -> Result<Location> {
        self.cache.join(&format!("refs/{}", self.revision))
    }

    /// The empty file by which `huggingface_hub` notes that a commit has no file of some name.
    fn absence_mark(&self, commit: &str, name: &str) -> Result<Location> {
        self.cache.join(&format!(".no_exist/{commit}/{name}"))
    }

    fn on_the_hub(&self, longest_wait: Duration) -> Result<Snapshot> {
        let path = format!("api/models/{}/revision", self.model);
        let request = || self.get(path.split('/').chain([self.revision]));
        let hint = "check the model's name and revision; a private or gated one needs HF_TOKEN";
        let answer = web::save(&self.store, longest_wait, request, || self.store.create_scratch())
            .map_err(|error| with_token_hint(error, hint))?;
        let snapshot = parse_listing(&self.store.read_all(&answer)?)
            .ok_or_else(|| Error::input("the hub's answer is not a model's listing"))?;
        if !self.store.shared {
            self.mark_absences(&snapshot)?;
        }
        Ok(snapshot)
    }

    /// Notes the settings that a listing lacks, so that a run without the hub can trust their absence.
    fn mark_absences(&self, listed: &Snapshot) -> Result<()> {
        for name in optional_settings(&listed.names).iter().filter(|name| !listed.names.contains(name)) {
            // A cache that cannot be written still serves what it has.
            self.store.put_new(&self.absence_mark(&listed.commit, name)?, &[]).ok();
        }
        Ok(())
    }

    /// All the names of a commit, if `snapshot_download` of `huggingface_hub` has listed them.
    fn cached_tree(&self, commit: &str) -> Result<Option<Vec<String>>> {
        let json = self.store.get(&self.cache.join(&format!("trees/{commit}.json"))?)?;
        let tree: Value = json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        Ok(tree["files"].as_object().map(|files| files.keys().cloned().collect()))
    }

    /// What we or `huggingface_hub` fetched before. That may be only a part: `AutoModel` never asks for `modules.json`.
    fn in_the_cache(&self) -> Result<Option<Snapshot>> {
        let referred =
            self.store.get(&self.reference()?)?.map(|commit| String::from_utf8_lossy(&commit).trim().to_owned());
        let old_listing = self.store.get(&self.cache.join(OLD_LISTING)?)?.filter(|_| self.revision == DEFAULT_REVISION);
        let old_listing = old_listing.and_then(|json| parse_listing(&json));
        let commit = referred.or_else(|| Some(old_listing.as_ref()?.commit.clone()));
        let commit = commit.unwrap_or_else(|| self.revision.to_owned());
        let files = self.store.list(&self.cache.join(&format!("snapshots/{commit}"))?)?;
        let names: Vec<String> = files.into_iter().map(|(name, _)| name).collect();
        if names.is_empty() {
            return Ok(None);
        }
        let old_names = old_listing.filter(|old| old.commit == commit).map(|old| old.names);
        let listed = self.cached_tree(&commit)?.or(old_names);
        let mut unknown = Vec::new();
        for name in optional_settings(&names).into_iter().filter(|name| !names.contains(name)) {
            let is_unlisted = listed.as_ref().is_some_and(|listed| !listed.contains(&name));
            if !is_unlisted && self.store.pin(&self.absence_mark(&commit, &name)?)?.is_none() {
                unknown.push(name);
            }
        }
        let incomplete = (!unknown.is_empty()).then(|| {
            Error::input(format!("the cache has no {}, which the model on the hub may have", unknown.join(" or ")))
        });
        Ok(Some(Snapshot { commit, names, incomplete }))
    }

    fn snapshot(&self) -> Result<Snapshot> {
        let cached = self.in_the_cache();
        if is_on("HF_HUB_OFFLINE") || (variable("HF_HUB_OFFLINE").is_none() && is_on("TRANSFORMERS_OFFLINE")) {
            let fix = "unset HF_HUB_OFFLINE for one run, or give the model's folder";
            let cached = cached?.ok_or_else(|| Error::input("the model is not cached").fix(fix))?;
            return Ok(Snapshot { incomplete: cached.incomplete.map(|error| error.fix(fix)), ..cached });
        }
        // A whole copy is better than a wait for a busy hub.
        let is_whole = matches!(cached, Ok(Some(Snapshot { incomplete: None, .. })));
        match self.on_the_hub(if is_whole { Duration::ZERO } else { web::LONGEST_WAIT }) {
            Err(outage) if outage.kind == ErrorKind::Transient => {
                let Some(cached) = cached? else { return Err(outage) };
                let with_outage =
                    |gap| Error::new(ErrorKind::Transient, format!("{gap}, and the hub failed: {outage}"));
                Ok(Snapshot { incomplete: cached.incomplete.map(with_outage), ..cached })
            }
            outcome => outcome,
        }
    }

    fn file(&self, commit: &str, name: &str) -> Result<Object> {
        let path = self.cache.join(&format!("snapshots/{commit}/{name}"))?;
        let alias = format!("hf://{}/{name}", self.model);
        let address = format!("{}/resolve/{commit}/{name}", self.model);
        let hint = "for a gated model, accept its terms on the hub, and set HF_TOKEN to a token that may read it";
        let download = |create: &dyn Fn() -> Result<Writer>| {
            web::save(&self.store, web::LONGEST_WAIT, || self.get(address.split('/')), create)
                .map_err(|error| with_token_hint(error, hint).about(&alias))
        };
        let object = match (self.store.pin(&path)?, self.store.shared) {
            (Some(cached), false) => cached,
            (None, false) => download(&|| self.store.create(&path))?,
            // Workers cannot see this machine's cache, and a pod's disk may be smaller than the model.
            (None, true) => download(&|| self.store.create_scratch())?,
            (Some(cached), true) => {
                let mut writer = self.store.create_scratch()?;
                std::io::copy(&mut self.store.reader(&cached, 0..cached.size), &mut writer)?;
                writer.finish()?
            }
        };
        Ok(object.known_as(alias))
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

pub struct HubModel {
    /// Those that are worth copying.
    pub files: Files,
    pub left_out: Vec<String>,
    /// Why they may not be all that the model has.
    pub incomplete: Option<Error>,
}

/// A model's files, downloaded if need be.
pub fn model_files(store: &Store, model: &str) -> Result<HubModel> {
    let repository = Repository::new(store, model)?;
    let Snapshot { commit, mut names, incomplete } = repository.snapshot()?;
    names.sort();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let (copied, left_out) =
        files::sort(&names, |name| sheet::read_text(store, &repository.file(&commit, name)?, None))?;
    let files = copied.into_iter().map(|name| Ok((name.to_owned(), repository.file(&commit, name)?)));
    let files = files.collect::<Result<_>>()?;
    if !store.shared {
        repository.refer_to(&commit)?;
    }
    Ok(HubModel { files, left_out: left_out.into_iter().map(str::to_owned).collect(), incomplete })
}
