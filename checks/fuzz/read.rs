//! Reads bytes as a source, which must give rows or blame the file. Without cargo-fuzz, it reads the files that it is given.
#![cfg_attr(fuzzing, no_main)]

use unskew_store::formats::Options;
use unskew_store::source::locate;
use unskew_store::{ErrorKind, Location, Storage};

/// The format's name, if the bytes could be opened.
fn read(bytes: &[u8]) -> Option<&'static str> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("source");
    std::fs::write(&path, bytes).unwrap();
    let store = Storage::new(0).private(Location::Local(folder.path().join("scratch")));
    // Half of the inputs are cut into shards.
    let options = Options { shard_rows: bytes.len().is_multiple_of(2).then_some(2), ..Options::default() };
    let mut format = None;
    let outcome = locate(&store, path.to_str().unwrap()).and_then(|located| {
        let opened = located.pieces[0].open(&store, &options)?;
        format = Some(opened.format.name());
        opened.dataset.shards.iter().try_for_each(|shard| shard.load(&store, &opened.dataset.layout).map(drop))
    });
    // A panic is contained, and comes back as a fault of the system.
    if let Err(error) = outcome {
        assert_eq!(error.kind, ErrorKind::Input, "{error}");
    }
    format
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| -> libfuzzer_sys::Corpus {
    let wanted = std::env::var("FORMATS").unwrap();
    let is_wanted = |format| wanted.split(',').any(|name| name == format);
    if read(bytes).is_none_or(is_wanted) { libfuzzer_sys::Corpus::Keep } else { libfuzzer_sys::Corpus::Reject }
});

#[cfg(not(fuzzing))]
fn main() {
    for path in std::env::args().skip(1) {
        println!("{path}: {}", read(&std::fs::read(&path).unwrap()).unwrap_or("refused"));
    }
}
