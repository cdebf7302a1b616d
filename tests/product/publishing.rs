//! A finished output is never damaged, a damaged one is never read, and nobody else can read a job's scratch.

use crate::data::with_words;
use crate::harness::Folder;

const PART: &str = "mp/embeddings/part-00001.arrow";

/// `out` and `other` have parts of the same names and sizes, from different methods.
fn with_outputs() -> Folder {
    let folder = with_words();
    for (out, axis) in [("out", "he,she"), ("other", "w2,w3")] {
        folder.ok(&format!(
            "debias words.txt --out {out} --axis {axis} --metrics none --shard-rows 800 --output-format arrow/"
        ));
    }
    folder
}

#[test]
fn every_reader_refuses_a_part_of_another_run() {
    let folder = with_outputs();
    let foreign = folder.read(&format!("other/{PART}"));
    assert!(foreign.len() == folder.read(&format!("out/{PART}")).len());
    folder.write(&format!("out/{PART}"), foreign);
    for command in [
        "inspect out/mp/embeddings",
        "inspect out/mp",
        "inspect out/mp/embeddings/part-00001.arrow",
        "convert out/mp/embeddings x.txt",
        "evaluate out/mp/embeddings --out x",
        "apply out/mp/eraser.safetensors out/mp/embeddings x.txt",
        "glove train out/mp/embeddings/part-00001.arrow --out x",
    ] {
        folder.refuses(command, &["disagrees with its _unskew.json", "part-00001.arrow"]);
    }
    folder.ok("inspect out/mp/embeddings/part-00000.arrow");
    std::fs::remove_file(folder.path("out/_unskew.json")).unwrap();
    folder.ok("inspect out/mp/embeddings");
}

#[test]
fn a_missing_or_added_or_cut_part_is_refused_and_so_is_another_eraser() {
    let folder = with_outputs();
    let (name, part) = (format!("out/{PART}"), folder.read(&format!("out/{PART}")));
    std::fs::remove_file(folder.path(&name)).unwrap();
    folder.refuses("inspect out/mp/embeddings", &["part-00001.arrow\" is missing"]);
    folder.write(&name, &part[1..]);
    folder.refuses("inspect out/mp/embeddings", &["has another size"]);
    folder.write(&name, &part);
    folder.write("out/mp/embeddings/notes.md", "mine");
    folder.ok("inspect out/mp/embeddings");
    folder.write("out/mp/embeddings/part-00009.arrow", &part);
    folder.refuses("inspect out/mp/embeddings", &["part-00009.arrow\" is not listed"]);
    folder.write("out/mp/eraser.safetensors", folder.read("other/mp/eraser.safetensors"));
    folder.refuses("apply out/mp/eraser.safetensors words.txt x.txt", &["disagrees", "eraser.safetensors"]);
}

#[test]
fn a_copy_of_an_output_is_read_and_so_is_a_folder_of_outputs() {
    let folder = with_words();
    folder.ok("convert words.txt days/1/ --shard-rows 800");
    folder.files("days/1").iter().for_each(|(name, bytes)| folder.write(&format!("days/2/{name}"), bytes));
    assert_eq!(folder.report("inspect days").source.unwrap().rows, 4800);
    std::fs::remove_file(folder.path("days/2/part-00002.arrow")).unwrap();
    folder.refuses("inspect days", &["is missing"]);
    folder.write("days/2/_unskew.json", "{");
    folder.refuses("inspect days/2", &["is damaged"]);
}

#[cfg(target_os = "linux")]
mod processes {
    use std::os::unix::fs::PermissionsExt;
    use std::process::{Child, Stdio};

    use super::*;
    use crate::interruptions::signal;
    use crate::servers::{Coordinator, eventually};

    const FIRST: &str = "debias words.txt --metrics none --shard-rows 24 --output-format arrow/ --overwrite";

    /// A run that is stopped as soon as it begins to publish 100 parts. On a busy machine it may get further, or end.
    fn paused_in_its_commit(folder: &Folder) -> Child {
        let mut child = folder.command("unskew", &format!("{FIRST} --out out")).stdout(Stdio::null()).spawn().unwrap();
        let is_publishing = || {
            let mut work = std::fs::read_dir(folder.path("out/_unskew.incomplete")).into_iter().flatten().flatten();
            work.any(|entry| entry.file_name().to_string_lossy().ends_with(".commit"))
        };
        while child.try_wait().unwrap().is_none() {
            if is_publishing() {
                signal(&child, "STOP");
                break;
            }
        }
        child
    }

    #[test]
    fn a_run_that_wakes_in_its_commit_leaves_a_later_output_as_it_is() {
        let folder = with_words();
        let second =
            "debias words.txt --metrics none --method leace --shard-rows 32 --output-format arrow/ --overwrite";
        folder.ok(&format!("{second} --out out"));
        let mut first = paused_in_its_commit(&folder);
        folder.ok(&format!("{second} --out out"));
        let finished = folder.files("out");
        if first.try_wait().unwrap().is_none() {
            signal(&first, "CONT");
            first.wait().unwrap();
        }
        assert!(finished.into_iter().filter(|(name, _)| !name.contains("incomplete")).eq(folder.files("out")));
        folder.ok(&format!("{second} --out alone"));
        folder.assert_same_output("out", "alone");
    }

    #[test]
    fn a_run_that_fails_removes_nothing_after_one_that_was_killed_in_its_commit() {
        let folder = with_words();
        folder.ok(&format!("{FIRST} --out out --method leace"));
        let mut killed = paused_in_its_commit(&folder);
        killed.kill().unwrap();
        killed.wait().unwrap();
        let files = || folder.files("out").into_iter().filter(|(name, _)| !name.contains("incomplete"));
        let left: Vec<_> = files().collect();
        assert_eq!(folder.run(&format!("{FIRST} --out out --label-column mistyped")).status, 2);
        assert!(files().eq(left));
        for out in ["out", "alone"] {
            folder.ok(&format!("{FIRST} --out {out}"));
        }
        folder.assert_same_output("out", "alone");
    }

    fn mode(path: std::path::PathBuf) -> u32 {
        std::fs::metadata(path).unwrap().permissions().mode() & 0o777
    }

    fn modes_inside(folder: &Folder, name: &str) -> Vec<u32> {
        std::fs::read_dir(folder.path(name)).unwrap().map(|entry| mode(entry.unwrap().path())).collect()
    }

    #[test]
    fn only_their_owner_can_enter_scratch_and_state() {
        let mut folder = with_words();
        let coordinator = Coordinator::start(&folder, "");
        let _worker = coordinator.worker(&folder, "");
        assert_eq!(["state", "state/jobs", "state/work"].map(|name| mode(folder.path(name))), [0o700; 3]);
        let workers = modes_inside(&folder, "state-of-workers");
        assert!(!workers.is_empty() && workers.iter().all(|&mode| mode == 0o700), "{workers:?}");

        let (mut child, _release) = crate::interruptions::waiting_run(&mut folder);
        assert_eq!(eventually("scratch", || modes_inside(&folder, "scratch").pop()), 0o700);
        child.kill().unwrap();
        child.wait().unwrap();
    }

    #[test]
    fn a_state_that_was_open_to_all_is_closed_to_all_but_its_group() {
        let folder = Folder::new();
        std::fs::create_dir_all(folder.path("state/work")).unwrap();
        std::fs::set_permissions(folder.path("state/work"), PermissionsExt::from_mode(0o775)).unwrap();
        let _coordinator = Coordinator::start(&folder, "");
        assert_eq!(mode(folder.path("state/work")), 0o770);
    }
}
