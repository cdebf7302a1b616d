//! Labels as people type them: words for no value, several spellings of one class, and answers that are not one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::names::{folded, key};
use super::number::Codes;
use crate::message::{Message, argument_with, examples, message, quoted};
use crate::{Error, Result};

const NO_VALUE: [&str; 13] =
    ["na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "none", "null", "(null)", "\\n", "?", "(blank)"];
const NON_ANSWERS: [&str; 16] = [
    "-",
    "--",
    ".",
    "unknown",
    "unk",
    "unspecified",
    "undisclosed",
    "missing",
    "refused",
    "declined",
    "no answer",
    "no response",
    "not applicable",
    "don't know",
    "do not know",
    "not sure",
];
const NON_ANSWER_STARTS: [&str; 11] = [
    "prefer not",
    "i prefer not",
    "rather not",
    "i'd rather not",
    "decline to",
    "declined to",
    "not stated",
    "not specified",
    "not reported",
    "not disclosed",
    "not provided",
];
/// Among more classes than this, such as parts of speech, those words and marks may well be classes.
const MOST_ANSWERS: usize = 12;
const SYNONYMS: [&[&str]; 4] = [
    &["male", "m", "man", "men", "masculine"],
    &["female", "f", "woman", "women", "w", "feminine"],
    &["yes", "y", "true"],
    &["no", "n", "false"],
];
/// A remedy that lists more spellings than this helps nobody.
const MOST_SHOWN: usize = 100;

/// Whether a label is a word for having none.
pub(super) fn is_no_value(label: &str) -> bool {
    NO_VALUE.iter().any(|word| word.eq_ignore_ascii_case(label.trim()))
}

/// The classes that the user named, each with its spellings. With none, every label is a class.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Classes(BTreeMap<String, String>);

impl Classes {
    /// Each class is its spellings between commas, with its name first.
    pub fn parse(classes: &[String]) -> Result<Self> {
        let mut names = BTreeMap::new();
        for class in classes {
            let name = class.split(',').next().unwrap_or_default().trim();
            for spelling in class.split(',') {
                let earlier = names.insert(key(spelling), name.to_owned());
                if spelling.trim().is_empty() || earlier.is_some_and(|earlier| key(&earlier) != key(name)) {
                    return Err(Error::input(format!("the spelling {} is empty, or of two classes", quoted(spelling))));
                }
            }
        }
        Ok(Self(names))
    }

    pub(super) fn are_named(&self) -> bool {
        !self.0.is_empty()
    }

    /// The class of a label that is not blank. `None` leaves its row unlabelled.
    pub(super) fn of<'a>(&'a self, label: &'a str) -> Option<&'a str> {
        if self.are_named() {
            self.0.get(&key(label)).map(String::as_str)
        } else {
            (!is_no_value(label)).then_some(label)
        }
    }
}

/// A label without what is often typed in several ways: marks between its words, a last full stop, or a plural.
fn stem(label: &str) -> String {
    let label = key(label.trim_matches(char::is_control));
    if let Some(synonyms) = SYNONYMS.iter().find(|synonyms| synonyms.contains(&label.trim_end_matches('.'))) {
        return synonyms[0].to_owned();
    }
    let words: Vec<&str> = label.trim_end_matches('.').split([' ', '-', '_']).collect();
    if !words.iter().all(|word| !word.is_empty() && word.chars().all(char::is_alphabetic)) {
        return label;
    }
    let letters = words.concat();
    letters.strip_suffix('s').filter(|singular| singular.len() > 3).unwrap_or(&letters).to_owned()
}

/// One attribute's labels, sorted into what they seem to mean.
struct Meanings<'a> {
    /// The spellings of each class, the longest first.
    classes: Vec<Vec<&'a str>>,
    non_answers: Vec<&'a str>,
}

impl<'a> Meanings<'a> {
    fn of(labels: &'a [String]) -> Self {
        let mut codes = Codes::default();
        let numbers: Option<Vec<f64>> = labels.iter().map(|label| label.parse().ok()).collect();
        numbers.into_iter().flatten().for_each(|number| codes.add(number));
        let is_non_answer = |label: &&str| {
            let label = folded(label).replace('’', "'");
            let is_word = NON_ANSWERS.contains(&label.as_str()) && labels.len() <= MOST_ANSWERS;
            let is_sign = label == "-" && labels.iter().any(|other| other == "+");
            (is_word && !is_sign)
                || NON_ANSWER_STARTS.iter().any(|start| label.starts_with(start))
                || codes.outlying().any(|code| label.parse() == Ok(code))
        };
        let (mut non_answers, mut answers): (Vec<&str>, Vec<&str>) =
            labels.iter().map(String::as_str).partition(is_non_answer);
        if answers.len() < 2 {
            answers.append(&mut non_answers);
        }
        // One initial may be a class of its own, as O is beside ORG. Two are seldom a coincidence.
        let word_of = |initial: &str| {
            let mut words =
                answers.iter().filter(|word| word.chars().count() > 2 && folded(word).starts_with(&folded(initial)));
            words.next().filter(|_| initial.chars().all(char::is_alphabetic) && words.next().is_none()).copied()
        };
        let initials = answers.iter().filter(|label| label.chars().count() == 1 && answers.len() <= MOST_ANSWERS);
        let initials: Option<BTreeMap<&str, &str>> =
            initials.map(|&initial| Some((initial, word_of(initial)?))).collect();
        let initials = initials.filter(|initials| initials.len() > 1).unwrap_or_default();
        let mut classes: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        answers
            .iter()
            .for_each(|label| classes.entry(stem(initials.get(label).unwrap_or(label))).or_default().push(label));
        classes.values_mut().for_each(|spellings| spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len())));
        Self { classes: classes.into_values().collect(), non_answers }
    }

    fn doubt(&self) -> Option<String> {
        let alike = self.classes.iter().find(|spellings| spellings.len() > 1);
        let alike =
            alike.map(|spellings| format!("the labels {} look like spellings of one class", examples(spellings)));
        let unanswered =
            || format!("the label(s) {} look like non-answers, and not classes", examples(&self.non_answers));
        alike.or_else(|| (!self.non_answers.is_empty()).then(unanswered))
    }
}

/// The arguments that name the classes of every attribute, since a label that they leave out is no label.
fn naming(meanings: &[Meanings]) -> Message {
    let mut seen = std::collections::BTreeSet::new();
    let spelled = |spellings: &Vec<&str>| {
        let new = spellings.iter().filter(|spelling| seen.insert(key(spelling)));
        new.map(|spelling| spelling.replace(',', ";")).collect::<Vec<_>>().join(",")
    };
    let classes = meanings.iter().flat_map(|meanings| &meanings.classes).map(spelled);
    let mut classes: Vec<String> = classes.filter(|class| !class.is_empty()).collect();
    if seen.len() > MOST_SHOWN {
        classes = vec!["NAME,SPELLING".to_owned(), "NAME".to_owned()];
    }
    argument_with("classes", &serde_json::Value::from(classes).to_string())
}

/// Fails if the labels of some attribute seem to be fewer classes than they would make. Each extra class costs a
/// direction, and lowers what an attacker seems to read.
pub(super) fn check<'a>(attributes: impl Iterator<Item = &'a [String]>) -> Result<()> {
    let meanings: Vec<Meanings> = attributes.map(Meanings::of).collect();
    let Some(doubt) = meanings.iter().find_map(Meanings::doubt) else { return Ok(()) };
    let rest = ", which leaves other rows unlabelled. To keep a label as a class of its own, name it by itself";
    Err(Error::input(doubt).fix(message!["give ", naming(&meanings), rest]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remedy(labels: &str) -> Option<String> {
        let labels: Vec<String> = labels.split('/').map(str::to_owned).collect();
        let error = check([&labels[..]].into_iter()).err()?;
        Some(error.worded(|_, value| format!("<{}>", value.unwrap_or_default())).split(['<', '>']).nth(1)?.to_owned())
    }

    #[test]
    fn spellings_and_non_answers_are_refused_with_the_classes_to_name() {
        for (labels, classes) in [
            ("M/Male/woman/F/Prefer not to say", r#"["woman,F","Male,M"]"#),
            ("non-binary/Nonbinary/male", r#"["male","non-binary,Nonbinary"]"#),
            ("D/Democrat/R/Republican", r#"["Democrat,D","Republican,R"]"#),
            ("Muslim/Muslims/a,b", r#"["a;b","Muslims,Muslim"]"#),
            ("north/north\0/south", r#"["north\u0000,north","south"]"#),
            ("1/2/99", r#"["1","2"]"#),
            ("yes/no/Unknown", r#"["no","yes"]"#),
        ] {
            assert_eq!(remedy(labels).as_deref(), Some(classes));
        }
    }

    #[test]
    fn classes_that_only_look_alike_are_left_alone() {
        for labels in
            ["C/C++/C#", "O/ORG/PER", "A/A-/A+", "NN/NNS/PRP/PRP$", "-1/0/1", "+/-/0", "known/unknown", "1-2/12"]
        {
            assert_eq!(remedy(labels), None, "{labels}");
        }
    }
}
