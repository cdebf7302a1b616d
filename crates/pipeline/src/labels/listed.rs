//! Labels for some rows of a source, by row number.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use unskew_core::labels::LabelTexts;
use unskew_core::words::AxisClasses;

/// One of something for each thing that can be said of a row.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Fields<T> {
    pub label: T,
    pub split: T,
    pub group: T,
    pub task: T,
    pub unit: T,
}

impl<T> Fields<T> {
    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Fields<U> {
        Fields {
            label: change(self.label),
            split: change(self.split),
            group: change(self.group),
            task: change(self.task),
            unit: change(self.unit),
        }
    }

    pub fn as_ref(&self) -> Fields<&T> {
        Fields { label: &self.label, split: &self.split, group: &self.group, task: &self.task, unit: &self.unit }
    }

    pub fn zip<U>(self, other: Fields<U>) -> Fields<(T, U)> {
        Fields {
            label: (self.label, other.label),
            split: (self.split, other.split),
            group: (self.group, other.group),
            task: (self.task, other.task),
            unit: (self.unit, other.unit),
        }
    }
}

impl<T, E> Fields<Result<T, E>> {
    pub fn transpose(self) -> Result<Fields<T>, E> {
        Ok(Fields { label: self.label?, split: self.split?, group: self.group?, task: self.task?, unit: self.unit? })
    }
}

impl<'a> From<Fields<&'a str>> for LabelTexts<'a> {
    fn from(Fields { split, group, task, unit, .. }: Fields<&'a str>) -> Self {
        Self { split, group, task, unit }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Listed {
    /// Row numbers in rising order, each with positions in `names`.
    pub rows: Vec<(u64, Fields<u32>)>,
    pub names: Vec<String>,
}

impl Listed {
    fn rows_in(&self, range: Range<u64>) -> &[(u64, Fields<u32>)] {
        let [start, end] = [range.start, range.end].map(|bound| self.rows.partition_point(|&(row, _)| row < bound));
        &self.rows[start..end]
    }

    pub fn has_splits(&self) -> bool {
        self.rows.iter().any(|(_, ids)| !self.names[ids.split as usize].is_empty())
    }

    /// The rows whose numbers are in a range.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = (u64, Fields<&str>)> {
        self.rows_in(range).iter().map(|&(row, ids)| (row, ids.map(|id| self.names[id as usize].as_str())))
    }

    /// The same, as a list of their own.
    pub fn part(&self, range: Range<u64>) -> Self {
        let rows = self.rows_in(range).to_vec();
        Self { names: if rows.is_empty() { Vec::new() } else { self.names.clone() }, rows }
    }
}

impl From<AxisClasses> for Listed {
    fn from(classes: AxisClasses) -> Self {
        // The first name is the empty one, for the fields that an axis does not give.
        let rows =
            classes.rows.iter().map(|&(row, class)| (row, Fields { label: class as u32 + 1, ..Fields::default() }));
        Self { rows: rows.collect(), names: [String::new()].into_iter().chain(classes.names).collect() }
    }
}
