//! The blocks of borrowed rows, to be split.

use std::rc::Rc;

use super::{attributes::Attributes, shards::MemoryShards};
use crate::exec::{Context, Dataset, Driver};
use crate::labels::{
    Blocks, Labelled, Overlaps, RowHashes, SplitBlock, SplitState, Splitter, block_rows, split_blocks,
};
use crate::{PendingShard, Result, ShardLabels};

/// Splits the labelled rows of each attribute.
pub(super) fn label<'a>(
    driver: &Rc<Driver<'a>>,
    shards: &MemoryShards,
    attributes: &Attributes,
) -> Result<Vec<Labelled<'a>>> {
    driver.announce("label");
    let settings = attributes.settings(driver.seed);
    let blocks = MemoryBlocks { shards, attributes, attribute_count: settings.attributes.len() };
    let (censuses, mut kept) = split_blocks(&blocks, settings)?;
    let mut labelled = Vec::new();
    for (attribute, census) in censuses.into_iter().enumerate() {
        let [train, dev, test] = [0, 1, 2].map(|split| {
            let own = kept.iter_mut().flat_map(|block| std::mem::take(&mut block.shards[attribute][split]));
            shards.list(own).map(|list| Dataset::new(driver.clone(), shards.rows.dim(), list))
        });
        labelled.push(Labelled { census, train: train?, dev: dev?, test: test? });
    }
    Ok(labelled)
}

struct MemoryBlocks<'a> {
    shards: &'a MemoryShards<'a>,
    attributes: &'a Attributes,
    attribute_count: usize,
}

struct BlockRows {
    /// By attribute and split.
    shards: Vec<[Vec<ShardLabels>; 3]>,
    hashes: RowHashes,
}

impl MemoryBlocks<'_> {
    fn split_one(&self, state: &SplitState, block: usize) -> Result<SplitBlock<BlockRows>> {
        let Self { attributes, attribute_count, .. } = *self;
        let rows = &self.shards.rows;
        let size = block_rows(rows.dim()) as usize;
        let new_shard = || PendingShard::new((block * size) as u64, rows.dim(), attribute_count);
        let mut pending: Vec<[PendingShard; 3]> = (0..attribute_count).map(|_| [(); 3].map(|()| new_shard())).collect();
        let mut shards: Vec<[Vec<ShardLabels>; 3]> = (0..attribute_count).map(|_| Default::default()).collect();
        let mut splitter = Splitter::new(state);
        for index in (block * size..rows.count()).take(size) {
            let number = index as u64;
            let vector = rows.read_checked(index..index + 1)?;
            let (split, labels) =
                splitter.assign(number, attributes.values(index), attributes.texts(index), &vector)?;
            for &(attribute, label) in labels {
                let pending = &mut pending[attribute][split as usize];
                if pending.push(number, label, &[]) {
                    self.shards.proceed()?;
                    shards[attribute][split as usize].push(pending.take().0);
                }
            }
        }
        for (shards, pending) in shards.iter_mut().flatten().zip(pending.iter_mut().flatten()) {
            shards.push(pending.take().0);
        }
        let (labels, hashes) = splitter.finish();
        Ok(SplitBlock { labels, rows: BlockRows { shards, hashes } })
    }
}

impl Blocks for MemoryBlocks<'_> {
    type BlockRows = BlockRows;

    fn count(&self) -> usize {
        self.shards.rows.count().div_ceil(block_rows(self.shards.rows.dim()) as usize)
    }

    fn split(&self, state: &SplitState, blocks: &[usize]) -> Result<Vec<SplitBlock<BlockRows>>> {
        blocks.iter().map(|&block| self.split_one(state, block)).collect()
    }

    fn overlaps(&self, blocks: &[&BlockRows]) -> Result<Overlaps> {
        Ok(Overlaps::of(&blocks.iter().map(|kept| kept.hashes.clone()).collect::<Vec<_>>()))
    }
}
