//! Bytes into text.

use std::io::Read;

use crate::{Error, Result, quoted};

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// The text encoding that a user named.
pub fn encoding(label: Option<&str>) -> Result<Option<&'static encoding_rs::Encoding>> {
    let find = |label: &str| {
        let known = |label: &str| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        known(label).or_else(|| known(&label.replace('-', ""))).ok_or_else(|| {
            Error::input(format!("the encoding {} is not known", quoted(label))).fix("try windows-1252 or utf-16le")
        })
    };
    label.map(find).transpose()
}

/// Text as UTF-8, from what its byte order mark or the user says that it is.
pub fn decoded<R: Read>(bytes: R, label: Option<&str>) -> Result<impl Read + use<R>> {
    let mut builder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    Ok(builder.encoding(encoding(label)?).bom_override(true).utf8_passthru(true).strip_bom(true).build(bytes))
}
