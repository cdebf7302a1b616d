//! Having a test here also makes Cargo build the binary for the whole-product tests.

use std::process::Command;

#[test]
fn it_does_not_start_without_access_rules() {
    let output = Command::new(env!("CARGO_BIN_EXE_unskew-coordinator")).args(["--state", "state"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("--allow <URL>"));
}
