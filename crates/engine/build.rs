//! Names what this build can exchange, by a hash of all the code that encodes or computes a task or a step.

use std::hash::Hasher;
use std::path::Path;

const SOURCES: [&str; 9] = [
    "../Cargo.lock",
    "../proto",
    "core/src",
    "encoder/src",
    "engine/src",
    "glove/src",
    "math/src",
    "pipeline/src",
    "store/src",
];

fn add(hash: &mut impl Hasher, path: &Path) -> std::io::Result<()> {
    if path.is_dir() {
        let mut children = path.read_dir()?.map(|child| Ok(child?.path())).collect::<std::io::Result<Vec<_>>>()?;
        children.sort();
        return children.iter().try_for_each(|child| add(hash, child));
    }
    if path.extension().is_some_and(|ending| ["rs", "proto", "lock"].iter().any(|code| ending == *code)) {
        // By line, since git may check out either line ending.
        std::fs::read_to_string(path)?.lines().for_each(|line| hash.write(line.as_bytes()));
    }
    Ok(())
}

fn main() -> std::io::Result<()> {
    let mut hash = xxhash_rust::xxh3::Xxh3::new();
    for source in SOURCES {
        println!("cargo::rerun-if-changed=../{source}");
        add(&mut hash, &Path::new("..").join(source))?;
    }
    println!("cargo::rustc-env=UNSKEW_SOURCES={:016x}", hash.finish());
    Ok(())
}
