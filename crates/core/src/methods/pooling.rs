//! Pools the groups, or the values of a task, when there are too many to remove directions for each.

use std::collections::BTreeMap;

use unskew_math::vector::{add_scaled, cast, difference};

use crate::Result;
use crate::exec::GroupOffsets;
use crate::labels::{Cell, Census, Labelled, Split};
use crate::passes::{By, Sums};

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

/// The attributes with their groups pooled, or `None` if there is room to contrast the classes group by group.
pub(super) fn if_needed<'a>(attributes: &[Labelled<'a>], dim: usize) -> Result<Option<Vec<Labelled<'a>>>> {
    let directions_of = |labelled: &Labelled| directions_by_group(&labelled.census, Split::Train).values().sum();
    let directions: Vec<usize> = attributes.iter().map(directions_of).collect();
    let total: usize = directions.iter().sum();
    let has_room = total < dim && total <= MOST_DIRECTIONS;
    let has_groups = attributes.iter().any(|labelled| labelled.census.has_groups());
    // An attribute that varies in no group is left for the method to report.
    if has_room || !has_groups || directions.contains(&0) {
        return Ok(None);
    }
    let pooled = |labelled: &Labelled<'a>| {
        let [train, dev, test] = Split::ALL.map(|split| offsets(labelled, split));
        Ok(labelled.pooled([train?, dev?, test?]))
    };
    attributes.iter().map(pooled).collect::<Result<_>>().map(Some)
}

/// What the report says about an eraser that was fitted on the pooled rows of this attribute.
pub(super) fn remark(census: &Census) -> String {
    let groups = if census.within_task { "task values" } else { "groups" };
    let count = census.groups.len();
    format!("the {count} {groups} are too many to erase within each, so it erases the average difference within them")
}
