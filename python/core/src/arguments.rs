//! The dictionaries and names that Python passes, as the core's types.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use unskew_core::message::quoted;
use unskew_core::metrics::{Evaluation, Family};
use unskew_core::{Attributes, Column, Method, Session, methods};

use crate::errors::raised;

/// A name, a code for each row, and the text of each code.
type Coded<'py> = (String, PyReadonlyArray1<'py, i32>, Vec<String>);

fn column((name, codes, texts): Coded) -> Column {
    // −1, which is no value, becomes a position past the end.
    Column::coded(&name, codes.as_array().iter().map(|&code| code as u32).collect(), texts)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct LabelArguments<'py> {
    attributes: Vec<Coded<'py>>,
    numbers: Vec<Coded<'py>>,
    task: Option<Coded<'py>>,
    group: Option<Coded<'py>>,
    split: Option<Coded<'py>>,
    unit: Option<Coded<'py>>,
    classes: Vec<String>,
}

impl LabelArguments<'_> {
    pub fn parse(self, settings: &FitArguments) -> Attributes {
        let of_classes = self.attributes.into_iter().map(column).fold(Attributes::default(), Attributes::labels);
        let of_classes = self.classes.iter().map(String::as_str).fold(of_classes, Attributes::class);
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
        match settings.within_task {
            Some(true) => attributes.within_task(),
            Some(false) => attributes.overall(),
            None => attributes,
        }
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct FitArguments {
    of_methods: methods::Settings,
    normalize: Option<bool>,
    within_task: Option<bool>,
    pub refit: bool,
    seed: u64,
    threads: Option<usize>,
}

impl FitArguments {
    pub fn session(&self) -> PyResult<Session> {
        let mut session = Session::new(self.threads).map_err(raised)?;
        session.seed = self.seed;
        session.normalize = self.normalize == Some(true);
        session.keep_unit_length = self.normalize != Some(false);
        Ok(session)
    }

    /// The methods of these names, each once.
    pub fn methods(&self, names: &[String]) -> PyResult<Vec<Method>> {
        let chosen = Method::chosen(names, &self.of_methods).map_err(|mut error| {
            // The message names the keyword.
            error.subject = None;
            raised(error)
        })?;
        if chosen.iter().any(|method| matches!(method, Method::Hard { .. })) {
            return Err(PyValueError::new_err("the method hard needs words, which an array lacks; use unskew.run"));
        }
        Ok(chosen)
    }
}

/// With no names, every family.
pub fn evaluation(families: &[String]) -> PyResult<Evaluation> {
    let known = unskew_pipeline::family_names().collect::<Vec<_>>().join(", ");
    let parse = |name: &String| {
        let problem = format!("{} is not a family of metrics; use any of {known}", quoted(name));
        Family::named(name).ok_or_else(|| PyValueError::new_err(problem))
    };
    let families = match families {
        [] => return Ok(Evaluation::default()),
        [only] if only.eq_ignore_ascii_case("none") => Vec::new(),
        named => named.iter().map(parse).collect::<PyResult<_>>()?,
    };
    Ok(Evaluation { families, ..Evaluation::default() })
}
