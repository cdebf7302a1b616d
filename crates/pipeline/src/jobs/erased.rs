//! What `debias` writes for each method: the erased rows, its eraser and, with a sentence model, a model.

use unskew_core::{Eraser, Space};
use unskew_encoder::fold::is_foldable;
use unskew_encoder::tie::Tied;
use unskew_store::Result;
use unskew_store::output::{FilePlan, Output};
use unskew_store::source::Source;

use super::job::Job;
use super::models::{self, ModelCopy};
use super::sentences::Embedder;
use super::{files, tie};

/// The files of a `debias` job, beside its report.
#[derive(Default)]
pub struct Outputs<'a> {
    erasers: Vec<(String, Eraser)>,
    tables: Vec<(&'a Source, Space, FilePlan)>,
    models: Vec<ModelCopy>,
}

impl<'a> Outputs<'a> {
    fn add_table(&mut self, job: &mut Job, source: &'a Source, space: Space, plan: FilePlan) {
        job.warn(&plan.warnings);
        job.report.outputs.push(plan.name.clone());
        self.tables.push((source, space, plan));
    }

    pub fn add_eraser(
        &mut self,
        job: &mut Job,
        eraser: &Eraser,
        source: &'a Source,
        plan: FilePlan,
        model: Option<&Embedder>,
    ) -> Result<()> {
        let method = &eraser.origin().method;
        let name = format!("{method}/eraser.safetensors");
        job.report.outputs.push(name.clone());
        self.erasers.push((name, model.iter().fold(eraser.clone(), |eraser, model| eraser.for_model(model.id()))));
        self.add_table(job, source, eraser.space().clone(), plan);
        match model {
            Some(Embedder::Local(model)) if is_foldable(eraser) => {
                let (edited, prefix) = (models::with_eraser(job, &model.folder, eraser)?, format!("{method}/model/"));
                job.report.outputs.push(prefix.clone());
                self.models.push(ModelCopy::new(job, method, prefix, &edited, |job, card| {
                    card.of_report(&job.report, method)
                })?);
            }
            Some(Embedder::Remote { .. }) => job.warn([format!(
                "the endpoint still gives unerased vectors, so erase each one, of queries too: `unskew apply \
                 {method}/eraser.safetensors SOURCE DEST` for a table, or `unskew.Eraser.load(FILE).apply(vectors)` in Python"
            )]),
            Some(_) => job.warn([format!("{method} is not affine, so no model can hold it, and none is written")]),
            None => {}
        }
        Ok(())
    }

    /// `source` has the vectors of the tied model.
    pub fn add_tied(&mut self, job: &mut Job, tied: &Tied, source: &'a Source, plan: FilePlan) -> Result<()> {
        self.add_table(job, source, Space::default(), plan);
        self.models.push(tie::copy(job, tied)?);
        Ok(())
    }

    pub fn publish(self, job: &Job, output: Output) -> Result<()> {
        let mut names: Vec<String> = self.erasers.iter().map(|(name, _)| name.clone()).collect();
        names.extend(self.tables.iter().flat_map(|(.., plan)| plan.names()));
        names.extend(self.models.iter().flat_map(ModelCopy::names));
        job.publish_with_report(output, names, |output| {
            for (name, eraser) in &self.erasers {
                output.put(name, &eraser.to_bytes()?)?;
            }
            for (source, space, plan) in &self.tables {
                files::write(job.runner, output, source, space, plan)?;
            }
            self.models.iter().try_for_each(|model| model.write(job.runner, output))
        })
    }
}
