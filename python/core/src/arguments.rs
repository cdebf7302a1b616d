//! The dictionaries and names that Python passes, as the core's types.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use unskew_core::message::quoted;
use unskew_core::metrics::{Evaluation, Family};
use unskew_core::{Attributes, Column, Method, Session, methods};

use crate::errors::from_core;

/// A name, a code for each row, and the text of each code.
type Coded<'py> = (String, PyReadonlyArray1<'py, i32>, Vec<String>);

fn column((name, codes, texts): Coded) -> Column {
    // −1, which is no value, becomes a position past the end.
    Column::coded(&name, codes.as_array().iter().map(|&code| code as u32).collect(), texts)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Labels<'py> {
    attributes: Vec<Coded<'py>>,
    numbers: Vec<Coded<'py>>,
    task: Option<Coded<'py>>,
    group: Option<Coded<'py>>,
    split: Option<Coded<'py>>,
    unit: Option<Coded<'py>>,
}

impl Labels<'_> {
    pub fn has_split(&self) -> bool {
        self.split.is_some()
    }

    pub fn parse(self, settings: &Settings) -> Attributes {
        let of_classes = self.attributes.into_iter().map(column).fold(Attributes::default(), Attributes::labels);
        let mut attributes = self.numbers.into_iter().map(column).fold(of_classes, Attributes::number);
        if let Some(task) = self.task {
            attributes = attributes.task(column(task));
        }
        if let Some(group) = self.group {
            attributes = attributes.group(column(group));
        }
        if let Some(split) = self.split {
            attributes = attributes.split(column(split));
        }
        if let Some(unit) = self.unit {
            attributes = attributes.unit(column(unit));
        }
        if settings.within_task { attributes.within_task() } else { attributes }
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    rounds: Option<u32>,
    rank: Option<usize>,
    normalize: bool,
    within_task: bool,
    pub refit: bool,
    seed: u64,
    threads: Option<usize>,
}

impl Settings {
    pub fn session(&self) -> PyResult<Session> {
        let mut session = Session::new(self.threads).map_err(from_core)?;
        session.seed = self.seed;
        session.normalize = self.normalize;
        Ok(session)
    }

    /// The methods of these names, each once. Fails if a setting is for none of them.
    pub fn methods(&self, names: &[String]) -> PyResult<Vec<Method>> {
        let settings = methods::Settings { rounds: self.rounds, rank: self.rank, ..methods::Settings::default() };
        let mut chosen = Vec::new();
        for name in names {
            let method = Method::named(name, &settings).ok_or_else(|| unknown_method(name))?;
            if matches!(method, Method::Hard { .. }) {
                return Err(PyValueError::new_err("the method hard needs words, which an array lacks; use unskew.run"));
            } else if !chosen.contains(&method) {
                chosen.push(method);
            }
        }
        for (setting, is_given) in [("rounds", self.rounds.is_some()), ("rank", self.rank.is_some())] {
            if is_given && !chosen.iter().any(|method| method.has_setting(setting)) {
                let users = method_list(|method| method.has_setting(setting));
                return Err(PyValueError::new_err(format!("{setting}= is for the method {users}")));
            }
        }
        Ok(chosen)
    }
}

fn method_list(is_listed: impl Fn(&Method) -> bool) -> String {
    Method::all().into_iter().filter(is_listed).map(|method| method.name()).collect::<Vec<_>>().join(", ")
}

fn unknown_method(name: &str) -> PyErr {
    let known = method_list(|method| !matches!(method, Method::Hard { .. }));
    PyValueError::new_err(format!("the method {} is not known; use {known}", quoted(name)))
}

/// With no names, every family.
pub fn evaluation(families: &[String]) -> PyResult<Evaluation> {
    let parse = |name: &String| {
        Family::named(name).ok_or_else(|| {
            let known: Vec<&str> = unskew_pipeline::family_names().collect();
            PyValueError::new_err(format!(
                "{} is not a family of metrics; use any of {}",
                quoted(name),
                known.join(", ")
            ))
        })
    };
    let families = match families {
        [] => return Ok(Evaluation::default()),
        [only] if only.eq_ignore_ascii_case("none") => Vec::new(),
        named => named.iter().map(parse).collect::<PyResult<_>>()?,
    };
    Ok(Evaluation { families, ..Evaluation::default() })
}
