//! The two jobs that only rewrite rows: `apply` and `convert`.

use unskew::v1::{Apply, Convert};
use unskew_core::{Eraser, ModelId, RowKind, Space};
use unskew_store::output::{FilePlan, Output, Target};
use unskew_store::source::{Source, fetch};
use unskew_store::{Error, Location, Result, Runner, quoted};

use super::job::Job;
use super::{files, read};
use crate::spec::Reading;

/// A claim on a DEST, and the format that its name asks for.
pub struct Destination<'a> {
    output: Output<'a>,
    target: Target,
    name: String,
}

impl<'a> Destination<'a> {
    pub fn claim(job: &Job<'a>, dest: &str) -> Result<Self> {
        let target = Target::from_name(dest)?.verbatim(job.verbatim());
        let location = Location::parse(dest)?;
        let name = if target.is_folder() { "" } else { location.split().map_or("", |(_, name)| name) }.to_owned();
        Ok(Self { output: job.claim(target.is_folder())?, target, name })
    }

    pub fn write(mut self, job: &mut Job, source: &Source, written: &Space) -> Result<()> {
        for input in [&source.location].into_iter().chain(&source.vocab) {
            self.output.protect(input)?;
        }
        let plan = FilePlan::new(source, &self.name, &self.target)?.sharing_vocab(source, self.output.folder());
        job.warn(&plan.warnings);
        job.report.outputs = if self.target.is_folder() { Vec::new() } else { plan.names() };
        job.publish(self.output, plan.names(), |output| files::write(job.runner, output, source, written, &plan))
    }
}

pub fn convert(job: &mut Job, asked: &Convert) -> Result<()> {
    let destination = Destination::claim(job, &asked.dest)?;
    let source = read::source(job, &Reading::new(asked.source.as_ref()), Vec::new())?.source;
    destination.write(job, &source, &Space::default())
}

/// The step that reads a saved eraser, and its file's name.
pub fn read_eraser(job: &Job, step: &str, url: &str) -> Result<(Eraser, String)> {
    let store = job.runner.store;
    job.runner.step(step, || {
        let object = fetch(store, url)?;
        let eraser = Eraser::from_bytes(&store.read_all(&object)?).map_err(|error| error.about(object.name()))?;
        Ok((eraser, object.name()))
    })
}

/// What an earlier release warned of. An eraser from before Normalize is refused where its warning would hold.
pub fn stored_caveat(eraser: &Eraser) -> Option<&String> {
    eraser.origin().caveat.as_ref().filter(|_| !eraser.origin().is_before_unit_length)
}

/// Fails if an eraser records that it was fitted on the vectors of another model. An endpoint's weights are not known.
pub fn check_model(eraser: &Eraser, model: &ModelId) -> Result<()> {
    let is_known = |model: &ModelId| !model.fingerprint.is_empty();
    match &eraser.origin().model {
        Some(own) if is_known(own) && is_known(model) && own.fingerprint != model.fingerprint => {
            let problem =
                format!("the eraser was fitted on the vectors of {}, whose weights differ", quoted(&own.name));
            Err(Error::input(problem).fix("give that model, or fit an eraser for this one"))
        }
        _ => Ok(()),
    }
}

/// Fails unless an eraser suits a source's rows. If that takes a look at them, it is the step of this name.
pub fn check_rows(job: &Job, step: &str, (eraser, name): &(Eraser, String), source: &Source) -> Result<()> {
    eraser.check_dim(source.content.dataset.dim()).map_err(|error| error.about(name))?;
    if eraser.can_refuse_rows() {
        let values = job.runner.step(step, || first_vectors(job.runner, source))?;
        eraser.check_rows(&values).map_err(|error| error.about(name))?;
    }
    Ok(())
}

pub fn apply(job: &mut Job, asked: &Apply) -> Result<()> {
    let destination = Destination::claim(job, &asked.dest)?;
    let saved = read_eraser(job, "read eraser", &asked.eraser)?;
    job.warn(stored_caveat(&saved.0));
    let read = read::source(job, &Reading::new(asked.source.as_ref()), Vec::new())?;
    read.check_other_vectors(job)?;
    let source = read.source;
    check_rows(job, "check rows", &saved, &source)?;
    destination.write(job, &source, saved.0.space())
}

/// Of the first rows that an eraser rewrites.
fn first_vectors(runner: &Runner, source: &Source) -> Result<Vec<f32>> {
    let rows = runner.table(source)?.rows;
    let first = unskew_core::passes::fetch(&rows, 0..rows.rows().min(Eraser::CHECKED_ROWS as u64), true)?;
    Ok(first.into_values().filter(|row| row.kind != RowKind::Frozen).flat_map(|row| row.vector).collect())
}
