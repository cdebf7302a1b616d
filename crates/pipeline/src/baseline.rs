//! An earlier report, and which of its spaces each of this job's is compared with.

use serde::{Deserialize, Serialize};
use unskew::v1::Report;
use unskew_core::message::{argument_with, message};
use unskew_store::source::{fetch, finished_folders};
use unskew_store::{Error, Location, Result, Store, quoted, sheet};

use crate::reporting::REPORT_VERSION;

const ORIGINAL: &str = "original";

#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    /// Each space's name, and its metrics' names and values.
    spaces: Vec<(String, Vec<(String, f64)>)>,
    /// The space that the user named.
    chosen: Option<String>,
}

fn read_report(store: &Store, url: &str) -> Result<Report> {
    let object = fetch(store, url)?;
    let report = unskew::json::from_stored_json::<Report>(&sheet::read_text(store, &object, None)?);
    match report.ok().filter(|report| report.format_version > 0) {
        Some(report) if report.format_version <= REPORT_VERSION => Ok(report),
        Some(_) => {
            Err(Error::input("the report is of a later format").about(object.name()).fix("upgrade unskew to read it"))
        }
        None => Err(Error::input("this is not a report.json of unskew").about(object.name())),
    }
}

/// `{latest}` is the last run with a report, and `{passed}` the last in which no gate tripped. There may be none yet.
fn find_report(store: &Store, url: &str) -> Result<Option<Report>> {
    let Some(placeholder) = ["{latest}", "{passed}"].into_iter().find(|placeholder| url.contains(placeholder)) else {
        return read_report(store, url).map(Some);
    };
    for candidate in finished_folders(store, url, placeholder)? {
        if store.pin(&Location::parse(&candidate)?)?.is_some() {
            let report = read_report(store, &candidate)?;
            if placeholder == "{latest}" || !report.gate_tripped() {
                return Ok(Some(report));
            }
        }
    }
    Ok(None)
}

impl Baseline {
    /// From `REPORT` or `REPORT#SPACE`. Fails if a job that erases nothing could mean several of its spaces.
    pub fn read(store: &Store, argument: &str, is_erasing: bool) -> Result<Option<Self>> {
        let is_space = |name: &str| !name.is_empty() && !name.contains(['/', '\\', '.']);
        let (url, chosen) = match argument.rsplit_once('#') {
            Some((url, name)) if is_space(name) => (url, Some(name.trim().to_lowercase())),
            _ => (argument, None),
        };
        let Some(report) = find_report(store, url)? else { return Ok(None) };
        let figures = |space: unskew::v1::Space| {
            (space.name, space.metrics.into_iter().filter_map(|metric| Some((metric.name, metric.value?))).collect())
        };
        let baseline = Self { spaces: report.spaces.into_iter().map(figures).collect(), chosen };
        match &baseline.chosen {
            Some(name) if baseline.space(name).is_none() => {
                Err(baseline.unclear(&format!("it has no space {}", quoted(name))))
            }
            None if !is_erasing && baseline.spaces.len() > 1 => Err(baseline
                .unclear("it is not clear whether these rows are to be compared with its erased or its original ones")),
            _ => Ok(Some(baseline)),
        }
        .map_err(|error| {
            error.about(Location::parse(url).map_or_else(|_| "the baseline".to_owned(), |url| url.to_string()))
        })
    }

    fn space(&self, name: &str) -> Option<&[(String, f64)]> {
        self.spaces.iter().find(|(own, _)| own == name).map(|(_, figures)| &figures[..])
    }

    /// An error whose remedy is to name a space.
    pub fn unclear(&self, problem: &str) -> Error {
        let names: Vec<&str> = self.spaces.iter().map(|(name, _)| name.as_str()).collect();
        let remedy = format!(", where SPACE is one of {}", names.join(", "));
        Error::input(problem).fix(message!["give ", argument_with("baseline", "REPORT#SPACE"), remedy])
    }

    /// Gives each of a report's figures its change. A named space stands for every space that gates judge.
    pub fn compare(&self, report: &mut Report) {
        let is_alone = report.spaces.len() == 1;
        for space in &mut report.spaces {
            let name = self.chosen.as_ref().filter(|_| is_alone || space.name != ORIGINAL).unwrap_or(&space.name);
            for (name, before) in self.space(name).unwrap_or_default() {
                for metric in space.metrics.iter_mut().filter(|metric| metric.name == *name) {
                    metric.baseline = Some(*before);
                    metric.delta = metric.value.map(|now| now - before);
                }
            }
        }
    }
}
