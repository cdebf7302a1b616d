//! Has a worker read texts into shards.

use serde::{Deserialize, Serialize};
use unskew_core::exec::{Context, Task, register};
use unskew_store::texts::{TextOptions, TextShard, Texts};
use unskew_store::{Result, Store};

use super::job::Job;
use crate::spec::TextsSpec;

#[derive(Serialize, Deserialize)]
pub struct ReadTexts {
    shard_rows: Option<usize>,
    verbatim: bool,
}

register!(ReadTexts);

impl Task for ReadTexts {
    const NAME: &'static str = "read texts";
    type Input = TextsSpec;
    type Output = Texts;

    fn run(&self, spec: &TextsSpec, context: &dyn Context) -> Result<Texts> {
        let TextsSpec { csv, cuts_long_lines, .. } = *spec;
        let encoding = spec.encoding.as_deref();
        let options = TextOptions { column: &spec.column, encoding, csv, cuts_long_lines, shard_rows: self.shard_rows };
        let read =
            |column| Texts::read(Store::of(context)?, &spec.url, TextOptions { column, ..options }, self.verbatim);
        match (read(&spec.column), &spec.other_column) {
            (Err(error), Some(other)) if error.is_bad_input() => read(other).map_err(|_| error),
            (outcome, _) => outcome,
        }
    }
}

/// The step that reads some texts.
pub fn read(job: &mut Job, step: &str, spec: &TextsSpec) -> Result<Vec<TextShard>> {
    let task = ReadTexts { shard_rows: job.shard_rows(), verbatim: job.verbatim() };
    let texts = job.runner.step(step, || job.runner.one(&task, spec.clone()))?;
    job.warn(texts.warnings);
    Ok(texts.shards)
}
