//! Numbers the labels of rows, splits the rows, and cuts each split into shards. Rows from memory and from files go
//! through the same steps, and so give the same eraser.

use foldhash::HashSet;
use unskew_math::draw;
use xxhash_rust::xxh3::Xxh3;

use super::{Census, Counts, Label, NO_TASK, Names, Split};
use crate::{Error, LabelColumns, Result};

/// Far more than any attribute, group or task has: a column with more is of ids or measurements.
const MOST_NAMES: usize = 4096;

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
}

/// Takes labelled rows in the order of their source.
pub struct Splitter {
    seed: u64,
    classes: Names,
    groups: Names,
    tasks: Names,
    trained_classes: HashSet<u32>,
    fingerprint: Xxh3,
    counts: [Counts; 3],
}

impl Splitter {
    /// `seed` decides the split of rows that are given none.
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            classes: Names::default(),
            groups: Names::default(),
            tasks: Names::default(),
            trained_classes: HashSet::default(),
            fingerprint: Xxh3::new(),
            counts: Default::default(),
        }
    }

    /// The split and label of the row with this number.
    pub fn assign(&mut self, number: u64, texts: LabelTexts, vector: &[f32]) -> Result<(Split, Label)> {
        let label = Label {
            class: numbered(&mut self.classes, texts.label, "labels")?,
            group: numbered(&mut self.groups, texts.group, "groups")?,
            task: if texts.task.trim().is_empty() { NO_TASK } else { numbered(&mut self.tasks, texts.task, "tasks")? },
        };
        let split = match Split::parse(texts.split)? {
            Some(given) => given,
            // Chance never leaves a class without a train row.
            None if !self.trained_classes.contains(&label.class) => Split::Train,
            None => drawn_split(self.seed, number),
        };
        if split == Split::Train {
            self.trained_classes.insert(label.class);
            self.fingerprint.update(bytemuck::cast_slice(&[label.class, label.group, label.task]));
            self.fingerprint.update(bytemuck::cast_slice(vector));
        }
        *self.counts[split as usize].0.entry(label.cell()).or_default() += 1;
        Ok((split, label))
    }

    /// Describes the rows. Fails unless there are two classes or more, each with a train row.
    pub fn finish(self) -> Result<Census> {
        let census = Census {
            classes: self.classes.names,
            groups: self.groups.names,
            tasks: self.tasks.names,
            fingerprint: format!("{:032x}", self.fingerprint.digest128()),
            counts: self.counts,
        };
        census.check()?;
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

fn drawn_split(seed: u64, row: u64) -> Split {
    match draw(seed, "split", row) % 100 {
        0..49 => Split::Train,
        49..70 => Split::Dev,
        _ => Split::Test,
    }
}

/// The rows of a split that are not yet in a shard.
#[derive(Debug, Default)]
pub struct PendingShard {
    rows: Vec<(u64, Label)>,
}

impl PendingShard {
    /// Adds a row, and says whether the shard is now full. Its size depends only on the dimension.
    pub fn push(&mut self, number: u64, label: Label, dim: usize) -> bool {
        self.rows.push((number, label));
        // Four rows a dimension keep a d×d partial cheap beside its shard, up to 16 MB a shard.
        self.rows.len() >= (4 * dim).max(1024).min((4 << 20) / dim)
    }

    /// Empties it into a shard's labels, sorted by cell. Also gives the position at which each row was pushed.
    pub fn take(&mut self) -> (ShardLabels, Vec<usize>) {
        let rows = std::mem::take(&mut self.rows);
        let mut order: Vec<usize> = (0..rows.len()).collect();
        order.sort_by_key(|&index| rows[index].1.cell());
        let mut labels = ShardLabels::default();
        for &(number, label) in order.iter().map(|&index| &rows[index]) {
            labels.numbers.push(number);
            labels.classes.push(label.class);
            labels.groups.push(label.group);
            labels.tasks.push(label.task);
        }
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
    /// Each row's group.
    pub groups: Vec<u32>,
    /// Each row's task.
    pub tasks: Vec<u32>,
}

impl ShardLabels {
    pub(crate) fn columns(&self) -> LabelColumns<'_> {
        LabelColumns { classes: &self.classes, groups: &self.groups, tasks: &self.tasks }
    }
}
