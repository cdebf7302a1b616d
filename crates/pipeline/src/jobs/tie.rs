//! The method `tie` in a `debias` job.

use serde::{Deserialize, Serialize};
use unskew::v1::{EraserSummary, Space};
use unskew_core::Method;
use unskew_core::exec::{Context, Task, register};
use unskew_core::message::{Message, argument, examples, message};
use unskew_encoder::Folder;
use unskew_encoder::tie::{Tie, Tied};
use unskew_store::output::Output;
use unskew_store::{Error, Result, Store};

use super::job::Job;
use super::models::ModelCopy;
use super::sentences::read_swaps;
use crate::gates;
use crate::spec::{DebiasSpec, ModelSpec};

pub const NAME: &str = "tie";
const MODEL: &str = "tie/model/";

#[derive(Serialize, Deserialize)]
struct TieTokens(Tie);

register!(TieTokens);

impl Task for TieTokens {
    const NAME: &'static str = "tie";
    type Input = Folder;
    type Output = Option<Tied>;

    fn run(&self, folder: &Folder, context: &dyn Context) -> Result<Option<Tied>> {
        self.0.apply(Store::of(context)?, folder).map_err(|error| error.about(&folder.location))
    }
}

fn nothing_to_tie(folder: &Folder) -> Error {
    Error::input("tie has nothing to do: no two of the swapped words are single tokens of this model")
        .about(&folder.location)
        .fix(message!["give words of its language with ", argument("swap"), ", or use another method"])
}

/// The step that edits the token table, if the job has that method. By default, one that it cannot serve goes without.
pub fn apply(job: &mut Job, asked: &DebiasSpec, spec: &ModelSpec, folder: &Folder) -> Result<Option<Tied>> {
    if !asked.methods.contains(&Method::Tie) {
        return Ok(None);
    }
    let tied = job.runner.step(NAME, || {
        let swaps = read_swaps(job.runner.store, &spec.swap)?.of_sought_classes();
        let tie = Tie { swaps, with_names: spec.swap.is_gender(), unit_length: asked.normalize == Some(true) };
        job.runner.one(&TieTokens(tie), folder.clone())
    })?;
    if tied.is_none() && !asked.has_default_methods {
        return Err(nothing_to_tie(folder));
    }
    job.warn(
        tied.is_none().then_some("tie is left out, since no two of the swapped words are single tokens of this model"),
    );
    Ok(tied)
}

/// What was done, in place of an eraser's summary.
pub fn summary(tied: &Tied) -> EraserSummary {
    let mut notes = vec![format!("{} sets of tokens now share a row each, {} tokens in all", tied.sets, tied.tokens)];
    notes.push(match tied.names {
        0 => "first names are as they were".to_owned(),
        names => {
            format!("the direction between men's and women's first names, from {names} of them, is gone from every row")
        }
    });
    if !tied.untied.is_empty() {
        let (count, some) = (tied.untied.len(), examples(&tied.untied));
        notes.push(format!(
            "{count} set(s) of words are not single tokens, so the model still tells them apart: {some}"
        ));
    }
    EraserSummary {
        notes,
        edits_tokens: true,
        untied: tied.untied.iter().take(1000).cloned().collect(),
        ..EraserSummary::default()
    }
}

/// The model to write. The report's last space is its own.
pub fn copy(job: &mut Job, tied: &Tied) -> Result<ModelCopy> {
    job.report.outputs.push(MODEL.to_owned());
    ModelCopy::new(job, NAME, MODEL.to_owned(), &tied.model, |job, card| {
        card.with_tied_words(&tied.example).of_report(&job.report, NAME)
    })
}

/// The whole job, where the model cannot be run or there are no texts to run it on. `reason` says which.
pub fn unmeasured(
    job: &mut Job,
    asked: &DebiasSpec,
    spec: &ModelSpec,
    output: Output,
    folder: &Folder,
    reason: Message,
) -> Result<()> {
    let tied = apply(job, asked, spec, folder)?.ok_or_else(|| nothing_to_tie(folder))?;
    let others = if asked.methods.len() > 1 { ", and only tie was applied" } else { "" };
    job.warn([message![format!("the job measured nothing{others}: "), reason]]);
    let space = |name: &str, eraser| Space { name: name.to_owned(), eraser, ..Space::default() };
    job.report.spaces = vec![space("original", None), space(NAME, Some(summary(&tied)))];
    job.report.provenance.get_or_insert_default().source_url = folder.location.to_string();
    gates::judge(&mut job.report, &asked.gates, None)?;
    let copy = copy(job, &tied)?;
    job.publish_with_report(output, copy.names(), |output| copy.write(job.runner, output))
}
