//! Checks the fields of a spec. An error's subject is the path of the field at fault.

use std::collections::BTreeSet;

use unskew::v1::job_spec::Kind;
use unskew::v1::{self, Corpus, Debias, Evaluation, Labels, Source, Weat, embed};
use unskew_core::Method;
use unskew_core::labels::Classes;
use unskew_core::labels::MOST_ATTRIBUTES;
use unskew_core::message::{Message, argument, argument_with, message};
use unskew_core::metrics::Family;
use unskew_store::endpoint::Endpoint;
use unskew_store::output::Target;
use unskew_store::{Error, Result, formats, limits, quoted};

use super::given;
use super::model::{ModelSpec, Swapping, names_attribute};
use super::parse::{self, DebiasSpec, Planned, Reading};
use crate::gates::Gate;

const MOST_CLASSES: usize = 4096;
const MOST_ERASERS: usize = 16;
const MOST_SETS: usize = 100;
const MOST_WEAT_WORDS: usize = 1000;
const MOST_QUERY_WORDS: usize = 5000;
const NEEDS_WEIGHTS: &str =
    "edits a model's weights, which an endpoint does not give: name its folder, or hf://OWNER/MODEL";
const NEEDS_TEXTS: &str = "give the texts too: the built-in ones are only for English gender";

/// Whether a letter may stand in the name of a set, which becomes part of metric names and gates.
pub fn is_name_letter(letter: char) -> bool {
    letter.is_alphanumeric() || "-_.".contains(letter)
}

pub fn checked(kind: Kind) -> Result<Planned> {
    let checker = Checker(kind.name());
    checker.kind(&kind)?;
    Ok(match kind {
        Kind::Debias(job) => Planned::Debias(checker.debias(&job)?.into()),
        Kind::Evaluate(job) => Planned::Debias(DebiasSpec::evaluate(&job).into()),
        Kind::Apply(job) => Planned::Apply(job),
        Kind::Convert(job) => Planned::Convert(job),
        Kind::Inspect(job) => Planned::Inspect(Reading::new(job.source.as_ref())),
        Kind::Neighbours(job) => Planned::Neighbours(job),
        Kind::Embed(job) => Planned::Embed(job),
        Kind::Fold(job) => Planned::Fold(job),
        Kind::GloveTrain(job) => Planned::GloveTrain(job),
        Kind::GloveDebias(job) => Planned::GloveDebias(job),
    })
}

fn family_list() -> String {
    Family::all().map(|family| family.name).collect::<Vec<_>>().join(", ")
}

fn not_both(first: impl Into<Message>, second: Message) -> Message {
    message!["give ", first, " or ", second, ", not both"]
}

/// Checks the fields of one kind of job.
struct Checker(&'static str);

impl Checker {
    fn field<T>(&self, field: &str, outcome: Result<T>) -> Result<()> {
        outcome.map(drop).map_err(|mut error| {
            error.subject = Some(format!("spec.{}.{field}", self.0).into());
            error
        })
    }

    fn require(&self, field: &str, holds: bool, problem: impl Into<Message>) -> Result<()> {
        self.field(field, if holds { Ok(()) } else { Err(Error::input(problem)) })
    }

    fn present(&self, field: &str, text: &str) -> Result<()> {
        self.require(field, !text.is_empty(), "this is needed")
    }

    fn at_most(&self, field: &str, value: usize, limit: usize) -> Result<()> {
        self.require(field, value <= limit, format!("{value} is over the limit of {limit}"))
    }

    fn source(&self, field: &str, source: Option<&Source>) -> Result<()> {
        self.present(&format!("{field}.url"), source.map_or("", |source| &source.url))?;
        self.field(&format!("{field}.encoding"), formats::encoding(source.and_then(|source| given(&source.encoding))))
    }

    fn dest(&self, dest: &str) -> Result<()> {
        self.present("dest", dest)?;
        self.field("dest", Target::from_name(dest))
    }

    fn is_endpoint(&self, field: &str, model: &str) -> Result<bool> {
        let endpoint = if model.is_empty() { Ok(None) } else { Endpoint::parse(model) };
        self.field(field, endpoint.clone())?;
        Ok(endpoint?.is_some())
    }

    /// The fields that go with a sentence model, and those that do not.
    fn model(&self, job: &v1::Evaluate) -> Result<()> {
        if job.model.is_empty() {
            let for_model = |name: Message| message![name, " is for ", argument("model")];
            self.require("swap", job.swap.is_empty(), for_model(argument("swap")))?;
            self.require("text_column", job.text_column.is_empty(), for_model(argument("text_column")))?;
            return self.source("source", job.source.as_ref());
        }
        let source = job.source.clone().unwrap_or_default();
        let labels = job.labels.clone().unwrap_or_default();
        let sets = job.evaluation.clone().unwrap_or_default();
        self.field("source.encoding", formats::encoding(given(&source.encoding)))?;
        for (field, is_unset) in [
            ("source.vector_column", source.vector_column.is_empty()),
            ("source.vocab", source.vocab.is_empty()),
            ("labels.axis", labels.axis.is_empty()),
            ("labels.axis_words", labels.axis_words.is_empty()),
            ("evaluation.analogies", sets.analogies.is_empty()),
            ("evaluation.professions", sets.professions.is_empty()),
            ("evaluation.neighbours", sets.neighbours.is_empty()),
        ] {
            let given = argument(field.rsplit('.').next().unwrap_or(field));
            let problem = message![given, " is for stored vectors, and ", argument("model"), " embeds texts"];
            self.require(field, is_unset, problem)?;
        }
        let has_labels = names_attribute(&labels);
        let needs_texts = has_labels
            || !sets.relevance.is_empty()
            || !job.text_column.is_empty()
            || (Swapping::is_file(&job.swap) && self.0 != "debias");
        self.require("source.url", !needs_texts || !source.url.is_empty(), NEEDS_TEXTS)?;
        let problem = "without labels, a unit is the versions of one text";
        self.require("labels.unit_column", has_labels || labels.unit_column.is_empty(), problem)
    }

    fn measured(&self, job: &v1::Evaluate) -> Result<()> {
        self.model(job)?;
        self.present("out", &job.out)?;
        self.at_most("erasers", job.erasers.len(), MOST_ERASERS)?;
        job.erasers.iter().try_for_each(|url| self.present("erasers", url))?;
        job.labels.iter().try_for_each(|labels| self.labels(labels))?;
        job.evaluation.iter().try_for_each(|evaluation| self.evaluation(evaluation))
    }

    fn labels(&self, labels: &Labels) -> Result<()> {
        let Labels { axis, axis_words, file, label_column, label_columns, numeric_columns, .. } = labels;
        for (field, names) in [("labels.label_columns", label_columns), ("labels.numeric_columns", numeric_columns)] {
            self.require(field, !names.contains(&String::new()), "a column's name is empty")?;
            self.at_most(field, names.len(), MOST_ATTRIBUTES)?;
        }
        self.at_most("labels.classes", labels.classes.len(), MOST_CLASSES)?;
        self.field("labels.classes", Classes::parse(&labels.classes))?;
        let has_classes = !(file.is_empty() && label_column.is_empty() && label_columns.is_empty());
        let problem = message![argument("classes"), " needs ", argument("labels")];
        self.require("labels.classes", labels.classes.is_empty() || has_classes, problem)?;
        let words: BTreeSet<String> = axis.iter().map(|word| word.trim().to_lowercase()).collect();
        let is_pair = axis.len() == 2 && words.len() == 2 && !words.contains("");
        let problem = message!["an axis is two different words, as in ", argument_with("axis", "he,she")];
        self.require("labels.axis", axis.is_empty() || is_pair, problem)?;
        let problem = not_both(argument("axis"), argument("axis_words"));
        self.require("labels.axis_words", axis.is_empty() || axis_words.is_empty(), problem)?;
        let problem = not_both(argument("split_column"), argument("random_split"));
        self.require("labels.random_split", labels.split_column.is_empty() || !labels.random_split, problem)?;
        let has_one_source = file.is_empty() || (label_column.is_empty() && label_columns.is_empty());
        self.require("labels.label_column", has_one_source, not_both(argument("file"), argument("label_column")))
    }

    fn names<'a>(&self, field: &str, names: impl ExactSizeIterator<Item = &'a String>) -> Result<()> {
        self.at_most(field, names.len(), MOST_SETS)?;
        let mut seen = BTreeSet::new();
        names.into_iter().try_for_each(|name| {
            let is_name = (1..=200).contains(&name.len()) && name.chars().all(is_name_letter);
            let problem = format!("the name {} must be of letters, digits, \"-\", \"_\" and \".\"", quoted(name));
            self.require(field, is_name, problem)?;
            self.require(field, seen.insert(name), format!("two sets are called {}; rename one", quoted(name)))
        })
    }

    fn weats(&self, field: &str, tests: &[Weat]) -> Result<()> {
        self.names(field, tests.iter().map(|test| &test.id))?;
        for test in tests.iter().map(parse::weat) {
            for set in &test.sets {
                let problem = format!("the test {} needs words in each of x, y, a and b", quoted(&test.id));
                self.require(field, !set.words.is_empty(), problem)?;
                self.at_most(field, set.words.len(), MOST_WEAT_WORDS)?;
            }
        }
        Ok(())
    }

    fn evaluation(&self, evaluation: &Evaluation) -> Result<()> {
        for asked in &evaluation.metrics {
            let is_none = evaluation.metrics.len() == 1 && asked.trim().eq_ignore_ascii_case("none");
            let problem =
                format!("{} is not a family of metrics; use none alone, or any of {}", quoted(asked), family_list());
            self.require("evaluation.metrics", is_none || Family::named(asked).is_some(), problem)?;
        }
        let problem = message![argument("relevance"), " needs ", argument("queries")];
        self.require(
            "evaluation.relevance",
            evaluation.relevance.is_empty() || !evaluation.queries.is_empty(),
            problem,
        )?;
        self.weats("evaluation.weats", &evaluation.weats)?;
        self.names("evaluation.similarities", evaluation.similarities.iter().map(|set| &set.name))?;
        self.names("evaluation.analogies", evaluation.analogies.iter().map(|set| &set.name))?;
        for (field, sets) in
            [("evaluation.professions", &evaluation.professions), ("evaluation.neighbours", &evaluation.neighbours)]
        {
            self.names(field, sets.iter().map(|set| &set.name))?;
            self.at_most(field, sets.iter().map(|set| set.words.len()).sum(), MOST_QUERY_WORDS)?;
        }
        let mut scores = evaluation.similarities.iter().flat_map(|set| &set.pairs).map(|pair| pair.score);
        self.require("evaluation.similarities", scores.all(f64::is_finite), "a score is not a finite number")?;
        self.at_most("evaluation.random_control_runs", evaluation.random_control_runs as usize, 10_000)?;
        self.at_most("evaluation.fail_if", evaluation.fail_if.len(), MOST_SETS)?;
        evaluation.fail_if.iter().try_for_each(|condition| self.gate(condition, evaluation))
    }

    fn gate(&self, condition: &str, evaluation: &v1::Evaluation) -> Result<()> {
        let field = "evaluation.fail_if";
        self.field(field, Gate::parse(condition))?;
        let gate = Gate::parse(condition)?;
        let family = Family::named(gate.family());
        let problem =
            format!("{} is not a metric; its name starts with one of {}", quoted(&gate.metric), family_list());
        self.require(field, family.is_some(), problem)?;
        let is_wanted = family.is_some_and(|family| parse::families(evaluation).contains(&family));
        let problem = message![&gate.metric, " will not be computed; add ", gate.family(), " to ", argument("metrics")];
        self.require(field, is_wanted, problem)?;
        let problem = message!["delta(…) needs ", argument("baseline")];
        self.require(field, !gate.needs_baseline() || !evaluation.baseline.is_empty(), problem)
    }

    fn debias(&self, job: &Debias) -> Result<DebiasSpec> {
        let parsed = DebiasSpec::debias(job).map_err(|mut error| {
            error.subject = error.subject.map(|field| format!("spec.debias.{field}").into());
            error
        })?;
        let problem = not_both(argument("within_task"), argument("overall"));
        self.require("overall", !job.within_task || !job.overall, problem)?;
        let problem = not_both(argument("normalize"), argument("no_normalize"));
        self.require("no_normalize", !job.normalize || !job.no_normalize, problem)?;
        let methods = &parsed.methods;
        for method in methods {
            self.field("methods", method.check_attributes(&parsed.labelling.attributes))?;
        }
        let problem = message!["the method tie edits a model's token table, so it needs ", argument("model")];
        self.require("methods", !methods.contains(&Method::Tie) || !job.model.is_empty(), problem)?;
        let lacks_texts = parsed.model.as_ref().is_some_and(ModelSpec::lacks_texts);
        let has_weights = !self.is_endpoint("model", &job.model)?;
        self.require("methods", has_weights || methods[..] != [Method::Tie], format!("tie {NEEDS_WEIGHTS}"))?;
        self.require("source.url", !lacks_texts || (has_weights && parsed.can_go_unmeasured()), NEEDS_TEXTS)?;
        let uses_hard = methods.iter().any(|method| matches!(method, Method::Hard { .. }));
        self.require("methods", !uses_hard || job.model.is_empty(), "the method hard is for word vectors")?;
        let has_lists = [&job.pairs, &job.equalize, &job.keep].iter().any(|url| !url.is_empty());
        let problem = message!["the method hard needs ", argument("pairs")];
        self.require("pairs", !uses_hard || !job.pairs.is_empty(), problem)?;
        let lists = message![argument("pairs"), ", ", argument("equalize"), " and ", argument("keep")];
        self.require("pairs", uses_hard || !has_lists, message![lists, " are for ", argument_with("methods", "hard")])?;
        Ok(parsed)
    }

    /// What both GloVe jobs have.
    fn glove(&self, corpus: Option<&Corpus>, out: &str, window: u32, x_max: f64, epochs: u32) -> Result<()> {
        let corpus = corpus.cloned().unwrap_or_default();
        self.present("corpus.url", &corpus.url).and(self.present("out", out))?;
        self.field("corpus.encoding", formats::encoding(given(&corpus.encoding)))?;
        let is_range = corpus.max_length == 0 || corpus.max_length >= corpus.min_length;
        self.require("corpus.max_length", is_range, message!["it is under ", argument("min_length")])?;
        self.require("x_max", (0.0..1e12).contains(&x_max), "it must be a positive number")?;
        self.at_most("window", window as usize, 1000).and(self.at_most("epochs", epochs as usize, 10_000))
    }

    fn kind(&self, kind: &Kind) -> Result<()> {
        match kind {
            Kind::Debias(job) => self.measured(&parse::measuring(job)),
            Kind::Evaluate(job) => self.measured(job),
            Kind::Fold(job) => self
                .present("eraser", &job.eraser)
                .and(self.present("model", &job.model))
                .and(self.require("model", !self.is_endpoint("model", &job.model)?, format!("fold {NEEDS_WEIGHTS}")))
                .and(self.present("dest", &job.dest)),
            Kind::Apply(job) => self
                .present("eraser", &job.eraser)
                .and(self.source("source", job.source.as_ref()))
                .and(self.dest(&job.dest)),
            Kind::Convert(job) => self.source("source", job.source.as_ref()).and(self.dest(&job.dest)),
            Kind::Inspect(job) => self.source("source", job.source.as_ref()),
            Kind::Neighbours(job) => {
                self.source("source", job.source.as_ref())?;
                self.present("queries", &job.queries)?;
                let is_parquet = job.out.to_lowercase().ends_with(".parquet");
                self.require("out", is_parquet, "the output is Parquet, so its name must end in .parquet")?;
                self.at_most("columns", job.columns.len(), MOST_SETS)?;
                self.at_most("k", job.k as usize, 10_000)
            }
            Kind::GloveTrain(job) => self
                .glove(job.corpus.as_ref(), &job.out, job.window, job.x_max, job.epochs)
                .and(self.at_most("dim", job.dim as usize, 4096)),
            Kind::GloveDebias(job) => {
                self.glove(job.corpus.as_ref(), &job.out, job.window, job.x_max, job.epochs)?;
                self.present("model", &job.model)?;
                let problem = message!["give the test to correct, as in ", argument_with("weats", "caliskan#weat8")];
                self.require("weats", !job.weats.is_empty(), problem)?;
                self.weats("weats", &job.weats)?;
                self.weats("check_weats", &job.check_weats)?;
                self.names("analogies", job.analogies.iter().map(|set| &set.name))?;
                self.at_most("trials", job.trials as usize, 100)
            }
            Kind::Embed(job) => {
                self.present("texts", &job.texts)
                    .and(self.dest(&job.dest))
                    .and(self.field("encoding", formats::encoding(given(&job.encoding))))?;
                match &job.model {
                    Some(embed::Model::Vectors(vectors)) => self.source("vectors", Some(vectors)),
                    Some(embed::Model::SentenceModel(url)) => self.present("sentence_model", url),
                    Some(embed::Model::BagOfWords(size @ 1..)) => {
                        self.at_most("bag_of_words", *size as usize, limits::DIMENSIONS)
                    }
                    _ => {
                        let models = message!["give ", argument("model"), ", ", argument("vectors"), ", or "];
                        self.require("vectors", false, message![models, argument("bag_of_words"), " with a size"])
                    }
                }
            }
        }
    }
}
