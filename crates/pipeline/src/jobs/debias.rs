//! `debias`, and `evaluate`, which is the same job without methods: a [`Study`] of stored rows.

use unskew_core::message::message;
use unskew_core::methods::HardWords;
use unskew_core::words::{Table, caliskan};
use unskew_core::{Eraser, Method, Precision, Study};
use unskew_store::output::FilePlan;
use unskew_store::source::{Source, fetch};
use unskew_store::{Number, Result, Store, sheet};

use super::job::Job;
use super::sentences::{self, StudyRows};
use super::{erased, queries, read};
use crate::labels::{Labels, Purpose, SourceColumns};
use crate::spec::DebiasSpec;
use crate::{gates, reporting};

const PAIR_COLUMNS: [&[&str]; 2] =
    [&["word1", "word 1", "first", "female", "a"], &["word2", "word 2", "second", "male", "b"]];

pub fn run(job: &mut Job, asked: &DebiasSpec) -> Result<()> {
    let runner = job.runner;
    let mut output = job.claim(true)?;
    let read_baseline = |url: &String| runner.step("read baseline", || gates::baseline(runner.store, url));
    let baseline = asked.baseline.as_ref().map(read_baseline).transpose()?.flatten();
    let StudyRows { model, read: read::Read { source, fingerprint, has_unit_rows, .. }, unswapped } =
        sentences::read(job, asked)?;
    output.protect(&source.location)?;
    let rewritten = unswapped.as_ref().unwrap_or(&source);
    let target = asked.output_format.clone().map(|target| target.verbatim(job.verbatim()));
    let plan = |method: &Method| FilePlan::in_folder(rewritten, method.name(), target.as_ref());
    let plans = asked.methods.iter().map(plan).collect::<Result<Vec<_>>>()?;
    let mut methods = asked.methods.clone();
    for method in &mut methods {
        if let Method::Hard { words } = method {
            *words = runner.step("read words", || read_words(runner.store, asked))?;
        }
    }

    let mut evaluation = asked.evaluation.clone();
    if let Some(url) = &asked.queries {
        evaluation.queries = match &model {
            Some(model) => model.queries(job, url, asked.reading.encoding.as_deref())?,
            None => queries::audited(job, url, &asked.reading, &source)?,
        };
    }
    if evaluation.weats.is_empty() && evaluation.reads_weats() && asked.is_about_gender(&source) {
        evaluation.weats = caliskan();
    }

    let labels = label(job, asked, &source)?;
    let table = Table { fingerprint, ..runner.table(&source)? };
    let label_all = || Labels::find(runner, &source, &asked.labelling, Purpose::Refitting);
    let mut study =
        Study::new(table, labels.datasets(runner)?, || runner.step("label all", label_all)?.datasets(runner));
    study.normalize = asked.normalize.unwrap_or(has_unit_rows);
    // A model normalises after its eraser, whatever is done to the rows that are written.
    study.has_unit_rows = has_unit_rows && (study.normalize || model.is_some());
    study.columns = Some(Box::new(SourceColumns { runner, source: &source.content.dataset }));
    study.precision = plans.first().map_or(Precision::Full, |plan| precision(plan.number));
    study.axis = labels.axis;
    if let Some(model) = &model {
        study.lexicon = Some(model.lexicon(runner, &mut evaluation)?);
    }
    let results = study.run(&methods, &evaluation, asked.refit)?;
    reporting::add_results(&mut job.report, &study, &results, unskew::flag);
    gates::judge(&mut job.report, &asked.gates, baseline.as_ref())?;
    let marked =
        |eraser: &Eraser| model.iter().fold(eraser.clone(), |eraser, model| eraser.for_model(model.id.clone()));
    let erasers: Vec<Eraser> = results.erasers().map(marked).collect();
    erased::publish(job, output, rewritten, model.as_ref(), &erasers, &plans)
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
        Err(mut error) if error.kind == unskew_core::ErrorKind::Input && !are_needed && asked.labelling.is_default => {
            error.subject = None;
            let mut none = Labels::default();
            none.notes.warn(message!["metrics that need labels are skipped: ", error.message()]);
            Ok(none)
        }
        outcome => outcome,
    })?;
    job.add_notes(&labels.notes);
    Ok(labels)
}

fn read_words(store: &Store, asked: &DebiasSpec) -> Result<HardWords> {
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
