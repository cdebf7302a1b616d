//! Compression and archives. They are streamed to scratch, where the file inside can be split like any other.

use std::io::{self, Read};

use crate::{Error, Object, Result, Store, error::reading, limits, names};

/// A compressed file in a compressed archive is the deepest that people make.
const MOST_LAYERS: usize = 3;

/// The file inside, or the file itself if it is not packed.
pub fn unpack(store: &Store, packed: &Object) -> Result<Object> {
    reading(|| unpack_layers(store, packed))
}

fn unpack_layers(store: &Store, packed: &Object) -> Result<Object> {
    let mut object = packed.clone();
    for _ in 0..=MOST_LAYERS {
        let head = store.head(&object, 512)?;
        let reader = || store.reader(&object, 0..object.size);
        let spill = |inner: &mut dyn Read| {
            let mut writer = store.create_scratch()?;
            bounded_copy(inner, &mut writer, packed.size)?;
            writer.finish()
        };
        let inner = match &head[..] {
            [0x1f, 0x8b, ..] => spill(&mut flate2::bufread::MultiGzDecoder::new(reader()))?,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => {
                spill(&mut zstd::Decoder::with_buffer(reader())?)?
            }
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
                let mut archive = zip::ZipArchive::new(reader())?;
                let names = archive.file_names_raw().map(|name| String::from_utf8_lossy(name).into_owned());
                let member = only_member(names.enumerate().collect())?;
                spill(&mut archive.by_index(member)?)?
            }
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..]
            | [0xfd, b'7', b'z', b'X', ..]
            | [b'7', b'z', 0xbc, 0xaf, ..] => {
                return Err(Error::input("bzip2, xz and 7z are not read").fix("unpack the file first"));
            }
            _ if head.get(257..262) == Some(b"ustar") && head.contains(&0) => {
                let mut members = Vec::new();
                for entry in tar::Archive::new(reader()).entries_with_seek()? {
                    let entry = entry?;
                    let start = entry.raw_file_position();
                    if entry.header().entry_type().is_file() {
                        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                        members.push((start..start.saturating_add(entry.size()), name));
                    }
                }
                spill(&mut store.reader(&object, only_member(members)?))?
            }
            _ => return Ok(object),
        };
        if object.location != packed.location {
            store.remove_scratch(&object)?;
        }
        object = inner.known_as(packed.name());
    }
    Err(Error::input("archives are nested too deeply").fix("unpack the file first"))
}

/// Fails once more is read than `packed_size` bytes could honestly hold.
pub fn bounded_copy(inner: &mut dyn Read, out: &mut dyn io::Write, packed_size: u64) -> Result<u64> {
    let limit = packed_size.saturating_mul(limits::EXPANSION).max(limits::FREE_EXPANSION_BYTES);
    let size = io::copy(&mut io::BufReader::with_capacity(1 << 20, inner.take(limit)), out)?;
    if size < limit {
        return Ok(size);
    }
    let problem = format!("compressed data grows past the limit of {} times its size", limits::EXPANSION);
    Err(Error::input(problem).fix("unpack it first, if it really is embeddings"))
}

/// The archive's one file of substance. Names are only compared and shown, never used as paths.
fn only_member<T>(mut members: Vec<(T, String)>) -> Result<T> {
    if members.iter().any(|(_, name)| name.ends_with("/data.pkl")) {
        return Err(crate::error::pickle());
    }
    if members.iter().any(|(_, name)| name == "[Content_Types].xml") {
        return Err(Error::input("this is an Excel workbook").fix("save it as CSV"));
    }
    let is_aside =
        |name: &str| names::file_name(name).starts_with(['.', '_']) || names::is_note(name) || name.ends_with(".md");
    members.retain(|(_, name)| !name.ends_with('/') && !name.starts_with("__MACOSX/") && !is_aside(name));
    if members.len() > 1 {
        let names = names::first(20, members.iter().map(|(_, name)| name));
        let problem = format!("there are several files in the archive: {names}");
        return Err(Error::input(problem).fix("unpack the one that you want"));
    }
    members.pop().map(|(member, _)| member).ok_or_else(|| Error::input("the archive is empty"))
}
