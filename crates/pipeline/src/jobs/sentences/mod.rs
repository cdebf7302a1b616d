//! Jobs with a sentence model. Workers read the texts and hold the model; the driver sees only where they lie.

mod embedder;
mod encode;
mod study;
mod versions;

use unskew_store::source::Source;
use unskew_store::texts::TextShard;
use unskew_store::{Location, Result};

pub use self::embedder::{Embedder, SentenceModel, Unrunnable};
pub use self::study::{Embedded, StudyTexts};
pub use self::versions::read_swaps;
use super::job::Job;
use super::texts;
use crate::spec::TextsSpec;

impl Embedder {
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
        job.warn(encoded.warnings(self.run_size().longest));
        job.report.encoder.get_or_insert_default().cut_texts = encoded.cut;
        Ok(Source::derived(location, encoded.dataset))
    }
}

/// The texts with the vectors that a model gives them.
pub fn embed(job: &mut Job, model: &str, texts: &TextsSpec) -> Result<Source> {
    let model = Embedder::open(job, model)?.map_err(|unrunnable| unrunnable.reason)?;
    let shards = texts::read(job, "read texts", texts)?;
    model.table(job, "embed", &texts.url, &shards, Vec::new())
}
