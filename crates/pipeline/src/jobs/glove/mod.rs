//! The two GloVe jobs, and what they share.

mod debias;
mod documents;
mod evidence;
mod train;

use unskew::v1::{Corpus, GloveSummary};
use unskew_core::Space;
use unskew_glove::model::{GloveModel, TEXT_FILE, TrainingSettings};
use unskew_store::output::{FilePlan, Output, Target};
use unskew_store::texts::TextShard;
use unskew_store::{Location, Result, Runner};

pub use self::debias::run as debias;
pub use self::train::run as train;
use super::job::Job;
use super::{files, texts};
use crate::spec::TextsSpec;

const DEFAULT_EPOCHS: u32 = 300;

/// A field of a spec, or its default where it is not set.
fn or<T: Default + PartialEq>(field: T, default: T) -> T {
    if field == T::default() { default } else { field }
}

/// The step that reads a job's corpus.
fn read_corpus(job: &mut Job, corpus: &Corpus) -> Result<Vec<TextShard>> {
    let spec = TextsSpec::new(&corpus.url, &corpus.text_column, &corpus.encoding);
    let spec = TextsSpec { csv: !corpus.text_column.is_empty(), cuts_long_lines: true, ..spec };
    let shards = texts::read(job, "read", &spec)?;
    let documents = shards.iter().map(|shard| shard.documents).sum();
    job.report.glove = Some(GloveSummary { documents, ..GloveSummary::default() });
    job.report.provenance.get_or_insert_default().source_url = Location::parse(&corpus.url)?.to_string();
    Ok(shards)
}

/// Settings with the corpus's own, and the rest unset.
fn corpus_settings(corpus: &Corpus, seed: u64) -> TrainingSettings {
    let Corpus { tokenize, min_length, max_length, .. } = *corpus;
    TrainingSettings { seed, tokenize, min_length, max_length, ..TrainingSettings::new() }
}

fn write_model(runner: &Runner, output: &Output, model: &GloveModel) -> Result<()> {
    model.write(output)?;
    let source = model.source(runner.store, true)?;
    let plan = FilePlan::new(&source, TEXT_FILE, &Target::from_name(TEXT_FILE)?)?;
    files::write(runner, output, &source, &Space::default(), &plan)
}
