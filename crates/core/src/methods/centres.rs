//! What the methods share that make the classes' centres coincide.

use std::collections::BTreeMap;

use unskew_math::vector::{difference, norm};
use unskew_math::{Matrix, Projection, basis};

use super::Fitted;
use crate::labels::{Cell, Labelled};
use crate::message::{argument, message};
use crate::passes::{By, NumberSums, Scales, Sums};
use crate::transform::too_many_directions;
use crate::{Error, Result};

/// A difference under this share of the rows' length is rounding.
const SMALLEST_DIFFERENCE: f64 = 1e-6;

/// Those of some differences between rows that are more than rounding.
pub(super) fn beyond_rounding(differences: impl Iterator<Item = Vec<f64>>, row_length: f64, dim: usize) -> Matrix {
    Matrix::from_rows(dim, differences.filter(|each| norm(each) > SMALLEST_DIFFERENCE * row_length))
}

/// Each centre less the first of its group. Built from differences, so that rounding cannot add a direction.
pub(super) fn differences(centres: &BTreeMap<Cell, Vec<f64>>, row_length: f64, dim: usize) -> Matrix {
    let centres: Vec<(&Cell, &Vec<f64>)> = centres.iter().collect();
    let groups = centres.chunk_by(|(a, _), (b, _)| a.group == b.group);
    let within = groups.flat_map(|group| {
        let (_, first) = group[0];
        group[1..].iter().map(move |(_, centre)| difference(centre, first))
    });
    beyond_rounding(within, row_length, dim)
}

/// What some attributes have in common with their train rows.
pub(super) struct Contrasts {
    /// They span the cross-covariances: k − 1 for k classes and one for a number, in each group.
    pub differences: Matrix,
    /// The mean of each attribute's rows.
    pub means: Vec<Vec<f64>>,
}

impl Contrasts {
    pub fn of(attributes: &[Labelled], by_group: bool) -> Result<Self> {
        let dim = attributes.first().map_or(0, Labelled::dim);
        let mut all = Self { differences: Matrix::zeros(0, dim), means: Vec::new() };
        for labelled in attributes {
            let totals = labelled.train.run(Sums::original(By::class(by_group)))?;
            let own = if labelled.census.is_number() {
                let sums = labelled.train.run(NumberSums { spread: labelled.census.spread, by_group })?;
                beyond_rounding(sums.values().filter_map(|total| total.shift()), totals.rms_length(), dim)
            } else {
                differences(&totals.means(), totals.rms_length(), dim)
            };
            own.rows().for_each(|difference| all.differences.push(difference));
            all.means.push(totals.mean(dim));
        }
        Ok(all)
    }
}

/// Fails unless some group has something to contrast.
pub(super) fn check_groups(labelled: &Labelled) -> Result<()> {
    if labelled.census.is_number() || !labelled.census.contrasts().is_empty() {
        return Ok(());
    }
    if labelled.census.within_task {
        let (task, attribute) = (labelled.census.task_words(), labelled.census.attribute_words());
        let problem =
            format!("no value of {task} has train rows of two classes, so it cannot be kept apart from {attribute}");
        return Err(Error::input(problem).fix(message!["check the columns, or erase both with ", argument("overall")]));
    }
    Err(Error::input("no group has train rows of two classes").fix("leave the groups out"))
}

/// Fails if the differences span every direction. A slow method asks this of the means before it starts.
pub(super) fn check_span(differences: &Matrix) -> Result<()> {
    let dim = differences.width();
    if differences.height() >= dim && basis(differences)?.height() == dim {
        return Err(too_many_directions(dim, dim));
    }
    Ok(())
}

/// Fails unless the eraser removes every one of `differences`.
pub(super) fn verified(eraser: Projection, differences: &Matrix, scales: &Scales) -> Result<Fitted> {
    let mut remaining = differences.clone();
    remaining.add(-1.0, &differences.dots(&eraser.right).times(&eraser.left));
    let rank = eraser.rank();
    let count = differences.height();
    if rank >= eraser.dim() {
        return Err(too_many_directions(rank, eraser.dim()));
    }
    if rank > count || remaining.largest_magnitude() > 1e-6 * differences.largest_magnitude() {
        return Err(Error::failed_check("the classes' centres still differ"));
    }
    let fitted = Fitted::new(eraser, scales);
    if rank < count {
        return Ok(fitted.remark(format!("the {count} differences of centres span only {rank} direction(s)")));
    }
    Ok(fitted)
}

/// The orthogonal projection after which the centres of each group coincide.
pub(super) fn projection(labelled: &Labelled, centres: &BTreeMap<Cell, Vec<f64>>, row_length: f64) -> Result<Fitted> {
    check_groups(labelled)?;
    let scales = Scales::of(&labelled.train)?;
    let differences = scales.cleared(differences(centres, row_length, labelled.dim()));
    verified(scales.projection(differences.clone())?, &differences, &scales)
}
