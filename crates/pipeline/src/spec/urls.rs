//! Every URL of a spec, in one place, so that none can escape the access rules or redaction.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use unskew::v1::job_spec::Kind;
use unskew::v1::{AnalogySet, Corpus, Debias, Evaluate, Evaluation, Fold, JobSpec, Labels, Source, Weat, embed};
use unskew_store::{Error, Location, Result};

use super::model::Swapping;

/// In an input's URL, each stands for the name of an earlier run's folder.
const PLACEHOLDERS: [&str; 2] = ["{latest}", "{passed}"];

/// A URL field of a spec that is not empty.
pub struct Url<'a> {
    /// Such as `spec.debias.source.url`.
    pub field: String,
    pub text: &'a mut String,
    pub is_output: bool,
}

impl Url<'_> {
    /// All of it, or with a placeholder in it, the folder that will be searched.
    fn fixed_part(&self) -> &str {
        match PLACEHOLDERS.iter().filter_map(|placeholder| self.text.find(placeholder)).min() {
            Some(end) if !self.is_output => self.text[..end].rfind('/').map_or(".", |slash| &self.text[..=slash]),
            _ => self.text,
        }
    }

    /// Where it points, or with a placeholder in it, the folder that will be searched.
    pub fn location(&self) -> Result<Location> {
        Location::parse(self.fixed_part()).map_err(|error| error.about(&self.field))
    }
}

type Fields<'a> = Vec<(&'static str, &'a mut String)>;

fn source(source: &mut Option<Source>) -> Fields<'_> {
    let Some(Source { url, vocab, .. }) = source else { return Vec::new() };
    vec![("source.url", url), ("source.vocab", vocab)]
}

fn corpus(corpus: &mut Option<Corpus>) -> Fields<'_> {
    corpus.iter_mut().map(|corpus| ("corpus.url", &mut corpus.url)).collect()
}

fn measured<'a>(
    from: &'a mut Option<Source>,
    labels: &'a mut Option<Labels>,
    evaluation: &'a mut Option<Evaluation>,
) -> Fields<'a> {
    let mut fields = source(from);
    if let Some(Labels { file, axis_words, .. }) = labels {
        fields.extend([("labels.file", file), ("labels.axis_words", axis_words)]);
    }
    if let Some(Evaluation { baseline, queries, relevance, .. }) = evaluation {
        fields.extend([
            ("evaluation.baseline", baseline),
            ("evaluation.queries", queries),
            ("evaluation.relevance", relevance),
        ]);
    }
    fields
}

pub fn each_url(spec: &mut JobSpec) -> Vec<Url<'_>> {
    let Some(kind) = &mut spec.kind else { return Vec::new() };
    let name = kind.name();
    let (mut fields, more): (Fields, Fields) = match kind {
        Kind::Debias(Debias { source, labels, evaluation, pairs, equalize, keep, model, swap, out, .. }) => {
            let mut fields = measured(source, labels, evaluation);
            fields.extend([("pairs", pairs), ("equalize", equalize), ("keep", keep)]);
            (fields, vec![("model", model), ("swap", swap), ("out", out)])
        }
        Kind::Evaluate(Evaluate { source, labels, evaluation, model, swap, erasers, out, .. }) => {
            let mut fields = measured(source, labels, evaluation);
            fields.extend(erasers.iter_mut().map(|url| ("erasers", url)));
            (fields, vec![("model", model), ("swap", swap), ("out", out)])
        }
        Kind::Apply(job) => (source(&mut job.source), vec![("eraser", &mut job.eraser), ("dest", &mut job.dest)]),
        Kind::Fold(Fold { eraser, model, dest }) => (vec![("eraser", eraser), ("model", model)], vec![("dest", dest)]),
        Kind::Convert(job) => (source(&mut job.source), vec![("dest", &mut job.dest)]),
        Kind::Inspect(job) => (source(&mut job.source), Vec::new()),
        Kind::Neighbours(job) => (source(&mut job.source), vec![("queries", &mut job.queries), ("out", &mut job.out)]),
        Kind::GloveTrain(job) => (corpus(&mut job.corpus), vec![("vocab", &mut job.vocab), ("out", &mut job.out)]),
        Kind::GloveDebias(job) => (corpus(&mut job.corpus), vec![("model", &mut job.model), ("out", &mut job.out)]),
        Kind::Embed(job) => {
            let vectors = match &mut job.model {
                Some(embed::Model::Vectors(vectors)) => {
                    vec![("vectors.url", &mut vectors.url), ("vectors.vocab", &mut vectors.vocab)]
                }
                Some(embed::Model::SentenceModel(url)) => vec![("sentence_model", url)],
                _ => Vec::new(),
            };
            (vectors, vec![("texts", &mut job.texts), ("dest", &mut job.dest)])
        }
    };
    fields.extend(more);
    let url =
        |(field, text)| Url { field: format!("spec.{name}.{field}"), text, is_output: matches!(field, "out" | "dest") };
    let is_url =
        |(field, text): &(&str, &mut String)| if *field == "swap" { Swapping::is_file(text) } else { !text.is_empty() };
    fields.into_iter().filter(is_url).map(url).collect()
}

fn relative_paths(spec: &mut JobSpec) -> impl Iterator<Item = Url<'_>> {
    each_url(spec).into_iter().filter(|url| !url.text.contains("://") && Path::new(url.text.as_str()).is_relative())
}

/// Makes a spec's relative paths start at this process's working folder, unless it names one. A coordinator has another.
pub fn set_working_folder(spec: &mut JobSpec) -> Result<()> {
    if spec.working_folder.is_empty() && relative_paths(spec).next().is_some() {
        spec.working_folder =
            std::env::current_dir().map_err(|error| Error::input(error.to_string()))?.to_string_lossy().into_owned();
    }
    Ok(())
}

/// The paths that the user gave as relative ones: how messages name each, and how it was typed. The longest is first.
#[derive(Debug, Clone)]
pub struct TypedPaths(Vec<(String, String)>);

impl TypedPaths {
    /// Makes the spec's paths absolute, and remembers what they were.
    pub fn resolve(spec: &mut JobSpec) -> Result<Self> {
        let folder = PathBuf::from(&spec.working_folder);
        if !spec.working_folder.is_empty() && folder.is_relative() {
            return Err(Error::input("it must be an absolute path").about("spec.working_folder"));
        }
        let mut paths = Vec::new();
        for url in relative_paths(spec) {
            let typed = url.fixed_part().trim_end_matches(std::path::is_separator).to_owned();
            let absolute =
                std::path::absolute(folder.join(&*url.text)).map_err(|error| Error::input(error.to_string()))?;
            *url.text = absolute.to_string_lossy().into_owned();
            let shown = url.location()?.to_string();
            // The root gives nothing away, and every other path starts with it.
            if shown != "/" {
                paths.push((shown, typed));
            }
        }
        paths.sort_by_key(|(absolute, _)| Reverse(absolute.len()));
        Ok(Self(paths))
    }

    /// A text in which those paths, and the files under them, are named as they were typed.
    pub fn restore(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (absolute, typed)| {
            let mut pieces = text.split(absolute.as_str());
            let mut restored = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let starts_path = restored.is_empty() || restored.ends_with([' ', '"']);
                restored.extend([if starts_path { typed.as_str() } else { absolute.as_str() }, piece]);
            }
            restored
        })
    }
}

/// A spec fit to show: without its working folder, the words of its evaluation sets, and query strings, which may be
/// signatures.
pub fn abridged(spec: &JobSpec) -> JobSpec {
    let mut spec = JobSpec { working_folder: String::new(), ..spec.clone() };
    for url in each_url(&mut spec) {
        if let Ok(web @ Location::Web(_)) = Location::parse(url.text) {
            // A fragment names a model or a space, and is never sent.
            let fragment = url.text.find('#').map_or("", |at| &url.text[at..]);
            *url.text = format!("{web}{fragment}");
        }
    }
    let evaluation = match &mut spec.kind {
        Some(Kind::Debias(job)) => job.evaluation.as_mut(),
        Some(Kind::Evaluate(job)) => job.evaluation.as_mut(),
        Some(Kind::GloveDebias(job)) => {
            empty_sets(job.weats.iter_mut().chain(&mut job.check_weats), &mut job.analogies);
            None
        }
        _ => None,
    };
    if let Some(evaluation) = evaluation {
        empty_sets(evaluation.weats.iter_mut(), &mut evaluation.analogies);
        for set in evaluation.professions.iter_mut().chain(&mut evaluation.neighbours) {
            set.words.clear();
        }
        for set in &mut evaluation.similarities {
            set.pairs.clear();
        }
    }
    spec
}

fn empty_sets<'a>(weats: impl Iterator<Item = &'a mut Weat>, analogies: &mut [AnalogySet]) {
    for set in weats.flat_map(|test| [&mut test.x, &mut test.y, &mut test.a, &mut test.b]).flatten() {
        set.words.clear();
    }
    for set in analogies {
        set.questions.clear();
    }
}
