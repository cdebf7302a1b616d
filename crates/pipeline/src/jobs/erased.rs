//! What `debias` writes for each method: its eraser, the erased rows and, with a sentence model, a model.

use unskew_core::Eraser;
use unskew_encoder::fold::{Folded, is_foldable};
use unskew_store::Result;
use unskew_store::output::{FilePlan, Output};
use unskew_store::source::Source;

use super::job::Job;
use super::sentences::SentenceModel;
use super::{files, fold};

/// A model with one of the erasers in it.
struct ErasedModel {
    prefix: String,
    folded: Folded,
    card: String,
}

fn copies(job: &mut Job, source: &Source, model: &SentenceModel, erasers: &[Eraser]) -> Result<Vec<ErasedModel>> {
    let store = job.runner.store;
    let file = source.location.split().map_or("a table of texts", |(_, name)| name);
    let data = match job.report.encoder.as_ref() {
        Some(encoder) if encoder.built_in => "unskew's built-in sentences, in versions for he, she and they".to_owned(),
        Some(encoder) if encoder.swapped => format!("versions of those in {file}, with words swapped"),
        _ => file.to_owned(),
    };
    let mut copies = Vec::new();
    for (index, eraser) in erasers.iter().enumerate() {
        let method = &eraser.origin().method;
        if !is_foldable(eraser) {
            job.warn([format!("{method} is not affine, so no model can hold it, and none is written")]);
            continue;
        }
        let folded = Folded::new(store, &model.folder, eraser)?;
        job.warn(&folded.warnings);
        let card = fold::card(store, &model.folder)?.measured(&job.report, &job.report.spaces[index + 1], &data);
        copies.push(ErasedModel { prefix: format!("{method}/model/"), folded, card });
    }
    Ok(copies)
}

/// There is a plan for each eraser, and a space of the job's report.
pub fn publish(
    job: &mut Job,
    output: Output,
    source: &Source,
    model: Option<&SentenceModel>,
    erasers: &[Eraser],
    plans: &[FilePlan],
) -> Result<()> {
    let file_name = |eraser: &Eraser| format!("{}/eraser.safetensors", eraser.origin().method);
    let mut names = Vec::new();
    for (eraser, plan) in erasers.iter().zip(plans) {
        job.warn(&plan.warnings);
        job.report.outputs.extend([file_name(eraser), plan.name.clone()]);
        names.push(file_name(eraser));
        names.extend(plan.names());
    }
    let copies = model.map(|model| copies(job, source, model, erasers)).transpose()?.unwrap_or_default();
    for copy in &copies {
        job.report.outputs.push(copy.prefix.clone());
        names.extend(copy.folded.names(&copy.prefix));
    }
    job.publish_with_report(output, names, |output| {
        for (eraser, plan) in erasers.iter().zip(plans) {
            output.put(&file_name(eraser), &eraser.to_bytes()?)?;
            files::write(job.runner, output, source, eraser.space(), plan)?;
        }
        copies.iter().try_for_each(|copy| fold::write(job.runner, output, &copy.folded, &copy.prefix, &copy.card))
    })
}
