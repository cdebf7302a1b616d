//! Jobs, each a list of named steps. A step that a journal holds is not run again.

mod debias;
pub mod embed;
mod glove_debias;
mod glove_train;
mod neighbours;
pub mod read;
pub mod write;

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::{Instant, SystemTime};

use bytes::Bytes;
use prost::Message;
use unskew::v1::job_spec::Kind;
use unskew::v1::{JobSpec, Progress, Provenance, Report, StepTime};
use unskew_store::output::Output;
use unskew_store::{Error, Location, Result, Storage, Store, contain_panic};
use unskew_telemetry::Span;

use crate::exec::{Executor, Runner, Threads, Wire, decode, encode};
use crate::metrics::gates::REPORT_VERSION;
use crate::{CheckedSpec, abridged};

/// Where a job's finished steps outlast its process.
pub trait Journal {
    /// What the step left, if it finished before. Otherwise it is about to be tried.
    fn recall(&self, step: &str) -> Result<Option<Bytes>>;
    fn record(&self, step: &str, outcome: &[u8]) -> Result<()>;
    /// Fails if another process has taken over the job.
    fn fence(&self) -> Result<()>;
}

/// What a job runs in.
pub struct Host<'a> {
    pub id: &'a str,
    pub executor: &'a dyn Executor,
    pub store: &'a Store,
    pub journal: Option<&'a dyn Journal>,
    pub on_progress: &'a dyn Fn(&Progress),
}

/// A job under way.
pub(crate) struct Job<'a> {
    pub runner: &'a Runner<'a>,
    pub spec: &'a JobSpec,
    pub report: Report,
    host: &'a Host<'a>,
    fence: &'a dyn Fn() -> Result<()>,
    output: Option<&'a Location>,
}

impl<'a> Job<'a> {
    /// Runs a step, unless the journal has its result and the report as it left it.
    pub fn step<T: Wire>(&mut self, name: &str, work: impl FnOnce(&Runner, &mut Report) -> Result<T>) -> Result<T> {
        if let Some(recorded) = self.host.journal.map(|journal| journal.recall(name)).transpose()?.flatten() {
            let (result, report): (T, Bytes) = decode(&recorded)?;
            self.report = Report::decode(report).map_err(Error::system)?;
            return Ok(result);
        }
        self.runner.store.proceed()?;
        self.runner.update(|progress| *progress = Progress { step: name.to_owned(), ..Progress::default() });
        let (span, start) = (Span::enter(&format!("step {name}")), Instant::now());
        let result = span.end(work(self.runner, &mut self.report))?;
        self.report
            .provenance
            .get_or_insert_default()
            .steps
            .push(StepTime { name: name.to_owned(), seconds: start.elapsed().as_secs_f64() });
        if let Some(journal) = self.host.journal {
            journal.record(name, &encode(&(&result, Bytes::from(self.report.encode_to_vec())))?)?;
        }
        Ok(result)
    }

    pub fn shard_rows(&self) -> Option<usize> {
        Some(self.spec.shard_rows as usize).filter(|&rows| rows > 0)
    }

    /// Claims the job's output, before any work is spent on it.
    pub fn claim(&mut self, is_folder: bool) -> Result<Output<'a>> {
        let (store, fence, id) = (self.runner.store, self.fence, self.host.id);
        let location = self.output.ok_or_else(|| Error::system("the job has no output"))?;
        let (overwrite, mut fresh) = (self.spec.overwrite, None);
        self.step("claim", |_, _| {
            Output::claim(store, fence, location, is_folder, id, overwrite).map(|output| fresh = Some(output))
        })?;
        // After a restart, whatever is there is this job's own.
        let mut output = fresh.map_or_else(|| Output::claim(store, fence, location, is_folder, id, true), Ok)?;
        for url in crate::each_url(&mut self.spec.clone())
            .iter()
            .filter(|url| !url.is_output && !url.field.ends_with("baseline"))
        {
            if !url.text.contains("{latest}") {
                output.protect(&url.location()?)?;
            }
        }
        Ok(output)
    }

    /// Writes the output's files, then `report.html` and `report.json`, and makes them appear.
    pub fn publish_with_report(
        &mut self,
        output: Output,
        names: Vec<String>,
        write: impl FnOnce(&Runner, &Output) -> Result<()>,
    ) -> Result<()> {
        let start = Instant::now();
        self.publish(
            output,
            [names, vec!["report.html".to_owned(), "report.json".to_owned()]].concat(),
            |runner, output, report| {
                write(runner, output)?;
                let mut report = report.clone();
                let provenance = report.provenance.get_or_insert_default();
                provenance.steps.push(StepTime { name: "write".to_owned(), seconds: start.elapsed().as_secs_f64() });
                provenance.end_time = Some(SystemTime::now().into());
                output.put("report.html", unskew_report::html(&report).map_err(Error::system)?.as_bytes())?;
                output
                    .put("report.json", (unskew::json::to_full_json(&report).map_err(Error::system)? + "\n").as_bytes())
            },
        )
    }

    /// Writes the output's files, and makes them appear.
    pub fn publish(
        &mut self,
        output: Output,
        names: Vec<String>,
        write: impl FnOnce(&Runner, &Output, &Report) -> Result<()>,
    ) -> Result<()> {
        let mut unused = Some(output);
        self.step("write", |runner, report| {
            let output = unused.take().ok_or_else(|| Error::system("the output is gone"))?;
            output.plan(names)?;
            write(runner, &output, report)?;
            output.commit()
        })?;
        // The step was done before a restart, so only the renewed claim is left to give up.
        unused.map_or(Ok(()), Output::release)
    }
}

/// Runs a job to its end, and returns its report.
pub fn run(checked: &CheckedSpec, host: &Host) -> Result<Report> {
    let spec = &checked.spec;
    let runner = Runner {
        executor: host.executor,
        store: host.store,
        seed: spec.seed,
        progress: RefCell::default(),
        on_progress: host.on_progress,
    };
    let provenance = Provenance {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        job_id: host.id.to_owned(),
        spec: Some(abridged(spec)),
        ..Provenance::default()
    };
    let report = Report { format_version: REPORT_VERSION, provenance: Some(provenance), ..Report::default() };
    let fence = || host.journal.map_or(Ok(()), Journal::fence);
    let mut job = Job { runner: &runner, spec, report, host, fence: &fence, output: checked.output() };
    contain_panic(Error::bug, || match &checked.kind {
        Kind::Debias(asked) => debias::debias(&mut job, asked),
        Kind::Evaluate(asked) => debias::evaluate(&mut job, asked),
        Kind::Apply(asked) => write::apply(&mut job, asked),
        Kind::Convert(asked) => write::convert(&mut job, asked),
        Kind::Inspect(asked) => read::source(&mut job, asked.source.as_ref(), None).map(drop),
        Kind::Neighbours(asked) => neighbours::run(&mut job, asked),
        Kind::Embed(asked) => embed::run(&mut job, asked),
        Kind::GloveTrain(asked) => glove_train::run(&mut job, asked),
        Kind::GloveDebias(asked) => glove_debias::run(&mut job, asked),
    })?;
    job.report.provenance.get_or_insert_default().end_time = Some(SystemTime::now().into());
    for (space, metric) in
        job.report.spaces.iter().flat_map(|space| space.metrics.iter().map(move |metric| (space, metric)))
    {
        // A schedule writes each run to a new folder, so the folder above names the series.
        let series =
            checked.output().and_then(Location::split).map(|(folder, _)| folder.to_string()).unwrap_or_default();
        unskew_telemetry::gauge(
            "unskew.evaluation",
            metric.value(),
            &[("series", &series), ("space", &space.name), ("metric", &metric.name)],
        );
    }
    Ok(job.report)
}

/// A folder under the system's temporary one, which goes when this is dropped.
pub(crate) struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        let made = tempfile::Builder::new().prefix("unskew-").tempdir();
        made.map(Self).map_err(|error| {
            Error::system(format!("cannot make a scratch folder: {error}")).fix("set TMPDIR to a folder with room")
        })
    }

    pub fn location(&self) -> Location {
        Location::Local(PathBuf::from(self.0.path()))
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
    let (scratch, executor) = (Scratch::new()?, Threads::new(threads, memory / 2)?);
    let storage = Storage::new(memory / 2);
    let store = storage.private(scratch.location());
    on_start(store.clone());
    run(
        spec,
        &Host { id: &uuid::Uuid::now_v7().to_string(), executor: &executor, store: &store, journal: None, on_progress },
    )
}
