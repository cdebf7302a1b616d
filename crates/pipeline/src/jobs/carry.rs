//! Brings some of a source's other columns to the driver, for some of its rows.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, UInt64Array, new_empty_array};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::Field;
use arrow_select::concat::concat;
use arrow_select::take::take;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use unskew_core::exec::{Context, Task, register};
use unskew_store::{ColumnRef, Layout, Result, Runner, Store, StoredDataset, StoredShard};

#[derive(Serialize, Deserialize)]
pub struct Pick {
    layout: Arc<Layout>,
    columns: Vec<ColumnRef>,
    /// Sorted, and each once.
    numbers: Vec<u64>,
}

register!(Pick);

impl Task for Pick {
    const NAME: &'static str = "pick columns";
    type Input = StoredShard;
    /// An Arrow stream.
    type Output = Bytes;

    fn run(&self, shard: &StoredShard, context: &dyn Context) -> Result<Bytes> {
        let store = Store::of(context)?;
        let rows = &shard.load_for(Self::NAME, store, &self.layout)?;
        let first = rows.number(0);
        let own = self.numbers.iter().filter_map(|number| number.checked_sub(first));
        let indices: UInt64Array = own.take_while(|&index| index < rows.len() as u64).collect::<Vec<_>>().into();
        let mut picked = Vec::new();
        for (position, column) in self.columns.iter().enumerate() {
            picked.push((position.to_string(), take(&self.layout.typed_column(rows, column)?, &indices, None)?));
        }
        let batch = RecordBatch::try_from_iter(picked)?;
        let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
        writer.write(&batch)?;
        Ok(writer.into_inner()?.into())
    }

    fn key(shard: &StoredShard) -> Option<u64> {
        Some(shard.position)
    }

    fn subject(shard: &StoredShard) -> Option<String> {
        Some(shard.object().name())
    }
}

pub struct Carried {
    columns: Vec<ColumnRef>,
    pub fields: Vec<Field>,
}

impl Carried {
    pub fn new(layout: &Layout, names: &[String]) -> Result<Self> {
        let mut columns = Vec::new();
        for name in names {
            let column = layout.column(name)?;
            if !columns.contains(&column) {
                columns.push(column);
            }
        }
        Ok(Self { fields: columns.iter().map(|column| layout.typed_field(column)).collect(), columns })
    }

    /// Each column's values for these rows, in their order.
    pub fn of_rows(&self, runner: &Runner, source: &StoredDataset, numbers: &[u64]) -> Result<Vec<ArrayRef>> {
        let mut distinct = numbers.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let Some(shards) = source.shards_with(&distinct).filter(|_| !self.columns.is_empty()) else {
            return Ok(self.fields.iter().map(|field| new_empty_array(field.data_type())).collect());
        };
        let mut batches: Vec<RecordBatch> = Vec::new();
        let pick = Pick { layout: shards.layout, columns: self.columns.clone(), numbers: distinct.clone() };
        runner.each(&pick, &shards.shards, |stream| {
            batches.extend(StreamReader::try_new(&stream[..], None)?.collect::<Result<Vec<_>, _>>()?);
            Ok(())
        })?;
        let positions = numbers.iter().map(|number| distinct.partition_point(|other| other < number) as u64);
        let positions = UInt64Array::from_iter_values(positions);
        let in_order = |column: usize| {
            let parts: Vec<&dyn Array> = batches.iter().map(|batch| batch.column(column).as_ref()).collect();
            Ok(take(&concat(&parts)?, &positions, None)?)
        };
        (0..self.columns.len()).map(in_order).collect()
    }
}
