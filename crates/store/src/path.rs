//! The way to a value inside a column, as in `payload.gender` or `data[0].embedding`.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Each step is a key, or a position in a list.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Path(pub Vec<String>);

impl Path {
    pub fn parse(text: &str) -> Self {
        Self(text.split(['.', '[', ']']).filter(|step| !step.is_empty()).map(str::to_owned).collect())
    }

    pub fn then(&self, step: &str) -> Self {
        Self(self.0.iter().map(String::as_str).chain([step]).map(str::to_owned).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// As it follows a column's name.
impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let is_position = |step: &str| step.parse::<usize>().is_ok();
        let write = |step: &String| if is_position(step) { write!(out, "[{step}]") } else { write!(out, ".{step}") };
        self.0.iter().try_for_each(write)
    }
}

/// The position of a name among some, as it is written or else in any letter case.
pub fn position<'a>(names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Option<usize> {
    let exact = names.clone().position(|name| name == wanted);
    exact.or_else(|| names.map(str::trim).position(|name| name.eq_ignore_ascii_case(wanted)))
}
