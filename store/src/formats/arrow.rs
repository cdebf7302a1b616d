//! Arrow IPC files and streams. Uncompressed batches are read where they lie, whatever their size.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_ipc::{CompressionType, Message};
use arrow_schema::{DataType, Fields};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::arrow_slice::{Batch, Slicer};
use super::columns::{Choice, first_length};
use super::container::bounded_copy;
use super::{Format, Opened, Options};
use crate::dataset::{Extent, SHARD_BYTES, rows_per_shard};
use crate::storage::{Window, Writer};
use crate::{Error, Layout, Object, Result, Rows, Store, limits};

/// Consecutive rows from one or more record batches.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Slices {
    pub object: Object,
    first_row: u64,
    slices: Vec<Slice>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Slice {
    batch: Batch,
    rows: Range<u64>,
    /// For each dictionary column, depth first, the batches that hold its values.
    dictionaries: Vec<Vec<Batch>>,
}

/// A file's messages, as they are met.
struct Index<'a> {
    store: &'a Store,
    object: &'a Object,
    dictionary_ids: Vec<i64>,
    dictionaries: Vec<Vec<Batch>>,
    batches: Vec<Slice>,
    /// Where compressed buffers are written out, and its size so far.
    unpacked: Option<(Writer, u64)>,
}

pub fn open(store: &Store, object: &Object, stream: bool, options: &Options) -> Result<Opened> {
    let mut index = Index {
        store,
        object,
        dictionary_ids: Vec::new(),
        dictionaries: Vec::new(),
        batches: Vec::new(),
        unpacked: None,
    };
    let schema = Arc::new(if stream { index.read_stream()? } else { index.read_file()? });
    let object = match index.unpacked {
        Some((writer, _)) => writer.finish()?.known_as(object.name()),
        None => object.clone(),
    };
    let Some(first) = index.batches.first() else { return Ok(Opened::empty(Format::Arrow { stream })) };
    let choice = Choice::new(&schema, options)?;
    let first_row =
        Slices { object: object.clone(), first_row: 0, slices: vec![Slice { rows: 0..1, ..first.clone() }] };
    let layout =
        choice.layout(schema.clone(), |column| first_length(&first_row.columns(store, schema.fields())?[column]))?;
    let shards = cut(&object, index.batches, options.shard_rows).into_iter().map(|slices| Extent::Arrow(slices).into());
    Ok(Opened::in_place(Format::Arrow { stream }, layout, shards.collect(), choice.warnings))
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
            shards
                .iter_mut()
                .last()
                .into_iter()
                .for_each(|shard| shard.slices.push(Slice { rows: start..start + taken, ..whole.clone() }));
            (start, first_row, room) = (start + taken, first_row + taken, room - taken);
        }
    }
    shards
}

impl Index<'_> {
    fn read_file(&mut self) -> Result<arrow_schema::Schema> {
        let end = self.object.size.checked_sub(10).ok_or_else(Error::truncated)?;
        let tail = self.store.read(self.object, end..end + 10)?;
        let [a, b, c, d, b'A', b'R', b'R', b'O', b'W', b'1'] = tail[..] else { return Err(Error::truncated()) };
        let length = limits::check_header(u32::from_le_bytes([a, b, c, d]).into(), end)?;
        let footer = self.store.read(self.object, end - length..end)?;
        let footer = arrow_ipc::root_as_footer(&footer).map_err(Error::corrupt)?;
        let schema = self.schema(footer.schema())?;
        for block in footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten() {
            let (metadata, body) = self.metadata(block.offset() as u64)?;
            self.add(&message(&metadata)?, body)?;
        }
        Ok(schema)
    }

    fn read_stream(&mut self) -> Result<arrow_schema::Schema> {
        let (metadata, mut offset) = self.metadata(0)?;
        let schema = self.schema(message(&metadata)?.header_as_schema())?;
        while offset != self.object.size {
            let (metadata, body) = self.metadata(offset)?;
            if metadata.is_empty() {
                break;
            }
            offset = self.add(&message(&metadata)?, body)?;
        }
        Ok(schema)
    }

    fn schema(&mut self, schema: Option<arrow_ipc::Schema>) -> Result<arrow_schema::Schema> {
        fn collect(field: arrow_ipc::Field, ids: &mut Vec<i64>) {
            match field.dictionary() {
                Some(dictionary) => ids.push(dictionary.id()),
                None => field.children().into_iter().flatten().for_each(|child| collect(child, ids)),
            }
        }
        let schema = schema.ok_or_else(|| Error::corrupt("no schema"))?;
        if !schema.endianness().equals_to_target_endianness() {
            return Err(Error::input("the file was written with another byte order"));
        }
        schema.fields().into_iter().flatten().for_each(|field| collect(field, &mut self.dictionary_ids));
        self.dictionaries = vec![Vec::new(); self.dictionary_ids.len()];
        Ok(arrow_ipc::convert::fb_to_schema(schema))
    }

    /// The metadata of the message at `offset`, and where its body starts.
    fn metadata(&self, offset: u64) -> Result<(Bytes, u64)> {
        let file = Window::new(self.store, self.object, offset..self.object.size.min(offset.saturating_add(4096)))?;
        let (length, start) = match file.get(offset..offset + 8)?[..] {
            [0xff, 0xff, 0xff, 0xff, a, b, c, d] => ([a, b, c, d], offset + 8),
            [a, b, c, d, ..] => ([a, b, c, d], offset + 4),
            _ => return Err(Error::truncated()),
        };
        let end = start + limits::check_header(u32::from_le_bytes(length).into(), self.object.size - start)?;
        Ok((file.get(start..end)?, end))
    }

    /// Notes a message, and returns where its body ends.
    fn add(&mut self, message: &Message, start: u64) -> Result<u64> {
        let end = start.checked_add(message.bodyLength() as u64).filter(|&end| end <= self.object.size);
        let body = start..end.ok_or_else(Error::truncated)?;
        if let Some(dictionary) = message.header_as_dictionary_batch() {
            let batch = self.batch(dictionary.data().ok_or_else(|| Error::corrupt("no dictionary"))?, &body)?;
            for (_, batches) in
                self.dictionary_ids.iter().zip(&mut self.dictionaries).filter(|(id, _)| **id == dictionary.id())
            {
                batches.truncate(if dictionary.isDelta() { usize::MAX } else { 0 });
                batches.push(batch.clone());
            }
        } else if let Some(batch) = message.header_as_record_batch().filter(|batch| batch.length() != 0) {
            let batch = self.batch(batch, &body)?;
            if batch.rows > batch.span().end - batch.span().start {
                return Err(Error::corrupt("a record batch claims more rows than it has bytes"));
            }
            self.batches.push(Slice { rows: 0..batch.rows, batch, dictionaries: self.dictionaries.clone() });
        }
        Ok(body.end)
    }

    fn batch(&mut self, batch: arrow_ipc::RecordBatch, body: &Range<u64>) -> Result<Batch> {
        let codec = batch.compression().map(|compression| compression.codec());
        if codec.is_some() && self.unpacked.is_none() {
            if !self.batches.is_empty() || self.dictionaries.iter().any(|batches| !batches.is_empty()) {
                return Err(Error::input("only some of the file's batches are compressed").fix("write it again"));
            }
            self.unpacked = Some((self.store.create_scratch()?, 0));
        }
        let mut buffers = Vec::new();
        for buffer in batch.buffers().into_iter().flatten() {
            let start = body.start.saturating_add(buffer.offset() as u64);
            let range = start..start.saturating_add(buffer.length() as u64);
            if range.end > body.end {
                return Err(Error::corrupt("a buffer lies outside its message"));
            }
            buffers.push(self.unpack(range, codec)?);
        }
        let nodes = batch.nodes().into_iter().flatten().map(|node| (node.length() as u64, node.null_count() as u64));
        let view_buffers = batch.variadicBufferCounts().into_iter().flatten().map(|count| count as u64).collect();
        Ok(Batch { rows: batch.length() as u64, nodes: nodes.collect(), buffers, view_buffers })
    }

    /// Where a buffer's plain bytes are.
    fn unpack(&mut self, range: Range<u64>, codec: Option<CompressionType>) -> Result<Range<u64>> {
        if range.is_empty() {
            return Ok(0..0);
        }
        let Some((out, size)) = &mut self.unpacked else { return Ok(range) };
        let (mut packed, mut length) = (self.store.reader(self.object, range), [0xff; 8]);
        if codec.is_some() {
            packed.read_exact(&mut length)?;
        }
        let mut plain: Box<dyn Read> = match codec {
            _ if i64::from_le_bytes(length) == -1 => Box::new(packed),
            Some(CompressionType::ZSTD) => Box::new(zstd::Decoder::with_buffer(packed)?),
            _ => Box::new(lz4_flex::frame::FrameDecoder::new(packed)),
        };
        let start = size.next_multiple_of(16);
        std::io::Write::write_all(out, &[0; 16][..(start - *size) as usize])?;
        *size = start + bounded_copy(&mut plain, out, self.object.size)?;
        Ok(start..*size)
    }
}

fn message(metadata: &[u8]) -> Result<Message<'_>> {
    arrow_ipc::root_as_message(metadata).map_err(Error::corrupt)
}

/// The types of the dictionaries' values, depth first.
fn dictionary_types<'a>(data_type: &'a DataType, found: &mut Vec<&'a DataType>) {
    match data_type {
        DataType::Dictionary(_, values) => found.push(values),
        DataType::Struct(fields) => fields.iter().for_each(|field| dictionary_types(field.data_type(), found)),
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => {
            dictionary_types(item.data_type(), found);
        }
        _ => {}
    }
}

fn concat(arrays: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(arrow_select::concat::concat(&arrays.iter().map(|array| array as &dyn Array).collect::<Vec<_>>())?)
}

impl Slices {
    pub fn decode(&self, store: &Store, layout: &Layout) -> Result<Rows> {
        layout.split(&self.columns(store, layout.schema.fields())?, self.first_row)
    }

    fn columns(&self, store: &Store, fields: &Fields) -> Result<Vec<ArrayRef>> {
        // Whole batches lie side by side, so one request fetches them all.
        let whole =
            || self.slices.iter().filter(|slice| slice.rows == (0..slice.batch.rows)).map(|slice| slice.batch.span());
        let ahead = whole().map(|span| span.start).min().unwrap_or(0)..whole().map(|span| span.end).max().unwrap_or(0);
        let file = Window::new(store, &self.object, ahead.start..ahead.end.min(ahead.start + 4 * SHARD_BYTES as u64))?;
        let mut types = Vec::new();
        fields.iter().for_each(|field| dictionary_types(field.data_type(), &mut types));
        let (mut columns, mut dictionaries, mut decoded_at) = (vec![Vec::new(); fields.len()], Vec::new(), None);
        for slice in &self.slices {
            let spans: Vec<Range<u64>> = slice.dictionaries.iter().flatten().map(Batch::span).collect();
            if decoded_at.as_ref() != Some(&spans) {
                let decode = |(batches, data_type): (&Vec<Batch>, &&DataType)| {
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
