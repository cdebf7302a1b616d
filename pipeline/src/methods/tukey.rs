//! Approximate Tukey medians of every class at once.
//!
//! A point's depth is the smallest share of rows in a halfspace through it. That cannot be computed in hundreds of
//! dimensions, so we search for an empty halfspace, step away from it, and keep the deepest point seen.
//! Every depth here is therefore an upper bound.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::depth::{Frame, Halfspaces, Occupancy};
use unskew_math::stats::quantile;
use unskew_math::vector::{add_scaled, cast, dot, norm, set_length};
use unskew_math::{Matrix, Rng};
use unskew_store::{Result, Rows};

use crate::exec::{Context, Fold, Pass, Runner, wide_span};
use crate::labels::{Cell, Labelled, Labels};
use crate::passes::Sample;

const SAMPLE_ROWS: f64 = 1024.0;
const WEISZFELD_STEPS: usize = 30;
const DIRECTIONS: usize = 16;
const SEARCH_STEPS: i32 = 30;
const MOVES: usize = 12;
/// The depth of a smaller class is too uncertain to call it skewed.
const FEWEST_FOR_SKEW: usize = 100;

/// A cell's rows in a shard, which are side by side.
fn rows_by_cell<'a>(rows: &'a Rows) -> impl Fn(&Cell) -> &'a [f32] {
    let runs: BTreeMap<Cell, _> = Labels::of(rows).runs().into_iter().collect();
    let values: &[f32] = &rows.values;
    move |cell| runs.get(cell).map_or(&[], |range| &values[range.start * rows.dim..range.end * rows.dim])
}

#[derive(Serialize, Deserialize)]
pub struct Pull(Vec<(Cell, Frame)>);

impl Pass for Pull {
    const NAME: &'static str = "weiszfeld step";
    type Partial = Matrix;

    fn map(&self, rows: &Rows, _: &Context) -> Result<Matrix> {
        let of = rows_by_cell(rows);
        Ok(Matrix::from_rows(rows.dim + 1, self.0.iter().map(|(cell, frame)| frame.pull(of(cell)))))
    }
}

impl Fold for Pull {
    fn span(&self, shards: usize) -> usize {
        wide_span(shards)
    }

    fn merge(&self, total: &mut Matrix, next: Matrix) {
        total.add(1.0, &next);
    }
}

#[derive(Serialize, Deserialize)]
pub struct Occupy(Vec<(Cell, Halfspaces)>);

impl Pass for Occupy {
    const NAME: &'static str = "depth step";
    type Partial = Vec<Occupancy>;

    fn map(&self, rows: &Rows, _: &Context) -> Result<Self::Partial> {
        let of = rows_by_cell(rows);
        Ok(self.0.iter().map(|(cell, halfspaces)| halfspaces.occupancy(of(cell))).collect())
    }
}

impl Fold for Occupy {
    fn span(&self, shards: usize) -> usize {
        wide_span(shards)
    }

    fn merge(&self, total: &mut Self::Partial, next: Self::Partial) {
        total.iter_mut().zip(&next).for_each(|(total, next)| total.merge(next));
    }
}

/// One class, with the fixed sample that its medians and ranges come from.
struct Class {
    cell: Cell,
    count: u64,
    sample: Vec<f32>,
    /// Of each column's interquartile range. Directions are in these units.
    inverse_scale: Vec<f32>,
    column_medians: Vec<f64>,
}

impl Class {
    fn all(runner: &Runner, labelled: &Labelled) -> Result<Vec<Self>> {
        let (train, dim, contrasts) = (&labelled.train, labelled.dim(), labelled.contrasts());
        let counts = train.counts.iter().filter(|(cell, _)| contrasts.contains_key(&cell.group));
        let shares = counts.map(|(&cell, &count)| (cell, SAMPLE_ROWS / count as f64)).collect();
        let mut samples: BTreeMap<Cell, Vec<f32>> = BTreeMap::new();
        for (label, row) in runner.run(&train.rows, Sample::ByCell { seed: runner.seed, shares })? {
            samples.entry(label.cell()).or_default().extend(row.vector);
        }
        let class = |(cell, sample): (Cell, Vec<f32>)| {
            let summary = |column: usize| {
                let mut values: Vec<f64> = sample.iter().skip(column).step_by(dim).map(|&value| value.into()).collect();
                let inverse_range = (quantile(&mut values, 0.75) - quantile(&mut values, 0.25)).recip() as f32;
                (if inverse_range.is_finite() { inverse_range } else { 1.0 }, quantile(&mut values, 0.5))
            };
            let (inverse_scale, column_medians) = (0..dim).map(summary).unzip();
            Self { cell, count: train.counts[&cell], sample, inverse_scale, column_medians }
        };
        Ok(samples.into_iter().map(class).collect())
    }

    fn frame(&self, origin: &[f64]) -> Frame {
        Frame { origin: cast(origin), inverse_scale: self.inverse_scale.clone() }
    }

    /// From one point to another, in scaled units.
    fn offset(&self, from: &[f64], to: &[f64]) -> Vec<f64> {
        from.iter()
            .zip(to)
            .zip(&self.inverse_scale)
            .map(|((from, to), &scale)| (to - from) * f64::from(scale))
            .collect()
    }

    fn shift(&self, point: &mut [f64], distance: f64, direction: &[f64]) {
        for ((value, step), &scale) in point.iter_mut().zip(direction).zip(&self.inverse_scale) {
            *value += distance * step / f64::from(scale);
        }
    }

    fn weiszfeld_step(&self, point: &mut [f64], pull: &[f64]) {
        if let Some((&weight, toward)) = pull.split_last().filter(|(weight, _)| weight.is_normal()) {
            self.shift(point, weight.recip(), toward);
        }
    }
}

/// A search for the emptiest halfspace through one point.
struct Search<'a> {
    class: &'a Class,
    point: Vec<f64>,
    normals: Matrix,
    depth: f64,
    worst: Vec<f64>,
}

impl<'a> Search<'a> {
    /// Starts from both signs of each of `hints`, then at random.
    fn new(class: &'a Class, point: &[f64], hints: &[Vec<f64>], last_worst: Option<&[f64]>, rng: &mut Rng) -> Self {
        let signed = hints.iter().flat_map(|hint| [hint.clone(), hint.iter().map(|value| -value).collect()]);
        let given = signed.chain(last_worst.map(<[f64]>::to_vec)).filter(|normal| norm(normal) > 0.0);
        let mut normals = Matrix::from_rows(
            point.len(),
            given.chain(std::iter::repeat_with(|| rng.normals(point.len()))).take(DIRECTIONS),
        );
        (0..DIRECTIONS).for_each(|index| set_length(normals.row_mut(index), 1.0));
        Self { class, point: point.to_vec(), worst: normals.row(0).to_vec(), normals, depth: f64::INFINITY }
    }

    fn halfspaces(&self, step: i32) -> (Cell, Halfspaces) {
        let (frame, normals) = (self.class.frame(&self.point), cast(self.normals.values()));
        let mut projections = frame.project(&self.class.sample, &normals);
        let sample_rows = projections.len() / DIRECTIONS;
        let width = |along: &mut [f32]| {
            let median = along.select_nth_unstable_by_key(sample_rows / 2, |value| value.abs().to_bits()).1.abs();
            0.5 * 0.93f32.powi(step) * median
        };
        (
            self.class.cell,
            Halfspaces { widths: projections.chunks_mut(sample_rows).map(width).collect(), frame, normals },
        )
    }

    /// Notes the true shares, and turns each normal down the tangent gradient of its smoothed share.
    fn descend(&mut self, step: i32, mut occupancy: Occupancy) {
        for (index, &count) in occupancy.counts.iter().enumerate() {
            let (share, normal, gradient) = (
                count as f64 / self.class.count as f64,
                self.normals.row_mut(index),
                occupancy.gradients.row_mut(index),
            );
            if share < self.depth {
                (self.depth, self.worst) = (share, normal.to_vec());
            }
            add_scaled(gradient, -dot(gradient, normal), normal);
            set_length(gradient, 0.3 * 0.9f64.powi(step));
            add_scaled(normal, -1.0, gradient);
            set_length(normal, 1.0);
        }
    }

    /// The point moved along the worst direction, part of the way to the rows' median on it.
    fn moved(&self, fraction: f64) -> Vec<f64> {
        let mut along: Vec<f64> = cast(&self.class.frame(&self.point).project(&self.class.sample, &cast(&self.worst)));
        let mut point = self.point.clone();
        self.class.shift(&mut point, fraction * quantile(&mut along, 0.5), &self.worst);
        point
    }
}

pub struct Median {
    pub point: Vec<f64>,
    pub depth: f64,
    pub mean_depth: f64,
}

pub fn medians(
    runner: &Runner,
    labelled: &Labelled,
    means: &BTreeMap<Cell, Vec<f64>>,
) -> Result<BTreeMap<Cell, Median>> {
    let (train, classes) = (&labelled.train.rows, Class::all(runner, labelled)?);
    let mut starts: Vec<Vec<f64>> = classes.iter().map(|class| class.column_medians.clone()).collect();
    for _ in 0..WEISZFELD_STEPS {
        let pulls = runner.run(
            train,
            Pull(classes.iter().zip(&starts).map(|(class, point)| (class.cell, class.frame(point))).collect()),
        )?;
        classes
            .iter()
            .zip(&mut starts)
            .zip(pulls.rows())
            .for_each(|((class, point), pull)| class.weiszfeld_step(point, pull));
    }
    let run = |searches: &mut [Search]| {
        (0..SEARCH_STEPS).try_for_each(|step| {
            let found = runner.run(train, Occupy(searches.iter().map(|search| search.halfspaces(step)).collect()))?;
            searches.iter_mut().zip(found).for_each(|(search, occupancy)| search.descend(step, occupancy));
            Result::<_>::Ok(())
        })
    };
    let mut rng = Rng::new(runner.seed, "tukey");
    let mut search_at = |index: usize, point: &[f64], last_worst: Option<&[f64]>| {
        let class = &classes[index];
        Search::new(
            class,
            point,
            &[class.offset(&starts[index], point), class.offset(&means[&class.cell], point)],
            last_worst,
            &mut rng,
        )
    };

    // The first search takes in the means too, for the report.
    let at_means: Vec<Search> =
        classes.iter().enumerate().map(|(index, class)| search_at(index, &means[&class.cell], None)).collect();
    let mut searches: Vec<Search> =
        starts.iter().enumerate().map(|(index, start)| search_at(index, start, None)).chain(at_means).collect();
    run(&mut searches)?;
    let at_means = searches.split_off(classes.len());
    let first = |(start, mean): (&Search, Search)| Median {
        point: start.point.clone(),
        depth: start.depth,
        mean_depth: mean.depth,
    };
    let mut best: Vec<Median> = searches.iter().zip(at_means).map(first).collect();
    for done in 0..MOVES {
        let next = |(index, last): (usize, &Search)| {
            search_at(index, &last.moved(1.0 / (1.0 + done as f64 / 2.0)), Some(&last.worst))
        };
        searches = searches.iter().enumerate().map(next).collect();
        run(&mut searches)?;
        for (best, search) in best.iter_mut().zip(&searches).filter(|(best, search)| search.depth > best.depth) {
            (best.point, best.depth) = (search.point.clone(), search.depth);
        }
    }
    Ok(classes.iter().map(|class| class.cell).zip(best).collect())
}

/// An upper bound on the depth of each class's mean, from its sample alone and along one line: that to its
/// geometric median. Outliers drag a mean along that very line, and on a line the median's depth is a half.
pub fn quick_mean_depths(runner: &Runner, labelled: &Labelled) -> Result<Vec<(Cell, f64)>> {
    let (mut classes, dim) = (Class::all(runner, labelled)?, labelled.dim());
    classes.retain(|class| class.sample.len() >= FEWEST_FOR_SKEW * dim);
    let depths = |class: &Class| {
        let (mean, mut median) = (Matrix::from_values(dim, &class.sample).mean_row(), class.column_medians.clone());
        for _ in 0..WEISZFELD_STEPS {
            let pull = class.frame(&median).pull(&class.sample);
            class.weiszfeld_step(&mut median, &pull);
        }
        let along = class.frame(&mean).project(&class.sample, &cast(&class.offset(&median, &mean)));
        let count = |sign: f32| along.iter().filter(|&&value| sign * value >= 0.0).count();
        (class.cell, count(1.0).min(count(-1.0)) as f64 / along.len() as f64)
    };
    Ok(classes.iter().map(depths).collect())
}
