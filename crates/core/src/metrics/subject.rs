//! What is measured.

use std::collections::{BTreeMap, BTreeSet};

use super::{Evaluation, Family};
use crate::exec::{Dataset, Driver};
use crate::labels::{Label, Labelled, Split};
use crate::message::{Message, message};
use crate::passes::Sample;
use crate::words::{Axis, Lexicon, Table};
use crate::{Eraser, Findings, Method, Precision, Result, Space, Transform};

/// The columns of a source beside its vectors and labels.
pub trait OtherColumns {
    /// Each column's name, and a hash of its value in each of these rows, which are sorted. A missing value has none.
    fn values(&self, rows: &[u64]) -> Result<Vec<(String, Vec<Option<u64>>)>>;
}

/// A source, its labels, and the erasers to compare. Its spaces are the original and then each eraser's.
pub struct Subject<'a> {
    /// Every row.
    pub table: &'a Table<'a>,
    /// The rows that judged queries search, if not those.
    pub collection: Option<&'a Dataset<'a>>,
    /// The labelled rows of each attribute.
    pub attributes: &'a [Labelled<'a>],
    /// The axis, if there is one.
    pub axis: Option<&'a Axis>,
    /// Has looked up [`Evaluation::words`].
    pub lexicon: &'a Lexicon,
    /// The source's other columns, if it has any.
    pub columns: Option<&'a dyn OtherColumns>,
    /// Whether every row has length 1, and should keep it.
    pub has_unit_rows: bool,
    /// One for each space after the original.
    pub erasers: &'a [Eraser],
    /// What to measure.
    pub evaluation: &'a Evaluation,
    /// The type that erased rows are written in.
    pub precision: Precision,
    /// Seeds every random choice.
    pub seed: u64,
    /// Set if these are the rows of another subject as a changed model embeds them. There is then no eraser.
    pub original: Option<&'a Subject<'a>>,
}

impl<'a> Subject<'a> {
    /// Nothing yet, for each space.
    pub fn findings(&self) -> Findings {
        let mut names = vec![if self.original.is_some() { Method::Tie.name() } else { "original" }.to_owned()];
        for method in self.erasers.iter().map(|eraser| &eraser.origin.method) {
            // Saved erasers can be of one method.
            let name = [method.clone()]
                .into_iter()
                .chain((2..).map(|number| format!("{method}-{number}")))
                .find(|name| !names.contains(name));
            names.extend(name);
        }
        Findings::of_spaces(names)
    }

    pub(super) fn spaces(&self) -> Vec<Space> {
        [Space::default()].into_iter().chain(self.erasers.iter().map(|eraser| eraser.space.clone())).collect()
    }

    /// The spaces, each erased one rounded as it is written.
    pub(super) fn written_spaces(&self) -> Vec<Space> {
        self.spaces().into_iter().map(|space| self.as_written(space)).collect()
    }

    pub(super) fn as_written(&self, space: Space) -> Space {
        let is_exact = space.is_original() || self.precision == Precision::Full;
        if is_exact { space } else { space.then(Transform::Round(self.precision)) }
    }

    pub(super) fn driver(&self) -> &'a Driver<'a> {
        &self.table.rows.driver
    }

    pub(super) fn rows(&self) -> &'a Dataset<'a> {
        &self.table.rows
    }

    /// The rows of the first attribute, if it has classes.
    pub(super) fn labelled(&self) -> Option<&'a Labelled<'a>> {
        self.attributes.first().filter(|labelled| !labelled.census.is_number())
    }

    /// The labelled rows if there are some to test on, or else why not.
    pub(super) fn testable(&self) -> Result<&'a Labelled<'a>, Message> {
        match self.labelled() {
            Some(labelled) if labelled.has(Split::Test) => Ok(labelled),
            Some(_) => Err("the test split is empty".into()),
            None if self.attributes.is_empty() => Err("there are no labels".into()),
            None => Err("it needs classes".into()),
        }
    }

    /// The labels of those of some rows that have one.
    pub(super) fn labels_of(&self, rows: impl Iterator<Item = u64>) -> Result<BTreeMap<u64, Label>> {
        let Some(labelled) = self.labelled() else { return Ok(BTreeMap::new()) };
        let rows: BTreeSet<u64> = rows.collect();
        let mut labels = BTreeMap::new();
        for split in Split::ALL.into_iter().filter(|&split| labelled.has(split)) {
            let found = labelled.rows(split).run(Sample::Among(rows.clone()))?;
            labels.extend(found.into_iter().map(|sampled| (sampled.row.number, sampled.label)));
        }
        Ok(labels)
    }

    /// Why a family of word sets has none.
    pub(super) fn lacks(&self, input: Message) -> Message {
        if self.table.has_words() { message!["it needs ", input] } else { "the rows are not words".into() }
    }

    /// Findings that say only why a family is skipped.
    pub(super) fn skipping(&self, family: Family, reason: impl Into<Message>) -> Findings {
        let mut findings = self.findings();
        findings.notes.skip(family.name, reason);
        findings
    }
}
