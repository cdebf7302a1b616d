//! Jobs with a sentence model. Workers read the texts and hold the model; the driver sees only where they lie.

mod encode;
mod sets;
mod versions;

use serde::{Deserialize, Serialize};
use unskew::v1::EncoderSummary;
use unskew_core::ModelId;
use unskew_encoder::{Description, Folder};
use unskew_store::source::Source;
use unskew_store::texts::TextShard;
use unskew_store::{Location, Result};

use super::job::Job;
use super::read::{self, Read};
use super::texts;
use crate::spec::{DebiasSpec, TextsSpec};

/// A model that can be run.
#[derive(Serialize, Deserialize)]
pub struct SentenceModel {
    pub folder: Folder,
    description: Description,
    pub id: ModelId,
}

/// What `debias` and `evaluate` read, with or without a model.
pub struct StudyRows {
    pub model: Option<SentenceModel>,
    /// The rows that are fitted on and measured.
    pub read: Read,
    /// The user's texts, where those rows are only their swapped versions.
    pub unswapped: Option<Source>,
}

impl SentenceModel {
    fn open(job: &mut Job, url: &str) -> Result<Self> {
        let store = job.runner.store;
        let model = job.runner.step("read model", || {
            let folder = Folder::locate(store, url)?;
            let description = Description::read(store, &folder)?;
            Ok(Self { id: folder.id(store)?, folder, description })
        })?;
        job.report.encoder = Some(EncoderSummary {
            architecture: model.description.architecture.clone(),
            longest: model.description.longest as u32,
            ..EncoderSummary::default()
        });
        Ok(model)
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
    let model = SentenceModel::open(job, model)?;
    let shards = texts::read(job, "read texts", texts)?;
    model.table(job, "embed", &texts.url, &shards, Vec::new())
}

/// Reads what a `debias` or `evaluate` job is to measure, and embeds it if the job has a model.
pub fn read(job: &mut Job, asked: &DebiasSpec) -> Result<StudyRows> {
    let Some(spec) = &asked.model else {
        let read = read::source(job, &asked.reading, asked.labelling.columns())?;
        return Ok(StudyRows { model: None, read, unswapped: None });
    };
    let model = SentenceModel::open(job, &spec.url)?;
    let url = spec.texts.as_ref().map_or(&spec.url, |texts| &texts.url);
    let own = spec.texts.as_ref().map(|texts| texts::read(job, "read texts", texts)).transpose()?;
    let versions =
        spec.swapping.as_ref().map(|swapping| versions::make(job, swapping, url, own.as_deref())).transpose()?;
    let measured = versions.as_deref().or(own.as_deref()).unwrap_or_default();
    let source = model.table(job, "embed", url, measured, asked.labelling.columns())?;
    let read = read::embedded(job, source)?;
    let summary = job.report.encoder.get_or_insert_default();
    summary.swapped = versions.is_some();
    summary.built_in = own.is_none();
    let unswapped = own.filter(|_| versions.is_some() && !asked.methods.is_empty());
    let unswapped = unswapped.map(|own| model.table(job, "embed unswapped", url, &own, Vec::new())).transpose()?;
    Ok(StudyRows { model: Some(model), read, unswapped })
}
