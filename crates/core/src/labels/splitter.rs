//! Splits the labelled rows of one block, the same way for every attribute. Rows from memory and from files go through
//! the same steps, and so give the same eraser.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use unskew_math::draw;
use unskew_math::vector::is_zero;
use xxhash_rust::xxh3::xxh3_64;

use super::marks::{HASH_BITS, Marks, mark};
use super::roll::{FirstTrain, Roll};
use super::tally::{Counter, Tally};
use super::{Attribute, AttributeKind, Label, LabelTexts, Split};
use crate::message::quoted;
use crate::{Error, Result};

/// The most attributes of one eraser. Each has its own copy of the rows, and its own attackers.
pub const MOST_ATTRIBUTES: usize = 32;

/// How rows are split and contrasted, and what the user calls things.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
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

/// All that one block must know of the others.
#[derive(Clone, Serialize, Deserialize)]
pub struct Known {
    pub(super) splitting: Splitting,
    pub(super) rolls: Vec<Roll>,
    /// Units whose split is not left to chance.
    pub(super) pins: BTreeMap<u64, Split>,
    /// Whether a block that meets something new will be split again.
    pub(super) is_guess: bool,
}

impl Known {
    pub(super) fn new(splitting: Splitting) -> Result<Self> {
        let attributes = &splitting.attributes;
        if attributes.len() > MOST_ATTRIBUTES {
            let count = attributes.len();
            return Err(Error::input(format!("there are {count} attributes, over the limit of {MOST_ATTRIBUTES}")));
        }
        for (index, attribute) in attributes.iter().enumerate() {
            if attributes[..index].iter().any(|earlier| earlier.name.eq_ignore_ascii_case(&attribute.name)) {
                let problem = format!("the attribute {} is given twice", quoted(&attribute.name));
                return Err(Error::input(problem).fix("give each once, as classes or as a number"));
            }
        }
        let rolls = attributes.iter().map(|attribute| Roll::new(attribute.clone(), splitting.within_task)).collect();
        Ok(Self { splitting, rolls, pins: BTreeMap::new(), is_guess: false })
    }

    fn size(&self) -> usize {
        self.rolls.iter().map(Roll::size).sum()
    }

    /// Adds what a later block met.
    pub(super) fn learn(&mut self, block: &BlockLabels) -> Result<()> {
        for (roll, later) in self.rolls.iter_mut().zip(block.news.iter().flatten()) {
            self.pins.extend(roll.learn(later)?.into_iter().map(|unit| (unit & HASH_BITS, Split::Train)));
        }
        Ok(())
    }
}

/// What the labels of one block came to.
#[derive(Serialize, Deserialize)]
pub struct BlockLabels {
    /// Its rolls, if it met a new name or a class's first train row.
    pub(super) news: Option<Vec<Roll>>,
    pub(super) tallies: Vec<Tally>,
    pub(super) rows: u64,
    pub(super) has_units: bool,
}

/// Takes the labelled rows of a block, in the order of their source.
pub struct Splitter {
    known: Known,
    size_before: usize,
    counters: Vec<Counter>,
    /// The split in which each was first seen.
    units: HashMap<u64, Split>,
    marks: Marks,
    rows: u64,
    /// Of the latest row.
    labels: Vec<(usize, Label)>,
}

impl Splitter {
    /// With no rows yet.
    pub fn new(known: &Known) -> Self {
        Self {
            known: known.clone(),
            size_before: known.size(),
            counters: known.rolls.iter().map(|_| Counter::default()).collect(),
            units: HashMap::default(),
            marks: Marks::default(),
            rows: 0,
            labels: Vec::new(),
        }
    }

    /// The split of the row with this number, and the position and label of each attribute that it has. `values` has
    /// a text for each attribute, which is blank if the row lacks it. No label is given once the block is sure to be
    /// split again, since its rows need not be kept.
    pub fn assign<'a>(
        &mut self,
        number: u64,
        values: impl Iterator<Item = &'a str>,
        texts: LabelTexts,
        vector: &[f32],
    ) -> Result<(Split, &[(usize, Label)])> {
        self.labels.clear();
        for (index, value) in values.enumerate().filter(|(_, value)| !value.trim().is_empty()) {
            self.labels.push((index, self.known.rolls[index].label(number, value, texts)?));
        }
        let Some(&(_, first)) = self.labels.first() else { return Ok((Split::Train, &[])) };
        let all_train = self.known.splitting.all_train;
        let given = if all_train { Some(Split::Train) } else { Split::parse(texts.split)? };
        let split = given.unwrap_or_else(|| self.choose(number, first.unit()));
        for &(index, label) in &self.labels {
            let roll = &mut self.known.rolls[index];
            self.counters[index].count(number, split, label, roll.attribute.kind == AttributeKind::Number, vector);
            if split == Split::Train {
                let unit = first.unit().filter(|_| given.is_none());
                roll.first_trains.entry(label.class).or_insert(FirstTrain { number, unit });
            }
        }
        self.rows += 1;
        if let Some(unit) = first.unit() {
            self.units.entry(unit).or_insert(split);
            self.marks.units.push(mark(unit, split, given.is_some()));
        }
        if !all_train && !is_zero(vector) {
            self.marks.vectors.push(mark(xxh3_64(bytemuck::cast_slice(vector)), split, false));
        }
        let is_wasted = self.known.is_guess && self.known.size() > self.size_before;
        Ok((split, if is_wasted { &[] } else { &self.labels }))
    }

    fn choose(&self, number: u64, unit: Option<u64>) -> Split {
        let of_unit = unit.and_then(|unit| self.known.pins.get(&(unit & HASH_BITS)).or_else(|| self.units.get(&unit)));
        match of_unit {
            Some(&split) => split,
            // Chance never leaves a class without a train row.
            None if self.labels.iter().any(|&(index, label)| !self.known.rolls[index].is_trained(label, number)) => {
                Split::Train
            }
            None => match draw(self.known.splitting.seed, "split", unit.unwrap_or(number)) % 100 {
                0..49 => Split::Train,
                49..70 => Split::Dev,
                _ => Split::Test,
            },
        }
    }

    /// Ends the block.
    pub fn finish(self) -> (BlockLabels, Marks) {
        let labels = BlockLabels {
            news: (self.known.size() > self.size_before).then_some(self.known.rolls),
            tallies: self.counters.into_iter().map(Counter::finish).collect(),
            rows: self.rows,
            has_units: !self.units.is_empty(),
        };
        (labels, self.marks)
    }
}
