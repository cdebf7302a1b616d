//! `unskew`: turns flags into a job, and runs it here or on a cluster.

mod args;
mod failure;
mod glove;
mod progress;
mod remote;
mod settings;
mod show;
mod spec;

use std::ffi::OsString;
use std::time::SystemTime;

use clap::Parser;
use tokio::runtime::Runtime;
use unskew_pipeline::{Error, Plan, Result, Store};
use unskew_telemetry::{Span, Telemetry, interruption};

use crate::args::{Cli, Command, JobCommand, Running};

/// Runs the command with these arguments, the first of which is its own name, and returns its exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    run(Cli::parse_from(arguments)).unwrap_or_else(|error| {
        show::note(&format!("error: {}", error.worded(unskew::flag)));
        if error.is_bad_input() { failure::BAD_INPUT } else { failure::FAILED }
    })
}

fn run(Cli { command, running }: Cli) -> Result<u8> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().map_err(Error::system)?;
    let _telemetry = Telemetry::start("unskew", runtime.handle());
    let span = Span::enter_under(std::env::var("TRACEPARENT").ok().as_deref(), "unskew");
    let outcome = match command {
        Command::Jobs(command) => runtime.block_on(remote::manage(command, &running)),
        Command::Job(command) => run_job(*command, &running, &runtime),
    };
    let outcome = outcome.and_then(|status| show::check_written().map(|()| status));
    span.end(outcome.as_ref().map_err(|error| error.worded(unskew::flag))).ok();
    outcome
}

fn run_job(command: JobCommand, running: &Running, runtime: &Runtime) -> Result<u8> {
    let request = spec::request(command, running)?;
    let plan = Plan::new(request.spec.clone().unwrap_or_default(), SystemTime::now())?;
    if running.print_job {
        show::json(&unskew::json::to_json(&request).map_err(Error::system)?);
        return Ok(0);
    } else if running.cluster.coordinator.as_ref().is_some_and(|url| !url.is_empty()) || running.cluster.detach {
        return runtime.block_on(remote::submit(request, running));
    }
    // The first signal lets the job take back what it wrote. A second one does not wait.
    let cancel_on_signal = |store: Store| {
        runtime.spawn(async move {
            interruption().await;
            store.cancel();
            interruption().await;
            std::process::exit(failure::FAILED.into());
        });
    };
    let bar = progress::Bar::new();
    let threads = running.threads.map(usize::from);
    let report = unskew_pipeline::run_here(&plan, threads, running.memory.0, cancel_on_signal, &|now| bar.show(now));
    drop(bar);
    show::report(&report?, running.json)
}
