//! Hard debiasing (Bolukbasi, Chang, Zou, Saligrama and Kalai 2016).

use std::collections::BTreeMap;

use unskew_math::vector::{add_scaled, difference, dot, norm, set_length, unit};
use unskew_math::{Matrix, basis};

use super::{Fitted, Fitting, Recipe};
use crate::message::{argument, message};
use crate::passes::Scales;
use crate::transform::vector_key;
use crate::words::Lexicon;
use crate::{Error, Result, Row, Space, Transform};

pub(super) const RECIPE: Recipe =
    Recipe { needs_labels: |_| false, contrasts_all_rows: false, ..Recipe::named("hard") };

/// The words of [`super::Method::Hard`].
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct HardWords {
    /// Pairs that define the direction.
    pub pairs: Vec<[String; 2]>,
    /// Pairs to make symmetric about it.
    pub equalize: Vec<[String; 2]>,
    /// Words to leave as they are.
    pub keep: Vec<String>,
}

impl super::Field for HardWords {
    /// Words are not a setting. The host reads them from files.
    fn of(_: Option<f64>) -> Self {
        Self::default()
    }
}

fn known_pairs<'a>(lexicon: &'a Lexicon, pairs: &[[String; 2]]) -> Vec<[&'a Row; 2]> {
    let both = pairs.iter().filter_map(|[a, b]| Some([lexicon.get(a)?, lexicon.get(b)?]));
    both.filter(|[a, b]| a.number != b.number).collect()
}

pub(super) fn fit(fitting: &Fitting, words: HardWords) -> Result<Fitted> {
    let sets =
        [("pairs", words.pairs.as_flattened()), ("equalize", words.equalize.as_flattened()), ("keep", &words.keep)];
    let lexicon = Lexicon::new(fitting.table, sets.iter().flat_map(|&(_, words)| words))?;

    // A pair, centred, is plus and minus half its difference, so the differences have the same principal components.
    let pairs = known_pairs(&lexicon, &words.pairs);
    let differences = pairs.iter().map(|[a, b]| difference(&unit(&a.vector), &unit(&b.vector)));
    let scales = Scales::of(&fitting.table.rows)?;
    let components = scales.cleared(basis(&scales.cleared(Matrix::from_rows(fitting.dim(), differences)))?);
    let Some(direction) = components.rows().next() else {
        return Err(Error::input(message!["no pair of ", argument("pairs"), " has both its words in the vocabulary"]));
    };

    let mut replaced: BTreeMap<u64, Option<Vec<f64>>> =
        lexicon.known(&words.keep).iter().map(|(_, row)| (vector_key(&row.vector), None)).collect();
    let mut equalized = BTreeMap::new();
    for pair in known_pairs(&lexicon, &words.equalize) {
        if pair.iter().all(|row| !equalized.contains_key(&vector_key(&row.vector))) {
            equalized.extend(pair.iter().map(|row| vector_key(&row.vector)).zip(symmetric(pair, direction).map(Some)));
        }
    }
    let remark =
        format!("from {} pair(s), with {} word(s) kept and {} equalized", pairs.len(), replaced.len(), equalized.len());
    replaced.append(&mut equalized);
    let eraser = scales.projection(Matrix::from_rows(fitting.dim(), [direction]))?;
    let space = Space::from(eraser).then(Transform::KeepLength).then(Transform::Replace(replaced));
    let mut fitted = Fitted { records_labels: false, ..Fitted::new(space, &scales) };
    for (name, words) in sets {
        lexicon.note(&mut fitted.summary.notes, name, words);
    }
    Ok(fitted.remark(remark))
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
