//! Rewriting rows, and the two jobs that do only that: `apply` and `convert`.

use serde::{Deserialize, Serialize};
use unskew::v1::{Apply, Convert};
use unskew_store::output::{Encoder, Output, Part, Plan, Target};
use unskew_store::source::{Source, fetch};
use unskew_store::{Error, Location, Result, Rows};

use super::{Job, read};
use crate::eraser_file;
use crate::exec::{Context, Pass, Runner};
use crate::findings::Findings;
use crate::space::Space;

#[derive(Serialize, Deserialize)]
pub struct Encode {
    space: Space,
    encoder: Encoder,
}

impl Pass for Encode {
    const NAME: &'static str = "rewrite";
    type Partial = Part;

    fn map(&self, rows: &Rows, context: &Context) -> Result<Part> {
        self.encoder.encode(context.store, &self.space.exactly(rows))
    }
}

/// Writes a source, in one space, as the files of a plan.
pub fn space(runner: &Runner, output: &Output, source: &Source, space: &Space, plan: &Plan) -> Result<()> {
    plan.write(output, &|encoder, take| {
        let space = if encoder.has_vectors() { space.clone() } else { Space::default() };
        runner
            .stream(&source.content.dataset, Encode { space, encoder: encoder.clone() }, take)
            .map_err(|error| error.about(&source.location))
    })
}

/// A claim on a DEST, and the format that its name asks for.
pub struct Destination<'a> {
    output: Output<'a>,
    target: Target,
    name: String,
}

impl<'a> Destination<'a> {
    pub fn claim(job: &mut Job<'a>, dest: &str) -> Result<Self> {
        let (target, location) = (Target::from_name(dest)?, Location::parse(dest)?);
        let name =
            location.split().filter(|_| !target.is_folder()).map(|(_, name)| name.to_owned()).unwrap_or_default();
        Ok(Self { output: job.claim(target.is_folder())?, target, name })
    }

    pub fn write(mut self, job: &mut Job, source: &Source, written: &Space) -> Result<()> {
        self.output.protect(&source.location)?;
        source.vocab.iter().try_for_each(|vocab| self.output.protect(vocab))?;
        let plan = Plan::new(source, &self.name, &self.target)?.sharing_vocab(source, self.output.folder());
        plan.warnings.iter().for_each(|warning| job.report.warn(warning));
        job.report.outputs = if self.target.is_folder() { Vec::new() } else { plan.names() };
        job.publish(self.output, plan.names(), |runner, output, _| space(runner, output, source, written, &plan))
    }
}

pub fn convert(job: &mut Job, asked: &Convert) -> Result<()> {
    let destination = Destination::claim(job, &asked.dest)?;
    let source = read::source(job, asked.source.as_ref(), None)?;
    destination.write(job, &source, &Space::default())
}

pub fn apply(job: &mut Job, asked: &Apply) -> Result<()> {
    let destination = Destination::claim(job, &asked.dest)?;
    let (eraser, normalize, name) = job.step("read eraser", |runner, report| {
        let object = fetch(runner.store, &asked.eraser)?;
        let (eraser, metadata) =
            eraser_file::decode(&runner.store.read_all(&object)?).map_err(|error| error.about(object.name()))?;
        metadata.note.into_iter().for_each(|note| report.warn(note));
        Ok((eraser, metadata.normalize, object.name()))
    })?;
    let source = read::source(job, asked.source.as_ref(), None)?;
    let dim = source.content.dataset.dim();
    if eraser.dim() != dim {
        let problem = format!("the eraser is for vectors of {} dimensions, and the source's have {dim}", eraser.dim());
        return Err(Error::input(problem).about(name).fix("use one that was fitted on the same model's vectors"));
    }
    destination.write(job, &source, &Space { normalize, ..eraser.into() })
}
