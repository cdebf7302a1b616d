//! Rows that cannot be read where they lie go to scratch, an extent at a time.

use arrow_array::ArrayRef;
use unskew_core::message::Message;

use super::{Extent, FileTable, Format};
use crate::{DecodedRows, Layout, Number, Result, Store, rows::RowOrigin, scratch};

pub struct Spill<'a> {
    store: &'a Store,
    stored: Layout,
    pub layout: Layout,
    pub extents: Vec<Extent>,
    pub rows: u64,
}

impl<'a> Spill<'a> {
    pub fn new(store: &'a Store, layout: Layout) -> Self {
        let others = layout.other_fields().into_iter().cloned().collect();
        let number = if layout.number == Number::F64 { Number::F64 } else { Number::F32 };
        let stored = Layout::native(others, None, layout.dim, number);
        Self { store, stored, layout, extents: Vec::new(), rows: 0 }
    }

    pub fn write(&mut self, values: Vec<f32>, others: Vec<ArrayRef>) -> Result<()> {
        self.write_rows(DecodedRows::new(self.stored.dim, values, others), None)
    }

    pub fn write_rows(&mut self, rows: DecodedRows, origin: Option<RowOrigin>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let object = scratch::write_batch(self.store, &self.stored.join(&rows)?)?;
        let extent = Extent::Spilled { object, rows: rows.len() as u64, origin };
        self.rows += rows.len() as u64;
        if !self.store.shared {
            self.store.storage.keep_rows(extent.cache_key(&self.layout)?, self.layout.with_tokens(rows)?);
        }
        self.extents.push(extent);
        Ok(())
    }

    pub(super) fn into_table(self, format: Format, warnings: Vec<Message>) -> FileTable {
        FileTable::new(format, self.layout, self.extents, warnings)
    }
}
