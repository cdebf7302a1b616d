//! Labels from a table of tokens.

use unskew::v1::Report;
use unskew_store::source::{Source, fetch};
use unskew_store::{Error, Place, Result, quoted, sheet};

use super::gather::{Listed, Names, parse_split};
use crate::exec::Runner;
use crate::findings::{Findings, examples};
use crate::lexicon;

const COLUMNS: [&[&str]; 5] = [sheet::TOKEN, &["label", "class", "labels"], &["split"], &["group"], &["task"]];

pub fn read(
    runner: &Runner,
    source: &Source,
    url: &str,
    encoding: Option<&str>,
    report: &mut Report,
) -> Result<Listed> {
    let object = fetch(runner.store, url)?;
    let table = sheet::table(&sheet::read_text(runner.store, &object, encoding)?, &COLUMNS, 2);
    let mut rows = table.map_err(|error| error.about(object.name()))?;
    rows.retain(|row| !row.cells[1].trim().is_empty());
    if rows.is_empty() {
        return Err(Error::input("no row has a label").about(object.name()));
    }
    let blame =
        |row: &sheet::Row, error: Error| error.about(object.name()).at(Place::Line(row.line)).token(&row.cells[0]);
    let conflict = |first: &sheet::Row, second: &sheet::Row| {
        let differing = (1..COLUMNS.len())
            .find(|&column| sheet::folded(&first.cells[column]) != sheet::folded(&second.cells[column]))?;
        let (what, here, there) =
            (COLUMNS[differing][0], quoted(&second.cells[differing]), quoted(&first.cells[differing]));
        Some(blame(
            second,
            Error::input(format!("conflicting {what}s: {here} here, and {there} on line {}", first.line))
                .fix("keep one"),
        ))
    };

    let matches = lexicon::find(runner, source, rows.iter().map(|row| row.cells[0].as_str()))?;
    let (mut found, mut missing, mut fallbacks) = (Vec::new(), Vec::new(), Vec::new());
    for (row, place) in rows.iter().zip(&matches) {
        parse_split(&row.cells[2]).map_err(|error| blame(row, error))?;
        match place {
            Some(place) => found.push((place, row)),
            None => missing.push(row.cells[0].clone()),
        }
    }
    found.sort_by_key(|(place, _)| (place.row, place.fallback.is_some()));
    let (mut listed, mut names) = (Vec::new(), Names::default());
    for same_row in found.chunk_by(|a, b| a.0.row == b.0.row) {
        let (place, first) = same_row[0];
        for &(other_place, other) in &same_row[1..] {
            // "Nurse" does not take the row of "nurse" away from it.
            if other_place.fallback.is_some() && place.fallback.is_none() {
                missing.push(other.cells[0].clone());
            } else if let Some(error) = conflict(first, other) {
                return Err(error);
            }
        }
        fallbacks.extend(place.fallback.iter().map(|token| format!("{} → {token}", first.cells[0])));
        listed.push((place.row, [1, 2, 3, 4].map(|column| names.id(&first.cells[column]))));
    }
    if listed.is_empty() {
        let problem = format!("none of its {} labelled tokens is in the source", rows.len());
        return Err(Error::input(problem)
            .about(object.name())
            .fix("check the spelling, or name the source's column with --token-column"));
    }
    if !missing.is_empty() {
        report.warn(format!(
            "{} of {} labelled tokens are missing from the source: {}",
            missing.len(),
            rows.len(),
            examples(&missing)
        ));
    }
    report.looked_up("labels", missing, fallbacks);
    Ok(Listed { rows: listed, names: names.names })
}
