//! Training on a fixed grid. The blocks of one diagonal share no word and no context, so threads take them without
//! locks, and the result is the same for any number of threads.

use std::io::Write;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use unskew_core::exec::{Context, Task, register};
use unskew_core::message::{argument, message};
use unskew_math::glove::{self, GloveBlock, Side};
use unskew_math::{Matrix, Rng, draw};
use unskew_store::texts::TextShard;
use unskew_store::{Error, Location, Object, Result, Runner, Scratch, Storage, Store};

use crate::corpus::CorpusReader;
use crate::counts::{GRID, Grid};
use crate::model::{GloveModel, TrainingSettings, WordCounts};

/// A lost worker costs at most this many epochs.
const EPOCHS_A_STEP: u32 = 10;

#[derive(Serialize, Deserialize)]
pub struct Epochs {
    grid: Grid,
    words: usize,
    dim: usize,
    seed: u64,
}

impl Epochs {
    /// The blocks of words and then those of contexts, from a checkpoint or as they start.
    fn blocks(&self, store: &Store, checkpoint: Option<&Object>) -> Result<Vec<GloveBlock>> {
        let mut blocks = Vec::new();
        let mut offset = 0;
        for (side, first) in
            [Side::Word, Side::Context].into_iter().flat_map(|side| (0..GRID).map(move |first| (side, first)))
        {
            let mut block = GloveBlock::from_values(self.dim, side, Vec::new());
            let rows = (first..self.words).step_by(GRID);
            let size = (4 * rows.len() * GloveBlock::stride(self.dim)) as u64;
            match checkpoint {
                Some(object) => {
                    block.values = bytemuck::pod_collect_to_vec(&store.read(object, offset..offset + size)?)
                }
                None => {
                    for word in rows {
                        block.push(&mut Rng::new(draw(self.seed, "start", 2 * word as u64 + side as u64), ""));
                    }
                }
            }
            blocks.push(block);
            offset += size;
        }
        Ok(blocks)
    }
}

/// The object on this machine's disk, so that a step downloads the pairs once and not in every epoch.
fn nearby(store: &Store, object: &Object, near: &Store) -> Result<Object> {
    if matches!(object.location, Location::Local(_)) {
        return Ok(object.clone());
    }
    let mut copy = near.create_scratch()?;
    std::io::copy(&mut store.reader(object, 0..object.size), &mut copy)?;
    copy.finish()
}

register!(Epochs);

impl Task for Epochs {
    const NAME: &'static str = "train";
    /// The checkpoint to go on from, and the epochs to run.
    type Input = (Option<Object>, std::ops::Range<u32>);
    /// The new checkpoint, and each epoch's mean loss.
    type Output = (Object, Vec<f64>);

    fn run(&self, (checkpoint, epochs): &Self::Input, context: &dyn Context) -> Result<Self::Output> {
        let store = Store::of(context)?;
        let mut blocks = self.blocks(store, checkpoint.as_ref())?;
        let (words, contexts) = blocks.split_at_mut(GRID);
        let mut losses = Vec::new();
        let scratch = Scratch::new()?;
        let near = &Storage::new(0).private(scratch.location());
        let Grid(grid) = &self.grid;
        let files = grid.iter().map(|row| nearby(store, &row.object, near)).collect::<Result<Vec<_>>>()?;
        for epoch in epochs.clone() {
            let mut diagonals: Vec<usize> = (0..GRID).collect();
            let mut loss = 0.0;
            Rng::new(draw(self.seed, "diagonals", epoch.into()), "").shuffle(&mut diagonals);
            for diagonal in diagonals {
                store.proceed()?;
                contexts.rotate_left(diagonal);
                // Pairs are read as they are needed, so memory does not grow with them. The system caches what fits.
                let train = |(row, (words, contexts)): (usize, (&mut GloveBlock, &mut GloveBlock))| {
                    let pairs = near.read(&files[row], grid[row].ranges[(row + diagonal) % GRID].clone())?;
                    Ok(glove::train(words, contexts, pairs.as_chunks().0))
                };
                let pairs_of_blocks = words.par_iter_mut().zip(&mut *contexts).enumerate().with_max_len(1);
                let losses = pairs_of_blocks.map(train).collect::<Result<Vec<f64>>>()?;
                loss += losses.iter().sum::<f64>();
                contexts.rotate_right(diagonal);
            }
            if !loss.is_finite() {
                return Err(Error::input("training diverged").fix(message!["raise ", argument("x_max")]));
            }
            losses.push(loss / self.grid.pairs() as f64);
        }
        let mut out = store.create_scratch()?;
        for block in &blocks {
            out.write_all(bytemuck::cast_slice(&block.values))?;
        }
        Ok((out.finish()?, losses))
    }
}

/// A model, and how its training went.
pub struct Trained {
    pub model: GloveModel,
    pub pairs: u64,
    pub losses: Vec<f64>,
}

/// Counts and trains, in steps whose names start with `name`. `weights` has one for each document, or none.
pub fn train(
    runner: &Runner,
    name: &str,
    shards: &[TextShard],
    vocabulary: &WordCounts,
    settings: &TrainingSettings,
    weights: &[f64],
) -> Result<Trained> {
    let store = runner.store;
    let dim = settings.dim as usize;
    let count = || Grid::count(runner, shards, CorpusReader::new(settings, vocabulary), settings, weights);
    let grid = runner.step(&format!("{name} counts"), count)?;
    let task = Epochs { grid, words: vocabulary.len(), dim, seed: settings.seed };
    let mut checkpoint = None;
    let mut losses = Vec::new();
    for start in (0..settings.epochs).step_by(EPOCHS_A_STEP as usize) {
        let end = settings.epochs.min(start + EPOCHS_A_STEP);
        let spent = checkpoint.take();
        let step = format!("{name} epochs {}-{end}", start + 1);
        let (next, more) = runner.step(&step, || runner.one(&task, (spent.clone(), start..end)))?;
        checkpoint = Some(next);
        losses.extend(more);
        if let Some(spent) = spent {
            store.remove_scratch(&spent)?;
        }
    }
    for row in &task.grid.0 {
        store.remove_scratch(&row.object)?;
    }
    let blocks = task.blocks(store, checkpoint.as_ref())?;
    let side = |first: usize| {
        let row = |word: usize| blocks[first + word % GRID].row(word / GRID).collect::<Vec<_>>();
        Matrix::from_rows(dim + 1, (0..task.words).map(row))
    };
    let model =
        GloveModel { vocabulary: vocabulary.clone(), settings: settings.clone(), words: side(0), contexts: side(GRID) };
    Ok(Trained { model, pairs: task.grid.pairs(), losses })
}
