//! Labels from the vectors themselves: the word-like rows at each end of an axis, and some from its middle.

use serde::{Deserialize, Serialize};
use unskew_math::topk::{self, Best, Hit};
use unskew_math::vector::{cosine, difference, is_zero, norm, simd};
use unskew_math::{Matrix, draw};

use super::{Lexicon, Table, WordSet};
use crate::exec::{Context, OverShards, Pass, register};
use crate::findings::Notes;
use crate::message::{argument, examples, message, quoted};
use crate::{Error, Result, RowKind, Shard};

const LARGEST_CLASS: usize = 7500;
/// The middle is found among about this many rows: all of any tokenizer's, and a sample of a larger vocabulary.
const RANKED_ROWS: f64 = 400_000.0;
const BANDS: usize = 100;

/// A direction from one set of words to another, and where the rows lie along it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Axis {
    /// The names of its two ends.
    pub poles: [String; 2],
    pub(crate) direction: Vec<f64>,
    pub(crate) ranking: Ranking,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Ranking {
    words: usize,
    /// The rows nearest each pole, nearest first.
    pub ends: [Vec<Hit>; 2],
    /// In order of row.
    sample: Vec<Hit>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Rank {
    direction: Vec<f64>,
    seed: u64,
    share: f64,
}

register!(OverShards<Rank>);

impl Pass for Rank {
    const NAME: &'static str = "rank on axis";
    type Partial = Ranking;

    fn map(&self, shard: &Shard, _: &dyn Context) -> Result<Ranking> {
        let mut words = 0;
        let mut ends = [Best::new(LARGEST_CLASS), Best::new(LARGEST_CLASS)];
        let mut sample = Vec::new();
        let is_word = |&index: &usize| shard.kind(index) == RowKind::Word && !is_zero(shard.vector(index));
        for index in (0..shard.len()).filter(is_word) {
            let score = simd!(cosine(shard.vector(index), &self.direction) as f32);
            let row = shard.number(index);
            words += 1;
            ends[0].offer(score, row);
            ends[1].offer(-score, row);
            if draw(self.seed, "ranked", row) as f64 <= self.share * u64::MAX as f64 {
                sample.push(Hit { score, row });
            }
        }
        Ok(Ranking { words, ends: ends.map(Best::finish), sample })
    }

    fn merge(&self, total: &mut Ranking, next: Ranking) {
        total.words += next.words;
        total.sample.extend(next.sample);
        for (end, next) in total.ends.iter_mut().zip(next.ends) {
            topk::merge(end, next, LARGEST_CLASS);
        }
    }
}

/// The two poles' classes and a neutral one.
pub struct AxisClasses {
    /// The classes' names.
    pub names: [String; 3],
    /// Rows in rising order, each with a position in `names`.
    pub rows: Vec<(u64, usize)>,
}

fn unknown_pole(table: &Table, pole: &WordSet) -> Error {
    let problem = match &pole.words[..] {
        [only] if *only == pole.name => format!("the axis word {} is not in the vocabulary", quoted(only)),
        _ => format!("no word of the pole {} is in the vocabulary", quoted(&pole.name)),
    };
    let remedy = match table.has_words() {
        true => message!["choose other words with ", argument("axis"), ", or give ", argument("labels")],
        false => message!["the rows are not words, so give ", argument("labels")],
    };
    Error::input(problem).fix(remedy)
}

impl Axis {
    /// The axis between the means of two poles' words, and notes on those that are missing.
    pub fn new(table: &Table, poles: &[WordSet; 2], seed: u64) -> Result<(Self, Notes)> {
        let all_words = || poles.iter().flat_map(|pole| &pole.words);
        let lexicon = Lexicon::new(table, all_words())?;
        let mean = |pole: &WordSet| {
            let vectors: Vec<f32> = lexicon.known(&pole.words).iter().flat_map(|(_, row)| row.vector.clone()).collect();
            if vectors.is_empty() {
                return Err(unknown_pole(table, pole));
            }
            Ok(Matrix::from_values(table.rows.dim(), &vectors).mean_row())
        };
        let direction = difference(&mean(&poles[0])?, &mean(&poles[1])?);
        if norm(&direction) == 0.0 {
            let problem = "the two poles of the axis have the same vector";
            return Err(Error::input(problem).fix("choose two different words"));
        }
        let mut notes = Notes::default();
        lexicon.note(&mut notes, "axis", all_words());
        let missing = lexicon.missing(all_words());
        if !missing.is_empty() {
            notes.warn(format!("{} axis word(s) are not in the vocabulary: {}", missing.len(), examples(missing)));
        }
        let share = RANKED_ROWS / table.rows.rows() as f64;
        let ranking = table.rows.run(Rank { direction: direction.clone(), seed, share })?;
        Ok((Self { poles: poles.each_ref().map(|pole| pole.name.clone()), direction, ranking }, notes))
    }

    /// Three classes, each a twentieth of the word-like rows.
    ///
    /// `in_bands` makes them match in row number. Token ids follow frequency, which a tied output head needs.
    pub fn classes(&self, in_bands: bool, seed: u64) -> Result<AxisClasses> {
        let Ranking { words, ends, sample } = &self.ranking;
        let size = (words / 20).min(LARGEST_CLASS);
        if size == 0 {
            let problem = format!("an axis needs at least 20 word-like rows to label, and there are {words}");
            return Err(Error::input(problem).fix(message!["give ", argument("labels")]));
        }
        let bands = if in_bands { BANDS.min(size) } else { 1 };
        let mut rows = Vec::new();
        for band in 0..bands {
            let share_of = |total: usize| band * total / bands..(band + 1) * total / bands;
            let size = share_of(size).len();
            let mut ranked = sample[share_of(sample.len())].to_vec();
            ranked.sort_unstable_by(topk::rank);
            let mut middle = ranked[ranked.len() * 3 / 8..ranked.len() * 5 / 8].to_vec();
            middle.sort_by_cached_key(|hit| draw(seed, "neutral", hit.row));
            let bottom: Vec<Hit> = ranked.iter().rev().take(size).copied().collect();
            let classes = if in_bands { [&ranked, &bottom, &middle] } else { [&ends[0], &ends[1], &middle] };
            for (class, hits) in classes.into_iter().enumerate() {
                rows.extend(hits.iter().take(size).map(|hit| (hit.row, class)));
            }
        }
        rows.sort_unstable();
        rows.dedup_by_key(|(row, _)| *row);
        let has_neutral_pole = self.poles.iter().any(|pole| pole.eq_ignore_ascii_case("neutral"));
        let middle = if has_neutral_pole { "middle" } else { "neutral" };
        Ok(AxisClasses { names: [&self.poles[0], &self.poles[1], middle].map(str::to_owned), rows })
    }
}
