//! A bare matrix in a file, as `.npy` and safetensors hold one, with its tokens from a vocabulary.

use std::{ops::Range, sync::Arc};

use arrow_array::{ArrayRef, RecordBatch, StringArray, UInt8Array, cast::AsArray, types::UInt8Type};
use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use super::{Extent, FileTable, Format, Options};
use crate::limits::rows_per_shard;
use crate::number_type::values;
use crate::vocabulary::Vocabulary;
use crate::{DecodedRows, Error, Layout, Number, Object, Result, RowKind, Store, limits, scratch};

const KINDS: [RowKind; 3] = [RowKind::Word, RowKind::Piece, RowKind::Frozen];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DenseMatrix {
    pub object: Object,
    pub offset: u64,
    pub rows: u64,
    pub dim: u64,
    pub number: Number,
    pub big_endian: bool,
    pub column_major: bool,
}

/// Consecutive rows of a matrix.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Slab {
    pub matrix: DenseMatrix,
    rows: Range<u64>,
    /// The rows' tokens and kinds, in scratch.
    names: Option<Object>,
}

impl DenseMatrix {
    /// The bytes of the file that it takes.
    pub fn range(&self) -> Result<Range<u64>> {
        let bytes = self.rows.checked_mul(self.dim).and_then(|values| values.checked_mul(self.number.size() as u64));
        let end = bytes.and_then(|bytes| bytes.checked_add(self.offset)).filter(|&end| end <= self.object.size);
        Ok(self.offset..end.ok_or_else(Error::truncated)?)
    }

    pub(crate) fn open(
        self,
        store: &Store,
        format: Format,
        vocabulary: Option<Vocabulary>,
        options: &Options,
    ) -> Result<FileTable> {
        let dim = limits::check_dim(self.dim)?;
        self.range()?;
        let mut warnings = Vec::new();
        if let Some(vocabulary) = &vocabulary {
            let (tokens, rows) = (vocabulary.entries.len() as u64, self.rows);
            // A model's table may be padded past its tokenizer. Any other difference means the wrong vocabulary.
            if tokens < rows && vocabulary.allows_padding {
                let counts = format!("there are more rows than tokens ({rows} and {tokens})");
                warnings.push(format!("{counts}; the rest are padding, and stay as they are").into());
            } else if tokens != rows {
                return Err(vocabulary.wrong_size(rows));
            }
        }
        let shard_rows = rows_per_shard(options.shard_rows, 4 * dim);
        let mut shards = Vec::new();
        for start in (0..self.rows).step_by(shard_rows) {
            let rows = start..self.rows.min(start + shard_rows as u64);
            let names =
                vocabulary.as_ref().map(|vocabulary| write_names(store, vocabulary, rows.clone())).transpose()?;
            shards.push(Extent::Dense(Slab { matrix: self.clone(), rows, names }));
        }
        let layout = match vocabulary {
            Some(_) => Layout::of_words(dim, self.number),
            None => Layout::native(Vec::new(), None, dim, self.number),
        };
        let (spelling, tokenizer) =
            vocabulary.map(|vocabulary| (vocabulary.spelling, vocabulary.tokenizer)).unwrap_or_default();
        Ok(FileTable { spelling, tokenizer, ..FileTable::new(format, layout, shards, warnings) })
    }
}

fn write_names(store: &Store, vocabulary: &Vocabulary, rows: Range<u64>) -> Result<Object> {
    let entries = || rows.clone().map(|row| vocabulary.entries.get(row as usize).and_then(Option::as_ref));
    let tokens: StringArray = entries().map(|entry| entry.map(|(token, _)| token)).collect();
    let kinds =
        UInt8Array::from_iter_values(entries().map(|entry| entry.map_or(RowKind::Frozen, |&(_, kind)| kind) as u8));
    let names = RecordBatch::try_from_iter([("token", Arc::new(tokens) as ArrayRef), ("kind", Arc::new(kinds))])?;
    scratch::write_batch(store, &names)
}

impl Slab {
    pub fn decode(&self, store: &Store, layout: &Layout) -> Result<DecodedRows> {
        let (bytes, dim) = (self.little_endian_rows(store)?, layout.dim);
        let names = self.names.as_ref().map(|names| scratch::read_batch(store, names)).transpose()?;
        let others = names.iter().map(|names| names.column(0).clone()).collect();
        let mut rows = match self.matrix.number {
            Number::F64 => DecodedRows::from_exact(dim, values(&bytes, f64::from_le_bytes).into(), others),
            narrow => DecodedRows::new(dim, narrow.singles(&bytes), others),
        };
        let kinds = names.iter().flat_map(|names| names.column(1).as_primitive::<UInt8Type>().values());
        rows.kinds = names.is_some().then(|| kinds.map(|&kind| KINDS[usize::from(kind)]).collect());
        layout.with_tokens(rows)?.check_finite(self.rows.start)
    }

    fn little_endian_rows(&self, store: &Store) -> Result<Vec<u8>> {
        let DenseMatrix { object, offset, dim, .. } = &self.matrix;
        let size = self.matrix.number.size();
        let read = |values: Range<u64>| {
            store.read(object, offset + values.start * size as u64..offset + values.end * size as u64)
        };
        let mut bytes = if self.matrix.column_major {
            let mut bytes = vec![0; ((self.rows.end - self.rows.start) * dim) as usize * size];
            for column in 0..*dim {
                let start = column * self.matrix.rows;
                let slots = bytes.chunks_exact_mut(size).skip(column as usize).step_by(*dim as usize);
                let column = read(start + self.rows.start..start + self.rows.end)?;
                slots.zip(column.chunks_exact(size)).for_each(|(slot, value)| slot.copy_from_slice(value));
            }
            bytes
        } else {
            read(self.rows.start * dim..self.rows.end * dim)?.into()
        };
        if self.matrix.big_endian {
            bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        Ok(bytes)
    }
}

pub fn extend<const N: usize, T: Copy>(out: &mut Vec<u8>, values: &[T], write: impl Fn(T) -> [u8; N]) {
    let start = out.len();
    out.resize(start + N * values.len(), 0);
    out[start..].as_chunks_mut().0.iter_mut().zip(values).for_each(|(slot, &value)| *slot = write(value));
}

/// Little-endian and row-major.
pub fn encode(rows: &DecodedRows, number: Number, out: &mut Vec<u8>) {
    match (number, &rows.exact) {
        (Number::F16, _) => extend(out, &rows.values, |value| f16::from_f32(value).to_le_bytes()),
        (Number::Bf16, _) => extend(out, &rows.values, |value| bf16::from_f32(value).to_le_bytes()),
        (Number::F32, _) => extend(out, &rows.values, f32::to_le_bytes),
        (Number::F64, Some(exact)) => extend(out, exact, f64::to_le_bytes),
        (Number::F64, None) => extend(out, &rows.values, |value| f64::from(value).to_le_bytes()),
    }
}
