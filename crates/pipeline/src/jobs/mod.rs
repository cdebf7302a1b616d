//! Jobs, each a list of named steps. A step that a journal holds is not run again.

mod carry;
mod debias;
mod embed;
mod erased;
mod files;
mod fold;
mod glove;
mod job;
mod models;
mod neighbours;
mod queries;
mod read;
mod relevance;
mod sentences;
mod text_table;
mod texts;
mod tie;
mod write;

use std::rc::Rc;
use std::time::{Instant, SystemTime};

use unskew::v1::{self, Report};
use unskew_core::exec::{Activity, Driver, Executor, Journal, Progress, Threads};
use unskew_core::privacy::looks_like_word;
use unskew_store::{Error, Location, Result, Runner, Scratch, Storage, Store, contain_panic};
use unskew_telemetry::Span;

use self::job::Job;
use crate::spec::{Plan, Planned};

/// What a job runs in.
pub struct Host<'a> {
    pub id: &'a str,
    pub executor: &'a dyn Executor,
    pub store: &'a Store,
    pub journal: Option<&'a dyn Journal>,
    pub on_progress: &'a dyn Fn(&v1::Progress),
}

fn traced(activity: Activity, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
    match activity {
        Activity::Step(name) => Span::enter(&format!("step {name}")).end(work()),
        Activity::Task(name, inputs) => {
            let span = Span::enter(&format!("pass {name}")).with("unskew.shards", inputs as i64);
            let start = Instant::now();
            let outcome = work();
            unskew_telemetry::seconds("unskew.pass.duration", start.elapsed(), &[("pass", name)]);
            span.end(outcome)
        }
    }
}

/// Runs a job to its end, and returns its report.
pub fn run(plan: &Plan, host: &Host) -> Result<Report> {
    let on_progress = |progress: &Progress| {
        (host.on_progress)(&v1::Progress {
            step: progress.step.clone(),
            shards_done: progress.done as u64,
            shards_total: progress.total as u64,
            waiting_for_workers: progress.is_waiting_for_workers,
        })
    };
    let mut driver = Driver::new(host.executor, Rc::new(host.store.clone()), plan.spec.seed, on_progress);
    driver.journal = host.journal;
    driver.observer = traced;
    let runner = Runner { store: host.store, driver: driver.into() };
    let fence = || host.journal.map_or(Ok(()), Journal::fence);
    let mut job = Job::new(host.id, plan, &runner, &fence);
    let outcome = contain_panic(Error::bug, || match &plan.kind {
        Planned::Debias(asked) => debias::run(&mut job, asked),
        Planned::Apply(asked) => write::apply(&mut job, asked),
        Planned::Convert(asked) => write::convert(&mut job, asked),
        Planned::Inspect(asked) => read::inspect(&mut job, asked),
        Planned::Neighbours(asked) => neighbours::run(&mut job, asked),
        Planned::Embed(asked) => embed::run(&mut job, asked),
        Planned::Fold(asked) => fold::run(&mut job, asked),
        Planned::GloveTrain(asked) => glove::train(&mut job, asked),
        Planned::GloveDebias(asked) => glove::debias(&mut job, asked),
    });
    // A cluster keeps a job's error in its records and logs.
    outcome.map_err(|error| error.keep_token_if(|token| !host.store.is_shared() || looks_like_word(token)))?;
    let report = job.report_at(SystemTime::now());
    export_figures(&report, plan.output());
    Ok(report)
}

fn export_figures(report: &Report, output: Option<&Location>) {
    // A schedule writes each run to a new folder, so the folder above names the series.
    let series = output.and_then(Location::split).map(|(folder, _)| folder.to_string()).unwrap_or_default();
    for space in &report.spaces {
        for metric in &space.metrics {
            let labels = [("series", series.as_str()), ("space", &space.name), ("metric", &metric.name)];
            unskew_telemetry::gauge("unskew.evaluation", metric.value(), &labels);
        }
    }
}

/// Runs a job in this process. `on_start` is given the job's store, with which it can be cancelled.
pub fn run_here(
    spec: &Plan,
    threads: Option<usize>,
    memory: u64,
    on_start: impl FnOnce(Store),
    on_progress: &dyn Fn(&v1::Progress),
) -> Result<Report> {
    let scratch = Scratch::new()?;
    let executor = Threads::within(threads, memory / 2)?;
    let store = Storage::new(memory / 2).private(scratch.location());
    on_start(store.clone());
    let id = uuid::Uuid::now_v7().to_string();
    run(spec, &Host { id: &id, executor: &executor, store: &store, journal: None, on_progress })
}
