//! Every text that `debias` or `evaluate` needs a vector of. They are read once, and each model embeds them all.

use std::collections::BTreeSet;

use unskew_core::Row;
use unskew_core::metrics::Evaluation;
use unskew_core::passes::fetch;
use unskew_core::words::Lexicon;
use unskew_encoder::sentences::in_sentences;
use unskew_store::source::Source;
use unskew_store::texts::TextShard;
use unskew_store::{Error, Result, Runner};

use super::versions::{self, SwapTest, shards_of};
use super::{Embedder, encode};
use crate::jobs::job::Job;
use crate::jobs::{queries, texts};
use crate::spec::{DebiasSpec, ModelSpec, TextsSpec};

pub struct StudyTexts<'a> {
    asked: &'a DebiasSpec,
    url: &'a str,
    /// With the words of the association tests in sentences.
    evaluation: Evaluation,
    /// The user's texts. With none, the versions are of the built-in ones.
    own: Option<Vec<TextShard>>,
    /// Without labels, these are what is fitted on and measured.
    versions: Option<Vec<TextShard>>,
    queries: Vec<TextShard>,
    swap_test: SwapTest,
}

/// What one model makes of them.
pub struct Embedded {
    /// The rows that are fitted on and measured.
    pub measured: Source,
    /// The user's texts, where those rows are only their swapped versions.
    pub unswapped: Option<Source>,
    pub lexicon: Lexicon,
    /// With the vectors of the queries and of the swap test.
    pub evaluation: Evaluation,
    pub query_ids: Vec<String>,
}

impl Embedded {
    /// The rows to write.
    pub fn written(&self) -> &Source {
        self.unswapped.as_ref().unwrap_or(&self.measured)
    }
}

/// Each text's vector, under the text.
fn rows(runner: &Runner, model: &Embedder, shards: &[TextShard]) -> Result<Vec<Row>> {
    if shards.is_empty() {
        return Ok(Vec::new());
    }
    let dataset = encode::run(runner, model, shards, Vec::new())?.dataset;
    let rows = fetch(&runner.dataset(&dataset)?, 0..dataset.rows(), true)?;
    Ok(rows.into_values().map(|row| Row::outside(row.name, row.vector)).collect())
}

/// The vectors of each text's versions, without the user's words.
fn version_rows(runner: &Runner, model: &Embedder, shards: &[TextShard], classes: usize) -> Result<Vec<Vec<Row>>> {
    let unnamed = |row: &Row| Row::outside(String::new(), row.vector.clone());
    Ok(rows(runner, model, shards)?
        .chunks(classes.max(1))
        .map(|versions| versions.iter().map(unnamed).collect())
        .collect())
}

impl<'a> StudyTexts<'a> {
    pub fn read(job: &mut Job, asked: &'a DebiasSpec, spec: &'a ModelSpec) -> Result<Self> {
        let url = spec.texts.as_ref().map_or(&spec.url, |texts| &texts.url);
        let own = spec.texts.as_ref().map(|texts| texts::read(job, "read texts", texts)).transpose()?;
        let versions = spec.makes_labels.then(|| versions::make(job, &spec.swap, url, own.as_deref())).transpose()?;
        let mut queries = Vec::new();
        if let Some(url) = &asked.queries {
            let encoding = asked.reading.encoding.as_deref().unwrap_or_default();
            let other_column = spec.texts.as_ref().map(|texts| texts.column.clone());
            queries =
                texts::read(job, "read queries", &TextsSpec { other_column, ..TextsSpec::new(url, "text", encoding) })?;
            Evaluation::check_query_count(queries.iter().map(|shard| shard.documents).sum())?;
        }
        let mut evaluation = asked.evaluation_with_tests(spec.makes_labels && spec.swap.file.is_none());
        evaluation.weats = evaluation.weats.into_iter().map(in_sentences).collect();
        let swap_test = match asked.tests_swaps() {
            true => SwapTest::make(job, &spec.swap, own.as_deref(), &evaluation)?,
            false => SwapTest::default(),
        };
        let summary = job.report.encoder.get_or_insert_default();
        summary.swapped = versions.is_some();
        summary.built_in = own.is_none();
        Ok(Self { asked, url, evaluation, own, versions, queries, swap_test })
    }

    /// The names of its steps end in `suffix`.
    pub fn embed(&self, job: &mut Job, model: &Embedder, suffix: &str) -> Result<Embedded> {
        let runner = job.runner;
        let step = |name: &str| format!("embed{name}{suffix}");
        let mut evaluation = self.evaluation.clone();
        let mut query_ids = Vec::new();
        if let Some(url) = &self.asked.queries {
            (evaluation.queries, query_ids) = runner.step(&step(" queries"), || {
                let table = encode::run(runner, model, &self.queries, Vec::new())?.dataset;
                queries::with_ids(runner, &table, &self.asked.reading, |row| !row.name.trim().is_empty())
            })?;
            if evaluation.queries.is_empty() {
                return Err(Error::input("every query is empty").about(url));
            }
        }
        let measured = self.versions.as_deref().or(self.own.as_deref()).unwrap_or_default();
        let measured = model.table(job, &step(""), self.url, measured, self.asked.labelling.columns())?;
        let is_used = !self.asked.methods.is_empty() || self.asked.relevance.is_some();
        let unswapped = self.own.as_ref().filter(|_| self.versions.is_some() && is_used);
        let unswapped =
            unswapped.map(|own| model.table(job, &step(" unswapped"), self.url, own, Vec::new())).transpose()?;
        let lexicon;
        (lexicon, evaluation.swapped, evaluation.renamed) = runner.step(&step(" sets"), || {
            let texts: BTreeSet<&String> = self.evaluation.words().collect();
            let lexicon =
                Lexicon::of_rows(rows(runner, model, &shards_of(runner.store, texts.into_iter().cloned().collect())?)?);
            let SwapTest { words, classes, names } = &self.swap_test;
            let [first, second] = names.each_ref().map(|half| version_rows(runner, model, half, 2));
            Ok((lexicon, version_rows(runner, model, words, *classes)?, [first?, second?]))
        })?;
        Ok(Embedded { measured, unswapped, lexicon, evaluation, query_ids })
    }
}
