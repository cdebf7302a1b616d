//! A run that is stopped, or killed, or cannot print.
#![cfg(target_os = "linux")]

use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Sender, channel};

use crate::data::with_words;
use crate::harness::Folder;
use crate::servers::{eventually, web};

pub fn signal(child: &Child, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -s {name} {}", child.id())]).status().unwrap().success());
}

/// A run that has claimed `out` and waits for its source, which comes when the sender is dropped.
pub fn waiting_run(folder: &mut Folder) -> (Child, Sender<()>) {
    std::fs::create_dir(folder.path("scratch")).unwrap();
    folder.set("TMPDIR", folder.url("scratch"));
    let words = folder.read("words.txt");
    let (asked, has_asked) = channel();
    let (release, released) = channel();
    let (site, _) = web(move |_| {
        asked.send(()).ok();
        released.recv().ok();
        ("200 OK".to_owned(), words.clone())
    });
    let mut command = folder.command("unskew", &format!("debias {site}/words.txt --out out"));
    let child = command.stderr(Stdio::piped()).spawn().unwrap();
    has_asked.recv().unwrap();
    assert!(!folder.files("out").is_empty() && !folder.files("scratch").is_empty());
    (child, release)
}

#[track_caller]
fn assert_cancelled(child: Child) {
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && said.contains("cancelled") && !said.contains("corrupt"), "{said}");
}

#[test]
fn a_hangup_takes_back_all_that_a_run_wrote() {
    let mut folder = with_words();
    let (child, release) = waiting_run(&mut folder);
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    // Under nohup, a hangup is rightly ignored.
    signal(&child, if ignored.unwrap() & 1 == 0 { "HUP" } else { "TERM" });
    drop(release);
    assert_cancelled(child);
    assert!(!folder.path("out").exists() && folder.files("scratch").is_empty());
}

#[test]
fn the_next_run_removes_what_a_killed_one_left_but_not_a_live_ones() {
    let mut folder = with_words();
    let (mut child, _release) = waiting_run(&mut folder);
    let live = folder.files("scratch");
    folder.refuses("debias words.txt --out out --metrics none", &["another job is writing"]);
    assert!(folder.files("scratch") == live);
    child.kill().unwrap();
    child.wait().unwrap();
    folder.ok("debias words.txt --out out --metrics none");
    assert!(folder.files("scratch").is_empty());
    assert!(folder.files("out").keys().all(|name| !name.contains("staging") && !name.contains("incomplete")));
}

#[test]
fn an_interrupt_inside_a_row_group_is_not_corruption() {
    let mut folder = Folder::new();
    folder.write("v.txt", "word 1.5 2.5\n".repeat(200_000));
    folder.ok("convert v.txt v.parquet");
    std::fs::create_dir(folder.path("scratch")).unwrap();
    folder.set("TMPDIR", folder.url("scratch"));
    let child = folder.command("unskew", "inspect v.parquet --shard-rows 1").stderr(Stdio::piped()).spawn().unwrap();
    eventually("the row group to be split", || (folder.files("scratch").len() > 3).then_some(()));
    signal(&child, "INT");
    assert_cancelled(child);
}

#[test]
fn a_result_that_cannot_be_printed_is_a_failure() {
    let folder = with_words();
    let full = std::fs::File::create("/dev/full").unwrap();
    let output = folder.command("unskew", "inspect words.txt --json").stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("cannot write to standard output"));
}
