//! How far the rows moved, and how equal the class means are once written.

use serde::{Deserialize, Serialize};
use unskew_math::vector::{add_scaled, dot, simd, squared_distance, wide_add_scaled, wide_dot};

use super::{Family, Metric, Subject};
use crate::exec::{Context, OverShards, Pass, register};
use crate::labels::Labelled;
use crate::passes::{By, Sums};
use crate::{Findings, Result, Shard, Space};

const FAMILY: Family = Family { name: "change", reads_labels: true };
pub(super) const METRIC: Metric = Metric { families: &[FAMILY], measure };

const BLOCK_ROWS: usize = 256;

/// Sums over every row, in each of some spaces.
#[derive(Serialize, Deserialize)]
struct Displacement(Vec<Space>);

#[derive(Serialize, Deserialize)]
struct Moved {
    squared_distances: f64,
    squared_lengths: f64,
    sum: Vec<f64>,
}

impl Moved {
    fn of(shard: &Shard, space: &Space) -> Self {
        let mut moved = Self { squared_distances: 0.0, squared_lengths: 0.0, sum: vec![0.0; shard.dim] };
        for start in (0..shard.len()).step_by(BLOCK_ROWS) {
            let block = space.block(shard, start..shard.len().min(start + BLOCK_ROWS));
            simd!({
                for (index, after) in (start..).zip(block.chunks_exact(shard.dim)) {
                    moved.squared_distances += squared_distance(after, shard.vector(index));
                    moved.squared_lengths += wide_dot(after, after);
                    wide_add_scaled(&mut moved.sum, 1.0, after);
                }
            });
        }
        moved
    }

    fn variance(&self, rows: f64) -> f64 {
        (self.squared_lengths - dot(&self.sum, &self.sum) / rows) / rows
    }
}

register!(OverShards<Displacement>);

impl Pass for Displacement {
    const NAME: &'static str = "change";
    type Partial = Vec<Moved>;

    fn map(&self, shard: &Shard, _: &dyn Context) -> Result<Vec<Moved>> {
        Ok(self.0.iter().map(|space| Moved::of(shard, space)).collect())
    }

    fn merge(&self, total: &mut Vec<Moved>, next: Vec<Moved>) {
        for (total, next) in total.iter_mut().zip(next) {
            total.squared_distances += next.squared_distances;
            total.squared_lengths += next.squared_lengths;
            add_scaled(&mut total.sum, 1.0, &next.sum);
        }
    }
}

fn measure(subject: &Subject) -> Result<Findings> {
    let mut findings = subject.findings();
    let spaces = subject.spaces();
    // Scaling to unit length would swamp what the eraser did.
    let moved = subject.rows().run(Displacement(spaces.iter().map(Space::without_unit_length).collect()))?;
    let rows = subject.rows().rows() as f64;
    let written = subject.written_spaces();
    let mut original_gap = None;
    for (index, (space, own)) in spaces.iter().zip(&moved).enumerate() {
        let name = findings.spaces[index].name.clone();
        let removed = 1.0 - own.variance(rows) / moved[0].variance(rows);
        findings.add(index, FAMILY.id("mean_squared"), own.squared_distances / rows);
        findings.add(index, FAMILY.id("variance_removed"), removed);
        findings.add(index, FAMILY.id("rank"), space.rank() as f64);
        if removed > 0.5 {
            let percent = 100.0 * removed;
            findings.notes.warn(format!(
                "{name} removed {percent:.0}% of the variance, so much besides the attribute may be gone"
            ));
        }
        let Some(labelled) = subject.labelled() else { continue };
        let fit = index.checked_sub(1).map(|eraser| &subject.erasers[eraser].origin.properties);
        let by = By::class(fit.is_none_or(|fit| fit.by_group));
        let gap = class_mean_gap(labelled, Sums { space: written[index].clone(), by })?;
        findings.add(index, FAMILY.id("class_mean_gap"), gap);
        let before = *original_gap.get_or_insert(gap);
        if fit.is_some_and(|fit| fit.equalises_means) && gap > 0.01 * before && !space.has_unit_length() {
            findings.notes.warn(format!(
                "rounding to {}, or zero rows that stay zero, leave {:.1}% of the gap between class means after {name}",
                subject.precision.name(),
                100.0 * gap / before
            ));
        }
    }
    Ok(findings)
}

/// The largest distance between two class means of the train rows.
fn class_mean_gap(labelled: &Labelled, sums: Sums) -> Result<f64> {
    let means: Vec<_> = labelled.train.run(sums)?.means().into_iter().collect();
    let mut widest = 0.0f64;
    for group in means.chunk_by(|(a, _), (b, _)| a.group == b.group) {
        for (index, (_, mean)) in group.iter().enumerate() {
            widest = group[..index].iter().map(|(_, other)| squared_distance(mean, other)).fold(widest, f64::max);
        }
    }
    Ok(widest.sqrt())
}
