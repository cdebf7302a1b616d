//! Jobs, each a list of named steps. A step that a journal holds is not run again.

mod carry;
mod debias;
mod embed;
mod erased;
mod files;
mod fold;
mod glove;
mod job;
mod neighbours;
mod queries;
mod read;
mod sentences;
mod texts;
mod write;

use std::time::SystemTime;

use unskew::v1::job_spec::Kind;
use unskew::v1::{Progress, Report};
use unskew_core::privacy::looks_like_word;
use unskew_store::{Error, Location, Result, Storage, Store, contain_panic};
use unskew_tasks::{Entry, Executor, Journal, Mapped, Runner, Scratch, Threads};

pub(crate) use self::files::TASKS as FILE_TASKS;
use self::job::Job;
pub(crate) use self::sentences::TASKS as SENTENCE_TASKS;
use crate::spec::{CheckedSpec, DebiasSpec, Reading};

pub(crate) const TASKS: &[Entry] = &[
    Entry::of::<read::Open>(),
    Entry::of::<Mapped<read::Scan>>(),
    Entry::of::<read::FindRepeats>(),
    Entry::of::<texts::ReadTexts>(),
    Entry::of::<Mapped<carry::Pick>>(),
    Entry::of::<embed::EmbedTexts>(),
];

/// What a job runs in.
pub struct Host<'a> {
    pub id: &'a str,
    pub executor: &'a dyn Executor,
    pub store: &'a Store,
    pub journal: Option<&'a dyn Journal>,
    pub on_progress: &'a dyn Fn(&Progress),
}

/// Runs a job to its end, and returns its report.
pub fn run(checked: &CheckedSpec, host: &Host) -> Result<Report> {
    let on_progress = |progress: &unskew_tasks::Progress| {
        (host.on_progress)(&Progress {
            step: progress.step.clone(),
            shards_done: progress.done,
            shards_total: progress.total,
            waiting_for_workers: progress.is_waiting_for_workers,
        })
    };
    let runner = Runner::new(host.executor, host.store, host.journal, checked.spec.seed, &on_progress);
    let fence = || host.journal.map_or(Ok(()), Journal::fence);
    let mut job = Job::new(host.id, checked, &runner, &fence);
    let outcome = contain_panic(Error::bug, || match &checked.kind {
        Kind::Debias(asked) => debias::run(&mut job, DebiasSpec::debias(asked)),
        Kind::Evaluate(asked) => debias::run(&mut job, DebiasSpec::evaluate(asked)),
        Kind::Apply(asked) => write::apply(&mut job, asked),
        Kind::Convert(asked) => write::convert(&mut job, asked),
        Kind::Inspect(asked) => read::inspect(&mut job, &Reading::new(asked.source.as_ref())),
        Kind::Neighbours(asked) => neighbours::run(&mut job, asked),
        Kind::Embed(asked) => embed::run(&mut job, asked),
        Kind::Fold(asked) => fold::run(&mut job, asked),
        Kind::GloveTrain(asked) => glove::train(&mut job, asked),
        Kind::GloveDebias(asked) => glove::debias(&mut job, asked),
    });
    // A cluster keeps a job's error in its records and logs.
    outcome.map_err(|error| error.keep_token_if(|token| !host.store.is_shared() || looks_like_word(token)))?;
    let report = job.report_at(SystemTime::now());
    export_figures(&report, checked.output());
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
    spec: &CheckedSpec,
    threads: Option<usize>,
    memory: u64,
    on_start: impl FnOnce(Store),
    on_progress: &dyn Fn(&Progress),
) -> Result<Report> {
    let scratch = Scratch::new()?;
    let executor = Threads::new(threads, memory / 2)?;
    let store = Storage::new(memory / 2).private(scratch.location());
    on_start(store.clone());
    let id = uuid::Uuid::now_v7().to_string();
    run(spec, &Host { id: &id, executor: &executor, store: &store, journal: None, on_progress })
}
