//! Numbers the labels of rows, and splits the rows. Rows from memory and from files go through the same steps, and so
//! give the same eraser.

use foldhash::{HashMap, HashSet};
use unskew_math::draw;
use unskew_math::vector::is_zero;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::{Census, Counts, Label, NO_TASK, NO_UNIT, Names, Split};
use crate::message::{Input, message};
use crate::{Error, Result};

/// Far more than any attribute, group or task has: a column with more is of ids or measurements.
const MOST_NAMES: usize = 4096;
/// So many vectors, and so many units, are remembered, so that memory does not grow with the source.
const MOST_REMEMBERED: usize = 2_000_000;

/// What a user wrote about one row. What is not given is empty.
#[derive(Debug, Clone, Copy, Default)]
pub struct LabelTexts<'a> {
    /// The value of the attribute, which is not blank.
    pub label: &'a str,
    /// Train, dev or test.
    pub split: &'a str,
    /// The group within which classes are contrasted.
    pub group: &'a str,
    /// The value of the task.
    pub task: &'a str,
    /// What the row belongs to, such as a person. Unlike a label, it is compared as it is written.
    pub unit: &'a str,
}

/// How rows are split and contrasted, and what the user calls things.
#[derive(Debug, Clone, Default)]
pub struct Splitting {
    /// Decides the split of rows that are given none.
    pub seed: u64,
    /// Whether every row is a train row, whatever it is given.
    pub all_train: bool,
    /// Whether each task value of each group is a group of its own.
    pub within_task: bool,
    /// Such as `gender`. It may be empty.
    pub attribute_name: String,
    /// Such as `profession`. It may be empty.
    pub task_name: String,
}

/// The split in which each of some hashes was first seen.
#[derive(Default)]
struct FirstSplits {
    splits: HashMap<u64, Split>,
    /// Rows that came later, in another split.
    crossings: u64,
}

impl FirstSplits {
    fn note(&mut self, hash: u64, split: Split) {
        match self.splits.get(&hash) {
            Some(&first) => self.crossings += u64::from(first != split),
            None if self.splits.len() < MOST_REMEMBERED => drop(self.splits.insert(hash, split)),
            None => {}
        }
    }
}

/// Takes labelled rows in the order of their source.
#[derive(Default)]
pub struct Splitter {
    splitting: Splitting,
    classes: Names,
    groups: Names,
    tasks: Names,
    trained_classes: HashSet<u32>,
    units: FirstSplits,
    vectors: FirstSplits,
    fingerprint: Xxh3,
    counts: [Counts; 3],
}

impl Splitter {
    /// With no rows yet.
    pub fn new(splitting: Splitting) -> Self {
        Self { splitting, ..Self::default() }
    }

    /// The split and label of the row with this number.
    pub fn assign(&mut self, number: u64, texts: LabelTexts, vector: &[f32]) -> Result<(Split, Label)> {
        let label = self.label(texts)?;
        let split = self.split(number, label, Split::parse(texts.split)?);
        if split == Split::Train {
            self.trained_classes.insert(label.class);
            self.fingerprint.update(bytemuck::cast_slice(&[label.class, label.group, label.task]));
            self.fingerprint.update(bytemuck::cast_slice(vector));
        }
        if let Some(unit) = label.unit() {
            self.units.note(unit, split);
        }
        if !self.splitting.all_train && !is_zero(vector) {
            self.vectors.note(xxh3_64(bytemuck::cast_slice(vector)), split);
        }
        self.counts[split as usize].add(label);
        Ok((split, label))
    }

    fn label(&mut self, texts: LabelTexts) -> Result<Label> {
        let task = texts.task.trim();
        let unit = texts.unit.trim();
        let group = match (self.splitting.within_task, texts.group.trim()) {
            (false, _) => numbered(&mut self.groups, texts.group, "groups")?,
            (true, "") => numbered(&mut self.groups, task, "groups")?,
            (true, group) => numbered(&mut self.groups, &format!("{group} / {task}"), "groups")?,
        };
        Ok(Label {
            class: numbered(&mut self.classes, texts.label, "labels")?,
            group,
            task: if task.is_empty() { NO_TASK } else { numbered(&mut self.tasks, task, "tasks")? },
            unit: if unit.is_empty() { NO_UNIT } else { xxh3_64(unit.as_bytes()) | 1 },
        })
    }

    fn split(&self, number: u64, label: Label, given: Option<Split>) -> Split {
        let of_unit = || self.units.splits.get(&label.unit()?).copied();
        match given.or_else(of_unit) {
            _ if self.splitting.all_train => Split::Train,
            Some(split) => split,
            // Chance never leaves a class without a train row.
            None if !self.trained_classes.contains(&label.class) => Split::Train,
            None => match draw(self.splitting.seed, "split", label.unit().unwrap_or(number)) % 100 {
                0..49 => Split::Train,
                49..70 => Split::Dev,
                _ => Split::Test,
            },
        }
    }

    /// Describes the rows. Fails unless there are two classes or more, each with a train row.
    pub fn finish(self) -> Result<Census> {
        let census = Census {
            attribute_name: self.splitting.attribute_name,
            task_name: self.splitting.task_name,
            classes: self.classes.names,
            groups: self.groups.names,
            tasks: self.tasks.names,
            within_task: self.splitting.within_task,
            has_units: !self.units.splits.is_empty(),
            duplicates: self.vectors.crossings,
            parted_units: self.units.crossings,
            fingerprint: format!("{:032x}", self.fingerprint.digest128()),
            counts: self.counts,
        };
        census.check()?;
        if census.within_task && census.tasks.len() < 2 {
            return Err(Error::remediable(
                message![Input::WithinTask, " needs a task of two or more values"],
                message!["give ", Input::Task],
            ));
        }
        Ok(census)
    }
}

fn numbered(names: &mut Names, name: &str, what: &str) -> Result<u32> {
    let id = names.id(name);
    if names.names.len() > MOST_NAMES {
        let problem = format!("there are more distinct {what} than the limit of {MOST_NAMES}");
        return Err(Error::remediable(problem, "give a column of classes"));
    }
    Ok(id)
}
