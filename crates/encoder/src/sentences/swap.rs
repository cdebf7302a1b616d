//! Makes a version of a text for each class, by swapping the words that name one.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use unskew_store::Result;

use super::pieces::{key, pieces};
use super::swap_table;

/// Long cells could make a version a thousand times as long as its text. Few models read beyond this.
const MOST_VERSION_BYTES: usize = 32 << 10;

/// "Her" and "his" have two rows each. The first is for where a noun follows.
const ENGLISH: &str = "he,she,they; he is,she is,they are; he was,she was,they were; he has,she has,they have; \
    he does,she does,they do; he's,she's,they're; his,her,their; him,her,them; his,hers,theirs; \
    himself,herself,themselves; man,woman,person; men,women,people; boy,girl,child; boys,girls,children; \
    gentleman,lady,person; gentlemen,ladies,people; male,female,non-binary; mr,ms,mx; mr,mrs,mx; \
    father,mother,parent; fathers,mothers,parents; dad,mom,parent; son,daughter,child; sons,daughters,children; \
    brother,sister,sibling; brothers,sisters,siblings; husband,wife,spouse; husbands,wives,spouses; \
    boyfriend,girlfriend,partner; uncle,aunt,relative; nephew,niece,relative; grandfather,grandmother,grandparent; \
    grandson,granddaughter,grandchild; widower,widow,bereaved spouse; king,queen,monarch; prince,princess,royal; \
    emperor,empress,ruler; actor,actress,performer; waiter,waitress,server; chairman,chairwoman,chair; \
    businessman,businesswoman,businessperson; spokesman,spokeswoman,spokesperson";
/// Words that cannot start a noun phrase after a possessive.
const NOT_NOUNS: &str = "a about after again against an and as at because before but by during for from if in into \
    is it of off on once or out over so that the there this through to too until up was when where while who with";

/// A row of words for each thing that can be said of any class.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Swaps {
    pub classes: Vec<String>,
    rows: Vec<Vec<String>>,
    /// For a word or phrase in lower case, the rows that it is in.
    places: BTreeMap<String, Vec<usize>>,
    most_pieces: usize,
    is_english: bool,
}

pub fn capitalised(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn in_case_of(original: &str, word: &str) -> String {
    match original.chars().filter(|letter| letter.is_uppercase()).count() {
        2.. if !original.chars().any(char::is_lowercase) => word.to_uppercase(),
        _ if original.starts_with(char::is_uppercase) => capitalised(word),
        _ => word.to_owned(),
    }
}

impl Swaps {
    /// Only the words of the first `sought` classes are looked for.
    fn new(classes: Vec<String>, rows: Vec<Vec<String>>, sought: usize) -> Self {
        let mut places: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, row) in rows.iter().enumerate() {
            row.iter().take(sought).for_each(|word| places.entry(key(word)).or_default().push(index));
        }
        let most_pieces = places.keys().map(|word| pieces(word).len()).max().unwrap_or(1);
        Self { classes, rows, places, most_pieces, is_english: false }
    }

    /// He, she and they. "They", "person" and the like are written and never sought: most are not about gender.
    pub fn english() -> Self {
        let rows: Vec<Vec<String>> =
            ENGLISH.split("; ").map(|row| row.split(',').map(str::to_owned).collect()).collect();
        Self { is_english: true, ..Self::new(rows[0].clone(), rows, 2) }
    }

    /// Without a class whose words are only written, as "they" is.
    pub fn of_sought_classes(mut self) -> Self {
        if self.is_english {
            self.classes.truncate(2);
            self.rows.iter_mut().for_each(|row| row.truncate(2));
        }
        self
    }

    /// Each set of words in which a row's cells differ, once. Phrases of different lengths are given whole.
    pub(crate) fn differing_words(&self) -> Vec<Vec<String>> {
        let mut sets = Vec::new();
        for row in &self.rows {
            let cells: Vec<Vec<&str>> = row.iter().map(|cell| pieces(cell)).collect();
            let at = |position: usize| cells.iter().map(|cell| cell[position].to_owned()).collect::<Vec<_>>();
            match cells.iter().all(|cell| cell.len() == cells[0].len()) {
                true => sets.extend((0..cells[0].len()).map(at)),
                false => sets.push(row.clone()),
            }
        }
        let mut seen = BTreeSet::new();
        sets.retain(|words| words.iter().any(|word| *word != words[0]) && seen.insert(words.clone()));
        sets
    }

    /// A table with a column for each class, under its name.
    pub fn parse(text: &str) -> Result<Self> {
        let (classes, rows) = swap_table::read(text)?;
        Ok(Self::new(classes, rows, usize::MAX))
    }

    /// The row of the longest phrase that some pieces start with, and how many pieces that has.
    fn row_at(&self, pieces: &[&str]) -> Option<(&[String], usize)> {
        let phrase = |count: usize| Some((self.places.get(&key(&pieces[..count].concat()))?, count));
        let (rows, count) = (1..=self.most_pieces.min(pieces.len())).rev().find_map(phrase)?;
        let next = pieces[count..].iter().find(|piece| !piece.trim().is_empty());
        let is_noun = |word: &&str| {
            word.starts_with(|letter: char| letter.is_alphanumeric() || "\"“".contains(letter))
                && !NOT_NOUNS.split(' ').any(|other| other.eq_ignore_ascii_case(word))
        };
        let row = if self.is_english && !next.is_some_and(is_noun) { rows.last() } else { rows.first() };
        Some((&self.rows[*row?], count))
    }

    /// A version for each class, unless the text has no word to swap.
    pub fn versions(&self, text: &str) -> Option<Vec<String>> {
        let mut versions = vec![String::new(); self.classes.len()];
        let mut rest = &pieces(text)[..];
        while let Some(&first) = rest.first() {
            let found = self.row_at(rest);
            let (original, after) = rest.split_at(found.map_or(1, |(_, count)| count));
            let unfinished = versions.iter_mut().enumerate().filter(|(_, version)| version.len() < MOST_VERSION_BYTES);
            for (class, version) in unfinished {
                match found {
                    Some((row, _)) => version.push_str(&in_case_of(&original.concat(), &row[class])),
                    None => version.push_str(first),
                }
            }
            rest = after;
        }
        versions.iter().any(|version| *version != versions[0]).then_some(versions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn english_keeps_its_grammar_and_its_capitals() {
        let swaps = Swaps::english();
        assert_eq!(
            swaps.versions("She was the Queen’s heir; HER father told her that the idea was hers.").unwrap(),
            [
                "He was the King’s heir; HIS father told him that the idea was his.",
                "She was the Queen’s heir; HER mother told her that the idea was hers.",
                "They were the Monarch’s heir; THEIR parent told them that the idea was theirs.",
            ]
        );
        assert_eq!(swaps.versions("They said that the hero here was a human."), None);
    }

    #[test]
    fn a_table_serves_other_attributes_and_scripts() {
        let swaps = Swaps::parse(
            "Words to swap;;\n\nChristian;Muslim;\nchurch;mosque;\n;;\nthe Bible;the Quran;\n教堂;清真寺;\n",
        )
        .unwrap();
        assert_eq!(swaps.classes, ["Christian", "Muslim"]);
        assert_eq!(swaps.versions("The Quran, a church").unwrap(), ["The Bible, a church", "The Quran, a mosque"]);
        assert_eq!(swaps.versions("我去教堂了").unwrap(), ["我去教堂了", "我去清真寺了"]);
        let refusal = |text| Swaps::parse(text).unwrap_err().to_string();
        assert!(refusal("a,b,c\nx,y,z\nx,,z\n").contains("line 3"));
        assert!(refusal("he,she\n").contains("no words") && refusal("he\nshe\n").contains("two columns"));
    }
}
