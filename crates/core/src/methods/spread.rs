//! Mean Projection, and then the directions in which the classes' spreads differ most: SAVE (Cook and Weisberg 1991),
//! as in fair PCA (Kleindessner, Donini, Russell and Zafar 2023).

use unskew_math::{Matrix, eigen};

use super::{Fitted, Fitting, Recipe, Setting, Takes, mp::MeanProjection};
use crate::exec::Dataset;
use crate::labels::Labelled;
use crate::message::{argument, message};
use crate::passes::{Scales, each_cell};
use crate::{Error, Result};

pub(super) const RECIPE: Recipe = Recipe {
    takes: Takes::SomeClasses,
    can_pool: |_| true,
    settings: &[Setting::rank("how many directions to remove beyond the class means", "5% of the dimensions")],
    ..Recipe::named("spread")
};

/// An eigenvalue under this share of the largest is rounding.
const SMALLEST_RATIO: f64 = 1e-12;

pub(crate) fn default_rank(dim: usize) -> usize {
    dim.div_ceil(20)
}

pub(super) fn fit(fitting: &Fitting, rank: Option<usize>) -> Result<Fitted> {
    let mut fitted = projection(fitting, rank.unwrap_or(default_rank(fitting.dim())))?.fitted;
    fitted.properties.equalises_means = true;
    Ok(fitted)
}

/// Mean Projection, with `rank` directions more.
pub(super) fn projection(fitting: &Fitting, rank: usize) -> Result<MeanProjection> {
    let mut projection = MeanProjection::of(fitting.some_attributes()?)?;
    projection.fitted.properties.extra_rank = Some(rank as u32);
    if rank == 0 {
        return Ok(projection);
    }
    let dim = fitting.dim();
    let of_means = projection.eraser.rank();
    check_room(of_means + rank, dim, &projection.scales)?;
    let mut unevenness = Matrix::zeros(dim, dim);
    for labelled in fitting.attributes.iter().filter(|labelled| !labelled.census.is_number()) {
        unevenness.add(1.0, &uneven_spread(labelled, &projection)?);
    }
    let directions = top_directions(&fitting.table.rows, unevenness, rank)?;
    let found = directions.height();
    let all = Matrix::from_rows(dim, projection.eraser.left.rows().chain(directions.rows()));
    projection.eraser = projection.scales.projection(all)?;
    projection.fitted.space = projection.eraser.clone().into();
    if found < rank {
        let remark = format!("the classes' spreads differ in only {found} direction(s) of the train rows, not {rank}");
        projection.fitted.summary.remarks.push(remark);
    }
    Ok(projection)
}

/// Fails unless some live direction is left after `rank` are removed.
pub(super) fn check_room(rank: usize, dim: usize, scales: &Scales) -> Result<()> {
    let live = dim - scales.dead.len();
    if rank < live {
        return Ok(());
    }
    let problem = format!("it would remove {rank} directions of {live}, and leave nothing");
    Err(Error::input(problem).fix(message!["lower ", argument("rank")]))
}

/// Σ π(Σc − Σ)², with Σ the pooled covariance of the class's group. That is Σ πΣc² less each group's πΣ².
fn uneven_spread(labelled: &Labelled, projection: &MeanProjection) -> Result<Matrix> {
    let dim = labelled.dim();
    let contrasts = labelled.census.contrasts();
    let all_rows = labelled.train.rows() as f64;
    let mut total = Matrix::zeros(dim, dim);
    let mut group_scatter = total.clone();
    let mut group_rows = 0.0;
    each_cell(labelled, |shape| {
        let covariance = projection.left_of(shape.covariance);
        total.add_lower_cross(shape.rows / all_rows, &covariance, &covariance);
        group_scatter.add(shape.rows, &covariance);
        group_rows += shape.rows;
        if contrasts[&shape.cell.group].last() == Some(&shape.cell.class) {
            total.add_lower_cross(-1.0 / (group_rows * all_rows), &group_scatter, &group_scatter);
            group_scatter = Matrix::zeros(dim, dim);
            group_rows = 0.0;
        }
    })?;
    Ok(total)
}

/// Up to `rank` leading eigenvectors, from a matrix's lower triangle.
pub(super) fn top_directions(host: &Dataset, symmetric: Matrix, rank: usize) -> Result<Matrix> {
    let (values, vectors) = host.compute(move || eigen(&symmetric))??;
    let real = values.iter().take_while(|&&value| value > SMALLEST_RATIO * values[0].abs()).count();
    Ok(Matrix::from_rows(vectors.width(), vectors.rows().take(rank.min(real))))
}
