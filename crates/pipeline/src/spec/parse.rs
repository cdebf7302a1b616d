//! A checked spec's fields as typed values. Protobuf's empty strings and zeros end here.

use unskew::v1;
use unskew_core::Method;
use unskew_core::labels::{Attribute, AttributeKind};
use unskew_core::methods::Settings;
use unskew_core::metrics::{Evaluation, Family};
use unskew_core::words::{AnalogySet, SimilaritySet, Weat, WordSet, caliskan};
use unskew_store::Result;
use unskew_store::output::Target;

use super::model::ModelSpec;
use super::{given, owned};

const DEFAULT_POLES: [&str; 2] = ["he", "she"];

/// A source, and how to read it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reading {
    pub url: String,
    pub token_column: Option<String>,
    pub vector_column: Option<String>,
    pub vocab: Option<String>,
    pub encoding: Option<String>,
}

impl Reading {
    pub fn new(source: Option<&v1::Source>) -> Self {
        source.map_or_else(Self::default, |source| Self {
            url: source.url.clone(),
            token_column: owned(&source.token_column),
            vector_column: owned(&source.vector_column),
            vocab: owned(&source.vocab),
            encoding: owned(&source.encoding),
        })
    }
}

#[derive(Debug, Clone)]
pub enum Poles {
    Words([String; 2]),
    /// The URL of a table of `token` and `pole`.
    File(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum LabelSource {
    Axis,
    File(String),
    Column(String),
}

impl LabelSource {
    pub fn column(&self) -> Option<&String> {
        if let Self::Column(name) = self { Some(name) } else { None }
    }
}

/// Where labels come from.
#[derive(Debug, Clone)]
pub struct Labelling {
    /// Of the first attribute. The others are columns.
    pub source: LabelSource,
    /// One or more, those of classes first.
    pub attributes: Vec<Attribute>,
    /// An axis may also be given beside other labels, for the metrics that need one.
    pub poles: Option<Poles>,
    /// The spellings of each class, if the user named them.
    pub classes: Vec<String>,
    /// The column that a file of labels names rows by, if the user gave one.
    pub token_column: Option<String>,
    pub split_column: Option<String>,
    pub group_column: Option<String>,
    pub task_column: Option<String>,
    pub unit_column: Option<String>,
    /// Whether a column named `split` is to be passed over.
    pub random_split: bool,
    /// With `None`, whether there is a task.
    pub within_task: Option<bool>,
    pub encoding: Option<String>,
    /// Whether the user said nothing about labels.
    pub is_default: bool,
}

impl Labelling {
    fn new(labels: &v1::Labels, reading: &Reading) -> Self {
        let described = |kind| move |name: &String| Attribute { name: name.clone(), kind };
        let classes = [&labels.label_column].into_iter().filter(|name| !name.is_empty()).chain(&labels.label_columns);
        let numbers = labels.numeric_columns.iter().map(described(AttributeKind::Number));
        let mut attributes: Vec<Attribute> = classes.map(described(AttributeKind::Classes)).chain(numbers).collect();
        let source = match (owned(&labels.file), attributes.first()) {
            (Some(url), _) => {
                attributes.insert(0, Attribute::default());
                LabelSource::File(url)
            }
            (_, Some(first)) => LabelSource::Column(first.name.clone()),
            _ => {
                attributes.push(Attribute { kind: AttributeKind::Axis, ..Attribute::default() });
                LabelSource::Axis
            }
        };
        let poles = match (owned(&labels.axis_words), &labels.axis[..]) {
            (Some(url), _) => Some(Poles::File(url)),
            (_, [first, second]) => Some(Poles::Words([first, second].map(|word| word.trim().to_owned()))),
            _ => (source == LabelSource::Axis).then(|| Poles::Words(DEFAULT_POLES.map(str::to_owned))),
        };
        Self {
            source,
            attributes,
            poles,
            split_column: owned(&labels.split_column),
            group_column: owned(&labels.group_column),
            task_column: owned(&labels.task_column),
            unit_column: owned(&labels.unit_column),
            random_split: labels.random_split,
            classes: labels.classes.clone(),
            token_column: reading.token_column.clone(),
            within_task: None,
            encoding: reading.encoding.clone(),
            is_default: *labels == v1::Labels::default(),
        }
    }

    pub fn has_default_axis(&self) -> bool {
        let Some(Poles::Words(words)) = &self.poles else { return false };
        DEFAULT_POLES.iter().all(|pole| words.iter().any(|word| word.eq_ignore_ascii_case(pole)))
    }

    /// The source's columns that it reads.
    pub fn columns(&self) -> Vec<String> {
        let others =
            [&self.split_column, &self.group_column, &self.task_column, &self.unit_column].into_iter().flatten();
        let more = self.attributes[1..].iter().map(|attribute| &attribute.name);
        self.source.column().into_iter().chain(more).chain(others).cloned().collect()
    }
}

/// The URLs of the words of `hard`.
#[derive(Debug, Clone, Default)]
pub struct HardFiles {
    pub pairs: Option<String>,
    pub equalize: Option<String>,
    pub keep: Option<String>,
}

/// What a job is to do.
#[derive(Debug, Clone)]
pub enum Planned {
    Debias(Box<DebiasSpec>),
    Apply(v1::Apply),
    Convert(v1::Convert),
    Inspect(Reading),
    Neighbours(v1::Neighbours),
    Embed(v1::Embed),
    Fold(v1::Fold),
    GloveTrain(v1::GloveTrain),
    GloveDebias(v1::GloveDebias),
}

/// A `debias` job, or with no methods an `evaluate`.
#[derive(Debug, Clone)]
pub struct DebiasSpec {
    pub reading: Reading,
    /// With one, the source is texts.
    pub model: Option<ModelSpec>,
    pub labelling: Labelling,
    /// Each once. The words of `hard` are still to be read.
    pub methods: Vec<Method>,
    pub has_default_methods: bool,
    pub hard_files: HardFiles,
    /// With `None`, whether the rows have unit length.
    pub normalize: Option<bool>,
    pub refit: bool,
    pub output_format: Option<Target>,
    pub evaluation: Evaluation,
    /// Their URL. The evaluation's queries are still to be read.
    pub queries: Option<String>,
    /// The URL of judgements of what is relevant to them.
    pub relevance: Option<String>,
    /// The URLs of saved erasers to measure.
    pub erasers: Vec<String>,
    pub gates: Vec<String>,
    pub baseline: Option<String>,
}

/// The fields that `debias` shares with `evaluate`.
pub(super) fn measuring(job: &v1::Debias) -> v1::Evaluate {
    let v1::Debias { source, out, labels, evaluation, model, text_column, swap, .. } = job.clone();
    v1::Evaluate { source, out, labels, evaluation, model, text_column, swap, erasers: Vec::new() }
}

/// What a flag and its opposite say, if either is set.
fn choice(yes: bool, no: bool) -> Option<bool> {
    (yes || no).then_some(yes)
}

impl DebiasSpec {
    /// An error's subject is the field at fault.
    pub fn debias(job: &v1::Debias) -> Result<Self> {
        let mut measuring = Self::evaluate(&measuring(job));
        measuring.labelling.within_task = choice(job.within_task, job.overall);
        let model = measuring.model.as_ref();
        let usual: &[&str] =
            if model.is_some_and(|model| model.makes_labels) { &["counterfactual", "tie"] } else { &["mp"] };
        let chosen: Vec<&str> = job.methods.iter().map(String::as_str).collect();
        let own_fields = [("rounds", job.rounds), ("rank", job.rank)].into_iter().filter(|&(_, value)| value > 0);
        let mut settings: Settings = own_fields.map(|(name, value)| (name.to_owned(), value.into())).collect();
        settings.extend(job.settings.clone());
        // Texts have no format of vectors to keep.
        let ending = given(&job.output_format).or(model.map(|_| "parquet"));
        Ok(Self {
            refit: job.refit,
            methods: Method::chosen(if chosen.is_empty() { usual } else { &chosen }, &settings)?,
            has_default_methods: chosen.is_empty(),
            hard_files: HardFiles { pairs: owned(&job.pairs), equalize: owned(&job.equalize), keep: owned(&job.keep) },
            normalize: choice(job.normalize, job.no_normalize),
            output_format: ending.map(Target::from_ending).transpose().map_err(|error| error.about("output_format"))?,
            ..measuring
        })
    }

    /// Its evaluation, with the built-in association tests if it is about gender and the user gave none.
    pub fn evaluation_with_tests(&self, is_about_gender: bool) -> Evaluation {
        let mut evaluation = self.evaluation.clone();
        if is_about_gender && evaluation.weats.is_empty() && evaluation.reads_weats() {
            evaluation.weats = caliskan();
        }
        evaluation
    }

    /// Whether swapped versions of some texts are measured.
    pub fn tests_swaps(&self) -> bool {
        self.model.as_ref().is_some_and(|model| model.makes_labels || model.is_swap_given)
            || self.methods.contains(&Method::Tie)
    }

    /// Whether the job is still worth doing if no text can be embedded.
    pub fn can_go_unmeasured(&self) -> bool {
        self.methods.contains(&Method::Tie) && (self.methods.len() == 1 || self.has_default_methods)
    }

    pub fn evaluate(job: &v1::Evaluate) -> Self {
        let reading = Reading::new(job.source.as_ref());
        let asked = job.evaluation.clone().unwrap_or_default();
        let model = ModelSpec::new(job);
        let labels = model.iter().fold(job.labels.clone().unwrap_or_default(), |labels, model| model.completed(labels));
        Self {
            labelling: Labelling::new(&labels, &reading),
            model,
            reading,
            methods: Vec::new(),
            has_default_methods: false,
            hard_files: HardFiles::default(),
            normalize: None,
            refit: false,
            queries: owned(&asked.queries),
            relevance: owned(&asked.relevance),
            erasers: job.erasers.clone(),
            output_format: None,
            evaluation: evaluation(&asked),
            baseline: owned(&asked.baseline),
            gates: asked.fail_if,
        }
    }
}

pub(super) fn families(asked: &v1::Evaluation) -> Vec<Family> {
    if asked.metrics.is_empty() {
        return Family::all().collect();
    }
    asked.metrics.iter().filter_map(|name| Family::named(name)).collect()
}

fn evaluation(asked: &v1::Evaluation) -> Evaluation {
    let similarity = |set: &v1::SimilaritySet| SimilaritySet {
        name: set.name.clone(),
        pairs: set.pairs.iter().map(|pair| ([pair.word1.clone(), pair.word2.clone()], pair.score)).collect(),
    };
    Evaluation {
        families: families(asked),
        weats: asked.weats.iter().map(weat).collect(),
        similarities: asked.similarities.iter().map(similarity).collect(),
        analogies: asked.analogies.iter().map(analogies).collect(),
        professions: asked.professions.iter().map(word_set).collect(),
        neighbours: asked.neighbours.iter().map(word_set).collect(),
        random_control_runs: asked.random_control_runs,
        ..Evaluation::default()
    }
}

fn word_set(set: &v1::WordSet) -> WordSet {
    WordSet { name: set.name.clone(), words: set.words.clone() }
}

pub fn weat(test: &v1::Weat) -> Weat {
    let sets = [&test.x, &test.y, &test.a, &test.b].map(|set| set.as_ref().map(word_set).unwrap_or_default());
    Weat { id: test.id.clone(), sets, is_built_in: false, word_of: [].into() }
}

pub fn analogies(set: &v1::AnalogySet) -> AnalogySet {
    let questions = set.questions.iter().cloned().map(|v1::Analogy { a, b, c, d }| [a, b, c, d]);
    AnalogySet { name: set.name.clone(), questions: questions.collect() }
}
