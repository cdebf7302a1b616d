//! The conditions that fail a run.

use unskew::v1::{self, Metric, Report};
use unskew_store::{Error, Result, quoted};

use crate::baseline::Baseline;

/// A gate passes on an accuracy only if its interval is either this narrow or wholly on the passing side.
const WIDEST_INTERVAL: f64 = 0.1;
/// The families whose figures are scored on the test rows.
const SCORED_ON_TEST: [&str; 5] = ["leakage/", "linear_probe/", "mlp_probe/", "task/", "tpr_gap/"];

/// `[delta(][abs(]METRIC[)][)]`, then `>`, `<`, `>=` or `<=`, then a number.
#[derive(Debug, Clone, PartialEq)]
pub struct Gate {
    text: String,
    pub metric: String,
    /// From the outside in.
    wrappers: Vec<Wrapper>,
    above: bool,
    or_equal: bool,
    limit: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Wrapper {
    Abs,
    Delta,
}

impl Gate {
    pub fn parse(text: &str) -> Result<Self> {
        let malformed = || {
            Error::input(format!("the gate {} is not understood", quoted(text)))
                .fix("write METRIC>VALUE or METRIC<VALUE, with abs(…) or delta(…) around the metric if need be")
        };
        let (mut inner, right) = text.rsplit_once(['>', '<']).ok_or_else(malformed)?;
        let above = text[inner.len()..].starts_with('>');
        let or_equal = right.starts_with('=');
        let limit = right.trim_start_matches('=').trim().parse().ok();
        let limit = limit.filter(|limit: &f64| limit.is_finite()).ok_or_else(malformed)?;
        let mut wrappers = Vec::new();
        while let Some((name, rest)) = inner.trim().strip_suffix(')').and_then(|call| call.split_once('(')) {
            match name.trim().to_ascii_lowercase().as_str() {
                "abs" if !wrappers.contains(&Wrapper::Abs) => wrappers.push(Wrapper::Abs),
                "delta" if !wrappers.contains(&Wrapper::Delta) => wrappers.push(Wrapper::Delta),
                _ => return Err(malformed()),
            }
            inner = rest;
        }
        Ok(Self { text: text.to_owned(), metric: inner.trim().to_owned(), wrappers, above, or_equal, limit })
    }

    pub fn family(&self) -> &str {
        self.metric.split('/').next().unwrap_or_default()
    }

    pub fn needs_baseline(&self) -> bool {
        self.wrappers.contains(&Wrapper::Delta)
    }

    fn value(&self, metric: &Metric) -> Option<f64> {
        let apply = |(now, before): (f64, Option<f64>), wrapper: &Wrapper| match wrapper {
            Wrapper::Abs => Some((now.abs(), before.map(f64::abs))),
            Wrapper::Delta => Some((now - before?, None)),
        };
        Some(self.wrappers.iter().rev().try_fold((metric.value?, metric.baseline), apply)?.0)
    }

    fn holds_at(&self, value: f64) -> bool {
        let is_beyond = if self.above { value > self.limit } else { value < self.limit };
        is_beyond || (self.or_equal && value == self.limit)
    }

    /// Why a figure at which the condition does not hold cannot be trusted to show that.
    fn doubt(&self, metric: &Metric, report: &Report) -> Option<String> {
        if metric.converged == Some(false) {
            return Some("its solver did not converge".to_owned());
        } else if !SCORED_ON_TEST.iter().any(|family| metric.name.starts_with(family)) {
            return None;
        }
        let test_rows: u64 = report.labels.iter().flat_map(|labels| &labels.classes).map(|class| class.test).sum();
        let holds_at_end =
            |end| self.value(&Metric { value: end, ..metric.clone() }).is_some_and(|value| self.holds_at(value));
        let could_hold =
            metric.high() - metric.low() > WIDEST_INTERVAL && (holds_at_end(metric.low) || holds_at_end(metric.high));
        let has_few_units = report.labels.as_ref().is_some_and(|labels| labels.few_test_units);
        (has_few_units || could_hold)
            .then(|| format!("its {test_rows} test rows are too few to tell, or of too few units"))
    }

    /// The reason that the metric was skipped, or else the names that the user may have meant.
    fn why_missing(&self, space: &v1::Space, report: &Report) -> String {
        let path = format!("{}/", self.metric);
        if let Some(skipped) = report.skipped.iter().find(|skipped| path.starts_with(&format!("{}/", skipped.name))) {
            return skipped.reason.clone();
        }
        let names = space.metrics.iter().map(|metric| metric.name.as_str());
        let alike: Vec<&str> = names.filter(|name| name.starts_with(self.family())).take(12).collect();
        format!("its family has [{}]", alike.join(", "))
    }

    fn judge(&self, space: &v1::Space, report: &Report, baseline: Option<&Baseline>) -> Result<v1::Gate> {
        let blame = |problem: String| Error::input(problem).about(format!("the gate {}", quoted(&self.text)));
        let Some(metric) = space.find(&self.metric) else {
            return Err(blame(format!("{} was not computed", self.metric)).fix(self.why_missing(space, report)));
        };
        let value = self.value(metric).ok_or_else(|| {
            let problem = format!("the baseline has no {} for the space {}", self.metric, space.name);
            baseline.map_or_else(|| blame(problem.clone()), |baseline| baseline.unclear(&problem).about(&self.text))
        })?;
        let holds = self.holds_at(value);
        let doubt = if holds { None } else { self.doubt(metric, report) };
        let tripped = holds || doubt.is_some();
        let doubt = doubt.unwrap_or_default();
        Ok(v1::Gate { condition: self.text.clone(), space: space.name.clone(), value, tripped, doubt })
    }
}

/// Adds the changes since the baseline, and judges each gate on every erased space, or on the only one.
pub fn judge(report: &mut Report, conditions: &[String], baseline: Option<&Baseline>) -> Result<()> {
    baseline.iter().for_each(|baseline| baseline.compare(report));
    for condition in conditions {
        let gate = Gate::parse(condition)?;
        let judged = unskew_report::summary::judged(report);
        if gate.needs_baseline() && baseline.is_none() && judged.iter().all(|space| space.find(&gate.metric).is_some())
        {
            report
                .warnings
                .push(format!("there is no earlier run to compare with, so the gate {} is skipped", quoted(condition)));
            continue;
        }
        let verdicts = judged.iter().map(|space| gate.judge(space, report, baseline)).collect::<Result<Vec<_>>>()?;
        report.gates.extend(verdicts);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(metric: Metric) -> v1::Gate {
        let classes = vec![v1::ClassSummary { test: 500, ..Default::default() }];
        let mut report = Report {
            spaces: vec![v1::Space { metrics: vec![metric], ..Default::default() }],
            labels: Some(v1::LabelSummary { classes, ..Default::default() }),
            ..Report::default()
        };
        judge(&mut report, &["leakage/mlp>0.6".to_owned()], None).unwrap();
        report.gates.remove(0)
    }

    #[test]
    fn a_gate_passes_only_on_a_figure_that_converged_and_can_tell() {
        let sure = Metric {
            name: "leakage/mlp".into(),
            value: Some(0.55),
            low: Some(0.52),
            high: Some(0.58),
            ..Default::default()
        };
        assert!(!judged(sure.clone()).tripped);
        assert!(!judged(Metric { low: Some(0.3), ..sure.clone() }).tripped);
        let stopped = judged(Metric { converged: Some(false), ..sure.clone() });
        assert!(stopped.tripped && stopped.doubt.contains("converge"));
        let vague = judged(Metric { low: Some(0.45), high: Some(0.65), ..sure });
        assert!(vague.tripped && vague.doubt.contains("too few"));
    }
}
