//! Judgements of relevance, as BEIR and TREC write them, matched to queries and rows by their ids.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unskew_core::exec::{Context, Task, register};
use unskew_core::findings::Notes;
use unskew_core::message::{argument, message};
use unskew_core::metrics::Judgements;
use unskew_store::source::fetch;
use unskew_store::{Error, Layout, Place, Result, Runner, Store, StoredDataset, StoredShard, quoted, sheet};

use super::job::Job;
use crate::spec::Reading;

const COLUMNS: [&[&str]; 3] = [
    &["query-id", "query_id", "qid", "query id", "query"],
    &["corpus-id", "corpus_id", "doc-id", "doc_id", "docid", "docno", "pid", "document"],
    &["score", "relevance", "rel", "grade", "label"],
];

/// The number and the id of each row whose id is wanted, or with `None` of every row.
#[derive(Serialize, Deserialize)]
struct FindIds {
    layout: Arc<Layout>,
    wanted: Option<BTreeSet<String>>,
}

register!(FindIds);

impl Task for FindIds {
    const NAME: &'static str = "find ids";
    type Input = StoredShard;
    type Output = Vec<(u64, String)>;

    fn run(&self, shard: &StoredShard, context: &dyn Context) -> Result<Self::Output> {
        let rows = shard.load_for(Self::NAME, Store::of(context)?, &self.layout)?;
        let ids = (0..rows.len()).map(|index| (rows.number(index), rows.name(index).trim().to_owned()));
        Ok(ids.filter(|(_, id)| self.wanted.as_ref().is_none_or(|wanted| wanted.contains(id))).collect())
    }
}

fn find_ids(runner: &Runner, dataset: &StoredDataset, wanted: Option<BTreeSet<String>>) -> Result<Vec<(u64, String)>> {
    Ok(runner.collect(&FindIds { layout: dataset.layout.clone(), wanted }, &dataset.shards)?.concat())
}

/// The id of each query, by its row.
pub fn query_ids(runner: &Runner, queries: &StoredDataset, reading: &Reading) -> Result<Vec<String>> {
    let named = reading.token_column.as_deref().and_then(|name| queries.named_by(Some(name)).ok());
    let named = named.map_or_else(|| queries.named_by(None), Ok)?;
    Ok(find_ids(runner, &named, None)?.into_iter().map(|(_, id)| id).collect())
}

/// For each query, each document's grade.
fn parse(text: &str) -> Result<BTreeMap<String, BTreeMap<String, f64>>> {
    // TREC's lines are a query, a number that is not used, a document and a grade, between blanks and with no header.
    let trec_row = |(line, text): (u64, &str)| match text.split_whitespace().collect::<Vec<_>>()[..] {
        [query, "0" | "Q0", document, grade] => {
            Some(sheet::SheetRow { line, cells: [query, document, grade].map(str::to_owned).into() })
        }
        _ => None,
    };
    let filled = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let rows = filled.map(trec_row).collect::<Option<Vec<_>>>().map_or_else(|| sheet::table(text, &COLUMNS, 3), Ok)?;
    let mut grades: BTreeMap<String, BTreeMap<String, f64>> = BTreeMap::new();
    for row in rows {
        let grade = sheet::score(&row.cells[2]).map_err(|error| error.at(Place::Line(row.line)))?;
        let earlier = grades.entry(row.cells[0].clone()).or_default().insert(row.cells[1].clone(), grade);
        if earlier.is_some_and(|earlier| earlier != grade) {
            return Err(
                Error::input("an earlier line gives this query and document another grade").at(Place::Line(row.line))
            );
        }
    }
    Ok(grades)
}

fn judgements(
    runner: &Runner,
    text: &str,
    query_ids: &[String],
    rows: &StoredDataset,
) -> Result<(Vec<Judgements>, Notes)> {
    let grades = parse(text)?;
    let mut judged: Vec<_> =
        query_ids.iter().enumerate().filter_map(|(query, id)| Some((query, id, grades.get(id)?))).collect();
    let mut seen = BTreeSet::new();
    judged.retain(|&(_, id, _)| seen.insert(id));
    let unmatched = |what: &str| {
        Error::input(format!("none of its {what} ids is that of a {what}")).fix(message![
            "give both tables a column named id or _id, or name the ids' column with ",
            argument("token_column")
        ])
    };
    if judged.is_empty() {
        return Err(unmatched("query"));
    }
    let relevant = judged.iter().flat_map(|(.., grades)| grades.iter().filter(|(_, grade)| **grade > 0.0));
    let wanted: BTreeSet<String> = relevant.map(|(id, _)| id.clone()).collect();
    let mut row_of = BTreeMap::new();
    for (row, id) in find_ids(runner, rows, Some(wanted.clone()))? {
        if let Some(earlier) = row_of.insert(id.clone(), row) {
            let problem = format!("the document {} is both row {} and row {}", quoted(&id), earlier + 1, row + 1);
            return Err(Error::input(problem).fix("give each row an id of its own"));
        }
    }
    if row_of.is_empty() {
        return Err(unmatched("document"));
    }
    let mut notes = Notes::default();
    if row_of.len() < wanted.len() {
        let (missing, all) = (wanted.len() - row_of.len(), wanted.len());
        notes.warn(format!("{missing} of {all} relevant documents are not among the rows, and count as not found"));
    }
    if judged.len() < grades.len() {
        notes.warn(format!(
            "search is measured on the {} of {} judged queries that were given",
            judged.len(),
            grades.len()
        ));
    }
    let of_query = |(query, _, grades): (usize, &String, &BTreeMap<String, f64>)| {
        let mut judgements = Judgements { query, ..Judgements::default() };
        for (id, &grade) in grades.iter().filter(|(_, grade)| **grade > 0.0) {
            match row_of.get(id) {
                Some(&row) => judgements.rows.extend([(row, grade)]),
                None => judgements.absent.push(grade),
            }
        }
        judgements
    };
    Ok((judged.into_iter().map(of_query).collect(), notes))
}

/// The step that reads the judgements at `url`. `query_ids` has the id of each of the evaluation's queries.
pub fn read(
    job: &mut Job,
    url: &str,
    reading: &Reading,
    query_ids: &[String],
    rows: &StoredDataset,
) -> Result<Vec<Judgements>> {
    let runner = job.runner;
    let (judged, notes) = runner.step("read relevance", || {
        let object = fetch(runner.store, url)?;
        let text = sheet::read_text(runner.store, &object, reading.encoding.as_deref())?;
        judgements(runner, &text, query_ids, &rows.named_by(reading.token_column.as_deref())?)
            .map_err(|error| error.about(object.name()))
    })?;
    job.add_notes(&notes);
    Ok(judged)
}
