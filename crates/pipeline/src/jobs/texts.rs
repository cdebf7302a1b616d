//! Has a worker read texts into shards.

use serde::{Deserialize, Serialize};
use unskew_core::exec::{Context, Task, register};
use unskew_store::texts::{TextOptions, TextShard, Texts};
use unskew_store::{Result, Store};

use super::job::Job;

/// [`TextOptions`], as it travels.
#[derive(Serialize, Deserialize)]
pub struct ReadTexts {
    column: String,
    encoding: Option<String>,
    csv: bool,
    cuts_long_lines: bool,
    shard_rows: Option<usize>,
    verbatim: bool,
}

register!(ReadTexts);

impl Task for ReadTexts {
    const NAME: &'static str = "read texts";
    type Input = String;
    type Output = Texts;

    fn run(&self, url: &String, context: &dyn Context) -> Result<Texts> {
        let store = Store::of(context)?;
        let Self { csv, cuts_long_lines, shard_rows, .. } = *self;
        Texts::read(
            store,
            url,
            TextOptions { column: &self.column, encoding: self.encoding.as_deref(), csv, cuts_long_lines, shard_rows },
            self.verbatim,
        )
    }
}

/// The step that reads the texts at a URL.
pub fn read(job: &mut Job, step: &str, url: &str, asked: TextOptions) -> Result<Vec<TextShard>> {
    let TextOptions { column, encoding, csv, cuts_long_lines, shard_rows } = asked;
    let task = ReadTexts {
        column: column.to_owned(),
        encoding: encoding.map(str::to_owned),
        csv,
        cuts_long_lines,
        shard_rows,
        verbatim: job.verbatim(),
    };
    let texts = job.runner.step(step, || job.runner.one(&task, url.to_owned()))?;
    job.warn(texts.warnings);
    Ok(texts.shards)
}
