//! Every URL of a spec, in one place, so that none can escape the access rules or redaction.

use unskew::v1::job_spec::Kind;
use unskew::v1::{AnalogySet, Corpus, Evaluation, JobSpec, Labels, Source, Weat, embed};
use unskew_store::{Error, Location, Result};

/// A URL field of a spec that is not empty.
pub struct Url<'a> {
    /// Such as `spec.debias.source.url`.
    pub field: String,
    pub text: &'a mut String,
    pub is_output: bool,
}

impl Url<'_> {
    /// Where it points, or with a placeholder in it, the folder that will be searched.
    pub fn location(&self) -> Result<Location> {
        let fixed = ["{latest}", "{passed}"]
            .iter()
            .filter_map(|placeholder| self.text.find(placeholder))
            .min()
            .filter(|_| !self.is_output);
        let text = fixed
            .map_or(self.text.as_str(), |end| self.text[..end].rfind('/').map_or(".", |slash| &self.text[..=slash]));
        Location::parse(text).map_err(|error| error.about(&self.field))
    }
}

type Fields<'a> = Vec<(&'static str, &'a mut String)>;

fn source(source: &mut Option<Source>) -> Fields<'_> {
    source
        .iter_mut()
        .flat_map(|source| [("source.url", &mut source.url), ("source.vocab", &mut source.vocab)])
        .collect()
}

fn corpus(corpus: &mut Option<Corpus>) -> Fields<'_> {
    corpus.iter_mut().map(|corpus| ("corpus.url", &mut corpus.url)).collect()
}

fn measured<'a>(
    from: &'a mut Option<Source>,
    labels: &'a mut Option<Labels>,
    evaluation: &'a mut Option<Evaluation>,
) -> Fields<'a> {
    let labels = labels
        .iter_mut()
        .flat_map(|labels| [("labels.file", &mut labels.file), ("labels.axis_words", &mut labels.axis_words)]);
    source(from)
        .into_iter()
        .chain(labels)
        .chain(evaluation.iter_mut().flat_map(|evaluation| {
            [("evaluation.baseline", &mut evaluation.baseline), ("evaluation.queries", &mut evaluation.queries)]
        }))
        .collect()
}

pub fn each_url(spec: &mut JobSpec) -> Vec<Url<'_>> {
    let Some(kind) = &mut spec.kind else { return Vec::new() };
    let name = kind.name();
    let (mut fields, more): (Fields, Fields) = match kind {
        Kind::Debias(job) => (
            measured(&mut job.source, &mut job.labels, &mut job.evaluation),
            vec![
                ("pairs", &mut job.pairs),
                ("equalize", &mut job.equalize),
                ("keep", &mut job.keep),
                ("model", &mut job.model),
                ("swap", &mut job.swap),
                ("out", &mut job.out),
            ],
        ),
        Kind::Evaluate(job) => (
            measured(&mut job.source, &mut job.labels, &mut job.evaluation),
            vec![("model", &mut job.model), ("swap", &mut job.swap), ("out", &mut job.out)],
        ),
        Kind::Apply(job) => (source(&mut job.source), vec![("eraser", &mut job.eraser), ("dest", &mut job.dest)]),
        Kind::Fold(job) => {
            (vec![("eraser", &mut job.eraser), ("model", &mut job.model)], vec![("dest", &mut job.dest)])
        }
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
    fields.into_iter().filter(|(_, text)| !text.is_empty()).map(url).collect()
}

/// Resolves a spec's paths against this process's working folder. A coordinator has another.
pub fn make_paths_absolute(spec: &mut JobSpec) -> Result<()> {
    for url in each_url(spec).into_iter().filter(|url| !url.text.contains("://")) {
        *url.text = std::path::absolute(&*url.text).map_err(Error::input)?.to_string_lossy().into_owned();
    }
    Ok(())
}

/// A spec fit to show: without the words of its evaluation sets, and without query strings, which may be signatures.
pub fn abridged(spec: &JobSpec) -> JobSpec {
    let mut spec = spec.clone();
    for url in each_url(&mut spec) {
        if let Ok(web @ Location::Web(_)) = Location::parse(url.text) {
            *url.text = web.to_string();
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
