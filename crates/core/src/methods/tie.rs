//! `tie` edits a sentence model's token table. No map of the original vectors equals that, so there is nothing to fit:
//! a job that has the model embeds the rows again, and gives them to the [`crate::Study`].

use super::{Fitted, Fitting, Recipe};
use crate::message::{argument, message};
use crate::{Error, Result};

pub(super) const RECIPE: Recipe = Recipe { needs_labels: |_| false, contrasts_all_rows: false, ..Recipe::named("tie") };

pub(super) fn fit(_: &Fitting) -> Result<Fitted> {
    Err(Error::input(message!["it edits a model's token table, so it needs a job with ", argument("model")]))
}
