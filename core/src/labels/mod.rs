//! Which rows carry which class, gathered once into train, dev and test datasets of their own.

mod blocks;
mod census;
mod marks;
mod names;
mod number;
mod pooled;
mod roll;
mod shards;
mod splitter;
mod tally;
mod thinning;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::blocks::{Blocks, block_rows, split_blocks};
pub use self::census::{Census, Counts};
pub use self::marks::{Marks, Overlaps};
pub(crate) use self::names::whole_number;
pub use self::names::{Names, folded};
pub use self::number::Spread;
pub(crate) use self::pooled::{GroupOffsets, POOLED_PASS, PooledPass};
pub use self::shards::{PendingShard, ShardLabels};
pub use self::splitter::{BlockLabels, Known, LabelTexts, MOST_ATTRIBUTES, Splitter, Splitting};
pub use self::thinning::{Thinned, Thinning};
use crate::exec::Dataset;
use crate::message::quoted;
use crate::{Error, LabelColumns, Result};

/// The task of a row that has none.
pub const NO_TASK: u32 = u32::MAX;
/// The unit of a row that has none. Every other is odd.
pub const NO_UNIT: u64 = 0;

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
                Err(Error::remediable(format!("the split {} is not known", quoted(text)), "use train, dev or test"))
            }
            split => Ok(split),
        }
    }
}

/// One class within one group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cell {
    /// A position in [`Census::groups`].
    pub group: u32,
    /// A position in [`Census::classes`].
    pub class: u32,
}

/// What is known of one labelled row.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Label {
    /// A position in [`Census::classes`], or 0 if the attribute is a number.
    pub class: u32,
    /// That number, or else 0.
    pub value: f64,
    /// A position in [`Census::groups`].
    pub group: u32,
    /// A position in [`Census::tasks`], or [`NO_TASK`].
    pub task: u32,
    /// A hash of the unit's name, or [`NO_UNIT`].
    pub unit: u64,
}

impl Label {
    pub(crate) fn unit(self) -> Option<u64> {
        Some(self.unit).filter(|&unit| unit != NO_UNIT)
    }
    pub(crate) fn cell(self) -> Cell {
        Cell { group: self.group, class: self.class }
    }
}

impl LabelColumns<'_> {
    #[inline]
    pub(crate) fn get(&self, index: usize) -> Label {
        Label {
            class: self.classes[index],
            value: self.values[index],
            group: self.groups[index],
            task: self.tasks[index],
            unit: self.units[index],
        }
    }

    /// Each cell's stretch of rows.
    pub(crate) fn runs(&self) -> BTreeMap<Cell, Range<usize>> {
        let mut runs = BTreeMap::new();
        for index in 0..self.classes.len() {
            runs.entry(self.get(index).cell()).or_insert(index..index).end += 1;
        }
        runs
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

impl<'a> Labelled<'a> {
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
