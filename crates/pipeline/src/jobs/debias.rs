//! `debias`, and `evaluate`, which is the same job without methods: a [`Study`] of stored rows.

use unskew_core::message::message;
use unskew_core::methods::HardWords;
use unskew_core::metrics::Evaluation;
use unskew_core::words::{Lexicon, Table};
use unskew_core::{Eraser, Method, Precision, Reembedded, Study};
use unskew_encoder::tie::Tied;
use unskew_store::output::{FilePlan, Output};
use unskew_store::source::{Source, fetch};
use unskew_store::{Number, Result, Store, sheet};

use super::erased::Outputs;
use super::job::Job;
use super::read::{self, Read};
use super::sentences::{Embedded, Embedder, SentenceModel, StudyTexts, Unrunnable};
use super::{queries, relevance, tie, write};
use crate::baseline::Baseline;
use crate::labels::{Labels, Purpose, SourceColumns};
use crate::spec::DebiasSpec;
use crate::{gates, reporting};

const PAIR_COLUMNS: [&[&str]; 2] =
    [&["word1", "word 1", "first", "female", "a"], &["word2", "word 2", "second", "male", "b"]];

/// The vectors of a study, however the job came by them.
struct Vectors {
    /// The rows that are fitted on and measured.
    read: Read,
    /// The user's texts, where those rows are only their swapped versions.
    unswapped: Option<Source>,
    evaluation: Evaluation,
    /// With `None`, the evaluation's words are among the rows.
    lexicon: Option<Lexicon>,
    model: Option<Embedder>,
    tied: Option<(Tied, Embedded)>,
}

/// What earlier jobs left for this one. It is read before any long work.
struct Earlier {
    baseline: Option<Baseline>,
    /// Each with its file's name.
    erasers: Vec<(Eraser, String)>,
}

impl Earlier {
    fn read(job: &mut Job, asked: &DebiasSpec) -> Result<Self> {
        let runner = job.runner;
        let is_erasing = !asked.methods.is_empty() || !asked.erasers.is_empty();
        let read_baseline =
            |url: &String| runner.step("read baseline", || Baseline::read(runner.store, url, is_erasing));
        let baseline = asked.baseline.as_ref().map(read_baseline).transpose()?.flatten();
        let read_eraser =
            |(number, url): (usize, &String)| write::read_eraser(job, &format!("read eraser {number}"), url);
        let erasers: Vec<_> = (1..).zip(&asked.erasers).map(read_eraser).collect::<Result<_>>()?;
        job.warn(erasers.iter().filter_map(|(eraser, _)| write::stored_caveat(eraser)));
        Ok(Self { baseline, erasers })
    }
}

pub fn run(job: &mut Job, asked: &DebiasSpec) -> Result<()> {
    let output = job.claim(true)?;
    let earlier = Earlier::read(job, asked)?;
    let Some(spec) = &asked.model else {
        let vectors = stored(job, asked)?;
        return study(job, asked, output, vectors, earlier);
    };
    let model = match Embedder::open(job, &spec.url)? {
        Ok(Embedder::Local(model)) if spec.lacks_texts() => {
            let reason = "there are no texts to swap those words in".into();
            return tie::unmeasured(job, asked, spec, output, &model.folder, reason);
        }
        Ok(model) => model,
        Err(Unrunnable { folder, reason }) if asked.can_go_unmeasured() => {
            return tie::unmeasured(job, asked, spec, output, &folder, reason.problem().clone());
        }
        Err(Unrunnable { reason, .. }) => return Err(reason),
    };
    for (eraser, name) in &earlier.erasers {
        write::check_model(eraser, &model.id()).map_err(|error| error.about(name))?;
    }
    let texts = StudyTexts::read(job, asked, spec)?;
    let tied = match model.local() {
        Some(model) => tie::apply(job, asked, spec, &model.folder)?
            .map(|tied| (SentenceModel { folder: tied.model.folder.clone(), ..model.clone() }, tied)),
        None => {
            job.warn(
                asked.methods.contains(&Method::Tie).then_some("tie is left out, since it needs the model's weights"),
            );
            None
        }
    };
    let Embedded { measured, unswapped, lexicon, mut evaluation, query_ids } = texts.embed(job, &model, "")?;
    if let Some(url) = &asked.relevance {
        let searched = &unswapped.as_ref().unwrap_or(&measured).content.dataset;
        evaluation.relevance = relevance::read(job, url, &asked.reading, &query_ids, searched)?;
    }
    let read = read::embedded(job, measured)?;
    let embed_again = |(changed, tied): (SentenceModel, Tied)| -> Result<_> {
        let mut embedded = texts.embed(job, &Embedder::Local(Box::new(changed)), " after tie")?;
        embedded.evaluation.relevance = evaluation.relevance.clone();
        Ok((tied, embedded))
    };
    let tied = tied.map(embed_again).transpose()?;
    study(
        job,
        asked,
        output,
        Vectors { read, unswapped, evaluation, lexicon: Some(lexicon), model: Some(model), tied },
        earlier,
    )
}

fn stored(job: &mut Job, asked: &DebiasSpec) -> Result<Vectors> {
    let read = read::source(job, &asked.reading, asked.labelling.columns())?;
    if !asked.methods.is_empty() {
        read.check_other_vectors(job)?;
    }
    let mut evaluation =
        asked.evaluation_with_tests(asked.labelling.has_default_axis() && read.source.content.dataset.layout.words);
    if let Some(url) = &asked.queries {
        let ids;
        (evaluation.queries, ids) = queries::audited(job, url, &asked.reading, &read.source)?;
        if let Some(url) = &asked.relevance {
            evaluation.relevance = relevance::read(job, url, &asked.reading, &ids, &read.source.content.dataset)?;
        }
    }
    Ok(Vectors { read, unswapped: None, evaluation, lexicon: None, model: None, tied: None })
}

fn study(job: &mut Job, asked: &DebiasSpec, mut output: Output, vectors: Vectors, earlier: Earlier) -> Result<()> {
    let runner = job.runner;
    let Vectors { read: Read { source, fingerprint, has_unit_rows, .. }, unswapped, evaluation, lexicon, model, tied } =
        vectors;
    output.protect(&source.location)?;
    let rewritten = unswapped.as_ref().unwrap_or(&source);
    let target = asked.output_format.clone().map(|target| target.verbatim(job.verbatim()));
    let mut methods: Vec<Method> = asked.methods.iter().filter(|&method| *method != Method::Tie).cloned().collect();
    let plan = |method: &Method| FilePlan::in_folder(rewritten, method.name(), target.as_ref());
    let plans = methods.iter().map(plan).collect::<Result<Vec<_>>>()?;
    for method in &mut methods {
        if let Method::Hard { words } = method {
            *words = runner.step("read words", || read_words(runner.store, asked))?;
        }
    }

    for (number, saved) in (1..).zip(&earlier.erasers) {
        write::check_rows(job, &format!("check rows {number}"), saved, &source)?;
    }

    let labels = label(job, "label", asked, &source, None)?;
    let table = Table { fingerprint, ..runner.table(&source)? };
    let label_all = || Labels::find(runner, &source, None, &asked.labelling, Purpose::Refitting);
    let mut study =
        Study::new(table, labels.datasets(runner)?, || runner.step("label all", label_all)?.datasets(runner));
    study.normalize = asked.normalize.unwrap_or(has_unit_rows);
    // A model normalises after its eraser, whatever is done to the rows that are written.
    study.has_unit_rows = has_unit_rows && (study.normalize || model.as_ref().and_then(Embedder::local).is_some());
    study.columns = Some(Box::new(SourceColumns { runner, source: &source.content.dataset }));
    study.precision = plans.first().map_or(Precision::Full, |plan| precision(plan.number));
    study.axis = labels.axis;
    study.lexicon = lexicon;
    study.saved = earlier.erasers.into_iter().map(|(eraser, _)| eraser).collect();
    let collection =
        |unswapped: &Option<Source>| unswapped.as_ref().map(|rows| runner.dataset(&rows.content.dataset)).transpose();
    study.collection = collection(&unswapped)?;
    study.has_swapped_labels = asked.model.as_ref().is_some_and(|model| model.makes_labels);
    if let Some((_, Embedded { measured, unswapped, lexicon, evaluation, .. })) = &tied {
        let attributes = label(job, "label after tie", asked, &source, Some(measured))?.datasets(runner)?;
        study.tied = Some(Reembedded {
            table: runner.table(measured)?,
            collection: collection(unswapped)?,
            attributes,
            lexicon,
            evaluation,
        });
    }
    let results = study.run(&methods, &evaluation, asked.refit)?;
    reporting::add_results(&mut job.report, &study, &results, unskew::flag);
    if let Some(((tied, _), space)) = tied.as_ref().zip(job.report.spaces.last_mut()) {
        space.eraser = Some(tie::summary(tied));
    }
    gates::judge(&mut job.report, &asked.gates, earlier.baseline.as_ref())?;

    let mut outputs = Outputs::default();
    for (eraser, plan) in results.erasers().zip(plans) {
        outputs.add_eraser(job, eraser, rewritten, plan, model.as_ref())?;
    }
    if let Some((tied, embedded)) = &tied {
        let plan = FilePlan::in_folder(embedded.written(), tie::NAME, target.as_ref())?;
        outputs.add_tied(job, tied, embedded.written(), plan)?;
    }
    outputs.publish(job, output)
}

fn precision(number: Number) -> Precision {
    match number {
        Number::F16 => Precision::F16,
        Number::Bf16 => Precision::Bf16,
        Number::F32 | Number::F64 => Precision::Full,
    }
}

/// Where no method needs labels and the user gave none, a source that the default axis cannot label goes without.
fn label(
    job: &mut Job,
    step: &str,
    asked: &DebiasSpec,
    source: &Source,
    reembedded: Option<&Source>,
) -> Result<Labels> {
    let are_needed = asked.methods.iter().any(Method::needs_labels);
    if !are_needed && !asked.evaluation.reads_labels() {
        return Ok(Labels::default());
    }
    let held_out = !asked.evaluation.families.is_empty() || asked.methods.iter().any(Method::reads_dev);
    let purpose = if held_out { Purpose::Measuring } else { Purpose::Fitting };
    let labels =
        job.runner.step(step, || match Labels::find(job.runner, source, reembedded, &asked.labelling, purpose) {
            Err(mut error)
                if error.kind == unskew_core::ErrorKind::Input && !are_needed && asked.labelling.is_default =>
            {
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
