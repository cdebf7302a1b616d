//! Splits the labelled rows of one block, the same way for every attribute. Rows from memory and from files go through
//! the same steps, and so give the same eraser.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use unskew_math::{draw, vector::is_zero};
use xxhash_rust::xxh3::xxh3_64;

use super::encoder::{FirstTrain, LabelEncoder};
use super::overlaps::{HASH_BITS, RowHashes, tagged};
use super::tally::{Counter, Tally};
use super::typing::is_no_value;
use super::{Attribute, AttributeKind, Classes, Label, LabelTexts, Split};
use crate::{Error, Result, message::quoted};

/// The most attributes of one eraser. Each has its own copy of the rows, and its own attackers.
pub const MOST_ATTRIBUTES: usize = 32;

/// How rows are split and contrasted, and what the user calls things.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SplitSettings {
    /// Decides the split of rows that are given none.
    pub seed: u64,
    /// Whether every row is a train row, whatever it is given.
    pub all_train: bool,
    /// Whether each task value of each group is a group of its own. With `None`, it is if there is a task.
    pub within_task: Option<bool>,
    /// Those of classes first.
    pub attributes: Vec<Attribute>,
    /// Such as `profession`. It may be empty.
    pub task_name: String,
    /// As [`Classes::parse`] takes them. With none, every label is a class.
    pub classes: Vec<String>,
}

/// What every block starts from, so that all of them number names and split units alike.
#[derive(Clone, Serialize, Deserialize)]
pub struct SplitState {
    pub(super) settings: SplitSettings,
    pub(super) classes: Classes,
    pub(super) encoders: Vec<LabelEncoder>,
    /// The hashes of units and vectors whose split is not left to chance.
    pub(super) fixed_splits: BTreeMap<u64, Split>,
    /// Whether the encoders may be incomplete. A block that adds to them is then split again, and need keep no rows now.
    pub(super) is_provisional: bool,
}

impl SplitState {
    pub(super) fn new(settings: SplitSettings) -> Result<Self> {
        let attributes = &settings.attributes;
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
        let within_task = settings.within_task != Some(false);
        let encoders = attributes.iter().map(|attribute| LabelEncoder::new(attribute.clone(), within_task)).collect();
        Ok(Self {
            classes: Classes::parse(&settings.classes)?,
            settings,
            encoders,
            fixed_splits: BTreeMap::new(),
            is_provisional: false,
        })
    }

    fn size(&self) -> usize {
        self.encoders.iter().map(LabelEncoder::size).sum()
    }

    /// Adds the names and first train rows that a later block found.
    pub(super) fn learn(&mut self, block: &BlockLabels) -> Result<()> {
        for (encoder, later) in self.encoders.iter_mut().zip(block.updated_encoders.iter().flatten()) {
            self.fixed_splits.extend(encoder.learn(later)?.into_iter().map(|unit| (unit & HASH_BITS, Split::Train)));
        }
        Ok(())
    }
}

/// The counts of one block, and what it added to the encoders.
#[derive(Serialize, Deserialize)]
pub struct BlockLabels {
    /// Its encoders, if it found a new name or a class's first train row.
    pub(super) updated_encoders: Option<Vec<LabelEncoder>>,
    pub(super) tallies: Vec<Tally>,
    pub(super) rows: u64,
    pub(super) has_units: bool,
}

/// Takes the labelled rows of a block, in the order of their source.
pub struct Splitter {
    state: SplitState,
    size_before: usize,
    counters: Vec<Counter>,
    /// The split in which each was first seen.
    units: HashMap<u64, Split>,
    /// The same for vectors.
    vectors: HashMap<u64, Split>,
    hashes: RowHashes,
    rows: u64,
    /// Of the latest row.
    labels: Vec<(usize, Label)>,
}

impl Splitter {
    /// With no rows yet.
    pub fn new(state: &SplitState) -> Self {
        Self {
            state: state.clone(),
            size_before: state.size(),
            counters: state.encoders.iter().map(|_| Counter::default()).collect(),
            units: HashMap::default(),
            vectors: HashMap::default(),
            hashes: RowHashes::default(),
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
            let encoder = &mut self.state.encoders[index];
            let value = match encoder.attribute.kind {
                AttributeKind::Classes => self.state.classes.of(value),
                AttributeKind::Number => (!is_no_value(value) && !["-", "."].contains(&value.trim())).then_some(value),
                AttributeKind::Axis => Some(value),
            };
            match value {
                Some(value) => self.labels.push((index, encoder.label(number, value, texts)?)),
                None => self.counters[index].pass_over(),
            }
        }
        let Some(&(_, first)) = self.labels.first() else { return Ok((Split::Train, &[])) };
        let all_train = self.state.settings.all_train;
        let given = if all_train { Some(Split::Train) } else { Split::parse(texts.split)? };
        let own_split = given.unwrap_or_else(|| self.choose(number, first.unit()));
        let hash = (!all_train && !is_zero(vector)).then(|| xxh3_64(bytemuck::cast_slice(vector)));
        // A copy follows the first of its kind, even out of its own unit, to which it adds nothing new.
        let may_follow = given.is_none() && !self.has_untrained_class(number);
        let split =
            hash.filter(|_| may_follow).and_then(|hash| self.known_split(hash, &self.vectors)).unwrap_or(own_split);
        for &(index, label) in &self.labels {
            let encoder = &mut self.state.encoders[index];
            self.counters[index].count(number, split, label, encoder.attribute.kind == AttributeKind::Number, vector);
            if split == Split::Train {
                let unit = first.unit().filter(|_| given.is_none());
                encoder.first_trains.entry(label.class).or_insert(FirstTrain { number, unit });
            }
        }
        self.rows += 1;
        if let Some(unit) = first.unit() {
            self.units.entry(unit).or_insert(own_split);
            self.hashes.units.push(tagged(unit, own_split, given.is_some()));
        }
        if let Some(hash) = hash {
            self.vectors.entry(hash).or_insert(split);
            self.hashes.vectors.push(tagged(hash, split, !may_follow));
        }
        let is_wasted = self.state.is_provisional && self.state.size() > self.size_before;
        Ok((split, if is_wasted { &[] } else { &self.labels }))
    }

    fn known_split(&self, hash: u64, seen: &HashMap<u64, Split>) -> Option<Split> {
        self.state.fixed_splits.get(&(hash & HASH_BITS)).or_else(|| seen.get(&hash)).copied()
    }

    /// Whether the latest row is of a class that has no train row before it.
    fn has_untrained_class(&self, number: u64) -> bool {
        self.labels.iter().any(|&(index, label)| !self.state.encoders[index].is_trained(label, number))
    }

    fn choose(&self, number: u64, unit: Option<u64>) -> Split {
        match unit.and_then(|unit| self.known_split(unit, &self.units)) {
            Some(split) => split,
            // Chance never leaves a class without a train row.
            None if self.has_untrained_class(number) => Split::Train,
            None => match draw(self.state.settings.seed, "split", unit.unwrap_or(number)) % 100 {
                0..49 => Split::Train,
                49..70 => Split::Dev,
                _ => Split::Test,
            },
        }
    }

    /// Ends the block.
    pub fn finish(self) -> (BlockLabels, RowHashes) {
        let labels = BlockLabels {
            updated_encoders: (self.state.size() > self.size_before).then_some(self.state.encoders),
            tallies: self.counters.into_iter().map(Counter::finish).collect(),
            rows: self.rows,
            has_units: !self.units.is_empty(),
        };
        (labels, self.hashes)
    }
}
