//! What the methods share that make the classes' centres coincide.

use std::collections::BTreeMap;

use unskew_math::vector::{difference, norm};
use unskew_math::{Eraser, Matrix};

use super::Fitted;
use crate::labels::{Cell, Labelled};
use crate::passes::{DeadColumns, Totals};
use crate::{Error, Result};

/// A difference under this share of the rows' length is rounding.
const SMALLEST_DIFFERENCE: f64 = 1e-6;

/// Those of some differences between rows that are more than rounding.
pub(super) fn beyond_rounding(differences: impl Iterator<Item = Vec<f64>>, totals: &Totals, dim: usize) -> Matrix {
    Matrix::from_rows(dim, differences.filter(|each| norm(each) > SMALLEST_DIFFERENCE * totals.rms_length()))
}

/// Each centre less the first of its group. Built from differences, so that rounding cannot add a direction.
pub(super) fn differences(centres: &BTreeMap<Cell, Vec<f64>>, totals: &Totals, dim: usize) -> Matrix {
    let centres: Vec<(&Cell, &Vec<f64>)> = centres.iter().collect();
    let groups = centres.chunk_by(|(a, _), (b, _)| a.group == b.group);
    let within = groups.flat_map(|group| {
        let (_, first) = group[0];
        group[1..].iter().map(move |(_, centre)| difference(centre, first))
    });
    beyond_rounding(within, totals, dim)
}

/// Fails unless the eraser removes every one of `differences`.
pub(super) fn verified(eraser: Eraser, differences: &Matrix) -> Result<Fitted> {
    let mut remaining = differences.clone();
    remaining.add(-1.0, &differences.dots(&eraser.right).times(&eraser.left));
    let rank = eraser.rank();
    let count = differences.height();
    if rank > count || remaining.largest_magnitude() > 1e-6 * differences.largest_magnitude() {
        return Err(Error::failed_check("the classes' centres still differ"));
    }
    let fitted = Fitted::new(eraser);
    if rank < count {
        return Ok(fitted.remark(format!("the {count} differences of centres span only {rank} direction(s)")));
    }
    Ok(fitted)
}

/// The orthogonal projection after which the centres of each group coincide.
pub(super) fn projection(labelled: &Labelled, centres: &BTreeMap<Cell, Vec<f64>>, totals: &Totals) -> Result<Fitted> {
    if labelled.census.contrasts().is_empty() {
        return Err(Error::remediable("no group has train rows of two classes", "leave the groups out"));
    }
    let dead = DeadColumns::of(&labelled.train)?;
    let differences = dead.cleared(differences(centres, totals, labelled.dim()));
    verified(dead.spared_by(Eraser::orthogonal(&differences)?), &differences)
}
