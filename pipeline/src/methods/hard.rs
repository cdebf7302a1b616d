//! Hard debiasing (Bolukbasi, Chang, Zou, Saligrama and Kalai 2016).

use std::collections::BTreeMap;

use unskew::v1::{EraserSummary, Report};
use unskew_math::vector::{add_scaled, difference, dot, norm, set_length, unit};
use unskew_math::{Eraser, Matrix, basis};
use unskew_store::source::fetch;
use unskew_store::{Error, Result, sheet};

use super::Fitting;
use crate::algebra;
use crate::lexicon::Lexicon;
use crate::passes::Row;
use crate::space::Space;

const PAIR_COLUMNS: [&[&str]; 2] =
    [&["word1", "word 1", "first", "female", "a"], &["word2", "word 2", "second", "male", "b"]];

/// The words of a file, if one was given: two at a time if they are pairs.
fn read(fitting: &Fitting, url: &str, pairs: bool) -> Result<Vec<String>> {
    if url.is_empty() {
        return Ok(Vec::new());
    }
    let (store, encoding) = (fitting.runner.store, crate::spec::encoding(fitting.job.source.as_ref()));
    let object = fetch(store, url)?;
    let text = sheet::read_text(store, &object, encoding)?;
    let in_pairs = || Ok(sheet::table(&text, &PAIR_COLUMNS, 2)?.into_iter().flat_map(|row| row.cells).collect());
    if pairs { in_pairs() } else { sheet::words(&text) }.map_err(|error| error.about(object.name()))
}

pub fn fit(fitting: &Fitting, summary: &mut EraserSummary, report: &mut Report) -> Result<Space> {
    let job = fitting.job;
    let (pairs, equalize, keep) =
        (read(fitting, &job.pairs, true)?, read(fitting, &job.equalize, true)?, read(fitting, &job.keep, false)?);
    let lexicon = Lexicon::new(fitting.runner, fitting.source, pairs.iter().chain(&equalize).chain(&keep))?;
    [("pairs", &pairs), ("equalize", &equalize), ("keep", &keep)]
        .iter()
        .for_each(|(set, words)| lexicon.note(report, set, *words));
    let known = |words: &[String]| -> Vec<[&Row; 2]> {
        let both = words.chunks_exact(2).filter_map(|pair| Some([lexicon.get(&pair[0])?, lexicon.get(&pair[1])?]));
        both.filter(|[a, b]| a.number != b.number).collect()
    };

    // A pair, centred, is plus and minus half its difference, so the differences have the same principal components.
    let dim = fitting.source.content.dataset.dim();
    let differences =
        Matrix::from_rows(dim, known(&pairs).iter().map(|[a, b]| difference(&unit(&a.vector), &unit(&b.vector))));
    let components = basis(&differences).map_err(algebra)?;
    let direction = components
        .rows()
        .next()
        .ok_or_else(|| Error::input("no pair of --pairs has both its words in the vocabulary"))?;

    let mut replaced: BTreeMap<u64, Option<Vec<f64>>> =
        lexicon.known(&keep).iter().map(|(_, row)| (row.number, None)).collect();
    let mut equalized = BTreeMap::new();
    for pair in known(&equalize) {
        if pair.iter().all(|row| !equalized.contains_key(&row.number)) {
            equalized.extend(pair.iter().map(|row| row.number).zip(symmetric(pair, direction).map(Some)));
        }
    }
    summary.notes.push(format!(
        "from {} pair(s), with {} word(s) kept and {} equalized. The saved eraser is the direction alone",
        differences.height(),
        replaced.len(),
        equalized.len()
    ));
    replaced.append(&mut equalized);
    let eraser = Eraser::orthogonal(&Matrix::from_rows(dim, [direction])).map_err(algebra)?;
    Ok(Space { keep_length: true, replaced, ..eraser.into() })
}

/// The pair as mirror images about the plane normal to `direction`, each at its own length.
fn symmetric(pair: [&Row; 2], direction: &[f64]) -> [Vec<f64>; 2] {
    let [a, b] = pair.map(|row| unit(&row.vector));
    let mut shared = Matrix::from_rows(a.len(), [&a, &b]).mean_row();
    let along = dot(&shared, direction);
    add_scaled(&mut shared, -along, direction);
    let apart = (1.0 - dot(&shared, &shared)).max(0.0).sqrt().copysign(dot(&difference(&a, &b), direction));
    [(pair[0], apart), (pair[1], -apart)].map(|(row, apart)| {
        let mut vector = shared.clone();
        add_scaled(&mut vector, apart, direction);
        set_length(&mut vector, norm(&row.vector));
        vector
    })
}
