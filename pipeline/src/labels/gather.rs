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

impl Pass for Gather {
    const NAME: &'static str = "gather";
    /// The labelled rows, their vectors, and how many other rows have a word for no label.
    type Output = (Listed, Vec<f32>, u64);

    fn map(&self, rows: &Rows, layout: &Layout, _: &Store) -> Result<Self::Output> {
        let Self(Selection { listed, columns }) = self;
        let columns = columns
            .as_ref()
            .map(|column| column.as_ref().map(|column| layout.labels(rows, column)).transpose())
            .transpose()?;
        let said_missing = columns.label.as_ref().map_or(0, |&(_, count)| count);
        let columns = columns.map(|column| column.map(|(cells, _)| cells));
        let first = rows.number(0);
        let numbers = first..first + rows.len() as u64;
        let candidates: Vec<(u64, Fields<&str>)> = match listed {
            Some(listed) => listed.within(numbers).collect(),
            None => numbers.map(|number| (number, Fields::default())).collect(),
        };
        let mut names = Vec::new();
        let mut ids = foldhash::HashMap::default();
        let mut labelled = Vec::new();
        let mut vectors = Vec::new();
        for (number, from_list) in candidates {
            let index = (number - first) as usize;
            let texts = columns.as_ref().zip(from_list).map(|(column, from_list)| cell(column, index, from_list));
            if rows.kind(index) == Kind::Frozen || texts.label.trim().is_empty() {
                continue;
            }
            Split::parse(texts.split).map_err(|error| failure(error).at(Place::Row(number + 1)))?;
            // As written, since units that differ in letter case are different units.
            let id = |text| {
                *ids.entry(text).or_insert_with(|| {
                    names.push(str::to_owned(text));
                    names.len() as u32 - 1
                })
            };
            labelled.push((number, texts.map(id)));
            vectors.push(rows.vector(index));
        }
        Ok((Listed { rows: labelled, names }, vectors.concat(), said_missing))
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
    /// The rows whose label is a word such as `NA`.
    pub said_missing: u64,
}

/// Without `held_out`, the dev and test rows are only counted.
pub fn gather(
    runner: &Runner,
    source: &Dataset,
    selection: Selection,
    splitting: Splitting,
    held_out: bool,
) -> Result<Gathered> {
    let dim = source.dim();
    let listed_rows: Vec<u64> = selection.listed.iter().flat_map(|listed| &listed.rows).map(|&(row, _)| row).collect();
    let shards = source.shards_with(&listed_rows).unwrap_or_else(|| source.clone());
    let mut splitter = Splitter::new(splitting);
    let mut writers = Split::ALL.map(|_| SplitWriter::new(runner.store, dim));
    let mut said_missing = 0;
    runner.stream(&shards, Gather(selection), |(listed, values, missing)| {
        said_missing += missing;
        for ((number, texts), vector) in listed.within(0..u64::MAX).zip(values.chunks_exact(dim)) {
            let (split, label) = splitter.assign(number, texts.into(), vector).map_err(failure)?;
            if held_out || split == Split::Train {
                writers[split as usize].push(number, label, vector)?;
            }
        }
        Ok(())
    })?;
    let [train, dev, test] = writers.map(SplitWriter::finish);
    Ok(Gathered { census: splitter.finish().map_err(failure)?, splits: [train?, dev?, test?], said_missing })
}
