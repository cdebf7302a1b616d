//! GloVe, word2vec and fastText text: a token and its numbers on each line.
//!
//! Only LF ends a line, and only ASCII spaces and tabs separate fields: real tokens hold every other kind of blank.

use std::{io::BufRead, sync::Arc};

use arrow_array::builder::StringBuilder;
use unskew_core::message::{argument, message};

use super::lines::{FirstLines, Lines, line_at};
use super::{Extent, FileTable, Format, Options};
use crate::delimited::Escape;
use crate::encoding::BOM;
use crate::limits::SHARD_BYTES;
use crate::rows::wrong_count;
use crate::{DecodedRows, Error, Layout, Number, Object, Place, Result, Store, limits, numbers, raw};

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

pub fn fields(line: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    line.trim_ascii_end().split(is_blank).filter(|field| !field.is_empty())
}

/// The row count and the dimension, if the line is a word2vec header.
pub fn header(line: &[u8]) -> Option<(u64, u64)> {
    let mut counts = fields(line).map(|field| std::str::from_utf8(field).ok()?.parse().ok());
    let header = (counts.next()??, counts.next()??);
    counts.next().is_none().then_some(header)
}

/// How many fields at the end of a line are numbers, leaving one for the token.
pub fn trailing_numbers(line: &[u8]) -> usize {
    let token_fields = usize::from(!line.first().is_some_and(is_blank));
    let count = fields(line).rev().take_while(|field| numbers::parse(field).is_some()).count();
    count.min(fields(line).count().saturating_sub(token_fields))
}

/// The commonest count that is not zero; of equals, the first.
pub fn usual(counts: &[usize]) -> usize {
    let frequency = |count: &&usize| counts.iter().filter(|other| other == count).count();
    counts.iter().filter(|&&count| count > 0).rev().max_by_key(frequency).copied().unwrap_or(0)
}

pub fn open(store: &Store, object: &Object, sample: &FirstLines, options: &Options) -> Result<FileTable> {
    let lines = sample.lines();
    if let [(_, only)] = lines[..]
        && only.trim_ascii().contains(&b'\r')
    {
        return Err(Error::input("the lines end in CR alone").fix("save the file with LF or CRLF line endings"));
    }
    let counts: Vec<usize> = lines.iter().map(|(_, line)| trailing_numbers(line)).collect();
    let dim = usual(&counts[usize::from(counts.len() > 1 && header(lines[0].1).is_some())..]);
    if dim == 0 {
        let problem = "there are no rows, or the format is not known: no line has the numbers of a vector";
        return Err(Error::input(problem).fix(message![
            "docs/formats.md lists the formats that are read, and texts need ",
            argument("model"),
            " or `unskew embed`"
        ]));
    }
    let titles = lines.iter().take_while(|(_, line)| is_title(line, dim)).count();
    let mut warnings = Vec::new();
    if titles > 0 {
        warnings.push(format!("skipped {titles} line(s) of titles above the first vector").into());
    }
    let claim = lines.get(titles).and_then(|(_, line)| header(line)).filter(|&(_, claimed)| dim > 1 || claimed == 1);
    let rows = lines.get(titles + usize::from(claim.is_some())..).unwrap_or_default();
    let &(start, first) = rows.first().ok_or_else(|| Error::input("the file is empty below its header"))?;
    let dim = match claim {
        Some((_, claimed)) if counts.iter().skip(titles + 1).any(|&count| count as u64 == claimed) => claimed,
        Some((_, claimed)) => {
            let problem = format!("wrong number of values: the header says {claimed}, and the rows have {dim}");
            return Err(Error::input(problem).at(Place::Line(line_at(store, object, start as u64)?)));
        }
        None => dim as u64,
    };
    let dim = limits::check_dim(dim)?;
    if rows.iter().any(|(_, line)| fields(line).rev().take(dim).any(|field| field.contains(&b','))) {
        warnings.push("the values have a decimal comma, which was read as a decimal point".into());
    }
    let separator = first.trim_ascii_end().iter().copied().rfind(is_blank).unwrap_or(b' ');
    let starts = shard_starts(store, object, start as u64, options.shard_rows)?;
    let ranges = starts.iter().zip(starts.iter().skip(1).chain([&object.size]));
    let extents = ranges.map(|(&start, &end)| Extent::Text(Lines { object: object.clone(), range: start..end }));
    let format = Format::Text { header: claim.is_some(), separator };
    // R's write.table puts every word in quotes.
    let is_quoted = |(_, line): &(usize, &[u8])| {
        line.starts_with(b"\"")
            && fields(line).rev().nth(dim).is_some_and(|last| last.len() > 1 && last.ends_with(b"\""))
    };
    let layout = match rows.len() > 1 && rows.iter().all(is_quoted) {
        true => Layout::native(vec![raw::cell_field("token", Escape::Backslash, true)], Some(0), dim, Number::F32),
        false => Layout::of_words(dim, Number::F32),
    };
    let table = FileTable::new(format, layout, extents.collect(), warnings);
    Ok(FileTable { claimed_rows: claim.map(|(rows, _)| rows), ..table })
}

/// Prose, or the names of the columns. A damaged row still has mostly numbers.
fn is_title(line: &[u8], dim: usize) -> bool {
    let values: Vec<Option<f32>> = fields(line).skip(1).map(numbers::parse).collect();
    let numeric = values.iter().flatten().count();
    let counts_up = values.len() > 2 && values.iter().enumerate().all(|(index, &value)| value == Some(index as f32));
    let is_prose = numeric < values.len() && (2 * numeric < dim || !line.contains(&b'.'));
    values.is_empty() || is_prose || (counts_up && !line.contains(&b'.'))
}

/// Where each shard's first line begins.
fn shard_starts(store: &Store, object: &Object, start: u64, shard_rows: Option<usize>) -> Result<Vec<u64>> {
    let Some(shard_rows) = shard_rows else { return Ok((start..object.size).step_by(SHARD_BYTES).collect()) };
    let (mut reader, mut starts) = (store.reader(object, start..object.size), vec![start]);
    let (mut offset, mut shard_start, mut rows) = (start, start, 0);
    loop {
        offset += reader.skip_until(b'\n')? as u64;
        rows += 1;
        if offset >= object.size {
            return Ok(starts);
        }
        if rows >= shard_rows || offset - shard_start > 16 * SHARD_BYTES as u64 {
            starts.push(offset);
            (shard_start, rows) = (offset, 0);
        }
    }
}

pub fn decode(lines: &Lines, store: &Store, dim: usize) -> Result<DecodedRows> {
    let mut values = Vec::with_capacity((lines.range.end - lines.range.start) as usize / 6);
    let mut tokens = StringBuilder::new();
    lines.each(store, |line, ahead| {
        let is_last = line.len() == ahead.len();
        let line = line.trim_ascii_end();
        if line.is_empty() {
            return Ok(());
        }
        let start = values.len();
        values.resize(start + dim, 0.0);
        let token = match parse_plain(line, ahead, &mut values[start..]) {
            Some(token) => token,
            None => parse_any(line, &mut values[start..], is_last)?,
        };
        if token.len() > limits::TOKEN_BYTES {
            return Err(limits::long_token());
        }
        tokens.append_value(std::str::from_utf8(token).map_err(|_| crate::error::not_utf8())?);
        Ok(())
    })?;
    Ok(DecodedRows::new(dim, values, vec![Arc::new(tokens.finish())]))
}

/// The usual line: a token without blanks, then finite numbers with one blank before each.
#[inline]
fn parse_plain<'a>(line: &'a [u8], ahead: &[u8], values: &mut [f32]) -> Option<&'a [u8]> {
    let token_end = memchr::memchr2(b' ', b'\t', line).filter(|&end| end > 0)?;
    let (mut at, separator) = (token_end, line[token_end]);
    for value in values {
        let [before, text @ ..] = ahead.get(at..)? else { return None };
        let (number, length) = numbers::parse_start(text)?;
        if *before != separator || !number.is_finite() {
            return None;
        }
        (*value, at) = (number, at + 1 + length);
    }
    (at == line.len()).then_some(&line[..token_end])
}

/// Any line: the last fields are the vector, and the rest is the token.
#[cold]
fn parse_any<'a>(line: &'a [u8], values: &mut [f32], is_last: bool) -> Result<&'a [u8]> {
    let dim = values.len();
    let blame = |error: Error| error.token(&String::from_utf8_lossy(fields(line).next().unwrap_or_default()));
    let trim_end = |text: &'a [u8]| &text[..text.iter().rposition(|byte| !is_blank(byte)).map_or(0, |last| last + 1)];
    let has_blank_token = line.first().is_some_and(is_blank) && trailing_numbers(line) == fields(line).count();
    let found = fields(line).count().saturating_sub(usize::from(!has_blank_token));
    if found < dim {
        return Err(blame(if is_last { Error::truncated() } else { wrong_count(found, dim) }));
    }
    let mut rest = line;
    for value in values.iter_mut().rev() {
        rest = trim_end(rest);
        let (before, field) = rest.split_at(rest.iter().rposition(is_blank).map_or(0, |blank| blank + 1));
        *value = numbers::value(field).map_err(blame)?;
        rest = before;
    }
    let is_decimal = |field: &&[u8]| field.contains(&b'.') && numbers::parse(field).is_some();
    match trim_end(rest) {
        [] => Ok(&rest[..rest.len().saturating_sub(1)]),
        // "version 2.0" is a token; more decimals than that are a row that is too long.
        token if fields(token).skip(1).filter(is_decimal).count() > 1 => Err(blame(wrong_count(found, dim))),
        token => Ok(&token[token.iter().take_while(|&&byte| byte == b' ').count()..]),
    }
}

/// Whether a line that starts with this token reads back with it.
pub fn holds(token: &str) -> bool {
    let bytes = token.as_bytes();
    let is_padded = token.starts_with(' ') || bytes.last().is_some_and(is_blank);
    !token.contains('\n') && !bytes.starts_with(BOM) && (!is_padded || bytes.iter().all(is_blank))
}

pub fn encode(rows: &DecodedRows, separator: u8, out: &mut Vec<u8>) {
    out.reserve(rows.values.len() * 13);
    for index in 0..rows.len() {
        out.extend_from_slice(rows.name(index).as_bytes());
        out.push(separator);
        numbers::write_vector(out, rows, index, &[separator]);
        out.push(b'\n');
    }
}
