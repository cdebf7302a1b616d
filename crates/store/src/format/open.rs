//! Opens a file of any format, told apart by its content.

use std::io::Write;

use unskew_core::message::{argument, message};

use super::detect::{self, Content};
use super::lines::FirstLines;
use super::{FileTable, Format, OpenRequest, arrow, csv, json_lines, model, npy, parquet, text, word2vec};
use crate::encoding::{BOM, decoded};
use crate::error::reading;
use crate::{Error, Object, Result, Store, container};

pub fn open(store: &Store, packed: &Object, asked: OpenRequest) -> Result<FileTable> {
    let options = asked.options;
    let open = || {
        let object = container::unpack(store, packed)?;
        if object.size == 0 {
            return Ok(FileTable::empty(Format::JsonLines));
        }
        let (object, content) = plain(store, &object, options.encoding.as_deref())?;
        let table = match content {
            Content::Arrow { stream } => arrow::open(store, &object, stream, asked)?,
            Content::Parquet => parquet::open(store, &object, asked)?,
            Content::Npy => return npy::open(store, &object, options),
            Content::Safetensors => return model::open_file(store, &object, options),
            Content::Word2vecBinary => word2vec::open(store, &object, options)?,
            Content::Text => open_text(store, &object, asked)?,
        };
        if options.vocab.is_some() && !matches!(table.format, Format::Csv(_)) {
            let problem = " is only for a matrix without tokens: .npy, safetensors, CSV or TSV";
            return Err(Error::input(message![argument("vocab"), problem]).fix("leave it out"));
        }
        Ok(table)
    };
    reading(open).map_err(|error| error.about(packed.name()))
}

/// A file out of its compression and archive and, if it is text, in UTF-8.
pub fn plain(store: &Store, object: &Object, encoding: Option<&str>) -> Result<(Object, Content)> {
    let object = container::unpack(store, object)?;
    let head = store.head(&object, detect::HEAD_BYTES)?;
    let content = detect::content(&head, object.size)?;
    let is_utf16 = encoding_rs::Encoding::for_bom(&head).is_some_and(|(found, _)| found != encoding_rs::UTF_8);
    if content != Content::Text || !(is_utf16 || encoding.is_some()) {
        return Ok((object, content));
    }
    let mut writer = store.create_scratch()?;
    // The mark goes on to a CSV output, where it tells a spreadsheet that the text is UTF-8 now.
    writer.write_all(BOM)?;
    std::io::copy(&mut decoded(store.reader(&object, 0..object.size), encoding)?, &mut writer)?;
    Ok((writer.finish()?.known_as(object.name()), content))
}

/// Whether a file is embeddings, and not a list of words.
pub fn holds_vectors(store: &Store, object: &Object, encoding: Option<&str>) -> Result<bool> {
    let (object, content) = plain(store, object, encoding).map_err(|error| error.about(object.name()))?;
    if content != Content::Text {
        return Ok(true);
    }
    let sample = FirstLines::read(store, &object)?;
    let with_numbers = sample.lines().iter().filter(|(_, line)| text::trailing_numbers(line) > 1).count();
    Ok(json_lines::is_json(&sample) || csv::delimiter(&sample).is_some() || 2 * with_numbers >= sample.lines().len())
}

fn open_text(store: &Store, object: &Object, asked: OpenRequest) -> Result<FileTable> {
    detect::refuse_bare_numbers(&store.head(object, detect::HEAD_BYTES)?, object.size)?;
    let sample = FirstLines::read(store, object)?;
    if json_lines::is_json(&sample) {
        return json_lines::open(store, object, asked);
    }
    match csv::delimiter(&sample) {
        Some(delimiter) => csv::open(store, object, &sample, delimiter, asked),
        None => text::open(store, object, &sample, asked.options),
    }
}
