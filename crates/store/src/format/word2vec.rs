//! word2vec binary: a header line, then each token, a space and its f32 values, with or without an LF after them.

use std::io::{BufRead, Read};
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, StringBuilder};

use super::{FileTable, Format, Options, dense, spill::Spill, text};
use crate::limits::rows_per_shard;
use crate::rows::not_finite;
use crate::{DecodedRows, Error, Layout, Number, Object, Place, Result, Store, limits};

pub fn open(store: &Store, object: &Object, options: &Options) -> Result<FileTable> {
    let encoding = crate::encoding::encoding(options.encoding.as_deref())?.unwrap_or(encoding_rs::UTF_8);
    let (mut reader, mut field) = (store.reader(object, 0..object.size), Vec::new());
    reader.read_until(b'\n', &mut field)?;
    let (claimed_rows, dim) = text::header(&field).ok_or_else(|| Error::corrupt("no header"))?;
    let dim = limits::check_dim(dim)?;
    let shard_rows = rows_per_shard(options.shard_rows, 4 * dim);
    let mut shards = Spill::new(store, Layout::of_words(dim, Number::F32));
    let (mut tokens, mut values, mut vector) = (StringBuilder::new(), Vec::new(), vec![0; 4 * dim]);
    let mut damaged = 0;
    loop {
        let place = Place::Row(shards.rows + tokens.len() as u64 + 1);
        field.clear();
        (&mut reader).take(limits::TOKEN_BYTES as u64 + 2).read_until(b' ', &mut field)?;
        let token = match field.strip_prefix(b"\n").unwrap_or(&field) {
            [token @ .., b' '] => token,
            _ if field.len() > limits::TOKEN_BYTES => return Err(limits::long_token().at(place)),
            rest if rest.trim_ascii().is_empty() => break,
            _ => return Err(Error::truncated().at(place)),
        };
        let (token, is_damaged) = encoding.decode_without_bom_handling(token);
        damaged += u64::from(is_damaged);
        reader.read_exact(&mut vector).map_err(|error| Error::from(error).at(place))?;
        values.extend(vector.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
        if let Some(bad) = values[values.len() - dim..].iter().find(|value| !value.is_finite()) {
            return Err(not_finite(bad.is_nan()).token(&token).at(place));
        }
        tokens.append_value(token);
        if tokens.len() == shard_rows {
            shards.write(std::mem::take(&mut values), vec![Arc::new(tokens.finish())])?;
        }
    }
    shards.write(values, vec![Arc::new(tokens.finish())])?;
    let warning = (damaged > 0).then(|| format!("{damaged} token(s) have invalid UTF-8, which now reads as U+FFFD"));
    let table = shards.into_table(Format::Word2vecBinary, warning.into_iter().map(Into::into).collect());
    Ok(FileTable { claimed_rows: Some(claimed_rows), ..table })
}

pub fn holds(token: &str) -> bool {
    !token.contains([' ', '\n'])
}

pub fn encode(rows: &DecodedRows, out: &mut Vec<u8>) {
    for index in 0..rows.len() {
        out.extend_from_slice(rows.name(index).as_bytes());
        out.push(b' ');
        dense::extend(out, rows.vector(index), f32::to_le_bytes);
        out.push(b'\n');
    }
}
