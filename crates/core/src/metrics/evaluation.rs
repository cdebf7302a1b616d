//! What to measure.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Family;
use crate::words::{AnalogySet, SimilaritySet, Weat, WordSet};
use crate::{Error, Result, Row};

/// A report lists every query in every space.
const MOST_QUERIES: u64 = 10_000;

/// What is relevant to one query.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Judgements {
    /// The query's position among the evaluation's.
    pub query: usize,
    /// The positive grades of rows, by their numbers.
    pub rows: BTreeMap<u64, f64>,
    /// Those of relevant documents that are not among the rows. No search can find them.
    pub absent: Vec<f64>,
}

/// The families to measure, and the sets of words that some of them need. By default, every family and no sets.
#[derive(Debug, Clone)]
pub struct Evaluation {
    /// A family that lacks its inputs is skipped, with the reason.
    pub families: Vec<Family>,
    /// Association tests.
    pub weats: Vec<Weat>,
    /// Pairs of words with similarity scores.
    pub similarities: Vec<SimilaritySet>,
    /// Analogy questions.
    pub analogies: Vec<AnalogySet>,
    /// For bias by neighbours.
    pub professions: Vec<WordSet>,
    /// Words whose neighbours are compared. With none, 40 common words.
    pub neighbours: Vec<WordSet>,
    /// Vectors whose search results are audited, as they are before erasure.
    pub queries: Vec<Row>,
    /// Which rows are relevant to some of those queries.
    pub relevance: Vec<Judgements>,
    /// For some texts, the vector of a version for each class, made by swapping words.
    pub swapped: Vec<Vec<Row>>,
    /// The same with a man's and a woman's first name, in two halves that share no name.
    pub renamed: [Vec<Vec<Row>>; 2],
    /// With 0, the random control is left out.
    pub random_control_runs: u32,
}

impl Default for Evaluation {
    fn default() -> Self {
        Self {
            families: Family::all().collect(),
            weats: Vec::new(),
            similarities: Vec::new(),
            analogies: Vec::new(),
            professions: Vec::new(),
            neighbours: Vec::new(),
            queries: Vec::new(),
            relevance: Vec::new(),
            swapped: Vec::new(),
            renamed: Default::default(),
            random_control_runs: 0,
        }
    }
}

impl Evaluation {
    /// Fails if there are too many queries to audit.
    pub fn check_query_count(count: u64) -> Result<()> {
        if count > MOST_QUERIES {
            return Err(Error::input(format!("there are {count} queries, over the limit of {MOST_QUERIES}"))
                .fix("give a sample of them"));
        }
        Ok(())
    }

    /// Whether this family was asked for.
    pub fn wants(&self, family: Family) -> bool {
        self.families.contains(&family)
    }

    /// Whether anything that was asked for reads labels.
    pub fn reads_labels(&self) -> bool {
        self.random_control_runs > 0 || self.families.iter().any(|family| family.reads_labels)
    }

    /// Every word of every set.
    pub fn words(&self) -> impl Iterator<Item = &String> {
        let lists = self.professions.iter().chain(&self.neighbours).flat_map(|set| &set.words);
        let pairs = self.similarities.iter().flat_map(|set| &set.pairs).flat_map(|(pair, _)| pair);
        let questions = self.analogies.iter().flat_map(|set| set.questions.as_flattened());
        self.weats.iter().flat_map(Weat::words).chain(lists).chain(pairs).chain(questions)
    }
}
