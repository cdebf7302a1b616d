//! Sentence models that a job changes: a worker makes the new files in scratch, and they are copied out with a card.

use serde::{Deserialize, Serialize};
use unskew_core::Eraser;
use unskew_core::exec::{Context, Task, register};
use unskew_core::message::examples;
use unskew_encoder::Folder;
use unskew_encoder::edited::{Edited, Place, TEST_SENTENCE};
use unskew_encoder::fold::fold;
use unskew_report::card::{Card, Check, DENSE_LOADERS, Holder};
use unskew_store::output::Output;
use unskew_store::{Location, Result, Runner, Store};

use super::files;
use super::job::Job;

const CARD: &str = "README.md";
/// A model whose vectors are less like its eraser's than this gets a warning.
const CLOSE_COSINE: f64 = 0.999;

#[derive(Serialize, Deserialize)]
struct FoldEraser(Eraser);

register!(FoldEraser);

impl Task for FoldEraser {
    const NAME: &'static str = "fold";
    type Input = Folder;
    type Output = Edited;

    fn run(&self, folder: &Folder, context: &dyn Context) -> Result<Edited> {
        fold(Store::of(context)?, folder, &self.0).map_err(|error| error.about(&folder.location))
    }
}

/// The step that puts an eraser in a model.
pub fn with_eraser(job: &Job, folder: &Folder, eraser: &Eraser) -> Result<Edited> {
    let step = format!("fold {}", eraser.origin().method);
    job.runner.step(&step, || job.runner.one(&FoldEraser(eraser.clone()), folder.clone()))
}

/// A changed model, ready to be written.
pub struct ModelCopy {
    /// Its folder in the output, with a slash. Empty if it is the whole output.
    prefix: String,
    folder: Folder,
}

impl ModelCopy {
    /// Gives the job the model's warnings. `describe` finishes its card.
    pub fn new(
        job: &mut Job,
        method: &str,
        prefix: String,
        edited: &Edited,
        describe: impl FnOnce(&Job, Card) -> String,
    ) -> Result<Self> {
        let mut folder = edited.folder.clone();
        job.warn(&edited.warnings);
        if !folder.left_out.is_empty() {
            job.warn([format!(
                "other forms of the model would be unchanged, and are left out: {}",
                examples(&folder.left_out)
            )]);
        }
        let holder = match &edited.place {
            Place::TokenTable => Holder::TokenTable,
            &Place::LastLayer { is_added, cosine } => {
                job.warn((cosine < CLOSE_COSINE).then(|| {
                    format!(
                        "the model of {method} erases exactly, but the cosine of its vectors to the eraser's own is as low as \
                         {cosine:.4}, so embed documents and queries the same way"
                    )
                }));
                if is_added { Holder::AddedLayer } else { Holder::LastLayer }
            }
            Place::Modules(reason) => {
                job.warn([format!(
                    "the model of {method} has its eraser in Dense modules, because {reason}. {DENSE_LOADERS}"
                )]);
                Holder::Modules
            }
        };
        let check = edited.tested.clone().map(|tested| Check {
            sentence: TEST_SENTENCE,
            vector: tested.vector,
            original_cosine: tested.original_cosine,
            pooling: tested.description.plain_pooling,
            normalizes: tested.description.normalizes,
            longest: tested.description.longest,
        });
        let store = job.runner.store;
        let original = folder.text(store, CARD)?.unwrap_or_default();
        let card = match &folder.location {
            Location::Hub(name) => Card::new(name, &original, holder, check).on_hub(),
            other => Card::new(other.split().map_or("a model", |(_, name)| name), &original, holder, check),
        };
        folder.set(CARD.to_owned(), store.put_scratch(describe(job, card).as_bytes())?);
        Ok(Self { prefix, folder })
    }

    pub fn names(&self) -> Vec<String> {
        self.folder.files.iter().map(|(name, _)| format!("{}{name}", self.prefix)).collect()
    }

    pub fn write(&self, runner: &Runner, output: &Output) -> Result<()> {
        let objects = self.folder.files.iter().map(|(_, object)| object.clone());
        files::copy(runner, output, &self.names().into_iter().zip(objects).collect::<Vec<_>>())
    }
}
