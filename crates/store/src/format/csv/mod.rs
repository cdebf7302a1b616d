//! CSV and TSV, with a column for each dimension or the vector in one bracketed cell. Every other cell is held as it
//! was written.

mod start;
mod write;

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray, builder::StringBuilder};
use arrow_schema::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};
use unskew_core::message::{argument, message};

use self::start::Start;
pub use self::start::delimiter;
pub use self::write::{encode, header};
use super::{FileTable, Format, OpenRequest, columns::Choice, lines::FirstLines, spill::Spill};
use crate::delimited::{Escape, Record, Syntax, each_record};
use crate::limits::{SHARD_BYTES, rows_per_shard};
use crate::vocabulary::Vocabulary;
use crate::{Error, Layout, Object, Result, Store, numbers, raw};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dialect {
    pub delimiter: u8,
    escape: Escape,
    header: Header,
    bom: bool,
    crlf: bool,
    decimal_comma: bool,
    /// What opens a vector's cell, stands between its values and closes it.
    list: [Vec<u8>; 3],
    /// Whether the last column is of tokens from a vocabulary, and not in the file.
    has_vocabulary: bool,
    /// Whether text that a spreadsheet would run is written without an apostrophe before it.
    pub verbatim: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Header {
    None,
    /// The columns' names.
    Names,
    /// The source's own line.
    Written(Vec<u8>),
}

impl Dialect {
    pub(crate) fn standard(delimiter: u8) -> Self {
        Self {
            delimiter,
            escape: Escape::Doubled,
            header: Header::Names,
            bom: false,
            crlf: false,
            decimal_comma: false,
            list: ["[", ", ", "]"].map(Vec::from),
            has_vocabulary: false,
            verbatim: false,
        }
    }

    fn of(start: &Start, sample: &FirstLines, syntax: Syntax, layout: &Layout) -> Self {
        let vector_cells =
            || start.rows.iter().flat_map(|row| layout.vector.iter().filter_map(|&column| row.get(column)));
        let has_comma = vector_cells().any(|cell| cell.contains(&b','));
        let [open, _, close] = vector_cells().find_map(numbers::split_brackets).unwrap_or([b"[", b"", b"]"]);
        Self {
            escape: syntax.escape,
            header: start.header.clone().map_or(Header::None, Header::Written),
            bom: sample.has_bom,
            crlf: sample.lines().first().is_some_and(|(_, line)| line.ends_with(b"\r")),
            decimal_comma: has_comma && layout.is_spread(),
            list: [open, if has_comma { b", " } else { b" " }, close].map(Vec::from),
            ..Self::standard(syntax.delimiter)
        }
    }

    fn syntax(&self) -> Syntax {
        Syntax::new(self.delimiter, self.escape)
    }
}

pub fn open(
    store: &Store,
    object: &Object,
    sample: &FirstLines,
    delimiter: u8,
    asked: OpenRequest,
) -> Result<FileTable> {
    let text = || store.reader(object, sample.start() as u64..object.size);
    let syntax = Syntax::of(text(), delimiter)?;
    // Text between spaces, as R writes it, is not for spreadsheets.
    let verbatim = asked.options.verbatim || delimiter == b' ';
    let mut start = Start::new(sample, syntax)?;
    if !verbatim {
        start.unescape_names();
    }
    let mut choice = Choice::new(&start.schema, asked, &|| Ok(Vec::new()))?;
    let vector = choice.vector_columns();
    let fields = start.schema.fields().iter().enumerate().map(|(column, field)| match vector.contains(&column) {
        true => field.as_ref().clone(),
        false => raw::cell_field(field.name(), syntax.escape, verbatim),
    });
    let first = &start.rows[0];
    let first_length = |place: &crate::ColumnRef| Ok(first.get(place.position).map_or(1, numbers::list_length));
    let layout = choice.layout(&Schema::new(fields.collect::<Vec<_>>()), first_length)?;
    if start.titles > 0 {
        choice.warnings.push(format!("skipped {} line(s) of titles above the table", start.titles).into());
    }
    let offset = first.position().map_or(0, csv::Position::byte);
    let tokens = match &asked.options.vocab {
        Some(_) if layout.has_tokens() => {
            let problem = message![argument("vocab"), " is only for a matrix without tokens, and this has them"];
            return Err(Error::input(problem).fix("leave it out"));
        }
        Some(vocab) => {
            let mut rows = 0;
            each_record(text(), syntax, offset, |_| {
                rows += 1;
                Ok(())
            })?;
            Some(Vocabulary::read(store, vocab, rows, asked.options.encoding.as_deref())?.into_tokens(rows)?)
        }
        None => None,
    };
    let dialect = Dialect { has_vocabulary: tokens.is_some(), ..Dialect::of(&start, sample, syntax, &layout) };
    let shard_rows = rows_per_shard(asked.options.shard_rows, 4 * layout.dim);
    let is_padded = vector.iter().filter_map(|&column| first.get(column)).any(|cell| cell.trim_ascii() != cell);
    let mut shards = Spill::new(store, if tokens.is_some() { with_token_column(&layout) } else { layout.clone() });
    let mut shard = Builder::new(&layout, is_padded, tokens);
    each_record(text(), syntax, offset, |record| {
        shard.push(record)?;
        if shard.values.len() == shard_rows * layout.dim || shard.text_bytes > 4 * SHARD_BYTES {
            shard.flush(&mut shards)?;
        }
        Ok(())
    })?;
    shard.flush(&mut shards)?;
    Ok(shards.into_table(Format::Csv(dialect), choice.warnings))
}

fn with_token_column(layout: &Layout) -> Layout {
    let mut fields = layout.schema.fields().to_vec();
    fields.push(Field::new("token", DataType::Utf8, true).into());
    let token = Some(fields.len() - 1);
    Layout::new(Arc::new(Schema::new(fields)), layout.vector.clone(), token, layout.dim, layout.number)
}

/// The rows of the shard being read.
struct Builder<'a> {
    layout: &'a Layout,
    values: Vec<f32>,
    others: Vec<(usize, StringBuilder)>,
    /// Those of a vocabulary that no shard has taken yet.
    tokens: Option<std::vec::IntoIter<String>>,
    text_bytes: usize,
    /// Whether the file pads its cells with spaces, which are then no part of a token.
    is_padded: bool,
}

impl<'a> Builder<'a> {
    fn new(layout: &'a Layout, is_padded: bool, tokens: Option<Vec<String>>) -> Self {
        let columns = layout.dimensions().into_iter().enumerate().filter(|(_, dimension)| dimension.is_none());
        let others = columns.map(|(column, _)| (column, StringBuilder::with_capacity(0, 0))).collect();
        Self { layout, values: Vec::new(), others, tokens: tokens.map(Vec::into_iter), text_bytes: 0, is_padded }
    }

    fn push(&mut self, record: &Record) -> Result<()> {
        let token = self.layout.token.and_then(|token| record.cells.get(self.others[token].0));
        let blame =
            |error: Error| token.into_iter().fold(error, |error, token| error.token(&String::from_utf8_lossy(token)));
        self.push_vector(record.cells).map_err(blame)?;
        for (column, cells) in &mut self.others {
            let cell = record.written(*column)?;
            self.text_bytes += size_of::<i32>() + cell.len();
            cells.append_value(if self.is_padded { cell.trim_ascii() } else { cell });
        }
        Ok(())
    }

    fn push_vector(&mut self, cells: &csv::ByteRecord) -> Result<()> {
        let width = self.layout.schema.fields().len();
        let overflows = cells.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty());
        if overflows || self.layout.vector.iter().any(|&column| column >= cells.len()) {
            let problem = format!("wrong number of values: {} cell(s), where the other rows have {width}", cells.len());
            return Err(Error::input(problem).fix("mend the row, and put text that holds the separator in quotes"));
        } else if !self.layout.is_spread() {
            return numbers::push_vector(&cells[self.layout.vector[0]], self.layout.dim, &mut self.values);
        }
        for &column in &self.layout.vector {
            self.values.push(numbers::value(&cells[column])?);
        }
        Ok(())
    }

    fn flush(&mut self, shards: &mut Spill) -> Result<()> {
        self.text_bytes = 0;
        let mut others: Vec<ArrayRef> =
            self.others.iter_mut().map(|(_, cells)| Arc::new(cells.finish()) as ArrayRef).collect();
        if let Some(tokens) = &mut self.tokens {
            let rows = self.values.len() / self.layout.dim;
            others.push(Arc::new(StringArray::from_iter_values(tokens.take(rows))));
        }
        shards.write(std::mem::take(&mut self.values), others)
    }
}
