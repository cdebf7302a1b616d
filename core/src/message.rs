//! Sentences for users that leave the names of inputs to the front end: a command has flags, and Python has keywords.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Something that a user can give or do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Input {
    /// The method of this name.
    Method(String),
    /// The number of INLP's rounds.
    Rounds,
    /// The pairs of words that define a direction.
    Pairs,
    /// Labels of the user's own.
    Labels,
    /// An attribute that is a number.
    Numbers,
    /// How many directions are removed.
    Rank,
    /// A task for each row.
    Task,
    /// Contrasting the classes within each value of the task.
    WithinTask,
    /// A unit for each row: what it belongs to, such as a person.
    Units,
    /// Queries whose search results are audited.
    Queries,
    /// An axis through word vectors.
    Axis,
    /// Association tests.
    Weats,
    /// Pairs of words with similarity scores.
    Similarities,
    /// Analogy questions.
    Analogies,
    /// A list of professions.
    Professions,
    /// Words whose neighbours are compared.
    Neighbours,
    /// Measuring without erasing.
    Evaluation,
}

impl Input {
    /// The method of this name.
    pub fn method(name: &str) -> Self {
        Self::Method(name.to_owned())
    }

    /// Its name in no particular interface.
    pub fn plain_name(&self) -> String {
        let name = match self {
            Self::Method(name) => return format!("the method {name}"),
            Self::Rounds => "a number of rounds",
            Self::Pairs => "the defining pairs",
            Self::Labels => "labels",
            Self::Numbers => "a number",
            Self::Rank => "the rank",
            Self::Task => "a task",
            Self::WithinTask => "the classes contrasted within the task",
            Self::Units => "units",
            Self::Queries => "queries",
            Self::Axis => "an axis",
            Self::Weats => "association tests",
            Self::Similarities => "a similarity set",
            Self::Analogies => "analogy questions",
            Self::Professions => "a list of professions",
            Self::Neighbours => "a list of words",
            Self::Evaluation => "measuring with no eraser",
        };
        name.to_owned()
    }
}

/// How one front end names each input.
pub type Wording = fn(&Input) -> String;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
enum Part {
    Text(String),
    Input(Input),
}

/// Text with inputs among it. It displays with their plain names.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message(Vec<Part>);

impl Message {
    /// This message, and then another.
    pub fn then(mut self, next: impl Into<Self>) -> Self {
        self.0.extend(next.into().0);
        self
    }

    /// The text as one front end's user should read it.
    pub fn worded(&self, wording: Wording) -> String {
        let word = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Input(input) => wording(input),
        };
        self.0.iter().map(word).collect()
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self(vec![Part::Text(text)])
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Input> for Message {
    fn from(input: Input) -> Self {
        Self(vec![Part::Input(input)])
    }
}

impl fmt::Display for Message {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.worded(Input::plain_name))
    }
}

/// Joins texts and inputs into a [`Message`].
macro_rules! message {
    ($($part:expr),+ $(,)?) => { $crate::message::Message::default()$(.then($part))+ };
}
pub(crate) use message;

/// A user's text as it may stand in a message: in quotes, short, and with control characters escaped.
pub fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(60).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}

/// The first few of some words, quoted.
pub fn examples<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let shown: Vec<String> = words.into_iter().take(6).map(|word| quoted(word)).collect();
    if shown.len() > 5 { format!("{}, …", shown[..5].join(", ")) } else { shown.join(", ") }
}
