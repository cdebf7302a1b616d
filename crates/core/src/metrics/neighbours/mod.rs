//! Three families on nearest neighbours, which share one top-k pass in each space.

mod lists;

use std::collections::{BTreeMap, BTreeSet};

use unskew_math::stats::{mean, pearson};
use unskew_math::vector::cosine;

pub(super) use self::lists::{Lists, seeded_rows};
use super::{Family, Metric, Subject};
use crate::findings::{FigureId, NeighbourList, Notes, WordSet};
use crate::labels::{Label, NO_TASK};
use crate::message::{argument, message};
use crate::passes::fetch;
use crate::{Findings, Result, Row, RowKind, Space};

const NEIGHBOURS: Family = Family { name: "neighbours", reads_labels: false };
const BIAS: Family = Family { name: "bias_by_neighbours", reads_labels: true };
pub(super) const RETRIEVAL: Family = Family { name: "retrieval", reads_labels: true };
pub(super) const METRIC: Metric = Metric { families: &[NEIGHBOURS, BIAS, RETRIEVAL], measure };

/// The share of a row's ten nearest that stay.
pub const OVERLAP: FigureId = RETRIEVAL.id("overlap_at_10");

const SHOWN_NEIGHBOURS: usize = 3;
const PROFESSION_NEIGHBOURS: usize = 100;
const RETRIEVED: usize = 10;
const RETRIEVAL_QUERIES: usize = 1000;
const DEFAULT_WORDS: usize = 40;
/// Vocabularies list words by falling frequency, so these rows are common words.
const COMMON_ROWS: u64 = 10_000;

fn measure(subject: &Subject) -> Result<Findings> {
    let mut findings = subject.findings();
    let mut sets = word_sets(subject, &mut findings.notes)?;
    let mut professions = Lists::new(professions(subject, &mut findings.notes), PROFESSION_NEIGHBOURS);
    let mut retrieval = Lists::compared(subject, retrieval_lists)?;
    let mut all: Vec<&mut Lists> = sets.iter_mut().map(|(_, lists)| lists).collect();
    all.extend([&mut professions, &mut retrieval]);
    Lists::search(subject, &subject.spaces(), &mut all)?;
    for (name, lists) in &sets {
        add_changed(subject, name, lists, &mut findings)?;
    }
    add_bias(subject, &professions, &mut findings)?;
    add_retrieval(subject, &retrieval, &mut findings)?;
    Ok(findings)
}

fn retrieval_lists(subject: &Subject) -> Result<Lists> {
    let drawn = if subject.evaluation.wants(RETRIEVAL) { RETRIEVAL_QUERIES * 11 / 10 } else { 0 };
    Ok(Lists::new(seeded_rows(subject, u64::MAX, drawn)?.take(RETRIEVAL_QUERIES), RETRIEVED))
}

/// What [`OVERLAP`] would be in other spaces. Empty if there is no row to search with.
pub(super) fn overlaps(subject: &Subject, mut spaces: Vec<Space>) -> Result<Vec<f64>> {
    let mut lists = retrieval_lists(subject)?;
    spaces.insert(0, Space::default());
    Lists::search(subject, &spaces, &mut [&mut lists])?;
    Ok((1..lists.by_space.len()).map(|space| lists.kept(space) as f64 / lists.total() as f64).collect())
}

fn known_rows(subject: &Subject, set: &WordSet) -> Vec<Row> {
    subject.lexicon.known(&set.words).into_iter().map(|(_, row)| row.clone()).collect()
}

fn word_sets(subject: &Subject, notes: &mut Notes) -> Result<Vec<(String, Lists)>> {
    let sets = &subject.evaluation.neighbours;
    if !subject.evaluation.wants(NEIGHBOURS) {
        return Ok(Vec::new());
    } else if sets.is_empty() && subject.table.has_words() {
        let starts_with_letter = |word: String| word.starts_with(char::is_alphabetic);
        let is_word =
            |row: &Row| row.kind == RowKind::Word && subject.table.word(&row.name).is_some_and(starts_with_letter);
        let rows = seeded_rows(subject, COMMON_ROWS, 10 * DEFAULT_WORDS)?.filter(is_word).take(DEFAULT_WORDS);
        return Ok(vec![("common_words".to_owned(), Lists::new(rows, SHOWN_NEIGHBOURS))]);
    } else if sets.is_empty() {
        notes.skip(NEIGHBOURS.name, subject.lacks(argument("neighbours")));
    }
    let lists = |set: &WordSet| {
        subject.lexicon.note(notes, NEIGHBOURS.set_name(&set.name), &set.words);
        (set.name.clone(), Lists::new(known_rows(subject, set), SHOWN_NEIGHBOURS))
    };
    Ok(sets.iter().map(lists).collect())
}

fn professions(subject: &Subject, notes: &mut Notes) -> Vec<Row> {
    let sets = &subject.evaluation.professions;
    if !subject.evaluation.wants(BIAS) {
        return Vec::new();
    } else if sets.is_empty() {
        notes.skip(BIAS.name, subject.lacks(argument("professions")));
        return Vec::new();
    } else if subject.axis.is_none() {
        notes.skip(BIAS.name, message!["it needs ", argument("axis")]);
        return Vec::new();
    }
    subject.lexicon.note(notes, BIAS.name, sets.iter().flat_map(|set| &set.words));
    let rows: Vec<Row> = sets.iter().flat_map(|set| known_rows(subject, set)).collect();
    if rows.is_empty() {
        notes.skip(BIAS.name, "none of the professions is in the vocabulary");
    }
    rows
}

fn add_changed(subject: &Subject, set: &str, lists: &Lists, findings: &mut Findings) -> Result<()> {
    if lists.queries.is_empty() {
        findings.notes.skip(NEIGHBOURS.set_name(set), "none of its words is in the vocabulary");
        return Ok(());
    }
    let rows = fetch(subject.rows(), lists.found(), false)?;
    let shown = |row: &Row| match subject.table.may_show(&row.name) {
        true => subject.table.word(&row.name).unwrap_or_else(|| row.name.clone()),
        false => format!("row {}", row.number + 1),
    };
    for (space, found) in lists.by_space.iter().enumerate() {
        findings.add(space, NEIGHBOURS.id_in(set, "changed"), (lists.total() - lists.kept(space)) as f64);
        findings.add(space, NEIGHBOURS.id_in(set, "compared"), lists.total() as f64);
        for (query, found) in lists.queries.iter().zip(found) {
            let nearest = found.iter().map(|row| shown(&rows[row])).collect();
            findings.spaces[space].neighbours.push(NeighbourList { set: set.to_owned(), word: shown(query), nearest });
        }
    }
    Ok(())
}

/// Gonen and Goldberg's (2019) test: do a profession's neighbours still lean the way that it did?
fn add_bias(subject: &Subject, lists: &Lists, findings: &mut Findings) -> Result<()> {
    let Some(axis) = subject.axis.filter(|_| !lists.queries.is_empty()) else { return Ok(()) };
    let lean = |row: &Row| cosine(&row.vector, &axis.direction);
    let rows = fetch(subject.rows(), lists.found(), true)?;
    let positive: BTreeSet<u64> = rows.values().filter(|row| lean(row) > 0.0).map(|row| row.number).collect();
    let leans: Vec<f64> = lists.queries.iter().map(lean).collect();
    for (space, found) in lists.by_space.iter().enumerate() {
        let counts: Vec<f64> =
            found.iter().map(|found| found.iter().filter(|row| positive.contains(row)).count() as f64).collect();
        findings.add(space, BIAS.id("pearson"), pearson(&leans, &counts).unwrap_or(f64::NAN));
    }
    Ok(())
}

fn add_retrieval(subject: &Subject, lists: &Lists, findings: &mut Findings) -> Result<()> {
    if lists.queries.is_empty() {
        return Ok(());
    }
    let labels = subject.labels_of(lists.found().chain(lists.queries.iter().map(|row| row.number)))?;
    let task = |label: &Label| Some(label.task).filter(|&task| task != NO_TASK);
    for (space, found) in lists.by_space.iter().enumerate() {
        findings.add(space, OVERLAP, lists.kept(space) as f64 / lists.total() as f64);
        if let Some(share) = share_alike(&lists.queries, found, &labels, task) {
            findings.add(space, RETRIEVAL.id("same_task_at_10"), share);
        }
        if let Some(share) = share_alike(&lists.queries, found, &labels, |label| Some(label.class)) {
            findings.add(space, RETRIEVAL.id("same_label_at_10"), share);
        }
    }
    Ok(())
}

/// The share of neighbours that have their query's value, among those where both have one.
fn share_alike(
    queries: &[Row],
    found: &[Vec<u64>],
    labels: &BTreeMap<u64, Label>,
    value_of: fn(&Label) -> Option<u32>,
) -> Option<f64> {
    let value = |row: &u64| labels.get(row).and_then(value_of);
    let mut alike = Vec::new();
    for (query, found) in queries.iter().zip(found) {
        let Some(asked) = value(&query.number) else { continue };
        alike.extend(found.iter().filter_map(value).map(|got| f64::from(got == asked)));
    }
    (!alike.is_empty()).then(|| mean(&alike))
}
