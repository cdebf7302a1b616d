//! The eraser inside the last layer, which gets a few more hidden units.
//!
//! The output is exactly constant along the erased directions. Otherwise it is only near the eraser's own result,
//! because the norm now scales each token by what is left of it.

use std::collections::BTreeMap;

use unskew_math::{Cholesky, Matrix, Projection, basis};
use unskew_store::Result;

use super::{LastLayer, erased, feed_forward, padded};
use crate::Folder;
use crate::network::config::{Config, MOST_INNER};

/// The feed-forward layers stay a multiple of up to this width, which quantised formats need.
const MOST_ALIGNMENT: usize = 256;

impl LastLayer<'_> {
    /// The eraser as a projection of z. `None` if the norm hides one of its directions.
    fn projection(&self) -> Result<Option<Projection>> {
        let rank = self.eraser.rank();
        // Only the spans matter. Unit rows keep the new weights within the range of half precision.
        let (left, right) = self.directions();
        let (left, right) = (basis(&left)?, basis(&right)?);
        if left.height() != rank || right.height() != rank {
            return Ok(None);
        }
        let overlaps = left.dots(&right);
        let Ok(normal) = Cholesky::new(&overlaps.cross(&overlaps)) else { return Ok(None) };
        let left = Matrix::from_values(rank, &normal.solve(left.cross(&overlaps).values())).transposed();
        Ok(Some(Projection { left, right, center: vec![0.0; self.config.width] }))
    }

    /// The model with the eraser in its last layer. `None` if that cannot hold it.
    pub fn widened(&self) -> Result<Option<Folder>> {
        let (&Config { width, inner, layers, .. }, names) = (self.config, &self.names);
        let wider = (inner + 2 * self.eraser.rank()).next_multiple_of(MOST_ALIGNMENT.min(1 << inner.trailing_zeros()));
        let Some(map) = self.projection()?.filter(|_| wider <= MOST_INNER) else { return Ok(None) };
        let last = |part: &str, kind: &str| names.tensor(layers - 1, part, kind);
        let up = Matrix::from_values(width, &self.read(&last(names.up, "weight"), &[inner, width])?);
        let mut down =
            Matrix::from_values(inner, &self.read(&last(names.down, "weight"), &[width, inner])?).transposed();
        map.apply(down.values_mut());
        let [up, down] = feed_forward(up, down, &map, wider);
        let edited = BTreeMap::from([
            (last(names.up, "weight"), up),
            (last(names.down, "weight"), down),
            (last(names.down, "bias"), erased(&map, &self.read(&last(names.down, "bias"), &[width])?)),
            (last(names.second_norm, "weight"), self.scale.clone()),
            (last(names.second_norm, "bias"), self.shift.clone()),
        ]);

        // The settings have one width for all layers, so the others get units that do nothing.
        let mut shapes: BTreeMap<String, Vec<usize>> = edited.keys().map(|name| (name.clone(), vec![width])).collect();
        let mut old_shapes = BTreeMap::new();
        for layer in 0..layers {
            for (name, old, new, unit_values) in [
                (names.tensor(layer, names.up, "weight"), vec![inner, width], vec![wider, width], width),
                (names.tensor(layer, names.up, "bias"), vec![inner], vec![wider], 1),
                (names.tensor(layer, names.down, "weight"), vec![width, inner], vec![width, wider], 1),
            ] {
                shapes.insert(name.clone(), new);
                old_shapes.insert(name, (old, unit_values));
            }
        }
        let files = self.weights.replaced(&shapes, |name| match (edited.get(name), old_shapes.get(name)) {
            (None, Some((old, each))) => Ok(padded(&self.read(name, old)?, inner * each, wider * each)),
            (values, _) => Ok(values.cloned().unwrap_or_default()),
        })?;
        self.model(files, &[self.config.family.inner_key()], wider).map(Some)
    }
}
