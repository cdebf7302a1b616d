//! Numbers the labels of one attribute, as its rows go by.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Attribute, AttributeKind, Label, LabelTexts, NO_TASK, NO_UNIT, Names, number::parse_number};
use crate::message::{argument, message, quoted};
use crate::{Error, Result};

/// Far more than any attribute, group or task has: a column with more is of ids or measurements.
const MOST_NAMES: usize = 4096;

/// A class's first train row.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct FirstTrain {
    pub number: u64,
    /// The unit that must follow it, if no split was given.
    pub unit: Option<u64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct LabelEncoder {
    pub attribute: Attribute,
    within_task: bool,
    pub classes: Names,
    pub groups: Names,
    pub tasks: Names,
    pub first_trains: BTreeMap<u32, FirstTrain>,
}

impl LabelEncoder {
    pub fn new(attribute: Attribute, within_task: bool) -> Self {
        Self { attribute, within_task, ..Self::default() }
    }

    pub fn label(&mut self, number: u64, text: &str, texts: LabelTexts) -> Result<Label> {
        let task = texts.task.trim();
        let unit = texts.unit.trim();
        let group = match (self.within_task && !task.is_empty(), texts.group.trim()) {
            (false, _) => numbered(&mut self.groups, texts.group, "groups")?,
            (true, "") => numbered(&mut self.groups, task, "tasks")?,
            (true, group) => numbered(&mut self.groups, &format!("{group} / {task}"), "groups")?,
        };
        let (class, value) = match self.attribute.kind {
            AttributeKind::Number => {
                let place =
                    |error: Error| error.prefixed(&format!("{} in row {}", quoted(&self.attribute.name), number + 1));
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

    /// Whether its class has a train row before this one.
    pub fn is_trained(&self, label: Label, number: u64) -> bool {
        self.first_trains.get(&label.class).is_some_and(|first| first.number < number)
    }

    /// It grows with all that is learned.
    pub fn size(&self) -> usize {
        self.classes.names.len() + self.groups.names.len() + self.tasks.names.len() + self.first_trains.len()
    }

    /// Adds what was met in later rows. Returns the units that must now be train rows.
    pub fn learn(&mut self, later: &Self) -> Result<Vec<u64>> {
        later.groups.names.iter().try_for_each(|name| numbered(&mut self.groups, name, "groups").map(drop))?;
        later.tasks.names.iter().try_for_each(|name| numbered(&mut self.tasks, name, "tasks").map(drop))?;
        let classes = later.classes.names.iter().map(|name| numbered(&mut self.classes, name, "labels"));
        let classes = classes.collect::<Result<Vec<u32>>>()?;
        let mut units = Vec::new();
        for (&class, &first) in &later.first_trains {
            // A number has no names, and one class.
            self.first_trains.entry(classes.get(class as usize).copied().unwrap_or(0)).or_insert_with(|| {
                units.extend(first.unit);
                first
            });
        }
        Ok(units)
    }
}

fn numbered(names: &mut Names, name: &str, what: &str) -> Result<u32> {
    let id = names.id(name);
    if names.names.len() > MOST_NAMES {
        let problem = format!("there are more distinct {what} than the limit of {MOST_NAMES}");
        let as_number =
            if what == "labels" { message![", or measurements as ", argument("numeric_columns")] } else { "".into() };
        return Err(Error::input(problem).fix(message!["give a column of classes", as_number]));
    }
    Ok(id)
}
