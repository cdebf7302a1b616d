//! Jobs with a sentence model. Workers read the texts and hold the model; the driver sees only where they lie.

mod encode;
mod study;
mod versions;

use serde::{Deserialize, Serialize};
use unskew::v1::EncoderSummary;
use unskew_core::ModelId;
use unskew_encoder::{Description, Folder};
use unskew_store::source::Source;
use unskew_store::texts::TextShard;
use unskew_store::{Error, Location, Result};

pub use self::study::{Embedded, StudyTexts};
pub use self::versions::read_swaps;
use super::job::Job;
use super::texts;
use crate::spec::TextsSpec;

/// A model that can be run.
#[derive(Clone, Serialize, Deserialize)]
pub struct SentenceModel {
    pub folder: Folder,
    pub description: Description,
    pub id: ModelId,
}

/// A model that cannot, and why.
#[derive(Serialize, Deserialize)]
pub struct Unrunnable {
    pub folder: Folder,
    pub reason: Error,
}

impl SentenceModel {
    pub fn open(job: &mut Job, url: &str) -> Result<Result<Self, Unrunnable>> {
        let store = job.runner.store;
        let opened = job.runner.step("read model", || {
            let folder = Folder::locate(store, url)?;
            Ok(match Description::if_runnable(store, &folder)? {
                Ok(description) => Ok(Self { id: folder.id(store)?, folder, description }),
                Err(reason) => Err(Unrunnable { folder, reason }),
            })
        })?;
        job.report.encoder = opened.as_ref().ok().map(|model| EncoderSummary {
            architecture: model.description.architecture.clone(),
            longest: model.description.longest as u32,
            ..EncoderSummary::default()
        });
        Ok(opened)
    }

    /// The step that embeds a table of texts, which must have these `columns`.
    fn table(
        &self,
        job: &mut Job,
        step: &str,
        url: &str,
        shards: &[TextShard],
        columns: Vec<String>,
    ) -> Result<Source> {
        let location = Location::parse(url)?;
        let embed = || encode::run(job.runner, self, shards, columns).map_err(|error| error.about(&location));
        let encoded = job.runner.step(step, embed)?;
        job.warn(encoded.warnings(self.description.longest));
        job.report.encoder.get_or_insert_default().cut_texts = encoded.cut;
        Ok(Source::derived(location, encoded.dataset))
    }
}

/// The texts with the vectors that a model gives them.
pub fn embed(job: &mut Job, model: &str, texts: &TextsSpec) -> Result<Source> {
    let model = SentenceModel::open(job, model)?.map_err(|unrunnable| unrunnable.reason)?;
    let shards = texts::read(job, "read texts", texts)?;
    model.table(job, "embed", &texts.url, &shards, Vec::new())
}
