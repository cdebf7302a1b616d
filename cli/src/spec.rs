//! From flags to a `JobSpec`.

use std::path::Path;

use unskew::v1::{self, JobSpec, SubmitJobRequest};
use unskew_pipeline::{Error, Result, set_working_folder, sets};

use crate::args::{
    Embed, Erasing, EvaluationFlags, JobCommand, LabelFlags, Measured, ReadingFlags, Running, SourceFlags,
};

fn or_empty<T: Default>(flag: Option<T>) -> T {
    flag.unwrap_or_default()
}

fn source(url: String, reading: ReadingFlags) -> v1::Source {
    let ReadingFlags { token_column, vector_column, vocab, encoding } = reading;
    v1::Source {
        url,
        token_column: or_empty(token_column),
        vector_column: or_empty(vector_column),
        vocab: or_empty(vocab),
        encoding: or_empty(encoding),
    }
}

impl From<SourceFlags> for Option<v1::Source> {
    fn from(flags: SourceFlags) -> Self {
        Some(source(flags.source, flags.reading))
    }
}

fn labels(flags: LabelFlags) -> v1::Labels {
    let mut label_columns = flags.label_column.into_iter();
    v1::Labels {
        axis: flags.axis,
        axis_words: or_empty(flags.axis_words),
        file: or_empty(flags.labels),
        label_column: or_empty(label_columns.next()),
        label_columns: label_columns.collect(),
        numeric_columns: flags.numeric_column,
        split_column: or_empty(flags.split_column),
        classes: flags.class,
        random_split: flags.random_split,
        group_column: or_empty(flags.group_column),
        task_column: or_empty(flags.task_column),
        unit_column: or_empty(flags.unit_column),
    }
}

fn evaluation(flags: EvaluationFlags, encoding: Option<&str>) -> Result<v1::Evaluation> {
    Ok(v1::Evaluation {
        metrics: flags.metrics,
        weats: sets::read_all(&flags.weat, encoding, sets::weats)?.concat(),
        similarities: sets::read_all(&flags.similarity, encoding, sets::similarity)?,
        analogies: sets::read_all(&flags.analogies, encoding, sets::analogies)?,
        professions: sets::read_all(&flags.professions, encoding, sets::words)?,
        neighbours: sets::read_all(&flags.neighbours, encoding, sets::words)?,
        random_control_runs: or_empty(flags.random_control),
        fail_if: flags.fail_if,
        baseline: or_empty(flags.baseline),
        queries: or_empty(flags.queries),
        relevance: or_empty(flags.relevance),
    })
}

fn evaluate(flags: Measured) -> Result<v1::Evaluate> {
    Ok(v1::Evaluate {
        evaluation: Some(evaluation(flags.evaluation, flags.reading.encoding.as_deref())?),
        source: Some(source(or_empty(flags.source), flags.reading)),
        out: flags.out,
        labels: Some(labels(flags.labels)),
        model: or_empty(flags.sentences.model),
        text_column: or_empty(flags.sentences.text_column),
        swap: or_empty(flags.sentences.swap),
        erasers: Vec::new(),
    })
}

fn debias(measured: Measured, flags: Erasing) -> Result<v1::Debias> {
    let v1::Evaluate { source, out, labels, evaluation, model, text_column, swap, .. } = evaluate(measured)?;
    Ok(v1::Debias {
        source,
        out,
        labels,
        methods: flags.method,
        settings: flags.settings.0,
        pairs: or_empty(flags.pairs),
        equalize: or_empty(flags.equalize),
        keep: or_empty(flags.keep),
        normalize: flags.normalize,
        no_normalize: flags.no_normalize,
        within_task: flags.within_task,
        overall: flags.overall,
        refit: flags.refit,
        output_format: or_empty(flags.output_format),
        evaluation,
        model,
        text_column,
        swap,
        ..v1::Debias::default()
    })
}

fn embed(flags: Embed) -> v1::Embed {
    let encoding = or_empty(flags.reading.encoding.clone());
    let vectors = flags.vectors.map(|url| v1::embed::Model::Vectors(source(url, flags.reading)));
    let model = vectors
        .or(flags.bag_of_words.map(v1::embed::Model::BagOfWords))
        .or(flags.model.map(v1::embed::Model::SentenceModel));
    v1::Embed { texts: flags.texts, text_column: or_empty(flags.text_column), model, dest: flags.dest, encoding }
}

/// A request, or a bare spec.
fn from_file(path: &Path) -> Result<SubmitJobRequest> {
    let blame = |problem: String| Error::input(problem).about(path.display());
    let text =
        if path == Path::new("-") { std::io::read_to_string(std::io::stdin()) } else { std::fs::read_to_string(path) };
    let text = text.map_err(|error| blame(error.to_string()))?;
    let text = text.trim_start_matches('\u{feff}');
    let is_request = serde_json::from_str::<serde_json::Value>(text).is_ok_and(|json| json.get("spec").is_some());
    let request =
        if is_request { unskew::json::from_json(text) } else { unskew::json::from_json(text).map(request_for) };
    request
        .map_err(|error| blame(format!("this is not a job: {error}")).fix("--print-job shows the JSON of any command"))
}

fn request_for(spec: JobSpec) -> SubmitJobRequest {
    SubmitJobRequest { spec: Some(spec), request_id: String::new() }
}

pub fn request(command: JobCommand, running: &Running) -> Result<SubmitJobRequest> {
    let mut request = match command {
        JobCommand::Run { job } => from_file(&job)?,
        JobCommand::Debias { measured, erasing } => request_for(debias(measured, *erasing)?.into()),
        JobCommand::Evaluate { measured, eraser } => {
            request_for(v1::Evaluate { erasers: eraser, ..evaluate(measured)? }.into())
        }
        JobCommand::Apply { eraser, source, dest } => {
            request_for(v1::Apply { eraser, source: source.into(), dest }.into())
        }
        JobCommand::Convert { source, dest } => request_for(v1::Convert { source: source.into(), dest }.into()),
        JobCommand::Inspect(source) => request_for(v1::Inspect { source: source.into() }.into()),
        JobCommand::Neighbours { source, queries, k, column, out } => {
            request_for(v1::Neighbours { source: source.into(), queries, k, out, columns: column }.into())
        }
        JobCommand::Fold { eraser, model, dest } => request_for(v1::Fold { eraser, model, dest }.into()),
        JobCommand::Glove(command) => request_for(command.spec()?),
        JobCommand::Embed(flags) => request_for(embed(flags).into()),
    };
    request.request_id = running.cluster.request_id.clone().unwrap_or(request.request_id);
    let spec = request.spec.get_or_insert_default();
    spec.seed = running.seed.unwrap_or(spec.seed);
    spec.shard_rows = running.shard_rows.unwrap_or(spec.shard_rows);
    spec.overwrite |= running.overwrite;
    spec.verbatim |= running.verbatim;
    set_working_folder(spec)?;
    Ok(request)
}
