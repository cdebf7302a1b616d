//! Labels from the vectors themselves: the word-like rows at each end of an axis, and some from its middle.

use serde::{Deserialize, Serialize};
use unskew::v1::{self, Report};
use unskew_math::topk::{self, Best, Hit};
use unskew_math::vector::{cosine, difference, is_zero, norm, simd};
use unskew_math::{Matrix, draw};
use unskew_store::source::{Source, fetch};
use unskew_store::{Error, Kind, Result, Rows, quoted, sheet};

use super::gather::{Listed, Names};
use crate::exec::{Context, Fold, Pass, Runner};
use crate::findings::{Findings, examples};
use crate::lexicon::Lexicon;

pub const DEFAULT_POLES: [&str; 2] = ["he", "she"];
const LARGEST_CLASS: usize = 7500;
/// The middle is found among about this many rows: all of any tokenizer's, and a sample of a larger vocabulary.
const RANKED_ROWS: f64 = 400_000.0;
const BANDS: usize = 100;

#[derive(Debug, Serialize, Deserialize)]
pub struct Axis {
    pub poles: [String; 2],
    pub direction: Vec<f64>,
    pub ranking: Ranking,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ranking {
    words: usize,
    /// The rows nearest each pole, nearest first.
    pub ends: [Vec<Hit>; 2],
    /// In order of row.
    sample: Vec<Hit>,
}

#[derive(Serialize, Deserialize)]
pub struct Rank {
    direction: Vec<f64>,
    seed: u64,
    share: f64,
}

impl Pass for Rank {
    const NAME: &'static str = "rank on axis";
    type Partial = Ranking;

    fn map(&self, rows: &Rows, _: &Context) -> Result<Ranking> {
        let (mut words, mut ends, mut sample) = (0, [Best::new(LARGEST_CLASS), Best::new(LARGEST_CLASS)], Vec::new());
        for index in (0..rows.len()).filter(|&index| rows.kind(index) == Kind::Word && !is_zero(rows.vector(index))) {
            let score = simd(
                #[inline(always)]
                || cosine(rows.vector(index), &self.direction) as f32,
            );
            let row = rows.number(index);
            words += 1;
            ends[0].offer(score, row);
            ends[1].offer(-score, row);
            if draw(self.seed, "ranked", row) as f64 <= self.share * u64::MAX as f64 {
                sample.push(Hit { score, row });
            }
        }
        Ok(Ranking { words, ends: ends.map(Best::finish), sample })
    }
}

impl Fold for Rank {
    fn merge(&self, total: &mut Ranking, next: Ranking) {
        total.words += next.words;
        total.sample.extend(next.sample);
        total.ends.iter_mut().zip(next.ends).for_each(|(end, next)| topk::merge(end, next, LARGEST_CLASS));
    }
}

/// Each pole's name and words.
fn poles(runner: &Runner, labels: &v1::Labels, encoding: Option<&str>) -> Result<[(String, Vec<String>); 2]> {
    if labels.axis_words.is_empty() {
        let word = |pole: usize| labels.axis.get(pole).map_or(DEFAULT_POLES[pole], |word| word.trim()).to_owned();
        return Ok([0, 1].map(|pole| (word(pole), vec![word(pole)])));
    }
    let object = fetch(runner.store, &labels.axis_words)?;
    let text = sheet::read_text(runner.store, &object, encoding)?;
    let mut rows =
        sheet::table(&text, &[sheet::TOKEN, &["pole", "label"]], 2).map_err(|error| error.about(object.name()))?;
    rows.retain(|row| !row.cells[1].is_empty());
    let mut names = Names::default();
    let ids: Vec<u32> = rows.iter().map(|row| names.id(&row.cells[1])).collect();
    if names.names.len() != 2 {
        let problem = format!("an axis has two poles, and this has {}: {}", names.names.len(), examples(&names.names));
        return Err(Error::input(problem).about(object.name()).fix("for more classes, use --labels"));
    }
    let words = |pole: usize| {
        rows.iter().zip(&ids).filter(|&(_, &id)| id as usize == pole).map(|(row, _)| row.cells[0].clone()).collect()
    };
    Ok([0, 1].map(|pole| (names.names[pole].clone(), words(pole))))
}

impl Axis {
    pub fn new(
        runner: &Runner,
        source: &Source,
        labels: &v1::Labels,
        encoding: Option<&str>,
        report: &mut Report,
    ) -> Result<Self> {
        let (dataset, poles) = (&source.content.dataset, poles(runner, labels, encoding)?);
        let all_words = || poles.iter().flat_map(|(_, words)| words);
        let lexicon = Lexicon::new(runner, source, all_words())?;
        let mut means = Vec::new();
        for (name, words) in &poles {
            let vectors: Vec<f32> = lexicon.known(words).iter().flat_map(|(_, row)| row.vector.clone()).collect();
            if vectors.is_empty() {
                let problem = match labels.axis_words.is_empty() {
                    true => format!("the axis word {} is not in the vocabulary", quoted(name)),
                    false => format!("no word of the pole {} is in the vocabulary", quoted(name)),
                };
                let fix = match dataset.layout.words {
                    true => "choose other words with --axis, or give --labels",
                    false => {
                        "the rows are not words, so give --label-column or --labels (or --token-column if they are)"
                    }
                };
                return Err(Error::input(problem).about(&source.location).fix(fix));
            }
            means.push(Matrix::from_values(dataset.dim(), &vectors).mean_row());
        }
        lexicon.note(report, "axis", all_words());
        let missing: Vec<&String> = all_words().filter(|word| lexicon.get(word).is_none()).collect();
        if !missing.is_empty() {
            report.warn(format!("{} axis word(s) are not in the vocabulary: {}", missing.len(), examples(missing)));
        }
        let direction = difference(&means[0], &means[1]);
        if norm(&direction) == 0.0 {
            return Err(
                Error::input("the two poles of the axis have the same vector").fix("choose two different words")
            );
        }
        let rank = Rank { direction: direction.clone(), seed: runner.seed, share: RANKED_ROWS / dataset.rows() as f64 };
        Ok(Self { poles: poles.map(|(name, _)| name), direction, ranking: runner.run(dataset, rank)? })
    }

    /// The two poles' classes and a neutral one, each a twentieth of the word-like rows.
    pub fn classes(&self, source: &Source, seed: u64) -> Result<Listed> {
        let Ranking { words, ends, sample } = &self.ranking;
        let size = (words / 20).min(LARGEST_CLASS);
        if size == 0 {
            let problem = format!("an axis needs at least 20 word-like rows to label, and there are {words}");
            return Err(Error::input(problem).about(&source.location).fix("give --labels"));
        }
        // Token ids follow frequency, which a tied output head needs. Classes that match in id cannot differ in it.
        let is_tied = source.content.model.as_ref().is_some_and(|model| model.tied);
        let bands = if is_tied { BANDS.min(size) } else { 1 };
        let mut rows = Vec::new();
        for band in 0..bands {
            let share_of = |total: usize| band * total / bands..(band + 1) * total / bands;
            let (mut ranked, size) = (sample[share_of(sample.len())].to_vec(), share_of(size).len());
            ranked.sort_unstable_by(topk::rank);
            let mut middle = ranked[ranked.len() * 3 / 8..ranked.len() * 5 / 8].to_vec();
            middle.sort_by_cached_key(|hit| draw(seed, "neutral", hit.row));
            let bottom: Vec<Hit> = ranked.iter().rev().take(size).copied().collect();
            let classes = if is_tied { [&ranked, &bottom, &middle] } else { [&ends[0], &ends[1], &middle] };
            rows.extend(
                (1..)
                    .zip(classes)
                    .flat_map(|(class, hits)| hits.iter().take(size).map(move |hit| (hit.row, [class, 0, 0, 0]))),
            );
        }
        rows.sort_unstable();
        rows.dedup_by_key(|(row, _)| *row);
        let middle =
            if self.poles.iter().any(|pole| pole.eq_ignore_ascii_case("neutral")) { "middle" } else { "neutral" };
        Ok(Listed { rows, names: ["", &self.poles[0], &self.poles[1], middle].map(str::to_owned).into() })
    }
}
