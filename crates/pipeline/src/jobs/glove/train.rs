//! `glove train`.

use unskew::v1::GloveTrain;
use unskew_core::message::{argument, message};
use unskew_glove::model::{FILES, TrainingSettings, read_vocabulary};
use unskew_store::source::fetch;
use unskew_store::{Error, Location, Result};

use super::{DEFAULT_EPOCHS, Job, corpus_settings, or, read_corpus, write_model};
use crate::spec::given;

pub fn run(job: &mut Job, asked: &GloveTrain) -> Result<()> {
    let runner = job.runner;
    let output = job.claim(true)?;
    let corpus = asked.corpus.clone().unwrap_or_default();
    let settings = TrainingSettings {
        dim: or(asked.dim, 75),
        window: or(asked.window, 8),
        x_max: or(asked.x_max, 100.0),
        min_count: or(asked.min_count, 20),
        epochs: or(asked.epochs, DEFAULT_EPOCHS),
        ..corpus_settings(&corpus, runner.seed)
    };
    let shards = read_corpus(job, &corpus)?;
    let vocabulary = runner.step("vocabulary", || {
        if let Some(url) = given(&asked.vocab) {
            return read_vocabulary(runner.store, &fetch(runner.store, url)?);
        }
        let mut words = settings.counter().ranked(runner, &shards)?;
        words.retain(|(_, count)| *count >= settings.min_count);
        if words.is_empty() {
            let problem = format!("no word occurs {} times in the documents that are kept", settings.min_count);
            return Err(Error::input(problem)
                .about(Location::parse(&corpus.url)?)
                .fix(message!["lower ", argument("min_count")]));
        }
        Ok(words)
    })?;
    let trained = unskew_glove::train(runner, "train", &shards, &vocabulary, &settings, &[])?;
    let summary = job.report.glove.get_or_insert_default();
    summary.words = vocabulary.len() as u64;
    summary.pairs = trained.pairs;
    summary.losses = trained.losses;
    job.report.outputs = FILES.map(str::to_owned).into();
    job.publish_with_report(output, job.report.outputs.clone(), |output| write_model(runner, output, &trained.model))
}
