//! The control of amnesic probing (Elazar, Ravfogel, Jacovi and Goldberg 2021).

use unskew_math::{Matrix, Rng};

use super::{Fitted, Fitting, Method, Recipe, Setting, Takes, mp::MeanProjection};
use crate::{Result, passes::Scales, transform::too_many_directions};

pub(super) const RECIPE: Recipe = Recipe {
    needs_labels: |method| *method == Method::Random { rank: None },
    takes: Takes::Any,
    can_pool: |_| true,
    settings: &[Setting::rank("how many directions to remove", "as many as mp")],
    contrasts_all_rows: false,
    ..Recipe::named("random")
};

pub(super) fn fit(fitting: &Fitting, rank: Option<usize>) -> Result<Fitted> {
    let dim = fitting.dim();
    let rows = if rank.is_some() { &fitting.table.rows } else { &fitting.labelled()?.train };
    let rank = match rank {
        None => MeanProjection::of(fitting.attributes)?.eraser.rank(),
        Some(rank) if rank >= dim => return Err(too_many_directions(rank, dim)),
        Some(rank) => rank,
    };
    let directions = Matrix::from_values(dim, &Rng::new(fitting.seed, "random eraser").normals(rank * dim));
    let scales = Scales::of(rows)?;
    let mut fitted = Fitted::new(scales.projection(directions)?, &scales);
    fitted.properties.is_control = true;
    Ok(fitted.remark("a control: it removes as many directions, chosen at random"))
}
