//! `fold`: a sentence model with a saved eraser in it.

use unskew::v1::Fold;
use unskew_encoder::Folder;
use unskew_encoder::fold::{CARD, Folded};
use unskew_report::card::Card;
use unskew_store::output::Output;
use unskew_store::{Error, Location, Result, Runner, Store, quoted};

use super::files;
use super::job::Job;
use super::write::{read_eraser, stored_caveat};

/// The start of a card for an erased copy of a model.
pub fn card(store: &Store, folder: &Folder) -> Result<Card> {
    let original = folder.text(store, CARD)?.unwrap_or_default();
    Ok(match &folder.location {
        Location::Hub(name) => Card::of_hub_model(name, &original),
        other => Card::new(other.split().map_or("a model", |(_, name)| name), &original),
    })
}

pub fn run(job: &mut Job, asked: &Fold) -> Result<()> {
    let store = job.runner.store;
    let output = job.claim(true)?;
    let (eraser, _) = read_eraser(job, &asked.eraser)?;
    let folder = job.runner.step("read model", || Folder::locate(store, &asked.model))?;
    let folded = Folded::new(store, &folder, &eraser).map_err(|error| error.about(&folder.location))?;
    let origin = eraser.origin();
    if let Some(own) = &origin.model
        && own.fingerprint != folder.id(store)?.fingerprint
    {
        let problem = format!("the eraser was fitted on the vectors of {}, whose weights differ", quoted(&own.name));
        return Err(Error::input(problem)
            .about(&folder.location)
            .fix("give that model, or fit an eraser for this one"));
    }
    job.warn(stored_caveat(&eraser));
    job.warn(&folded.warnings);
    let card =
        card(store, &folder)?.unmeasured(&origin.method, eraser.space().rank(), &origin.classes, &origin.fingerprint);
    job.publish(output, folded.names(""), |output| write(job.runner, output, &folded, "", &card))
}

pub fn write(runner: &Runner, output: &Output, folded: &Folded, prefix: &str, card: &str) -> Result<()> {
    files::copy(runner, output, &folded.copies(prefix))?;
    folded.write(output, prefix, card)
}
