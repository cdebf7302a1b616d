//! Splits labelled rows, the same way for every attribute. Rows from memory and from files go through the same steps,
//! and so give the same eraser.

use foldhash::HashMap;
use unskew_math::draw;
use unskew_math::vector::is_zero;
use xxhash_rust::xxh3::xxh3_64;

use super::roll::Roll;
use super::{Attribute, Census, Label, Split};
use crate::message::quoted;
use crate::{Error, Result};

/// So many vectors, and so many units, are remembered, so that memory does not grow with the source.
const MOST_REMEMBERED: usize = 2_000_000;
/// The most attributes of one eraser. Each has its own copy of the rows, and its own attackers.
pub const MOST_ATTRIBUTES: usize = 32;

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

/// How rows are split and contrasted, and what the user calls things.
#[derive(Debug, Clone, Default)]
pub struct Splitting {
    /// Decides the split of rows that are given none.
    pub seed: u64,
    /// Whether every row is a train row, whatever it is given.
    pub all_train: bool,
    /// Whether each task value of each group is a group of its own.
    pub within_task: bool,
    /// Those of classes first.
    pub attributes: Vec<Attribute>,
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
pub struct Splitter {
    splitting: Splitting,
    rolls: Vec<Roll>,
    units: FirstSplits,
    vectors: FirstSplits,
    /// Of the latest row.
    labels: Vec<(usize, Label)>,
}

impl Splitter {
    /// With no rows yet.
    pub fn new(splitting: Splitting) -> Result<Self> {
        let attributes = &splitting.attributes;
        if attributes.len() > MOST_ATTRIBUTES {
            let count = attributes.len();
            return Err(Error::input(format!("there are {count} attributes, over the limit of {MOST_ATTRIBUTES}")));
        }
        for (index, attribute) in attributes.iter().enumerate() {
            if attributes[..index].iter().any(|earlier| earlier.name.eq_ignore_ascii_case(&attribute.name)) {
                let problem = format!("the attribute {} is given twice", quoted(&attribute.name));
                return Err(Error::remediable(problem, "give each once, as classes or as a number"));
            }
        }
        let rolls = attributes.iter().map(|attribute| Roll::new(attribute.clone(), splitting.within_task)).collect();
        let (units, vectors, labels) = Default::default();
        Ok(Self { splitting, rolls, units, vectors, labels })
    }

    /// The split of the row with this number, and the position and label of each attribute that it has. `values` has
    /// a text for each attribute, which is blank if the row lacks it.
    pub fn assign<'a>(
        &mut self,
        number: u64,
        values: impl Iterator<Item = &'a str>,
        texts: LabelTexts,
        vector: &[f32],
    ) -> Result<(Split, &[(usize, Label)])> {
        self.labels.clear();
        for (index, value) in values.enumerate().filter(|(_, value)| !value.trim().is_empty()) {
            self.labels.push((index, self.rolls[index].label(number, value, texts)?));
        }
        let Some(&(_, first)) = self.labels.first() else { return Ok((Split::Train, &[])) };
        let split = self.split(number, first.unit(), Split::parse(texts.split)?);
        for &(index, label) in &self.labels {
            self.rolls[index].count(number, split, label, vector);
        }
        if let Some(unit) = first.unit() {
            self.units.note(unit, split);
        }
        if !self.splitting.all_train && !is_zero(vector) {
            self.vectors.note(xxh3_64(bytemuck::cast_slice(vector)), split);
        }
        Ok((split, &self.labels))
    }

    fn split(&self, number: u64, unit: Option<u64>, given: Option<Split>) -> Split {
        let of_unit = || self.units.splits.get(&unit?).copied();
        match given.or_else(of_unit) {
            _ if self.splitting.all_train => Split::Train,
            Some(split) => split,
            // Chance never leaves a class without a train row.
            None if self.labels.iter().any(|&(index, label)| !self.rolls[index].is_trained(label)) => Split::Train,
            None => match draw(self.splitting.seed, "split", unit.unwrap_or(number)) % 100 {
                0..49 => Split::Train,
                49..70 => Split::Dev,
                _ => Split::Test,
            },
        }
    }

    /// Describes each attribute's rows. Fails unless each has something to contrast among its train rows.
    pub fn finish(self) -> Result<Vec<Census>> {
        let are_several = self.rolls.len() > 1;
        let describe = |roll: Roll| {
            let census = Census {
                task_name: self.splitting.task_name.clone(),
                has_units: !self.units.splits.is_empty(),
                duplicates: self.vectors.crossings,
                parted_units: self.units.crossings,
                ..roll.census()
            };
            match census.check() {
                Err(error) if are_several => Err(error.about(census.attribute_words())),
                outcome => outcome.map(|()| census),
            }
        };
        self.rolls.into_iter().map(describe).collect()
    }
}
