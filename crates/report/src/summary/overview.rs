//! The few figures that decide between methods: what each left, and what it cost.

use unskew::v1::{Report, Space};

use super::words::{attribute, figure, named_labels, percent, task};

/// A row for each space.
#[derive(Debug)]
pub struct Overview<'a> {
    pub titles: Vec<String>,
    pub lines: Vec<Line<'a>>,
    /// What the figures are to be held against.
    pub legend: String,
}

#[derive(Debug)]
pub struct Line<'a> {
    pub space: &'a str,
    pub is_recommended: bool,
    /// Each figure, and whether it shows harm.
    pub cells: Vec<(String, bool)>,
}

struct Column {
    metric: String,
    title: String,
    show: fn(f64) -> String,
    /// The codes of the advice that this figure is the evidence for.
    harms: &'static [&'static str],
}

fn columns(report: &Report) -> Vec<Column> {
    let attribute = attribute(report);
    let task = task(report);
    let share = |metric: &str, title: String| Column { metric: metric.to_owned(), title, show: percent, harms: &[] };
    let mut columns = vec![
        share("leakage/strongest", format!("Reads {attribute}")),
        share("leakage/within_task", format!("Within {task}")),
        share("task/accuracy", format!("Accuracy on {task}")),
        Column { harms: &["task_lost"], ..share("task/worst_group", "Worst group".to_owned()) },
        Column { harms: &["gap_grown", "gap_reversed"], show: figure, ..share("tpr_gap/rms", "TPR gap".to_owned()) },
        Column { harms: &["search_lost"], show: figure, ..share("search/ndcg_at_10", "Search nDCG".to_owned()) },
        Column { show: figure, ..share("queries/rank_bias", "Rank bias".to_owned()) },
        share("retrieval/overlap_at_10", "Nearest kept".to_owned()),
    ];
    let named = named_labels(report).map(|labels| {
        let name = &labels.attribute;
        match labels.number {
            Some(_) => Column { show: figure, ..share(&format!("leakage/{name}/r_squared"), format!("R² of {name}")) },
            None => share(&format!("leakage/{name}/strongest"), format!("Reads {name}")),
        }
    });
    columns.splice(2..2, named);
    columns.retain(|column| report.spaces.iter().any(|space| space.find(&column.metric).is_some()));
    columns
}

fn legend(report: &Report) -> String {
    let Some(chance) = report.metric("original", "leakage/chance") else { return String::new() };
    let floor = report.metric("original", "leakage/task_floor");
    let floor = floor.map(|floor| format!(", and {} alone gives {}", task(report), percent(floor)));
    format!(
        "Reading is by the strongest attacker, on test rows. Chance is {}{}.",
        percent(chance),
        floor.unwrap_or_default()
    )
}

/// `None` unless there are methods to choose between, and figures to choose by.
pub fn overview<'a>(report: &'a Report) -> Option<Overview<'a>> {
    let columns = columns(report);
    let line = |space: &'a Space| {
        let is_advised =
            |code: &str| report.advice.iter().any(|advice| advice.code == code && advice.space == space.name);
        let cell = |column: &Column| {
            let shown = space.metric(&column.metric).map(column.show).unwrap_or_default();
            (shown, column.harms.iter().any(|code| is_advised(code)))
        };
        Line {
            space: &space.name,
            is_recommended: is_advised("recommended"),
            cells: columns.iter().map(cell).collect(),
        }
    };
    (super::is_choice(report) && !columns.is_empty()).then(|| Overview {
        titles: columns.iter().map(|column| column.title.clone()).collect(),
        lines: report.spaces.iter().map(line).collect(),
        legend: legend(report),
    })
}
