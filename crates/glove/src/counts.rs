//! Counts co-occurrences into a grid of blocks in scratch. Memory holds one shard's pairs, or one row of the grid.

use std::io::Write;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use unskew_core::exec::{Context, Task, register};
use unskew_core::message::{argument, message};
use unskew_math::{draw, glove};
use unskew_store::texts::TextShard;
use unskew_store::{Error, Object, Result, Runner, Store};

use crate::corpus::{COUNT_UNIT, CorpusReader, add_up, key, reduce, unkey};
use crate::model::TrainingSettings;

/// Word i is row i / GRID of block i % GRID, so blocks are alike in frequency. It is fixed, since it orders training.
pub const GRID: usize = 32;
const PAIRS_BEFORE_SPILL: usize = 4 << 20;
const ENTRY_BYTES: usize = 16;

/// A scratch file in [`GRID`] sections.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sections {
    pub object: Object,
    pub ranges: Vec<Range<u64>>,
}

impl Sections {
    fn write(store: &Store, sections: impl Iterator<Item = Vec<[u8; ENTRY_BYTES]>>) -> Result<Self> {
        let mut out = store.create_scratch()?;
        let mut ranges: Vec<Range<u64>> = Vec::new();
        for section in sections {
            out.write_all(section.as_flattened())?;
            let start = ranges.last().map_or(0, |last| last.end);
            ranges.push(start..start + (section.len() * ENTRY_BYTES) as u64);
        }
        Ok(Self { object: out.finish()?, ranges })
    }
}

/// Counts a shard's pairs into sorted runs, with a section for each row of the grid.
#[derive(Serialize, Deserialize)]
pub struct CountPairs(CorpusReader);

register!(CountPairs);

impl Task for CountPairs {
    const NAME: &'static str = "count pairs";
    /// A shard, and its documents' weights unless they are all 1.
    type Input = (TextShard, Vec<f64>);
    type Output = Vec<Sections>;

    fn run(&self, (shard, weights): &Self::Input, context: &dyn Context) -> Result<Vec<Sections>> {
        let store = Store::of(context)?;
        let mut rows = vec![Vec::new(); GRID];
        let mut held = 0;
        let mut runs = Vec::new();
        let mut spill = |rows: &mut [Vec<(u64, u64)>]| {
            let section = |row: &mut Vec<(u64, u64)>| {
                reduce(row);
                row.drain(..).map(|(key, count)| (u128::from(key) << 64 | u128::from(count)).to_le_bytes()).collect()
            };
            Sections::write(store, rows.iter_mut().map(section)).map(|run| runs.push(run))
        };
        self.0.each_document(shard, store, |position, words| {
            let increments = self.0.increments(weights.get(position).copied().unwrap_or(1.0));
            for (at, &word) in words.iter().enumerate() {
                for (&context, &increment) in
                    words[at + 1..].iter().zip(&increments).filter(|&(_, &increment)| increment > 0)
                {
                    rows[word as usize % GRID].push((key(word, context), increment));
                    rows[context as usize % GRID].push((key(context, word), increment));
                    held += 2;
                }
                if held >= PAIRS_BEFORE_SPILL {
                    held = 0;
                    spill(&mut rows)?;
                }
            }
            Ok(())
        })?;
        spill(&mut rows)?;
        Ok(runs)
    }
}

/// Merges the runs of one row of the grid, and shuffles it into its blocks.
#[derive(Serialize, Deserialize)]
pub struct MergePairs {
    runs: Vec<Sections>,
    x_max: f64,
    seed: u64,
}

register!(MergePairs);

impl Task for MergePairs {
    const NAME: &'static str = "merge pairs";
    type Input = usize;
    type Output = Sections;

    fn run(&self, &row: &usize, context: &dyn Context) -> Result<Sections> {
        let store = Store::of(context)?;
        let mut counts = Vec::new();
        let mut merged = 0;
        for (index, run) in self.runs.iter().enumerate() {
            let bytes = store.read(&run.object, run.ranges[row].clone())?;
            let entries = bytes.as_chunks().0.iter().map(|&entry| u128::from_le_bytes(entry));
            counts.extend(entries.map(|entry| ((entry >> 64) as u64, entry as u64)));
            if counts.len() > 2 * merged + PAIRS_BEFORE_SPILL / 4 || index + 1 == self.runs.len() {
                // The stable sort merges runs that are already sorted.
                counts.sort_by_key(|&(key, _)| key);
                add_up(&mut counts);
                merged = counts.len();
            }
        }
        // A pair's place depends on it and the seed alone, so retraining on nearly the same counts takes nearly the same path.
        let mut blocks = vec![Vec::new(); GRID];
        let stream = draw(self.seed, "pairs", 0);
        for (key, count) in counts {
            let (word, context) = unkey(key);
            let pair = glove::pair(word / GRID as u32, context / GRID as u32, count as f64 * COUNT_UNIT, self.x_max);
            blocks[context as usize % GRID].push((draw(stream, "", key), pair));
        }
        let shuffled = blocks.into_iter().map(|mut block| {
            block.sort_unstable_by_key(|&(place, _)| place);
            block.into_iter().map(|(_, pair)| pair).collect()
        });
        Sections::write(store, shuffled)
    }
}

/// The shuffled pairs: a file for each row of the grid, with a section for each column.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grid(pub Vec<Sections>);

impl Grid {
    /// `weights` has one for each document, or none.
    pub fn count(
        runner: &Runner,
        shards: &[TextShard],
        reader: CorpusReader,
        settings: &TrainingSettings,
        weights: &[f64],
    ) -> Result<Self> {
        let weighted = |shard: &TextShard| {
            (shard.clone(), weights.iter().skip(shard.first as usize).take(shard.documents as usize).copied().collect())
        };
        let runs = runner.collect(&CountPairs(reader), &shards.iter().map(weighted).collect::<Vec<_>>())?.concat();
        let merge = MergePairs { runs, x_max: settings.x_max, seed: settings.seed };
        let grid = Self(runner.collect(&merge, &(0..GRID).collect::<Vec<_>>())?);
        for run in &merge.runs {
            runner.store.remove_scratch(&run.object)?;
        }
        if grid.pairs() == 0 {
            Err(Error::input("no two words of the vocabulary occur together")
                .fix(message!["lower ", argument("min_count")]))
        } else {
            Ok(grid)
        }
    }

    pub fn pairs(&self) -> u64 {
        self.0.iter().map(|row| row.object.size).sum::<u64>() / ENTRY_BYTES as u64
    }
}
