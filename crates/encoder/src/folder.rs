//! A model's files, wherever they lie.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use unskew_store::source::{Piece, locate};
use unskew_store::{Error, ErrorKind, Location, Object, Result, Store, limits, sheet};

/// The files of a model, pinned to their versions.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Folder {
    pub location: Location,
    pub files: Vec<(String, Object)>,
    /// Other forms of its weights, such as an ONNX export.
    pub left_out: Vec<String>,
}

/// The name of a file in a module's folder, which for the model's own is empty.
pub(crate) fn inside(folder: &str, name: &str) -> String {
    format!("{folder}/{name}").trim_start_matches('/').to_owned()
}

impl Folder {
    /// A folder, or `hf://OWNER/MODEL`, which is downloaded if need be.
    pub fn locate(store: &Store, url: &str) -> Result<Self> {
        let is_absent = matches!(Location::parse(url)?, Location::Local(path) if !path.exists());
        let mut located = locate(store, url).map_err(|error| match error.kind {
            ErrorKind::Input if is_absent => {
                error.fix("check the path, or for a model on the hub put hf:// before its name")
            }
            _ => error,
        })?;
        if let Some(error) = located.incomplete {
            return Err(error.about(located.location));
        }
        match located.pieces.pop() {
            Some(Piece::Model { files, left_out }) => Ok(Self { location: located.location, files, left_out }),
            _ => Err(Error::input("this is not a model")
                .about(located.location)
                .fix("give a model's folder, or hf://OWNER/MODEL")),
        }
    }

    pub(crate) fn file(&self, name: &str) -> Option<&Object> {
        self.files.iter().find(|(own, _)| own == name).map(|(_, object)| object)
    }

    pub(crate) fn lacks(&self, name: &str) -> Error {
        Error::input(format!("the model has no {name}")).about(&self.location)
    }

    pub(crate) fn malformed(&self, name: &str, cause: impl std::fmt::Display) -> Error {
        Error::input(format!("its {name} cannot be read ({cause})")).about(&self.location)
    }

    /// Adds or replaces a file. It goes first, so that a copy of the model never loads before it has its changes.
    pub fn set(&mut self, name: String, object: Object) {
        self.files.retain(|(own, _)| *own != name);
        self.files.insert(0, (name, object));
    }

    pub(crate) fn set_json(&mut self, store: &Store, name: String, value: &impl Serialize) -> Result<()> {
        let text = serde_json::to_string_pretty(value).map_err(Error::system)? + "\n";
        self.set(name, store.put_scratch(text.as_bytes())?);
        Ok(())
    }

    /// A file's text, if there is such a file.
    pub fn text(&self, store: &Store, name: &str) -> Result<Option<String>> {
        self.text_within(store, name, limits::MODEL_SETTINGS_BYTES)
    }

    pub(crate) fn text_within(&self, store: &Store, name: &str, most_bytes: u64) -> Result<Option<String>> {
        self.file(name).map(|object| sheet::read_text_within(store, object, None, most_bytes)).transpose()
    }

    pub(crate) fn optional_json<T: DeserializeOwned>(&self, store: &Store, name: &str) -> Result<Option<T>> {
        let parse = |text: String| serde_json::from_str(&text).map_err(|cause| self.malformed(name, cause));
        self.text(store, name)?.map(parse).transpose()
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, store: &Store, name: &str) -> Result<T> {
        self.optional_json(store, name)?.ok_or_else(|| self.lacks(name))
    }
}
