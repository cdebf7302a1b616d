//! Finding words in a source.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use unskew::v1::Report;
use unskew_math::vector::is_zero;
use unskew_store::source::Source;
use unskew_store::{Kind, Result, Rows};

use crate::exec::{Context, Fold, Pass, Runner};
use crate::findings::Findings;
use crate::passes::{Row, fetch};

/// The first row with each of some tokens.
#[derive(Serialize, Deserialize)]
pub struct Find {
    tokens: Vec<String>,
    #[serde(skip)]
    positions: OnceLock<HashMap<String, usize>>,
}

impl Pass for Find {
    const NAME: &'static str = "find words";
    /// A position in `tokens` and a row's number, in order of row.
    type Partial = Vec<(usize, u64)>;

    fn map(&self, rows: &Rows, _: &Context) -> Result<Self::Partial> {
        let positions = self.positions.get_or_init(|| self.tokens.iter().cloned().zip(0..).collect());
        let named = (0..rows.len()).filter(|&index| rows.kind(index) != Kind::Frozen);
        let mut seen = HashSet::default();
        let found = named.filter_map(|index| Some((*positions.get(&*rows.name(index))?, rows.number(index))));
        Ok(found.filter(|&(position, _)| seen.insert(position)).collect())
    }
}

impl Fold for Find {
    fn merge(&self, total: &mut Self::Partial, next: Self::Partial) {
        total.extend(next);
    }
}

/// Where a word is.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Match {
    pub row: u64,
    /// The token, if it is not the word's first spelling.
    pub fallback: Option<String>,
}

/// The row of each word: that of its best spelling, and of equals the first.
pub fn find<'a>(runner: &Runner, source: &Source, words: impl Iterator<Item = &'a str>) -> Result<Vec<Option<Match>>> {
    let content = &source.content;
    let spell = |word: &str| {
        if content.dataset.layout.words { content.spelling.candidates(word) } else { vec![word.to_owned()] }
    };
    let mut positions: HashMap<String, usize> = HashMap::default();
    let mut position = |token: String| {
        let next = positions.len();
        *positions.entry(token).or_insert(next)
    };
    let spellings: Vec<Vec<usize>> = words.map(|word| spell(word).into_iter().map(&mut position).collect()).collect();
    if spellings.is_empty() {
        return Ok(Vec::new());
    }
    let (mut tokens, mut rows) = (vec![String::new(); positions.len()], vec![None; positions.len()]);
    positions.iter().for_each(|(token, &position)| tokens[position].clone_from(token));
    for (position, row) in runner.run(&content.dataset, Find { tokens: tokens.clone(), positions: positions.into() })? {
        rows[position].get_or_insert(row);
    }
    let best = |spellings: &Vec<usize>| {
        let found = |(rank, &position): (usize, &usize)| {
            Some(Match { row: rows[position]?, fallback: (rank > 0).then(|| tokens[position].clone()) })
        };
        spellings.iter().enumerate().find_map(found)
    };
    Ok(spellings.iter().map(best).collect())
}

/// Some words with their vectors. A word whose vector is zero has no cosine, and counts as missing.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Lexicon {
    words: BTreeMap<String, Match>,
    rows: BTreeMap<u64, Row>,
}

impl Lexicon {
    pub fn new<'a>(runner: &Runner, source: &Source, words: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let words: BTreeSet<&str> = words.into_iter().map(String::as_str).collect();
        let matches = find(runner, source, words.iter().copied())?;
        let mut rows = fetch(runner, &source.content.dataset, matches.iter().flatten().map(|found| found.row), true)?;
        rows.retain(|_, row| !is_zero(&row.vector));
        Ok(Self {
            words: words.into_iter().zip(matches).filter_map(|(word, found)| Some((word.to_owned(), found?))).collect(),
            rows,
        })
    }

    pub fn get(&self, word: &str) -> Option<&Row> {
        self.rows.get(&self.words.get(word)?.row)
    }

    /// The words that are known, with their rows.
    pub fn known<'a>(&'a self, words: &'a [String]) -> Vec<(&'a String, &'a Row)> {
        words.iter().filter_map(|word| Some((word, self.get(word)?))).collect()
    }

    /// Lists a set's missing words and fallbacks in the report.
    pub fn note<'a>(&self, report: &mut Report, set: &str, words: impl IntoIterator<Item = &'a String>) {
        let (found, missing): (BTreeSet<&String>, BTreeSet<&String>) =
            words.into_iter().partition(|word| self.get(word).is_some());
        let fallbacks =
            found.into_iter().filter_map(|word| Some(format!("{word} → {}", self.words[word].fallback.as_ref()?)));
        report.looked_up(set, missing.into_iter().cloned().collect(), fallbacks.collect());
    }
}
