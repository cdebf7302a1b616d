//! Which endpoint gets the key.

use url::{Host, Url};

use crate::{Error, Location, Result};

pub const KEY: &str = "UNSKEW_MODEL_KEY";
pub const KEY_URL: &str = "UNSKEW_MODEL_KEY_URL";

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    }
}

/// The key to send to `url`, from the environment's `variable`s. On a cluster a job chooses the URL, so there the
/// operator must say which one the key is for.
pub fn key_for(url: &Url, is_cluster: bool, variable: impl Fn(&str) -> Option<String>) -> Result<Option<String>> {
    let given = |name: &str| variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    let location = Location::Web(url.to_string());
    let is_meant = match given(KEY_URL) {
        Some(meant) => Location::parse(&meant).map_err(|error| error.about(KEY_URL))?.contains(&location),
        None => !is_cluster,
    };
    let Some(key) = given(KEY).filter(|_| is_meant) else { return Ok(None) };
    if url.scheme() != "https" && !is_loopback(url) {
        let problem = format!("{KEY} would cross the network unencrypted");
        return Err(Error::input(problem).about(location).fix(format!("use https://, or unset {KEY}")));
    } else if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::input("it has a blank or another character that no key has").about(KEY));
    }
    Ok(Some(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_sent(url: &str, is_cluster: bool, meant: &str) -> Result<bool> {
        let variable = |name: &str| Some(if name == KEY { "secret\n" } else { meant }.to_owned());
        Ok(key_for(&url.parse().unwrap(), is_cluster, variable)?.is_some())
    }

    #[test]
    fn the_key_is_never_sent_over_plain_http_beyond_loopback() {
        for url in ["http://127.0.0.1:1/v1", "http://localhost/v1", "http://[::1]/v1", "https://a.example/v1"] {
            assert!(is_sent(url, false, "").unwrap(), "{url}");
        }
        for url in ["http://a.example/v1", "http://localhost.example/v1", "http://192.0.2.1/v1"] {
            assert!(is_sent(url, false, "").unwrap_err().to_string().contains("unencrypted"), "{url}");
        }
    }

    #[test]
    fn on_a_cluster_only_the_operators_endpoint_gets_the_key() {
        let meant = "https://a.example/v1";
        assert!(is_sent("https://a.example/v1/embeddings", true, meant).unwrap());
        for url in ["https://a.example.test/v1/embeddings", "https://a.example/v10", "http://a.example/v1/embeddings"] {
            assert!(!is_sent(url, true, meant).unwrap(), "{url}");
        }
        assert!(!is_sent("https://a.example/v1/embeddings", true, "").unwrap());
    }
}
