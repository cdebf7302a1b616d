//! The names and counts of labelled rows, and what can be told from them alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Attribute, AttributeKind, Cell, Label, Split, Spread, folded};
use crate::findings::Notes;
use crate::message::{Message, argument, examples, message, quoted};
use crate::privacy::looks_like_category;
use crate::{Error, Result};

/// With fewer rows or units than this, a share is uncertain by more than a tenth either way.
const FEWEST_MEANINGFUL: usize = 30;
const IMBALANCED_SHARE: f64 = 0.8;
/// More whole numbers than this are ages or lengths, not codes. Of fractions, more than a quarter as many.
const MOST_CODES: usize = 12;

/// How many rows of each kind a split has.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Counts {
    pub(crate) cells: BTreeMap<Cell, u64>,
    classes: Vec<u64>,
    /// By task and class.
    tasks: BTreeMap<(u32, u32), u64>,
    /// For each class, its first few units. A row without one is a unit of its own.
    units: Vec<BTreeSet<u64>>,
}

impl Counts {
    pub(super) fn add(&mut self, number: u64, label: Label) {
        let class = label.class as usize;
        self.add_unit(class, label.unit().unwrap_or(number));
        self.classes.resize(self.classes.len().max(class + 1), 0);
        self.classes[class] += 1;
        *self.cells.entry(label.cell()).or_default() += 1;
        *self.tasks.entry((label.task, label.class)).or_default() += 1;
    }

    fn add_unit(&mut self, class: usize, unit: u64) {
        self.units.resize_with(self.units.len().max(class + 1), BTreeSet::new);
        if self.units[class].len() < FEWEST_MEANINGFUL {
            self.units[class].insert(unit);
        }
    }

    fn has_few_units_of(&self, class: usize) -> bool {
        self.units.get(class).is_none_or(|units| units.len() < FEWEST_MEANINGFUL)
    }

    /// Whether all classes together have too few independent trials to mean much.
    pub fn has_few_units(&self) -> bool {
        self.units.iter().flatten().collect::<BTreeSet<_>>().len() < FEWEST_MEANINGFUL
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (class, units) in other.units.iter().enumerate() {
            units.iter().for_each(|&unit| self.add_unit(class, unit));
        }
        self.classes.resize(self.classes.len().max(other.classes.len()), 0);
        self.classes.iter_mut().zip(&other.classes).for_each(|(own, count)| *own += count);
        other.cells.iter().for_each(|(&cell, count)| *self.cells.entry(cell).or_default() += count);
        other.tasks.iter().for_each(|(&task, count)| *self.tasks.entry(task).or_default() += count);
    }

    pub(crate) fn of_task(&self, task: u32, class: u32) -> u64 {
        self.tasks.get(&(task, class)).copied().unwrap_or(0)
    }

    /// Each task, class and count that is not zero.
    pub(crate) fn by_task(&self) -> impl Iterator<Item = (u32, u32, u64)> {
        self.tasks.iter().map(|(&(task, class), &count)| (task, class, count))
    }

    /// Of every class.
    pub fn total(&self) -> u64 {
        self.classes.iter().sum()
    }

    /// Of one class, in every group.
    pub fn of_class(&self, class: usize) -> u64 {
        self.classes.get(class).copied().unwrap_or(0)
    }

    /// The share of the largest class.
    pub(crate) fn majority(&self) -> f64 {
        self.classes.iter().copied().max().unwrap_or(0) as f64 / self.total() as f64
    }
}

/// The labelled rows of one attribute, described.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Census {
    /// What they have.
    pub attribute: Attribute,
    /// What the user calls the task. It may be empty.
    pub task_name: String,
    /// Names in order of first appearance. Empty for a number.
    pub classes: Vec<String>,
    /// Of a number, among the train rows.
    pub spread: Spread,
    /// Without groups there is one, with an empty name.
    pub groups: Vec<String>,
    /// Empty without a task.
    pub tasks: Vec<String>,
    /// Whether each task value is a group.
    pub within_task: bool,
    /// Whether any row has a unit.
    pub has_units: bool,
    /// Rows whose vector came earlier in another split.
    pub duplicates: u64,
    /// Rows whose unit came earlier in another split.
    pub parted_units: u64,
    /// Rows whose label is a word for no value, or none of the named classes.
    pub(super) passed_over: u64,
    pub(super) are_classes_named: bool,
    /// A hash of the train rows and their labels.
    pub fingerprint: String,
    /// A hash of the train rows' places in the source.
    pub(super) train_numbers: u64,
    pub(super) counts: [Counts; 3],
}

impl Census {
    /// The rows of one split.
    pub fn counts(&self, split: Split) -> &Counts {
        &self.counts[split as usize]
    }

    /// Whether the attribute is a number, and has no classes.
    pub fn is_number(&self) -> bool {
        self.attribute.kind == AttributeKind::Number
    }

    /// The attribute, as it stands in a sentence.
    pub(crate) fn attribute_words(&self) -> &str {
        match (self.attribute.kind, self.attribute.name.as_str()) {
            (AttributeKind::Axis, _) => "the axis's label",
            (_, "") => "the label",
            (_, name) => name,
        }
    }

    pub(crate) fn task_words(&self) -> &str {
        if self.task_name.is_empty() { "the task" } else { &self.task_name }
    }

    pub(crate) fn duplicates_warning(&self) -> Option<Message> {
        let found = format!(
            "{} labelled row(s) have the same vector as a row in another split, so a classifier can score by memory. \
             Remove the duplicates, or give each the same split.",
            self.duplicates
        );
        (self.duplicates > 0).then(|| found.into())
    }

    /// Fails if the labels look like ages or scores. As classes they would take a direction each, and stay readable.
    fn check_not_measurements(&self) -> Result<()> {
        let mut numbers: Vec<f64> =
            self.classes.iter().filter_map(|class| class.replacen(',', ".", 1).parse().ok()).collect();
        numbers.sort_by(f64::total_cmp);
        let has_fractions = numbers.iter().any(|number| number.fract() != 0.0);
        let most = if has_fractions { MOST_CODES / 4 } else { MOST_CODES };
        let is_called_age =
            folded(&self.attribute.name).split(|letter: char| !letter.is_alphabetic()).any(|word| word == "age");
        // An encoder numbers classes from 0 or 1, and a sample may lack a few.
        let are_codes = !has_fractions
            && !is_called_age
            && matches!(numbers[..], [first, .., last] if first.abs() <= 1.0 && last <= 1.1 * numbers.len() as f64);
        if are_codes || numbers.len() <= most || 10 * numbers.len() < 9 * self.classes.len() {
            return Ok(());
        }
        let (count, attribute) = (self.classes.len(), self.attribute_words());
        Err(Error::input(format!(
            "the {count} values of {attribute} look like continuous measurements, such as ages, and not classes"
        ))
        .fix(message![
            "give them as ",
            argument("numeric_columns"),
            "; if they are classes, name them or number them from 0"
        ]))
    }

    pub(crate) fn has_groups(&self) -> bool {
        self.groups.len() > 1
    }

    /// Groups may be people, so one whose name is an id or a text goes by its number, in order of first appearance.
    fn group_name(&self, group: u32) -> String {
        let name = &self.groups[group as usize];
        if looks_like_category(name) { name.clone() } else { format!("group {}", group + 1) }
    }

    pub(crate) fn cell_name(&self, cell: Cell) -> String {
        let class = &self.classes[cell.class as usize];
        if self.has_groups() { format!("{} / {class}", self.group_name(cell.group)) } else { class.clone() }
    }

    /// The classes of each group that has train rows of at least two.
    pub(crate) fn contrasts(&self) -> BTreeMap<u32, Vec<u32>> {
        let mut groups: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        for cell in self.counts(Split::Train).cells.keys() {
            groups.entry(cell.group).or_default().push(cell.class);
        }
        groups.retain(|_, classes| classes.len() > 1);
        groups
    }

    /// Fails unless there is something to contrast.
    pub(super) fn check(&self) -> Result<()> {
        let varies = self.spread.deviation() > 0.0;
        if !self.is_number() {
            self.check_classes()?;
        } else if !varies {
            let problem = "the number does not vary among the train rows";
            return Err(Error::input(problem).fix("give rows with two or more values of it"));
        }
        if self.within_task && self.tasks.len() < 2 {
            return Err(Error::input(message![argument("within_task"), " needs a task of two or more values"])
                .fix(message!["give ", argument("task")]));
        }
        Ok(())
    }

    fn check_classes(&self) -> Result<()> {
        if let [only] = &self.classes[..] {
            let problem = format!("there is one class only, {}", quoted(only));
            return Err(Error::input(problem).fix("label rows of at least two"));
        } else if self.classes.is_empty() {
            return Err(Error::input("no row has a label").fix("check that the labels name rows of this source"));
        }
        if !self.are_classes_named {
            self.check_not_measurements()?;
        }
        match self.classes_where(|class| self.counts(Split::Train).of_class(class) == 0).first() {
            Some(class) => Err(Error::input(format!("the class {} has no train rows", quoted(class)))
                .fix("move some of its rows to the train split")),
            None => Ok(()),
        }
    }

    fn classes_where(&self, holds: impl Fn(usize) -> bool) -> Vec<&String> {
        self.classes.iter().enumerate().filter(|&(class, _)| holds(class)).map(|(_, name)| name).collect()
    }

    /// What may mislead about these labels, on vectors of `dim` values of which the splits `used` are read.
    pub fn warnings(&self, dim: usize, used: &[Split]) -> Notes {
        let mut notes = Notes::default();
        for &split in used {
            let mut small = self.classes_where(|class| self.counts(split).has_few_units_of(class));
            if self.is_number() && self.counts(split).has_few_units() {
                small.push(&self.attribute.name);
            }
            if !small.is_empty() {
                let (split, small) = (split.name(), examples(small));
                let trials = if self.has_units { "units" } else { "rows" };
                notes.warn(format!(
                    "the {split} split is too small to mean much: it has under {FEWEST_MEANINGFUL} {trials} of {small}"
                ));
            }
        }
        notes.warnings.extend(self.duplicates_warning());
        if self.parted_units > 0 {
            let rows = self.parted_units;
            notes.warn(format!(
                "the given splits part {rows} row(s) from the rest of their unit, so a classifier can score by memory"
            ));
        }
        let rows = format!("{} row(s) are taken as unlabelled, since {} is", self.passed_over, self.attribute_words());
        match (self.passed_over, self.is_number(), self.are_classes_named) {
            (0, ..) => {}
            (_, true, _) => notes.warn(format!("{rows} a word such as NA")),
            (_, _, true) => notes.warn(message![rows, " not among those of ", argument("classes")]),
            _ => notes.warn(message![
                rows,
                " a word such as NA, None or ?. If that is a class, name each class with ",
                argument("classes")
            ]),
        }
        let train = self.counts(Split::Train);
        if !self.is_number() && train.majority() > IMBALANCED_SHARE {
            notes.warn(message![
                "one class has most of the rows, so an accuracy near chance says little, and inlp may stop early without ",
                argument("rounds")
            ]);
        }
        if train.total() < dim as u64 {
            notes.warn("there are fewer train rows than dimensions, so an eraser may not carry over to other rows");
        }
        let contrasts = self.contrasts();
        let skipped = (0..self.groups.len() as u32).filter(|group| !contrasts.contains_key(group));
        let skipped: Vec<String> = skipped.map(|group| self.group_name(group)).collect();
        if !self.is_number() && !skipped.is_empty() {
            let (count, names) = (skipped.len(), examples(&skipped));
            let groups = if self.within_task { "task value(s)" } else { "group(s)" };
            notes.warn(format!("{count} {groups} have one class only among the train rows, and are skipped: {names}"));
        }
        notes
    }
}
