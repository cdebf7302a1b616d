//! An affine eraser at the end of a BERT-like encoder, in weights that every loader reads.
//!
//! A layer ends with y = γ ⊙ norm(z) + β, where z = a + W₂·f(W₁a + b₁) + b₂. Both ways of editing it take out of z what
//! the eraser reads through γ. The residual a passes no weight, but f(t) − f(−t) = t for each activation that we run, so
//! two hidden units for each direction cancel its part.

mod added;
mod widened;

use serde_json::{Map, Value};
use unskew_core::Space;
use unskew_math::vector::{cast, difference};
use unskew_math::{Matrix, Projection};
use unskew_store::{Object, Result, Store};

use super::bert::{Names, WORDS};
use super::config::Config;
use crate::Folder;
use crate::folder::inside;
use crate::weights::Weights;

/// A column whose γ is under this share of the largest is dead. Scaled up it would tell the attribute, so it is zeroed.
const DEAD_RATIO: f64 = 1e-12;

/// A model's last layer, and an eraser to put there.
pub struct LastLayer<'a> {
    store: &'a Store,
    folder: &'a Folder,
    home: &'a str,
    config: &'a Config,
    names: Names,
    weights: Weights<'a>,
    eraser: &'a Projection,
    /// γ and β as they were.
    old_scale: Vec<f64>,
    old_shift: Vec<f64>,
    /// γ with 0 in the columns that are dead or that the eraser sets to zero, and β as the eraser leaves it.
    scale: Vec<f64>,
    shift: Vec<f64>,
}

/// [`Projection::apply`] leaves a row of zeros alone, which a bias must not be.
fn erased(eraser: &Projection, row: &[f64]) -> Vec<f64> {
    let centred = Matrix::from_values(row.len(), &difference(row, &eraser.center));
    difference(row, centred.dots(&eraser.right).times(&eraser.left).values())
}

/// A vector of y as one of norm(z), with 0 where γ is.
fn unscaled(vector: &[f64], scale: &[f64]) -> Vec<f64> {
    vector.iter().zip(scale).map(|(value, &scale)| if scale == 0.0 { 0.0 } else { value / scale }).collect()
}

/// Each run of `from` values, with zeros after it up to `to`.
fn padded(values: &[f64], from: usize, to: usize) -> Vec<f64> {
    values.chunks_exact(from).flat_map(|run| run.iter().copied().chain(std::iter::repeat_n(0.0, to - from))).collect()
}

/// W₁ and W₂ for `inner` hidden units: those given, each as a row, then those that apply `map` to the residual.
fn feed_forward(mut up: Matrix, mut down: Matrix, map: &Projection, inner: usize) -> [Vec<f64>; 2] {
    for sign in [1.0, -1.0] {
        map.right.clone().scaled(sign).rows().for_each(|row| up.push(row));
        map.left.clone().scaled(-sign).rows().for_each(|row| down.push(row));
    }
    [
        padded(up.values(), up.values().len(), inner * up.width()),
        padded(down.transposed().values(), down.height(), inner),
    ]
}

impl<'a> LastLayer<'a> {
    /// `None` unless the model is like BERT, and the space is affine.
    pub fn new(
        store: &'a Store,
        folder: &'a Folder,
        home: &'a str,
        config: &'a Config,
        space: &'a Space,
    ) -> Result<Option<Self>> {
        let Some((names, eraser)) = Names::of(&config.family).zip(space.affine()) else { return Ok(None) };
        let mut weights = Weights::open(store, folder, home)?;
        weights.root_at(WORDS);
        let read = |kind| weights.values(&names.tensor(config.layers - 1, names.second_norm, kind), &[config.width]);
        let (old_scale, old_shift): (Vec<f64>, Vec<f64>) = (cast(&read("weight")?), cast(&read("bias")?));
        let (mut scale, mut shift) = (old_scale.clone(), erased(eraser, &old_shift));
        let floor = DEAD_RATIO * scale.iter().fold(0.0, |largest, value| value.abs().max(largest));
        scale.iter_mut().filter(|value| value.abs() < floor).for_each(|value| *value = 0.0);
        for &column in space.zeroed_columns() {
            (scale[column], shift[column]) = (0.0, 0.0);
        }
        Ok(Some(Self { store, folder, home, config, names, weights, eraser, old_scale, old_shift, scale, shift }))
    }

    fn read(&self, name: &str, shape: &[usize]) -> Result<Vec<f64>> {
        self.weights.values(name, shape).map(|values| cast(&values))
    }

    /// What the eraser writes and what it reads, as directions of norm(z), whose values add up to 0.
    fn directions(&self) -> (Matrix, Matrix) {
        let reads = |row: &[f64]| {
            let scaled: Vec<f64> = row.iter().zip(&self.scale).map(|(value, scale)| value * scale).collect();
            difference(&scaled, &vec![unskew_math::stats::mean(&scaled); row.len()])
        };
        let width = self.config.width;
        let left = Matrix::from_rows(width, self.eraser.left.rows().map(|row| unscaled(row, &self.scale)));
        (left, Matrix::from_rows(width, self.eraser.right.rows().map(reads)))
    }

    /// The model with these files of weights, and with `value` under those of the `keys` that its `config.json` has.
    fn model(&self, files: Vec<(String, Object)>, keys: &[&str], value: usize) -> Result<Folder> {
        let mut model = self.folder.clone();
        files.into_iter().for_each(|(name, object)| model.set(name, object));
        let name = inside(self.home, "config.json");
        let mut json: Map<String, Value> = self.folder.json(self.store, &name)?;
        json.iter_mut().filter(|(key, _)| keys.contains(&key.as_str())).for_each(|(_, own)| *own = value.into());
        model.set_json(self.store, name, &json)?;
        Ok(model)
    }
}
