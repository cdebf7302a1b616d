//! The main promise: the same bytes on one machine or many.

use serde_json::json;

use crate::data::{ALL_SETS, shifted, table, with_words};
use crate::harness::Folder;
use crate::servers::{Coordinator, Process, Relay};

#[test]
fn two_workers_write_the_bytes_of_one_thread() {
    const SHARED_PASSES: &[&str] = &["rewrite", "svm step", "depth step", "top k"];
    let folder = with_words();
    folder.ok("convert words.txt shards/ --shard-rows 250");
    folder.write("texts.txt", "he w2 w3\nshe w4\nw5\n".repeat(40));
    let coordinator = Coordinator::start(&folder, "");
    let workers = coordinator.workers_sharing(&folder, SHARED_PASSES);
    let methods = "--method mp,tmp,inlp,leace,splince,hard,random --rounds 2 --pairs defining.txt";
    let mut jobs = vec![
        format!(
            "debias shards --labels labels.tsv --axis he,she {methods} {ALL_SETS} --random-control 30 --queries list.txt --out OUT"
        ),
        "debias shards --labels labels.tsv --unit-column token --within-task --refit --metrics change --out OUT"
            .to_owned(),
        "neighbours shards --queries list.txt -k 5 --column token --out OUT/n.parquet".to_owned(),
        "embed texts.txt --vectors shards --shard-rows 10 OUT/e.parquet".to_owned(),
        "debias words.txt --shard-rows 250 --metrics none --output-format parquet/ --out OUT".to_owned(),
    ];
    jobs.extend(
        ["txt.gz", "arrow", "arrows", "parquet", "npy", "csv"].map(|ending| format!("convert shards OUT/v.{ending}")),
    );
    for (index, job) in jobs.iter().enumerate() {
        let (here, there) = (format!("here{index}"), format!("there{index}"));
        folder.ok(&format!("{} --threads 1", job.replace("OUT", &here)));
        folder.ok(&format!("{} --coordinator {}", job.replace("OUT", &there), coordinator.api));
        folder.assert_same_output(&here, &there);
    }
    for pass in SHARED_PASSES {
        assert!(workers.iter().all(|worker| worker.log().contains(&format!("pass={pass:?}"))), "{pass}");
    }
}

/// Beyond 64 shards, a task merges a span of several before its partial travels.
#[test]
fn over_64_train_shards_give_the_same_bytes_on_threads_and_workers() {
    /// The rows of a gathered shard, at small dimensions.
    const SHARD_ROWS: usize = 1024;
    /// 67 shards, in spans of two: the last span and its shard are both short.
    const TRAIN_ROWS: usize = 66 * SHARD_ROWS + 100;
    const SPANS: usize = 34;
    const SHARED_PASSES: &[&str] = &["class sums", "moments", "svm step"];
    let folder = Folder::new();
    let rows = table(TRAIN_ROWS + 600, |row, rng| {
        let split = if row < TRAIN_ROWS { "train" } else { ["dev", "test"][row / 2 % 2] };
        (shifted(rng, 4, 0, (row % 2) as f64), json!({"label": row % 2, "split": split}))
    });
    folder.write("t.jsonl", rows);
    folder.ok("convert t.jsonl t.parquet");
    let coordinator = Coordinator::start(&folder, "");
    let workers = coordinator.workers_sharing(&folder, SHARED_PASSES);
    let job =
        "debias t.parquet --label-column label --split-column split --method mp,leace,inlp --rounds 1 --metrics change";

    let report = folder.report(&format!("{job} --out one --threads 1"));
    let train_rows: u64 = report.labels.unwrap().classes.iter().map(|class| class.train).sum();
    assert_eq!(train_rows, TRAIN_ROWS as u64);
    folder.ok(&format!("{job} --out many --threads 3"));
    folder.assert_same_output("one", "many");
    folder.ok(&format!("{job} --out far --coordinator {}", coordinator.api));
    folder.assert_same_output("one", "far");

    // Were the shards larger, or not merged, the tasks would be numbered otherwise and this test would prove nothing.
    let logs = workers.each_ref().map(Process::log);
    for pass in SHARED_PASSES {
        let has_task = |number: usize| logs.iter().any(|log| log.contains(&format!("pass={pass:?} shard={number}\n")));
        assert!(has_task(SPANS - 1) && !has_task(SPANS), "{pass}");
        assert!(logs.iter().all(|log| log.contains(&format!("pass={pass:?}"))), "a worker had no share of {pass}");
    }
}

/// Labelled rows are gathered in blocks of 262,144 at small dimensions, and classifiers are fitted on a sample.
#[test]
fn blocks_of_labelled_rows_give_the_same_bytes_however_the_source_is_cut() {
    const ROWS: usize = 300_000;
    let folder = Folder::new();
    let mut rng = unskew_math::Rng::new(0, "blocks");
    // A class and a task value first appear in the second block.
    let line = |row: usize| {
        let label = row % if row < 280_000 { 2 } else { 3 };
        format!(
            "c{label},t{},{:.2},{:.2},{:.2}\n",
            row / 140_000,
            rng.normal() + label as f64,
            rng.normal(),
            rng.normal()
        )
    };
    folder.write("t.csv", "label,task,d0,d1,d2\n".to_owned() + &(0..ROWS).map(line).collect::<String>());
    let coordinator = Coordinator::start(&folder, "");
    let _workers = [coordinator.worker(&folder, ""), coordinator.worker(&folder, "")];
    let job = "debias t.csv --label-column label --task-column task --metrics task,linear_probe";

    let report = folder.report(&format!("{job} --shard-rows 7000 --out one --threads 1"));
    folder.ok(&format!("{job} --shard-rows 7000 --out far --coordinator {}", coordinator.api));
    folder.ok(&format!("{job} --shard-rows 50000 --out recut"));

    folder.assert_same_output("one", "far");
    assert!(folder.files("one/mp") == folder.files("recut/mp"));
    assert!((39_000.0..41_000.0).contains(&report.metric("mp", "task/train_rows").unwrap()));
    let classes = report.labels.unwrap().classes;
    assert_eq!(classes.iter().map(|class| class.train + class.dev + class.test).sum::<u64>(), ROWS as u64);
    assert_eq!(classes[2].name, "c2");
}

#[test]
fn a_workers_error_reaches_the_user_whole() {
    let folder = with_words();
    folder.write("words.txt", folder.text("words.txt") + "short 1 2\n");
    let coordinator = Coordinator::start(&folder, "");
    let _worker = coordinator.worker(&folder, "");
    let job = format!("debias words.txt --out out --shard-rows 300 --coordinator {}", coordinator.api);
    folder.refuses(&job, &["words.txt, line 2401, token \"short\": wrong number of values"]);
}

#[test]
fn a_job_waits_for_a_worker_and_outlasts_its_coordinator() {
    let folder = with_words();
    let coordinator = Coordinator::start(&folder, "");
    // Relays keep the addresses, since another test could take a port while no coordinator has it.
    let (api, engine) = (Relay::to(&coordinator.api), Relay::to(&coordinator.engine));
    let mut client =
        Process::start(&folder, "unskew", &format!("debias words.txt --out there --coordinator {}", api.address));
    client.wait_for("waiting for a worker");
    api.redirect(None);
    engine.redirect(None);
    drop(coordinator);
    let mut worker = Process::start(&folder, "unskew-worker", &format!("--coordinator {}", engine.address));
    worker.wait_for("cannot reach the coordinator");
    let coordinator = Coordinator::start(&folder, "");
    api.redirect(Some(&coordinator.api));
    engine.redirect(Some(&coordinator.engine));
    assert_eq!(client.exit_status(), Some(0), "{}", client.log());
    folder.ok("debias words.txt --out here");
    folder.assert_same_output("here", "there");
    assert_eq!(worker.terminate(), Some(0));
}

#[test]
fn a_second_coordinator_fences_the_first() {
    let folder = with_words();
    let (mut first, second) = (Coordinator::start(&folder, ""), Coordinator::start(&folder, ""));
    assert_eq!(first.process.exit_status(), Some(1));
    assert!(first.process.log().contains("taken over"));
    folder.ok(&format!("jobs list --coordinator {}", second.api));
}
