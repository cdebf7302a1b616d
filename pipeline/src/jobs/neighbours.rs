//! `neighbours`: exact nearest rows for words or for a table of vectors.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, StringArray, UInt32Array};
use arrow_schema::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};
use unskew::v1::{self, Neighbours, Report};
use unskew_math::vector::is_zero;
use unskew_store::formats::{Options, holds_vectors};
use unskew_store::output::write_table;
use unskew_store::source::{Piece, Source, locate};
use unskew_store::{Dataset, Error, Location, Result, sheet};

use super::{Job, read};
use crate::exec::Runner;
use crate::findings::{Findings, examples};
use crate::lexicon::Lexicon;
use crate::passes::{Row, fetch, nearest};
use crate::space::Space;
use crate::spec::encoding;

const DEFAULT_K: usize = 10;
/// Queries are taken in batches of about this many results, each batch one pass.
const HITS_A_PASS: usize = 400_000;
const MOST_QUERIES_A_PASS: usize = 8192;

#[derive(Serialize, Deserialize)]
enum Queries {
    /// Rows of the source, each under the name that it was asked by.
    Words(Vec<Row>),
    Vectors(Dataset),
}

fn read_queries(runner: &Runner, asked: &Neighbours, source: &Source, report: &mut Report) -> Result<Queries> {
    let (store, encoding) = (runner.store, encoding(asked.source.as_ref()));
    let located = locate(store, &asked.queries)?;
    if let [Piece::File(object)] = &located.pieces[..]
        && !holds_vectors(store, object, encoding)?
    {
        let words =
            sheet::words(&sheet::read_text(store, object, encoding)?).map_err(|error| error.about(object.name()))?;
        let lexicon = Lexicon::new(runner, source, &words)?;
        let missing: Vec<&String> = words.iter().filter(|word| lexicon.get(word).is_none()).collect();
        if missing.len() == words.len() {
            return Err(Error::input("none of the queries is in the vocabulary").about(object.name()));
        } else if !missing.is_empty() {
            report.warn(format!("{} of the queries are not in the vocabulary: {}", missing.len(), examples(missing)));
        }
        lexicon.note(report, "queries", &words);
        return Ok(Queries::Words(
            lexicon.known(&words).into_iter().map(|(word, row)| Row { name: word.clone(), ..row.clone() }).collect(),
        ));
    }
    let mut findings = Report::default();
    let named =
        v1::Source { url: asked.queries.clone(), vocab: String::new(), ..asked.source.clone().unwrap_or_default() };
    let unnamed = v1::Source { token_column: String::new(), vector_column: String::new(), ..named.clone() };
    // The column flags settle the queries' table too, if it has such columns.
    let mut open = |table| read::open(runner, table, Options::default(), &mut findings);
    let opened = open(&named).or_else(|error| if named == unnamed { Err(error) } else { open(&unnamed) })?;
    let (queries, dim) = (opened.content.dataset, source.content.dataset.dim());
    findings.warnings.iter().for_each(|warning| report.warn(format!("in the queries, {warning}")));
    if queries.dim() != dim {
        return Err(Error::input(format!("the queries have {} dimensions, and the source has {dim}", queries.dim()))
            .about(located.location));
    }
    Ok(Queries::Vectors(queries))
}

fn search(runner: &Runner, source: &Dataset, queries: &[Row], k: usize, are_own_rows: bool) -> Result<Vec<ArrayRef>> {
    let wanted: Vec<_> = queries.iter().map(|query| (k, are_own_rows.then_some(query.number))).collect();
    let found = nearest(runner, source, &Space::default(), Space::default().vectors(queries), &wanted)?;
    let hits = || {
        queries.iter().zip(&found).flat_map(|(query, hits)| (1..).zip(hits).map(move |(rank, hit)| (query, rank, hit)))
    };
    let rows = fetch(runner, source, hits().map(|(_, _, hit)| hit.row), false)?;
    Ok(vec![
        Arc::new(hits().map(|(query, _, _)| Some(&query.name)).collect::<StringArray>()),
        Arc::new(UInt32Array::from_iter_values(hits().map(|(_, rank, _)| rank))),
        Arc::new(hits().map(|(_, _, hit)| Some(&rows[&hit.row].name)).collect::<StringArray>()),
        Arc::new(Float32Array::from_iter_values(hits().map(|(_, _, hit)| hit.score))),
    ])
}

pub fn run(job: &mut Job, asked: &Neighbours) -> Result<()> {
    let output = job.claim(false)?;
    let source = read::source(job, asked.source.as_ref(), None)?;
    let queries = job.step("read queries", |runner, report| read_queries(runner, asked, &source, report))?;
    let (dataset, k) = (&source.content.dataset, if asked.k == 0 { DEFAULT_K } else { asked.k as usize });
    let batch = (HITS_A_PASS / k).clamp(1, MOST_QUERIES_A_PASS);
    let name = Location::parse(&asked.out)?.split().map(|(_, name)| name.to_owned()).unwrap_or_default();
    let columns = [
        ("query", DataType::Utf8),
        ("rank", DataType::UInt32),
        ("token", DataType::Utf8),
        ("score", DataType::Float32),
    ];
    let schema = Arc::new(Schema::new(columns.map(|(name, data_type)| Field::new(name, data_type, false)).to_vec()));
    job.report.outputs = vec![name.clone()];
    job.publish(output, vec![name.clone()], |runner, output, _| {
        let produce = |append: &mut dyn FnMut(Vec<ArrayRef>) -> Result<()>| match &queries {
            Queries::Words(rows) => {
                rows.chunks(batch).try_for_each(|rows| append(search(runner, dataset, rows, k, true)?))
            }
            Queries::Vectors(table) => (0..table.rows()).step_by(batch).try_for_each(|start| {
                let rows = fetch(runner, table, start..table.rows().min(start + batch as u64), true)?.into_values();
                append(search(
                    runner,
                    dataset,
                    &rows.filter(|row| !is_zero(&row.vector)).collect::<Vec<_>>(),
                    k,
                    false,
                )?)
            }),
        };
        output.stream(&name, |out| write_table(out, schema, produce))
    })
}
