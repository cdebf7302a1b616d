//! A model's token table, to be read and changed row by row.

use std::io::{Write, copy};

use super::{Files, Opened, Piece};
use crate::format::Options;
use crate::format::model::{ModelFile, ModelFiles};
use crate::{Error, Object, Result, RowKind, Store, StoredDataset, names};

pub struct TokenTable<'a> {
    store: &'a Store,
    dataset: StoredDataset,
    model: ModelFiles,
}

impl<'a> TokenTable<'a> {
    /// Fails if the model has a second table, which would keep what is taken out of this one.
    pub fn open(store: &'a Store, files: &Files) -> Result<Self> {
        let piece = Piece::Model { files: files.clone(), left_out: Vec::new() };
        let Opened { dataset, model, .. } = piece.open(store, &Options::default())?;
        let model = model.ok_or_else(|| Error::system("a model was opened without its files"))?;
        if !model.other_tables.is_empty() {
            let others = names::some_of(model.other_tables.iter().map(String::as_str));
            return Err(Error::input(format!(
                "the model has a row for each token in {others} as well as in its token table"
            )));
        }
        Ok(Self { store, dataset, model })
    }

    pub fn dim(&self) -> usize {
        self.dataset.dim()
    }

    /// Gives `visit` the id and the row of each token but the special ones, and `take` each shard after that.
    fn walk(&self, mut visit: impl FnMut(u32, &mut [f64]), mut take: impl FnMut(&[f64]) -> Result<()>) -> Result<()> {
        let mut ids = 0..;
        for shard in &self.dataset.shards {
            let rows = shard.load(self.store, &self.dataset.layout)?;
            let widened = || rows.values.iter().copied().map(f64::from).collect();
            let mut values = rows.exact.as_ref().map_or_else(widened, |exact| exact.to_vec());
            for ((index, row), id) in values.chunks_exact_mut(self.dim()).enumerate().zip(&mut ids) {
                if rows.kind(index) != RowKind::Frozen {
                    visit(id, row);
                }
            }
            take(&values)?;
        }
        Ok(())
    }

    /// Visits the id and the row of each token but the special ones.
    pub fn each_row(&self, mut visit: impl FnMut(u32, &[f64])) -> Result<()> {
        self.walk(|id, row| visit(id, row), |_| Ok(()))
    }

    /// The files that hold the table, written to scratch with those rows changed.
    pub fn changed(&self, change: impl Fn(u32, &mut [f64])) -> Result<Files> {
        let holders = self.model.files.iter().filter(|file| !file.tables.is_empty());
        holders.map(|file| Ok((file.name.clone(), self.rewrite(file, &change)?))).collect()
    }

    fn rewrite(&self, file: &ModelFile, change: &impl Fn(u32, &mut [f64])) -> Result<Object> {
        let number = self.dataset.layout.number;
        let too_large = || Error::input(format!("a new value of the token table is too large for {}", number.name()));
        let mut out = self.store.create_scratch()?;
        let mut done = 0;
        for table in &file.tables {
            copy(&mut self.store.reader(&file.object, done..table.start), &mut out)?;
            self.walk(change, |values| Ok(out.write_all(&number.bytes(values).ok_or_else(too_large)?)?))?;
            done = table.end;
        }
        copy(&mut self.store.reader(&file.object, done..file.object.size), &mut out)?;
        out.finish()
    }
}
