//! The first screen of a report: whether to ship, and why. The page and the terminal both show it.

mod outcome;
mod reading;
mod rows;
mod steps;

use unskew::v1::job_spec::Kind;
use unskew::v1::{Metric, Report, Space, Verdict};

pub use self::outcome::Outcome;
pub use self::reading::{Bar, Bars};
pub use self::rows::{Finding, Tone};
use crate::summary::judged;

pub struct Screen {
    pub outcome: Outcome,
    /// The space that it is about. Empty if no method is fit to take.
    pub space: String,
    /// One plain sentence.
    pub headline: String,
    pub chart: Option<Bars>,
    /// At most five.
    pub findings: Vec<Finding>,
    pub unmeasured: String,
    pub next_step: String,
    /// The date, the data and the model.
    pub facts: Vec<(&'static str, String)>,
}

/// One space of a report, beside the original.
#[derive(Clone, Copy)]
struct Focus<'a> {
    report: &'a Report,
    space: &'a Space,
    /// `None` if that is the space itself.
    original: Option<&'a Space>,
}

/// A share, to the nearest point. An R² below 0 explains nothing.
pub fn whole_percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share.max(0.0))
}

impl<'a> Focus<'a> {
    fn new(report: &'a Report, space: &'a Space) -> Self {
        Self { report, space, original: report.spaces.first().filter(|first| first.name != space.name) }
    }

    fn has_advice(&self, code: &str) -> bool {
        self.report.advice.iter().any(|advice| advice.code == code && advice.space == self.space.name)
    }

    fn before(&self, metric: &str) -> Option<&'a Metric> {
        self.original?.find(metric)
    }

    /// Such as `84%`, `of the time` and `69%` as `84% of the time, and now 69%`.
    fn change(&self, metric: &str, show: fn(f64) -> String, unit: &str) -> Option<String> {
        let now = show(self.space.metric(metric)?);
        Some(match self.before(metric) {
            Some(before) => format!("{}{unit}, and now {now}", show(before.value())),
            None => format!("{now}{unit}"),
        })
    }

    /// Whether the labels were made by swapping words, so that the attackers' figures say little about real text.
    fn is_swapped(&self) -> bool {
        self.report.encoder.as_ref().is_some_and(|encoder| encoder.swapped)
    }

    fn is_of_words(&self) -> bool {
        self.report.source.as_ref().is_some_and(|source| !source.first_tokens.is_empty()) || self.report.glove.is_some()
    }
}

/// The last part of the source's path, or a hub model's name.
pub(crate) fn source_name(report: &Report) -> String {
    let url = report.provenance.as_ref().map_or("", |provenance| provenance.source_url.trim_end_matches('/'));
    let name = url.strip_prefix("hf://").or_else(|| url.rsplit('/').next()).filter(|name| !name.is_empty());
    name.unwrap_or("Embeddings in memory").to_owned()
}

fn facts(report: &Report) -> Vec<(&'static str, String)> {
    let provenance = report.provenance.clone().unwrap_or_default();
    let date = provenance.end_time.map(|time| ("Date", time.to_string().chars().take(10).collect()));
    let name = if report.encoder.as_ref().is_some_and(|encoder| encoder.built_in) {
        "Built-in sentences".to_owned()
    } else {
        source_name(report)
    };
    let data = report
        .source
        .as_ref()
        .map(|source| ("Data", format!("{name}, {} rows of {} dimensions", source.rows, source.dimensions)));
    let given = match provenance.spec.and_then(|spec| spec.kind) {
        Some(Kind::Debias(job)) => job.model,
        Some(Kind::Evaluate(job)) => job.model,
        _ => String::new(),
    };
    let recorded = report.spaces.iter().filter_map(|space| space.eraser.as_ref()).map(|eraser| eraser.model.clone());
    let model = [given].into_iter().chain(recorded).find(|name| !name.is_empty());
    let model =
        model.map_or("not recorded with the vectors".to_owned(), |name| name.trim_start_matches("hf://").to_owned());
    date.into_iter().chain(data).chain([("Model", model)]).collect()
}

impl Screen {
    /// `None` for a job that measures no space, such as `convert`.
    pub fn of(report: &Report) -> Option<Self> {
        let spaces = judged(report);
        let recommended = report.advice.iter().find(|advice| advice.code == "recommended");
        let chosen = report.space(recommended.map_or("retrained", |advice| &advice.space));
        let focus = Focus::new(report, chosen.or(spaces.first())?);
        let is_rejected = recommended.is_some() && chosen.is_none();
        let (outcome, headline) = if is_rejected { outcome::of_rejected(report) } else { outcome::of(focus) };
        Some(Self {
            outcome,
            space: if is_rejected { String::new() } else { focus.space.name.clone() },
            headline,
            chart: reading::bars(focus),
            findings: rows::findings(focus),
            unmeasured: steps::unmeasured(focus),
            next_step: steps::next(focus, outcome),
            facts: facts(report),
        })
    }

    /// The method that the findings are of, if the report has several.
    pub fn shown_method<'a>(&'a self, report: &'a Report) -> Option<&'a str> {
        let [first, _, ..] = judged(report) else { return None };
        Some(if self.space.is_empty() { &first.name } else { &self.space })
    }
}

/// What `report.json` says of the first screen.
pub fn verdict(report: &Report) -> Option<Verdict> {
    Screen::of(report).map(|screen| Verdict {
        space: screen.space,
        outcome: screen.outcome.name().to_owned(),
        text: screen.headline,
    })
}
