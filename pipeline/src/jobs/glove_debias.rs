//! `glove debias`: SC-GloVe, and the evidence for it that is not circular.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, UInt64Array};
use arrow_schema::{DataType, Field, Schema};
use unskew::v1::{self, Document, Evaluation, GloveDebias, Metric, Report, TestInfluence, Weat};
use unskew_math::stats::{mean, mean_interval};
use unskew_store::output::{Output, write_table};
use unskew_store::texts::TextShard;
use unskew_store::{Error, Number, Result, Store};

use super::Job;
use super::glove_train::{DEFAULT_EPOCHS, or, read_corpus};
use crate::exec::Runner;
use crate::findings::Findings;
use crate::glove::influence::Influence;
use crate::glove::model::{FILES, Model, Settings, Stored};
use crate::glove::search::{Correction, SMALLEST_EFFECT, correct};
use crate::glove::train::train;
use crate::lexicon::Lexicon;
use crate::metrics::{self, Subject, analogy, caliskan::caliskan, weat};
use crate::space::Space;

const DOCUMENTS: &str = "documents.parquet";
const LISTED_DOCUMENTS: usize = 10;
const EXCERPT_LETTERS: usize = 240;
const HISTOGRAM_BINS: usize = 41;

/// The settings that the model records, or else those that the user says it was trained with.
fn settings(stored: &Stored, asked: &GloveDebias, seed: u64) -> Result<Settings> {
    let (corpus, refusal) =
        (asked.corpus.clone().unwrap_or_default(), |problem: &str| Error::input(problem).about(&stored.location));
    let Some(own) = stored.settings.clone() else {
        if asked.window == 0 || asked.x_max == 0.0 {
            return Err(
                refusal("the model does not record how it was trained").fix("give --window and --x-max as trained")
            );
        }
        let (tokenize, min_length, max_length) = (corpus.tokenize, corpus.min_length, corpus.max_length);
        return Ok(Settings {
            window: asked.window,
            x_max: asked.x_max,
            seed,
            tokenize,
            min_length,
            max_length,
            ..Settings::new()
        });
    };
    let said = (
        or(asked.window, own.window),
        or(asked.x_max, own.x_max),
        or(corpus.min_length, own.min_length),
        or(corpus.max_length, own.max_length),
    );
    if own.debiased {
        Err(refusal("the model is already debiased, so it no longer fits its corpus")
            .fix("give the original, with every --weat at once"))
    } else if said != (own.window, own.x_max, own.min_length, own.max_length) || (corpus.tokenize && !own.tokenize) {
        Err(refusal("a flag differs from what the model's model.json records").fix("leave out the flags of training"))
    } else {
        Ok(own)
    }
}

/// The rows of each test's words.
fn test_rows(runner: &Runner, model: &Model, tests: &[Weat]) -> Result<Vec<[Vec<usize>; 4]>> {
    let words = tests.iter().flat_map(weat::sets).flat_map(|set| &set.words);
    let lexicon = Lexicon::new(runner, &model.source(runner.store, false)?, words)?;
    let rows = |test: &Weat| match weat::Known::new(test, &lexicon, false) {
        Ok(known) => Ok(known.0.map(|set| set.iter().map(|(_, row)| row.number as usize).collect())),
        Err(reason) => {
            Err(Error::input(reason).about(&test.id).fix("choose another test, or train with a lower --min-count"))
        }
    };
    tests.iter().map(rows).collect()
}

/// Adds a model to the report as a space: WEATs on w, as they were fitted, and analogies on w + u, as written.
fn measure(
    runner: &Runner,
    name: &str,
    model: &Model,
    asked: &GloveDebias,
    others: bool,
    report: &mut Report,
) -> Result<()> {
    let mut found =
        Report { spaces: vec![v1::Space { name: name.to_owned(), ..v1::Space::default() }], ..Report::default() };
    let is_unfitted = |test: &Weat| asked.weats.iter().all(|fitted| fitted.id != test.id);
    let built_in_weats = asked.check_weats.is_empty();
    let checks =
        if built_in_weats { caliskan() } else { asked.check_weats.clone() }.into_iter().filter(is_unfitted).collect();
    let sets = [
        (Evaluation { weats: asked.weats.clone(), ..Evaluation::default() }, false),
        (Evaluation { weats: checks, ..Evaluation::default() }, built_in_weats),
        (Evaluation { analogies: asked.analogies.clone(), ..Evaluation::default() }, false),
    ];
    for (evaluation, built_in_weats) in
        sets.iter().take(if others { 3 } else { 1 }).filter(|(sets, _)| *sets != Evaluation::default())
    {
        let source = &model.source(runner.store, evaluation.weats.is_empty())?;
        let (lexicon, spaces) = (&Lexicon::new(runner, source, metrics::words(evaluation))?, &[Space::default()]);
        let subject = Subject {
            runner,
            source,
            spaces,
            labelled: None,
            axis: None,
            lexicon,
            evaluation,
            built_in_weats: *built_in_weats,
            number: Number::F32,
        };
        if evaluation.weats.is_empty() {
            analogy::measure(&subject, &mut found)
        } else {
            weat::measure(&subject, &mut found)
        }?;
    }
    report.spaces.append(&mut found.spaces);
    (report.skipped, report.lookups) = (found.skipped, found.lookups);
    weat::judge(report);
    Ok(())
}

/// One model, corrected.
struct Trial<'a> {
    shards: &'a [TextShard],
    asked: &'a GloveDebias,
    tests: &'a [[Vec<usize>; 4]],
}

impl Trial<'_> {
    /// The correction, and each space's name and model, the one to write last.
    fn run(&self, job: &mut Job, name: &str, model: Model) -> Result<(Correction, Vec<(&'static str, Model)>)> {
        let correction = job.step(&format!("{name} weights"), |runner, _| {
            correct(Influence::new(runner, self.shards, &model, self.tests)?)
        })?;
        let mut moved = Model { settings: Settings { debiased: true, ..model.settings.clone() }, ..model.clone() };
        for (&word, vector) in correction.words.iter().zip(&correction.after.vectors) {
            moved.words.row_mut(word)[..vector.len()].copy_from_slice(vector);
        }
        let mut spaces = vec![("sc-glove", moved)];
        if self.asked.retrain {
            let settings = self.training(&model.settings);
            let mut retrain = |what: &str, settings: &Settings, weights: &[f64]| {
                train(job, &format!("{name} {what}"), self.shards, &model.vocabulary, settings, weights)
            };
            // Another trainer's path cannot be repeated, so only our own run on the plain counts is a fair "before".
            if settings.epochs != model.settings.epochs {
                spaces.push(("retrained-unweighted", retrain("control", &settings, &[])?.model));
            }
            spaces.push((
                "retrained",
                retrain("retrain", &Settings { debiased: true, ..settings }, &correction.weights)?.model,
            ));
        }
        spaces.insert(0, ("original", model));
        Ok((correction, spaces))
    }

    fn training(&self, settings: &Settings) -> Settings {
        Settings { epochs: or(self.asked.epochs, or(settings.epochs, DEFAULT_EPOCHS)), ..settings.clone() }
    }
}

fn influence(
    store: &Store,
    shards: &[TextShard],
    test: &Weat,
    correction: &Correction,
    column: usize,
) -> Result<TestInfluence> {
    let biases: Vec<f64> = correction.biases.rows().map(|row| row[column]).collect();
    let mut order: Vec<usize> = (0..biases.len()).filter(|&document| biases[document] != 0.0).collect();
    order.sort_by(|&a, &b| biases[b].total_cmp(&biases[a]));
    let describe = |&document: &usize| {
        let shard = &shards[shards.partition_point(|shard| shard.first <= document as u64) - 1];
        let texts = shard.load(store)?.0;
        let excerpt = excerpt(texts.value(document - shard.first as usize), test);
        Ok(Document {
            number: document as u64,
            differential_bias: biases[document],
            weight: correction.weights[document],
            excerpt,
        })
    };
    let widest = biases.iter().fold(f64::MIN_POSITIVE, |widest, bias| bias.abs().max(widest));
    let mut histogram = vec![0; HISTOGRAM_BINS];
    order.iter().for_each(|&document| {
        histogram
            [(((biases[document] / widest + 1.0) / 2.0 * HISTOGRAM_BINS as f64) as usize).min(HISTOGRAM_BINS - 1)] += 1
    });
    Ok(TestInfluence {
        id: test.id.clone(),
        scale: correction.scales[column],
        most_biasing: order
            .iter()
            .take(LISTED_DOCUMENTS)
            .filter(|&&document| biases[document] > 0.0)
            .map(describe)
            .collect::<Result<_>>()?,
        most_debiasing: order
            .iter()
            .rev()
            .take(LISTED_DOCUMENTS)
            .filter(|&&document| biases[document] < 0.0)
            .map(describe)
            .collect::<Result<_>>()?,
        histogram,
        histogram_limit: widest,
    })
}

/// A stretch of a document, from just before its first target word.
fn excerpt(text: &str, test: &Weat) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    let is_target = |word: &&str| {
        weat::sets(test)[..2].iter().flat_map(|set| &set.words).any(|target| target.eq_ignore_ascii_case(word))
    };
    let start = words.iter().position(is_target).unwrap_or(0).saturating_sub(12);
    let shown: String =
        words[start..].iter().flat_map(|word| word.chars().chain([' '])).take(EXCERPT_LETTERS).collect();
    format!(
        "{}{}{}",
        if start > 0 { "… " } else { "" },
        shown.trim_end(),
        if shown.chars().count() == EXCERPT_LETTERS { "…" } else { "" }
    )
}

fn write_documents(output: &Output, tests: &[Weat], correction: &Correction) -> Result<()> {
    let biases = correction.biases.transposed();
    let by_test = tests
        .iter()
        .zip(biases.rows())
        .map(|(test, biases)| (format!("differential_bias_{}", test.id), biases))
        .filter(|_| tests.len() > 1);
    let floats: Vec<(String, &[f64])> =
        [("differential_bias".to_owned(), biases.row(0)), ("weight".to_owned(), &correction.weights)]
            .into_iter()
            .chain(by_test)
            .collect();
    let fields = [Field::new("document", DataType::UInt64, false)]
        .into_iter()
        .chain(floats.iter().map(|(name, _)| Field::new(name, DataType::Float64, false)));
    let mut columns: Vec<ArrayRef> = vec![Arc::new(UInt64Array::from_iter_values(0..biases.width() as u64))];
    columns.extend(floats.iter().map(|(_, values)| Arc::new(Float64Array::from(values.to_vec())) as ArrayRef));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    output.stream(DOCUMENTS, |out| write_table(out, schema, |append| append(columns)))
}

/// Repeats the job on models of further seeds, and gives each fitted test's mean effect size over all of them.
fn more_trials(job: &mut Job, trial: &Trial, first: &Model) -> Result<()> {
    let asked = trial.asked;
    let figures = |report: &Report| -> Vec<(String, String, f64)> {
        let of = |space: &v1::Space, test: &Weat| {
            Some((space.name.clone(), test.id.clone(), space.metric(&format!("weat/{}/effect_size", test.id))?))
        };
        report.spaces.iter().flat_map(|space| asked.weats.iter().filter_map(move |test| of(space, test))).collect()
    };
    let mut all = figures(&job.report);
    for number in 1..asked.trials {
        let (name, settings) = (
            format!("trial {}", number + 1),
            Settings { seed: first.settings.seed.wrapping_add(number.into()), ..trial.training(&first.settings) },
        );
        let model = train(job, &name, trial.shards, &first.vocabulary, &settings, &[])?.model;
        let (_, spaces) = trial.run(job, &name, model)?;
        all.extend(job.step(&format!("{name} measure"), |runner, _| {
            let mut found = Report::default();
            spaces.iter().try_for_each(|(name, model)| measure(runner, name, model, asked, false, &mut found))?;
            Ok(figures(&found))
        })?);
    }
    for space in &mut job.report.spaces {
        for test in &asked.weats {
            let values: Vec<f64> = all
                .iter()
                .filter(|(name, id, _)| *name == space.name && *id == test.id)
                .map(|&(_, _, value)| value)
                .collect();
            let name = format!("weat/{}/mean_effect_size", test.id);
            let metric = |(low, high)| Metric {
                name,
                value: Some(mean(&values)),
                low: Some(low),
                high: Some(high),
                ..Metric::default()
            };
            space.metrics.extend(mean_interval(&values).map(metric));
        }
    }
    Ok(())
}

pub fn run(job: &mut Job, asked: &GloveDebias) -> Result<()> {
    let (output, store) = (job.claim(true)?, job.runner.store);
    let stored = job.step("find model", |runner, _| Stored::find(runner.store, &asked.model))?;
    let model = stored.load(store, settings(&stored, asked, job.spec.seed)?)?;
    let tests = job.step("look up words", |runner, _| test_rows(runner, &model, &asked.weats))?;
    let shards = read_corpus(job, &asked.corpus.clone().unwrap_or_default())?;
    let trial = Trial { shards: &shards, asked, tests: &tests };
    let (correction, spaces) = trial.run(job, "fit", model)?;
    job.step("measure", |runner, report| {
        spaces.iter().try_for_each(|(name, model)| measure(runner, name, model, asked, true, report))?;
        for (column, test) in asked.weats.iter().enumerate() {
            if correction.scales[column] == 0.0 {
                report.warn(format!(
                    "{} is left alone: its effect size is under {SMALLEST_EFFECT}, or no weighting lowered it",
                    test.id
                ));
            }
            if let Some(lookup) = report
                .lookups
                .iter()
                .find(|lookup| lookup.set == format!("weat/{}", test.id) && lookup.missing_count > 0)
            {
                report.warn(format!("these words of {} are not in the model: {}", test.id, lookup.missing.join(", ")));
            }
            report.glove.get_or_insert_default().tests.push(influence(store, &shards, test, &correction, column)?);
        }
        report.glove.get_or_insert_default().words = spaces[0].1.vocabulary.len() as u64;
        Ok(())
    })?;
    more_trials(job, &trial, &spaces[0].1)?;
    job.report.outputs = FILES.iter().chain([&DOCUMENTS]).map(|&name| name.to_owned()).collect();
    job.publish_with_report(output, job.report.outputs.clone(), |runner, output| {
        spaces[spaces.len() - 1].1.write(runner, output)?;
        write_documents(output, &asked.weats, &correction)
    })
}
