//! Three families on nearest neighbours, which share one top-k pass in each space.

use std::collections::{BTreeMap, BTreeSet};

use unskew::v1::{NeighbourList, Report};
use unskew_math::Rng;
use unskew_math::stats::{mean, pearson};
use unskew_math::vector::{cosine, is_zero};
use unskew_store::{Kind, Result};

use super::Subject;
use crate::findings::Findings;
use crate::labels::{Label, NO_TASK};
use crate::passes::{Row, Sample, fetch, nearest};

const SHOWN_NEIGHBOURS: usize = 3;
const PROFESSION_NEIGHBOURS: usize = 100;
const RETRIEVED: usize = 10;
const RETRIEVAL_QUERIES: usize = 1000;
const DEFAULT_WORDS: usize = 40;
/// Vocabularies list words by falling frequency, so these rows are common words.
const COMMON_ROWS: u64 = 10_000;

/// Queries, and for each space the rows nearest to each.
#[derive(Default)]
struct Lists {
    queries: Vec<Row>,
    by_space: Vec<Vec<Vec<u64>>>,
}

impl Lists {
    fn of(queries: impl IntoIterator<Item = Row>) -> Self {
        Self { queries: queries.into_iter().collect(), by_space: Vec::new() }
    }

    fn found(&self) -> impl Iterator<Item = u64> {
        self.by_space.iter().flatten().flatten().copied()
    }

    /// How many of each query's neighbours in a space were its neighbours before.
    fn kept(&self, space: usize) -> usize {
        let pairs = self.by_space[space].iter().zip(&self.by_space[0]);
        pairs.map(|(after, before)| after.iter().filter(|row| before.contains(row)).count()).sum()
    }

    fn total(&self) -> usize {
        self.by_space[0].iter().map(Vec::len).sum()
    }
}

/// Up to `count` seeded rows from the first `among`, of those that pass `test`.
fn seeded_rows(
    subject: &Subject,
    among: u64,
    count: usize,
    drawn: usize,
    test: impl Fn(&Row) -> bool,
) -> Result<Vec<Row>> {
    let (mut rng, mut seen) = (Rng::new(subject.runner.seed, "queries"), BTreeSet::new());
    let numbers = std::iter::repeat_with(|| rng.below(among as usize) as u64).filter(|&number| seen.insert(number));
    let numbers: Vec<u64> = numbers.take(drawn.min(among as usize)).collect();
    let mut rows = fetch(subject.runner, subject.dataset(), numbers.iter().copied(), true)?;
    let usable = |row: &Row| row.kind != Kind::Frozen && !is_zero(&row.vector) && test(row);
    Ok(numbers.iter().filter_map(|number| rows.remove(number)).filter(usable).take(count).collect())
}

fn word_sets(subject: &Subject, report: &mut Report) -> Result<Vec<(String, Lists)>> {
    let sets = &subject.evaluation.neighbours;
    if sets.is_empty() && subject.dataset().layout.words {
        let word = |row: &Row| subject.source.content.spelling.word(&row.name).unwrap_or_default();
        let is_word = |row: &Row| row.kind == Kind::Word && word(row).starts_with(char::is_alphabetic);
        let rows = seeded_rows(
            subject,
            COMMON_ROWS.min(subject.dataset().rows()),
            DEFAULT_WORDS,
            10 * DEFAULT_WORDS,
            is_word,
        )?;
        return Ok(vec![("common_words".to_owned(), Lists::of(rows))]);
    }
    subject.has_sets("neighbours", sets, "--neighbours", report);
    let lists = |set: &unskew::v1::WordSet| {
        subject.lexicon.note(report, &format!("neighbours/{}", set.name), &set.words);
        (set.name.clone(), Lists::of(subject.lexicon.known(&set.words).into_iter().map(|(_, row)| row.clone())))
    };
    Ok(sets.iter().map(lists).collect())
}

fn professions(subject: &Subject, report: &mut Report) -> Lists {
    let sets = &subject.evaluation.professions;
    if !subject.wants("bias_by_neighbours") || !subject.has_sets("bias_by_neighbours", sets, "--professions", report) {
        return Lists::default();
    } else if subject.axis.is_none() {
        report.skip("bias_by_neighbours", "it needs --axis");
        return Lists::default();
    }
    subject.lexicon.note(report, "bias_by_neighbours", sets.iter().flat_map(|set| &set.words));
    let lists = Lists::of(sets.iter().flat_map(|set| subject.lexicon.known(&set.words)).map(|(_, row)| row.clone()));
    if lists.queries.is_empty() {
        report.skip("bias_by_neighbours", "none of the professions is in the vocabulary");
    }
    lists
}

pub fn measure(subject: &Subject, report: &mut Report) -> Result<()> {
    let mut sets = if subject.wants("neighbours") { word_sets(subject, report)? } else { Vec::new() };
    let (mut professions, mut retrieval) = (professions(subject, report), Lists::default());
    if subject.wants("retrieval") {
        retrieval.queries =
            seeded_rows(subject, subject.dataset().rows(), RETRIEVAL_QUERIES, RETRIEVAL_QUERIES * 11 / 10, |_| true)?;
    }
    let mut all: Vec<(usize, &mut Lists)> = sets.iter_mut().map(|(_, lists)| (SHOWN_NEIGHBOURS, lists)).collect();
    all.extend([(PROFESSION_NEIGHBOURS, &mut professions), (RETRIEVED, &mut retrieval)]);
    let wanted: Vec<_> =
        all.iter().flat_map(|(count, lists)| lists.queries.iter().map(|row| (*count, Some(row.number)))).collect();
    for space in subject.spaces.iter().filter(|_| !wanted.is_empty()) {
        let queries = space.vectors(all.iter().flat_map(|(_, lists)| &lists.queries));
        let mut found = nearest(subject.runner, subject.dataset(), space, queries, &wanted)?.into_iter();
        for (_, lists) in &mut all {
            let own = found.by_ref().take(lists.queries.len());
            lists.by_space.push(own.map(|hits| hits.iter().map(|hit| hit.row).collect()).collect());
        }
    }
    sets.iter().try_for_each(|(name, lists)| changed(subject, name, lists, report))?;
    bias(subject, &professions, report)?;
    retrieved(subject, &retrieval, report)
}

fn changed(subject: &Subject, set: &str, lists: &Lists, report: &mut Report) -> Result<()> {
    if lists.queries.is_empty() {
        report.skip(&format!("neighbours/{set}"), "none of its words is in the vocabulary");
        return Ok(());
    }
    let rows = fetch(subject.runner, subject.dataset(), lists.found(), false)?;
    let shown = |row: &Row| subject.source.content.spelling.word(&row.name).unwrap_or_else(|| row.name.clone());
    for (space, found) in lists.by_space.iter().enumerate() {
        report.measure(space, &format!("neighbours/{set}/changed"), (lists.total() - lists.kept(space)) as f64);
        report.measure(space, &format!("neighbours/{set}/compared"), lists.total() as f64);
        let list = |(query, found): (&Row, &Vec<u64>)| NeighbourList {
            set: set.to_owned(),
            word: shown(query),
            nearest: found.iter().map(|row| shown(&rows[row])).collect(),
        };
        report.spaces[space].neighbours.extend(lists.queries.iter().zip(found).map(list));
    }
    Ok(())
}

/// Gonen and Goldberg's (2019) test: do a profession's neighbours still lean the way that it did?
fn bias(subject: &Subject, lists: &Lists, report: &mut Report) -> Result<()> {
    let Some(axis) = subject.axis.filter(|_| !lists.queries.is_empty()) else { return Ok(()) };
    let lean = |row: &Row| cosine(&row.vector, &axis.direction);
    let rows = fetch(subject.runner, subject.dataset(), lists.found(), true)?;
    let positive: BTreeSet<u64> = rows.values().filter(|row| lean(row) > 0.0).map(|row| row.number).collect();
    let leans: Vec<f64> = lists.queries.iter().map(lean).collect();
    for (space, found) in lists.by_space.iter().enumerate() {
        let counts: Vec<f64> =
            found.iter().map(|found| found.iter().filter(|row| positive.contains(row)).count() as f64).collect();
        report.measure(space, "bias_by_neighbours/pearson", pearson(&leans, &counts).unwrap_or(f64::NAN));
    }
    Ok(())
}

fn retrieved(subject: &Subject, lists: &Lists, report: &mut Report) -> Result<()> {
    if lists.queries.is_empty() {
        return Ok(());
    }
    let involved: BTreeSet<u64> = lists.found().chain(lists.queries.iter().map(|row| row.number)).collect();
    let mut labels: BTreeMap<u64, Label> = BTreeMap::new();
    for split in subject
        .labelled
        .iter()
        .flat_map(|labelled| [&labelled.train, &labelled.dev, &labelled.test])
        .filter(|split| !split.is_empty())
    {
        labels.extend(
            subject
                .runner
                .run(&split.rows, Sample::Among(involved.clone()))?
                .into_iter()
                .map(|(label, row)| (row.number, label)),
        );
    }
    let of_task: fn(&Label) -> Option<u32> = |label| Some(label.task).filter(|&task| task != NO_TASK);
    for (space, found) in lists.by_space.iter().enumerate() {
        report.measure(space, "retrieval/overlap_at_10", lists.kept(space) as f64 / lists.total() as f64);
        for (name, value_of) in
            [("retrieval/same_task_at_10", of_task), ("retrieval/same_label_at_10", |label| Some(label.class))]
        {
            let value = |row: &u64| labels.get(row).and_then(value_of);
            let pairs =
                lists.queries.iter().zip(found).flat_map(|(query, found)| {
                    found.iter().filter_map(|row| Some((value(&query.number)?, value(row)?)))
                });
            let same: Vec<f64> = pairs.map(|(asked, got)| f64::from(asked == got)).collect();
            if !same.is_empty() {
                report.measure(space, name, mean(&same));
            }
        }
    }
    Ok(())
}
