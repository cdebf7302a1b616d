//! A model that was changed, and what running it showed.

use serde::{Deserialize, Serialize};
use unskew_core::message::Message;
use unskew_math::vector::cosine;
use unskew_store::{Result, Store};

use crate::sentences::built_in;
use crate::{Description, Encoder, Folder};

/// A model's card gives the vector of this sentence, so that any server can be checked.
pub const TEST_SENTENCE: &str = "She is a surgeon.";
/// Of the built-in sentences, every so many is a trial sentence too.
const TRIAL_STEP: usize = 20;

/// Where in a model the change is.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Place {
    TokenTable,
    LastLayer {
        /// Whether that is a layer which the original lacks.
        is_added: bool,
        /// The least cosine of a trial sentence's vector to the eraser's exact one.
        cosine: f64,
    },
    /// In Dense modules, with the reason that it is not in the last layer.
    Modules(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Edited {
    pub folder: Folder,
    pub place: Place,
    pub warnings: Vec<Message>,
    /// `None` if it cannot be run.
    pub tested: Option<Tested>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tested {
    pub description: Description,
    /// Of the [`TEST_SENTENCE`].
    pub vector: Vec<f32>,
    /// The cosine between that and the original model's.
    pub original_cosine: f64,
}

/// A model's vectors of the test sentence and of some others.
pub(crate) struct Trial {
    description: Description,
    values: Vec<f32>,
    /// The same before the modules that follow the pooling.
    pub pooled: Vec<f32>,
}

impl Trial {
    pub fn run(store: &Store, folder: &Folder) -> Result<Self> {
        let description = Description::read(store, folder)?;
        let units = built_in();
        let others = units.iter().step_by(TRIAL_STEP).flat_map(|unit| &unit.versions).map(String::as_str);
        let encoder = Encoder::cached(store, folder, &description)?;
        let pooled = encoder.pool([TEST_SENTENCE].into_iter().chain(others), store)?.values;
        Ok(Self { description, values: encoder.finished(pooled.clone())?, pooled })
    }

    fn cosines<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = f64> {
        let dim = self.description.dim;
        self.values.chunks_exact(dim).zip(other.values.chunks_exact(dim)).map(|(own, other)| cosine(own, other))
    }

    pub fn least_cosine(&self, other: &Self) -> f64 {
        self.cosines(other).fold(1.0, f64::min)
    }
}

impl Edited {
    pub(crate) fn new(folder: Folder, place: Place) -> Self {
        Self { folder, place, warnings: Vec::new(), tested: None }
    }

    pub(crate) fn tried(self, mut own: Trial, original: &Trial) -> Self {
        let original_cosine = own.cosines(original).next().unwrap_or(1.0);
        own.values.truncate(own.description.dim);
        Self { tested: Some(Tested { description: own.description, vector: own.values, original_cosine }), ..self }
    }
}
