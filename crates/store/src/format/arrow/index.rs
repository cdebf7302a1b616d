//! Finds where the batches of an Arrow file or stream lie, and unpacks compressed ones.

use std::{io::Read, ops::Range};

use arrow_ipc::{CompressionType, Message};
use arrow_schema::SchemaRef;
use bytes::Bytes;

use super::{Slice, slice::BatchMessage};
use crate::container::bounded_copy;
use crate::storage::{Window, Writer};
use crate::{Error, Object, Result, Store, limits};

/// A file's messages, as they are met.
struct Index<'a> {
    store: &'a Store,
    object: &'a Object,
    dictionary_ids: Vec<i64>,
    dictionaries: Vec<Vec<BatchMessage>>,
    batches: Vec<Slice>,
    /// Where compressed buffers are written out, and its size so far.
    unpacked: Option<(Writer, u64)>,
}

/// A file's schema and batches, and the object that holds their plain bytes.
pub fn read(store: &Store, object: &Object, stream: bool) -> Result<(SchemaRef, Vec<Slice>, Object)> {
    let mut index =
        Index { store, object, dictionary_ids: vec![], dictionaries: vec![], batches: vec![], unpacked: None };
    let schema = if stream { index.read_stream()? } else { index.read_file()? };
    let plain = match index.unpacked {
        Some((writer, _)) => writer.finish()?.known_as(object.name()),
        None => object.clone(),
    };
    Ok((schema.into(), index.batches, plain))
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
        let (schema, ids) = super::schema::read(schema)?;
        self.dictionaries = vec![Vec::new(); ids.len()];
        self.dictionary_ids = ids;
        Ok(schema)
    }

    /// The metadata of the message at `offset`, and where its body starts.
    fn metadata(&self, offset: u64) -> Result<(Bytes, u64)> {
        let file = Window::new(self.store, self.object, offset..self.object.size.min(offset.saturating_add(4096)))?;
        let (length, start) = match file.get(offset..offset.saturating_add(8))?[..] {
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
            let columns = self.dictionary_ids.iter().zip(&mut self.dictionaries);
            for (_, batches) in columns.filter(|(id, _)| **id == dictionary.id()) {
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

    fn batch(&mut self, batch: arrow_ipc::RecordBatch, body: &Range<u64>) -> Result<BatchMessage> {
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
        Ok(BatchMessage { rows: batch.length() as u64, nodes: nodes.collect(), buffers, view_buffers })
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
