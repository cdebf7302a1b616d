//! Cuts a split into shards, in each of which the rows are sorted by cell.

use super::Label;
use crate::LabelColumns;

/// The rows of a split that are not yet in a shard.
#[derive(Debug)]
pub struct PendingShard {
    rows: Vec<(u64, Label)>,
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
        Self { rows: Vec::new(), most_rows: small.max(grown) }
    }

    /// Adds a row, and says whether the shard is now full.
    pub fn push(&mut self, number: u64, label: Label) -> bool {
        self.rows.push((number, label));
        self.rows.len() >= self.most_rows
    }

    /// Empties it into a shard's labels, sorted by cell. Also gives the position at which each row was pushed.
    pub fn take(&mut self) -> (ShardLabels, Vec<usize>) {
        let rows = std::mem::take(&mut self.rows);
        let mut order: Vec<usize> = (0..rows.len()).collect();
        order.sort_by_key(|&index| rows[index].1.cell());
        let sorted = || order.iter().map(|&index| &rows[index]);
        let labels = ShardLabels {
            numbers: sorted().map(|&(number, _)| number).collect(),
            classes: sorted().map(|(_, label)| label.class).collect(),
            values: sorted().map(|(_, label)| label.value).collect(),
            groups: sorted().map(|(_, label)| label.group).collect(),
            tasks: sorted().map(|(_, label)| label.task).collect(),
            units: sorted().map(|(_, label)| label.unit).collect(),
        };
        (labels, order)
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
    pub(crate) fn columns(&self) -> LabelColumns<'_> {
        LabelColumns {
            classes: &self.classes,
            values: &self.values,
            groups: &self.groups,
            tasks: &self.tasks,
            units: &self.units,
        }
    }
}
