//! Findings, turned into a `Report`.

use unskew::v1::{self, Report};
use unskew_core::advice::Advice;
use unskew_core::findings::{ControlCurve, Figure, Notes, QueryResult, RankTrial, SpaceFindings, WeatResult, WordSet};
use unskew_core::labels::{AttributeKind, Census, Split};
use unskew_core::message::Wording;
use unskew_core::metrics::weat::Verdict;
use unskew_core::{Eraser, Findings};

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

/// Adds those of some notes that the report lacks.
pub fn add_notes(report: &mut Report, notes: &Notes, wording: Wording) {
    for warning in &notes.warnings {
        push_new(&mut report.warnings, warning.worded(wording));
    }
    for skipped in &notes.skipped {
        push_new(
            &mut report.skipped,
            v1::Skipped { name: skipped.name.clone(), reason: skipped.reason.worded(wording) },
        );
    }
    for lookup in notes.lookups.iter().cloned() {
        let unskew_core::findings::Lookup { set, missing_count, missing, fallbacks } = lookup;
        push_new(&mut report.lookups, v1::Lookup { set, missing_count, missing, fallbacks });
    }
}

/// Gives the report its spaces. `erasers` are those of the spaces after the first, if erasers made them.
pub fn add_findings(report: &mut Report, findings: &Findings, erasers: &[Eraser], wording: Wording) {
    add_notes(report, &findings.notes, wording);
    report.control = findings.control.iter().map(control_curve).collect();
    let Some((original, others)) = findings.spaces.split_first() else { return };
    report.spaces = vec![space(original, None)];
    for (index, found) in others.iter().enumerate() {
        report
            .spaces
            .push(v1::Space { eraser: erasers.get(index).map(eraser_summary), ..space(found, Some(original)) });
    }
}

/// Gives a report that has its spaces the advice on them.
pub fn add_advice(report: &mut Report, advice: &[Advice], wording: Wording) {
    for advice in advice {
        let space = advice.space.and_then(|space| report.spaces.get(space)).map(|space| space.name.clone());
        let text = advice.text.worded(wording);
        report.advice.push(v1::Advice { code: advice.code.name().to_owned(), space: space.unwrap_or_default(), text });
    }
}

/// Says that the eraser at this position was fitted again after it was measured.
pub fn mark_refitted(report: &mut Report, eraser: usize) {
    if let Some(summary) = report.spaces.get_mut(eraser + 1).and_then(|space| space.eraser.as_mut()) {
        summary.refitted = true;
    }
}

/// Describes the rows of each attribute.
pub fn add_labels(report: &mut Report, censuses: &[&Census]) {
    let mut summaries = censuses.iter().map(|census| label_summary(census));
    report.labels = summaries.next();
    report.more_labels = summaries.collect();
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
    let gaps = found.tpr_gaps.iter().cloned();
    v1::Space {
        name: found.name.clone(),
        metrics: found.figures.iter().map(metric).collect(),
        eraser: None,
        other_ranks: found
            .other_ranks
            .iter()
            .map(|&RankTrial { rank, leakage, kept }| v1::RankTrial { rank, leakage, kept })
            .collect(),
        queries: found.queries.iter().cloned().map(query).collect(),
        weats: found.weats.iter().map(weat).collect(),
        points: found.points.iter().map(|point| v1::Point { x: point.x, y: point.y, class: point.class }).collect(),
        neighbours: neighbours
            .map(|list| v1::NeighbourList { set: list.set, word: list.word, nearest: list.nearest })
            .collect(),
        tpr_gaps: gaps.map(|gap| v1::TprGap { task: gap.task, gap: gap.gap, share: gap.share }).collect(),
    }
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

fn eraser_summary(eraser: &Eraser) -> v1::EraserSummary {
    let fit = &eraser.summary;
    let depths = fit.depths.iter().cloned();
    v1::EraserSummary {
        rank: eraser.space.rank() as u32,
        rounds: fit.rounds.iter().map(|round| v1::Round { rank: round.rank, accuracy: round.accuracy }).collect(),
        depths: depths.map(|depth| v1::Depth { class: depth.class, median: depth.median, mean: depth.mean }).collect(),
        notes: fit.remarks.clone(),
        refitted: false,
        extra_rank: fit.extra_rank,
        routes: eraser.space.transport().map_or(0, |transport| transport.routes.len() as u32),
    }
}

fn control_curve(curve: &ControlCurve) -> v1::ControlCurve {
    let points =
        curve.points.iter().map(|at| v1::ControlPoint { round: at.round, mean: at.mean, low: at.low, high: at.high });
    v1::ControlCurve { metric: curve.id.to_string(), arm: curve.arm.clone(), points: points.collect() }
}
