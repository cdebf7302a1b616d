//! Arrow IPC files and streams. Uncompressed batches are read where they lie, whatever their size.

mod index;
mod schema;
mod slice;
mod write;

use std::ops::Range;

use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Fields, SchemaRef};
use serde::{Deserialize, Serialize};

use self::slice::{BatchMessage, Slicer};
pub use self::write::{ArrowJoiner, batches};
use super::{Extent, FileTable, Format, OpenRequest, columns::typed_layout};
use crate::layout::list_item;
use crate::limits::{read_ahead, rows_per_shard};
use crate::storage::Window;
use crate::{DecodedRows, Layout, Object, Result, Store};

/// Consecutive rows from one or more record batches.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Slices {
    pub object: Object,
    first_row: u64,
    slices: Vec<Slice>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Slice {
    batch: BatchMessage,
    rows: Range<u64>,
    /// For each dictionary column, depth first, the batches that hold its values.
    dictionaries: Vec<Vec<BatchMessage>>,
}

pub fn open(store: &Store, object: &Object, stream: bool, asked: OpenRequest) -> Result<FileTable> {
    let (schema, batches, object) = index::read(store, object, stream)?;
    let Some(first) = batches.first() else { return Ok(FileTable::empty(Format::Arrow { stream })) };
    let first_row =
        Slices { object: object.clone(), first_row: 0, slices: vec![Slice { rows: 0..1, ..first.clone() }] };
    let (layout, warnings) = typed_layout(&schema, asked, &|| first_row.columns(store, schema.fields()))?;
    let extents = cut(&object, batches, asked.options.shard_rows).into_iter().map(Extent::Arrow).collect();
    Ok(FileTable::new(Format::Arrow { stream }, layout, extents, warnings))
}

/// Calls `visit` with the columns of each run of at most `rows` rows.
pub fn each_run(
    store: &Store,
    object: &Object,
    stream: bool,
    rows: usize,
    mut visit: impl FnMut(&SchemaRef, Vec<ArrayRef>) -> Result<()>,
) -> Result<()> {
    let (schema, batches, object) = index::read(store, object, stream)?;
    cut(&object, batches, Some(rows)).iter().try_for_each(|run| visit(&schema, run.columns(store, schema.fields())?))
}

/// Cuts large batches and joins small ones. A batch near the usual size stays whole.
fn cut(object: &Object, batches: Vec<Slice>, asked: Option<usize>) -> Vec<Slices> {
    let (mut shards, mut first_row, mut room) = (Vec::<Slices>::new(), 0, 0);
    for whole in batches {
        let (rows, span) = (whole.batch.rows, whole.batch.span());
        let usual = rows_per_shard(asked, ((span.end - span.start) / rows) as usize) as u64;
        let size = if asked.is_none() && rows > usual { rows.div_ceil((rows + usual / 2) / usual) } else { usual };
        if asked.is_none() && rows > room {
            room = 0;
        }
        let mut start = 0;
        while start < rows {
            if room == 0 {
                shards.push(Slices { object: object.clone(), first_row, slices: Vec::new() });
                room = size;
            }
            let taken = room.min(rows - start);
            if let Some(shard) = shards.last_mut() {
                shard.slices.push(Slice { rows: start..start + taken, ..whole.clone() });
            }
            (start, first_row, room) = (start + taken, first_row + taken, room - taken);
        }
    }
    shards
}

/// The types of the dictionaries' values, depth first.
fn dictionary_types<'a>(data_type: &'a DataType, found: &mut Vec<&'a DataType>) {
    match data_type {
        DataType::Dictionary(_, values) => found.push(values),
        DataType::Struct(fields) => fields.iter().for_each(|field| dictionary_types(field.data_type(), found)),
        DataType::Map(entries, _) => dictionary_types(entries.data_type(), found),
        other => list_item(other).into_iter().for_each(|item| dictionary_types(item.data_type(), found)),
    }
}

fn concat(arrays: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(arrow_select::concat::concat(&arrays.iter().map(|array| array as &dyn Array).collect::<Vec<_>>())?)
}

impl Slices {
    pub fn decode(&self, store: &Store, layout: &Layout) -> Result<DecodedRows> {
        layout.split(&self.columns(store, layout.stored_schema().fields())?, self.first_row)
    }

    fn columns(&self, store: &Store, fields: &Fields) -> Result<Vec<ArrayRef>> {
        // Whole batches lie side by side, so one request fetches them all.
        let whole = self.slices.iter().filter(|slice| slice.rows == (0..slice.batch.rows));
        let file = Window::new(store, &self.object, read_ahead(whole.map(|slice| slice.batch.span())))?;
        let mut types = Vec::new();
        fields.iter().for_each(|field| dictionary_types(field.data_type(), &mut types));
        let (mut columns, mut dictionaries, mut decoded_at) = (vec![Vec::new(); fields.len()], Vec::new(), None);
        for slice in &self.slices {
            let spans: Vec<Range<u64>> = slice.dictionaries.iter().flatten().map(BatchMessage::span).collect();
            if decoded_at.as_ref() != Some(&spans) {
                let decode = |(batches, data_type): (&Vec<BatchMessage>, &&DataType)| {
                    let values =
                        batches.iter().map(|batch| Slicer::new(&file, batch, &[]).column(data_type, 0..batch.rows));
                    concat(&values.collect::<Result<Vec<_>>>()?)
                };
                dictionaries = slice.dictionaries.iter().zip(&types).map(decode).collect::<Result<_>>()?;
                decoded_at = Some(spans);
            }
            let mut slicer = Slicer::new(&file, &slice.batch, &dictionaries);
            for (field, pieces) in fields.iter().zip(&mut columns) {
                pieces.push(slicer.column(field.data_type(), slice.rows.clone())?);
            }
        }
        columns.iter().map(|pieces| concat(pieces)).collect()
    }
}
