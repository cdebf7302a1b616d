//! `neighbours`: exact nearest rows for words or for a table of vectors.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, StringArray, UInt32Array};
use arrow_schema::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};
use unskew::v1::Neighbours;
use unskew_core::exec::Dataset;
use unskew_core::findings::Notes;
use unskew_core::message::examples;
use unskew_core::passes::{Wanted, fetch, nearest};
use unskew_core::words::Lexicon;
use unskew_core::{Row, Space};
use unskew_math::vector::is_zero;
use unskew_store::formats::{Options, holds_vectors};
use unskew_store::output::write_table;
use unskew_store::source::{Piece, Source, locate};
use unskew_store::{Error, Location, Object, Result, sheet};
use unskew_tasks::{Runner, failure};

use super::job::Job;
use super::read;
use crate::spec::Reading;

const DEFAULT_K: usize = 10;
/// Queries are taken in batches of about this many results, each batch one pass.
const HITS_A_PASS: usize = 400_000;
const MOST_QUERIES_A_PASS: usize = 8192;

#[derive(Serialize, Deserialize)]
enum Queries {
    /// Rows of the source, each under the name that it was asked by.
    Words(Vec<Row>),
    Vectors(unskew_store::Dataset),
}

fn read_words(runner: &Runner, object: &Object, reading: &Reading, source: &Source) -> Result<(Queries, Notes)> {
    let text = sheet::read_text(runner.store, object, reading.encoding.as_deref())?;
    let words = sheet::words(&text).map_err(|error| error.about(object.name()))?;
    let lexicon = Lexicon::new(&runner.table(source), &words).map_err(failure)?;
    let missing = lexicon.missing(&words);
    let mut notes = Notes::default();
    if missing.len() == words.len() {
        return Err(Error::input("none of the queries is in the vocabulary").about(object.name()));
    } else if !missing.is_empty() {
        notes.warn(format!("{} of the queries are not in the vocabulary: {}", missing.len(), examples(missing)));
    }
    lexicon.note(&mut notes, "queries", &words);
    let rows = lexicon.known(&words).into_iter().map(|(word, row)| Row { name: word.clone(), ..row.clone() });
    Ok((Queries::Words(rows.collect()), notes))
}

fn read_queries(runner: &Runner, url: &str, reading: &Reading, source: &Source) -> Result<(Queries, Notes)> {
    let located = locate(runner.store, url)?;
    if let [Piece::File(object)] = &located.pieces[..]
        && !holds_vectors(runner.store, object, reading.encoding.as_deref())?
    {
        return read_words(runner, object, reading, source);
    }
    let named = Reading { url: url.to_owned(), vocab: None, ..reading.clone() };
    let unnamed = Reading { token_column: None, vector_column: None, ..named.clone() };
    // The column flags settle the queries' table too, if it has such columns.
    let open = |table| read::open(runner, table, Options::default());
    let read = open(&named).or_else(|error| if named == unnamed { Err(error) } else { open(&unnamed) })?;
    let queries = read.source.content.dataset;
    let dim = source.content.dataset.dim();
    if queries.dim() != dim {
        let problem = format!("the queries have {} dimensions, and the source has {dim}", queries.dim());
        return Err(Error::input(problem).about(located.location));
    }
    let warnings = read.warnings.iter().map(|warning| format!("in the queries, {warning}").into()).collect();
    Ok((Queries::Vectors(queries), Notes { warnings, ..Notes::default() }))
}

fn search(source: &Dataset, queries: &[Row], count: usize, are_own_rows: bool) -> Result<Vec<ArrayRef>> {
    let wanted: Vec<_> =
        queries.iter().map(|query| Wanted { count, own_row: are_own_rows.then_some(query.number) }).collect();
    let found = nearest(source, &Space::default(), Space::default().vectors(queries), &wanted).map_err(failure)?;
    let hits = || {
        queries.iter().zip(&found).flat_map(|(query, hits)| (1..).zip(hits).map(move |(rank, hit)| (query, rank, hit)))
    };
    let rows = fetch(source, hits().map(|(_, _, hit)| hit.row), false).map_err(failure)?;
    Ok(vec![
        Arc::new(hits().map(|(query, _, _)| Some(&query.name)).collect::<StringArray>()),
        Arc::new(UInt32Array::from_iter_values(hits().map(|(_, rank, _)| rank))),
        Arc::new(hits().map(|(_, _, hit)| Some(&rows[&hit.row].name)).collect::<StringArray>()),
        Arc::new(Float32Array::from_iter_values(hits().map(|(_, _, hit)| hit.score))),
    ])
}

pub fn run(job: &mut Job, asked: &Neighbours) -> Result<()> {
    let runner = job.runner;
    let reading = Reading::new(asked.source.as_ref());
    let output = job.claim(false)?;
    let source = read::source(job, &reading, Vec::new())?.source;
    let (queries, notes) = runner.step("read queries", || read_queries(runner, &asked.queries, &reading, &source))?;
    job.add_notes(&notes);
    let dataset = runner.lend(&source.content.dataset);
    let k = if asked.k == 0 { DEFAULT_K } else { asked.k as usize };
    let batch = (HITS_A_PASS / k).clamp(1, MOST_QUERIES_A_PASS);
    let name = Location::parse(&asked.out)?.split().map(|(_, name)| name.to_owned()).unwrap_or_default();
    let columns = [
        ("query", DataType::Utf8),
        ("rank", DataType::UInt32),
        ("token", DataType::Utf8),
        ("score", DataType::Float32),
    ];
    let schema = Arc::new(Schema::new(columns.map(|(name, data_type)| Field::new(name, data_type, false)).to_vec()));
    let produce = |append: &mut dyn FnMut(Vec<ArrayRef>) -> Result<()>| match &queries {
        Queries::Words(rows) => rows.chunks(batch).try_for_each(|rows| append(search(&dataset, rows, k, true)?)),
        Queries::Vectors(table) => (0..table.rows()).step_by(batch).try_for_each(|start| {
            let rows =
                fetch(&runner.lend(table), start..table.rows().min(start + batch as u64), true).map_err(failure)?;
            let rows: Vec<Row> = rows.into_values().filter(|row| !is_zero(&row.vector)).collect();
            append(search(&dataset, &rows, k, false)?)
        }),
    };
    job.report.outputs = vec![name.clone()];
    job.publish(output, vec![name.clone()], |output| output.stream(&name, |out| write_table(out, schema, produce)))
}
