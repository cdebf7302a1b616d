//! The blocks of borrowed rows, to be split.

use super::attributes::Attributes;
use super::rows::Rows;
use super::session::Session;
use crate::Result;
use crate::labels::{BlockLabels, Blocks, Known, Marks, Overlaps, PendingShard, ShardLabels, Splitter, block_rows};

pub(super) struct MemoryBlocks<'a> {
    pub session: &'a Session,
    pub rows: Rows<'a>,
    pub attributes: &'a Attributes,
    pub attribute_count: usize,
}

pub(super) struct Kept {
    /// By attribute and split.
    pub shards: Vec<[Vec<ShardLabels>; 3]>,
    marks: Marks,
}

impl MemoryBlocks<'_> {
    fn split_one(&self, known: &Known, block: usize) -> Result<(BlockLabels, Kept)> {
        let Self { session, rows, attributes, attribute_count } = *self;
        let size = block_rows(rows.dim) as usize;
        let new_shard = || PendingShard::new((block * size) as u64, rows.dim, attribute_count);
        let mut pending: Vec<[PendingShard; 3]> = (0..attribute_count).map(|_| [(); 3].map(|()| new_shard())).collect();
        let mut shards: Vec<[Vec<ShardLabels>; 3]> = (0..attribute_count).map(|_| Default::default()).collect();
        let mut splitter = Splitter::new(known);
        for index in (block * size..rows.count()).take(size) {
            let number = index as u64;
            let (split, labels) =
                splitter.assign(number, attributes.values(index), attributes.texts(index), rows.vector(index))?;
            for &(attribute, label) in labels {
                let pending = &mut pending[attribute][split as usize];
                if pending.push(number, label) {
                    session.proceed()?;
                    shards[attribute][split as usize].push(pending.take().0);
                }
            }
        }
        for (shards, pending) in shards.iter_mut().flatten().zip(pending.iter_mut().flatten()) {
            shards.push(pending.take().0);
        }
        let (labels, marks) = splitter.finish();
        Ok((labels, Kept { shards, marks }))
    }
}

impl Blocks for MemoryBlocks<'_> {
    type Kept = Kept;

    fn count(&self) -> usize {
        self.rows.count().div_ceil(block_rows(self.rows.dim) as usize)
    }

    fn split(&self, known: &Known, blocks: &[usize]) -> Result<Vec<(BlockLabels, Kept)>> {
        blocks.iter().map(|&block| self.split_one(known, block)).collect()
    }

    fn overlaps(&self, blocks: &[&Kept]) -> Result<Overlaps> {
        Ok(Overlaps::of(&blocks.iter().map(|kept| kept.marks.clone()).collect::<Vec<_>>()))
    }
}
