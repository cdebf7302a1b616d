//! `unskew-worker`: computes the passes of a coordinator's jobs.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use bytesize::ByteSize;
use clap::Parser;
use unskew_core::exec::Threads;
use unskew_engine::{EngineTls, WorkerSettings};
use unskew_pipeline::{Error, ErrorKind, Result, Storage};
use unskew_telemetry::{Telemetry, interruption};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Computes passes for an unskew coordinator. It may start before the coordinator, and SIGTERM drains it.
///
/// It must reach the coordinator's --state and --allow by the same URLs.
#[derive(Debug, Parser)]
#[command(name = "unskew-worker", version)]
struct Flags {
    /// The coordinator's --engine-listen address
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:50050")]
    coordinator: String,
    /// Where the coordinator fetches results. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// The host that the coordinator reaches --listen by [default: this worker's address]
    #[arg(long, value_name = "HOST")]
    advertise: Option<String>,
    /// Also serve gRPC health checks here, without TLS
    #[arg(long, value_name = "ADDR")]
    health_listen: Option<SocketAddr>,
    /// Shards to compute at once [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Memory for rows, such as 8GB. Half of it caches shards, and each thread needs 128MiB
    #[arg(long, value_name = "SIZE", default_value = unskew_pipeline::DEFAULT_MEMORY)]
    memory: ByteSize,
    /// Allow listening beyond loopback without mutual TLS
    #[arg(long)]
    insecure: bool,
    #[command(flatten)]
    tls: EngineTls,
}

fn run(flags: Flags) -> Result<()> {
    let Flags { coordinator, listen, advertise, health_listen, threads, memory, insecure, tls } = flags;
    let (slots, storage) = (Threads::affordable(threads.map(usize::from), memory.0 / 2), Storage::new(memory.0 / 2));
    Threads::limit_tasks_to(slots)?;
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().map_err(Error::system)?;
    let telemetry = Telemetry::start("unskew-worker", runtime.handle());
    let outcome = runtime.block_on(async {
        tokio::spawn(unskew_engine::health(health_listen)?);
        // Spawned, so that a signal is caught from the start.
        let stop = tokio::spawn(interruption());
        let settings = WorkerSettings { coordinator, listen, advertise, tls, insecure, slots, storage };
        unskew_engine::work(settings, async { stop.await.unwrap_or(()) }).await
    });
    drop(telemetry);
    runtime.shutdown_background();
    outcome
}

fn main() -> ExitCode {
    let Err(error) = run(Flags::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {}", error.worded(unskew::flag));
    ExitCode::from(if error.kind == ErrorKind::Input { 2 } else { 1 })
}
