//! `debias`, and `evaluate`, which is the same job without methods.

use unskew_core::advice::advise;
use unskew_core::methods::{Fitting, HardWords};
use unskew_core::metrics::{METRICS, Subject};
use unskew_core::words::{Lexicon, Table, caliskan};
use unskew_core::{Eraser, Findings, Method, Precision};
use unskew_store::output::{Plan, Target};
use unskew_store::source::{Source, fetch};
use unskew_store::{Fault, Number, Result, Store, sheet};
use unskew_tasks::{Runner, failure, flag_wording};

use super::job::Job;
use super::sentences::{self, Embedded, Model};
use super::{erased, queries, read};
use crate::labels::{Labels, Purpose};
use crate::spec::DebiasSpec;
use crate::{gates, reporting};

const PAIR_COLUMNS: [&[&str]; 2] =
    [&["word1", "word 1", "first", "female", "a"], &["word2", "word 2", "second", "male", "b"]];

pub fn run(job: &mut Job, mut asked: DebiasSpec) -> Result<()> {
    let runner = job.runner;
    let mut output = job.claim(true)?;
    let read_baseline = |url: &String| runner.step("read baseline", || gates::baseline(runner.store, url));
    let baseline = asked.baseline.as_ref().map(read_baseline).transpose()?.flatten();
    let (read::Read { source, summary, .. }, model, unswapped) = match asked.model.clone() {
        Some(spec) => {
            let Embedded { model, read, unswapped } = sentences::read(job, &mut asked, &spec)?;
            (read, Some(model), unswapped)
        }
        None => (read::source(job, &asked.reading, asked.labelling.columns())?, None, None),
    };
    output.protect(&source.location)?;
    let rewritten = unswapped.as_ref().unwrap_or(&source);
    let target = asked.output_format.as_deref().map(Target::from_ending).transpose()?;
    let target = target.map(|target| target.verbatim(job.verbatim()));
    let plan = |method: &Method| Plan::in_folder(rewritten, method.name(), target.as_ref());
    let plans = asked.methods.iter().map(plan).collect::<Result<Vec<_>>>()?;

    if let Some(url) = &asked.queries {
        asked.evaluation.queries = match &model {
            Some(model) => model.queries(job, url, asked.reading.encoding.clone())?,
            None => queries::audited(job, url, &asked.reading, &source)?,
        };
    }

    let labels = label(job, &asked, &source)?;
    let attributes = labels.lend(runner);
    let table = Table { fingerprint: summary.fingerprint, ..runner.table(&source) };
    let fitting = Fitting {
        table: &table,
        attributes: &attributes,
        seed: runner.seed,
        normalize: asked.normalize,
        with_diagnostics: !asked.evaluation.families.is_empty(),
    };
    let erasers =
        asked.methods.iter().map(|method| fit(runner, "fit", method, &asked, &fitting)).collect::<Result<Vec<_>>>()?;
    for eraser in &erasers {
        job.add_notes(&eraser.summary.notes);
    }

    let is_about_gender = match &asked.model {
        Some(spec) => spec.swaps_gender(),
        None => asked.labelling.has_default_axis() && table.spelling.is_some(),
    };
    let evaluation = &mut asked.evaluation;
    if evaluation.weats.is_empty() && evaluation.reads_weats() && is_about_gender {
        evaluation.weats = caliskan();
    }
    let lexicon = match &model {
        Some(model) => model.lexicon(runner, evaluation)?,
        None => runner.step("look up words", || Lexicon::new(&table, evaluation.words()).map_err(failure))?,
    };
    let subject = Subject {
        executor: runner,
        table: &table,
        attributes: &attributes,
        axis: labels.axis.as_ref(),
        lexicon: &lexicon,
        original: &model.as_ref().map(Model::original_space).unwrap_or_default(),
        erasers: &erasers,
        evaluation,
        precision: plans.first().map_or(Precision::Full, |plan| precision(plan.number)),
        seed: runner.seed,
    };
    let findings = measure(runner, &subject)?;
    reporting::add_findings(&mut job.report, &findings, &erasers, flag_wording);
    reporting::add_advice(&mut job.report, &advise(&findings, &erasers, &labels.censuses()), flag_wording);
    gates::judge(&mut job.report, &asked.gates, baseline.as_ref())?;
    let mut written = if asked.refit { refit(job, &asked, &source, erasers, &fitting)? } else { erasers };
    if let Some(model) = &model {
        written.iter_mut().for_each(|eraser| model.mark(eraser));
    }
    erased::publish(job, output, rewritten, model.as_ref(), &written, &plans)
}

/// Fits again, on all labelled rows, those of the measured erasers that read labels.
fn refit(
    job: &mut Job,
    asked: &DebiasSpec,
    source: &Source,
    mut erasers: Vec<Eraser>,
    first: &Fitting,
) -> Result<Vec<Eraser>> {
    if !asked.methods.iter().any(Method::needs_labels) {
        return Ok(erasers);
    }
    let runner = job.runner;
    let labels = runner.step("label all", || Labels::find(runner, source, &asked.labelling, Purpose::Refitting))?;
    let fitting = Fitting { attributes: &labels.lend(runner), with_diagnostics: false, ..*first };
    for (index, method) in asked.methods.iter().enumerate().filter(|(_, method)| method.needs_labels()) {
        erasers[index] = fit(runner, "refit", &method.as_fitted(&erasers[index]), asked, &fitting)?;
        reporting::mark_refitted(&mut job.report, index);
    }
    Ok(erasers)
}

fn precision(number: Number) -> Precision {
    match number {
        Number::F16 => Precision::F16,
        Number::Bf16 => Precision::Bf16,
        Number::F32 | Number::F64 => Precision::Full,
    }
}

/// Where no method needs labels and the user gave none, a source that the default axis cannot label goes without.
fn label(job: &mut Job, asked: &DebiasSpec, source: &Source) -> Result<Labels> {
    let are_needed = asked.methods.iter().any(Method::needs_labels);
    if !are_needed && !asked.evaluation.reads_labels() {
        return Ok(Labels::default());
    }
    let held_out = !asked.evaluation.families.is_empty() || asked.methods.iter().any(Method::reads_dev);
    let purpose = if held_out { Purpose::Measuring } else { Purpose::Fitting };
    let labels = job.runner.step("label", || match Labels::find(job.runner, source, &asked.labelling, purpose) {
        Err(mut error) if error.fault == Fault::Input && !are_needed && asked.labelling.is_default => {
            error.subject = None;
            let mut none = Labels::default();
            none.notes.warn(format!("metrics that need labels are skipped: {error}"));
            Ok(none)
        }
        outcome => outcome,
    })?;
    job.add_notes(&labels.notes);
    reporting::add_labels(&mut job.report, &labels.censuses());
    if let Some(summary) = &mut job.report.labels {
        summary.poles = labels.axis.as_ref().map(|axis| axis.poles.to_vec()).unwrap_or_default();
    }
    Ok(labels)
}

fn fit(runner: &Runner, step: &str, method: &Method, asked: &DebiasSpec, fitting: &Fitting) -> Result<Eraser> {
    runner.step(&format!("{step} {}", method.name()), || {
        let method = match method {
            Method::Hard { .. } => &Method::Hard { words: read_hard_words(runner.store, asked)? },
            other => other,
        };
        method.fit_on(fitting).map_err(failure)
    })
}

fn read_hard_words(store: &Store, asked: &DebiasSpec) -> Result<HardWords> {
    let read = |url: &Option<String>, parse: fn(&str) -> Result<Vec<String>>| {
        let Some(url) = url else { return Ok(Vec::new()) };
        let object = fetch(store, url)?;
        parse(&sheet::read_text(store, &object, asked.reading.encoding.as_deref())?)
            .map_err(|error| error.about(object.name()))
    };
    let pairs = |url| -> Result<Vec<[String; 2]>> {
        let words = read(url, |text| {
            Ok(sheet::table(text, &PAIR_COLUMNS, 2)?.into_iter().flat_map(|row| row.cells).collect())
        })?;
        Ok(words.as_chunks().0.to_vec())
    };
    let files = &asked.hard_files;
    Ok(HardWords {
        pairs: pairs(&files.pairs)?,
        equalize: pairs(&files.equalize)?,
        keep: read(&files.keep, sheet::words)?,
    })
}

fn measure(runner: &Runner, subject: &Subject) -> Result<Findings> {
    let mut findings = subject.findings();
    for metric in METRICS.iter().filter(|metric| metric.is_wanted(subject.evaluation)) {
        findings.extend(runner.step(&metric.step_name(), || metric.measure(subject).map_err(failure))?);
    }
    Ok(findings)
}
