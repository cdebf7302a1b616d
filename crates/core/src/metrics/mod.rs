//! The metrics. To add one, write a module with a `METRIC`, and give it a line in [`METRICS`].

pub mod analogy;
pub mod association;
mod change;
mod clustering;
pub(crate) mod confounding;
mod control;
mod evaluation;
pub mod fairness;
pub mod leakage;
pub mod neighbours;
mod plane;
mod probes;
pub mod queries;
mod ranking;
pub mod search;
pub mod similarity;
mod subject;
pub mod swap_test;
mod tradeoff;
pub mod versions;
pub mod weat;

use std::borrow::Cow;

pub use self::evaluation::{Evaluation, Judgements};
#[doc(hidden)]
pub use self::subject::OtherColumns;
pub use self::subject::Subject;
use crate::{Findings, Result, findings::FigureId};

/// Every metric, in the order of a report.
pub const METRICS: &[Metric] = &[
    leakage::METRIC,
    clustering::METRIC,
    change::METRIC,
    weat::METRIC,
    association::METRIC,
    similarity::METRIC,
    analogy::METRIC,
    neighbours::METRIC,
    versions::METRIC,
    swap_test::METRIC,
    search::METRIC,
    queries::METRIC,
    fairness::METRIC,
    confounding::METRIC,
    tradeoff::METRIC,
    control::METRIC,
];

/// Figures that a user asks for by one name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Family {
    /// The first part of its figures' ids.
    pub name: &'static str,
    /// Whether it needs labelled rows, or can use them.
    pub reads_labels: bool,
}

impl Family {
    /// Every family.
    pub fn all() -> impl Iterator<Item = Self> {
        METRICS.iter().flat_map(|metric| metric.families).copied()
    }

    /// The family of this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|family| family.name.eq_ignore_ascii_case(name.trim()))
    }

    /// The id of one of its figures.
    pub const fn id(self, name: &'static str) -> FigureId {
        FigureId { family: Cow::Borrowed(self.name), set: None, name: Cow::Borrowed(name) }
    }

    /// The id of one of its figures on one set.
    pub fn id_in(self, set: &str, name: &'static str) -> FigureId {
        FigureId { set: Some(set.to_owned()), ..self.id(name) }
    }

    /// What one of its sets is called in notes.
    pub fn set_name(self, set: &str) -> String {
        format!("{}/{set}", self.name)
    }
}

impl Evaluation {
    /// Whether anything that was asked for reads association tests.
    pub fn reads_weats(&self) -> bool {
        self.wants(weat::FAMILY) || self.wants(association::FAMILY) || self.random_control_runs > 0
    }
}

/// Families that share their work, and so are measured together.
pub struct Metric {
    families: &'static [Family],
    measure: fn(&Subject) -> Result<Findings>,
}

impl Metric {
    /// What to call it while it runs.
    pub(crate) fn step_name(&self) -> String {
        self.families.first().map_or_else(|| control::NAME.to_owned(), |first| format!("measure {}", first.name))
    }

    /// Whether any of it was asked for. The random control has no family, and is asked for by its number of runs.
    pub(crate) fn is_wanted(&self, evaluation: &Evaluation) -> bool {
        match self.families {
            [] => evaluation.random_control_runs > 0,
            families => families.iter().any(|&family| evaluation.wants(family)),
        }
    }

    /// Whether it says anything of rows that a changed model embedded. The others are about erasers or the labels.
    pub(crate) fn suits_reembedded_rows(&self) -> bool {
        let others = [change::METRIC, confounding::METRIC, tradeoff::METRIC, control::METRIC];
        others.iter().all(|other| other.families != self.families)
    }

    /// What it finds in each of the subject's spaces.
    pub fn measure(&self, subject: &Subject) -> Result<Findings> {
        (self.measure)(subject)
    }
}
