//! Splits a source's rows in blocks, which can go side by side.
//!
//! Names are numbered as they first appear, and a class's first row is a train row. The first block nearly always meets
//! them all, so the others start from what it met. One that meets more is split again, once all is known.

use super::Census;
use super::marks::Overlaps;
use super::roll::Roll;
use super::splitter::{BlockLabels, Known, Splitting};
use super::tally::Tally;
use crate::Result;

/// Overlaps are sought among about this many labelled rows, so that memory does not grow with the source.
const MOST_COMPARED: u64 = 4_000_000;

/// How many rows of a source make a block. It depends only on the dimension.
pub fn block_rows(dim: usize) -> u64 {
    ((64 << 20) / dim).min(1 << 18) as u64
}

/// Where a source's blocks are.
pub trait Blocks {
    /// What is kept of a block: its rows, and its [`super::Marks`].
    type Kept;

    /// How many blocks there are.
    fn count(&self) -> usize;

    /// Puts each of some blocks through a [`super::Splitter`] of its own.
    fn split(&self, known: &Known, blocks: &[usize]) -> Result<Vec<(BlockLabels, Self::Kept)>>;

    /// [`Overlaps::of`] these blocks.
    fn overlaps(&self, blocks: &[&Self::Kept]) -> Result<Overlaps>;
}

/// Describes each attribute's rows, and gives what was kept of each block. Fails unless each attribute has something
/// to contrast among its train rows.
pub fn split_blocks<B: Blocks>(blocks: &B, splitting: Splitting) -> Result<(Vec<Census>, Vec<B::Kept>)> {
    let all: Vec<usize> = (0..blocks.count()).collect();
    let (first, later) = all.split_at(all.len().min(1));
    let mut known = Known::new(splitting)?;
    let mut done = blocks.split(&known, first)?;
    done.iter().try_for_each(|(labels, _)| known.learn(labels))?;
    if !later.is_empty() {
        let pins = known.pins.len();
        done.extend(blocks.split(&Known { is_guess: true, ..known.clone() }, later)?);
        let mut again: Vec<usize> = later.iter().copied().filter(|&block| done[block].0.news.is_some()).collect();
        again.iter().try_for_each(|&block| known.learn(&done[block].0))?;
        if known.pins.len() > pins {
            again = all.clone();
        }
        for (&block, redone) in again.iter().zip(blocks.split(&known, &again)?) {
            done[block] = redone;
        }
    }
    let mut overlaps = compare(blocks, &done)?;
    if !later.is_empty() && overlaps.strays.keys().any(|unit| !known.pins.contains_key(unit)) {
        overlaps.strays.append(&mut known.pins);
        known.pins = overlaps.strays;
        done = blocks.split(&known, &all)?;
        overlaps = compare(blocks, &done)?;
    }
    let (labels, kept): (Vec<BlockLabels>, _) = done.into_iter().unzip();
    let censuses = known.rolls.iter().enumerate().map(|(index, roll)| census(&known, roll, index, &labels, &overlaps));
    Ok((censuses.collect::<Result<_>>()?, kept))
}

fn compare<B: Blocks>(blocks: &B, done: &[(BlockLabels, B::Kept)]) -> Result<Overlaps> {
    let mut rows = 0;
    let has_room = |(labels, _): &&(BlockLabels, B::Kept)| {
        rows += labels.rows;
        rows <= MOST_COMPARED
    };
    blocks.overlaps(&done.iter().take_while(has_room).map(|(_, kept)| kept).collect::<Vec<_>>())
}

fn census(known: &Known, roll: &Roll, index: usize, blocks: &[BlockLabels], overlaps: &Overlaps) -> Result<Census> {
    let mut tally = Tally::default();
    blocks.iter().for_each(|block| tally.merge(&block.tallies[index]));
    let [fingerprint, train_numbers] = tally.hashes.unwrap_or_default();
    let census = Census {
        attribute: roll.attribute.clone(),
        task_name: known.splitting.task_name.clone(),
        classes: roll.classes.names.clone(),
        spread: tally.spread,
        groups: roll.groups.names.clone(),
        tasks: roll.tasks.names.clone(),
        within_task: known.splitting.within_task,
        has_units: blocks.iter().any(|block| block.has_units),
        duplicates: overlaps.duplicates,
        parted_units: overlaps.parted_units,
        fingerprint: format!("{fingerprint:032x}"),
        train_numbers: train_numbers as u64,
        counts: tally.counts,
    };
    match census.check() {
        Err(error) if known.rolls.len() > 1 => Err(error.prefixed(census.attribute_words())),
        outcome => outcome.map(|()| census),
    }
}

#[cfg(test)]
mod tests {
    use unskew_math::Rng;

    use super::*;
    use crate::labels::{Attribute, LabelTexts, Marks, Split, Splitter};

    /// Each row's class, unit and given split, in blocks of a size.
    struct Table<'a>(&'a [[String; 3]], usize);

    impl Blocks for Table<'_> {
        type Kept = (Vec<(Split, u32)>, Marks);

        fn count(&self) -> usize {
            self.0.len().div_ceil(self.1)
        }

        fn split(&self, known: &Known, blocks: &[usize]) -> Result<Vec<(BlockLabels, Self::Kept)>> {
            let split = |block: &usize| {
                let mut splitter = Splitter::new(known);
                let mut kept = Vec::new();
                for (number, [class, unit, split]) in (0..).zip(self.0).skip(block * self.1).take(self.1) {
                    let texts = LabelTexts { unit, split, ..LabelTexts::default() };
                    let vector = [1.0 + (number % 150) as f32];
                    let (split, labels) = splitter.assign(number, [class.as_str()].into_iter(), texts, &vector)?;
                    kept.extend(labels.iter().map(|(_, label)| (split, label.class)));
                }
                let (labels, marks) = splitter.finish();
                Ok((labels, (kept, marks)))
            };
            blocks.iter().map(split).collect()
        }

        fn overlaps(&self, blocks: &[&Self::Kept]) -> Result<Overlaps> {
            Ok(Overlaps::of(&blocks.iter().map(|(_, marks)| marks.clone()).collect::<Vec<_>>()))
        }
    }

    fn split(rows: &[[String; 3]], size: usize, seed: u64) -> (Census, Vec<(Split, u32)>) {
        let splitting = Splitting { seed, attributes: vec![Attribute::default()], ..Splitting::default() };
        let (mut censuses, kept) = split_blocks(&Table(rows, size), splitting).unwrap();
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
            let (whole, expected) = split(&rows, rows.len(), seed);
            let (census, found) = split(&rows, 17, seed);
            assert_eq!((found, &census.classes, census.duplicates), (expected, &whole.classes, whole.duplicates));
            assert!(census.duplicates > 0);
            assert_eq!(format!("{:?}", census.counts), format!("{:?}", whole.counts));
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
            let (census, found) = split(&rows, 16, seed);
            assert_eq!(census.parted_units, 0);
            for (row, (split, _)) in rows.iter().zip(&found) {
                let first = rows.iter().position(|other| other[1] == row[1]).unwrap();
                assert_eq!(*split, found[first].0);
            }
        }
    }
}
