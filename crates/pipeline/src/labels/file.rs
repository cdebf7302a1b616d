//! Labels from a table of tokens.

use unskew_core::findings::Notes;
use unskew_core::labels::{Names, Split, folded};
use unskew_core::message::{argument, examples, message};
use unskew_core::words::{self, Match, Table};
use unskew_store::source::{Source, fetch};
use unskew_store::{Error, Place, Result, Runner, quoted, sheet};

use super::listed::{Fields, Listed};
use crate::spec::Labelling;

/// Beside a class of so many lines, one of a single line stands out.
const ENOUGH_LINES: usize = 5;
const COLUMNS: [&[&str]; 5] = [sheet::TOKEN, &["label", "class", "labels"], &["split"], &["group"], &["task"]];

struct Line {
    number: u64,
    token: String,
    fields: Fields<String>,
}

impl Line {
    fn new(row: sheet::SheetRow) -> Option<Self> {
        let [token, label, split, group, task] = row.cells.try_into().ok()?;
        let [split, group, task] =
            [split, group, task].map(|cell: String| if sheet::is_missing(&cell) { String::new() } else { cell });
        Some(Self { number: row.line, token, fields: Fields { label, split, group, task, unit: String::new() } })
    }

    fn blame(&self, error: Error) -> Error {
        error.at(Place::Line(self.number)).token(&self.token)
    }

    /// Fails unless it says what an earlier line said of the same row.
    fn agree_with(&self, earlier: &Self) -> Result<()> {
        let Fields { label, split, group, task, .. } = self.fields.as_ref().zip(earlier.fields.as_ref());
        for (what, (here, there)) in [("label", label), ("split", split), ("group", group), ("task", task)] {
            if folded(here) != folded(there) {
                let [here, there] = [quoted(here), quoted(there)];
                let problem = format!("conflicting {what}s: {here} here, and {there} on line {}", earlier.number);
                return Err(self.blame(Error::input(problem).fix("keep one")));
            }
        }
        Ok(())
    }
}

/// Fails if the first line is likely a header of names that we do not know: no other line has its label.
fn check_first(lines: &[Line]) -> Result<()> {
    let count = |label: &str| lines.iter().filter(|line| line.fields.label == label).take(ENOUGH_LINES).count();
    match lines {
        [] => Err(Error::input("no row has a label")),
        [first, second, ..]
            if first.number == 1 && count(&first.fields.label) == 1 && count(&second.fields.label) == ENOUGH_LINES =>
        {
            Err(first
                .blame(Error::input("this line may be a header, since no other has its label"))
                .fix(r#"start the file with a row of "token", "label""#))
        }
        _ => Ok(()),
    }
}

pub fn read(runner: &Runner, source: &Source, url: &str, asked: &Labelling, notes: &mut Notes) -> Result<Listed> {
    let object = fetch(runner.store, url)?;
    let about_file = |error: Error| error.about(object.name());
    let text = sheet::read_text(runner.store, &object, asked.encoding.as_deref())?;
    let rows = sheet::table(&text, &COLUMNS, 2).map_err(about_file)?.into_iter().filter_map(Line::new);
    let lines: Vec<Line> = rows.filter(|line| !line.fields.label.trim().is_empty()).collect();
    check_first(&lines).map_err(about_file)?;
    let tokens = || lines.iter().map(|line| line.token.as_str());
    let table = runner.table(source)?;
    let matches = words::find(&table, tokens())?;
    if matches.iter().any(Option::is_some) {
        return place(&table, &lines, &matches, notes).map_err(about_file);
    }
    // The token of a table of texts is its text, and its labels usually go by an id.
    let by_id = source.content.dataset.named_by(asked.token_column.as_deref())?;
    let by_id = Source::derived(source.location.clone(), by_id);
    let table = runner.table(&by_id)?;
    place(&table, &lines, &words::find(&table, tokens())?, notes).map_err(about_file)
}

/// Gives each line's labels to the row that its token matched.
fn place(table: &Table, lines: &[Line], matches: &[Option<Match>], notes: &mut Notes) -> Result<Listed> {
    let shown = |line: &Line| match table.may_show(&line.token) {
        true => line.token.clone(),
        false => format!("line {}", line.number),
    };
    let mut found = Vec::new();
    let mut missing = Vec::new();
    for (line, place) in lines.iter().zip(matches) {
        Split::parse(&line.fields.split).map_err(|error| line.blame(error))?;
        match place {
            Some(place) => found.push((place, line)),
            None => missing.push(shown(line)),
        }
    }
    found.sort_by_key(|(place, _)| (place.row, place.fallback.is_some()));
    let mut rows = Vec::new();
    let mut names = Names::default();
    let mut fallbacks = Vec::new();
    for same_row in found.chunk_by(|(a, _), (b, _)| a.row == b.row) {
        let (place, first) = same_row[0];
        for &(other_place, other) in &same_row[1..] {
            // "Nurse" does not take the row of "nurse" away from it.
            if other_place.fallback.is_some() && place.fallback.is_none() {
                missing.push(shown(other));
            } else {
                other.agree_with(first)?;
            }
        }
        fallbacks.extend(place.fallback.iter().map(|token| match table.may_show(token) {
            true => format!("{} → {token}", shown(first)),
            false => format!("{} → row {}", shown(first), place.row + 1),
        }));
        rows.push((place.row, first.fields.as_ref().map(|text| names.id(text))));
    }
    let count = lines.len();
    if rows.is_empty() {
        return Err(Error::input(format!("none of its {count} labelled tokens is in the source"))
            .fix(message!["check the spelling, or name the source's column with ", argument("token_column")]));
    }
    if !missing.is_empty() {
        let some = examples(&missing);
        notes.warn(format!("{} of {count} labelled tokens are missing from the source: {some}", missing.len()));
    }
    notes.looked_up("labels", missing, fallbacks);
    Ok(Listed { rows, names: names.names })
}
