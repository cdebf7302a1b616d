//! A server that embeds texts by OpenAI's protocol, as Ollama, vLLM, text-embeddings-inference and hosted APIs do.

mod client;
mod key;
mod reply;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use unskew_core::exec::{encode, in_background};
use unskew_core::message::{argument_with, message};
use url::Url;
use xxhash_rust::xxh3::xxh3_128;

use self::client::Client;
pub use self::client::TEXTS_AT_ONCE;
use crate::{Error, Location, Place, Result, Store};

const CLIENT_BYTES: u64 = 1 << 20;
const PROBE: &str = "A short text.";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Endpoint {
    /// Where requests are sent.
    url: String,
    /// The server's name for the model.
    pub name: String,
}

struct Text {
    /// In its table, counted from 1.
    row: Option<u64>,
    content: String,
}

impl Text {
    fn blame(&self, error: Error) -> Error {
        self.row.into_iter().fold(error, |error, row| error.at(Place::Row(row)))
    }
}

impl Endpoint {
    /// From `URL#NAME`. `None` for a model that is not on the web.
    pub fn parse(model: &str) -> Result<Option<Self>> {
        let location @ Location::Web(_) = Location::parse(model)? else { return Ok(None) };
        let named = model.split_once('#').filter(|(_, name)| !name.trim().is_empty());
        let Some((url, name)) = named else {
            let example = argument_with("model", "http://127.0.0.1:11434/v1#nomic-embed-text");
            let fix = message!["give it after a #, as in ", example, ". A model on the hub is hf://OWNER/MODEL"];
            return Err(Error::input("an endpoint needs the name of its model").about(location).fix(fix));
        };
        let mut url = Url::parse(url).map_err(|error| Error::input(format!("the URL is not valid: {error}")))?;
        let path = match url.path().trim_end_matches('/') {
            "" => "/v1/embeddings".to_owned(),
            whole if whole.ends_with("/embeddings") => whole.to_owned(),
            base => format!("{base}/embeddings"),
        };
        url.set_path(&path);
        Ok(Some(Self { url: url.into(), name: name.trim().to_owned() }))
    }

    fn location(&self) -> Location {
        Location::Web(self.url.clone())
    }

    /// The texts' vectors, each of `dim` values if that is known.
    fn ask(&self, store: &Store, texts: Vec<Text>, dim: Option<usize>) -> Result<Vec<Vec<f32>>> {
        store.permit(&self.location())?;
        let client = store.model(xxh3_128(&encode(self)?), CLIENT_BYTES, |store| Client::new(store, self))?;
        let own = store.clone();
        in_background(|| store.proceed(), move || client.embed(&own, &texts, dim))?
    }

    /// The dimension of the model's vectors. It costs one short request.
    pub fn dim(&self, store: &Store) -> Result<usize> {
        let vectors = self.ask(store, vec![Text { row: None, content: PROBE.to_owned() }], None)?;
        Ok(vectors.concat().len())
    }

    /// The vectors of some consecutive texts of a table, of which the first has the number `first`, counted from 0.
    /// Copies are sent once. Servers refuse an empty text, so it gets a zero vector.
    pub fn embed(&self, store: &Store, texts: &[&str], first: u64, dim: usize) -> Result<Vec<f32>> {
        let (mut positions, mut sent) = (HashMap::new(), Vec::new());
        for (row, &text) in (first + 1..).zip(texts).filter(|(_, text)| !text.trim().is_empty()) {
            positions.entry(text).or_insert_with(|| {
                sent.push(Text { row: Some(row), content: text.to_owned() });
                sent.len() - 1
            });
        }
        let (vectors, zero) = (self.ask(store, sent, Some(dim))?, vec![0.0; dim]);
        Ok(texts.iter().flat_map(|text| positions.get(text).map_or(&zero, |&sent| &vectors[sent])).copied().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_may_be_the_server_its_base_or_the_whole_path() {
        for model in ["http://h:1#a/b:c", "http://h:1/v1/#a/b:c", "HTTP://h:1/v1/embeddings#a/b:c "] {
            let endpoint = Endpoint::parse(model).unwrap().unwrap();
            assert_eq!((&*endpoint.url, &*endpoint.name), ("http://h:1/v1/embeddings", "a/b:c"));
        }
        let azure = Endpoint::parse("https://h/deployments/d?api-version=1#d").unwrap().unwrap();
        assert_eq!(azure.url, "https://h/deployments/d/embeddings?api-version=1");
        assert!(Endpoint::parse("hf://a/b").unwrap().is_none() && Endpoint::parse("https://h/v1#").is_err());
    }
}
