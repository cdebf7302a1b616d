//! Tells formats apart by their first bytes, and names the files that only look like embeddings.

use unskew_core::message::{argument_with, message};

use super::text;
use crate::{Error, Place, Result, encoding::BOM};

/// Enough for a header line, the longest token and the start of its vector.
pub const HEAD_BYTES: usize = 80 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Arrow { stream: bool },
    Parquet,
    Npy,
    Safetensors,
    Word2vecBinary,
    Text,
}

pub fn content(head: &[u8], size: u64) -> Result<Content> {
    let printable = head.strip_prefix(BOM).unwrap_or(head).trim_ascii_start();
    let opens_with =
        |start: &str| printable.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start.as_bytes()));
    let has_rows = || printable.split(|&byte| byte == b'\n').take(2).all(|line| text::trailing_numbers(line) > 1);
    match head {
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0, ..] => Ok(Content::Arrow { stream: false }),
        [0xff, 0xff, 0xff, 0xff, ..] => Ok(Content::Arrow { stream: true }),
        [b'P', b'A', b'R', b'1', next, ..] if next.is_ascii_control() && *next != b'\t' => Ok(Content::Parquet),
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Ok(Content::Npy),
        [_, _, _, _, _, _, 0, 0, b'{', ..] => Ok(Content::Safetensors),
        [0x80, 2..=5, ..] => Err(crate::error::pickle()),
        [0xba, 0x16, 0x4f, 0x2f, ..] => {
            Err(Error::input("this is a fastText model, not its vectors").fix("use the .vec file that goes with it"))
        }
        [0x89, b'H', b'D', b'F', ..] | [b'G', b'G', b'U', b'F', 0..=9, 0, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err(Error::input("HDF5, GGUF and Excel files are not read")
                .fix("export the vectors as .npy, CSV or Parquet"))
        }
        _ if printable.is_empty() && size == head.len() as u64 => Err(Error::input("the file is empty")),
        _ if opens_with("version https://git-lfs") => {
            Err(Error::input("this is a Git LFS pointer, not the file itself")
                .at(Place::Line(1))
                .fix("fetch it with git lfs pull"))
        }
        _ if ["<!doctype", "<html", "<?xml"].into_iter().any(opens_with) && !has_rows() => {
            Err(Error::input("this is an HTML or XML page, not embeddings")
                .at(Place::Line(1))
                .fix("the download probably failed, so check its link"))
        }
        _ if is_word2vec_binary(head) => Ok(Content::Word2vecBinary),
        _ => Ok(Content::Text),
    }
}

/// Refuses binary numbers with no header, which would otherwise be taken for text.
pub fn refuse_bare_numbers(head: &[u8], size: u64) -> Result<()> {
    let is_control = |byte: &&u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let is_text = std::str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none());
    if head.iter().filter(is_control).count() <= head.len() / 50 || (is_text && !head.contains(&0)) {
        return Ok(());
    }
    let dim = head.first_chunk().map_or(0, |&dim| u64::from(u32::from_le_bytes(dim)));
    let is_usual = |value: f64| value == 0.0 || (1e-30..1e6).contains(&value.abs());
    Err(if (1..=crate::limits::DIMENSIONS as u64).contains(&dim) && size.is_multiple_of(4 * dim + 4) {
        let save = format!("np.save('vectors.npy', np.fromfile(PATH, 'float32').reshape(-1, {})[:, 1:])", dim + 1);
        Error::input(format!("this is an .fvecs file of {dim} dimensions, which is not read"))
            .fix(format!("convert it with {save}"))
    } else if size.is_multiple_of(8) && head.as_chunks().0.iter().all(|&value| is_usual(f64::from_le_bytes(value))) {
        Error::input("these are bare floats with no shape, as in the vectors.bin of Stanford GloVe")
            .fix("give the vectors.txt beside it, or save them with np.save")
    } else {
        Error::input("this is binary data of no format that is read, or text in UTF-16 without its mark")
            .fix(message!["save the vectors with np.save, or give ", argument_with("encoding", "utf-16le")])
    })
}

/// A word2vec header, then a record that is not a line of numbers and is not text at all.
fn is_word2vec_binary(head: &[u8]) -> bool {
    let mut lines = head.splitn(2, |&byte| byte == b'\n');
    let (Some((_, dim)), Some(body)) = (lines.next().and_then(text::header), lines.next()) else { return false };
    let first = body.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    let numbers = text::trailing_numbers(first) as u64;
    let is_control = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let is_binary =
        body.iter().any(is_control) || std::str::from_utf8(body).is_err_and(|error| error.error_len().is_some());
    // A text line of great length may be cut short in the head, in the middle of a number.
    let is_long_text = first.len() > HEAD_BYTES / 2 && !first.iter().any(is_control);
    is_binary && numbers < dim.min(4) && !is_long_text
}
