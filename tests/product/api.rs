//! The `Jobs` service, through the Rust client.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use prost::Message;
use tonic::transport::Channel;
use tonic::{Code, Request, Status};
use unskew::v1::{Convert, Debias, Inspect, Job, JobSpec, JobState, Labels, SubmitJobRequest};
use unskew::{Client, Error};

use crate::data::with_words;
use crate::harness::{Folder, metric};
use crate::servers::{Coordinator, eventually};

fn client(coordinator: &Coordinator) -> Client {
    Client::builder(&coordinator.api).connect().unwrap()
}

fn convert(folder: &Folder, dest: &str) -> JobSpec {
    Convert::new(folder.url("words.txt").as_str(), &folder.url(dest)).into()
}

/// Calls any method with any message.
pub async fn call(address: &str, path: &'static str, message: impl Message + 'static) -> Result<(), Status> {
    let mut grpc = tonic::client::Grpc::new(Channel::from_shared(format!("http://{address}")).unwrap().connect_lazy());
    grpc.ready().await.unwrap();
    grpc.unary(Request::new(message), path.parse().unwrap(), tonic_prost::ProstCodec::default())
        .await
        .map(tonic::Response::into_inner)
}

#[tokio::test]
async fn a_job_is_submitted_followed_and_forgotten() {
    let folder = with_words();
    let coordinator = Coordinator::start(&folder, "");
    // A watcher may miss a quick step, so the job stays in one until the watcher has seen it.
    let saw_measuring = Arc::new(AtomicBool::new(false));
    let is_released = saw_measuring.clone();
    let _worker = coordinator.worker_held_in(&folder, "change", move || is_released.load(Ordering::Relaxed));
    let client = client(&coordinator);
    let spec = Debias::new(folder.url("words.txt").as_str(), &folder.url("runs/{time}"))
        .labels(Labels::file(&folder.url("labels.tsv")));
    let job = client.submit(spec.method("leace").fail_if("change/rank>0").into(), None).await.unwrap();
    let watch = |job: &Job| {
        if job.progress.iter().any(|progress| progress.step == "measure change" && progress.shards_total > 0) {
            saw_measuring.store(true, Ordering::Relaxed);
        }
    };
    let report = client.wait(&job.id, watch).await.unwrap();
    assert!(saw_measuring.load(Ordering::Relaxed));
    assert!(metric(&report, "leace", "linear_probe/fresh_accuracy") < 0.6);
    assert!(client.get(&job.id).await.unwrap().gate_tripped);
    assert_eq!(folder.run(&format!("jobs watch {} --coordinator {}", job.id, coordinator.api)).status, 3);
    client.delete(&job.id).await.unwrap();
    assert!(matches!(client.get(&job.id).await, Err(Error::NotFound(_))));
    let dated = job.create_time.unwrap().to_string()[..19].replace(':', "");
    assert!(folder.path(&format!("runs/{dated}Z/report.json")).exists());
    eventually("the scratch to go", || folder.files("state/work").is_empty().then_some(()));
}

#[tokio::test]
async fn a_request_id_holds_across_a_restart() {
    let folder = with_words();
    let coordinator = Coordinator::start(&folder, "");
    let first = client(&coordinator).submit(convert(&folder, "a.bin"), Some("nightly")).await.unwrap();
    let coordinator = coordinator.restart(&folder, "");
    let client = client(&coordinator);
    assert_eq!(client.submit(convert(&folder, "a.bin"), Some("nightly")).await.unwrap().id, first.id);
    assert!(matches!(client.submit(convert(&folder, "b.bin"), Some("nightly")).await, Err(Error::Conflict(_))));
    assert_eq!(client.list(0, "").await.unwrap().jobs.len(), 1);
}

#[tokio::test]
async fn jobs_queue_within_bounds_and_never_share_an_output() {
    let folder = with_words();
    let coordinator = Coordinator::start(&folder, "--max-running 1 --max-queued 2");
    let (client, mut ids) = (client(&coordinator), Vec::new());
    ids.push(client.submit(convert(&folder, "a/"), None).await.unwrap().id);
    assert!(matches!(client.submit(convert(&folder, "a/inner.bin"), None).await, Err(Error::Conflict(_))));
    for dest in ["b.bin", "c.bin"] {
        ids.push(client.submit(convert(&folder, dest), None).await.unwrap().id);
    }
    assert!(matches!(client.submit(convert(&folder, "d.bin"), None).await, Err(Error::QueueFull(_))));

    let first = client.list(2, "").await.unwrap();
    let second = client.list(2, &first.next_page_token).await.unwrap();
    let listed: Vec<_> = first.jobs.iter().chain(&second.jobs).map(|job| (&job.id, job.state())).collect();
    assert_eq!(listed, [(&ids[2], JobState::Queued), (&ids[1], JobState::Queued), (&ids[0], JobState::Running)]);
    assert_eq!(second.next_page_token, "");

    assert!(matches!(client.delete(&ids[0]).await, Err(Error::Conflict(_))));
    for id in [&ids[1], &ids[0]] {
        client.cancel(id).await.unwrap();
        assert!(matches!(client.wait(id, |_| {}).await, Err(Error::JobCancelled)));
    }
    let _worker = coordinator.worker(&folder, "");
    client.wait(&ids[2], |_| {}).await.unwrap();
    assert_eq!(["a", "b.bin", "c.bin"].map(|name| folder.path(name).exists()), [false, false, true]);
}

#[tokio::test]
async fn a_job_that_has_ended_expires() {
    let folder = with_words();
    let coordinator = Coordinator::start(&folder, "");
    let first = client(&coordinator);
    let job = first.submit(Inspect { source: Some(folder.url("absent").as_str().into()) }.into(), None).await.unwrap();
    assert!(matches!(first.wait(&job.id, |_| {}).await, Err(Error::JobFailed { bad_input: true, .. })));
    assert!(!folder.files("state/jobs").is_empty());

    // Only now, or the job could expire before its end was seen.
    let coordinator = coordinator.restart(&folder, "--keep 1s");
    let list = format!("jobs list --coordinator {}", coordinator.api);
    eventually("the job to expire", || (!folder.ok(&list).out.contains(&job.id)).then_some(()));
    assert!(matches!(client(&coordinator).get(&job.id).await, Err(Error::NotFound(_))));
    assert!(folder.files("state/jobs").is_empty());
}

#[tokio::test]
async fn a_bad_spec_is_refused_with_its_fields_path() {
    let folder = with_words();
    let coordinator = Coordinator::start(&folder, "");
    let (client, job) = (client(&coordinator), Debias::new(folder.url("words.txt").as_str(), &folder.url("out")));
    for (spec, path) in [
        (job.clone().method("pca"), "spec.debias.methods"),
        (Debias { out: "hf://a/b".into(), ..job.clone() }, "spec.debias.out"),
        (Debias { rounds: 5000, ..job.clone().method("inlp") }, "spec.debias.rounds"),
        (job.clone().labels(Labels::file("s3://key:secret@bucket/labels")), "spec.debias.labels.file"),
    ] {
        let Err(Error::InvalidSpec { field, message }) = client.submit(spec.into(), None).await else {
            panic!("{path}")
        };
        assert!(field.as_deref() == Some(path) && !message.contains("secret"), "{field:?}: {message}");
    }
    let huge = Debias { methods: vec!["x".repeat(17 << 20)], ..job.clone() };
    assert!(matches!(client.submit(huge.into(), None).await, Err(Error::InvalidSpec { .. })));

    /// A request from a later version, whose spec has a field 99.
    #[derive(Message)]
    struct Later {
        #[prost(bytes = "vec", tag = "1")]
        spec: Vec<u8>,
    }
    let spec = [JobSpec::from(job.clone()).encode_to_vec(), vec![0x98, 0x06, 1]].concat();
    let refusal = call(&coordinator.api, "/unskew.v1.Jobs/SubmitJob", Later { spec }).await.unwrap_err();
    assert!(refusal.code() == Code::InvalidArgument && refusal.message().starts_with("spec.99"), "{refusal}");
    call(
        &coordinator.api,
        "/unskew.v1.Jobs/SubmitJob",
        SubmitJobRequest { spec: Some(job.into()), ..Default::default() },
    )
    .await
    .unwrap();
}
