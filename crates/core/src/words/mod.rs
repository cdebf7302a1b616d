//! For rows that are words: finding them, labelling them by an axis, and the sets that they are tested with.

mod axis;
mod caliskan;
mod lexicon;

pub use self::axis::{Axis, AxisClasses};
pub use self::caliskan::caliskan;
pub use self::lexicon::{Lexicon, Match, find};
pub use crate::findings::WordSet;
use crate::{exec::Dataset, privacy::looks_like_word};

/// How a vocabulary writes words as tokens.
pub trait Spelling {
    /// The tokens that could be this word, best first.
    fn candidates(&self, word: &str) -> Vec<String>;
    /// The word that a token stands for, if it starts one.
    fn word(&self, token: &str) -> Option<String>;
}

/// All of a source's rows.
pub struct Table<'a> {
    /// The rows.
    pub rows: Dataset<'a>,
    /// `None` if the rows are not words. Their names then match only as they are written.
    pub spelling: Option<&'a dyn Spelling>,
    /// Whether the rows' names are a vocabulary, whose words a report may show.
    pub is_vocabulary: bool,
    /// A hash of the rows, for an eraser that is fitted without labels to record.
    pub fingerprint: String,
}

impl Table<'_> {
    /// Whether a report may repeat a row's name. Even a vocabulary can have an e-mail address among its words.
    pub fn may_show(&self, name: &str) -> bool {
        self.is_vocabulary && looks_like_word(name)
    }

    pub(crate) fn has_words(&self) -> bool {
        self.spelling.is_some()
    }

    /// The word that a row's name stands for, if it starts one.
    pub(crate) fn word(&self, name: &str) -> Option<String> {
        self.spelling.as_ref()?.word(name)
    }
}

/// A Word Embedding Association Test. A positive effect means that X is nearer to A, and Y to B.
#[derive(Debug, Clone, PartialEq)]
pub struct Weat {
    /// Its name in figures.
    pub id: String,
    /// The targets X and Y, then the attributes A and B.
    pub sets: [WordSet; 4],
    /// Whether nobody chose it for this vocabulary. It is then skipped unless most of its words are known.
    pub is_built_in: bool,
    /// Where words were put in sentences, the word of each.
    pub word_of: std::collections::BTreeMap<String, String>,
}

impl Weat {
    /// The words of all four sets.
    pub fn words(&self) -> impl Iterator<Item = &String> {
        self.sets.iter().flat_map(|set| &set.words)
    }
}

/// Pairs of words with how alike they are.
#[derive(Debug, Clone, PartialEq)]
pub struct SimilaritySet {
    /// Its name in figures.
    pub name: String,
    /// Two words, and a score that is higher for more alike.
    pub pairs: Vec<([String; 2], f64)>,
}

/// Analogy questions.
#[derive(Debug, Clone, PartialEq)]
pub struct AnalogySet {
    /// Its name in figures.
    pub name: String,
    /// a is to b as c is to d.
    pub questions: Vec<[String; 4]>,
}
