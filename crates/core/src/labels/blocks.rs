//! Splits a source's rows into train, dev and test, in blocks that workers can process in parallel.
//!
//! The result must be that of one pass over all rows, in which names are numbered as they first appear, the first row of
//! each class is a train row, and a unit or the copies of a vector stay in one split. Blocks cannot see each other, so
//! there are three phases:
//!
//! 1. Split the first block alone. It nearly always has every class, group and task.
//! 2. Split the other blocks, starting from the first one's names. Split again any block that found a new name.
//! 3. If a unit or a vector has ended up in two splits, fix its split, and split every block again.

use super::Census;
use super::overlaps::Overlaps;
use super::splitter::{BlockLabels, SplitSettings, SplitState};
use super::tally::Tally;
use super::{AttributeKind, typing};
use crate::Result;

/// Overlaps are sought among about this many labelled rows, so that memory does not grow with the source.
const MOST_COMPARED: u64 = 4_000_000;

/// How many rows of a source make a block. It depends only on the dimension.
pub fn block_rows(dim: usize) -> u64 {
    ((64 << 20) / dim).min(1 << 18) as u64
}

/// Where a source's blocks are.
pub trait Blocks {
    /// What the host keeps of a block: its labelled rows, and their [`super::RowHashes`].
    type BlockRows;

    /// How many blocks there are.
    fn count(&self) -> usize;

    /// Puts each of some blocks through a [`super::Splitter`] of its own.
    fn split(&self, state: &SplitState, blocks: &[usize]) -> Result<Vec<SplitBlock<Self::BlockRows>>>;

    /// [`Overlaps::of`] these blocks.
    fn overlaps(&self, blocks: &[&Self::BlockRows]) -> Result<Overlaps>;
}

/// One block after it has been split.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct SplitBlock<Rows> {
    /// Its counts.
    pub labels: BlockLabels,
    /// Its rows.
    pub rows: Rows,
}

/// Describes each attribute's rows, and gives the rows of each block. Fails unless each attribute has something to
/// contrast among its train rows.
pub fn split_blocks<B: Blocks>(blocks: &B, settings: SplitSettings) -> Result<(Vec<Census>, Vec<B::BlockRows>)> {
    let mut state = SplitState::new(settings)?;
    let all: Vec<usize> = (0..blocks.count()).collect();
    let (first, others) = all.split_at(all.len().min(1));

    let mut done = blocks.split(&state, first)?;
    done.iter().try_for_each(|block| state.learn(&block.labels))?;

    if !others.is_empty() {
        done.extend(blocks.split(&SplitState { is_provisional: true, ..state.clone() }, others)?);
        let fixed_before = state.fixed_splits.len();
        let with_new_names: Vec<usize> =
            others.iter().copied().filter(|&block| done[block].labels.updated_encoders.is_some()).collect();
        with_new_names.iter().try_for_each(|&block| state.learn(&done[block].labels))?;
        // The first row of a new class takes its whole unit to the train split, and that unit may have rows in any block.
        let outdated = if state.fixed_splits.len() > fixed_before { &all } else { &with_new_names };
        for (&block, split_again) in outdated.iter().zip(blocks.split(&state, outdated)?) {
            done[block] = split_again;
        }
    }

    let mut overlaps = find_overlaps(blocks, &done)?;
    // Moving a unit can part copies that were together by chance, so this can take a second round.
    while !others.is_empty() && overlaps.to_fix.keys().any(|hash| !state.fixed_splits.contains_key(hash)) {
        for (hash, split) in overlaps.to_fix {
            state.fixed_splits.entry(hash).or_insert(split);
        }
        done = blocks.split(&state, &all)?;
        overlaps = find_overlaps(blocks, &done)?;
    }

    let (labels, rows): (Vec<BlockLabels>, _) = done.into_iter().map(|block| (block.labels, block.rows)).unzip();
    let of_classes = state.encoders.iter().filter(|encoder| encoder.attribute.kind == AttributeKind::Classes);
    let censuses = (0..state.encoders.len()).map(|attribute| census(&state, attribute, &labels, &overlaps));
    let censuses = censuses.collect::<Result<_>>()?;
    if !state.classes.are_named() {
        typing::check(of_classes.map(|encoder| &encoder.classes.names[..]))?;
    }
    Ok((censuses, rows))
}

/// Among the first blocks, up to [`MOST_COMPARED`] rows.
fn find_overlaps<B: Blocks>(blocks: &B, done: &[SplitBlock<B::BlockRows>]) -> Result<Overlaps> {
    let mut count = 0;
    let compared = done.iter().take_while(|block| {
        count += block.labels.rows;
        count <= MOST_COMPARED
    });
    blocks.overlaps(&compared.map(|block| &block.rows).collect::<Vec<_>>())
}

fn census(state: &SplitState, index: usize, blocks: &[BlockLabels], overlaps: &Overlaps) -> Result<Census> {
    let encoder = &state.encoders[index];
    let mut tally = Tally::default();
    blocks.iter().for_each(|block| tally.merge(&block.tallies[index]));
    let [fingerprint, train_numbers] = tally.hashes.unwrap_or_default();
    let census = Census {
        attribute: encoder.attribute.clone(),
        task_name: state.settings.task_name.clone(),
        classes: encoder.classes.names.clone(),
        spread: tally.spread,
        groups: encoder.groups.names.clone(),
        tasks: encoder.tasks.names.clone(),
        within_task: state.settings.within_task.unwrap_or(encoder.tasks.names.len() > 1),
        has_units: blocks.iter().any(|block| block.has_units),
        duplicates: overlaps.duplicates,
        parted_units: overlaps.parted_units,
        fingerprint: format!("{fingerprint:032x}"),
        train_numbers: train_numbers as u64,
        passed_over: tally.passed_over,
        are_classes_named: state.classes.are_named(),
        counts: tally.counts,
    };
    match census.check().and_then(|()| tally.codes.check()) {
        Err(error) if state.encoders.len() > 1 => Err(error.prefixed(census.attribute_words())),
        outcome => outcome.map(|()| census),
    }
}

#[cfg(test)]
mod tests {
    use unskew_math::Rng;

    use super::*;
    use crate::labels::{Attribute, LabelTexts, RowHashes, Split, Splitter};

    /// Each row's class, unit and given split, in blocks of a size, with vectors that repeat after so many rows.
    struct Table<'a>(&'a [[String; 3]], usize, u64);

    impl Blocks for Table<'_> {
        type BlockRows = (Vec<(Split, u32)>, RowHashes);

        fn count(&self) -> usize {
            self.0.len().div_ceil(self.1)
        }

        fn split(&self, state: &SplitState, blocks: &[usize]) -> Result<Vec<SplitBlock<Self::BlockRows>>> {
            let split = |block: &usize| {
                let mut splitter = Splitter::new(state);
                let mut kept = Vec::new();
                for (number, [class, unit, split]) in (0..).zip(self.0).skip(block * self.1).take(self.1) {
                    let texts = LabelTexts { unit, split, ..LabelTexts::default() };
                    let vector = [1.0 + (number % self.2) as f32];
                    let (split, labels) = splitter.assign(number, [class.as_str()].into_iter(), texts, &vector)?;
                    kept.extend(labels.iter().map(|(_, label)| (split, label.class)));
                }
                let (labels, hashes) = splitter.finish();
                Ok(SplitBlock { labels, rows: (kept, hashes) })
            };
            blocks.iter().map(split).collect()
        }

        fn overlaps(&self, blocks: &[&Self::BlockRows]) -> Result<Overlaps> {
            Ok(Overlaps::of(&blocks.iter().map(|(_, hashes)| hashes.clone()).collect::<Vec<_>>()))
        }
    }

    fn split(rows: &[[String; 3]], size: usize, period: u64, seed: u64) -> (Census, Vec<(Split, u32)>) {
        let settings = SplitSettings { seed, attributes: vec![Attribute::default()], ..SplitSettings::default() };
        let (mut censuses, kept) = split_blocks(&Table(rows, size, period), settings).unwrap();
        (censuses.remove(0), kept.into_iter().flat_map(|(rows, _)| rows).collect())
    }

    #[test]
    fn blocks_number_and_split_rows_as_one_pass_does() {
        for seed in 0..20 {
            let mut rng = Rng::new(seed, "test");
            // New classes keep appearing, and a few rows are given their split.
            let row = |row: usize| {
                [format!("c{}", rng.below(2 + row / 25)), String::new(), ["test", "", "", "", ""][row % 5].to_owned()]
            };
            let rows: Vec<_> = (0..200)
                .map(row)
                .chain((0..10).map(|class| [format!("C{class}"), String::new(), String::new()]))
                .collect();
            let (whole, expected) = split(&rows, rows.len(), 151, seed);
            let (census, found) = split(&rows, 17, 151, seed);
            assert_eq!((found, &census.classes, census.duplicates), (expected, &whole.classes, whole.duplicates));
            assert!(census.duplicates > 0);
            assert_eq!(format!("{:?}", census.counts), format!("{:?}", whole.counts));
        }
    }

    #[test]
    fn copies_stay_in_one_split_across_blocks_and_units() {
        for (seed, has_units) in (0..10).zip([false, true].into_iter().cycle()) {
            let unit = |row: usize| if has_units { (row / 7).to_string() } else { String::new() };
            let rows: Vec<_> = (0..300).map(|row| [(row % 2).to_string(), unit(row), String::new()]).collect();
            let (census, found) = split(&rows, 16, 100, seed);
            assert_eq!((census.duplicates, census.parted_units), (0, 0));
            assert!(found[..200] == found[100..] && found.iter().any(|&(split, _)| split == Split::Test));
        }
    }

    #[test]
    fn a_unit_stays_whole_across_blocks_and_each_class_is_trained() {
        // Sorted by class, as translations are. Ten units are given a split in their first row only.
        let row = |row: usize| {
            let given = if (20..30).contains(&row) { "dev" } else { "" };
            [format!("language {}", row / 40), format!("sentence {}", (row + row / 40 * 3) % 40), given.to_owned()]
        };
        let rows: Vec<_> = (0..200).map(row).collect();
        for seed in 0..20 {
            let (census, found) = split(&rows, 16, 200, seed);
            assert_eq!(census.parted_units, 0);
            for (row, (split, _)) in rows.iter().zip(&found) {
                let first = rows.iter().position(|other| other[1] == row[1]).unwrap();
                assert_eq!(*split, found[first].0);
            }
        }
    }
}
