//! How sentence-transformers strings a model together: `modules.json`, and the settings of its modules.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_store::{Error, Result, Store};

use crate::{Folder, folder::inside};

pub const LIST: &str = "modules.json";
pub const TRANSFORMER: &str = "Transformer";
pub const POOLING: &str = "Pooling";
pub const DENSE: &str = "Dense";
pub const NORMALIZE: &str = "Normalize";
/// The only spelling of a type that text-embeddings-inference knows. Every sentence-transformers reads it too.
const OLD_PACKAGE: &str = "sentence_transformers.models.";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Module {
    #[serde(default)]
    pub idx: usize,
    #[serde(default)]
    pub name: String,
    pub path: String,
    #[serde(rename = "type")]
    class: String,
    #[serde(flatten)]
    others: serde_json::Map<String, serde_json::Value>,
}

impl Module {
    pub fn new(kind: &str, path: &str) -> Self {
        Self { path: path.to_owned(), class: format!("{OLD_PACKAGE}{kind}"), ..Self::default() }
    }

    /// Such as `Pooling`. A class of another package keeps its whole name.
    pub fn kind(&self) -> &str {
        let own = self.class.strip_prefix("sentence_transformers.");
        own.and_then(|path| path.rsplit('.').next()).unwrap_or(&self.class)
    }

    pub fn use_old_spelling(&mut self) {
        if let kind @ (TRANSFORMER | POOLING | DENSE | NORMALIZE) = self.kind() {
            self.class = format!("{OLD_PACKAGE}{kind}");
        }
    }

    pub fn config(&self) -> String {
        inside(&self.path, "config.json")
    }
}

#[derive(Serialize, Deserialize)]
pub struct DenseConfig {
    pub in_features: usize,
    pub out_features: usize,
    pub bias: Option<bool>,
    /// Without one, it is tanh.
    pub activation_function: Option<String>,
    #[serde(default, skip_serializing)]
    pub use_residual: bool,
}

/// `config_sentence_transformers.json`.
#[derive(Default, Deserialize)]
pub struct ModelSettings {
    prompts: Option<BTreeMap<String, Option<String>>>,
    default_prompt_name: Option<String>,
    /// Only so many of the last module's values are kept.
    pub truncate_dim: Option<usize>,
    model_type: Option<String>,
}

impl ModelSettings {
    pub fn read(store: &Store, folder: &Folder) -> Result<Self> {
        const NAME: &str = "config_sentence_transformers.json";
        let settings: Self = folder.optional_json(store, NAME)?.unwrap_or_default();
        if let Some(kind) = settings.model_type.as_ref().filter(|&kind| kind != "SentenceTransformer") {
            return Err(Error::input(format!("the model is a {kind:?}, which gives no dense vector for a text")));
        }
        Ok(settings)
    }

    /// What is put before every text.
    pub fn prompt(&self) -> Option<String> {
        self.prompts.as_ref()?.get(self.default_prompt_name.as_ref()?)?.clone()
    }
}
