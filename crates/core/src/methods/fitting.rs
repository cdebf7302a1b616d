//! What every method is given, and what it gives back.

use serde::{Deserialize, Serialize};

use super::{Method, Setting};
use crate::findings::Notes;
use crate::labels::{Census, Labelled, fingerprint};
use crate::message::{argument, message};
use crate::passes::Scales;
use crate::words::Table;
use crate::{Eraser, Error, Origin, Properties, Result, Space, Transform};

/// What a method is fitted with.
pub(crate) struct Fitting<'a> {
    /// Every row.
    pub table: &'a Table<'a>,
    /// The labelled rows of each attribute.
    pub attributes: &'a [Labelled<'a>],
    /// Seeds every random choice.
    pub seed: u64,
    /// Whether the eraser ends by scaling rows to length 1.
    pub normalize: bool,
    /// Whether the rows have length 1. The eraser then has no bias, so that it erases them at any length.
    pub has_unit_rows: bool,
    /// Whether figures about the fit are worth their cost.
    pub with_diagnostics: bool,
    /// Whether the attributes' rows are those of a task's values, shifted onto one mean.
    pub is_task_pooled: bool,
}

impl<'a> Fitting<'a> {
    /// The rows of the first attribute.
    pub(super) fn labelled(&self) -> Result<&'a Labelled<'a>> {
        self.attributes.first().ok_or_else(|| Error::input(message!["it needs ", argument("labels")]))
    }

    /// The rows of every attribute, of which there is one at least.
    pub(super) fn some_attributes(&self) -> Result<&'a [Labelled<'a>]> {
        self.labelled().map(|_| self.attributes)
    }

    pub(super) fn dim(&self) -> usize {
        self.table.rows.dim()
    }
}

/// The attributes that a method can erase.
#[derive(PartialEq)]
pub(crate) enum Takes {
    OneOfClasses,
    /// Any, if one has classes.
    SomeClasses,
    Any,
}

/// What is known of a method before it is fitted.
pub(crate) struct Recipe {
    pub name: &'static str,
    pub needs_labels: fn(&Method) -> bool,
    pub takes: Takes,
    pub reads_dev: bool,
    /// See [`Properties::contrasts_all_rows`].
    pub contrasts_all_rows: bool,
    /// Whether it pools an attribute's groups when they are too many to contrast one by one.
    pub can_pool: fn(&Census) -> bool,
    /// One for each of its numeric fields.
    pub settings: &'static [Setting],
}

impl Recipe {
    pub const fn named(name: &'static str) -> Self {
        Self {
            name,
            needs_labels: |_| true,
            takes: Takes::OneOfClasses,
            reads_dev: false,
            contrasts_all_rows: true,
            can_pool: |_| false,
            settings: &[],
        }
    }
}

/// An eraser, and how its fit went.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fit {
    /// The result.
    pub eraser: Eraser,
    /// What was noticed on the way.
    pub summary: FitSummary,
}

/// What was learnt while fitting.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct FitSummary {
    /// INLP's rounds.
    pub rounds: Vec<Round>,
    /// How central each class's median and mean are.
    pub depths: Vec<Depth>,
    /// Anything else to know about the eraser.
    pub remarks: Vec<String>,
    /// Warnings, and the words that were not found.
    pub notes: Notes,
}

/// The state after one INLP round.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Round {
    /// Directions removed so far.
    pub rank: u32,
    /// The test accuracy of a linear probe fitted on the train rows, if diagnostics were asked for.
    pub accuracy: Option<f64>,
}

/// Upper bounds on Tukey depth in one class.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Depth {
    /// The class, after its group if there are groups.
    pub class: String,
    /// The depth of its median.
    pub median: f64,
    /// The depth of its mean.
    pub mean: f64,
}

/// What a method returns, before it is checked.
#[derive(Clone)]
pub(crate) struct Fitted {
    pub space: Space,
    pub summary: FitSummary,
    pub properties: Properties,
    /// Whether the labels are part of its origin, if there are any.
    pub records_labels: bool,
    /// The dead columns to set to zero.
    pub zeroed: Vec<usize>,
}

impl Fitted {
    pub fn new(space: impl Into<Space>, scales: &Scales) -> Self {
        let properties = Properties { by_group: true, ..Properties::default() };
        let zeroed = scales.zeroed.clone();
        Self { space: space.into(), summary: FitSummary::default(), properties, records_labels: true, zeroed }
    }

    pub fn remark(mut self, remark: impl Into<String>) -> Self {
        self.summary.remarks.push(remark.into());
        self
    }

    pub(super) fn finish(mut self, method: &Method, fitting: &Fitting) -> Result<Fit> {
        self.space.transforms.iter().try_for_each(Transform::check)?;
        if !self.zeroed.is_empty() {
            let count = self.zeroed.len();
            self.summary.remarks.push(format!("it sets to zero {count} dead column(s), which vary by next to nothing"));
            self.space.transforms.insert(1, Transform::Zero(self.zeroed));
        }
        self.properties.reads_labels = method.needs_labels();
        self.properties.contrasts_all_rows = method.recipe().contrasts_all_rows;
        self.space.transforms.extend(fitting.normalize.then_some(Transform::UnitLength));
        let mut origin = Origin {
            method: method.name().to_owned(),
            fingerprint: fitting.table.fingerprint.clone(),
            rounds: self.summary.rounds.len() as u32,
            seed: fitting.seed,
            properties: self.properties,
            ..Origin::default()
        };
        if let Some(Labelled { census, .. }) = fitting.attributes.first().filter(|_| self.records_labels) {
            let names = fitting.attributes.iter().map(|labelled| labelled.census.attribute.name.clone());
            origin.attributes = names.filter(|name| !name.is_empty()).collect();
            origin.fingerprint = fingerprint(fitting.attributes);
            origin.classes = census.classes.clone();
            origin.within_task = census.within_task.then(|| census.task_name.clone());
        }
        Ok(Fit { eraser: Eraser { space: self.space, dim: fitting.dim(), origin }, summary: self.summary })
    }
}
