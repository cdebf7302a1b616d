//! Pools the groups, or the values of a task, when there are too many to remove directions for each.

use std::collections::BTreeMap;

use unskew_math::vector::{add_scaled, cast, difference};

use super::{Fitted, Fitting};
use crate::Result;
use crate::exec::GroupOffsets;
use crate::labels::{Cell, Census, Labelled, Split};
use crate::passes::{By, Scales, Sums};

/// However wide the vectors are. The time and memory of a fit grow with this number.
const MOST_DIRECTIONS: usize = 512;

/// The groups in which the attribute varies, each with the number of directions that it would remove.
fn directions_by_group(census: &Census, split: Split) -> BTreeMap<u32, usize> {
    let cells: Vec<(&Cell, &u64)> = census.counts(split).cells.iter().collect();
    let directions = |group: &[(&Cell, &u64)]| {
        let (first, &rows) = group[0];
        (first.group, if census.is_number() { usize::from(rows > 1) } else { group.len() - 1 })
    };
    cells.chunk_by(|(a, _), (b, _)| a.group == b.group).map(directions).filter(|&(_, count)| count > 0).collect()
}

fn offsets(labelled: &Labelled, split: Split) -> Result<GroupOffsets> {
    if !labelled.has(split) {
        return Ok(GroupOffsets::new());
    }
    let dim = labelled.dim();
    let kept = directions_by_group(&labelled.census, split);
    let totals = labelled.rows(split).run(Sums::original(By::GroupAndClass))?;
    let mut groups: BTreeMap<u32, (f64, Vec<f64>)> = BTreeMap::new();
    for (cell, mean) in totals.means().into_iter().filter(|(cell, _)| kept.contains_key(&cell.group)) {
        let rows = labelled.census.counts(split).cells[&cell] as f64;
        let (group_rows, sum) = groups.entry(cell.group).or_insert_with(|| (0.0, vec![0.0; dim]));
        *group_rows += rows;
        add_scaled(sum, rows, &mean);
    }
    let overall = totals.mean(dim);
    let offset =
        |rows: f64, sum: Vec<f64>| cast(&difference(&sum.iter().map(|sum| sum / rows).collect::<Vec<_>>(), &overall));
    Ok(groups.into_iter().map(|(group, (rows, sum))| (group, offset(rows, sum))).collect())
}

/// Whether contrasting the classes group by group would remove too many directions.
pub(crate) fn is_needed(attributes: &[Labelled]) -> bool {
    let dim = attributes.first().map_or(1, Labelled::dim);
    let censuses = || attributes.iter().map(|labelled| &labelled.census);
    let directions: Vec<usize> =
        censuses().map(|census| directions_by_group(census, Split::Train).values().sum()).collect();
    // The task is the default and should survive, so it may take only an eighth. Groups are the user's own choice.
    let room = if censuses().any(|census| census.within_task) { dim / 8 } else { dim - 1 };
    let has_room = directions.iter().sum::<usize>() <= room.min(MOST_DIRECTIONS);
    // An attribute that varies in no group is left for the method to report.
    !has_room && censuses().any(Census::has_groups) && !directions.contains(&0)
}

/// The same rows as one group.
pub(crate) fn pooled<'a>(labelled: &Labelled<'a>) -> Result<Labelled<'a>> {
    let [train, dev, test] = Split::ALL.map(|split| offsets(labelled, split));
    Ok(labelled.pooled([train?, dev?, test?]))
}

/// Runs a method: if `pools`, on the rows with their groups pooled.
pub(super) fn fit(fitting: &Fitting, pools: bool, method: impl FnOnce(&Fitting) -> Result<Fitted>) -> Result<Fitted> {
    if !pools {
        return method(fitting);
    }
    let pooled = fitting.attributes.iter().map(pooled).collect::<Result<Vec<_>>>()?;
    let census = &fitting.labelled()?.census;
    let mut fitted = method(&Fitting { attributes: &pooled, is_task_pooled: census.within_task, ..*fitting })?;
    // The means of any one group still differ.
    fitted.properties.equalises_means = false;
    fitted.properties.by_group = true;
    if !fitted.zeroed.is_empty() {
        // A column that varies only between the groups is not dead.
        let zeroed = Scales::of_train(fitting.attributes)?.zeroed;
        fitted.zeroed.retain(|column| zeroed.contains(column));
    }
    let groups = if census.within_task { "task values" } else { "groups" };
    let count = census.groups.len();
    Ok(fitted.remark(format!(
        "the {count} {groups} are too many to erase within each, so it erases the average difference within them"
    )))
}
