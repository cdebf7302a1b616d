//! What every method is given, and what it gives back.

use serde::{Deserialize, Serialize};

use super::{Method, Setting};
use crate::findings::Notes;
use crate::labels::{Census, Labelled, fingerprint};
use crate::message::{argument, message};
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
    /// Whether figures about the fit are worth their cost.
    pub with_diagnostics: bool,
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
    /// See [`Origin::caveat`].
    pub caveat: Option<String>,
}

impl Fitted {
    pub fn new(space: impl Into<Space>) -> Self {
        let properties = Properties { by_group: true, ..Properties::default() };
        Self { space: space.into(), summary: FitSummary::default(), properties, records_labels: true, caveat: None }
    }

    pub fn remark(mut self, remark: impl Into<String>) -> Self {
        self.summary.remarks.push(remark.into());
        self
    }

    pub(super) fn finish(mut self, method: &Method, fitting: &Fitting) -> Result<Fit> {
        for transform in &mut self.space.transforms {
            if let Transform::Affine(eraser) = transform {
                // As reading its file would, so that the stored eraser gives the same bytes.
                *eraser = eraser.clone().without_noise();
            }
            transform.check()?;
        }
        self.properties.reads_labels = method.needs_labels();
        self.space.transforms.extend(fitting.normalize.then_some(Transform::UnitLength));
        let (fingerprint, classes) = match fitting.attributes.first() {
            Some(first) if self.records_labels => (fingerprint(fitting.attributes), first.census.classes.clone()),
            _ => (fitting.table.fingerprint.clone(), Vec::new()),
        };
        let origin = Origin {
            method: method.name().to_owned(),
            fingerprint,
            classes,
            rounds: self.summary.rounds.len() as u32,
            seed: fitting.seed,
            caveat: self.caveat,
            is_before_unit_length: false,
            properties: self.properties,
        };
        Ok(Fit { eraser: Eraser { space: self.space, dim: fitting.dim(), origin }, summary: self.summary })
    }
}
