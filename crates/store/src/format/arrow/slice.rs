//! Reads some rows of an Arrow record batch without the rest.
//!
//! pyarrow writes a whole table as one batch, and Arrow's own reader would hold all of it in memory.

use std::{ops::Range, slice::Iter};

use arrow_array::{ArrayRef, cast::AsArray, make_array};
use arrow_buffer::{BooleanBuffer, Buffer};
use arrow_data::{ArrayData, ByteView};
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, storage::Window};

/// The longest value that a view holds in itself.
const INLINE_BYTES: u32 = 12;

/// Where the parts of an uncompressed record batch lie in a file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BatchMessage {
    pub rows: u64,
    /// The length and null count of each array, depth first.
    pub nodes: Vec<(u64, u64)>,
    pub buffers: Vec<Range<u64>>,
    /// How many data buffers each array of views has.
    pub view_buffers: Vec<u64>,
}

impl BatchMessage {
    /// The bytes that its buffers span.
    pub fn span(&self) -> Range<u64> {
        let filled = || self.buffers.iter().filter(|buffer| !buffer.is_empty());
        filled().map(|buffer| buffer.start).min().unwrap_or(0)..filled().map(|buffer| buffer.end).max().unwrap_or(0)
    }
}

/// Walks a batch's arrays in the order that they are stored.
pub struct Slicer<'a> {
    file: &'a Window,
    nodes: Iter<'a, (u64, u64)>,
    buffers: Iter<'a, Range<u64>>,
    view_buffers: Iter<'a, u64>,
    dictionaries: Iter<'a, ArrayRef>,
}

fn inconsistent() -> Error {
    Error::corrupt("a record batch does not fit its schema")
}

fn scaled(rows: &Range<u64>, width: u64) -> Result<Range<u64>> {
    Ok(rows.start.checked_mul(width).ok_or_else(inconsistent)?..rows.end.checked_mul(width).ok_or_else(inconsistent)?)
}

impl<'a> Slicer<'a> {
    /// `dictionaries` are the values of each dictionary column, depth first.
    pub fn new(file: &'a Window, batch: &'a BatchMessage, dictionaries: &'a [ArrayRef]) -> Self {
        let (nodes, buffers, view_buffers) = (batch.nodes.iter(), batch.buffers.iter(), batch.view_buffers.iter());
        Self { file, nodes, buffers, view_buffers, dictionaries: dictionaries.iter() }
    }

    /// These rows of the next column.
    pub fn column(&mut self, data_type: &DataType, rows: Range<u64>) -> Result<ArrayRef> {
        let array = make_array(self.array(data_type, rows)?);
        // Views were cut from buffers that other rows share.
        Ok(if let Some(views) = array.as_string_view_opt() { std::sync::Arc::new(views.gc()) } else { array })
    }

    fn array(&mut self, data_type: &DataType, rows: Range<u64>) -> Result<ArrayData> {
        let &(length, nulls) = self.nodes.next().ok_or_else(inconsistent)?;
        if rows.start > rows.end || rows.end > length {
            return Err(inconsistent());
        }
        let array = ArrayData::builder(data_type.clone()).len((rows.end - rows.start) as usize).align_buffers(true);
        if data_type.is_null() {
            return Ok(array.build()?);
        }
        let validity = self.bits(if nulls > 0 { &rows } else { &(0..0) })?;
        let array = array.null_bit_buffer((nulls > 0).then_some(validity));
        let array = match data_type {
            DataType::Boolean => array.add_buffer(self.bits(&rows)?),
            DataType::Utf8 | DataType::Binary | DataType::LargeUtf8 | DataType::LargeBinary => {
                let (offsets, bytes) =
                    self.offsets(&rows, matches!(data_type, DataType::LargeUtf8 | DataType::LargeBinary))?;
                array.add_buffer(offsets).add_buffer(self.bytes(bytes)?)
            }
            DataType::Utf8View | DataType::BinaryView => array.buffers(self.views(&rows)?),
            DataType::List(item) | DataType::LargeList(item) | DataType::Map(item, _) => {
                let (offsets, items) = self.offsets(&rows, matches!(data_type, DataType::LargeList(_)))?;
                array.add_buffer(offsets).add_child_data(self.array(item.data_type(), items)?)
            }
            DataType::FixedSizeList(item, size) => {
                array.add_child_data(self.array(item.data_type(), scaled(&rows, *size as u64)?)?)
            }
            DataType::Struct(fields) => array.child_data(
                fields.iter().map(|field| self.array(field.data_type(), rows.clone())).collect::<Result<_>>()?,
            ),
            DataType::Dictionary(key, _) => {
                let keys = self.bytes(scaled(&rows, key.primitive_width().ok_or_else(inconsistent)? as u64)?)?;
                array.add_buffer(keys).add_child_data(self.dictionaries.next().ok_or_else(inconsistent)?.to_data())
            }
            DataType::FixedSizeBinary(width) => array.add_buffer(self.bytes(scaled(&rows, *width as u64)?)?),
            other => {
                let unread = || {
                    Error::input(format!("Arrow columns of type {other} are not read")).fix("drop or cast the column")
                };
                array.add_buffer(self.bytes(scaled(&rows, other.primitive_width().ok_or_else(unread)? as u64)?)?)
            }
        };
        Ok(array.build()?)
    }

    /// Part of the next buffer.
    fn bytes(&mut self, part: Range<u64>) -> Result<Buffer> {
        let buffer = self.buffers.next().ok_or_else(inconsistent)?;
        if part.start > part.end || part.end > buffer.end - buffer.start {
            return Err(inconsistent());
        }
        Ok(self.file.get(buffer.start + part.start..buffer.start + part.end)?.into())
    }

    fn bits(&mut self, rows: &Range<u64>) -> Result<Buffer> {
        let bytes = self.bytes(rows.start / 8..rows.end.div_ceil(8))?;
        let bits = BooleanBuffer::new(bytes, (rows.start % 8) as usize, (rows.end - rows.start) as usize);
        Ok(bits.iter().collect())
    }

    /// Offsets that start from 0, and the range of items that they cover.
    fn offsets(&mut self, rows: &Range<u64>, large: bool) -> Result<(Buffer, Range<u64>)> {
        // An array of no rows may have no offsets at all.
        let wanted = if rows.is_empty() { 0..0 } else { rows.start..rows.end.saturating_add(1) };
        let bytes = self.bytes(scaled(&wanted, if large { 8 } else { 4 })?)?;
        let mut offsets: Vec<u64> = match large {
            true => bytes.as_chunks().0.iter().map(|&offset| u64::from_le_bytes(offset)).collect(),
            false => bytes.as_chunks().0.iter().map(|&offset| u32::from_le_bytes(offset).into()).collect(),
        };
        offsets.resize(offsets.len().max(1), 0);
        let items = offsets[0]..offsets[offsets.len() - 1];
        let rebased = offsets.iter().map(|offset| offset.wrapping_sub(items.start));
        Ok((if large { rebased.collect() } else { rebased.map(|offset| offset as u32).collect() }, items))
    }

    /// Views, and only the stretch of each data buffer that they point into.
    fn views(&mut self, rows: &Range<u64>) -> Result<Vec<Buffer>> {
        let bytes = self.bytes(scaled(rows, 16)?)?;
        let mut views: Vec<ByteView> =
            bytes.as_chunks().0.iter().map(|&view| u128::from_le_bytes(view).into()).collect();
        let mut buffers = Vec::new();
        for index in 0..*self.view_buffers.next().ok_or_else(inconsistent)? {
            let points_here = |view: &ByteView| view.length > INLINE_BYTES && u64::from(view.buffer_index) == index;
            let used = || views.iter().filter(|view| points_here(view));
            let start = used().map(|view| view.offset).min().unwrap_or(0);
            let end = used().map(|view| u64::from(view.offset) + u64::from(view.length)).max().unwrap_or(0);
            buffers.push(self.bytes(start.into()..end)?);
            views.iter_mut().filter(|view| points_here(view)).for_each(|view| view.offset -= start);
        }
        buffers.insert(0, views.into_iter().map(u128::from).collect());
        Ok(buffers)
    }
}
