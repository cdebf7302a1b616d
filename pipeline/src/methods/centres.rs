//! Erasers that make the classes' centres coincide, and the random control that removes as much.
//!
//! MP and TMP are from Haghighatkhah, Fokkens, Sommerauer, Speckmann and Verbeek (2022).

use std::collections::BTreeMap;

use unskew::v1::{Depth, EraserSummary, Report};
use unskew_math::vector::{add_scaled, difference, norm};
use unskew_math::whiten::Whitening;
use unskew_math::{Eraser, Matrix, Rng};
use unskew_store::{Error, Result};

use super::{Fitting, erased_nothing, too_many_directions, tukey};
use crate::algebra;
use crate::exec::Runner;
use crate::findings::{Findings, examples};
use crate::labels::{Cell, Labelled};
use crate::passes::{By, Sums, Totals, covariance};
use crate::space::Space;

/// A difference under this share of the rows' length is rounding.
const SMALLEST_DIFFERENCE: f64 = 1e-6;
/// A mean less than this deep says that its class is skewed. A perfect centre has a half.
const SKEWED: f64 = 0.3;

/// Each centre less the first of its group. Built from differences, so that rounding cannot add a direction.
fn differences(centres: &BTreeMap<Cell, Vec<f64>>, totals: &Totals, dim: usize) -> Matrix {
    let centres: Vec<(&Cell, &Vec<f64>)> = centres.iter().collect();
    let within = centres
        .chunk_by(|a, b| a.0.group == b.0.group)
        .flat_map(|group| group[1..].iter().map(|(_, centre)| difference(centre, group[0].1)));
    Matrix::from_rows(dim, within.filter(|difference| norm(difference) > SMALLEST_DIFFERENCE * totals.rms_length()))
}

/// Whether there is anything linear to erase.
pub fn means_differ(totals: &Totals, dim: usize) -> bool {
    differences(&totals.means(), totals, dim).height() > 0
}

/// Fails unless the eraser removes every one of `differences`.
fn verified(eraser: Eraser, differences: &Matrix, summary: &mut EraserSummary) -> Result<Eraser> {
    let mut left = differences.clone();
    left.add(-1.0, &differences.dots(&eraser.right).times(&eraser.left));
    if eraser.rank() > differences.height() || left.largest_magnitude() > 1e-6 * differences.largest_magnitude() {
        return Err(Error::system("the eraser failed its check: the classes' centres still differ")
            .fix("rescale the columns, or use mp"));
    }
    if eraser.rank() < differences.height() {
        summary.notes.push(format!(
            "the {} differences of centres span only {} direction(s)",
            differences.height(),
            eraser.rank()
        ));
    }
    Ok(eraser)
}

fn projection(
    labelled: &Labelled,
    centres: &BTreeMap<Cell, Vec<f64>>,
    totals: &Totals,
    summary: &mut EraserSummary,
) -> Result<Eraser> {
    if labelled.contrasts().is_empty() {
        return Err(Error::input("no group has train rows of two classes").fix("leave the groups out"));
    }
    let differences = differences(centres, totals, labelled.dim());
    verified(Eraser::orthogonal(&differences).map_err(algebra)?, &differences, summary)
}

pub fn mean_projection(runner: &Runner, labelled: &Labelled, summary: &mut EraserSummary) -> Result<Eraser> {
    let totals = runner.run(&labelled.train.rows, Sums::original(By::GroupAndClass))?;
    projection(labelled, &totals.means(), &totals, summary)
}

pub fn mp(fitting: &Fitting, summary: &mut EraserSummary, report: &mut Report) -> Result<Space> {
    let labelled = fitting.labelled()?;
    let eraser = mean_projection(fitting.runner, labelled, summary)?;
    if fitting.with_metrics {
        let depths = tukey::quick_mean_depths(fitting.runner, labelled)?.into_iter();
        let skewed: Vec<String> =
            depths.filter(|&(_, depth)| depth < SKEWED).map(|(cell, _)| labelled.cell_name(cell)).collect();
        if !skewed.is_empty() {
            report.warn(format!(
                "the data is skewed: the mean lies far from the middle of {}, so mp may leave much; try --method tmp",
                examples(&skewed)
            ));
        }
    }
    Ok(eraser.into())
}

pub fn tmp(fitting: &Fitting, summary: &mut EraserSummary, _: &mut Report) -> Result<Space> {
    let labelled = fitting.labelled()?;
    let totals = fitting.runner.run(&labelled.train.rows, Sums::original(By::GroupAndClass))?;
    let medians = tukey::medians(fitting.runner, labelled, &totals.means())?;
    let depth = |(&cell, median): (&Cell, &tukey::Median)| Depth {
        class: labelled.cell_name(cell),
        median: median.depth,
        mean: median.mean_depth,
    };
    summary.depths = medians.iter().map(depth).collect();
    let centres = medians.into_iter().map(|(cell, median)| (cell, median.point)).collect();
    Ok(projection(labelled, &centres, &totals, summary)?.into())
}

/// The train rows' whitening, and the differences of their class means.
fn whitened(fitting: &Fitting, summary: &mut EraserSummary) -> Result<(Whitening, Matrix)> {
    let labelled = fitting.labelled()?;
    let (train, dim) = (&labelled.train.rows, labelled.dim());
    let totals = fitting.runner.run(train, Sums::original(By::Class))?;
    let (differences, mean) = (differences(&totals.means(), &totals, dim), totals.mean(dim));
    if differences.height() == 0 {
        return Err(erased_nothing());
    }
    let whitening = Whitening::new(&covariance(fitting.runner, train, &mean)?, mean).map_err(algebra)?;
    if whitening.rank() < dim {
        summary
            .notes
            .push(format!("the train rows' covariance has rank {} of {dim}; it was not shrunk", whitening.rank()));
    }
    if labelled.groups.len() > 1 {
        summary.notes.push("it is fitted on all rows together, not group by group".to_owned());
    }
    Ok((whitening, differences))
}

pub fn leace(fitting: &Fitting, summary: &mut EraserSummary, _: &mut Report) -> Result<Space> {
    let (whitening, differences) = whitened(fitting, summary)?;
    Ok(verified(whitening.leace(&differences).map_err(algebra)?, &differences, summary)?.into())
}

pub fn splince(fitting: &Fitting, summary: &mut EraserSummary, _: &mut Report) -> Result<Space> {
    let labelled = fitting.labelled()?;
    if labelled.tasks.len() < 2 {
        return Err(Error::input("it needs a task of two or more values to keep")
            .fix("give --task-column, or a task column in --labels"));
    }
    let (whitening, differences) = whitened(fitting, summary)?;
    let (train, dim) = (&labelled.train.rows, labelled.dim());
    let (tasks, mean) = (
        fitting.runner.run(train, Sums::original(By::Task))?,
        fitting.runner.run(train, Sums::original(By::Class))?.mean(dim),
    );
    // Rows without a task count as one more value of it, so each task's mean is taken from that of all rows.
    let mut task_means = tasks.means();
    task_means.values_mut().for_each(|task_mean| add_scaled(task_mean, -1.0, &mean));
    let kept = Matrix::from_rows(
        dim,
        task_means.values().filter(|offset| norm(offset) > SMALLEST_DIFFERENCE * tasks.rms_length()),
    );
    Ok(verified(whitening.splince(&differences, &kept).map_err(algebra)?, &differences, summary)?.into())
}

/// The control of amnesic probing (Elazar, Ravfogel, Jacovi and Goldberg 2021).
pub fn random(fitting: &Fitting, summary: &mut EraserSummary, _: &mut Report) -> Result<Space> {
    let dim = fitting.source.content.dataset.dim();
    let rank = match fitting.job.rank as usize {
        0 => mean_projection(fitting.runner, fitting.labelled()?, &mut EraserSummary::default())?.rank(),
        rank if rank >= dim => return Err(too_many_directions(rank, dim)),
        rank => rank,
    };
    let directions = Matrix::from_values(dim, &Rng::new(fitting.runner.seed, "random eraser").normals(rank * dim));
    summary.notes.push("a control: it removes as many directions, chosen at random".to_owned());
    Ok(Eraser::orthogonal(&directions).map_err(algebra)?.into())
}
