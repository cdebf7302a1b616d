//! Documents to embed or to train on: a table's column, the lines of a file, or a folder of files.

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, StringBuilder};
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};

use crate::dataset::{read_scratch_batch, write_scratch_batch};
use crate::formats::detect::Content;
use crate::formats::text::{BOM, Lines, Sample};
use crate::formats::{csv, csv_sniff, json_lines, parquet};
use crate::layout::{column_text, find_column};
use crate::{Error, Location, Object, Result, Store, contain_panic, formats, source};

/// Text grows many times over as vectors or as pairs of words, so its shards are small.
const SHARD_TEXT_BYTES: usize = 2 << 20;
const SHARD_DOCUMENTS: usize = 4096;

/// Some consecutive documents, in scratch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TextShard {
    pub object: Object,
    /// The position of the texts among the columns.
    pub column: usize,
    /// The number of its first document, counted from 0.
    pub first: u64,
    pub documents: u64,
}

impl TextShard {
    /// The texts, and the table that they are a column of.
    pub fn load(&self, store: &Store) -> Result<(StringArray, RecordBatch)> {
        let batch = read_scratch_batch(store, &self.object)?;
        Ok((column_text(batch.schema().field(self.column), batch.column(self.column))?, batch))
    }
}

/// The stems of files at the top of a folder that are about its texts, and not among them.
const NOTES: [&str; 3] = ["readme", "license", "licence"];

struct Reader<'a> {
    store: &'a Store,
    column: &'a str,
    /// Whether a file may be CSV. A corpus never is, so a line of it may say anything.
    tables: bool,
    shard_documents: usize,
    shards: Vec<TextShard>,
    lines: StringBuilder,
}

/// Reads texts into shards. With `csv`, a file whose header names `column` is a table.
pub fn read(
    store: &Store,
    url: &str,
    column: &str,
    encoding: Option<&str>,
    csv: bool,
    shard_rows: Option<usize>,
) -> Result<Vec<TextShard>> {
    let shard_documents = shard_rows.unwrap_or(SHARD_DOCUMENTS);
    let mut reader =
        Reader { store, column, tables: csv, shard_documents, shards: Vec::new(), lines: StringBuilder::new() };
    let url = &source::resolve_latest(store, url)?;
    let location = Location::parse(url)?;
    let mut files = if matches!(location, Location::Web(_)) { Vec::new() } else { store.list(&location)? };
    source::check_whole(&files).map_err(|error| error.about(&location))?;
    let is_note = |name: &str| {
        NOTES.iter().any(|note| name.split('.').next().is_some_and(|stem| stem.eq_ignore_ascii_case(note)))
    };
    files.retain(|(name, _)| !source::is_hidden(name) && !is_note(name));
    if files.is_empty() {
        let object = source::fetch(store, url)?;
        reader.file(&object, encoding, false).map_err(|error| error.about(object.name()))?;
    }
    for (_, object) in &files {
        reader.file(object, encoding, true).map_err(|error| error.about(object.name()))?;
    }
    reader.flush_lines()?;
    if reader.shards.is_empty() {
        return Err(Error::input("there are no texts").about(location));
    }
    Ok(reader.shards)
}

impl Reader<'_> {
    fn file(&mut self, object: &Object, encoding: Option<&str>, is_one_document: bool) -> Result<()> {
        let store = self.store;
        if is_one_document && object.size == 0 {
            return self.push_document(b"");
        }
        let (object, content) = formats::plain(store, object, encoding)?;
        if content == Content::Parquet {
            return contain_panic(Error::corrupt, || self.parquet(&object));
        } else if content != Content::Text {
            return Err(Error::input("this is not text, CSV, JSON Lines or Parquet"));
        }
        let sample = Sample::read(store, &object)?;
        if json_lines::is_json(&sample) {
            return self.json_lines(&object);
        }
        let name = object.name().to_lowercase();
        match self.header(&sample) {
            Some((delimiter, header)) if self.tables => self.csv(&object, &sample, delimiter, &header),
            None if self.tables && (self.column != "text" || name.contains(".csv") || name.contains(".tsv")) => {
                Err(Error::input(format!("no header names a column {:?}", self.column))
                    .fix("name the texts' column with --text-column"))
            }
            _ if is_one_document => self.push_document(&store.read_all(&object)?),
            _ => {
                Lines { object: object.clone(), range: 0..object.size }.each(store, |line, _| self.push_document(line))
            }
        }
    }

    fn push_document(&mut self, text: &[u8]) -> Result<()> {
        let text = std::str::from_utf8(text.strip_prefix(BOM).unwrap_or(text)).map_err(|_| Error::not_utf8())?;
        self.lines.append_value(text.trim_end_matches(['\r', '\n']));
        if self.lines.len() >= self.shard_documents || self.lines.values_slice().len() >= SHARD_TEXT_BYTES {
            self.flush_lines()
        } else {
            Ok(())
        }
    }

    fn flush_lines(&mut self) -> Result<()> {
        let lines = Arc::new(self.lines.finish());
        self.write(vec![Field::new(self.column, DataType::Utf8, true)], vec![lines])
    }

    fn write(&mut self, fields: Vec<Field>, columns: Vec<ArrayRef>) -> Result<()> {
        let column = find_column(&fields.iter().collect::<Vec<_>>(), self.column)?;
        let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?;
        if batch.num_rows() > 0 {
            let first = self.shards.last().map_or(0, |last| last.first + last.documents);
            let object = write_scratch_batch(self.store, &batch)?;
            self.shards.push(TextShard { object, column, first, documents: batch.num_rows() as u64 });
        }
        Ok(())
    }

    fn parquet(&mut self, object: &Object) -> Result<()> {
        self.flush_lines()?;
        let reader = parquet::stream(self.store, object)?;
        let row_bytes =
            reader.metadata().row_groups().iter().map(|group| group.total_byte_size() / group.num_rows().max(1)).max();
        let rows = (SHARD_TEXT_BYTES / row_bytes.unwrap_or(1).max(1) as usize).clamp(1, self.shard_documents);
        for batch in reader.with_batch_size(rows).build()? {
            let batch = batch?;
            self.write(
                batch.schema().fields().iter().map(|field| field.as_ref().clone()).collect(),
                batch.columns().to_vec(),
            )?;
        }
        Ok(())
    }

    fn json_lines(&mut self, object: &Object) -> Result<()> {
        self.flush_lines()?;
        let (store, mut rows) = (self.store, 0);
        let mut cells = json_lines::Cells::for_all_keys(store, object)?;
        find_column(&cells.fields.iter().collect::<Vec<_>>(), self.column)?;
        json_lines::each_record(store, object, |record| {
            cells.push(&record);
            rows += 1;
            if rows % self.shard_documents == 0 || cells.bytes >= SHARD_TEXT_BYTES {
                self.write(cells.fields.clone(), cells.take()?)?;
            }
            Ok(())
        })?;
        self.write(cells.fields.clone(), cells.take()?)
    }

    /// The separator, and the record that names the texts' column.
    fn header(&self, sample: &Sample) -> Option<(u8, ::csv::ByteRecord)> {
        let names_column = |record: &::csv::ByteRecord| {
            record.iter().any(|cell| cell.trim_ascii().eq_ignore_ascii_case(self.column.as_bytes()))
        };
        let found = [b'\t', b';', b','].into_iter().filter_map(|delimiter| {
            let records = csv_sniff::reader(sample.body(), delimiter).into_byte_records().map_while(Result::ok);
            Some((delimiter, records.take(10).find(names_column)?))
        });
        found.max_by_key(|(_, header)| header.len())
    }

    fn csv(&mut self, object: &Object, sample: &Sample, delimiter: u8, header: &::csv::ByteRecord) -> Result<()> {
        self.flush_lines()?;
        let text = |cell: &[u8]| std::str::from_utf8(cell).map(str::to_owned).map_err(|_| Error::not_utf8());
        let fields =
            header.iter().map(|name| Ok(Field::new(text(name)?, DataType::Utf8, true))).collect::<Result<Vec<_>>>()?;
        let mut columns: Vec<StringBuilder> = fields.iter().map(|_| StringBuilder::new()).collect();
        let take = |columns: &mut [StringBuilder]| {
            columns.iter_mut().map(|cells| Arc::new(cells.finish()) as ArrayRef).collect()
        };
        let (start, mut is_header) = (sample.start() as u64 + header.position().map_or(0, ::csv::Position::byte), true);
        csv::each_record(self.store, object, start, delimiter, |record| {
            if std::mem::take(&mut is_header) {
                return Ok(());
            } else if record.iter().skip(fields.len()).any(|cell| !cell.is_empty()) {
                return Err(Error::input("the row has more cells than the header")
                    .fix("put text that holds the separator in quotes"));
            }
            for (column, cells) in columns.iter_mut().enumerate() {
                cells.append_value(text(record.get(column).unwrap_or_default())?);
            }
            let bytes: usize = columns.iter().map(|cells| cells.values_slice().len()).sum();
            if columns[0].len() >= self.shard_documents || bytes >= SHARD_TEXT_BYTES {
                self.write(fields.clone(), take(&mut columns))
            } else {
                Ok(())
            }
        })?;
        self.write(fields, take(&mut columns))
    }
}
