//! The main promise: the same bytes on one machine or many.

use crate::data::{ALL_SETS, with_words};
use crate::servers::{Coordinator, Process};

#[test]
fn two_workers_write_the_bytes_of_one_thread() {
    let folder = with_words();
    folder.ok("convert words.txt shards/ --shard-rows 250");
    folder.write("texts.txt", "he w2 w3\nshe w4\nw5\n".repeat(40));
    let coordinator = Coordinator::start(&folder, "");
    let workers = [coordinator.worker(&folder, ""), coordinator.worker(&folder, "")];
    let methods = "--method mp,tmp,inlp,leace,splince,hard,random --rounds 2 --pairs defining.txt";
    let mut jobs = vec![
        format!("debias shards --labels labels.tsv --axis he,she {methods} {ALL_SETS} --random-control 30 --out OUT"),
        "neighbours shards --queries list.txt -k 5 --out OUT/n.parquet".to_owned(),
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
    for pass in ["rewrite", "svm step", "depth step", "top k"] {
        assert!(workers.iter().all(|worker| worker.log().contains(&format!("pass={pass:?}"))), "{pass}");
    }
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
    let mut client =
        Process::start(&folder, "unskew", &format!("debias words.txt --out there --coordinator {}", coordinator.api));
    client.wait_for("waiting for a worker");
    let Coordinator { process, api, engine } = coordinator;
    drop(process);
    let mut worker = Process::start(&folder, "unskew-worker", &format!("--coordinator {engine}"));
    worker.wait_for("cannot reach the coordinator");
    let _coordinator = Coordinator::start(&folder, &format!("--listen {api} --engine-listen {engine}"));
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
