//! A job under way: its claim on an output, and the report that it will leave.

use std::time::{Instant, SystemTime};

use unskew::v1::{Report, StepTime, Text};
use unskew_core::findings::Notes;
use unskew_core::message::Message;
use unskew_store::output::Output;
use unskew_store::{Error, Result, Runner};

use crate::reporting;
use crate::spec::{Plan, each_url};

pub struct Job<'a> {
    pub runner: &'a Runner<'a>,
    /// Steps return what they found, and it is added here.
    pub report: Report,
    id: &'a str,
    plan: &'a Plan,
    fence: &'a dyn Fn() -> Result<()>,
}

impl<'a> Job<'a> {
    pub fn new(id: &'a str, plan: &'a Plan, runner: &'a Runner<'a>, fence: &'a dyn Fn() -> Result<()>) -> Self {
        let mut report = reporting::empty_report();
        let provenance = report.provenance.get_or_insert_default();
        provenance.job_id = id.to_owned();
        provenance.spec = Some(plan.shown.clone());
        Self { runner, report, id, plan, fence }
    }

    pub fn shard_rows(&self) -> Option<usize> {
        Some(self.plan.spec.shard_rows as usize).filter(|&rows| rows > 0)
    }

    pub fn verbatim(&self) -> bool {
        self.plan.spec.verbatim
    }

    pub fn add_notes(&mut self, notes: &Notes) {
        reporting::add_notes(&mut self.report, notes, unskew::flag);
    }

    pub fn warn(&mut self, warnings: impl IntoIterator<Item = impl Into<Message>>) {
        let warnings = warnings.into_iter().map(Into::into).collect();
        self.add_notes(&Notes { warnings, ..Notes::default() });
    }

    /// The report so far, as of a job that ends at `end`.
    pub fn report_at(&self, end: SystemTime) -> Report {
        let mut report = self.report.clone();
        let provenance = report.provenance.get_or_insert_default();
        provenance.steps = self.runner.times().into_iter().map(|(name, seconds)| StepTime { name, seconds }).collect();
        provenance.end_time = Some(end.into());
        let reasons = report.skipped.iter_mut().map(|skipped| &mut skipped.reason);
        let in_parts = report
            .texts
            .iter_mut()
            .flat_map(|Text { text, parts }| parts.iter_mut().map(|part| &mut part.text).chain([text]));
        for text in reasons.chain(in_parts).chain(&mut report.warnings).chain([&mut provenance.source_url]) {
            *text = self.plan.typed_paths.restore(text);
        }
        report.verdict = unskew_report::screen::verdict(&report);
        report
    }

    /// Claims the job's output, before any work is spent on it.
    pub fn claim(&self, is_folder: bool) -> Result<Output<'a>> {
        let location = self.plan.output().ok_or_else(|| Error::system("the job has no output"))?;
        let claim = |overwrite| Output::claim(self.runner.store, self.fence, location, is_folder, self.id, overwrite);
        let mut fresh = None;
        self.runner.step("claim", || {
            fresh = Some(claim(self.plan.spec.overwrite)?);
            Ok(())
        })?;
        // After a restart, whatever is there is this job's own.
        let mut output = fresh.map_or_else(|| claim(true), Ok)?;
        for url in each_url(&mut self.plan.spec.clone()) {
            if !url.is_output && !url.field.ends_with("baseline") && !url.text.contains("{latest}") {
                output.protect(&url.location()?)?;
            }
        }
        Ok(output)
    }

    /// Writes the output's files, then `report.html` and `report.json`, and makes them appear.
    pub fn publish_with_report(
        &self,
        output: Output,
        mut names: Vec<String>,
        write: impl FnOnce(&Output) -> Result<()>,
    ) -> Result<()> {
        let start = Instant::now();
        names.extend(["report.html", "report.json"].map(str::to_owned));
        self.publish(output, names, |output| {
            write(output)?;
            let mut report = self.report_at(SystemTime::now());
            let writing = StepTime { name: "write".to_owned(), seconds: start.elapsed().as_secs_f64() };
            report.provenance.get_or_insert_default().steps.push(writing);
            output.put("report.html", unskew_report::html(&report).map_err(Error::system)?.as_bytes())?;
            let json = unskew::json::to_full_json(&report).map_err(Error::system)? + "\n";
            output.put("report.json", json.as_bytes())
        })
    }

    /// Writes the output's files, and makes them appear.
    pub fn publish(&self, output: Output, names: Vec<String>, write: impl FnOnce(&Output) -> Result<()>) -> Result<()> {
        let mut unused = Some(output);
        self.runner.step("write", || {
            let output = unused.take().ok_or_else(|| Error::system("the output is gone"))?;
            output.plan(names)?;
            write(&output)?;
            output.commit()
        })?;
        // The step was done before a restart, so only the renewed claim is left to give up.
        unused.map_or(Ok(()), Output::release)
    }
}
