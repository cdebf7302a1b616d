//! What the caller knows about each row.

use foldhash::HashMap;

use crate::labels::{Attribute, AttributeKind, LabelTexts, SplitSettings};
use crate::{Error, Result};

/// A value for each row, as text. A blank one is missing.
#[derive(Debug, Clone)]
pub struct Column {
    name: String,
    /// Positions in `texts`. Any other is a missing value.
    codes: Vec<u32>,
    texts: Vec<String>,
}

impl Column {
    /// From each row's text.
    pub fn of<T: AsRef<str>>(name: &str, values: impl IntoIterator<Item = T>) -> Self {
        let mut texts = Vec::new();
        let mut known: HashMap<String, u32> = HashMap::default();
        let code = |value: T| {
            *known.entry(value.as_ref().to_owned()).or_insert_with_key(|text| {
                texts.push(text.clone());
                texts.len() as u32 - 1
            })
        };
        let codes = values.into_iter().map(code).collect();
        Self::coded(name, codes, texts)
    }

    /// From each row's number. A row with NaN has no value.
    pub fn of_numbers(name: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let text = |value: f64| if value.is_nan() { String::new() } else { format!("{value:e}") };
        Self::of(name, values.into_iter().map(text))
    }

    /// From each row's position in `texts`. A row whose code is past their end has no value.
    pub fn coded(name: &str, codes: Vec<u32>, texts: Vec<String>) -> Self {
        Self { name: name.to_owned(), codes, texts }
    }

    /// What the caller calls it.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn text(&self, row: usize) -> &str {
        self.texts.get(self.codes[row] as usize).map_or("", String::as_str)
    }
}

/// The attributes to erase, and what else is known of each row.
///
/// A row may lack any of them, and one with none is never fitted on. The others are split at random: 49% train, 21% dev and 30% test.
#[derive(Debug, Clone, Default)]
pub struct Attributes {
    labels: Vec<Column>,
    numbers: Vec<Column>,
    task: Option<Column>,
    group: Option<Column>,
    split: Option<Column>,
    unit: Option<Column>,
    classes: Vec<String>,
    all_train: bool,
    within_task: Option<bool>,
}

impl Attributes {
    /// One attribute of two or more classes, which are compared without regard to letter case.
    pub fn new(labels: Column) -> Self {
        Self::default().labels(labels)
    }

    /// With one more attribute of classes.
    pub fn labels(mut self, labels: Column) -> Self {
        self.labels.push(labels);
        self
    }

    /// With an attribute that is a number, such as age.
    pub fn number(mut self, numbers: Column) -> Self {
        self.numbers.push(numbers);
        self
    }

    /// Names a class by its spellings, with commas between them and its name first, as in `male,m,man`. Once any is
    /// named, a row with another label is unlabelled.
    pub fn class(mut self, spellings: &str) -> Self {
        self.classes.push(spellings.to_owned());
        self
    }

    /// With a task that should survive, within each value of which the classes are contrasted.
    pub fn task(self, task: Column) -> Self {
        Self { task: Some(task), ..self }
    }

    /// With groups, within each of which the classes are contrasted.
    pub fn group(self, group: Column) -> Self {
        Self { group: Some(group), ..self }
    }

    /// With `train`, `dev` or `test` for each row.
    pub fn split(self, split: Column) -> Self {
        Self { split: Some(split), ..self }
    }

    /// With units: rows that belong together, such as one person's, and stay in one split.
    pub fn unit(self, unit: Column) -> Self {
        Self { unit: Some(unit), ..self }
    }

    /// With the classes contrasted within each value of the task, as they are by default. It fails if there is no task.
    pub fn within_task(self) -> Self {
        Self { within_task: Some(true), ..self }
    }

    /// With the classes made alike overall, although there is a task.
    pub fn overall(self) -> Self {
        Self { within_task: Some(false), ..self }
    }

    /// With every labelled row a train row, which leaves none to measure on.
    pub fn all_train(self) -> Self {
        Self { all_train: true, ..self }
    }

    /// For a fit that is not measured: every labelled row is a train row, unless a split is given.
    pub fn for_fitting(self) -> Self {
        if self.split.is_some() { self } else { self.all_train() }
    }

    pub(super) fn settings(&self, seed: u64) -> SplitSettings {
        let described = |kind| move |column: &Column| Attribute { name: column.name.clone(), kind };
        let labels = self.labels.iter().map(described(AttributeKind::Classes));
        let numbers = self.numbers.iter().map(described(AttributeKind::Number));
        SplitSettings {
            seed,
            all_train: self.all_train,
            within_task: self.within_task,
            classes: self.classes.clone(),
            attributes: labels.chain(numbers).collect(),
            task_name: self.task.as_ref().map(|task| task.name.clone()).unwrap_or_default(),
        }
    }

    /// Fails unless each column has a value for each of `rows`.
    pub(super) fn check(&self, rows: usize) -> Result<()> {
        if self.labels.is_empty() && self.numbers.is_empty() {
            return Err(Error::input("there is no attribute to erase"));
        }
        let labels = self.labels.iter().map(|column| ("labels", Some(column)));
        let numbers = self.numbers.iter().map(|column| ("numbers", Some(column)));
        let others = [
            ("tasks", self.task.as_ref()),
            ("groups", self.group.as_ref()),
            ("splits", self.split.as_ref()),
            ("units", self.unit.as_ref()),
        ];
        for (what, column) in labels.chain(numbers).chain(others) {
            if let Some(column) = column.filter(|column| column.codes.len() != rows) {
                let problem = format!("there are {} {what} for {rows} rows", column.codes.len());
                return Err(Error::input(problem).fix("give one for each row"));
            }
        }
        Ok(())
    }

    /// A row's value of each attribute.
    pub(super) fn values(&self, row: usize) -> impl Iterator<Item = &str> {
        self.labels.iter().chain(&self.numbers).map(move |column| column.text(row))
    }

    pub(super) fn texts(&self, row: usize) -> LabelTexts<'_> {
        let columns = [&self.split, &self.group, &self.task, &self.unit];
        let [split, group, task, unit] = columns.map(|column| column.as_ref().map_or("", |own| own.text(row)));
        LabelTexts { split, group, task, unit }
    }
}
