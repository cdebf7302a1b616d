//! Which rows carry which class, gathered once into train, dev and test datasets of their own.

mod blocks;
mod census;
mod encoder;
mod names;
mod number;
mod overlaps;
mod splitter;
mod tally;
mod typing;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use self::blocks::{Blocks, SplitBlock, block_rows, split_blocks};
pub use self::census::{Census, Counts};
pub(crate) use self::names::whole_number;
pub use self::names::{Names, folded};
pub use self::number::Spread;
pub use self::overlaps::{Overlaps, RowHashes};
pub use self::splitter::{BlockLabels, MOST_ATTRIBUTES, SplitSettings, SplitState, Splitter};
pub use self::typing::Classes;
use crate::exec::{Dataset, GroupOffsets};
use crate::message::quoted;
pub use crate::shard::{Cell, Label, NO_TASK, NO_UNIT};
use crate::{Error, Result};

/// Something to erase.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Attribute {
    /// What the user calls it, such as `gender`. It may be empty.
    pub name: String,
    /// What its values are.
    pub kind: AttributeKind,
}

/// What an attribute's values are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AttributeKind {
    /// Classes that the user gave.
    #[default]
    Classes,
    /// Classes along an axis through the vectors themselves.
    Axis,
    /// Measurements, such as ages.
    Number,
}

/// What a user wrote about one row, besides its attributes. What is not given is empty.
#[derive(Debug, Clone, Copy, Default)]
pub struct LabelTexts<'a> {
    /// Train, dev or test.
    pub split: &'a str,
    /// The group within which classes are contrasted.
    pub group: &'a str,
    /// The value of the task.
    pub task: &'a str,
    /// What the row belongs to, such as a person. Unlike a label, it is compared as it is written.
    pub unit: &'a str,
}

/// What a labelled row is used for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Split {
    /// Fitting erasers.
    Train,
    /// Fitting probes on rows that no eraser has seen.
    Dev,
    /// Scoring.
    Test,
}

impl Split {
    /// In the order that arrays of three are indexed by.
    pub const ALL: [Self; 3] = [Self::Train, Self::Dev, Self::Test];

    fn spellings(self) -> &'static [&'static str] {
        match self {
            Self::Train => &["train", "training"],
            Self::Dev => &["dev", "val", "valid", "validation"],
            Self::Test => &["test", "testing"],
        }
    }

    /// Its usual name.
    pub fn name(self) -> &'static str {
        self.spellings()[0]
    }

    /// `None` for blank text, which leaves the split to chance.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let name = text.trim();
        let is_named = |split: &Self| split.spellings().iter().any(|spelling| spelling.eq_ignore_ascii_case(name));
        match Self::ALL.into_iter().find(is_named) {
            None if !name.is_empty() => {
                Err(Error::input(format!("the split {} is not known", quoted(text))).fix("use train, dev or test"))
            }
            split => Ok(split),
        }
    }
}

/// The rows that have one attribute.
pub struct Labelled<'a> {
    /// Their names and counts.
    pub census: Census,
    /// The rows that erasers are fitted on.
    pub train: Dataset<'a>,
    /// It may be empty, as may `test`.
    pub dev: Dataset<'a>,
    /// The rows that probes are scored on.
    pub test: Dataset<'a>,
}

/// The positions of those attributes whose train rows no earlier one has.
pub(crate) fn train_sets(attributes: &[Labelled]) -> Vec<usize> {
    let mut seen = BTreeSet::new();
    (0..attributes.len()).filter(|&index| seen.insert(attributes[index].census.train_numbers)).collect()
}

/// A hash of the train rows of all attributes.
pub(crate) fn fingerprint(attributes: &[Labelled]) -> String {
    let own: Vec<&str> = attributes.iter().map(|labelled| labelled.census.fingerprint.as_str()).collect();
    match own[..] {
        [only] => only.to_owned(),
        _ => format!("{:032x}", xxhash_rust::xxh3::xxh3_128(own.concat().as_bytes())),
    }
}

impl<'a> Labelled<'a> {
    /// The same rows as one group, each group moved by its offset. This is the "within" transformation of a fixed-effects
    /// regression: the differences between the classes that remain are a weighted average of those within the groups.
    /// Rows of a group without an offset are no longer counted in any cell, but still are in the totals.
    pub(crate) fn pooled(&self, mut offsets: [GroupOffsets; 3]) -> Self {
        let mut census = Census { groups: vec![String::new()], within_task: false, ..self.census.clone() };
        let [train, dev, test] = Split::ALL.map(|split| {
            let offsets = std::mem::take(&mut offsets[split as usize]);
            let cells = &mut census.counts[split as usize].cells;
            for (cell, count) in std::mem::take(cells).into_iter().filter(|(cell, _)| offsets.contains_key(&cell.group))
            {
                *cells.entry(Cell { group: 0, ..cell }).or_default() += count;
            }
            if offsets.is_empty() { self.rows(split).shards_with(&[]) } else { self.rows(split).pooled(offsets) }
        });
        Self { census, train, dev, test }
    }

    pub(crate) fn dim(&self) -> usize {
        self.train.dim()
    }

    pub(crate) fn rows(&self, split: Split) -> &Dataset<'a> {
        match split {
            Split::Train => &self.train,
            Split::Dev => &self.dev,
            Split::Test => &self.test,
        }
    }

    pub(crate) fn has(&self, split: Split) -> bool {
        self.rows(split).rows() > 0
    }

    /// The dev split, or the train split if there are no dev rows.
    pub(crate) fn dev_or_train(&self) -> Split {
        if self.has(Split::Dev) { Split::Dev } else { Split::Train }
    }
}
