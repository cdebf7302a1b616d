//! Numbers and counts the labels of one attribute, as its rows go by.

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::number::{Spread, parse_number};
use super::{Attribute, AttributeKind, Census, Counts, Label, LabelTexts, NO_TASK, NO_UNIT, Names, Split};
use crate::message::{Input, message, quoted};
use crate::{Error, Result};

/// Far more than any attribute, group or task has: a column with more is of ids or measurements.
const MOST_NAMES: usize = 4096;

#[derive(Default)]
pub(super) struct Roll {
    attribute: Attribute,
    within_task: bool,
    classes: Names,
    groups: Names,
    tasks: Names,
    spread: Spread,
    fingerprint: Xxh3,
    train_numbers: Xxh3,
    counts: [Counts; 3],
}

impl Roll {
    pub fn new(attribute: Attribute, within_task: bool) -> Self {
        Self { attribute, within_task, ..Self::default() }
    }

    pub fn label(&mut self, number: u64, text: &str, texts: LabelTexts) -> Result<Label> {
        let task = texts.task.trim();
        let unit = texts.unit.trim();
        let group = match (self.within_task, texts.group.trim()) {
            (false, _) => numbered(&mut self.groups, texts.group, "groups")?,
            (true, "") => numbered(&mut self.groups, task, "groups")?,
            (true, group) => numbered(&mut self.groups, &format!("{group} / {task}"), "groups")?,
        };
        let (class, value) = match self.attribute.kind {
            AttributeKind::Number => {
                let place =
                    |error: Error| error.about(&format!("{} in row {}", quoted(&self.attribute.name), number + 1));
                (0, parse_number(text).map_err(place)?)
            }
            AttributeKind::Classes | AttributeKind::Axis => (numbered(&mut self.classes, text, "labels")?, 0.0),
        };
        Ok(Label {
            class,
            value,
            group,
            task: if task.is_empty() { NO_TASK } else { numbered(&mut self.tasks, task, "tasks")? },
            unit: if unit.is_empty() { NO_UNIT } else { xxh3_64(unit.as_bytes()) | 1 },
        })
    }

    /// Whether its class has a train row yet.
    pub fn is_trained(&self, label: Label) -> bool {
        self.counts[Split::Train as usize].of_class(label.class as usize) > 0
    }

    pub fn count(&mut self, number: u64, split: Split, label: Label, vector: &[f32]) {
        self.counts[split as usize].add(label);
        if split != Split::Train {
            return;
        }
        self.train_numbers.update(&number.to_le_bytes());
        self.fingerprint.update(bytemuck::cast_slice(&[label.class, label.group, label.task]));
        self.fingerprint.update(bytemuck::cast_slice(vector));
        if self.attribute.kind == AttributeKind::Number {
            self.fingerprint.update(&label.value.to_le_bytes());
            self.spread.add(label.value);
        }
    }

    /// Without what all attributes share.
    pub fn census(self) -> Census {
        Census {
            attribute: self.attribute,
            classes: self.classes.names,
            groups: self.groups.names,
            tasks: self.tasks.names,
            within_task: self.within_task,
            spread: self.spread,
            fingerprint: format!("{:032x}", self.fingerprint.digest128()),
            train_numbers: self.train_numbers.digest(),
            counts: self.counts,
            ..Census::default()
        }
    }
}

fn numbered(names: &mut Names, name: &str, what: &str) -> Result<u32> {
    let id = names.id(name);
    if names.names.len() > MOST_NAMES {
        let problem = format!("there are more distinct {what} than the limit of {MOST_NAMES}");
        let as_number = if what == "labels" { message![", or measurements as ", Input::Numbers] } else { "".into() };
        return Err(Error::remediable(problem, message!["give a column of classes", as_number]));
    }
    Ok(id)
}
