//! Queries and evaluation sets, as texts for the model.

use std::collections::BTreeSet;

use arrow_array::RecordBatch;
use unskew_core::Row;
use unskew_core::metrics::Evaluation;
use unskew_core::passes::fetch;
use unskew_core::words::Lexicon;
use unskew_encoder::sentences::in_sentences;
use unskew_store::texts::TextShard;
use unskew_store::{Error, Result, Runner};

use super::versions::text_column;
use super::{SentenceModel, encode};
use crate::jobs::job::Job;
use crate::jobs::texts;
use crate::spec::TextsSpec;

const TEXTS_A_SHARD: usize = 4096;

impl SentenceModel {
    /// Each text's vector, under the text.
    fn rows(&self, runner: &Runner, shards: &[TextShard]) -> Result<Vec<Row>> {
        if shards.is_empty() {
            return Ok(Vec::new());
        }
        let dataset = encode::run(runner, self, shards, Vec::new())?.dataset;
        let rows = fetch(&runner.dataset(&dataset)?, 0..dataset.rows(), true)?;
        Ok(rows.into_values().map(|row| Row::outside(row.name, row.vector)).collect())
    }

    /// The steps that embed the queries to audit.
    pub fn queries(&self, job: &mut Job, url: &str, encoding: Option<&str>) -> Result<Vec<Row>> {
        let shards = texts::read(job, "read queries", &TextsSpec::new(url, "text", encoding.unwrap_or_default()))?;
        Evaluation::check_query_count(shards.iter().map(|shard| shard.documents).sum())?;
        let mut rows = job.runner.step("embed queries", || self.rows(job.runner, &shards))?;
        rows.retain(|row| !row.name.trim().is_empty());
        if rows.is_empty() { Err(Error::input("every query is empty").about(url)) } else { Ok(rows) }
    }

    /// Puts the words of the association tests in sentences, and embeds every text of the sets.
    pub fn lexicon(&self, runner: &Runner, evaluation: &mut Evaluation) -> Result<Lexicon> {
        evaluation.weats = std::mem::take(&mut evaluation.weats).into_iter().map(in_sentences).collect();
        runner.step("embed sets", || {
            let texts: Vec<String> = evaluation.words().collect::<BTreeSet<_>>().into_iter().cloned().collect();
            let write = |texts: &[String]| {
                let (field, column) = text_column("text", texts.to_vec());
                TextShard::write(runner.store, &RecordBatch::try_from_iter([(field.name(), column)])?, 0, 0)
            };
            let shards = texts.chunks(TEXTS_A_SHARD).map(write).collect::<Result<Vec<_>>>()?;
            self.rows(runner, &shards).map(Lexicon::of_rows)
        })
    }
}
