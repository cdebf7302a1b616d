//! Each guard refuses what it should, and admits what it should.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tonic::Code;

use crate::api::call;
use crate::data::with_words;
use crate::harness::Folder;
use crate::servers::{Coordinator, Process, web};

const TOKEN: &str = "a-token-of-some-length";

/// Writes `NAME/ca.pem`, and `NAME/cert.pem` and `NAME/key.pem` signed by it. Returns the engine's flags for them.
pub fn certificates(folder: &Folder, name: &str) -> String {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, name);
    let (authority, key) =
        (CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap(), KeyPair::generate().unwrap());
    let certificate = CertificateParams::new(["unskew-engine".to_owned(), "127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, &authority)
        .unwrap();
    for (file, pem) in [("ca", authority.pem()), ("cert", certificate.pem()), ("key", key.serialize_pem())] {
        folder.write(&format!("{name}/{file}.pem"), pem);
    }
    format!("--engine-tls-ca {name}/ca.pem --engine-tls-cert {name}/cert.pem --engine-tls-key {name}/key.pem")
}

#[test]
fn a_port_beyond_loopback_needs_its_guards_or_insecure() {
    let folder = Folder::new();
    let (engine_tls, api_tls) = (certificates(&folder, "ours"), "--tls-cert ours/cert.pem --tls-key ours/key.pem");
    folder.write("tokens", TOKEN);
    folder.write("weak", "short");
    for (flags, phrase) in [
        (format!("--listen 0.0.0.0:0 --engine-listen 127.0.0.1:0 {api_tls}"), "--token-file"),
        ("--listen 0.0.0.0:0 --engine-listen 127.0.0.1:0 --token-file tokens".to_owned(), "--tls-cert"),
        ("--listen 127.0.0.1:0 --engine-listen 0.0.0.0:0".to_owned(), "--engine-tls-cert"),
        ("--token-file weak".to_owned(), "16 or more"),
    ] {
        let outcome = folder.run_binary("unskew-coordinator", &format!("--state state --allow . {flags}"));
        assert!(outcome.status == 2 && outcome.err.contains(phrase), "{flags}: {}", outcome.err);
        assert!(!folder.path("state").exists());
    }
    let open = "--listen 0.0.0.0:0 --engine-listen 0.0.0.0:0";
    drop(Coordinator::start(&folder, &format!("{open} {api_tls} --token-file tokens {engine_tls}")));
    let coordinator = Coordinator::start(&folder, &format!("{open} --insecure"));
    coordinator.worker(&folder, "--listen 0.0.0.0:0 --insecure");
}

#[test]
fn tls_and_tokens_keep_strangers_out_and_let_a_job_through() {
    let folder = with_words();
    let (ours, theirs) = (certificates(&folder, "ours"), certificates(&folder, "theirs"));
    folder.write("tokens", format!("another-token-of-length\n{TOKEN}\n"));
    folder.write("token", format!("{TOKEN}\n"));
    folder.write("wrong", "a-token-of-some-lengtH");
    let coordinator = Coordinator::start(
        &folder,
        &format!("--tls-cert ours/cert.pem --tls-key ours/key.pem --token-file tokens {ours}"),
    );
    for flags in [String::new(), theirs.replace("theirs/ca", "ours/ca")] {
        let mut stranger =
            Process::start(&folder, "unskew-worker", &format!("--coordinator {} {flags}", coordinator.engine));
        stranger.wait_for("cannot reach the coordinator");
    }
    assert!(!coordinator.process.log().contains("a worker joined"));
    let mut worker = coordinator.worker(&folder, &format!("{ours} --listen 0.0.0.0:0"));
    let port = worker.wait_for("listening").split("0.0.0.0:").nth(1).unwrap().split(' ').next().unwrap().to_owned();
    let fetch = tokio::runtime::Runtime::new().unwrap().block_on(call(
        &format!("127.0.0.1:{port}"),
        "/arrow.flight.protocol.FlightService/GetSchema",
        (),
    ));
    assert!(std::error::Error::source(&fetch.unwrap_err()).is_some(), "a worker's port answered without TLS");

    let secure = format!("--coordinator https://{} --tls-ca ours/ca.pem", coordinator.api);
    folder.refuses(&format!("jobs list {secure}"), &["bearer token", "--token-file"]);
    folder.refuses(&format!("jobs list {secure} --token-file wrong"), &["bearer token"]);
    assert_eq!(folder.run(&format!("jobs list --coordinator {} --token-file token", coordinator.api)).status, 1);
    assert_eq!(folder.run(&format!("jobs list {} --token-file token", secure.replace("ours", "theirs"))).status, 1);
    folder.ok(&format!("debias words.txt --out out --metrics none {secure} --token-file token"));
    assert!(
        folder
            .files("")
            .iter()
            .all(|(name, bytes)| name.starts_with("token") || !String::from_utf8_lossy(bytes).contains(TOKEN))
    );
}

#[cfg(unix)]
#[test]
fn a_job_touches_only_what_is_allowed() {
    let mut folder = with_words();
    ["open/words.txt", "opener/words.txt"].iter().for_each(|name| folder.write(name, folder.read("words.txt")));
    folder.ok("convert words.txt secret.arrow");
    folder.write("open/parts/part-0.arrow", folder.read("secret.arrow"));
    for (link, target) in [
        ("open/link.txt", "words.txt"),
        ("open/parts/part-1.arrow", "secret.arrow"),
        ("open/exit", "opener"),
        ("open/inner.txt", "open/words.txt"),
    ] {
        std::os::unix::fs::symlink(folder.path(target), folder.path(link)).unwrap();
    }
    folder.write("open/day/note", "");
    let words = folder.read("words.txt");
    let (site, requests) = web(move |path| match path.split_once("/to") {
        Some((_, target)) => (format!("302 Found\r\nlocation: {target}"), Vec::new()),
        None => ("200 OK".to_owned(), words.clone()),
    });
    let coordinator = Coordinator::start(&folder, &format!("--allow open --allow {site}/public --state open/state"));
    let _worker = coordinator.worker(&folder, "");
    folder.set("UNSKEW_COORDINATOR", &coordinator.api);
    for job in [
        "inspect words.txt",
        "inspect opener/words.txt",
        "inspect open/../words.txt",
        "inspect open/absent/../../words.txt",
        "inspect open/link.txt",
        "inspect open/parts",
        "inspect open/{latest}/../../words.txt",
        "inspect hf://some/model",
        "inspect open/words.txt --vocab list.txt",
        "convert open/words.txt open/exit/new.bin",
        "debias open/words.txt --out open/out --labels labels.tsv",
        "debias open/words.txt --out open/out --baseline report.json",
        "debias open/words.txt --out open/out --method hard --pairs defining.txt",
        &format!("inspect {site}/private/words.txt"),
        &format!("inspect {site}/public/../private/words.txt"),
        &format!("inspect {site}/public/..%2fprivate/words.txt"),
        &format!("inspect {site}/public/to/private/words.txt"),
    ] {
        let outcome = folder.run(job);
        assert!(outcome.status == 2 && outcome.err.contains("not under any --allow"), "{job}: {}", outcome.err);
    }
    assert!(requests.lock().unwrap().iter().all(|head| head.starts_with("GET /public/")));
    for job in ["inspect open/state/epoch/1", "convert open/words.txt open/state/jobs/x.bin"] {
        assert!(folder.run(job).err.contains("inside the coordinator's --state"), "{job}");
    }
    folder.ok("convert open/parts/../inner.txt open/new/v.bin");
    let signed = folder.ok(&format!("inspect {site}/public/to/public/words.txt?signature=hush --json")).out;
    assert!(
        signed.contains("\"rows\": \"2400\"")
            && !signed.contains("hush")
            && !coordinator.process.log().contains("hush")
    );
}

#[tokio::test]
async fn the_engines_port_takes_only_our_own_workers() {
    /// A worker's first call.
    #[derive(prost::Message)]
    struct CheckIn {
        #[prost(string, tag = "1")]
        version: String,
    }
    const CHECK_IN: &str = "/ballista.protobuf.SchedulerGrpc/UnskewCheckIn";
    let folder = Folder::new();
    let coordinator = Coordinator::start(&folder, "");
    let query = call(&coordinator.engine, "/ballista.protobuf.SchedulerGrpc/ExecuteQuery", ()).await;
    assert_eq!(query.unwrap_err().code(), Code::PermissionDenied);
    let older = call(&coordinator.engine, CHECK_IN, CheckIn { version: "0.1.0".to_owned() }).await.unwrap_err();
    let (_, own) = older.message().split_once("the worker is version 0.1.0 and the coordinator ").unwrap();
    let version = own.split(';').next().unwrap().to_owned();
    call(&coordinator.engine, CHECK_IN, CheckIn { version }).await.unwrap();

    // To a worker on another machine, a state on the coordinator's own disk is not there.
    std::fs::remove_file(folder.path("state/epoch/1")).unwrap();
    let mut worker = Process::start(&folder, "unskew-worker", &format!("--coordinator {}", coordinator.engine));
    assert_eq!(worker.exit_status(), Some(1));
    assert!([worker.log(), coordinator.process.log()].iter().all(|log| log.contains("--state")));
}
