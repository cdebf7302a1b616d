//! Approximate Tukey medians of every class at once.
//!
//! A point's depth is the smallest share of rows in a halfspace through it. That cannot be computed in hundreds of
//! dimensions, so we search for an empty halfspace, step away from it, and keep the deepest point seen.
//! Every depth here is therefore an upper bound.

mod class;
mod passes;
mod search;

use std::collections::BTreeMap;

use unskew_math::{Matrix, Rng, vector::cast};

use self::class::Class;
use self::passes::{Occupy, Pull};
use self::search::{DIRECTIONS, Search};
use crate::Result;
use crate::exec::Dataset;
use crate::labels::{Cell, Labelled};

const WEISZFELD_STEPS: usize = 30;
const SEARCH_STEPS: i32 = 30;
const MOVES: usize = 12;
/// How many values the normals of the searches that run together may have.
const NORMAL_VALUES_A_BATCH: usize = 1 << 21;
/// The depth of a smaller class is too uncertain to call it skewed.
const FEWEST_FOR_SKEW: usize = 100;

pub(super) struct Median {
    pub point: Vec<f64>,
    pub depth: f64,
    pub mean_depth: f64,
    /// The median length of the class's rows.
    pub row_length: f64,
}

fn geometric_medians(train: &Dataset, classes: &[Class]) -> Result<Vec<Vec<f64>>> {
    let mut points: Vec<Vec<f64>> = classes.iter().map(|class| class.column_medians.clone()).collect();
    for _ in 0..WEISZFELD_STEPS {
        let frames = classes.iter().zip(&points).map(|(class, point)| (class.cell, class.frame(point)));
        let pulls = train.run(Pull(frames.collect()))?;
        for ((class, point), pull) in classes.iter().zip(&mut points).zip(pulls.rows()) {
            class.weiszfeld_step(point, pull);
        }
    }
    Ok(points)
}

/// Takes the searches a batch at a time, so that memory does not grow with their number.
fn run_searches<'a>(train: &Dataset, mut searches: impl Iterator<Item = Search<'a>>) -> Result<Vec<Search<'a>>> {
    let batch_size = (NORMAL_VALUES_A_BATCH / (DIRECTIONS * train.dim())).max(1);
    let mut finished = Vec::new();
    loop {
        let mut batch: Vec<Search> = searches.by_ref().take(batch_size).collect();
        if batch.is_empty() {
            return Ok(finished);
        }
        for step in 0..SEARCH_STEPS {
            let found = train.run(Occupy(batch.iter().map(|search| search.halfspaces(step)).collect()))?;
            for (search, occupancy) in batch.iter_mut().zip(found) {
                search.descend(step, occupancy);
            }
        }
        finished.extend(batch.into_iter().map(Search::finished));
    }
}

pub(super) fn medians(
    labelled: &Labelled,
    means: &BTreeMap<Cell, Vec<f64>>,
    seed: u64,
) -> Result<BTreeMap<Cell, Median>> {
    let classes = Class::all(labelled, seed)?;
    let starts = geometric_medians(&labelled.train, &classes)?;
    let mut rng = Rng::new(seed, "tukey");
    let mut search_at = |index: usize, point: &[f64], last_worst: Option<&[f64]>| {
        let class = &classes[index];
        let hints = [class.offset(&starts[index], point), class.offset(&means[&class.cell], point)];
        Search::new(class, point, &hints, last_worst, &mut rng)
    };

    // The first search takes in the means too, for the report.
    let mean_points = classes.iter().map(|class| &means[&class.cell]).enumerate();
    let first = mean_points.chain(starts.iter().enumerate()).map(|(index, point)| search_at(index, point, None));
    let mut at_means = run_searches(&labelled.train, first)?;
    let mut searches = at_means.split_off(classes.len());
    let mut best = Vec::new();
    for ((class, start), mean) in classes.iter().zip(&searches).zip(at_means) {
        let row_length = class.median_length();
        best.push(Median { point: start.point.clone(), depth: start.depth, mean_depth: mean.depth, row_length });
    }
    for done in 0..MOVES {
        let fraction = 1.0 / (1.0 + done as f64 / 2.0);
        let next = |(index, last): (usize, &Search)| search_at(index, &last.moved(fraction), Some(&last.worst));
        searches = run_searches(&labelled.train, searches.iter().enumerate().map(next))?;
        for (best, search) in best.iter_mut().zip(&searches) {
            if search.depth > best.depth {
                best.point.clone_from(&search.point);
                best.depth = search.depth;
            }
        }
    }
    Ok(classes.iter().map(|class| class.cell).zip(best).collect())
}

/// An upper bound on the depth of each class's mean, from its sample alone and along one line: that to its
/// geometric median. Outliers drag a mean along that very line, and on a line the median's depth is a half.
pub(super) fn quick_mean_depths(labelled: &Labelled, seed: u64) -> Result<Vec<(Cell, f64)>> {
    let dim = labelled.dim();
    let depth = |class: &Class| {
        let mean = Matrix::from_values(dim, &class.sample).mean_row();
        let mut median = class.column_medians.clone();
        for _ in 0..WEISZFELD_STEPS {
            let pull = class.frame(&median).pull(&class.sample);
            class.weiszfeld_step(&mut median, &pull);
        }
        let along = class.frame(&mean).project(&class.sample, &cast(&class.offset(&median, &mean)));
        let count = |sign: f32| along.iter().filter(|&&value| sign * value >= 0.0).count();
        (class.cell, count(1.0).min(count(-1.0)) as f64 / along.len() as f64)
    };
    let classes = Class::all(labelled, seed)?;
    Ok(classes.iter().filter(|class| class.sample.len() >= FEWEST_FOR_SKEW * dim).map(depth).collect())
}
