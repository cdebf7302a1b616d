//! Measures GloVe models, each as a space of its own.

use unskew_core::findings::Notes;
use unskew_core::message::{argument, message};
use unskew_core::metrics::{Evaluation, Metric, Subject, analogy, weat};
use unskew_core::words::{AnalogySet, Lexicon, Weat};
use unskew_core::{Findings, Precision};
use unskew_glove::model::GloveModel;
use unskew_store::{Error, Result, Runner};

/// The rows of each test's words.
pub fn test_rows(runner: &Runner, model: &GloveModel, tests: &[Weat]) -> Result<Vec<[Vec<usize>; 4]>> {
    let source = model.source(runner.store, false)?;
    let lexicon = Lexicon::new(&runner.table(&source)?, tests.iter().flat_map(Weat::words))?;
    let rows = |test: &Weat| match weat::Known::new(test, &lexicon) {
        Ok(known) => Ok(known.rows().map(|set| set.iter().map(|row| row.number as usize).collect())),
        Err(reason) => Err(Error::input(reason)
            .about(&test.id)
            .fix(message!["choose another test, or train with a lower ", argument("min_count")])),
    };
    tests.iter().map(rows).collect()
}

/// WEATs on w, as they were fitted, and analogies on w + u, as written.
pub fn measure(
    runner: &Runner,
    models: &[(&str, GloveModel)],
    weats: &[Weat],
    analogies: &[AnalogySet],
) -> Result<Findings> {
    let mut all = Findings::default();
    for (name, model) in models {
        let mut own = Findings::of_spaces([(*name).to_owned()]);
        let evaluation = Evaluation { weats: weats.to_vec(), ..Evaluation::default() };
        own.extend(measure_one(runner, model, false, &weat::METRIC, &evaluation)?);
        if !analogies.is_empty() {
            let evaluation = Evaluation { analogies: analogies.to_vec(), ..Evaluation::default() };
            own.extend(measure_one(runner, model, true, &analogy::METRIC, &evaluation)?);
        }
        all.spaces.extend(own.spaces);
        all.notes.extend(Notes { warnings: Vec::new(), ..own.notes });
    }
    Ok(all)
}

fn measure_one(
    runner: &Runner,
    model: &GloveModel,
    summed: bool,
    metric: &Metric,
    evaluation: &Evaluation,
) -> Result<Findings> {
    let source = model.source(runner.store, summed)?;
    let table = runner.table(&source)?;
    let subject = Subject {
        original: None,
        collection: None,
        table: &table,
        attributes: &[],
        axis: None,
        lexicon: &Lexicon::new(&table, evaluation.words())?,
        columns: None,
        has_unit_rows: false,
        erasers: &[],
        evaluation,
        precision: Precision::Full,
        seed: runner.seed,
    };
    metric.measure(&subject)
}
