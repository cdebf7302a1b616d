//! Sentences for users that leave the names of arguments to the front end: a command has flags, and Python has keywords.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How one front end writes an argument, given its name and any value.
pub type Wording = fn(&str, Option<&str>) -> String;

/// A piece of a [`Message`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Part {
    /// Words that are the same for every user.
    Text(String),
    /// Something that a user can give, such as `task_column`.
    Argument {
        /// Its name, in snake case.
        name: String,
        /// A value to give it.
        value: Option<String>,
    },
}

/// Text with arguments in it. It displays with their plain names.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message(pub Vec<Part>);

/// The argument of this name.
pub fn argument(name: &str) -> Message {
    Message(vec![Part::Argument { name: name.to_owned(), value: None }])
}

/// The argument of this name, with a value.
pub fn argument_with(name: &str, value: &str) -> Message {
    Message(vec![Part::Argument { name: name.to_owned(), value: Some(value.to_owned()) }])
}

/// The choice of a method.
pub fn method(name: &str) -> Message {
    argument_with("methods", name)
}

/// An argument's name in no particular interface.
pub fn plain(name: &str, value: Option<&str>) -> String {
    let words = match name {
        "methods" => "the method",
        "rounds" => "a number of rounds",
        "rank" => "the rank",
        "task" | "task_column" => "a task",
        "within_task" => "the classes contrasted within the task",
        "overall" => "the classes made alike overall",
        "numeric_columns" => "a number",
        "unit_column" => "units",
        "axis" => "an axis",
        "association_tests" => "association tests",
        "evaluate" => "measuring with no eraser",
        other => &other.replace('_', " "),
    };
    value.map_or_else(|| words.to_owned(), |value| format!("{words} {value}"))
}

impl Message {
    /// This message, and then another.
    pub fn then(mut self, next: impl Into<Self>) -> Self {
        for part in next.into().0 {
            match (self.0.last_mut(), part) {
                (Some(Part::Text(text)), Part::Text(more)) => text.push_str(&more),
                (_, part) => self.0.push(part),
            }
        }
        self
    }

    /// The text as one front end's user should read it.
    pub fn worded(&self, wording: Wording) -> String {
        let word = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Argument { name, value } => wording(name, value.as_deref()),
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

impl<T: Clone + Into<Message>> From<&T> for Message {
    fn from(text: &T) -> Self {
        text.clone().into()
    }
}

impl fmt::Display for Message {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.worded(plain))
    }
}

/// Joins texts and arguments into a [`Message`].
#[doc(hidden)]
#[macro_export]
macro_rules! join_message {
    ($($part:expr),+ $(,)?) => { $crate::message::Message::default()$(.then($part))+ };
}
pub use join_message as message;

/// A user's text as it may stand in a message: in quotes, short, and with control characters escaped.
pub fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(60).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}

/// The first few of some words, quoted.
pub fn examples(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let shown: Vec<String> = words.into_iter().take(6).map(|word| quoted(word.as_ref())).collect();
    if shown.len() > 5 { format!("{}, …", shown[..5].join(", ")) } else { shown.join(", ") }
}
