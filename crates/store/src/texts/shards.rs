//! Texts in scratch, each with the other columns of its row.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, StringBuilder};
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};

use crate::layout::{find_path, partition, text_at};
use crate::{Error, Object, Result, Store, quoted, raw, scratch};

/// Text grows many times over as vectors or as pairs of words, so its shards are small.
pub const TEXT_BYTES: usize = 2 << 20;
const DOCUMENTS: usize = 4096;

/// Some consecutive documents, in scratch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TextShard {
    pub object: Object,
    /// The position of the texts among the columns.
    pub column: usize,
    /// The number of its first document, counted from 0.
    pub first: u64,
    pub documents: u64,
}

impl TextShard {
    /// Puts a table in scratch.
    pub fn write(store: &Store, table: &RecordBatch, column: usize, first: u64) -> Result<Self> {
        Ok(Self { object: scratch::write_batch(store, table)?, column, first, documents: table.num_rows() as u64 })
    }

    /// The texts, and the table that they are a column of.
    pub fn load(&self, store: &Store) -> Result<(StringArray, RecordBatch)> {
        let batch = scratch::read_batch(store, &self.object)?;
        Ok((raw::text(batch.schema().field(self.column), batch.column(self.column))?, batch))
    }
}

/// Other readers refuse a table that has one name twice.
fn name_each_once(fields: &mut [Field]) -> Result<()> {
    let mut seen = BTreeSet::new();
    for (number, field) in (1..).zip(fields) {
        if seen.insert(field.name().clone()) {
            continue;
        } else if !field.name().is_empty() {
            return Err(Error::input(format!("two columns are called {}", quoted(field.name()))).fix("rename one"));
        }
        field.set_name(format!("column {number}"));
    }
    Ok(())
}

pub struct TextWriter<'a> {
    store: &'a Store,
    column: &'a str,
    pub most_documents: usize,
    /// Documents without a table, that no shard has yet.
    bare: StringBuilder,
    /// The columns that the current file's folders name, and its value in each.
    partition_fields: Vec<Field>,
    partition_values: partition::PartitionValues,
    shards: Vec<TextShard>,
}

impl<'a> TextWriter<'a> {
    pub fn new(store: &'a Store, column: &'a str, shard_rows: Option<usize>) -> Self {
        Self {
            store,
            column,
            most_documents: shard_rows.unwrap_or(DOCUMENTS),
            bare: StringBuilder::new(),
            partition_fields: Vec::new(),
            partition_values: Vec::new(),
            shards: Vec::new(),
        }
    }

    /// Gives these columns to the rows that follow.
    pub fn enter_partition(&mut self, fields: &[Field], values: partition::PartitionValues) -> Result<()> {
        if values != self.partition_values {
            self.flush()?;
            self.partition_fields = fields.to_vec();
            self.partition_values = values;
        }
        Ok(())
    }

    pub fn is_full(&self, documents: usize, bytes: usize) -> bool {
        documents >= self.most_documents || bytes >= TEXT_BYTES
    }

    pub fn document(&mut self, text: &str) -> Result<()> {
        self.bare.append_value(text);
        if self.is_full(self.bare.len(), self.bare.values_slice().len()) { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let texts = Arc::new(self.bare.finish());
        self.write(&[Field::new(self.column, DataType::Utf8, true)], vec![texts])
    }

    /// Some rows of a table, as a shard.
    pub fn table(&mut self, fields: &[Field], columns: Vec<ArrayRef>) -> Result<()> {
        self.flush()?;
        self.write(fields, columns)
    }

    fn write(&mut self, fields: &[Field], mut columns: Vec<ArrayRef>) -> Result<()> {
        let mut fields = fields.to_vec();
        let rows = columns.first().map_or(0, |column| column.len());
        for (field, value) in self.partition_fields.iter().zip(&self.partition_values) {
            if fields.iter().all(|own| own.name() != field.name()) {
                fields.push(field.clone());
                columns.push(partition::column(field, value.as_deref(), rows)?);
            }
        }
        name_each_once(&mut fields)?;
        let place = find_path(&fields.iter().collect::<Vec<_>>(), self.column)?;
        let (mut column, holder) = (place.position, &fields[place.position]);
        if !place.path.is_empty() {
            columns.push(Arc::new(text_at(holder, &columns[column], &place.path.0)?));
            fields.push(Field::new(self.column, DataType::Utf8, true));
            column = fields.len() - 1;
        } else if holder.data_type().is_nested() || raw::Values::marked_on(holder) == Some(raw::Values::Nested) {
            let problem =
                format!("the column {} holds lists or objects, and not one text in each row", quoted(self.column));
            return Err(Error::input(problem).fix(
                r#"give each text a row, as to_json(orient="records", lines=True) does, or reach it with a dotted name"#,
            ));
        }
        let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?;
        if batch.num_rows() > 0 {
            let first = self.shards.last().map_or(0, |last| last.first + last.documents);
            self.shards.push(TextShard::write(self.store, &batch, column, first)?);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<TextShard>> {
        self.flush()?;
        Ok(self.shards)
    }
}
