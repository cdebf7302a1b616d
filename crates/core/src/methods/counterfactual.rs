//! Removes what differs between the versions of one unit, as Sent-Debias does (Liang et al. 2020).

use unskew_math::Matrix;

use super::spread::{check_room, top_directions};
use super::{Fitted, Fitting, Recipe, Setting, Takes};
use crate::message::{argument, message};
use crate::passes::{Sample, Sampled, Scales, check_width};
use crate::{Error, Result};

pub(super) const RECIPE: Recipe = Recipe {
    takes: Takes::SomeClasses,
    settings: &[Setting::rank("how many directions to remove", "16, or half the dimensions if that is fewer")],
    contrasts_all_rows: false,
    ..Recipe::named("counterfactual")
};

const DEFAULT_RANK: usize = 16;
/// A unit's rows can lie in any shards, so whole units come to the driver: all of them, or a sample of this many values.
const MOST_VALUES: u64 = 32 << 20;
const ROWS_A_PRODUCT: usize = 1024;

pub(super) fn fit(fitting: &Fitting, rank: Option<usize>) -> Result<Fitted> {
    let dim = fitting.dim();
    check_width(dim)?;
    let attributes = fitting.some_attributes()?;
    let scales = Scales::of_train(attributes)?;
    let rank = rank.unwrap_or(DEFAULT_RANK.min(dim.div_ceil(2)));
    check_room(rank, dim, &scales)?;
    let mut scatter = Matrix::zeros(dim, dim);
    let mut remarks = Vec::new();
    for labelled in attributes {
        let share = MOST_VALUES as f64 / (labelled.train.rows() * dim as u64) as f64;
        let rows = labelled.train.run(Sample::Units { seed: fitting.seed, share })?;
        let units = add_units(&mut scatter, rows, &scales, || labelled.train.proceed())?;
        let attribute = labelled.census.attribute_words();
        if units == 0 {
            return Err(Error::input(format!("no unit has train rows that differ in {attribute}")).fix(message![
                "name the versions of one text, such as a swapped pair or translations, with ",
                argument("unit_column")
            ]));
        } else if share < 1.0 {
            remarks.push(format!("it is fitted on a sample of {units} units with versions in {attribute}"));
        }
    }
    let directions = top_directions(&fitting.table.rows, scatter, rank)?;
    let found = directions.height();
    remarks.extend((found < rank).then(|| format!("the versions differ in only {found} direction(s), not {rank}")));
    let mut fitted = Fitted::new(scales.projection(directions)?, &scales);
    fitted.summary.remarks = remarks;
    Ok(fitted)
}

/// Adds the scatter of rows about their own unit's mean, and counts the units. One whose rows all have the same label
/// says nothing of the attribute.
fn add_units(
    scatter: &mut Matrix,
    mut rows: Vec<Sampled>,
    scales: &Scales,
    proceed: impl Fn() -> Result<()>,
) -> Result<usize> {
    let dim = scatter.width();
    let key = |sampled: &Sampled| (sampled.label.unit, sampled.label.group);
    let label = |sampled: &Sampled| (sampled.label.class, sampled.label.value);
    rows.sort_by_key(|sampled| (key(sampled), sampled.row.number));
    let units = rows.chunk_by(|a, b| key(a) == key(b));
    let units: Vec<&[Sampled]> =
        units.filter(|unit| unit.iter().any(|other| label(other) != label(&unit[0]))).collect();
    let mut centred = Matrix::zeros(0, dim);
    for (index, unit) in units.iter().enumerate() {
        let values: Vec<f32> = unit.iter().flat_map(|sampled| &sampled.row.vector).copied().collect();
        let mut versions = scales.cleared(Matrix::from_values(dim, &values));
        versions.add_to_rows(-1.0, &versions.mean_row());
        versions.rows().for_each(|version| centred.push(version));
        if centred.height() >= ROWS_A_PRODUCT || index + 1 == units.len() {
            proceed()?;
            scatter.add_lower_cross(1.0, &centred, &centred);
            centred = Matrix::zeros(0, dim);
        }
    }
    Ok(units.len())
}
