//! Rows of the source as queries, and what is nearest to them in each space.

use std::collections::BTreeSet;

use unskew_math::{Rng, vector::is_zero};

use crate::metrics::Subject;
use crate::passes::{Wanted, fetch, nearest};
use crate::{Result, Row, RowKind, Space};

/// Queries, and for each space the rows nearest to each.
pub(crate) struct Lists {
    pub queries: Vec<Row>,
    count: usize,
    pub by_space: Vec<Vec<Vec<u64>>>,
    /// Those in the original model's space, if the subject is another model's.
    of_original: Option<Vec<Vec<u64>>>,
}

impl Lists {
    /// Not yet searched, for `count` neighbours each.
    pub fn new(queries: impl IntoIterator<Item = Row>, count: usize) -> Self {
        Self { queries: queries.into_iter().collect(), count, by_space: Vec::new(), of_original: None }
    }

    /// If the subject's rows are of a changed model, also searches the original's, with the lists that `make` gives.
    pub fn compared(subject: &Subject, make: impl Fn(&Subject) -> Result<Self>) -> Result<Self> {
        let mut lists = make(subject)?;
        if let Some(original) = subject.original {
            let mut before = make(original)?;
            Self::search(original, &[Space::default()], &mut [&mut before])?;
            lists.of_original = before.by_space.pop();
        }
        Ok(lists)
    }

    /// Each query's neighbours before any change.
    pub fn before(&self) -> &[Vec<u64>] {
        self.of_original.as_ref().unwrap_or(&self.by_space[0])
    }

    /// Fills all of them, with one pass in each space.
    pub fn search(subject: &Subject, spaces: &[Space], all: &mut [&mut Self]) -> Result<()> {
        let mut wanted = Vec::new();
        for lists in all.iter() {
            wanted.extend(lists.queries.iter().map(|row| Wanted { count: lists.count, own_row: Some(row.number) }));
        }
        if wanted.is_empty() {
            return Ok(());
        }
        for space in spaces {
            let queries = space.vectors(all.iter().flat_map(|lists| &lists.queries));
            let mut found = nearest(subject.rows(), space, queries, &wanted)?.into_iter();
            for lists in all.iter_mut() {
                let own = found.by_ref().take(lists.queries.len());
                lists.by_space.push(own.map(|hits| hits.iter().map(|hit| hit.row).collect()).collect());
            }
        }
        Ok(())
    }

    /// Every row that is near some query in some space.
    pub fn found(&self) -> impl Iterator<Item = u64> {
        self.by_space.iter().flatten().flatten().copied()
    }

    /// How many of each query's neighbours in a space were its neighbours before.
    pub fn kept(&self, space: usize) -> usize {
        let pairs = self.by_space[space].iter().zip(self.before());
        pairs.map(|(after, before)| after.iter().filter(|row| before.contains(row)).count()).sum()
    }

    pub fn total(&self) -> usize {
        self.by_space[0].iter().map(Vec::len).sum()
    }
}

/// Draws `count` of the first `among` rows, and gives those that have a cosine.
pub(crate) fn seeded_rows(subject: &Subject, among: u64, count: usize) -> Result<impl Iterator<Item = Row>> {
    let among = among.min(subject.rows().rows()) as usize;
    let mut rng = Rng::new(subject.seed, "queries");
    let mut seen = BTreeSet::new();
    let drawn = std::iter::repeat_with(|| rng.below(among) as u64).filter(|&number| seen.insert(number));
    let numbers: Vec<u64> = drawn.take(count.min(among)).collect();
    let mut rows = fetch(subject.rows(), numbers.iter().copied(), true)?;
    let in_order = numbers.into_iter().filter_map(move |number| rows.remove(&number));
    Ok(in_order.filter(|row| row.kind != RowKind::Frozen && !is_zero(&row.vector)))
}
