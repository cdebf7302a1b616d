//! Having a test here also makes Cargo build the binary for the whole-product tests.

use std::process::Command;

#[test]
fn a_missing_flag_is_bad_usage() {
    let output = Command::new(env!("CARGO_BIN_EXE_unskew")).args(["debias", "vectors.txt"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("--out <DIR>"));
}
