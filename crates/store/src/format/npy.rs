//! NumPy's `.npy`.

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::{FileTable, Format, Options, dense::DenseMatrix};
use crate::{Error, Number, Object, Result, Store, vocabulary::Vocabulary};

/// NumPy's own limit is 10,000 bytes. A float matrix needs about a hundred.
const LONGEST_HEADER: u64 = 4096;

pub fn open(store: &Store, object: &Object, options: &Options) -> Result<FileTable> {
    let head = store.head(object, LONGEST_HEADER as usize)?;
    let offset = match head.get(6..12) {
        Some(&[1, _, a, b, _, _]) => 10 + u64::from(u16::from_le_bytes([a, b])),
        Some(&[_, _, a, b, c, d]) => 12 + u64::from(u32::from_le_bytes([a, b, c, d])),
        _ => return Err(Error::truncated()),
    };
    // The header's parser backtracks, so deep nesting would take it for ever.
    let brackets = head.iter().take(offset as usize).skip(10).filter(|byte| b"([{".contains(byte)).count();
    if offset > LONGEST_HEADER || brackets > 4 {
        return Err(Error::input("the header is too long or involved to be that of a matrix of floats"));
    }
    let header = NpyHeader::from_reader(&head[..])?;
    let (number, big_endian) = match header.dtype() {
        DType::Plain(kind) if kind.type_char() == TypeChar::Float && kind.size_field() <= 8 => {
            let number = [Number::F16, Number::F32, Number::F64][kind.size_field() as usize / 4];
            (number, kind.endianness() == Endianness::Big)
        }
        other => {
            let problem = format!("the array holds {}, not floats", other.descr());
            return Err(Error::input(problem).fix("save it with astype('float32')"));
        }
    };
    let &[rows, dim] = header.shape() else {
        return Err(Error::input(format!("the array's shape is {:?}, not rows by dimensions", header.shape())));
    };
    let column_major = header.order() == Order::Fortran;
    let matrix = DenseMatrix { object: object.clone(), offset, rows, dim, number, big_endian, column_major };
    let read = |vocab| Vocabulary::read(store, vocab, rows, options.encoding.as_deref());
    matrix.open(store, Format::Npy, options.vocab.as_ref().map(read).transpose()?, options)
}

pub fn header(rows: u64, dim: usize, number: Number) -> Vec<u8> {
    let description = format!("{{'descr': '<f{}', 'fortran_order': False, 'shape': ({rows}, {dim}), }}", number.size());
    // The whole is padded to 128 bytes, which aligns the values.
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{description:117}\n").as_bytes()].concat()
}
