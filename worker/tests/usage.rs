//! Having a test here also makes Cargo build the binary for the whole-product tests.

use std::process::Command;

#[test]
fn an_open_port_needs_mutual_tls() {
    let mut worker = Command::new(env!("CARGO_BIN_EXE_unskew-worker"));
    let output = worker.args(["--coordinator", "127.0.0.1:1", "--listen", "0.0.0.0:0"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("--engine-tls-cert"));
}
