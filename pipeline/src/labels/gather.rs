//! Copies the labelled rows into datasets of their own, so that a fit never rescans the source.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, UInt32Array, UInt64Array};
use arrow_schema::{DataType, Field};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use unskew_math::draw;
use unskew_store::{Dataset, Error, Kind, Layout, Place, Result, Rows, ShardWriter, Store, quoted};
use xxhash_rust::xxh3::Xxh3;

use super::{Cell, Label, Labelled, NO_TASK, Split};
use crate::exec::{Context, Pass, Runner};

/// Far more than any attribute, group or task has: a column with more is of ids or measurements.
const MOST_NAMES: usize = 4096;

/// Gives each name a number, whatever its letter case and the blanks around it.
#[derive(Debug, Default)]
pub struct Names {
    pub names: Vec<String>,
    ids: HashMap<String, u32>,
    /// Most groups and tasks are empty, and comparing empty strings takes `memcmp` a hundred times as long as others.
    empty: Option<u32>,
}

impl Names {
    pub fn id(&mut self, name: &str) -> u32 {
        if let Some(id) = if name.is_empty() { self.empty } else { self.ids.get(name).copied() } {
            return id;
        }
        let id = *self.ids.entry(unskew_store::sheet::folded(name)).or_insert_with(|| {
            self.names.push(name.trim().to_owned());
            self.names.len() as u32 - 1
        });
        self.ids.insert(name.to_owned(), id);
        self.empty = self.empty.or(name.is_empty().then_some(id));
        id
    }
}

/// Rows in rising order, each with its label, split, group and task as positions in `names`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Listed {
    pub rows: Vec<(u64, [u32; 4])>,
    pub names: Vec<String>,
}

impl Listed {
    /// Those that lie in a shard of the source, by their positions in it.
    fn among(&self, rows: &Rows) -> impl Iterator<Item = (usize, [&str; 4])> {
        let first = rows.number(0);
        let [start, end] =
            [first, first + rows.len() as u64].map(|bound| self.rows.partition_point(|&(row, _)| row < bound));
        self.rows[start..end]
            .iter()
            .map(move |(row, ids)| ((row - first) as usize, ids.map(|id| &*self.names[id as usize])))
    }
}

/// Where the label, split, group and task come from. A column of the source wins over the list.
#[derive(Serialize, Deserialize)]
pub struct Selection {
    pub listed: Option<Listed>,
    pub columns: [Option<usize>; 4],
}

#[derive(Serialize, Deserialize)]
pub struct Gather(Selection);

impl Pass for Gather {
    const NAME: &'static str = "gather";
    type Partial = (Listed, Vec<f32>);

    fn map(&self, rows: &Rows, context: &Context) -> Result<Self::Partial> {
        let columns =
            self.0.columns.iter().map(|column| column.map(|column| context.layout.text(rows, column)).transpose());
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let (mut names, mut gathered, mut indices) = (Names::default(), Vec::new(), Vec::new());
        let candidates: Vec<(usize, [&str; 4])> = match &self.0.listed {
            Some(listed) => listed.among(rows).collect(),
            None => (0..rows.len()).map(|index| (index, [""; 4])).collect(),
        };
        for (index, from_list) in candidates.into_iter().filter(|&(index, _)| rows.kind(index) != Kind::Frozen) {
            let number = rows.number(index);
            let text = |field: usize| match &columns[field] {
                Some(column) if column.is_valid(index) => column.value(index),
                Some(_) => "",
                None => from_list[field],
            };
            if !text(0).trim().is_empty() {
                parse_split(text(1)).map_err(|error| error.at(Place::Row(number + 1)))?;
                gathered.push((number, [0, 1, 2, 3].map(|field| names.id(text(field)))));
                indices.push(rows.vector(index));
            }
        }
        Ok((Listed { rows: gathered, names: names.names }, indices.concat()))
    }
}

/// 0 for train, 1 for dev and 2 for test; `None` if it is left to chance.
pub fn parse_split(name: &str) -> Result<Option<usize>> {
    const SPELLINGS: [&[&str]; 3] =
        [&["train", "training"], &["dev", "val", "valid", "validation"], &["test", "testing"]];
    match SPELLINGS
        .iter()
        .position(|spellings| spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(name.trim())))
    {
        None if !name.trim().is_empty() => {
            Err(Error::input(format!("the split {} is not known", quoted(name))).fix("use train, dev or test"))
        }
        split => Ok(split),
    }
}

fn drawn_split(seed: u64, row: u64) -> usize {
    match draw(seed, "split", row) % 100 {
        0..49 => 0,
        49..70 => 1,
        _ => 2,
    }
}

/// Cuts one split into shards whose size depends only on the dimension.
struct SplitWriter<'a> {
    shards: ShardWriter<'a>,
    labels: Vec<(u64, Label)>,
    values: Vec<f32>,
    counts: BTreeMap<Cell, u64>,
    /// If not, its rows are only counted.
    is_read: bool,
}

impl<'a> SplitWriter<'a> {
    fn new(store: &'a Store, dim: usize, is_read: bool) -> Self {
        let fields = ["class", "group", "task"].map(|name| Field::new(name, DataType::UInt32, false));
        let shards = ShardWriter::new(store, Layout::gathered(fields.into(), dim));
        Self { shards, labels: Vec::new(), values: Vec::new(), counts: BTreeMap::new(), is_read }
    }

    fn push(&mut self, row: u64, label: Label, vector: &[f32]) -> Result<()> {
        *self.counts.entry(label.cell()).or_default() += 1;
        if !self.is_read {
            return Ok(());
        }
        self.labels.push((row, label));
        self.values.extend_from_slice(vector);
        // Four rows a dimension keep a d×d partial cheap beside its shard, up to 16 MB a shard.
        let shard_rows = (4 * vector.len()).max(1024).min((4 << 20) / vector.len());
        if self.labels.len() >= shard_rows { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let dim = self.shards.layout().dim;
        let mut order: Vec<usize> = (0..self.labels.len()).collect();
        order.sort_by_key(|&index| self.labels[index].1.cell());
        let column = |field: fn(Label) -> u32| {
            Arc::new(UInt32Array::from_iter_values(order.iter().map(|&index| field(self.labels[index].1)))) as ArrayRef
        };
        let rows = Arc::new(UInt64Array::from_iter_values(order.iter().map(|&index| self.labels[index].0)));
        let others = vec![rows, column(|label| label.class), column(|label| label.group), column(|label| label.task)];
        let vectors: Vec<&[f32]> = order.iter().map(|&index| &self.values[index * dim..][..dim]).collect();
        self.shards.write(vectors.concat(), others)?;
        self.labels.clear();
        self.values.clear();
        Ok(())
    }

    fn finish(mut self) -> Result<Split> {
        self.flush()?;
        Ok(Split { rows: self.shards.finish(), counts: self.counts })
    }
}

/// Without `held_out`, the dev and test splits have their counts and no rows.
pub fn gather(runner: &Runner, source: &Dataset, selection: Selection, held_out: bool) -> Result<Labelled> {
    let dim = source.dim();
    let listed_rows = selection.listed.iter().flat_map(|listed| listed.rows.iter().map(|&(row, _)| row));
    let shards = source.shards_with(&listed_rows.collect::<Vec<_>>()).unwrap_or_else(|| source.clone());
    let mut splits = [true, held_out, held_out].map(|is_read| SplitWriter::new(runner.store, dim, is_read));
    let [mut classes, mut groups, mut tasks] = <[Names; 3]>::default();
    let (mut trained, mut fingerprint) = (HashSet::default(), Xxh3::new());
    runner.stream(&shards, Gather(selection), |(Listed { rows, names }, values)| {
        for ((row, ids), vector) in rows.into_iter().zip(values.chunks_exact(dim)) {
            let [class, split, group, task] = ids.map(|id| names[id as usize].as_str());
            let task = if task.is_empty() { NO_TASK } else { tasks.id(task) };
            let label = Label { class: classes.id(class), group: groups.id(group), task };
            // Chance never leaves a class without a train row.
            let split = parse_split(split)?
                .unwrap_or_else(|| if trained.contains(&label.class) { drawn_split(runner.seed, row) } else { 0 });
            if split == 0 {
                trained.insert(label.class);
                fingerprint.update(bytemuck::cast_slice(&[label.class, label.group, label.task]));
                fingerprint.update(bytemuck::cast_slice(vector));
            }
            splits[split].push(row, label, vector)?;
        }
        match [("labels", &classes), ("groups", &groups), ("tasks", &tasks)]
            .iter()
            .find(|(_, names)| names.names.len() > MOST_NAMES)
        {
            Some((what, _)) => {
                Err(Error::input(format!("there are more distinct {what} than the limit of {MOST_NAMES}"))
                    .fix("give a column of classes"))
            }
            None => Ok(()),
        }
    })?;
    let [train, dev, test] = splits.map(SplitWriter::finish);
    let fingerprint = format!("{:032x}", fingerprint.digest128());
    Ok(Labelled {
        train: train?,
        dev: dev?,
        test: test?,
        classes: classes.names,
        groups: groups.names,
        tasks: tasks.names,
        fingerprint,
    })
}
