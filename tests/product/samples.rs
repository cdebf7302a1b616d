//! What users stored with a release must open in every later one. Nothing in `tests/samples` is ever rewritten.

use unskew::v1::{JobState, ListJobsResponse};

use crate::harness::{Folder, metric, repository};
use crate::servers::Coordinator;

fn with_samples() -> Folder {
    let folder = Folder::new();
    folder
        .files(repository().join("tests/samples/v1").to_str().unwrap())
        .iter()
        .for_each(|(name, bytes)| folder.write(name, bytes));
    folder
}

#[test]
fn a_stored_eraser_and_shard_folder_still_give_the_stored_rows() {
    let folder = with_samples();
    folder.ok("apply out/leace/eraser.safetensors shards again/");
    let (stored, again) = (folder.rows("out/leace/embeddings"), folder.rows("again"));
    assert_eq!(stored.len(), 40);
    assert!(
        stored.iter().zip(&again).all(|(a, b)| a.0 == b.0 && unskew_math::vector::squared_distance(&a.1, &b.1) < 1e-10)
    );
}

#[test]
fn a_stored_transport_still_gives_the_stored_rows() {
    let folder = Folder::new();
    for (name, bytes) in folder.files(repository().join("tests/samples/v2").to_str().unwrap()) {
        folder.write(&name, bytes);
    }
    folder.ok("apply eraser.safetensors rows.jsonl again.jsonl");
    let [stored, again] = ["erased.jsonl", "again.jsonl"].map(|name| folder.rows(name));
    assert_eq!(stored.len(), 40);
    assert!(stored.iter().zip(&again).all(|(a, b)| unskew_math::vector::squared_distance(&a.1, &b.1) < 1e-10));
}

#[test]
fn a_stored_eraser_of_hard_still_gives_the_stored_rows() {
    let folder = Folder::new();
    for (name, bytes) in folder.files(repository().join("tests/samples/v3").to_str().unwrap()) {
        folder.write(&name, bytes);
    }
    folder.ok("apply eraser.safetensors rows.jsonl again.jsonl");
    let [stored, again] = ["erased.jsonl", "again.jsonl"].map(|name| folder.rows(name));
    assert_eq!(stored.len(), 12);
    assert!(stored.iter().zip(&again).all(|(a, b)| unskew_math::vector::squared_distance(&a.1, &b.1) < 1e-10));
}

#[test]
fn a_stored_report_is_read_whole_and_its_folder_can_be_overwritten() {
    let folder = with_samples();
    let stored: unskew::v1::Report = unskew::json::from_json(&folder.text("out/report.json")).unwrap();
    let report = folder.report(
        "evaluate shards --label-column label --metrics change --baseline out/report.json#original --out out --overwrite",
    );
    assert_eq!(
        report.spaces[0].find("change/class_mean_gap").unwrap().baseline,
        stored.metric("original", "change/class_mean_gap")
    );
    assert!(stored.metric("original", "change/class_mean_gap").is_some() && !folder.path("out/leace").exists());
}

#[test]
fn a_stored_glove_model_is_corrected_with_its_own_settings() {
    let folder = with_samples();
    let report = folder.report("glove debias glove/corpus.txt --model glove/model --weat glove/weat.json --out fair");
    let stored: unskew::v1::Report = unskew::json::from_json(&folder.text("glove/report.json")).unwrap();
    for space in ["original", "sc-glove"] {
        let [now, then] = [&report, &stored].map(|report| metric(report, space, "weat/planted/effect_size"));
        assert!((now - then).abs() < 1e-6, "{space}: {now} and {then}");
    }
}

#[test]
fn stored_job_records_are_listed_with_their_reports() {
    let folder = with_samples();
    let coordinator = Coordinator::start(&folder, "--keep 1000years");
    let listing = folder.ok(&format!("jobs list --json --coordinator {}", coordinator.api)).out;
    let jobs = unskew::json::from_json::<ListJobsResponse>(&listing).unwrap().jobs;
    assert_eq!(
        jobs.iter().map(|job| (job.state(), job.request_id.as_str())).collect::<Vec<_>>(),
        [(JobState::Succeeded, "sample")]
    );
    assert_eq!(
        folder.report(&format!("jobs watch {} --coordinator {}", jobs[0].id, coordinator.api)).source.unwrap().rows,
        40
    );
}

#[test]
fn a_stored_folder_is_checked_against_its_manifest_of_either_version() {
    let folder = with_samples();
    for (name, bytes) in folder.files(repository().join("tests/samples/v2/shards").to_str().unwrap()) {
        folder.write(&format!("checksummed/{name}"), bytes);
    }
    assert_eq!(folder.rows("checksummed"), folder.rows("shards"));
    let mut part = folder.read("checksummed/part-00001.arrow");
    let middle = part.len() / 2;
    part[middle] ^= 1;
    folder.write("checksummed/part-00001.arrow", part);
    folder.refuses("inspect checksummed", &["has other contents"]);
    std::fs::remove_file(folder.path("shards/part-00001.arrow")).unwrap();
    folder.refuses("inspect shards", &["is missing"]);
}
