//! Pages of lists of floats that all have one length, read and written as blocks of memory.
//!
//! The library handles each value's repetition and definition level in turn, which takes several times as long as copying
//! the value. Here the levels are only checked, a run at a time. Anything irregular is left to the library.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageReader, PageWriter};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::file::Chunks;
use crate::Result;

const PAGE_BYTES: usize = 1 << 20;

fn take_varint(bytes: &mut &[u8]) -> Option<usize> {
    let length = bytes.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1;
    Some(bytes.split_off(..length)?.iter().rfold(0, |number, byte| number << 7 | usize::from(byte & 0x7f)))
}

/// Calls `visit` with each value and its number of repeats, in Parquet's hybrid of run lengths and bit packing.
fn each_run(
    mut bytes: &[u8],
    bits: usize,
    mut left: usize,
    mut visit: impl FnMut(u32, usize) -> Option<()>,
) -> Option<()> {
    let little_endian = |bytes: &[u8]| bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
    while left > 0 {
        let header = take_varint(&mut bytes).filter(|&header| header > 1 && bits <= 32)?;
        let count = left.min(if header % 2 == 0 { header / 2 } else { header / 2 * 8 });
        if header % 2 == 0 {
            visit(little_endian(bytes.split_off(..bits.div_ceil(8))?) as u32, count)?;
        } else {
            let packed = bytes.split_off(..(count * bits).div_ceil(8))?;
            for first in (0..count).map(|index| index * bits) {
                let around = little_endian(&packed[first / 8..(first + bits).div_ceil(8)]);
                visit((around >> (first % 8) & ((1 << bits) - 1)) as u32, 1)?;
            }
        }
        left -= count;
    }
    Some(())
}

/// A data page's repetition levels, definition levels and values.
fn sections(page: &Page) -> Option<[&[u8]; 3]> {
    let mut rest = &page.buffer()[..];
    let mut take = |length: Option<u32>| {
        let length = length.or_else(|| Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?)))?;
        rest.split_off(..length as usize)
    };
    let [repeated, defined] = match *page {
        Page::DataPage { rep_level_encoding: Encoding::RLE, def_level_encoding: Encoding::RLE, .. } => [None; 2],
        Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
            [Some(rep_levels_byte_len), Some(def_levels_byte_len)]
        }
        _ => return None,
    };
    Some([take(repeated)?, take(defined)?, rest])
}

/// Some rows of a column chunk, and where their pages lie.
pub struct Wanted<'a> {
    pub chunk: &'a ColumnChunkMetaData,
    /// Empty if there is none, or if it is the first of the pages.
    pub dictionary: Range<u64>,
    pub pages: Range<u64>,
    /// How many rows come before them in the pages. The end of a row that began earlier counts as one.
    pub skipped: usize,
    pub rows: usize,
}

/// How far the pages have been read, in values.
#[derive(Default)]
struct Position {
    at: usize,
    first_row: Option<usize>,
    next_row: Option<usize>,
}

impl Position {
    /// Level 0 starts a row, and level 1 continues it. `None` if the row is not of length `dim`.
    fn advance(&mut self, level: u32, count: usize, dim: usize) -> Option<()> {
        if level == 0 && count == 1 && self.next_row.is_none_or(|next| next == self.at) {
            self.first_row.get_or_insert(self.at);
            self.next_row = Some(self.at + dim);
        } else if level != 1 || self.at + count > self.next_row.unwrap_or(dim - 1) {
            return None;
        }
        self.at += count;
        Some(())
    }
}

impl Wanted<'_> {
    fn reader(&self, chunks: &Chunks, range: &Range<u64>) -> Result<SerializedPageReader<Chunks>> {
        let chunk = self.chunk.clone().into_builder().set_dictionary_page_offset(None);
        let chunk = chunk.set_data_page_offset(range.start as i64);
        let chunk = chunk.set_total_compressed_size((range.end - range.start) as i64).build()?;
        Ok(SerializedPageReader::new(Arc::new(chunks.clone()), &chunk, 0, None)?)
    }

    /// Appends those of a page's values that are wanted.
    fn append<T: Pod>(
        &self,
        page: &Page,
        dictionary: &[u8],
        dim: usize,
        at: &mut Position,
        out: &mut Vec<T>,
    ) -> Option<()> {
        let ([repeated, defined, values], count, first) = (sections(page)?, page.num_values() as usize, at.at);
        let present = self.chunk.column_descr().max_def_level() as u32;
        each_run(defined, present.checked_ilog2()? as usize + 1, count, |level, _| (level == present).then_some(()))?;
        each_run(repeated, 1, count, |level, count| at.advance(level, count, dim))?;
        let Some(first_row) = at.first_row else { return Some(()) };
        let start = first_row + self.skipped.checked_sub(usize::from(first_row > 0))? * dim;
        let [from, to] = [start, start + self.rows * dim].map(|place| place.saturating_sub(first).min(count));
        let size = size_of::<T>();
        match page.encoding() {
            Encoding::PLAIN if values.len() == count * size => {
                out.extend(values[from * size..to * size].chunks_exact(size).map(bytemuck::pod_read_unaligned::<T>));
                Some(())
            }
            Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY => {
                let ((&bits, indices), mut unwanted) = (values.split_first()?, from);
                each_run(indices, bits.into(), to, |index, count| {
                    let value = bytemuck::pod_read_unaligned::<T>(dictionary.chunks_exact(size).nth(index as usize)?);
                    out.extend(std::iter::repeat_n(value, count.saturating_sub(unwanted)));
                    unwanted = unwanted.saturating_sub(count);
                    Some(())
                })
            }
            _ => None,
        }
    }

    /// Appends the rows' values. False if one is null, a row is not of length `dim`, or the encoding is unusual.
    pub fn read<T: Pod>(&self, chunks: &Chunks, dim: usize, out: &mut Vec<T>) -> Result<bool> {
        let (mut pages, mut position) = (self.reader(chunks, &self.pages)?, Position::default());
        let (mut dictionary, end) = (Bytes::new(), out.len() + self.rows * dim);
        while let Some(page) = pages.get_next_page()? {
            if page.is_dictionary_page() {
                dictionary = page.buffer().clone();
                continue;
            } else if page.encoding() != Encoding::PLAIN && dictionary.is_empty() {
                let first = self.reader(chunks, &self.dictionary)?.get_next_page()?;
                dictionary = first.map(|page| page.buffer().clone()).unwrap_or_default();
            }
            if self.append(&page, &dictionary, dim, &mut position, out).is_none() {
                return Ok(false);
            }
        }
        Ok(out.len() == end)
    }
}

/// Levels as runs of one value, after their length in bytes.
fn push_levels(runs: impl Iterator<Item = (u8, usize)>, page: &mut Vec<u8>) {
    let mut levels = Vec::new();
    for (level, count) in runs.filter(|&(_, count)| count > 0) {
        let mut header = 2 * count;
        while header >= 0x80 {
            levels.push(header as u8 | 0x80);
            header >>= 7;
        }
        levels.extend([header as u8, level]);
    }
    page.extend((levels.len() as u32).to_le_bytes());
    page.extend(levels);
}

/// Appends uncompressed pages of rows of `dim` values. `present` is the definition level of a value that is not null.
pub fn write<T: Pod>(values: &[T], dim: usize, present: u8, out: &mut Vec<u8>) -> Result<()> {
    out.reserve(size_of_val(values) + values.len() / dim * 8 + PAGE_BYTES);
    let mut sink = TrackedWrite::new(out);
    for values in values.chunks((PAGE_BYTES / size_of::<T>()).div_ceil(dim) * dim) {
        let mut page = Vec::with_capacity(size_of_val(values) + values.len() / dim * 8 + 16);
        push_levels(values.chunks(dim).flat_map(|_| [(0, 1), (1, dim - 1)]), &mut page);
        push_levels([(present, values.len())].into_iter(), &mut page);
        page.extend_from_slice(bytemuck::cast_slice(values));
        let size = page.len();
        let page = Page::DataPage {
            buf: page.into(),
            num_values: values.len() as u32,
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        SerializedPageWriter::new(&mut sink).write_page(CompressedPage::new(page, size))?;
    }
    Ok(sink.into_inner().map(drop)?)
}
