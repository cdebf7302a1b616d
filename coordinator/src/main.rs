//! `unskew-coordinator`: the `Jobs` service, its queue and its records.

mod flags;
mod queue;
mod records;
mod service;
mod status;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use tokio::runtime::Runtime;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::Router;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use unskew::v1::jobs_server::JobsServer;
use unskew_core::message::Message;
use unskew_engine::{Cluster, ClusterSettings, bind, read_secret};
use unskew_store::{Access, Error, ErrorKind, Result};
use unskew_telemetry::{Telemetry, interruption};

use crate::flags::Flags;
use crate::queue::{Limits, Queue};
use crate::records::Records;
use crate::service::{BearerTokens, Service};

// It keeps the system's allocator. mimalloc would give each of a commit's many threads megabytes of its own.
const TENDING_PERIOD: Duration = Duration::from_secs(2);
const TENDINGS_A_SWEEP: usize = 30;

fn main() -> ExitCode {
    let outcome = Runtime::new().map_err(Error::system).and_then(|runtime| {
        let telemetry = Telemetry::start("unskew-coordinator", runtime.handle());
        let outcome = serve(Flags::parse(), &runtime);
        drop(telemetry);
        // Jobs' threads end with the process. Were the runtime stopped under them, they would record a failure.
        std::mem::forget(runtime);
        outcome
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error: {}", error.worded(unskew::flag));
    ExitCode::from(if error.kind == ErrorKind::Input { 2 } else { 1 })
}

fn server(flags: &Flags) -> Result<Server> {
    let server = Server::builder().http2_keepalive_interval(Some(Duration::from_secs(60)));
    let (Some(cert), Some(key)) = (&flags.tls_cert, &flags.tls_key) else { return Ok(server) };
    let tls = ServerTlsConfig::new().identity(Identity::from_pem(read_secret(cert)?, read_secret(key)?));
    server
        .tls_config(tls)
        .map_err(|_| Error::input("--tls-cert and --tls-key are not a certificate and its key in PEM"))
}

async fn routes(mut server: Server, queue: Arc<Queue>, tokens: BearerTokens) -> Result<Router> {
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<JobsServer<Service>>().await;
    let reflection = || {
        let builder =
            tonic_reflection::server::Builder::configure().register_encoded_file_descriptor_set(unskew::DESCRIPTORS);
        builder
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let jobs = JobsServer::new(Service(queue)).max_decoding_message_size(unskew::LARGEST_SPEC_BYTES + 1024);
    Ok(server
        .add_service(health)
        .add_service(InterceptedService::new(jobs, tokens.clone()))
        .add_service(InterceptedService::new(reflection().build_v1().map_err(Error::system)?, tokens.clone()))
        .add_service(InterceptedService::new(reflection().build_v1alpha().map_err(Error::system)?, tokens)))
}

fn serve(flags: Flags, runtime: &Runtime) -> Result<()> {
    // All that can be refused comes before the state is taken over, so that a bad flag fences nobody.
    let (server, tokens) = (server(&flags)?, flags.token_file.as_deref().map(BearerTokens::read).transpose()?);
    flags.engine_tls.server()?;
    let lacking =
        (flags.tls_cert.is_none() || tokens.is_none()).then(|| "--tls-cert, --tls-key and --token-file".into());
    let (api, engine, health) = runtime.block_on(async {
        let guarded = |address, lacking: Option<Message>| bind(address, lacking.filter(|_| !flags.insecure));
        let engine = guarded(flags.engine_listen, flags.engine_tls.lacking());
        Ok::<_, Error>((guarded(flags.listen, lacking)?, engine?, unskew_engine::health(flags.health_listen)?))
    })?;

    let (records, probe) = Records::open(&flags.state)?;
    let settings = ClusterSettings { tls: flags.engine_tls, worker_timeout: flags.worker_timeout, probe };
    let cluster = runtime.block_on(Cluster::start(engine.0, settings))?;
    let limits = Limits { running: flags.max_running.get(), queued: flags.max_queued, keep: flags.keep };
    let queue = Queue::resume(records, cluster, Access::new(&flags.allow, &flags.state), limits)?;
    let tended = queue.clone();
    std::thread::spawn(move || {
        for round in (0..TENDINGS_A_SWEEP).cycle() {
            tended.tend(round == 0).unwrap_or_else(|error| tracing::warn!(%error, "cannot tend --state"));
            std::thread::sleep(TENDING_PERIOD);
        }
    });
    runtime.block_on(async {
        let routes = routes(server, queue.clone(), tokens.unwrap_or_default()).await?;
        tokio::spawn(health);
        tracing::info!(api = %api.1, engine = %engine.1, "listening");
        tokio::select! {
            outcome = routes.serve_with_incoming(api.0) => outcome.map_err(Error::system),
            () = interruption() => Ok(()),
        }
    })?;
    queue.record_graceful_stop()
}
