//! Reads queries: words of the source, or vectors of their own.

use serde::{Deserialize, Serialize};
use unskew_core::Row;
use unskew_core::findings::Notes;
use unskew_core::message::{examples, message};
use unskew_core::metrics::Evaluation;
use unskew_core::passes::fetch;
use unskew_core::words::Lexicon;
use unskew_math::vector::is_zero;
use unskew_store::formats::holds_vectors;
use unskew_store::source::{Piece, Source, locate};
use unskew_store::{Error, Object, Result, Runner, StoredDataset, sheet};

use super::job::Job;
use super::{read, relevance};
use crate::spec::Reading;

#[derive(Serialize, Deserialize)]
pub enum Queries {
    /// Rows of the source, each under the name that it was asked by.
    Words(Vec<Row>),
    Vectors(StoredDataset),
}

impl Queries {
    pub fn read(runner: &Runner, url: &str, reading: &Reading, source: &Source) -> Result<(Self, Notes)> {
        let located = locate(runner.store, url)?;
        if let [Piece::File(object)] = &located.pieces[..]
            && !holds_vectors(runner.store, object, reading.encoding.as_deref())?
        {
            return Self::read_words(runner, object, reading, source);
        }
        let read = read::beside_source(runner, url, reading)?;
        let queries = read.source.content.dataset;
        let dim = source.content.dataset.dim();
        if queries.dim() != dim {
            let problem = format!("the queries have {} dimensions, and the source has {dim}", queries.dim());
            return Err(Error::input(problem).about(located.location));
        }
        let warnings = read.warnings.iter().map(|warning| message!["in the queries, ", warning.clone()]).collect();
        Ok((Self::Vectors(queries), Notes { warnings, ..Notes::default() }))
    }

    fn read_words(runner: &Runner, object: &Object, reading: &Reading, source: &Source) -> Result<(Self, Notes)> {
        let text = sheet::read_text(runner.store, object, reading.encoding.as_deref())?;
        let words = sheet::words(&text).map_err(|error| error.about(object.name()))?;
        let lexicon = Lexicon::new(&runner.table(source)?, &words)?;
        let missing = lexicon.missing(&words);
        let mut notes = Notes::default();
        if missing.len() == words.len() {
            return Err(Error::input("none of the queries is in the vocabulary").about(object.name()));
        } else if !missing.is_empty() {
            notes.warn(format!("{} of the queries are not in the vocabulary: {}", missing.len(), examples(missing)));
        }
        lexicon.note(&mut notes, "queries", &words);
        let rows = lexicon.known(&words).into_iter().map(|(word, row)| Row { name: word.clone(), ..row.clone() });
        Ok((Self::Words(rows.collect()), notes))
    }

    pub fn count(&self) -> u64 {
        match self {
            Self::Words(rows) => rows.len() as u64,
            Self::Vectors(table) => table.rows(),
        }
    }

    /// Up to `count` queries from `start` on, without those that are zero.
    pub fn rows(&self, runner: &Runner, start: u64, count: usize) -> Result<Vec<Row>> {
        let table = match self {
            Self::Words(rows) => return Ok(rows.iter().skip(start as usize).take(count).cloned().collect()),
            Self::Vectors(table) => table,
        };
        let rows = fetch(&runner.dataset(table)?, start..table.rows().min(start + count as u64), true)?;
        let nonzero = rows.into_values().filter(|row| !is_zero(&row.vector));
        Ok(nonzero.map(|row| Row::outside(row.name, row.vector)).collect())
    }
}

/// The queries that `keep` takes of a table, and the id of each.
pub fn with_ids(
    runner: &Runner,
    table: &StoredDataset,
    reading: &Reading,
    keep: fn(&Row) -> bool,
) -> Result<(Vec<Row>, Vec<String>)> {
    Evaluation::check_query_count(table.rows())?;
    let rows = fetch(&runner.dataset(table)?, 0..table.rows(), true)?
        .into_values()
        .map(|row| Row::outside(row.name, row.vector));
    Ok(rows.zip(relevance::query_ids(runner, table, reading)?).filter(|(row, _)| keep(row)).unzip())
}

/// The step that reads all the queries of an audit, and their ids.
pub fn audited(job: &mut Job, url: &str, reading: &Reading, source: &Source) -> Result<(Vec<Row>, Vec<String>)> {
    let runner = job.runner;
    let (queries, notes) = runner.step("read queries", || match Queries::read(runner, url, reading, source)? {
        (Queries::Vectors(table), notes) => {
            Ok((with_ids(runner, &table, reading, |row| !is_zero(&row.vector))?, notes))
        }
        (Queries::Words(rows), notes) => {
            Evaluation::check_query_count(rows.len() as u64)?;
            Ok((rows.into_iter().map(|row| (row.clone(), row.name)).unzip(), notes))
        }
    })?;
    job.add_notes(&notes);
    Ok(queries)
}
