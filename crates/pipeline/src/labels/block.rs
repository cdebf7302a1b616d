//! A worker's part in gathering: it splits the labelled rows of one block, and copies them to scratch.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, StringArray};
use serde::{Deserialize, Serialize};
use unskew_core::PendingShard;
use unskew_core::exec::{Context, Task, decode, encode, register};
use unskew_core::labels::{Label, Overlaps, Split, SplitBlock, SplitState, Splitter};
use unskew_store::{
    ColumnRef, DecodedRows, Layout, Payload, Place, Result, RowKind, ShardWriter, Store, StoredDataset, StoredShard,
};

use super::listed::{Fields, Listed};

/// The columns that fields come from. One of these wins over a block's list.
#[derive(Clone, Serialize, Deserialize)]
pub struct LabelSources {
    pub fields: Fields<Option<ColumnRef>>,
    /// Those of the attributes after the first.
    pub more: Vec<ColumnRef>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SourceBlock {
    pub rows: Range<u64>,
    /// Those that may have one of its labelled rows.
    pub shards: Vec<StoredShard>,
    /// If there are any, the same rows with the vectors to copy. The splits are still those of the source's own.
    pub reembedded: Vec<StoredShard>,
    pub listed: Listed,
}

#[derive(Serialize, Deserialize)]
pub struct BlockRows {
    /// By attribute and split.
    pub rows: Vec<[StoredDataset; 3]>,
    pub hashes: Payload,
}

#[derive(Serialize, Deserialize)]
pub struct Gather {
    pub layout: Arc<Layout>,
    pub columns: LabelSources,
    pub state: SplitState,
    /// Without it, the dev and test rows are only counted.
    pub held_out: bool,
}

fn cell<'a>(column: Option<&'a StringArray>, index: usize, from_list: &'a str) -> &'a str {
    match column {
        Some(column) if column.is_valid(index) => column.value(index),
        Some(_) => "",
        None => from_list,
    }
}

struct SplitWriter<'a> {
    shards: ShardWriter<'a>,
    pending: PendingShard,
}

impl SplitWriter<'_> {
    fn push(&mut self, number: u64, label: Label, vector: &[f32]) -> Result<()> {
        if self.pending.push(number, label, vector) { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let (labels, vectors) = self.pending.take();
        self.shards.write_labelled(labels, vectors)
    }

    fn finish(mut self) -> Result<StoredDataset> {
        self.flush()?;
        Ok(self.shards.finish())
    }
}

impl Gather {
    /// Adds those of a shard's rows that are in the block.
    fn add(
        &self,
        block: &SourceBlock,
        [rows, copied]: [&DecodedRows; 2],
        splitter: &mut Splitter,
        writers: &mut [[SplitWriter; 3]],
    ) -> Result<()> {
        let read = |column: &ColumnRef| self.layout.labels(rows, column);
        let more = self.columns.more.iter().map(read).collect::<Result<Vec<_>>>()?;
        let category =
            |column: &Option<ColumnRef>| column.as_ref().map(|own| self.layout.categories(rows, own)).transpose();
        let mut columns = self.columns.fields.as_ref().map(category).transpose()?;
        columns.label = self.columns.fields.label.as_ref().map(read).transpose()?;
        let first = rows.number(0);
        let numbers = first.max(block.rows.start)..block.rows.end.min(first + rows.len() as u64);
        let mut from_lists = block.listed.within(numbers.clone()).peekable();
        let numbers: Vec<u64> = match columns.label.is_none() && more.is_empty() {
            true => block.listed.within(numbers).map(|(number, _)| number).collect(),
            false => numbers.collect(),
        };
        for number in numbers {
            let from_list = from_lists.next_if(|&(row, _)| row == number).unwrap_or_default().1;
            let index = (number - first) as usize;
            let texts = columns.as_ref().zip(from_list).map(|(column, listed)| cell(column.as_ref(), index, listed));
            let values = [texts.label].into_iter().chain(more.iter().map(|cells| cell(Some(cells), index, "")));
            if values.clone().all(|value| value.trim().is_empty()) || rows.kind(index) == RowKind::Frozen {
                continue;
            }
            Split::parse(texts.split).map_err(|error| error.at(Place::Row(number + 1)))?;
            let (split, labels) = splitter.assign(number, values, texts.into(), rows.vector(index))?;
            for &(attribute, label) in labels.iter().filter(|_| self.held_out || split == Split::Train) {
                writers[attribute][split as usize].push(number, label, copied.vector(index))?;
            }
        }
        Ok(())
    }
}

register!(Gather);

impl Task for Gather {
    const NAME: &'static str = "gather";
    type Input = SourceBlock;
    type Output = SplitBlock<BlockRows>;

    fn run(&self, block: &SourceBlock, context: &dyn Context) -> Result<Self::Output> {
        let store = Store::of(context)?;
        let dim = self.layout.dim;
        let attributes = 1 + self.columns.more.len();
        let writer = |_| SplitWriter {
            shards: ShardWriter::labelled(store, dim),
            pending: PendingShard::new(block.rows.start, dim, attributes),
        };
        let mut writers: Vec<_> = (0..attributes).map(|_| Split::ALL.map(writer)).collect();
        let mut splitter = Splitter::new(&self.state);
        for (index, shard) in block.shards.iter().enumerate() {
            let rows = shard.load_for(Self::NAME, store, &self.layout)?;
            let reembedded = block.reembedded.get(index).map(|shard| shard.load(store, &self.layout)).transpose()?;
            self.add(block, [&rows, reembedded.as_ref().unwrap_or(&rows)], &mut splitter, &mut writers)?;
        }
        let mut rows = Vec::new();
        for writers in writers {
            let [train, dev, test] = writers.map(SplitWriter::finish);
            rows.push([train?, dev?, test?]);
        }
        let (labels, hashes) = splitter.finish();
        let hashes = Payload::for_worker(encode(&hashes)?, store)?;
        Ok(SplitBlock { labels, rows: BlockRows { rows, hashes } })
    }

    fn key(block: &SourceBlock) -> Option<u64> {
        block.shards.first().map(|shard| shard.position)
    }
}

#[derive(Serialize, Deserialize)]
pub struct FindOverlaps;

register!(FindOverlaps);

impl Task for FindOverlaps {
    const NAME: &'static str = "overlaps";
    type Input = Vec<Payload>;
    type Output = Overlaps;

    fn run(&self, hashes: &Vec<Payload>, context: &dyn Context) -> Result<Overlaps> {
        let store = Store::of(context)?;
        let hashes = hashes.iter().map(|payload| decode(&payload.read(store)?));
        Ok(Overlaps::of(&hashes.collect::<Result<Vec<_>>>()?))
    }
}
