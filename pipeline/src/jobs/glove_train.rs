//! `glove train`.

use unskew::v1::{Corpus, GloveSummary, GloveTrain};
use unskew_store::source::fetch;
use unskew_store::texts::{self, TextShard};
use unskew_store::{Error, Location, Result};

use super::Job;
use crate::glove::model::{FILES, Settings, read_vocabulary};
use crate::glove::train::train;
use crate::spec::given;

pub const DEFAULT_EPOCHS: u32 = 300;

/// A field of a spec, or its default where it is not set.
pub fn or<T: Default + PartialEq>(field: T, default: T) -> T {
    if field == T::default() { default } else { field }
}

/// The step that reads a job's corpus.
pub fn read_corpus(job: &mut Job, corpus: &Corpus) -> Result<Vec<TextShard>> {
    let (column, shard_rows) = (given(&corpus.text_column).unwrap_or("text"), job.shard_rows());
    job.step("read", |runner, report| {
        let shards = texts::read(runner.store, &corpus.url, column, given(&corpus.encoding), false, shard_rows)?;
        report.glove = Some(GloveSummary {
            documents: shards.iter().map(|shard| shard.documents).sum(),
            ..GloveSummary::default()
        });
        report.provenance.get_or_insert_default().source_url = Location::parse(&corpus.url)?.to_string();
        Ok(shards)
    })
}

pub fn run(job: &mut Job, asked: &GloveTrain) -> Result<()> {
    let (output, corpus) = (job.claim(true)?, asked.corpus.clone().unwrap_or_default());
    let settings = Settings {
        dim: or(asked.dim, 75),
        window: or(asked.window, 8),
        x_max: or(asked.x_max, 100.0),
        min_count: or(asked.min_count, 20),
        epochs: or(asked.epochs, DEFAULT_EPOCHS),
        seed: job.spec.seed,
        tokenize: corpus.tokenize,
        min_length: corpus.min_length,
        max_length: corpus.max_length,
        ..Settings::new()
    };
    let shards = read_corpus(job, &corpus)?;
    let vocabulary = job.step("vocabulary", |runner, _| {
        if let Some(url) = given(&asked.vocab) {
            return read_vocabulary(runner.store, &fetch(runner.store, url)?);
        }
        let mut words = settings.counter().ranked(runner, &shards)?;
        words.retain(|(_, count)| *count >= settings.min_count);
        let problem = format!("no word occurs {} times in the documents that are kept", settings.min_count);
        if words.is_empty() {
            Err(Error::input(problem).about(Location::parse(&corpus.url)?).fix("lower --min-count"))
        } else {
            Ok(words)
        }
    })?;
    let trained = train(job, "train", &shards, &vocabulary, &settings, &[])?;
    let summary = job.report.glove.get_or_insert_default();
    (summary.words, summary.pairs, summary.losses) = (vocabulary.len() as u64, trained.pairs, trained.losses);
    job.report.outputs = FILES.map(str::to_owned).into();
    job.publish_with_report(output, job.report.outputs.clone(), |runner, output| trained.model.write(runner, output))
}
