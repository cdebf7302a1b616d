//! Gives the classes one covariance, with a router in place of the labels that new rows lack. After MiMiC (Singh et al.
//! 2024) and quadratic LEACE (Belrose).

use std::sync::Arc;

use unskew_math::Matrix;
use unskew_math::transport::{Route, Transport, barycentre_maps};
use unskew_math::vector::{add_scaled, cast};

use super::{Fitted, Fitting, Recipe, Setting, mp::MeanProjection, pooling, spread};
use crate::labels::{Cell, Labelled};
use crate::linear::fit_router;
use crate::message::{message, method};
use crate::passes::{CellShape, each_cell};
use crate::{Error, Result, Transform};

pub(super) const RECIPE: Recipe = Recipe {
    settings: &[Setting::rank("how many directions to remove beyond the class means", "none")],
    ..Recipe::named("transport")
};

/// The eraser keeps a d×d matrix of f32 for each route, and goes whole to every worker: 128 MiB at most.
const MOST_VALUES: usize = 1 << 25;
/// Each class's covariance is moved this far toward its group's.
const SHRINKAGE: f64 = 0.05;
/// Added to the diagonal, as a share of the mean variance, however many rows there are.
const LEAST_RIDGE: f64 = 0.001;
/// And this much more times the dimensions over a class's rows. A small variance is the one that a sample gets most
/// wrong, and to follow that noise moves rows and marks them with their class.
const RIDGE_FOR_NOISE: f64 = 3.0;

pub(super) fn fit(fitting: &Fitting, rank: Option<usize>) -> Result<Fitted> {
    let labelled = fitting.labelled()?;
    let pools =
        labelled.census.within_task && (pooling::is_needed(fitting.attributes) || check_size(labelled).is_err());
    pooling::fit(fitting, pools, |fitting| fit_routes(fitting, rank))
}

fn fit_routes(fitting: &Fitting, rank: Option<usize>) -> Result<Fitted> {
    let labelled = fitting.labelled()?;
    check_size(labelled)?;
    let projection = spread::projection(fitting, rank.unwrap_or(0))?;
    let mut shapes = Vec::new();
    each_cell(labelled, |shape| shapes.push(CellShape { covariance: projection.left_of(shape.covariance), ..shape }))?;
    let cells: Vec<Cell> = shapes.iter().map(|shape| shape.cell).collect();
    let router = fit_router(labelled, cells, &projection.scales)?;
    let mut routes = Vec::new();
    for group in shapes.chunk_by_mut(|a, b| a.cell.group == b.cell.group) {
        let origin = origin(group, &projection);
        for moves in moves(labelled, group, &projection)? {
            let (bias, weights) = router.weights.row(routes.len()).split_last().unwrap_or((&0.0, &[]));
            routes.push(Route { weights: weights.to_vec(), bias: *bias, origin: origin.clone(), moves });
        }
    }
    let mut fitted = projection.fitted;
    fitted.space.transforms.push(Transform::Transport(Transport { routes }));
    if !router.converged {
        fitted.summary.notes.warn("the router of transport stopped at its limit before it converged");
    }
    Ok(fitted)
}

fn check_size(labelled: &Labelled) -> Result<()> {
    let routes: usize = labelled.census.contrasts().values().map(Vec::len).sum();
    let dim = labelled.dim();
    if routes * dim * dim <= MOST_VALUES {
        return Ok(());
    }
    let what = if labelled.census.has_groups() { "classes within groups" } else { "classes" };
    Err(Error::input(format!(
        "it would keep {dim}×{dim} numbers for each of {routes} {what}, over the limit of {MOST_VALUES} in all"
    ))
    .fix(message!["use fewer classes, or ", method("spread")]))
}

fn shares(group: &[CellShape]) -> Vec<f64> {
    let rows: f64 = group.iter().map(|shape| shape.rows).sum();
    group.iter().map(|shape| shape.rows / rows).collect()
}

/// The mean that a group's classes share after the projection.
fn origin(group: &[CellShape], projection: &MeanProjection) -> Vec<f64> {
    let mut mean = vec![0.0; projection.eraser.dim()];
    for (shape, share) in group.iter().zip(shares(group)) {
        add_scaled(&mut mean, share, &shape.mean);
    }
    projection.eraser.apply(&mut mean);
    mean
}

/// For each class of a group, its map less the identity. It takes the covariances out of `group`, to save a copy.
fn moves(labelled: &Labelled, group: &mut [CellShape], projection: &MeanProjection) -> Result<Vec<Arc<[f32]>>> {
    let dim = labelled.dim();
    let shares = shares(group);
    let mut pooled = Matrix::zeros(dim, dim);
    for (shape, &share) in group.iter().zip(&shares) {
        pooled.add(share, &shape.covariance);
    }
    let variance = pooled.diagonal().sum::<f64>() / dim as f64;
    if variance <= 0.0 {
        return Ok(vec![vec![0.0; dim * dim].into(); group.len()]);
    }
    let class_rows = group.iter().map(|shape| shape.rows).sum::<f64>() / group.len() as f64;
    let regularised = |shape: &mut CellShape| {
        let mut covariance = std::mem::take(&mut shape.covariance).scaled((1.0 - SHRINKAGE) / variance);
        covariance.add(SHRINKAGE / variance, &pooled);
        covariance.add_to_diagonal(LEAST_RIDGE + RIDGE_FOR_NOISE * dim as f64 / class_rows);
        covariance
    };
    let covariances: Vec<Matrix> = group.iter_mut().map(regularised).collect();
    let projection = projection.clone();
    let less_identity = move |mut map: Matrix| -> Arc<[f32]> {
        map.add_to_diagonal(-1.0);
        cast(projection.left_of(map).values()).into()
    };
    Ok(labelled.train.compute(move || barycentre_maps(&covariances, &shares, less_identity))??)
}
