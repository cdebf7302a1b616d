//! Leakage against neighbours kept, for each method and for the ranks that it could have had.

use unskew::v1::{RankTrial, Report, Space};

use crate::chart::{Chart, Scale};
use crate::summary::{attribute, percent, task};

/// A method's ranks in rising order, the one that was written among them.
pub struct Curve<'a> {
    pub method: &'a str,
    pub trials: Vec<RankTrial>,
    pub written: Option<u32>,
}

/// A curve for every space: the original and a method without ranks have one point. Empty unless some have several.
pub fn curves<'a>(report: &'a Report) -> Vec<Curve<'a>> {
    let curve = |space: &'a Space| {
        let written = space.eraser.as_ref().and_then(|eraser| eraser.extra_rank);
        let leakage = space.metric("leakage/strongest")?;
        let own = RankTrial { rank: written.unwrap_or(0), leakage, kept: space.metric("retrieval/overlap_at_10")? };
        let mut trials = [&space.other_ranks[..], &[own]].concat();
        trials.sort_by_key(|trial| trial.rank);
        Some(Curve { method: &space.name, trials, written })
    };
    let has_ranks = report.spaces.iter().any(|space| !space.other_ranks.is_empty());
    report.spaces.iter().filter(|_| has_ranks).filter_map(curve).collect()
}

pub fn chart(report: &Report, curves: &[Curve]) -> Option<Chart> {
    let chance = report.metric("original", "leakage/chance").filter(|_| !curves.is_empty())?;
    let floor = report.metric("original", "leakage/task_floor");
    let point = |trial: &RankTrial| (100.0 * trial.kept, 100.0 * trial.leakage);
    let points = || curves.iter().flat_map(|curve| &curve.trials).map(point);
    let x = Scale::over(points().map(|(kept, _)| kept));
    let y = Scale::over(
        points().map(|(_, leakage)| leakage).chain(floor.into_iter().chain([chance]).map(|share| 100.0 * share)),
    );
    let y_label = format!("reads {}, %", attribute(report));
    let mut chart = Chart::new("Lower and further right is better", (x, "ten nearest kept, %"), (y, &y_label));
    chart.level(100.0 * chance, "chance");
    if let Some(floor) = floor.filter(|floor| floor - chance > 0.01) {
        chart.level(100.0 * floor, &format!("{} alone", task(report)));
    }
    for (colour, curve) in curves.iter().enumerate() {
        chart.shape("line", colour, curve.trials.iter().map(point));
        for trial in &curve.trials {
            let is_written = curve.written.is_none_or(|rank| rank == trial.rank);
            let rank = curve.written.map(|_| format!(", rank {}", trial.rank)).unwrap_or_default();
            let title =
                format!("{}{rank}: reads {}, keeps {}", curve.method, percent(trial.leakage), percent(trial.kept));
            chart.dot(colour, point(trial), if is_written { 4.5 } else { 2.5 }, title);
            if curve.written.is_some() {
                chart.caption(point(trial), &trial.rank.to_string());
            }
        }
        chart.key(colour, curve.method);
    }
    Some(chart)
}
