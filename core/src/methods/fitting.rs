//! What every method is given, and what it gives back.

use crate::exec::Entry;
use crate::labels::{Census, Labelled};
use crate::message::{Input, message};
use crate::words::Table;
use crate::{Eraser, Error, FitSummary, Method, Origin, Result, Space, Transform};

/// What a method is fitted with.
pub struct Fitting<'a> {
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
        self.attributes.first().ok_or_else(|| Error::input(message!["it needs ", Input::Labels]))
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
    /// The passes and tasks that it alone has.
    pub work: &'static [Entry],
}

impl Recipe {
    pub const fn named(name: &'static str) -> Self {
        Self {
            name,
            needs_labels: |_| true,
            takes: Takes::OneOfClasses,
            reads_dev: false,
            can_pool: |_| false,
            work: &[],
        }
    }
}

/// Of the train rows of all attributes.
fn fingerprint(attributes: &[Labelled]) -> String {
    let own: Vec<&str> = attributes.iter().map(|labelled| labelled.census.fingerprint.as_str()).collect();
    match own[..] {
        [only] => only.to_owned(),
        _ => format!("{:032x}", xxhash_rust::xxh3::xxh3_128(own.concat().as_bytes())),
    }
}

#[derive(Clone)]
pub(crate) struct Fitted {
    pub space: Space,
    pub summary: FitSummary,
    /// Whether the labels are part of its origin, if there are any.
    pub records_labels: bool,
    /// See [`Origin::caveat`].
    pub caveat: Option<String>,
}

impl Fitted {
    pub fn new(space: impl Into<Space>) -> Self {
        let summary = FitSummary { by_group: true, ..FitSummary::default() };
        Self { space: space.into(), summary, records_labels: true, caveat: None }
    }

    pub fn remark(mut self, remark: impl Into<String>) -> Self {
        self.summary.remarks.push(remark.into());
        self
    }

    pub(super) fn finish(mut self, method: &Method, fitting: &Fitting) -> Result<Eraser> {
        for transform in &mut self.space.transforms {
            if let Transform::Affine(eraser) = transform {
                // As reading its file would, so that the stored eraser gives the same bytes.
                *eraser = eraser.clone().without_noise();
            }
            transform.check()?;
        }
        self.summary.reads_labels = method.needs_labels();
        self.space.transforms.extend(fitting.normalize.then_some(Transform::UnitLength));
        let census = fitting.attributes.first().filter(|_| self.records_labels).map(|labelled| &labelled.census);
        let origin = Origin {
            method: method.name().to_owned(),
            fingerprint: if census.is_some() {
                fingerprint(fitting.attributes)
            } else {
                fitting.table.fingerprint.clone()
            },
            classes: census.map(|census| census.classes.clone()).unwrap_or_default(),
            rounds: self.summary.rounds.len() as u32,
            seed: fitting.seed,
            caveat: self.caveat,
            is_before_unit_length: false,
        };
        Ok(Eraser { space: self.space, dim: fitting.dim(), origin, summary: self.summary })
    }
}
