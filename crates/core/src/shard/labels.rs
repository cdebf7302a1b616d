//! The labels of a shard's rows, which are sorted by group and then by class.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};

use super::{LabelColumns, RowNumbers, Shard};

/// The task of a row that has none.
pub const NO_TASK: u32 = u32::MAX;
/// The unit of a row that has none. Every other is odd.
pub const NO_UNIT: u64 = 0;

/// One class within one group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cell {
    /// A position in [`crate::labels::Census::groups`].
    pub group: u32,
    /// A position in [`crate::labels::Census::classes`].
    pub class: u32,
}

/// What is known of one labelled row.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Label {
    /// A position in [`crate::labels::Census::classes`], or 0 if the attribute is a number.
    pub class: u32,
    /// That number, or else 0.
    pub value: f64,
    /// A position in [`crate::labels::Census::groups`].
    pub group: u32,
    /// A position in [`crate::labels::Census::tasks`], or [`NO_TASK`].
    pub task: u32,
    /// A hash of the unit's name, or [`NO_UNIT`].
    pub unit: u64,
}

impl Label {
    pub(crate) fn unit(self) -> Option<u64> {
        Some(self.unit).filter(|&unit| unit != NO_UNIT)
    }

    /// A hash that is the same for rows that are not independent trials: those of a unit or, without one, copies.
    pub(crate) fn cluster(self, vector: &[f32]) -> u64 {
        self.unit().unwrap_or_else(|| xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(vector)))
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

/// The rows of a split that are not yet in a shard.
#[derive(Debug)]
pub struct PendingShard {
    rows: Vec<(u64, Label)>,
    /// Empty if the host reads the vectors from their source again.
    vectors: Vec<f32>,
    most_rows: usize,
}

impl PendingShard {
    /// For the block that starts at `first_row`, where rows have so many `attributes`.
    pub fn new(first_row: u64, dim: usize, attributes: usize) -> Self {
        // A small source needs small shards, to keep its threads busy. Four rows a dimension keep a d×d partial cheap
        // beside its shard. A large one needs few files, and gets those of 16 MB.
        let largest = (4 << 20) / dim;
        let small = (4 * dim).max(1024).min(largest);
        // They grow with the rows before them, so that a thread's copy of one is a small share of an array.
        let grown = (first_row / 64).min((largest / attributes) as u64) as usize;
        Self { rows: Vec::new(), vectors: Vec::new(), most_rows: small.max(grown) }
    }

    /// Adds a row, and says whether the shard is now full.
    pub fn push(&mut self, number: u64, label: Label, vector: &[f32]) -> bool {
        self.vectors.extend_from_slice(vector);
        self.rows.push((number, label));
        self.rows.len() >= self.most_rows
    }

    /// Empties it into a shard's labels and vectors, sorted by cell.
    pub fn take(&mut self) -> (ShardLabels, Vec<f32>) {
        let mut order: Vec<usize> = (0..self.rows.len()).collect();
        order.sort_by_key(|&index| self.rows[index].1.cell());
        let dim = self.vectors.len() / self.rows.len().max(1);
        let vectors = order.iter().map(|&index| &self.vectors[index * dim..][..dim]).collect::<Vec<_>>().concat();
        let labels = ShardLabels::of(order.iter().map(|&index| self.rows[index]));
        self.rows.clear();
        self.vectors.clear();
        (labels, vectors)
    }
}

/// All of a gathered shard but its vectors.
#[derive(Debug, Default)]
pub struct ShardLabels {
    /// The rows' numbers in their source.
    pub numbers: Vec<u64>,
    /// Each row's class.
    pub classes: Vec<u32>,
    /// Each row's number, if the attribute is one.
    pub values: Vec<f64>,
    /// Each row's group.
    pub groups: Vec<u32>,
    /// Each row's task.
    pub tasks: Vec<u32>,
    /// Each row's unit.
    pub units: Vec<u64>,
}

impl ShardLabels {
    pub(crate) fn of(rows: impl Iterator<Item = (u64, Label)> + Clone) -> Self {
        let labels = || rows.clone().map(|(_, label)| label);
        Self {
            numbers: rows.clone().map(|(number, _)| number).collect(),
            classes: labels().map(|label| label.class).collect(),
            values: labels().map(|label| label.value).collect(),
            groups: labels().map(|label| label.group).collect(),
            tasks: labels().map(|label| label.task).collect(),
            units: labels().map(|label| label.unit).collect(),
        }
    }

    /// The shard of these rows, given their vectors.
    pub(crate) fn shard<'a>(&'a self, vectors: &'a [f32], dim: usize) -> Shard<'a> {
        let Self { numbers, classes, values, groups, tasks, units } = self;
        let labels = LabelColumns { classes, values, groups, tasks, units };
        Shard { dim, values: vectors, numbers: RowNumbers::Listed(numbers), names: None, labels }
    }
}
