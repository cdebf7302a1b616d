//! Rows to files. In one process, parts are joined as they come. On a cluster, a worker writes each file.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unskew_core::exec::{Context, Task, register};
use unskew_core::{Space, exec};
use unskew_store::output::{Draft, EncodedShard, FilePlan, Frame, Order, Output, PlannedFile, RowEncoder};
use unskew_store::source::Source;
use unskew_store::{Layout, Object, Result, Runner, Store, StoredDataset, StoredShard, with_shard};
use xxhash_rust::xxh3::xxh3_64;

/// The shards of a larger file are encoded side by side first, and one worker only joins them.
const MOST_SHARDS_A_WRITER: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
struct Encode {
    layout: Arc<Layout>,
    space: Space,
    encoder: RowEncoder,
}

impl Encode {
    fn new(source: &StoredDataset, space: &Space, encoder: &RowEncoder) -> Self {
        Self {
            layout: source.layout.clone(),
            space: if encoder.has_vectors() { space.clone() } else { Space::default() },
            encoder: encoder.clone(),
        }
    }

    fn part(&self, task: &str, shard: &StoredShard, store: &Store) -> Result<EncodedShard> {
        let rows = &shard.load_for(task, store, &self.layout)?;
        if self.space.is_original() {
            return self.encoder.encode(store, rows);
        }
        // An f64 source is rewritten at its own precision.
        let rewritten = with_shard(rows, &self.layout, |shard| match &rows.exact {
            Some(exact) => rows.with_exact(self.space.rewrite(shard, exact)),
            None => rows.with_values(self.space.rewrite(shard, shard.values)),
        });
        self.encoder.encode(store, &rewritten)
    }
}

register!(Encode);

impl Task for Encode {
    const NAME: &'static str = "encode rows";
    type Input = StoredShard;
    type Output = EncodedShard;

    fn run(&self, shard: &StoredShard, context: &dyn Context) -> Result<EncodedShard> {
        let store = Store::of(context)?;
        let part = self.part(Self::NAME, shard, store)?;
        if store.is_shared() { self.encoder.stored(store, part) } else { Ok(part) }
    }

    fn key(shard: &StoredShard) -> Option<u64> {
        Some(shard.position)
    }

    fn subject(shard: &StoredShard) -> Option<String> {
        Some(shard.object().name())
    }
}

#[derive(Serialize, Deserialize)]
struct WriteFile(Encode);

/// A file's rows are its shards or, if they are encoded already, its parts.
#[derive(Serialize, Deserialize)]
struct Contents {
    frame: Frame,
    shards: Vec<StoredShard>,
    parts: Vec<EncodedShard>,
}

register!(WriteFile);

impl Task for WriteFile {
    const NAME: &'static str = "rewrite";
    type Input = (Order, Contents);
    type Output = Draft;

    fn run(&self, (order, contents): &Self::Input, context: &dyn Context) -> Result<Draft> {
        let store = Store::of(context)?;
        let parts = |_: &RowEncoder, take: &mut dyn FnMut(EncodedShard) -> Result<()>| {
            for shard in &contents.shards {
                take(self.0.part(Self::NAME, shard, store)?)?;
            }
            contents.parts.iter().cloned().try_for_each(take)
        };
        order.write(store, |out| contents.frame.fill(store, &self.0.encoder, &parts, out))
    }

    fn key((_, contents): &Self::Input) -> Option<u64> {
        contents.shards.first().map(|shard| shard.position)
    }

    fn subject((_, contents): &Self::Input) -> Option<String> {
        contents.shards.first().map(|shard| shard.object().name())
    }
}

fn by_workers(
    runner: &Runner,
    output: &Output,
    source: &StoredDataset,
    encode: Encode,
    files: Vec<PlannedFile>,
) -> Result<()> {
    let is_large = |file: &PlannedFile| file.shards.len() > MOST_SHARDS_A_WRITER;
    let shards =
        files.iter().filter(|file| is_large(file)).flat_map(|file| source.shards[file.shards.clone()].to_vec());
    let mut parts = runner.collect(&encode, &shards.collect::<Vec<_>>())?.into_iter();
    let mut names = Vec::new();
    let mut inputs = Vec::new();
    for file in files {
        let (shards, parts) = match is_large(&file) {
            true => (Vec::new(), parts.by_ref().take(file.shards.len()).collect()),
            false => (source.shards[file.shards].to_vec(), Vec::new()),
        };
        inputs.push((output.order(&file.name)?, Contents { frame: file.frame, shards, parts }));
        names.push(file.name);
    }
    let mut names = names.iter();
    runner.each(&WriteFile(encode), &inputs, |draft| output.take(names.next().map_or("", String::as_str), draft))
}

/// Writes a source, in one space, as the files of a plan.
pub fn write(runner: &Runner, output: &Output, source: &Source, space: &Space, plan: &FilePlan) -> Result<()> {
    let dataset = &source.content.dataset;
    let change = xxh3_64(&exec::encode(space)?);
    let about_source = |error: unskew_store::Error| error.about(&source.location);
    if runner.store.is_shared() {
        let delegate = |encoder: &RowEncoder, files| {
            by_workers(runner, output, dataset, Encode::new(dataset, space, encoder), files).map_err(about_source)
        };
        return plan.delegate(output, dataset.shards.len(), &delegate, change);
    }
    let parts = |encoder: &RowEncoder, take: &mut dyn FnMut(EncodedShard) -> Result<()>| {
        runner.each(&Encode::new(dataset, space, encoder), &dataset.shards, take).map_err(about_source)
    };
    plan.write_changed(output, &parts, change)
}

#[derive(Serialize, Deserialize)]
struct CopyFile;

register!(CopyFile);

impl Task for CopyFile {
    const NAME: &'static str = "copy";
    type Input = (Order, Object);
    type Output = Draft;

    fn run(&self, (order, object): &Self::Input, context: &dyn Context) -> Result<Draft> {
        let store = Store::of(context)?;
        order.write(store, |mut out| {
            std::io::copy(&mut store.reader(object, 0..object.size), &mut out)?;
            Ok(out)
        })
    }
}

/// Writes files as they are, each under its name.
pub fn copy(runner: &Runner, output: &Output, files: &[(String, Object)]) -> Result<()> {
    let inputs = files.iter().map(|(name, object)| Ok((output.order(name)?, object.clone())));
    let mut names = files.iter().map(|(name, _)| name.as_str());
    runner.each(&CopyFile, &inputs.collect::<Result<Vec<_>>>()?, |draft| output.take(names.next().unwrap_or(""), draft))
}
