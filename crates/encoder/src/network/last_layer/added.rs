//! The eraser as one more layer, for when the last layer's norm would distort it.
//!
//! The old last layer loses its γ and β, and the new one has no attention. One column of the new z gets a constant so
//! large that the norm divides every token by nearly the same number, and so is linear. That column is given up: the
//! output has a constant there. It is the one that varies least, which in many models is dead anyway.

use std::collections::BTreeMap;

use unskew_math::stats::sample_deviation;
use unskew_math::vector::{argmax, difference, dot, norm, unit};
use unskew_math::{Matrix, Projection};
use unskew_store::Result;

use super::{LastLayer, erased, feed_forward, unscaled};
use crate::Folder;
use crate::network::config::{Config, MOST_LAYERS};

/// Its square still fits in half precision.
const LARGE: f64 = 200.0;

impl LastLayer<'_> {
    /// The column whose loss changes some vectors least. They are given as `outputs` and as `normed`, their norm(z).
    fn spare_column(&self, outputs: &Matrix, normed: &Matrix) -> usize {
        // A column's own values are lost, and so is its share of the mean that the norm takes from all others.
        let share = norm(&self.scale) / self.scale.len() as f64;
        let (outputs, normed) = (outputs.transposed(), normed.transposed());
        let gain = |(output, normed)| -sample_deviation(output).hypot(share * sample_deviation(normed));
        argmax(&outputs.rows().zip(normed.rows()).map(gain).collect::<Vec<_>>())
    }

    /// The model with a layer for the eraser. `pooled` has some texts' vectors before any Normalize.
    pub fn added(&self, pooled: &Matrix) -> Result<Option<Folder>> {
        let (&Config { width, inner, layers, .. }, names) = (self.config, &self.names);
        if 2 * (self.eraser.rank() + 1) > inner || layers == MOST_LAYERS || self.weights.is_sharded() {
            return Ok(None);
        }
        let outputs = Matrix::from_rows(width, pooled.rows().map(|row| erased(self.eraser, row)));
        let normed = Matrix::from_rows(
            width,
            pooled.rows().map(|row| unscaled(&difference(row, &self.old_shift), &self.old_scale)),
        );
        let spare = self.spare_column(&outputs, &normed);
        let (mut left, right) = self.directions();
        // The spare column takes up the sum, so that the norm has no mean to subtract from the others.
        left.values_mut().chunks_exact_mut(width).for_each(|row| row[spare] -= row.iter().sum::<f64>());
        let length = |row: usize| norm(right.row(row)).max(f64::MIN_POSITIVE);
        let (left, right) = (left.scaled_rows(length), right.scaled_rows(|row| length(row).recip()));
        let mut map = Projection { left, right, center: vec![0.0; width] };

        // The constant has no part along an erased direction, where the norm's small swings would show.
        let mut axis: Vec<f64> = (0..width).map(|column| f64::from(column == spare) - (width as f64).recip()).collect();
        Projection::orthogonal(&map.right)?.apply(&mut axis);
        let axis = unit(&axis);
        // A token's own part along that axis would change the divisor, so it is removed too, and its mean is put back.
        let transposed = Projection { left: map.right.clone(), right: map.left.clone(), ..map.clone() };
        map.right.push(&erased(&transposed, &axis));
        map.left.push(&axis);
        let lost = dot(map.right.row(map.rank() - 1), &normed.mean_row());
        let divisor = (LARGE.powi(2) / width as f64 + 1.0).sqrt();
        let mut scale: Vec<f64> = self.scale.iter().map(|scale| scale * divisor).collect();
        let mut shift: Vec<f64> =
            (0..width).map(|at| self.shift[at] + self.scale[at] * (lost - LARGE) * axis[at]).collect();
        if self.scale[spare] != 0.0 {
            (scale[spare], shift[spare]) = (0.0, outputs.mean_row()[spare]);
        }

        let [up, down] = feed_forward(Matrix::zeros(0, width), Matrix::zeros(0, width), &map, inner);
        let new = |part: &str, kind: &str| names.tensor(layers, part, kind);
        let old_norm = |kind: &str| names.tensor(layers - 1, names.second_norm, kind);
        let mut shapes = BTreeMap::from([(old_norm("weight"), vec![width]), (old_norm("bias"), vec![width])]);
        let squares = names.projections.into_iter().chain([names.mix]).map(|part| (part, vec![width, width]));
        let norms = [names.first_norm, names.second_norm].map(|part| (part, vec![width]));
        for (part, shape) in
            squares.chain(norms).chain([(names.up, vec![inner, width]), (names.down, vec![width, inner])])
        {
            shapes.extend([(new(part, "bias"), vec![shape[0]]), (new(part, "weight"), shape)]);
        }
        let nonzero = BTreeMap::from([
            (old_norm("weight"), vec![1.0; width]),
            (new(names.first_norm, "weight"), vec![1.0; width]),
            (new(names.up, "weight"), up),
            (new(names.down, "weight"), down),
            (new(names.down, "bias"), axis.iter().map(|value| LARGE * value).collect()),
            (new(names.second_norm, "weight"), scale),
            (new(names.second_norm, "bias"), shift),
        ]);
        let values =
            |name: &str| Ok(nonzero.get(name).cloned().unwrap_or_else(|| vec![0.0; shapes[name].iter().product()]));
        self.model(self.weights.replaced(&shapes, values)?, &["num_hidden_layers", "n_layers"], layers + 1).map(Some)
    }
}
