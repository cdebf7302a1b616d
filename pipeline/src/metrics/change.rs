//! How far the rows moved, and how equal the class means are once written.

use serde::{Deserialize, Serialize};
use unskew::v1::Report;
use unskew_math::Eraser;
use unskew_math::vector::{add_scaled, dot, simd, squared_distance, wide_add_scaled, wide_dot};
use unskew_store::{Number, Result, Rows};

use super::Subject;
use crate::exec::{Context, Fold, Pass};
use crate::findings::Findings;
use crate::labels::Labelled;
use crate::methods::Method;
use crate::passes::{By, Sums};
use crate::space::Space;

const BLOCK_ROWS: usize = 256;

/// Sums over every row, in each of some spaces.
#[derive(Serialize, Deserialize)]
pub struct Displacement(Vec<Space>);

#[derive(Serialize, Deserialize)]
pub struct Moved {
    squared_distances: f64,
    squared_lengths: f64,
    sum: Vec<f64>,
}

impl Moved {
    fn variance(&self, rows: f64) -> f64 {
        (self.squared_lengths - dot(&self.sum, &self.sum) / rows) / rows
    }
}

impl Pass for Displacement {
    const NAME: &'static str = "change";
    type Partial = Vec<Moved>;

    fn map(&self, rows: &Rows, _: &Context) -> Result<Vec<Moved>> {
        let moved = |space: &Space| {
            let mut moved = Moved { squared_distances: 0.0, squared_lengths: 0.0, sum: vec![0.0; rows.dim] };
            for start in (0..rows.len()).step_by(BLOCK_ROWS) {
                let block = space.block(rows, start..rows.len().min(start + BLOCK_ROWS));
                simd(
                    #[inline(always)]
                    || {
                        for (index, after) in (start..).zip(block.chunks_exact(rows.dim)) {
                            moved.squared_distances += squared_distance(after, rows.vector(index));
                            moved.squared_lengths += wide_dot(after, after);
                            wide_add_scaled(&mut moved.sum, 1.0, after);
                        }
                    },
                );
            }
            moved
        };
        Ok(self.0.iter().map(moved).collect())
    }
}

impl Fold for Displacement {
    fn merge(&self, total: &mut Vec<Moved>, next: Vec<Moved>) {
        for (total, next) in total.iter_mut().zip(next) {
            total.squared_distances += next.squared_distances;
            total.squared_lengths += next.squared_lengths;
            add_scaled(&mut total.sum, 1.0, &next.sum);
        }
    }
}

pub fn measure(subject: &Subject, report: &mut Report) -> Result<()> {
    // Scaling to unit length would swamp what the eraser did.
    let unscaled = subject.spaces.iter().map(|space| Space { normalize: false, ..space.clone() });
    let (moved, rows) =
        (subject.runner.run(subject.dataset(), Displacement(unscaled.collect()))?, subject.dataset().rows() as f64);
    for (index, (space, own)) in subject.spaces.iter().zip(&moved).enumerate() {
        let (name, removed) = (report.spaces[index].name.clone(), 1.0 - own.variance(rows) / moved[0].variance(rows));
        report.measure(index, "change/mean_squared", own.squared_distances / rows);
        report.measure(index, "change/variance_removed", removed);
        report.measure(index, "change/rank", space.eraser.as_ref().map_or(0, Eraser::rank) as f64);
        if removed > 0.5 {
            report.warn(format!(
                "{name} removed {:.0}% of the variance, so much besides the attribute may be gone",
                100.0 * removed
            ));
        }
        let Some(labelled) = subject.labelled else { continue };
        let by_group = Method::named(&name).is_none_or(|method| method.by_group);
        let gap =
            class_mean_gap(subject, labelled, space, if index == 0 { Number::F32 } else { subject.number }, by_group)?;
        report.measure(index, "change/class_mean_gap", gap);
        let before = report.spaces[0].metric("change/class_mean_gap").unwrap_or(gap);
        if Method::named(&name).is_some_and(|method| method.equalises_means) && gap > 0.01 * before && !space.normalize
        {
            report.warn(format!(
                "rounding to {} leaves {:.1}% of the gap between class means after {name}",
                subject.number.name(),
                100.0 * gap / before
            ));
        }
    }
    Ok(())
}

/// The largest distance between two class means of the train rows.
fn class_mean_gap(
    subject: &Subject,
    labelled: &Labelled,
    space: &Space,
    number: Number,
    by_group: bool,
) -> Result<f64> {
    let sums = Sums { space: space.clone(), number, by: if by_group { By::GroupAndClass } else { By::Class } };
    let means: Vec<_> = subject.runner.run(&labelled.train.rows, sums)?.means().into_iter().collect();
    let groups = means.chunk_by(|a, b| a.0.group == b.0.group);
    let pairs = groups.flat_map(|group| {
        group.iter().enumerate().flat_map(move |(index, a)| group[..index].iter().map(move |b| (&a.1, &b.1)))
    });
    Ok(pairs.map(|(a, b)| squared_distance(a, b)).fold(0.0, f64::max).sqrt())
}
