//! `fold`: a sentence model with a saved eraser in it.

use unskew::v1::Fold;
use unskew_encoder::Folder;
use unskew_store::Result;

use super::job::Job;
use super::models::{self, ModelCopy};
use super::write::{check_model, read_eraser, stored_caveat};

pub fn run(job: &mut Job, asked: &Fold) -> Result<()> {
    let store = job.runner.store;
    let output = job.claim(true)?;
    let (eraser, _) = read_eraser(job, "read eraser", &asked.eraser)?;
    let folder = job.runner.step("read model", || Folder::locate(store, &asked.model))?;
    let origin = eraser.origin();
    check_model(&eraser, &folder.id(store)?).map_err(|error| error.about(&folder.location))?;
    job.warn(stored_caveat(&eraser));
    let edited = models::with_eraser(job, &folder, &eraser)?;
    let copy = ModelCopy::new(job, &origin.method, String::new(), &edited, |_, card| {
        card.of_saved_eraser(&origin.method, eraser.space().rank(), &origin.classes, &origin.fingerprint)
    })?;
    job.publish(output, copy.names(), |output| copy.write(job.runner, output))
}
