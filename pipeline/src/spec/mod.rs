//! Checks a spec before any work is done. An error's subject is the path of the field at fault.

mod urls;

use std::collections::BTreeSet;
use std::time::SystemTime;

use prost::Message;
use unskew::v1::job_spec::Kind;
use unskew::v1::{Corpus, Debias, Evaluation, JobSpec, Labels, Source, Weat, embed};
use unskew_store::output::Target;
use unskew_store::{Error, Location, Result, formats, limits, quoted};

pub use self::urls::{Url, abridged, each_url};
use crate::methods::{METHODS, Method};
use crate::metrics::gates::Gate;
use crate::metrics::{self, weat};

const LONGEST_URL: usize = 8192;
const MOST_SETS: usize = 100;
const MOST_WEAT_WORDS: usize = 1000;
const MOST_QUERY_WORDS: usize = 5000;

/// A spec that has passed its checks. Only such a spec can be run.
#[derive(Debug, Clone)]
pub struct CheckedSpec {
    pub(crate) spec: JobSpec,
    pub(crate) kind: Kind,
    output: Option<Location>,
}

pub(crate) fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

pub(crate) fn encoding(source: Option<&Source>) -> Option<&str> {
    given(&source?.encoding)
}

/// Whether a letter may stand in the name of a set, which becomes part of metric names and gates.
pub(crate) fn is_name_letter(letter: char) -> bool {
    letter.is_alphanumeric() || "-_.".contains(letter)
}

/// The methods of a job, each once.
pub(crate) fn methods(job: &Debias) -> Vec<&'static Method> {
    let mut seen = BTreeSet::new();
    let named: Vec<_> =
        job.methods.iter().filter_map(|name| Method::named(name)).filter(|method| seen.insert(method.name)).collect();
    if named.is_empty() { vec![&METHODS[0]] } else { named }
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

    fn require(&self, field: &str, holds: bool, problem: impl std::fmt::Display) -> Result<()> {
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
        self.field(&format!("{field}.encoding"), formats::encoding(encoding(source)))
    }

    fn dest(&self, dest: &str) -> Result<()> {
        self.present("dest", dest)?;
        self.field("dest", Target::from_name(dest))
    }

    fn measured(
        &self,
        source: Option<&Source>,
        out: &str,
        labels: Option<&Labels>,
        evaluation: Option<&Evaluation>,
    ) -> Result<()> {
        self.source("source", source)?;
        self.present("out", out)?;
        if let Some(Labels { axis, axis_words, file, label_column, .. }) = labels {
            let is_pair = matches!(&axis[..], [a, b] if !a.trim().is_empty() && !b.trim().is_empty() && a.trim().to_lowercase() != b.trim().to_lowercase());
            self.require(
                "labels.axis",
                axis.is_empty() || is_pair,
                "an axis is two different words, as in --axis he,she",
            )?;
            self.require(
                "labels.axis_words",
                axis.is_empty() || axis_words.is_empty(),
                "give --axis or --axis-words, not both",
            )?;
            self.require(
                "labels.label_column",
                file.is_empty() || label_column.is_empty(),
                "give --labels or --label-column, not both",
            )?;
        }
        evaluation.map_or(Ok(()), |evaluation| self.evaluation(evaluation))
    }

    fn names<'a>(&self, field: &str, names: impl ExactSizeIterator<Item = &'a String>) -> Result<()> {
        self.at_most(field, names.len(), MOST_SETS)?;
        let mut seen = BTreeSet::new();
        names.into_iter().try_for_each(|name| {
            let is_name = (1..=200).contains(&name.len()) && name.chars().all(is_name_letter);
            self.require(
                field,
                is_name,
                format!("the name {} must be of letters, digits, \"-\", \"_\" and \".\"", quoted(name)),
            )?;
            self.require(field, seen.insert(name), format!("two sets are called {}; rename one", quoted(name)))
        })
    }

    fn weats(&self, field: &str, tests: &[Weat]) -> Result<()> {
        self.names(field, tests.iter().map(|test| &test.id))?;
        tests.iter().flat_map(|test| weat::sets(test).map(|set| (test, set))).try_for_each(|(test, set)| {
            self.require(
                field,
                !set.words.is_empty(),
                format!("the test {} needs words in each of x, y, a and b", quoted(&test.id)),
            )?;
            self.at_most(field, set.words.len(), MOST_WEAT_WORDS)
        })
    }

    fn evaluation(&self, evaluation: &Evaluation) -> Result<()> {
        let families = || metrics::family_names().collect::<Vec<_>>().join(", ");
        let is_family = |name: &str| metrics::family_names().any(|family| family.eq_ignore_ascii_case(name.trim()));
        for asked in &evaluation.metrics {
            let is_known =
                is_family(asked) || (evaluation.metrics.len() == 1 && asked.trim().eq_ignore_ascii_case("none"));
            self.require(
                "evaluation.metrics",
                is_known,
                format!("{} is not a family of metrics; use none alone, or any of {}", quoted(asked), families()),
            )?;
        }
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
        evaluation.fail_if.iter().try_for_each(|condition| {
            let field = "evaluation.fail_if";
            self.field(field, Gate::parse(condition))?;
            let gate = Gate::parse(condition)?;
            let family = gate.metric.split('/').next().unwrap_or_default();
            self.require(
                field,
                is_family(family),
                format!("{} is not a metric; its name starts with one of {}", quoted(&gate.metric), families()),
            )?;
            self.require(
                field,
                metrics::wants(evaluation, family),
                format!("{} will not be computed; add {family} to --metrics", gate.metric),
            )?;
            self.require(field, !gate.needs_baseline() || !evaluation.baseline.is_empty(), "delta(…) needs --baseline")
        })
    }

    fn debias(&self, job: &Debias) -> Result<()> {
        self.measured(job.source.as_ref(), &job.out, job.labels.as_ref(), job.evaluation.as_ref())?;
        for name in &job.methods {
            let known = METHODS.map(|method| method.name).join(", ");
            self.require(
                "methods",
                Method::named(name).is_some(),
                format!("the method {} is not known; use {known}", quoted(name)),
            )?;
        }
        let uses = |name: &str| methods(job).iter().any(|method| method.name == name);
        let has_lists = [&job.pairs, &job.equalize, &job.keep].iter().any(|url| !url.is_empty());
        self.require("pairs", !uses("hard") || !job.pairs.is_empty(), "the method hard needs --pairs")?;
        self.require("pairs", uses("hard") || !has_lists, "--pairs, --equalize and --keep are for --method hard")?;
        self.require("rank", uses("random") || job.rank == 0, "--rank is for --method random")?;
        self.require("rounds", uses("inlp") || job.rounds == 0, "--rounds is for --method inlp")?;
        self.at_most("rank", job.rank as usize, 4096)?;
        self.at_most("rounds", job.rounds as usize, 1000)?;
        self.field("output_format", given(&job.output_format).map(Target::from_ending).transpose())
    }

    /// What both GloVe jobs have.
    fn glove(&self, corpus: Option<&Corpus>, out: &str, window: u32, x_max: f64, epochs: u32) -> Result<()> {
        let corpus = corpus.cloned().unwrap_or_default();
        self.present("corpus.url", &corpus.url).and(self.present("out", out))?;
        self.field("corpus.encoding", formats::encoding(given(&corpus.encoding)))?;
        self.require(
            "corpus.max_length",
            corpus.max_length == 0 || corpus.max_length >= corpus.min_length,
            "it is under --min-length",
        )?;
        self.require("x_max", (0.0..1e12).contains(&x_max), "it must be a positive number")?;
        self.at_most("window", window as usize, 1000).and(self.at_most("epochs", epochs as usize, 10_000))
    }

    fn kind(&self, kind: &Kind) -> Result<()> {
        match kind {
            Kind::Debias(job) => self.debias(job),
            Kind::Evaluate(job) => {
                self.measured(job.source.as_ref(), &job.out, job.labels.as_ref(), job.evaluation.as_ref())
            }
            Kind::Apply(job) => self
                .present("eraser", &job.eraser)
                .and(self.source("source", job.source.as_ref()))
                .and(self.dest(&job.dest)),
            Kind::Convert(job) => self.source("source", job.source.as_ref()).and(self.dest(&job.dest)),
            Kind::Inspect(job) => self.source("source", job.source.as_ref()),
            Kind::Neighbours(job) => {
                self.source("source", job.source.as_ref())?;
                self.present("queries", &job.queries)?;
                self.require(
                    "out",
                    job.out.to_lowercase().ends_with(".parquet"),
                    "the output is Parquet, so its name must end in .parquet",
                )?;
                self.at_most("k", job.k as usize, 10_000)
            }
            Kind::GloveTrain(job) => self
                .glove(job.corpus.as_ref(), &job.out, job.window, job.x_max, job.epochs)
                .and(self.at_most("dim", job.dim as usize, 4096)),
            Kind::GloveDebias(job) => {
                self.glove(job.corpus.as_ref(), &job.out, job.window, job.x_max, job.epochs)
                    .and(self.present("model", &job.model))?;
                self.require("weats", !job.weats.is_empty(), "give the test to correct, as in --weat caliskan#weat8")?;
                self.weats("weats", &job.weats).and(self.weats("check_weats", &job.check_weats))?;
                self.names("analogies", job.analogies.iter().map(|set| &set.name)).and(self.at_most(
                    "trials",
                    job.trials as usize,
                    100,
                ))
            }
            Kind::Embed(job) => {
                self.present("texts", &job.texts)
                    .and(self.dest(&job.dest))
                    .and(self.field("encoding", formats::encoding(given(&job.encoding))))?;
                match &job.model {
                    Some(embed::Model::Vectors(vectors)) => self.source("vectors", Some(vectors)),
                    Some(embed::Model::BagOfWords(size @ 1..)) => {
                        self.at_most("bag_of_words", *size as usize, limits::DIMENSIONS)
                    }
                    _ => self.require("vectors", false, "give --vectors, or --bag-of-words with a size"),
                }
            }
        }
    }
}

impl CheckedSpec {
    /// `accepted` is what `{time}` stands for in the output, as in `2030-01-31T020000Z`.
    pub fn new(mut spec: JobSpec, accepted: SystemTime) -> Result<Self> {
        let stamp = prost_types::Timestamp { nanos: 0, ..accepted.into() }.to_string().replace(':', "");
        each_url(&mut spec)
            .into_iter()
            .filter(|url| url.is_output)
            .for_each(|url| *url.text = url.text.replace("{time}", &stamp));
        if spec.encoded_len() > unskew::LARGEST_SPEC_BYTES {
            return Err(Error::input("it is over the limit of 16 MiB")
                .about("spec")
                .fix("use smaller evaluation sets"));
        }
        let kind =
            spec.kind.clone().ok_or_else(|| Error::input("it names no kind of job, such as debias").about("spec"))?;
        Checker(kind.name()).kind(&kind)?;
        let mut output = None;
        for url in each_url(&mut spec) {
            if url.text.len() > LONGEST_URL {
                return Err(
                    Error::input(format!("the URL is longer than the limit of {LONGEST_URL} bytes")).about(url.field)
                );
            }
            match url.location()? {
                Location::Web(_) | Location::Hub(_) if url.is_output => {
                    return Err(
                        Error::input("an output must be a path or an s3://, gs:// or az:// URL").about(url.field)
                    );
                }
                location if url.is_output => output = Some(location),
                _ => {}
            }
        }
        Ok(Self { spec, kind, output })
    }

    pub fn spec(&self) -> &JobSpec {
        &self.spec
    }

    /// The file or folder that the job writes, if it writes one.
    pub fn output(&self) -> Option<&Location> {
        self.output.as_ref()
    }

    /// Checks every URL against a store's access rules. They are checked again as each is opened.
    pub fn permit(&self, store: &unskew_store::Store) -> Result<()> {
        each_url(&mut self.spec.clone()).iter().try_for_each(|url| store.permit(&url.location()?))
    }
}
