//! Which rows carry which class, gathered once into train, dev and test datasets of their own.

pub mod axis;
mod file;
pub mod gather;

use std::collections::BTreeMap;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use serde::{Deserialize, Serialize};
use unskew::v1::{self, ClassSummary, LabelSummary, Report};
use unskew_store::source::Source;
use unskew_store::{Dataset, Error, Result, Rows, quoted, sheet};

use self::axis::Axis;
use self::gather::Selection;
use crate::exec::Runner;
use crate::findings::{Findings, examples};

pub const NO_TASK: u32 = u32::MAX;
/// With fewer rows than this, a share is uncertain by more than a tenth either way.
const FEWEST_MEANINGFUL: u64 = 30;
const LOPSIDED: f64 = 0.8;

/// One class within one group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cell {
    pub group: u32,
    pub class: u32,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Label {
    pub class: u32,
    pub group: u32,
    pub task: u32,
}

impl Label {
    pub fn cell(self) -> Cell {
        Cell { group: self.group, class: self.class }
    }
}

/// The label columns of a gathered shard, whose rows are sorted by cell.
pub struct Labels<'a> {
    pub classes: &'a [u32],
    pub groups: &'a [u32],
    pub tasks: &'a [u32],
}

impl<'a> Labels<'a> {
    pub fn of(rows: &'a Rows) -> Self {
        let [classes, groups, tasks] =
            [1, 2, 3].map(|column| &rows.others[column].as_primitive::<UInt32Type>().values()[..]);
        Self { classes, groups, tasks }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Label {
        Label { class: self.classes[index], group: self.groups[index], task: self.tasks[index] }
    }

    /// Each cell's stretch of rows.
    pub fn runs(&self) -> Vec<(Cell, Range<usize>)> {
        let mut runs: Vec<(Cell, Range<usize>)> = Vec::new();
        for (index, cell) in (0..self.classes.len()).map(|index| self.get(index).cell()).enumerate() {
            match runs.last_mut() {
                Some((last, range)) if *last == cell => range.end += 1,
                _ => runs.push((cell, index..index + 1)),
            }
        }
        runs
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Split {
    pub rows: Dataset,
    pub counts: BTreeMap<Cell, u64>,
}

impl Split {
    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    pub fn class_count(&self, class: usize) -> u64 {
        self.counts.iter().filter(|(cell, _)| cell.class as usize == class).map(|(_, count)| count).sum()
    }

    /// The share of the largest class.
    pub fn majority(&self) -> f64 {
        let mut classes = BTreeMap::new();
        self.counts.iter().for_each(|(cell, count)| *classes.entry(cell.class).or_insert(0) += count);
        classes.into_values().max().unwrap_or(0) as f64 / self.rows.rows() as f64
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Labelled {
    pub train: Split,
    pub dev: Split,
    pub test: Split,
    /// Names in order of first appearance. Without groups there is one, with an empty name.
    pub classes: Vec<String>,
    pub groups: Vec<String>,
    pub tasks: Vec<String>,
    /// A hash of the train rows and their labels.
    pub fingerprint: String,
}

impl Labelled {
    pub fn dim(&self) -> usize {
        self.train.rows.dim()
    }

    pub fn cell_name(&self, cell: Cell) -> String {
        let class = &self.classes[cell.class as usize];
        if self.groups.len() > 1 { format!("{} / {class}", self.groups[cell.group as usize]) } else { class.clone() }
    }

    /// The classes of each group that has train rows of at least two.
    pub fn contrasts(&self) -> BTreeMap<u32, Vec<u32>> {
        let mut groups: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        self.train.counts.keys().for_each(|cell| groups.entry(cell.group).or_default().push(cell.class));
        groups.retain(|_, classes| classes.len() > 1);
        groups
    }

    fn check(&self, report: &mut Report) -> Result<()> {
        match &self.classes[..] {
            [] => return Err(Error::input("no row has a label").fix("check that the labels name rows of this source")),
            [only] => {
                return Err(Error::input(format!("there is one class only, {}", quoted(only)))
                    .fix("label rows of at least two"));
            }
            _ => {}
        }
        if let Some(class) = (0..self.classes.len()).find(|&class| self.train.class_count(class) == 0) {
            let problem = format!("the class {} has no train rows", quoted(&self.classes[class]));
            return Err(Error::input(problem).fix("move some of its rows to the train split"));
        }
        for (name, split) in [("train", &self.train), ("dev", &self.dev), ("test", &self.test)] {
            let small: Vec<&String> = (0..self.classes.len())
                .filter(|&class| split.class_count(class) < FEWEST_MEANINGFUL)
                .map(|class| &self.classes[class])
                .collect();
            if !small.is_empty() {
                let classes = examples(small);
                report.warn(format!(
                    "the {name} split is too small to mean much: it has under {FEWEST_MEANINGFUL} rows of {classes}"
                ));
            }
        }
        // They are not merged, since "C" and "C++" are two classes.
        let mut spellings = BTreeMap::new();
        for class in &self.classes {
            let letters: String = sheet::folded(class).chars().filter(|letter| letter.is_alphanumeric()).collect();
            if let Some(first) = spellings.insert(letters, class) {
                let both = examples([first, class]);
                report.warn(format!("the labels {both} differ only in punctuation or blanks, and are two classes"));
                break;
            }
        }
        if self.train.majority() > LOPSIDED {
            report.warn("one class has most of the rows, so an accuracy near chance says little, and inlp may stop early without --rounds");
        }
        if self.train.rows.rows() < self.dim() as u64 {
            report.warn("there are fewer train rows than dimensions, so an eraser may not carry over to other rows");
        }
        let contrasts = self.contrasts();
        let skipped: Vec<&String> =
            (0..).zip(&self.groups).filter(|(group, _)| !contrasts.contains_key(group)).map(|(_, name)| name).collect();
        if !skipped.is_empty() {
            report.warn(format!(
                "{} group(s) have one class only among the train rows, and are skipped: {}",
                skipped.len(),
                examples(skipped)
            ));
        }
        Ok(())
    }
}

/// Whether the classes come from a file or a column, and not from the axis.
pub fn are_given(labels: &v1::Labels) -> bool {
    !labels.file.is_empty() || !labels.label_column.is_empty()
}

/// Gathers the train rows, with `held_out` also the dev and test rows, and describes them in the report.
pub fn label(
    runner: &Runner,
    source: &Source,
    labels: &v1::Labels,
    axis: Option<&Axis>,
    encoding: Option<&str>,
    held_out: bool,
    report: &mut Report,
) -> Result<Labelled> {
    let dataset = &source.content.dataset;
    let column = |name: &String| {
        (!name.is_empty())
            .then(|| dataset.layout.other(name).map_err(|error| error.about(&source.location)))
            .transpose()
    };
    let columns = [
        column(&labels.label_column)?,
        column(&labels.split_column)?,
        column(&labels.group_column)?,
        column(&labels.task_column)?,
    ];
    let listed = match axis {
        _ if !labels.file.is_empty() => Some(file::read(runner, source, &labels.file, encoding, report)?),
        Some(axis) if !are_given(labels) => Some(axis.classes(source, runner.seed)?),
        _ => None,
    };
    let labelled = gather::gather(runner, dataset, Selection { listed, columns }, held_out)?;
    let origin = if labels.file.is_empty() {
        source.location.to_string()
    } else {
        unskew_store::Location::parse(&labels.file)?.to_string()
    };
    labelled.check(report).map_err(|error| error.about(origin))?;
    let summary = |(class, name): (usize, &String)| ClassSummary {
        name: name.clone(),
        train: labelled.train.class_count(class),
        dev: labelled.dev.class_count(class),
        test: labelled.test.class_count(class),
    };
    report.labels = Some(LabelSummary {
        from_axis: !are_given(labels),
        poles: axis.map(|axis| axis.poles.to_vec()).unwrap_or_default(),
        classes: labelled.classes.iter().enumerate().map(summary).collect(),
        fingerprint: labelled.fingerprint.clone(),
    });
    Ok(labelled)
}
