//! A seeded sample of labelled rows, as shards of its own.

use serde::{Deserialize, Serialize};
use unskew_math::draw;

use super::{Label, PendingShard, ShardLabels};
use crate::Shard;

/// Takes each row by chance.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Thinning {
    pub(crate) seed: u64,
    pub(crate) share: f64,
}

/// The rows taken so far.
#[derive(Default)]
pub struct Thinned {
    rows: Vec<(u64, Label)>,
    values: Vec<f32>,
}

impl Thinning {
    /// Adds a gathered shard's share.
    pub fn add(self, shard: &Shard, thinned: &mut Thinned) {
        let is_taken =
            |&index: &usize| (draw(self.seed, "thin", shard.number(index)) as f64) < self.share * u64::MAX as f64;
        for index in (0..shard.len()).filter(is_taken) {
            thinned.rows.push((shard.number(index), shard.labels.get(index)));
            thinned.values.extend_from_slice(shard.vector(index));
        }
    }
}

impl Thinned {
    /// As one gathered shard: its labels, and its vectors.
    pub fn finish(self, dim: usize) -> (ShardLabels, Vec<f32>) {
        let mut pending = PendingShard::new(0, dim, 1);
        for (number, label) in self.rows {
            pending.push(number, label);
        }
        let (labels, order) = pending.take();
        (labels, order.iter().map(|&index| &self.values[index * dim..][..dim]).collect::<Vec<_>>().concat())
    }
}
