//! The passes that run a model. A run is some consecutive texts, on one thread, so no byte depends on who computes it.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use unskew_core::exec::{Context, Task, register};
use unskew_store::texts::TextShard;
use unskew_store::{Layout, Number, Object, Result, Runner, Store, StoredDataset};

use super::embedder::{Embedder, RunSize};
use crate::jobs::text_table::{COLUMN, with_vectors};

const BYTES_A_TOKEN: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct PlanRuns {
    size: RunSize,
    /// A column that the job will need is missed now, and not after hours of embedding.
    columns: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ShardRuns {
    runs: Vec<Range<usize>>,
    empty: u64,
    has_vectors: bool,
}

register!(PlanRuns);

impl Task for PlanRuns {
    const NAME: &'static str = "plan runs";
    type Input = TextShard;
    type Output = ShardRuns;

    fn run(&self, shard: &TextShard, context: &dyn Context) -> Result<ShardRuns> {
        let store = Store::of(context)?;
        let (texts, table) = shard.load(store)?;
        let fields = table.schema().fields().iter().map(|field| field.as_ref().clone()).collect();
        let layout = Layout::of_texts(fields, shard.column, 1, Number::F32);
        self.columns.iter().try_for_each(|name| layout.column(name).map(drop))?;
        let has_vectors = table.schema().index_of(COLUMN).is_ok_and(|column| column != shard.column);
        let mut planned = ShardRuns { runs: Vec::new(), empty: 0, has_vectors };
        let mut room = 0usize;
        for (index, text) in texts.iter().map(Option::unwrap_or_default).enumerate() {
            planned.empty += u64::from(text.trim().is_empty());
            match planned.runs.last_mut() {
                Some(run) if room > 0 => run.end += 1,
                _ => {
                    planned.runs.push(index..index + 1);
                    room = self.size.tokens;
                }
            }
            room = room.saturating_sub(self.size.longest.min(text.len() / BYTES_A_TOKEN + 2));
        }
        Ok(planned)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Encode(Embedder);

register!(Encode);

impl Task for Encode {
    const NAME: &'static str = "encode";
    type Input = (TextShard, Range<usize>);
    /// The vectors in scratch, and how many texts were cut.
    type Output = (Object, u64);

    fn run(&self, (shard, run): &Self::Input, context: &dyn Context) -> Result<Self::Output> {
        let store = Store::of(context)?;
        let column = shard.load(store)?.0.slice(run.start, run.len());
        let texts: Vec<&str> = column.iter().map(Option::unwrap_or_default).collect();
        let (values, cut) = self.0.embed(store, &texts, shard.first + run.start as u64)?;
        unskew_telemetry::count("unskew.rows", run.len() as u64, &[("pass", Self::NAME)]);
        Ok((store.put_scratch(bytemuck::cast_slice(&values))?, cut))
    }
}

/// Puts the vectors of a shard's runs beside its texts, since runs are too small to be shards of a table.
#[derive(Serialize, Deserialize)]
pub struct Join {
    dim: usize,
}

register!(Join);

impl Task for Join {
    const NAME: &'static str = "join runs";
    type Input = (TextShard, Vec<Object>);
    type Output = StoredDataset;

    fn run(&self, (shard, runs): &Self::Input, context: &dyn Context) -> Result<StoredDataset> {
        let store = Store::of(context)?;
        let (_, mut table) = shard.load(store)?;
        let mut column = shard.column;
        if let Some(old) = table.schema().index_of(COLUMN).ok().filter(|&old| old != column) {
            table.remove_column(old);
            column -= usize::from(old < column);
        }
        let mut runs = runs.iter();
        let mut pending: Vec<f32> = Vec::new();
        with_vectors(store, &table, column, self.dim, |rows| {
            let wanted = rows.len() * self.dim;
            while pending.len() < wanted {
                let Some(run) = runs.next() else { break };
                pending.extend(bytemuck::pod_collect_to_vec::<u8, f32>(&store.read_all(run)?));
            }
            Ok(pending.drain(..wanted).collect())
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Encoded {
    pub dataset: StoredDataset,
    pub cut: u64,
    empty: u64,
    had_vectors: bool,
}

impl Encoded {
    pub fn warnings(&self, longest: usize) -> impl Iterator<Item = String> {
        let rows = self.dataset.rows();
        let warnings = [
            (self.cut > 0, format!("{} of {rows} text(s) are cut to the model's {longest} tokens", self.cut)),
            (self.empty > 0, format!("{} of {rows} text(s) are empty, and all get one vector", self.empty)),
            (
                self.had_vectors,
                format!("the table's own column \"{COLUMN}\" is not read, and the output has the model's in its place"),
            ),
        ];
        warnings.into_iter().filter_map(|(applies, warning)| applies.then_some(warning))
    }
}

/// Embeds a table of texts, which must have these `columns`.
pub fn run(runner: &Runner, model: &Embedder, shards: &[TextShard], columns: Vec<String>) -> Result<Encoded> {
    let plans = runner.collect(&PlanRuns { size: model.run_size(), columns }, shards)?;
    let planned = || shards.iter().zip(&plans);
    let runs: Vec<_> =
        planned().flat_map(|(shard, plan)| plan.runs.iter().map(|run| (shard.clone(), run.clone()))).collect();
    let encoded = runner.collect(&Encode(model.clone()), &runs)?;
    let cut = encoded.iter().map(|(_, cut)| cut).sum();
    let mut objects = encoded.into_iter().map(|(object, _)| object);
    let joins: Vec<_> =
        planned().map(|(shard, plan)| (shard.clone(), objects.by_ref().take(plan.runs.len()).collect())).collect();
    let parts = runner.collect(&Join { dim: model.dim() }, &joins)?;
    Ok(Encoded {
        dataset: StoredDataset::concat(parts)?,
        cut,
        empty: plans.iter().map(|plan| plan.empty).sum(),
        had_vectors: plans.iter().any(|plan| plan.has_vectors),
    })
}
