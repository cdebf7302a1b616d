//! Has the labelled rows copied into datasets of their own, so that a fit never rescans the source.

use serde::{Deserialize, Serialize};
use unskew_core::labels::{Blocks, Census, Overlaps, SplitBlock, SplitSettings, SplitState, block_rows, split_blocks};
use unskew_store::{Result, Runner, StoredDataset, StoredShard};

use super::block::{BlockRows, FindOverlaps, Gather, LabelSources, SourceBlock};
use super::listed::Listed;

/// The rows of one attribute, in scratch.
#[derive(Serialize, Deserialize)]
pub struct Gathered {
    pub census: Census,
    /// Train, dev and test.
    pub splits: [StoredDataset; 3],
}

struct StoredBlocks<'a> {
    runner: &'a Runner<'a>,
    source: &'a StoredDataset,
    blocks: Vec<SourceBlock>,
    columns: LabelSources,
    held_out: bool,
}

impl Blocks for StoredBlocks<'_> {
    type BlockRows = BlockRows;

    fn count(&self) -> usize {
        self.blocks.len()
    }

    fn split(&self, state: &SplitState, blocks: &[usize]) -> Result<Vec<SplitBlock<BlockRows>>> {
        let layout = self.source.layout.clone();
        let task = Gather { layout, columns: self.columns.clone(), state: state.clone(), held_out: self.held_out };
        let blocks: Vec<SourceBlock> = blocks.iter().map(|&block| self.blocks[block].clone()).collect();
        self.runner.collect(&task, &blocks)
    }

    fn overlaps(&self, blocks: &[&BlockRows]) -> Result<Overlaps> {
        let hashes = blocks.iter().map(|kept| kept.hashes.clone()).collect();
        self.runner.one(&FindOverlaps, hashes)
    }
}

/// With `only_listed`, a block has just the shards with a listed row, and there is none without.
fn blocks(source: &StoredDataset, reembedded: &[StoredShard], listed: &Listed, only_listed: bool) -> Vec<SourceBlock> {
    let size = block_rows(source.dim());
    let block = |start: u64| {
        let rows = start..start + size;
        let first = source.shards.partition_point(|shard| shard.first_row + shard.rows <= start);
        let shards = source.shards.iter().enumerate().skip(first).take_while(|(_, shard)| shard.first_row < rows.end);
        let listed = listed.part(rows.clone());
        let has_listed = |first: u64, count: u64| listed.within(first..first + count).next().is_some();
        let shards =
            shards.filter(|(_, shard)| shard.rows > 0 && (!only_listed || has_listed(shard.first_row, shard.rows)));
        let reembedded = shards.clone().filter_map(|(index, _)| reembedded.get(index).cloned()).collect();
        SourceBlock { shards: shards.map(|(_, shard)| shard.clone()).collect(), reembedded, rows, listed }
    };
    (0..source.rows()).step_by(size as usize).map(block).filter(|block| !block.shards.is_empty()).collect()
}

/// Each attribute's rows. Without `held_out`, the dev and test rows are only counted.
pub fn gather(
    runner: &Runner,
    source: &StoredDataset,
    reembedded: &[StoredShard],
    listed: Option<Listed>,
    columns: LabelSources,
    settings: SplitSettings,
    held_out: bool,
) -> Result<Vec<Gathered>> {
    let only_listed = listed.is_some() && columns.more.is_empty();
    let blocks = blocks(source, reembedded, &listed.unwrap_or_default(), only_listed);
    let stored = StoredBlocks { runner, source, blocks, columns, held_out };
    let (censuses, kept) = split_blocks(&stored, settings)?;
    let mut gathered = Vec::new();
    for (attribute, census) in censuses.into_iter().enumerate() {
        let whole = |split: usize| {
            StoredDataset::concat(kept.iter().map(|block| block.rows[attribute][split].clone()).collect())
        };
        gathered.push(Gathered { census, splits: [whole(0)?, whole(1)?, whole(2)?] });
    }
    Ok(gathered)
}
