//! `debias`, and `evaluate`, which is the same job without methods.

use unskew::v1::{self, Debias, Evaluate, Evaluation, Labels};
use unskew_store::output::{Plan, Target};
use unskew_store::source::Source;
use unskew_store::{Fault, Result};

use super::{Job, read, write};
use crate::eraser_file::{self, Metadata, Parameters};
use crate::findings::Findings;
use crate::labels::axis::{Axis, DEFAULT_POLES};
use crate::labels::{self, Labelled};
use crate::lexicon::Lexicon;
use crate::methods::{Fitting, Method};
use crate::metrics::{self, FAMILIES, Subject, caliskan::caliskan, gates};
use crate::space::Space;
use crate::spec::{self, given};

pub fn debias(job: &mut Job, asked: &Debias) -> Result<()> {
    run(job, asked, &spec::methods(asked))
}

pub fn evaluate(job: &mut Job, asked: &Evaluate) -> Result<()> {
    let Evaluate { source, out, labels, evaluation } = asked.clone();
    run(job, &Debias { source, out, labels, evaluation, ..Debias::default() }, &[])
}

fn run(job: &mut Job, asked: &Debias, methods: &[&Method]) -> Result<()> {
    let (labels, mut evaluation) =
        (asked.labels.clone().unwrap_or_default(), asked.evaluation.clone().unwrap_or_default());
    let mut output = job.claim(true)?;
    let baseline = given(&evaluation.baseline)
        .map(|url| job.step("read baseline", |runner, _| gates::baseline(runner.store, url)))
        .transpose()?;
    job.report.spaces = vec![v1::Space { name: "original".to_owned(), ..v1::Space::default() }];
    let source = read::source(job, asked.source.as_ref(), Some(&labels))?;
    output.protect(&source.location)?;
    let target = given(&asked.output_format).map(Target::from_ending).transpose()?;
    let plans = methods
        .iter()
        .map(|method| Plan::in_folder(&source, method.name, target.as_ref()))
        .collect::<Result<Vec<_>>>()?;

    let (axis, labelled) = label(job, asked, &source, &labels, methods, &evaluation)?;
    let mut spaces = vec![Space::default()];
    for method in methods {
        spaces.push(job.step(&format!("fit {}", method.name), |runner, report| {
            let with_metrics = metrics::wants_any(&evaluation);
            method.fit(
                &Fitting { runner, source: &source, labelled: labelled.as_ref(), job: asked, with_metrics },
                report,
            )
        })?);
    }

    let built_in_weats =
        evaluation.weats.is_empty() && has_default_axis(&labels) && source.content.dataset.layout.words;
    if built_in_weats && (metrics::wants(&evaluation, "weat") || evaluation.random_control_runs > 0) {
        evaluation.weats = caliskan();
    }
    let lexicon = job.step("look up words", |runner, _| Lexicon::new(runner, &source, metrics::words(&evaluation)))?;
    let (labelled, axis, runner) = (labelled.as_ref(), axis.as_ref(), job.runner);
    let number = plans.first().map_or(source.content.dataset.layout.number, |plan| plan.number);
    measure(
        job,
        &Subject {
            runner,
            source: &source,
            spaces: &spaces,
            labelled,
            axis,
            lexicon: &lexicon,
            evaluation: &evaluation,
            built_in_weats,
            number,
        },
    )?;
    gates::judge(&mut job.report, &evaluation.fail_if, baseline.flatten().as_ref())?;

    let mut erasers = Vec::new();
    for ((space, reported), plan) in spaces.iter().zip(&job.report.spaces).skip(1).zip(&plans) {
        let metadata = metadata(job, reported, space);
        let file =
            space.eraser.as_ref().map(|eraser| eraser_file::encode(eraser, &metadata)).transpose()?.unwrap_or_default();
        erasers.push((format!("{}/eraser.safetensors", reported.name), file, space, plan));
    }
    plans.iter().flat_map(|plan| &plan.warnings).for_each(|warning| job.report.warn(warning));
    job.report.outputs = erasers.iter().flat_map(|(name, _, _, plan)| [name.clone(), plan.name.clone()]).collect();
    let names = erasers.iter().flat_map(|(name, _, _, plan)| [vec![name.clone()], plan.names()].concat()).collect();
    job.publish_with_report(output, names, |runner, output| {
        erasers.iter().try_for_each(|(name, file, space, plan)| {
            output.put(name, file).and_then(|()| write::space(runner, output, &source, space, plan))
        })
    })
}

fn names_axis(labels: &Labels) -> bool {
    !labels.axis.is_empty() || !labels.axis_words.is_empty()
}

fn has_default_axis(labels: &Labels) -> bool {
    let is_named = |pole: &&str| labels.axis.iter().any(|word| word.trim().eq_ignore_ascii_case(pole));
    if names_axis(labels) { DEFAULT_POLES.iter().all(is_named) } else { !labels::are_given(labels) }
}

/// Where no method needs labels and the user gave none, a source that the default axis cannot label goes without.
fn label(
    job: &mut Job,
    asked: &Debias,
    source: &Source,
    labels: &Labels,
    methods: &[&Method],
    evaluation: &Evaluation,
) -> Result<(Option<Axis>, Option<Labelled>)> {
    let must = methods.iter().any(|method| (method.needs_labels)(asked));
    if !must && !metrics::wants_labels(evaluation) {
        return Ok((None, None));
    }
    let held_out = metrics::wants_any(evaluation) || methods.iter().any(|method| method.reads_dev);
    let encoding = spec::encoding(asked.source.as_ref());
    job.step("label", |runner, report| {
        let has_axis = names_axis(labels) || !labels::are_given(labels);
        let mut attempt = || {
            let axis = has_axis.then(|| Axis::new(runner, source, labels, encoding, report)).transpose()?;
            let labelled = labels::label(runner, source, labels, axis.as_ref(), encoding, held_out, report)?;
            Result::<_>::Ok((axis, Some(labelled)))
        };
        match attempt() {
            Err(mut error) if error.fault == Fault::Input && !must && *labels == Labels::default() => {
                error.subject = None;
                report.warn(format!("metrics that need labels are skipped: {error}"));
                Ok((None, None))
            }
            outcome => outcome,
        }
    })
}

fn measure(job: &mut Job, subject: &Subject) -> Result<()> {
    let evaluation: &Evaluation = subject.evaluation;
    for families in
        FAMILIES.iter().filter(|families| families.names.iter().any(|name| metrics::wants(evaluation, name)))
    {
        job.step(&format!("measure {}", families.names[0]), |_, report| (families.measure)(subject, report))?;
    }
    if evaluation.random_control_runs > 0 {
        job.step("random control", |_, report| metrics::control::measure(subject, report))?;
    }
    Ok(())
}

fn metadata(job: &Job, reported: &v1::Space, space: &Space) -> Metadata {
    let (summary, labels) = (
        reported.eraser.clone().unwrap_or_default(),
        job.report.labels.clone().filter(|_| !space.keep_length).unwrap_or_default(),
    );
    let source_fingerprint = job.report.source.iter().map(|source| source.fingerprint.clone()).collect();
    let note =
        "this eraser is the direction of `hard` alone: it keeps no words, equalizes no pairs and restores no lengths";
    Metadata {
        fingerprint: if labels.fingerprint.is_empty() { source_fingerprint } else { labels.fingerprint },
        format_version: eraser_file::FORMAT_VERSION,
        method: reported.name.clone(),
        normalize: space.normalize,
        note: space.keep_length.then(|| note.to_owned()),
        parameters: Parameters {
            classes: labels.classes.into_iter().map(|class| class.name).collect(),
            rank: summary.rank,
            rounds: summary.rounds.len() as u32,
            seed: job.spec.seed,
        },
    }
}
