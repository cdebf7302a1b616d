//! `neighbours`: exact nearest rows for words or for a table of vectors.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, StringArray, UInt32Array};
use arrow_schema::{DataType, Field, Schema};
use unskew::v1::Neighbours;
use unskew_core::passes::{Wanted, fetch, nearest};
use unskew_core::{Row, Space};
use unskew_store::output::write_table;
use unskew_store::{Location, Result, Runner, StoredDataset};

use super::carry::Carried;
use super::job::Job;
use super::queries::Queries;
use super::read;
use crate::spec::Reading;

const DEFAULT_K: usize = 10;
/// Queries are taken in batches of about this many results, each batch one pass.
const HITS_A_PASS: usize = 400_000;
const MOST_QUERIES_A_PASS: usize = 8192;
const COLUMNS: [(&str, DataType); 4] =
    [("query", DataType::Utf8), ("rank", DataType::UInt32), ("token", DataType::Utf8), ("score", DataType::Float32)];

fn search(
    runner: &Runner,
    source: &StoredDataset,
    queries: &[Row],
    count: usize,
    carried: &Carried,
) -> Result<Vec<ArrayRef>> {
    let dataset = runner.dataset(source)?;
    let wanted: Vec<_> = queries.iter().map(|query| Wanted { count, own_row: Some(query.number) }).collect();
    let found = nearest(&dataset, &Space::default(), Space::default().vectors(queries), &wanted)?;
    let hits = || {
        queries.iter().zip(&found).flat_map(|(query, hits)| (1..).zip(hits).map(move |(rank, hit)| (query, rank, hit)))
    };
    let numbers: Vec<u64> = hits().map(|(_, _, hit)| hit.row).collect();
    let rows = fetch(&dataset, numbers.iter().copied(), false)?;
    let mut columns: Vec<ArrayRef> = vec![
        Arc::new(hits().map(|(query, _, _)| Some(&query.name)).collect::<StringArray>()),
        Arc::new(UInt32Array::from_iter_values(hits().map(|(_, rank, _)| rank))),
        Arc::new(numbers.iter().map(|number| Some(&rows[number].name)).collect::<StringArray>()),
        Arc::new(Float32Array::from_iter_values(hits().map(|(_, _, hit)| hit.score))),
    ];
    columns.extend(carried.of_rows(runner, source, &numbers)?);
    Ok(columns)
}

pub fn run(job: &mut Job, asked: &Neighbours) -> Result<()> {
    let runner = job.runner;
    let reading = Reading::new(asked.source.as_ref());
    let output = job.claim(false)?;
    let source = read::source(job, &reading, Vec::new())?.source;
    let dataset = &source.content.dataset;
    let carried = Carried::new(&dataset.layout, &asked.columns).map_err(|error| error.about(&source.location))?;
    let (queries, notes) = runner.step("read queries", || Queries::read(runner, &asked.queries, &reading, &source))?;
    job.add_notes(&notes);
    let k = if asked.k == 0 { DEFAULT_K } else { asked.k as usize };
    let batch = (HITS_A_PASS / k).clamp(1, MOST_QUERIES_A_PASS);
    let mut fields = COLUMNS.map(|(name, data_type)| Field::new(name, data_type, false)).to_vec();
    for field in carried.fields.iter().cloned() {
        let is_taken = COLUMNS.iter().any(|(name, _)| name.eq_ignore_ascii_case(field.name()));
        let name = if is_taken { format!("source_{}", field.name()) } else { field.name().clone() };
        fields.push(field.with_name(name));
    }
    let produce = |append: &mut dyn FnMut(Vec<ArrayRef>) -> Result<()>| {
        for start in (0..queries.count()).step_by(batch) {
            append(search(runner, dataset, &queries.rows(runner, start, batch)?, k, &carried)?)?;
        }
        Ok(())
    };
    let name = Location::parse(&asked.out)?.split().map(|(_, name)| name.to_owned()).unwrap_or_default();
    job.report.outputs = vec![name.clone()];
    let schema = Arc::new(Schema::new(fields));
    job.publish(output, vec![name.clone()], |output| output.stream(&name, |out| write_table(out, schema, produce)))
}
