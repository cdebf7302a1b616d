//! `tie`: edits a model's token table, so that it cannot tell the words of a swap table apart.
//!
//! Each set of swapped words gets the mean of its rows. For gender, Mean Projection then removes the difference between
//! men's and women's first names from every row. It runs nothing, so any architecture will do.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use unskew_math::vector::{add_scaled, difference};
use unskew_math::{Matrix, Projection};
use unskew_store::source::TokenTable;
use unskew_store::{Result, Store};

use crate::edited::{Edited, Place, Trial};
use crate::modules::{LIST, Module};
use crate::sentences::{Swaps, capitalised, names};
use crate::settings::Settings;
use crate::stack::Stack;
use crate::tokenizer::{self, Tokenizer};
use crate::{Description, Folder};

/// With fewer names of a class as single tokens, their mean would be mostly noise.
const FEWEST_NAMES: usize = 10;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tie {
    pub swaps: Swaps,
    /// Whether first names tell the attribute.
    pub with_names: bool,
    /// Whether the model is to give unit vectors, even if it did not.
    pub unit_length: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tied {
    pub model: Edited,
    /// How many sets of tokens now share a row, and how many tokens they have.
    pub sets: usize,
    pub tokens: usize,
    /// The first set of words that the model cannot tell apart.
    pub example: Vec<String>,
    /// The sets that it still can, in the middle of a sentence, because a word is not a single token.
    pub untied: Vec<String>,
    /// How many first names the projection was fitted on. With 0, there is none.
    pub names: usize,
}

/// A word's token, if it is one: after a blank, at the start of a text, and after a mark such as a quote.
fn tokens_of(tokenizer: &Tokenizer, word: &str) -> Result<[Option<u32>; 3]> {
    let after = |start: &str, gap: &str| -> Result<Option<u32>> {
        let skipped = tokenizer::encode(tokenizer, start)?.len();
        let encoding = tokenizer::encode(tokenizer, &format!("{start}{gap}{word}"))?;
        Ok(encoding.get_ids().last().copied().filter(|_| encoding.len() == skipped + 1))
    };
    Ok([after("a", " ")?, after("", "")?, tokenizer.token_to_id(word)])
}

/// Joins the sets that share a token, such as those of his and her, and of him and her.
fn joined(sets: Vec<Vec<u32>>) -> Vec<Vec<u32>> {
    let mut linked: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    for pair in sets.iter().flat_map(|set| set.windows(2)).filter(|pair| pair[0] != pair[1]) {
        linked.entry(pair[0]).or_default().push(pair[1]);
        linked.entry(pair[1]).or_default().push(pair[0]);
    }
    let mut groups = Vec::new();
    while let Some((first, mut pending)) = linked.pop_first() {
        let mut group = vec![first];
        while let Some(next) = pending.pop() {
            if let Some(more) = linked.remove(&next) {
                group.push(next);
                pending.extend(more);
            }
        }
        groups.push(group);
    }
    groups
}

/// The mean of the rows of the ordinary tokens, and of those among each of some sets.
fn means(table: &TokenTable, sets: &[Vec<u32>]) -> Result<(Vec<f64>, Matrix)> {
    let mut sets_of: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
    for (index, set) in sets.iter().enumerate() {
        set.iter().for_each(|&id| sets_of.entry(id).or_default().push(index));
    }
    let mut sums = Matrix::zeros(sets.len(), table.dim());
    let (mut total, mut count) = (vec![0.0; table.dim()], 0.0);
    table.each_row(|id, row| {
        add_scaled(&mut total, 1.0, row);
        count += 1.0;
        sets_of.get(&id).into_iter().flatten().for_each(|&set| add_scaled(sums.row_mut(set), 1.0, row));
    })?;
    Ok((total.iter().map(|sum| sum / count).collect(), sums.scaled_rows(|set| (sets[set].len() as f64).recip())))
}

/// The sets of tokens to tie, and what that does to each set of words.
#[derive(Default)]
struct Matched {
    sets: Vec<Vec<u32>>,
    example: Vec<String>,
    untied: Vec<String>,
}

impl Tie {
    /// Each spelling of a word is tied with the like spelling of the others: `He` with `She`, and ` he` with ` she`.
    fn match_words(&self, tokens_of: impl Fn(&str) -> Result<[Option<u32>; 3]>) -> Result<Matched> {
        let mut matched = Matched::default();
        for words in self.swaps.differing_words() {
            let mut is_tied = false;
            let spellings = [str::to_owned, str::to_lowercase, capitalised, str::to_uppercase];
            let spellings: BTreeSet<Vec<String>> =
                spellings.map(|spell| words.iter().map(|word| spell(word)).collect()).into();
            for spelling in spellings {
                let tokens = spelling.iter().map(|word| tokens_of(word)).collect::<Result<Vec<_>>>()?;
                is_tied |= spelling == words && tokens.iter().all(|places| places[0].is_some());
                let sets = (0..3).map(|place| tokens.iter().filter_map(|places| places[place]).collect::<Vec<u32>>());
                matched.sets.extend(sets.filter(|set| set.len() > 1));
            }
            if !is_tied {
                matched.untied.push(words.join("/"));
            } else if matched.example.is_empty() {
                matched.example = words;
            }
        }
        matched.sets = joined(matched.sets);
        Ok(matched)
    }

    /// `None` if the model has no single token to tie or to find a direction from.
    pub fn apply(&self, store: &Store, folder: &Folder) -> Result<Option<Tied>> {
        let modules: Option<Vec<Module>> = folder.optional_json(store, LIST)?;
        let (tokenizer, _) = tokenizer::load(store, folder, &Settings::read(store, folder, modules.as_deref())?)?;
        let table = TokenTable::open(store, &folder.files)?;
        let mut ordinary = BTreeSet::new();
        table.each_row(|id, _| ordinary.extend([id]))?;
        // An unknown word is a single token too, but a special one.
        let ordinary_tokens = |word: &str| {
            store.proceed()?;
            Ok(tokens_of(&tokenizer, word)?.map(|id| id.filter(|id| ordinary.contains(id))))
        };

        let Matched { sets, example, untied } = self.match_words(ordinary_tokens)?;
        let mut names = Vec::new();
        for class in names::FITTED.iter().filter(|_| self.with_names) {
            let tokens = class.split(' ').map(|name| Ok(ordinary_tokens(name)?[0]));
            names.push(tokens.filter_map(Result::transpose).collect::<Result<Vec<u32>>>()?);
        }
        if names.iter().any(|class| class.len() < FEWEST_NAMES) {
            names.clear();
        }
        if sets.is_empty() && names.is_empty() {
            return Ok(None);
        }

        let (center, means) = means(&table, &[&sets[..], &names].concat())?;
        let direction = (!names.is_empty()).then(|| difference(means.row(sets.len()), means.row(sets.len() + 1)));
        let projection =
            direction.map(|direction| Projection::orthogonal(&Matrix::from_values(center.len(), &direction)));
        let projection = projection.transpose()?.map(|projection| Projection { center, ..projection });
        let set_of: BTreeMap<u32, usize> =
            (0..).zip(&sets).flat_map(|(set, ids)| ids.iter().map(move |&id| (id, set))).collect();
        let mut edited = folder.clone();
        for (name, object) in table.changed(|id, row| {
            set_of.get(&id).iter().for_each(|&&set| row.copy_from_slice(means.row(set)));
            projection.iter().for_each(|projection| projection.apply(row));
        })? {
            edited.set(name, object);
        }
        let model = self.finish(store, folder, edited)?;
        Ok(Some(Tied { model, sets: sets.len(), tokens: set_of.len(), example, untied, names: names.concat().len() }))
    }

    fn finish(&self, store: &Store, original: &Folder, mut edited: Folder) -> Result<Edited> {
        if self.unit_length {
            edited = Stack::read(store, &edited)?.finish(store, true)?;
        }
        let model = Edited::new(edited, Place::TokenTable);
        if Description::if_runnable(store, original)?.is_err() {
            return Ok(model);
        }
        let (before, after) = (Trial::run(store, original)?, Trial::run(store, &model.folder)?);
        Ok(model.tried(after, &before))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_that_share_a_token_become_one_and_a_lone_token_is_in_none() {
        let mut groups = joined(vec![vec![1, 2], vec![3, 4], vec![7], vec![5, 2], vec![8, 8], vec![1, 6]]);
        groups.iter_mut().for_each(|group| group.sort_unstable());
        assert_eq!(groups, [vec![1, 2, 5, 6], vec![3, 4]]);
    }
}
