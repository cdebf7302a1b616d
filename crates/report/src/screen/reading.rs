//! How readable each attribute is, before and after.

use unskew::v1::{LabelSummary, Metric};

use super::Focus;
use crate::summary::{HARMS, name_of, task};

/// An attacker that gets less of the way from chance to certainty reads little. The advice has the same rule.
const LITTLE: f64 = 0.1;
const MOST_BARS: usize = 9;

/// The strongest attacker of one attribute in one space.
pub struct Reading<'a> {
    pub labels: &'a LabelSummary,
    pub metric: String,
    pub now: &'a Metric,
    pub chance: f64,
    /// The name of the same within the task, where the task is to be kept.
    pub within_task: Option<String>,
}

impl<'a> Reading<'a> {
    /// Of each attribute that was attacked.
    pub(super) fn all(focus: Focus<'a>) -> Vec<Self> {
        let of = |(index, labels): (usize, &'a LabelSummary)| {
            let is_number = labels.number.is_some();
            let family =
                if index > 0 || is_number { format!("leakage/{}", labels.attribute) } else { "leakage".to_owned() };
            let metric = format!("{family}/{}", if is_number { "r_squared" } else { "strongest" });
            let chance = if is_number { 0.0 } else { focus.space.metric(&format!("{family}/chance"))? };
            let within_task = Some(format!("{family}/within_task"))
                .filter(|name| labels.within_task && focus.space.find(name).is_some());
            Some(Self { labels, now: focus.space.find(&metric)?, metric, chance, within_task })
        };
        focus.report.labels.iter().chain(&focus.report.more_labels).enumerate().filter_map(of).collect()
    }

    /// The figure that an eraser answers for.
    pub(super) fn judged(&self, focus: Focus<'a>) -> &'a Metric {
        self.within_task.as_ref().and_then(|name| focus.space.find(name)).unwrap_or(self.now)
    }

    /// Whether a figure is well and surely above chance.
    pub fn is_readable(&self, figure: &Metric) -> bool {
        figure.low.unwrap_or(figure.value()) > self.chance
            && figure.value() - self.chance > LITTLE * (1.0 - self.chance)
    }

    /// Whether a figure is too vague to show that the attribute is gone.
    pub fn is_in_doubt(&self, figure: &Metric) -> bool {
        self.labels.few_test_units
            || figure.converged == Some(false)
            || figure.high() - self.chance > (1.0 - self.chance) / 3.0
    }
}

/// One attribute's reading in each space, from 0 to 1: the first that can still be read, or else the first.
pub struct Bars {
    pub title: String,
    pub bars: Vec<Bar>,
    /// Each level to hold them against, with its name.
    pub marks: Vec<(f64, String)>,
}

pub struct Bar {
    pub name: String,
    pub share: f64,
    /// `before`, `after`, `other` or `harm`, which are classes of the style sheet.
    pub style: &'static str,
}

pub(super) fn bars(focus: Focus) -> Option<Bars> {
    let report = focus.report;
    let readings = Reading::all(focus).into_iter().filter(|_| !focus.is_swapped());
    let reading = readings.min_by_key(|reading| !reading.is_readable(reading.judged(focus)))?;
    let bar = |(index, space): (usize, &unskew::v1::Space)| {
        let is_harmful = HARMS.iter().any(|code| Focus::new(report, space).has_advice(code));
        let (name, style) = match index {
            0 => (if report.spaces.len() > 1 { "Before" } else { "These rows" }.to_owned(), "before"),
            _ if is_harmful => (format!("After {}, which did harm", space.name), "harm"),
            _ => (format!("After {}", space.name), if space.name == focus.space.name { "after" } else { "other" }),
        };
        let is_shown = index < MOST_BARS || space.name == focus.space.name;
        Some(Bar { name, share: space.metric(&reading.metric).filter(|_| is_shown)?.max(0.0), style })
    };
    let name = name_of(reading.labels);
    let floor = focus.space.metric("leakage/task_floor");
    let floor = floor.filter(|floor| reading.metric == "leakage/strongest" && *floor > reading.chance + 0.01);
    let guess = reading.labels.number.is_none().then(|| (reading.chance, "guessing".to_owned()));
    Some(Bars {
        title: match reading.labels.number {
            Some(_) => format!("How much of the variation in {name} an attacker explains"),
            None => format!("How often the strongest attacker reads {name}"),
        },
        bars: report.spaces.iter().enumerate().filter_map(bar).collect(),
        marks: guess.into_iter().chain(floor.map(|floor| (floor, format!("knowing only {}", task(report))))).collect(),
    })
}
