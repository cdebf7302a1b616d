//! Where something is: a path, an object in a bucket, a web address or a model on the hub.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Error, Result, quoted};

/// What follows the account in `abfss://CONTAINER@ACCOUNT.dfs.core.windows.net`.
const AZURE_HOSTS: [&str; 2] = [".dfs.core.windows.net", ".blob.core.windows.net"];

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Location {
    Local(PathBuf),
    /// `root` is the scheme and the bucket. `key` is taken as written, with no percent-decoding.
    Bucket {
        root: String,
        key: String,
    },
    Web(String),
    /// `OWNER/MODEL` with or without `@REVISION`, or a prefix of that in an access rule.
    Hub(String),
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        let Some((scheme, rest)) = text.split_once("://") else {
            let path = std::path::absolute(text).map_err(|_| Error::input("a path or URL is needed"))?;
            return Ok(Self::Local(path.components().collect()));
        };
        // Hadoop's and fsspec's names for the same services.
        let scheme = match scheme.to_ascii_lowercase().as_str() {
            "s3a" | "s3n" => "s3".to_owned(),
            "gcs" => "gs".to_owned(),
            "abfs" | "abfss" | "wasb" | "wasbs" | "azure" => "az".to_owned(),
            other => other.to_owned(),
        };
        let authority = rest.split('/').next().unwrap_or_default();
        let names_account = scheme == "az" && AZURE_HOSTS.iter().any(|host| authority.ends_with(host));
        if authority.contains('@') && (!names_account || authority.contains(':')) {
            return Err(
                Error::input("the URL holds a user name or password").fix("give credentials in the environment")
            );
        }
        let url = || Url::parse(text).map_err(|error| Error::input(format!("the URL is not valid: {error}")));
        match scheme.as_str() {
            "file" => {
                url()?.to_file_path().map(Self::Local).map_err(|()| Error::input("a file URL needs three slashes"))
            }
            "http" | "https" => Ok(Self::Web(url()?.into())),
            "hf" if rest.is_empty() => Ok(Self::Hub(String::new())),
            "hf" => Ok(Self::Hub(plain_name(rest.trim_end_matches('/'))?.to_owned())),
            scheme @ ("s3" | "gs" | "az") => {
                let name = plain_name(rest.trim_end_matches('/'))?;
                let (bucket, key) = name.split_once('/').unwrap_or((name, ""));
                if !bucket.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._@".contains(letter)) {
                    return Err(Error::input(format!("{} is not the name of a bucket", quoted(bucket))));
                }
                Ok(Self::Bucket { root: format!("{scheme}://{bucket}"), key: key.to_owned() })
            }
            _ => Err(Error::input(format!("the scheme {} is not known", quoted(&scheme)))
                .fix("use a path, s3://, gs://, az://, https:// or hf://")),
        }
    }

    /// The location of `name` inside this folder. A name that would leave the folder is refused.
    pub fn join(&self, name: &str) -> Result<Self> {
        let name = plain_name(name)?;
        match self {
            Self::Local(path) => Ok(Self::Local(path.join(name))),
            Self::Bucket { root, key } if key.is_empty() => Ok(Self::Bucket { root: root.clone(), key: name.into() }),
            Self::Bucket { root, key } => Ok(Self::Bucket { root: root.clone(), key: format!("{key}/{name}") }),
            Self::Web(_) | Self::Hub(_) => Err(self.not_storage()),
        }
    }

    /// The folder that holds this, and the name inside it.
    pub fn split(&self) -> Option<(Self, &str)> {
        match self {
            Self::Local(path) => Some((Self::Local(path.parent()?.to_owned()), path.file_name()?.to_str()?)),
            Self::Bucket { root, key } if !key.is_empty() => {
                let (folder, name) = key.rsplit_once('/').unwrap_or(("", key));
                Some((Self::Bucket { root: root.clone(), key: folder.to_owned() }, name))
            }
            _ => None,
        }
    }

    /// The same place with its links and `..` followed. The end of a path need not exist yet.
    pub fn resolved(&self) -> Self {
        let Self::Local(path) = self else { return self.clone() };
        let mut real = PathBuf::new();
        for component in path.components() {
            if component == Component::ParentDir {
                real.pop();
            } else {
                real.push(component);
                real = real.canonicalize().unwrap_or(real);
            }
        }
        Self::Local(real)
    }

    /// Whether `other` is this or lies under it, by whole names. Resolve both first.
    pub fn contains(&self, other: &Self) -> bool {
        let under = |folder: &str, name: &str| Path::new(name).starts_with(folder);
        match (self, other) {
            (Self::Local(folder), Self::Local(path)) => path.starts_with(folder),
            (Self::Bucket { root, key: folder }, Self::Bucket { root: other, key }) => {
                root == other && under(folder, key)
            }
            (Self::Hub(prefix), Self::Hub(model)) => {
                model == prefix || under(prefix, model.split('@').next().unwrap_or(model))
            }
            (Self::Web(prefix), Self::Web(url)) => {
                let (Ok(prefix), Ok(url)) = (Url::parse(prefix), Url::parse(url)) else { return false };
                // A server may decode these into separators after our check.
                let hides_separator = ["%2f", "%5c", "..;"].iter().any(|code| url.path().to_lowercase().contains(code));
                prefix.origin() == url.origin() && under(prefix.path(), url.path()) && !hides_separator
            }
            _ => false,
        }
    }

    pub(crate) fn not_storage(&self) -> Error {
        Error::input("this must be a path or an s3://, gs:// or az:// URL").about(self)
    }
}

/// A query string may be a signature, so it is never shown.
impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(out),
            Self::Bucket { root, key } => write!(out, "{root}/{key}"),
            Self::Web(url) => out.write_str(url.split(['?', '#']).next().unwrap_or_default()),
            Self::Hub(model) => write!(out, "hf://{model}"),
        }
    }
}

/// A relative name that cannot leave its folder.
fn plain_name(name: &str) -> Result<&str> {
    let is_plain =
        |part: &str| !matches!(part, "" | "." | "..") && !part.contains(|c: char| c.is_control() || c == '\\');
    if name.split('/').all(is_plain) {
        Ok(name)
    } else {
        Err(Error::input(format!("the name {} has an empty, \".\" or \"..\" part", quoted(name))))
    }
}
