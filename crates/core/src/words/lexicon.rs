//! Finding words in a source.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use unskew_math::vector::is_zero;

use super::Table;
use crate::exec::{Context, OverShards, Pass, register};
use crate::findings::Notes;
use crate::labels::whole_number;
use crate::passes::fetch;
use crate::{Result, Row, RowKind, Shard};

/// The first row with each of some tokens.
#[derive(Serialize, Deserialize)]
pub(super) struct Find {
    tokens: Vec<String>,
    #[serde(skip)]
    positions: OnceLock<HashMap<String, usize>>,
}

register!(OverShards<Find>);

impl Pass for Find {
    const NAME: &'static str = "find words";
    /// A position in `tokens` and a row's number, in order of row.
    type Partial = Vec<(usize, u64)>;

    fn map(&self, shard: &Shard, _: &dyn Context) -> Result<Self::Partial> {
        let positions = self.positions.get_or_init(|| self.tokens.iter().cloned().zip(0..).collect());
        let named = (0..shard.len()).filter(|&index| shard.kind(index) != RowKind::Frozen);
        let found = named.filter_map(|index| Some((*positions.get(&*shard.name(index))?, shard.number(index))));
        let mut seen = HashSet::default();
        Ok(found.filter(|&(position, _)| seen.insert(position)).collect())
    }

    fn merge(&self, total: &mut Self::Partial, next: Self::Partial) {
        total.extend(next);
    }
}

/// Where a word is.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Match {
    /// The row's number.
    pub row: u64,
    /// The token, if it is not the word's first spelling.
    pub fallback: Option<String>,
}

/// An id as it is written, and then as an integer or a float if it is a whole number.
fn id_spellings(id: &str) -> Vec<String> {
    let other = whole_number(id).map(|whole| if whole == id { format!("{id}.0") } else { whole.to_owned() });
    [id.to_owned()].into_iter().chain(other).collect()
}

/// The row of each word: that of its best spelling, and of equals the first.
pub fn find<'a>(table: &Table, words: impl Iterator<Item = &'a str>) -> Result<Vec<Option<Match>>> {
    let spell = |word: &str| table.spelling.as_ref().map_or_else(|| id_spellings(word), |own| own.candidates(word));
    let mut tokens = Vec::new();
    let mut positions: HashMap<String, usize> = HashMap::default();
    let mut position = |token: String| {
        *positions.entry(token).or_insert_with_key(|token| {
            tokens.push(token.clone());
            tokens.len() - 1
        })
    };
    let spellings: Vec<Vec<usize>> = words.map(|word| spell(word).into_iter().map(&mut position).collect()).collect();
    if spellings.is_empty() {
        return Ok(Vec::new());
    }
    let mut rows = vec![None; tokens.len()];
    for (position, row) in table.rows.run(Find { tokens: tokens.clone(), positions: positions.into() })? {
        rows[position].get_or_insert(row);
    }
    let found = |(rank, &position): (usize, &usize)| {
        Some(Match { row: rows[position]?, fallback: (rank > 0).then(|| tokens[position].clone()) })
    };
    Ok(spellings.iter().map(|spellings| spellings.iter().enumerate().find_map(found)).collect())
}

/// Some words with their vectors. A word whose vector is zero has no cosine, and counts as missing.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Lexicon {
    words: BTreeMap<String, Match>,
    rows: BTreeMap<u64, Row>,
}

impl Lexicon {
    /// Looks up the words, and fetches their rows.
    pub fn new<'a>(table: &Table, words: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let words: BTreeSet<&str> = words.into_iter().map(String::as_str).collect();
        let matches = find(table, words.iter().copied())?;
        let mut rows = fetch(&table.rows, matches.iter().flatten().map(|found| found.row), true)?;
        rows.retain(|_, row| !is_zero(&row.vector));
        let words = words.into_iter().zip(matches).filter_map(|(word, found)| Some((word.to_owned(), found?)));
        Ok(Self { words: words.collect(), rows })
    }

    /// Of vectors from elsewhere, each under its name.
    pub fn of_rows(rows: Vec<Row>) -> Self {
        let mut lexicon = Self::default();
        // Each needs a number of its own, which no row of a source has.
        for (number, row) in (0..Row::OUTSIDE).rev().zip(rows).filter(|(_, row)| !is_zero(&row.vector)) {
            lexicon.words.insert(row.name.clone(), Match { row: number, fallback: None });
            lexicon.rows.insert(number, Row { number, ..row });
        }
        lexicon
    }

    /// A word's row, if it is known.
    pub fn get(&self, word: &str) -> Option<&Row> {
        self.rows.get(&self.words.get(word)?.row)
    }

    /// The words that are known, with their rows.
    pub fn known<'a>(&'a self, words: &'a [String]) -> Vec<(&'a String, &'a Row)> {
        words.iter().filter_map(|word| Some((word, self.get(word)?))).collect()
    }

    /// The words that are not known.
    pub fn missing<'a>(&self, words: impl IntoIterator<Item = &'a String>) -> Vec<&'a String> {
        words.into_iter().filter(|word| self.get(word).is_none()).collect()
    }

    /// Lists a set's missing words and fallbacks.
    pub fn note<'a>(&self, notes: &mut Notes, set: impl ToString, words: impl IntoIterator<Item = &'a String>) {
        let (found, missing): (BTreeSet<&String>, BTreeSet<&String>) =
            words.into_iter().partition(|word| self.get(word).is_some());
        let fallback = |word: &String| Some(format!("{word} → {}", self.words[word].fallback.as_ref()?));
        notes.looked_up(set, missing.into_iter().cloned().collect(), found.into_iter().filter_map(fallback).collect());
    }
}
