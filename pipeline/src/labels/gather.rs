//! Copies the labelled rows into datasets of their own, so that a fit never rescans the source.

use arrow_array::{Array, StringArray};
use serde::{Deserialize, Serialize};
use unskew_core::labels::{Census, Label, PendingShard, Split, Splitter, Splitting};
use unskew_store::{Column, Dataset, Kind, Layout, Place, Result, Rows, Store};
use unskew_tasks::{GatheredWriter, Pass, Runner, failure};

use super::listed::{Fields, Listed};

/// Where each field comes from. A column of the source wins over the list.
#[derive(Serialize, Deserialize)]
pub struct Selection {
    pub listed: Option<Listed>,
    pub columns: Fields<Option<Column>>,
    /// Those of the attributes after the first.
    pub more: Vec<Column>,
}

#[derive(Serialize, Deserialize)]
pub struct Gather(Selection);

fn cell<'a>(column: &'a Option<StringArray>, index: usize, from_list: &'a str) -> &'a str {
    match column {
        Some(column) if column.is_valid(index) => column.value(index),
        Some(_) => "",
        None => from_list,
    }
}

/// The rows of one shard that have some attribute.
#[derive(Default, Serialize, Deserialize)]
pub struct Found {
    listed: Listed,
    /// For each row in turn, its values of the attributes after the first, as positions among the list's names.
    more: Vec<u32>,
    vectors: Vec<f32>,
    /// How many cells have a word for no label.
    said_missing: u64,
}

impl Pass for Gather {
    const NAME: &'static str = "gather";
    type Output = Found;

    fn map(&self, rows: &Rows, layout: &Layout, _: &Store) -> Result<Found> {
        let Self(Selection { listed, columns, more }) = self;
        let more = more.iter().map(|column| layout.labels(rows, column)).collect::<Result<Vec<_>>>()?;
        let columns = columns
            .as_ref()
            .map(|column| column.as_ref().map(|column| layout.labels(rows, column)).transpose())
            .transpose()?;
        let said_missing = columns.label.iter().chain(&more).map(|&(_, count)| count).sum();
        let more: Vec<Option<StringArray>> = more.into_iter().map(|(cells, _)| Some(cells)).collect();
        let columns = columns.map(|column| column.map(|(cells, _)| cells));
        let first = rows.number(0);
        let numbers = first..first + rows.len() as u64;
        let mut from_lists = listed.iter().flat_map(|listed| listed.within(numbers.clone())).peekable();
        let mut names = Vec::new();
        let mut ids = foldhash::HashMap::default();
        let mut found = Found { said_missing, ..Found::default() };
        for number in numbers.clone() {
            let from_list = from_lists.next_if(|&(row, _)| row == number).unwrap_or_default().1;
            let index = (number - first) as usize;
            let texts = columns.as_ref().zip(from_list).map(|(column, from_list)| cell(column, index, from_list));
            let values = more.iter().map(|column| cell(column, index, ""));
            let is_unlabelled = values.clone().chain([texts.label]).all(|value| value.trim().is_empty());
            if is_unlabelled || rows.kind(index) == Kind::Frozen {
                continue;
            }
            Split::parse(texts.split).map_err(|error| failure(error).at(Place::Row(number + 1)))?;
            // As written, since units that differ in letter case are different units.
            let mut id = |text| {
                *ids.entry(text).or_insert_with(|| {
                    names.push(str::to_owned(text));
                    names.len() as u32 - 1
                })
            };
            found.listed.rows.push((number, texts.map(&mut id)));
            found.more.extend(values.map(id));
            found.vectors.extend_from_slice(rows.vector(index));
        }
        found.listed.names = names;
        Ok(found)
    }
}

struct SplitWriter<'a> {
    dim: usize,
    shards: GatheredWriter<'a>,
    pending: PendingShard,
    values: Vec<f32>,
}

impl<'a> SplitWriter<'a> {
    fn new(store: &'a Store, dim: usize) -> Self {
        Self { dim, shards: GatheredWriter::new(store, dim), pending: PendingShard::default(), values: Vec::new() }
    }

    fn push(&mut self, number: u64, label: Label, vector: &[f32]) -> Result<()> {
        self.values.extend_from_slice(vector);
        if self.pending.push(number, label, self.dim) { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let (labels, order) = self.pending.take();
        let vectors: Vec<&[f32]> = order.iter().map(|&index| &self.values[index * self.dim..][..self.dim]).collect();
        self.shards.write(labels, vectors.concat())?;
        self.values.clear();
        Ok(())
    }

    fn finish(mut self) -> Result<Dataset> {
        self.flush()?;
        Ok(self.shards.finish())
    }
}

/// The rows of one attribute, in scratch.
#[derive(Serialize, Deserialize)]
pub struct Gathered {
    pub census: Census,
    /// Train, dev and test.
    pub splits: [Dataset; 3],
}

/// Each attribute's rows, and how many cells have a word such as `NA`. Without `held_out`, the dev and test rows are
/// only counted.
pub fn gather(
    runner: &Runner,
    source: &Dataset,
    selection: Selection,
    splitting: Splitting,
    held_out: bool,
) -> Result<(Vec<Gathered>, u64)> {
    let dim = source.dim();
    let more_count = selection.more.len();
    let only_listed = selection.listed.iter().filter(|_| more_count == 0);
    let listed_rows: Vec<u64> = only_listed.flat_map(|listed| &listed.rows).map(|&(row, _)| row).collect();
    let shards = source.shards_with(&listed_rows).unwrap_or_else(|| source.clone());
    let mut splitter = Splitter::new(splitting).map_err(failure)?;
    let mut writers: Vec<_> =
        (0..=more_count).map(|_| Split::ALL.map(|_| SplitWriter::new(runner.store, dim))).collect();
    let mut said_missing = 0;
    runner.stream(&shards, Gather(selection), |found| {
        said_missing += found.said_missing;
        let mut more = found.more.iter().map(|&id| found.listed.names[id as usize].as_str());
        for ((number, texts), vector) in found.listed.within(0..u64::MAX).zip(found.vectors.chunks_exact(dim)) {
            let values = [texts.label].into_iter().chain(more.by_ref().take(more_count));
            let (split, labels) = splitter.assign(number, values, texts.into(), vector).map_err(failure)?;
            for &(attribute, label) in labels.iter().filter(|_| held_out || split == Split::Train) {
                writers[attribute][split as usize].push(number, label, vector)?;
            }
        }
        Ok(())
    })?;
    let mut gathered = Vec::new();
    for (census, writers) in splitter.finish().map_err(failure)?.into_iter().zip(writers) {
        let [train, dev, test] = writers.map(SplitWriter::finish);
        gathered.push(Gathered { census, splits: [train?, dev?, test?] });
    }
    Ok((gathered, said_missing))
}
