//! The largest input that is accepted. `docs/limits.md` lists these for users.

use std::ops::Range;

use crate::{Error, Result};

pub const DIMENSIONS: usize = 65_536;
/// A line of text, or a record of a CSV file.
pub const LINE_BYTES: usize = 16 << 20;
/// A token in a file of word vectors. A table's text columns are not limited.
pub const TOKEN_BYTES: usize = 65_536;
/// The header or footer of a binary file.
pub const HEADER_BYTES: u64 = 100 << 20;
/// A file that is read whole: a vocabulary, a label file, a word list or an eraser.
pub const SIDE_FILE_BYTES: u64 = 1 << 30;
/// A table of words to swap.
pub const SWAP_TABLE_BYTES: u64 = 8 << 20;
/// The file of an evaluation set, which has to fit in a spec.
pub const EVALUATION_SET_BYTES: u64 = 16 << 20;
/// A sentence model's `tokenizer.json`. The largest in common use have about half of this.
pub const TOKENIZER_BYTES: u64 = 64 << 20;
/// Any other file of a sentence model's settings.
pub const MODEL_SETTINGS_BYTES: u64 = 8 << 20;
/// How many times its own size compressed data may grow, beyond the first [`FREE_EXPANSION_BYTES`].
pub const EXPANSION: u64 = 200;
pub const FREE_EXPANSION_BYTES: u64 = 256 << 20;

/// The size that shards aim for, decoded or as text.
pub(crate) const SHARD_BYTES: usize = 16 << 20;

/// How many rows make a shard: what the user asked for, within the memory that a shard may take.
pub(crate) fn rows_per_shard(asked: Option<usize>, row_bytes: usize) -> usize {
    let natural = (SHARD_BYTES / row_bytes.max(1)).max(1);
    asked.map_or(natural, |asked| asked.clamp(1, 16 * natural))
}

/// One range to fetch in place of several: from the start of the first to the end of the last, up to four shards.
pub(crate) fn read_ahead(ranges: impl Iterator<Item = Range<u64>>) -> Range<u64> {
    let all = ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);
    all.start..all.end.min(all.start + 4 * SHARD_BYTES as u64)
}

pub(crate) fn check_dim(dim: u64) -> Result<usize> {
    match usize::try_from(dim) {
        Ok(0) => Err(Error::input("the vectors are empty")),
        Ok(dim) if dim <= DIMENSIONS => Ok(dim),
        _ => Err(Error::input(format!("the vectors have {dim} dimensions, over the limit of {DIMENSIONS}"))),
    }
}

/// Checks a header's claim about its own size, before anything is allocated for it.
pub(crate) fn check_header(claimed: u64, available: u64) -> Result<u64> {
    if claimed > HEADER_BYTES {
        return Err(Error::input(format!("the header claims {claimed} bytes, over the limit of 100 MiB")));
    }
    if claimed > available { Err(Error::truncated()) } else { Ok(claimed) }
}

pub(crate) fn long_line() -> Error {
    Error::input("a line is longer than the limit of 16 MiB").fix("check that the file has one row on each line")
}

pub(crate) fn long_token() -> Error {
    Error::input("a token is longer than the limit of 64 KiB")
}
