//! Findings, turned into a `Report`.

use unskew::v1::{self, Report};
use unskew_core::findings::{
    ControlCurve, Figure, GroupAccuracy, Notes, QueryResult, RankTrial, SpaceFindings, WeatResult, WordSet,
};
use unskew_core::labels::{AttributeKind, Census, Split};
use unskew_core::message::{Message, Part, Wording};
use unskew_core::methods::Fit;
use unskew_core::metrics::weat::Verdict;
use unskew_core::{Error, Findings, Results, Study};

/// The version of `report.json`.
pub const REPORT_VERSION: u32 = 1;

/// A report of this version, with nothing in it.
pub fn empty_report() -> Report {
    let provenance = v1::Provenance { version: env!("CARGO_PKG_VERSION").to_owned(), ..v1::Provenance::default() };
    Report { format_version: REPORT_VERSION, provenance: Some(provenance), ..Report::default() }
}

fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

fn parts(message: &Message) -> Vec<v1::TextPart> {
    let part = |part: &Part| match part.clone() {
        Part::Text(text) => v1::TextPart { text, ..v1::TextPart::default() },
        Part::Argument { name, value } => {
            v1::TextPart { text: String::new(), argument: name, value: value.unwrap_or_default() }
        }
    };
    message.0.iter().map(part).collect()
}

/// An error as the API gives it.
pub fn job_error(error: &Error) -> v1::JobError {
    v1::JobError {
        message: error.worded(unskew::flag),
        bad_input: error.is_bad_input(),
        parts: parts(&error.message()),
    }
}

/// A message's text. If that names a flag, the report also keeps its parts, for front ends that have no flags.
fn worded(report: &mut Report, message: &Message, wording: Wording) -> String {
    let text = message.worded(wording);
    if message.0.iter().any(|part| matches!(part, Part::Argument { .. })) && text == message.worded(unskew::flag) {
        push_new(&mut report.texts, v1::Text { text: text.clone(), parts: parts(message) });
    }
    text
}

/// Adds those of some notes that the report lacks.
pub fn add_notes(report: &mut Report, notes: &Notes, wording: Wording) {
    for warning in &notes.warnings {
        let warning = worded(report, warning, wording);
        push_new(&mut report.warnings, warning);
    }
    for skipped in &notes.skipped {
        let reason = skipped.reason.worded(wording);
        push_new(&mut report.skipped, v1::Skipped { name: skipped.name.clone(), reason });
    }
    for lookup in notes.lookups.iter().cloned() {
        let unskew_core::findings::Lookup { set, missing_count, missing, fallbacks } = lookup;
        push_new(&mut report.lookups, v1::Lookup { set, missing_count, missing, fallbacks });
    }
}

/// Gives the report its spaces.
pub fn add_findings(report: &mut Report, findings: &Findings, wording: Wording) {
    add_notes(report, &findings.notes, wording);
    report.control = findings.control.iter().map(control_curve).collect();
    let spaces = findings.spaces.iter().enumerate();
    report.spaces = spaces.map(|(index, found)| space(found, findings.spaces.first().filter(|_| index > 0))).collect();
}

/// Gives the report all that a study found.
pub fn add_results(report: &mut Report, study: &Study, results: &Results, wording: Wording) {
    let poles = study.axis.as_ref().map(|axis| axis.poles.to_vec()).unwrap_or_default();
    let mut summaries = study.censuses().into_iter().map(label_summary);
    report.labels = summaries.next().map(|first| v1::LabelSummary { poles, ..first });
    report.more_labels = summaries.collect();
    add_findings(report, &results.findings, wording);
    for ((space, fit), refit) in report.spaces.iter_mut().skip(1).zip(&results.fits).zip(&results.refits) {
        space.eraser = Some(eraser_summary(fit, refit.is_some()));
    }
    for (space, eraser) in report.spaces.iter_mut().skip(1 + results.fits.len()).zip(&study.saved) {
        let model = eraser.origin().model.as_ref().map(|model| model.name.clone()).unwrap_or_default();
        let fit = Fit { eraser: eraser.clone(), summary: Default::default() };
        space.eraser = Some(v1::EraserSummary { model, ..eraser_summary(&fit, false) });
    }
    for advice in &results.advice {
        let space = advice.space.map(|space| results.findings.spaces[space].name.clone()).unwrap_or_default();
        let text = worded(report, &advice.text, wording);
        let step = advice.step.as_ref().map(|step| step.worded(wording)).unwrap_or_default();
        report.advice.push(v1::Advice { code: advice.code.name().to_owned(), space, text, step });
    }
}

fn label_summary(census: &Census) -> v1::LabelSummary {
    let [train, dev, test] = Split::ALL.map(|split| census.counts(split).total());
    let number =
        v1::NumberSummary { train, dev, test, mean: census.spread.mean(), deviation: census.spread.deviation() };
    let class = |(class, name): (usize, &String)| {
        let [train, dev, test] = Split::ALL.map(|split| census.counts(split).of_class(class));
        v1::ClassSummary { name: name.clone(), train, dev, test }
    };
    v1::LabelSummary {
        classes: census.classes.iter().enumerate().map(class).collect(),
        fingerprint: census.fingerprint.clone(),
        attribute: census.attribute.name.clone(),
        from_axis: census.attribute.kind == AttributeKind::Axis,
        number: census.is_number().then_some(number),
        task: census.task_name.clone(),
        duplicates: census.duplicates,
        within_task: census.within_task,
        few_test_units: census.counts(Split::Test).has_few_units(),
        ..v1::LabelSummary::default()
    }
}

fn space(found: &SpaceFindings, original: Option<&SpaceFindings>) -> v1::Space {
    let weat = |test: &WeatResult| {
        let before = original.and_then(|original| original.weats.iter().find(|before| before.id == test.id));
        v1::WeatResult {
            id: test.id.clone(),
            sets: test.sets.iter().map(word_set).collect(),
            associations: test.associations.clone(),
            verdict: before.map_or("", |before| verdict_name(test.verdict(before))).to_owned(),
        }
    };
    let neighbours = found.neighbours.iter().cloned();
    let ranks = found.other_ranks.iter();
    let gaps = found.tpr_gaps.iter().cloned();
    v1::Space {
        name: found.name.clone(),
        metrics: found.figures.iter().map(metric).collect(),
        eraser: None,
        groups: found.groups.iter().cloned().map(group).collect(),
        least_selected: found.least_selected.clone(),
        other_ranks: ranks.map(|&RankTrial { rank, leakage, kept }| v1::RankTrial { rank, leakage, kept }).collect(),
        queries: found.queries.iter().cloned().map(query).collect(),
        weats: found.weats.iter().map(weat).collect(),
        points: found.points.iter().map(|point| v1::Point { x: point.x, y: point.y, class: point.class }).collect(),
        neighbours: neighbours
            .map(|list| v1::NeighbourList { set: list.set, word: list.word, nearest: list.nearest })
            .collect(),
        tpr_gaps: gaps.map(|gap| v1::TprGap { task: gap.task, gap: gap.gap, share: gap.share }).collect(),
    }
}

fn group(GroupAccuracy { task, class, accuracy, interval: (low, high) }: GroupAccuracy) -> v1::GroupAccuracy {
    v1::GroupAccuracy { task, class, accuracy, low, high }
}

fn query(QueryResult { query, shares, expected_shares, skew, kept }: QueryResult) -> v1::QueryResult {
    v1::QueryResult { query, shares, expected_shares, skew, kept }
}

fn metric(figure: &Figure) -> v1::Metric {
    let (low, high) = figure.interval.unzip();
    v1::Metric {
        name: figure.id.to_string(),
        value: Some(figure.value),
        low,
        high,
        converged: figure.converged,
        ..v1::Metric::default()
    }
}

pub(crate) fn word_set(set: &WordSet) -> v1::WordSet {
    v1::WordSet { name: set.name.clone(), words: set.words.clone() }
}

fn verdict_name(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::NotSignificant => "not significant before",
        Verdict::Reversed => "reversed",
        Verdict::Unchanged => "unchanged",
        Verdict::Grown => "grown",
        Verdict::Reduced => "reduced",
    }
}

fn eraser_summary(Fit { eraser, summary: fit }: &Fit, refitted: bool) -> v1::EraserSummary {
    let depths = fit.depths.iter().cloned();
    v1::EraserSummary {
        rank: eraser.space().rank() as u32,
        rounds: fit.rounds.iter().map(|round| v1::Round { rank: round.rank, accuracy: round.accuracy }).collect(),
        depths: depths.map(|depth| v1::Depth { class: depth.class, median: depth.median, mean: depth.mean }).collect(),
        notes: fit.remarks.clone(),
        refitted,
        extra_rank: eraser.origin().properties.extra_rank,
        routes: eraser.space().transport().map_or(0, |transport| transport.routes.len() as u32),
        ..v1::EraserSummary::default()
    }
}

fn control_curve(curve: &ControlCurve) -> v1::ControlCurve {
    let points =
        curve.points.iter().map(|at| v1::ControlPoint { round: at.round, mean: at.mean, low: at.low, high: at.high });
    v1::ControlCurve { metric: curve.id.to_string(), arm: curve.arm.clone(), points: points.collect() }
}
