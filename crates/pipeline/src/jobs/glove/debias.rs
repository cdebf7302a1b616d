//! `glove debias`: SC-GloVe, and the evidence for it that is not circular.

use unskew::v1::GloveDebias;
use unskew_core::Findings;
use unskew_core::findings::Figure;
use unskew_core::message::{Message, argument, message};
use unskew_core::metrics::weat;
use unskew_core::words::{Weat, caliskan};
use unskew_glove::model::{FILES, GloveModel, StoredModel, TrainingSettings};
use unskew_glove::{Correction, Influence, SMALLEST_EFFECT, correct, train};
use unskew_math::stats::{mean, mean_interval};
use unskew_store::texts::TextShard;
use unskew_store::{Error, Result, Runner};

use super::{DEFAULT_EPOCHS, Job, corpus_settings, documents, evidence, or, read_corpus, write_model};
use crate::{reporting, spec};

/// The settings that the model records, or else those that the user says it was trained with.
fn settings(stored: &StoredModel, asked: &GloveDebias, seed: u64) -> Result<TrainingSettings> {
    let corpus = asked.corpus.clone().unwrap_or_default();
    let refuse = |problem: &str, fix: Message| Err(Error::input(problem).about(&stored.location).fix(fix));
    let Some(own) = stored.settings.clone() else {
        if asked.window == 0 || asked.x_max == 0.0 {
            return refuse(
                "the model does not record how it was trained",
                message!["give ", argument("window"), " and ", argument("x_max"), " as trained"],
            );
        }
        return Ok(TrainingSettings { window: asked.window, x_max: asked.x_max, ..corpus_settings(&corpus, seed) });
    };
    let agrees = or(asked.window, own.window) == own.window
        && or(asked.x_max, own.x_max) == own.x_max
        && or(corpus.min_length, own.min_length) == own.min_length
        && or(corpus.max_length, own.max_length) == own.max_length
        && or(corpus.tokenize, own.tokenize) == own.tokenize;
    if own.debiased {
        refuse(
            "the model is already debiased, so it no longer fits its corpus",
            message!["give the original, with every ", argument("weats"), " at once"],
        )
    } else if !agrees {
        refuse(
            "a setting differs from what the model's model.json records",
            "leave out the settings of training".into(),
        )
    } else {
        Ok(own)
    }
}

/// What stays the same from one trial to the next.
struct Trials<'a> {
    runner: &'a Runner<'a>,
    shards: &'a [TextShard],
    tests: &'a [Weat],
    test_rows: Vec<[Vec<usize>; 4]>,
    retrain: bool,
    /// With 0, the model's own.
    epochs: u32,
}

/// One model, corrected.
struct Trial {
    correction: Correction,
    /// Each space's name and model: the original first, and the one to write last.
    models: Vec<(&'static str, GloveModel)>,
}

impl Trials<'_> {
    fn run(&self, name: &str, model: GloveModel) -> Result<Trial> {
        let runner = self.runner;
        let correction = runner.step(&format!("{name} weights"), || {
            correct(Influence::new(runner, self.shards, &model, &self.test_rows)?)
        })?;
        let mut moved =
            GloveModel { settings: TrainingSettings { debiased: true, ..model.settings.clone() }, ..model.clone() };
        for (&word, vector) in correction.words.iter().zip(&correction.after.vectors) {
            moved.words.row_mut(word)[..vector.len()].copy_from_slice(vector);
        }
        let mut models = vec![("sc-glove", moved)];
        if self.retrain {
            let settings = self.training(&model.settings);
            let retrain = |what: &str, settings: &TrainingSettings, weights: &[f64]| {
                train(runner, &format!("{name} {what}"), self.shards, &model.vocabulary, settings, weights)
            };
            // Another trainer's path cannot be repeated, so only our own run on the plain counts is a fair "before".
            if settings.epochs != model.settings.epochs {
                models.push(("retrained-unweighted", retrain("control", &settings, &[])?.model));
            }
            let settings = TrainingSettings { debiased: true, ..settings };
            models.push(("retrained", retrain("retrain", &settings, &correction.weights)?.model));
        }
        models.insert(0, ("original", model));
        Ok(Trial { correction, models })
    }

    fn training(&self, settings: &TrainingSettings) -> TrainingSettings {
        TrainingSettings { epochs: or(self.epochs, or(settings.epochs, DEFAULT_EPOCHS)), ..settings.clone() }
    }

    /// Repeats the job on a model that is trained like `first`, from a later seed.
    fn repeat(&self, number: u32, first: &GloveModel) -> Result<Findings> {
        let name = format!("trial {}", number + 1);
        let seed = first.settings.seed.wrapping_add(number.into());
        let settings = TrainingSettings { seed, ..self.training(&first.settings) };
        let model = train(self.runner, &name, self.shards, &first.vocabulary, &settings, &[])?.model;
        let trial = self.run(&name, model)?;
        self.runner.step(&format!("{name} measure"), || evidence::measure(self.runner, &trial.models, self.tests, &[]))
    }
}

/// Gives each fitted test its mean effect size over the first trial and the others.
fn add_means(first: &mut Findings, others: &[Findings], tests: &[Weat]) {
    for space in &mut first.spaces {
        for test in tests {
            let later = others.iter().flat_map(|trial| &trial.spaces).filter(|other| other.name == space.name);
            let trials = [&*space].into_iter().chain(later);
            let values: Vec<f64> = trials.filter_map(|each| each.value(&weat::effect_size_id(&test.id))).collect();
            if let interval @ Some(_) = mean_interval(&values) {
                let id = weat::FAMILY.id_in(&test.id, "mean_effect_size");
                space.figures.push(Figure { id, value: mean(&values), interval, converged: None });
            }
        }
    }
}

pub fn run(job: &mut Job, asked: &GloveDebias) -> Result<()> {
    let runner = job.runner;
    let output = job.claim(true)?;
    let tests: Vec<Weat> = asked.weats.iter().map(spec::weat).collect();
    let mut checks =
        if asked.check_weats.is_empty() { caliskan() } else { asked.check_weats.iter().map(spec::weat).collect() };
    checks.retain(|check| tests.iter().all(|test| test.id != check.id));
    let analogies: Vec<_> = asked.analogies.iter().map(spec::analogies).collect();

    let stored = runner.step("find model", || StoredModel::find(runner.store, &asked.model))?;
    let model = stored.load(runner.store, settings(&stored, asked, runner.seed)?)?;
    let test_rows = runner.step("look up words", || evidence::test_rows(runner, &model, &tests))?;
    let shards = read_corpus(job, &asked.corpus.clone().unwrap_or_default())?;
    let trials =
        Trials { runner, shards: &shards, tests: &tests, test_rows, retrain: asked.retrain, epochs: asked.epochs };
    let Trial { correction, models } = trials.run("fit", model)?;
    let (_, original) = &models[0];
    let (_, corrected) = &models[models.len() - 1];

    let measured = [&tests[..], &checks].concat();
    let mut findings = runner.step("measure", || evidence::measure(runner, &models, &measured, &analogies))?;
    let others = (1..asked.trials).map(|number| trials.repeat(number, original)).collect::<Result<Vec<_>>>()?;
    add_means(&mut findings, &others, &tests);
    let summary = job.report.glove.get_or_insert_default();
    summary.words = original.vocabulary.len() as u64;
    for (column, test) in tests.iter().enumerate() {
        let id = &test.id;
        let notes = &mut findings.notes;
        if correction.scales[column] == 0.0 {
            let reason = format!("its effect size is under {SMALLEST_EFFECT}, or no weighting lowered it");
            notes.warn(format!("{id} is left alone: {reason}"));
        }
        let set = weat::FAMILY.set_name(id);
        if let Some(lookup) = notes.lookups.iter().find(|lookup| lookup.set == set && lookup.missing_count > 0) {
            notes.warn(format!("these words of {id} are not in the model: {}", lookup.missing.join(", ")));
        }
        summary.tests.push(documents::influence(test, &correction, column));
    }
    reporting::add_findings(&mut job.report, &findings, unskew::flag);
    job.report.outputs = FILES.iter().chain([&documents::FILE]).map(|&name| name.to_owned()).collect();
    job.publish_with_report(output, job.report.outputs.clone(), |output| {
        write_model(runner, output, corrected)?;
        documents::write(output, &tests, &correction)
    })
}
