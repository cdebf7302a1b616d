//! Similarity and WEAT scores from the dot products of test words. Removing a direction only subtracts from those, so no
//! vector is rewritten.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::Matrix;
use unskew_math::stats::{mean, spearman};
use unskew_math::vector::dot;
use unskew_math::weat::Associations;

use crate::Row;
use crate::findings::FigureId;
use crate::metrics::{Subject, similarity, weat};

/// How a figure follows from the cosines of its pairs.
#[derive(Clone, Serialize, Deserialize)]
enum Formula {
    Similarity {
        scores: Vec<f64>,
    },
    /// The pairs are each target with each attribute.
    Weat {
        x_count: usize,
        a_count: usize,
        b_count: usize,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Statistic {
    pub id: FigureId,
    formula: Formula,
    /// Positions among the test words.
    pairs: Vec<[usize; 2]>,
}

impl Statistic {
    fn read(&self, products: &[f64], lengths: &[f64]) -> f64 {
        let cosines: Vec<f64> =
            products.iter().zip(&self.pairs).map(|(product, &[a, b])| product / lengths[a] / lengths[b]).collect();
        match self.formula {
            Formula::Similarity { ref scores } => spearman(&cosines, scores).unwrap_or(0.0),
            Formula::Weat { x_count, a_count, b_count } => {
                let scores = cosines.chunks(a_count + b_count).map(|row| mean(&row[..a_count]) - mean(&row[a_count..]));
                Associations { scores: scores.collect(), x_count }.effect_size()
            }
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Panel {
    pub statistics: Vec<Statistic>,
}

#[derive(Clone)]
pub(super) struct Products {
    /// Of each word with itself.
    squares: Vec<f64>,
    /// Of each statistic's pairs.
    pairs: Vec<Vec<f64>>,
}

impl Panel {
    /// A statistic for each set that can be measured, and the test words.
    pub fn new<'a>(subject: &Subject<'a>) -> (Self, Vec<&'a Row>) {
        let mut statistics = Vec::new();
        let mut rows = Vec::new();
        let mut positions = BTreeMap::new();
        let mut position = |row: &'a Row| {
            *positions.entry(row.number).or_insert_with(|| {
                rows.push(row);
                rows.len() - 1
            })
        };
        for set in &subject.evaluation.similarities {
            let (pairs, scores) = similarity::known(set, subject.lexicon);
            if pairs.len() > 1 {
                let pairs = pairs.into_iter().map(|pair| pair.map(&mut position)).collect();
                let formula = Formula::Similarity { scores };
                statistics.push(Statistic { id: similarity::spearman_id(&set.name), formula, pairs });
            }
        }
        for test in &subject.evaluation.weats {
            let Ok(known) = weat::Known::new(test, subject.lexicon) else { continue };
            let [x, y, a, b] = known.rows().map(|set| set.into_iter().map(&mut position).collect::<Vec<_>>());
            let with_attributes = |&target| a.iter().chain(&b).map(move |&attribute| [target, attribute]);
            let pairs = x.iter().chain(&y).flat_map(with_attributes).collect();
            let formula = Formula::Weat { x_count: x.len(), a_count: a.len(), b_count: b.len() };
            statistics.push(Statistic { id: weat::effect_size_id(&test.id), formula, pairs });
        }
        (Self { statistics }, rows)
    }

    pub fn products(&self, words: &Matrix) -> Products {
        let of_statistic =
            |statistic: &Statistic| statistic.pairs.iter().map(|&[a, b]| dot(words.row(a), words.row(b))).collect();
        Products {
            squares: words.rows().map(|word| dot(word, word)).collect(),
            pairs: self.statistics.iter().map(of_statistic).collect(),
        }
    }

    /// Removes a direction. `along` is each word's coordinate on it.
    pub fn remove(&self, products: &mut Products, along: &[f64]) {
        for (square, along) in products.squares.iter_mut().zip(along) {
            *square -= along * along;
        }
        for (statistic, products) in self.statistics.iter().zip(&mut products.pairs) {
            for (product, &[a, b]) in products.iter_mut().zip(&statistic.pairs) {
                *product -= along[a] * along[b];
            }
        }
    }

    /// Each statistic's figure.
    pub fn read(&self, products: &Products) -> Vec<f64> {
        let lengths: Vec<f64> = products.squares.iter().map(|square| square.max(f64::MIN_POSITIVE).sqrt()).collect();
        self.statistics
            .iter()
            .zip(&products.pairs)
            .map(|(statistic, products)| statistic.read(products, &lengths))
            .collect()
    }
}
