//! Every metric of every space, as one table.

use unskew::v1::{Metric, Report, Space, WeatResult};

use super::words::{attribute, figure, named_labels, percent, task};

/// One metric in every space.
#[derive(Debug)]
pub struct TableRow {
    pub metric: String,
    pub label: String,
    /// Whether it belongs in a short summary.
    pub is_headline: bool,
    pub cells: Vec<TableCell>,
}

#[derive(Debug, Default)]
pub struct TableCell {
    pub value: String,
    pub interval: Option<String>,
    /// What became of a WEAT.
    pub verdict: Option<String>,
    /// The change since the baseline.
    pub delta: Option<String>,
    /// Whether the solver behind it stopped at its limit.
    pub is_unconverged: bool,
}

fn weat_label(report: &Report, id: &str) -> String {
    let test = report.spaces.iter().flat_map(|space| &space.weats).find(|test| test.id == id);
    match test.map(|test| &test.sets[..]) {
        Some([x, y, a, b]) if !x.name.is_empty() => {
            format!("{id}: {} / {} with {} / {}", x.name, y.name, a.name, b.name)
        }
        _ => id.to_owned(),
    }
}

/// A metric's name in words, whether it is a share, and whether it is a headline.
fn describe(report: &Report, metric: &str) -> (String, bool, bool) {
    let attribute = attribute(report);
    let task = task(report);
    // A column's name may have slashes of its own.
    if let Some((name, measure)) = metric.strip_prefix("leakage/").and_then(|rest| rest.rsplit_once('/')) {
        let is_new = named_labels(report).any(|labels| labels.attribute == name);
        return match measure {
            "r_squared" => (format!("R² of the best regression of {name}"), false, true),
            "chance" => (format!("Chance for {name}"), true, is_new),
            "within_task" => (format!("Strongest attacker of {name} within {task}"), true, is_new),
            _ => (format!("Strongest attacker of {name}"), true, is_new),
        };
    }
    let (label, is_share) = match metric.split('/').collect::<Vec<_>>()[..] {
        ["leakage", "strongest"] => (format!("Strongest attacker of {attribute}"), true),
        ["leakage", "linear"] => ("…linear".to_owned(), true),
        ["leakage", "mlp"] => ("…neural network".to_owned(), true),
        ["leakage", "kernel"] => ("…kernel".to_owned(), true),
        ["leakage", "length"] => ("…length alone".to_owned(), true),
        ["leakage", "chance"] => ("Chance".to_owned(), true),
        ["leakage", "task_floor"] => (format!("Guessing from {task} alone"), true),
        ["leakage", "within_task"] => (format!("Strongest attacker within {task}"), true),
        ["leakage", "length_within_task"] => return (format!("Length alone within {task}"), true, false),
        ["versions", "distance"] => ("Distance between a unit's versions".to_owned(), false),
        ["versions", "found_at_10"] => ("Versions among the ten nearest".to_owned(), true),
        ["versions", "identical"] => ("Swapped versions with the same vector".to_owned(), true),
        ["versions", "rank_change"] => ("Places that a swap moves a text in a ranking".to_owned(), false),
        ["names", "distance"] => ("Distance between a man's and a woman's name".to_owned(), false),
        ["names", "accuracy"] => ("…told apart by an attacker".to_owned(), true),
        ["names", "rank_change"] => ("…places moved in a ranking".to_owned(), false),
        ["names", "identical"] => return ("Renamed texts with the same vector".to_owned(), true, false),
        ["search", "ndcg_at_10"] => ("Search: nDCG@10".to_owned(), false),
        ["search", "recall_at_10"] => ("…recall@10".to_owned(), false),
        ["search", "mrr"] => ("…mean reciprocal rank".to_owned(), false),
        ["queries", "rank_bias"] => ("Rank bias".to_owned(), false),
        ["queries", "impact_ratio"] => ("Impact ratio".to_owned(), false),
        ["queries", "rank_bias_noise" | "impact_ratio_noise"] => ("…with the labels shuffled".to_owned(), false),
        ["queries", "skew"] => ("Skew of the queries' results".to_owned(), false),
        ["queries", "overlap"] => ("Queries' results kept".to_owned(), true),
        ["association", id, name] => return (format!("{id}: {}", name.to_uppercase()), false, false),
        ["linear_probe", "fresh_accuracy"] => return ("Fresh linear probe".to_owned(), true, false),
        ["linear_probe", "majority"] => return ("Chance (largest class)".to_owned(), true, false),
        ["linear_probe", "accuracy"] => return ("Linear probe fitted on the train rows".to_owned(), true, false),
        ["mlp_probe", "accuracy"] => return ("MLP probe".to_owned(), true, false),
        ["clustering", "v_measure"] => (format!("Clustering by {attribute} (V-measure)"), false),
        ["change", "rank"] => ("Directions removed".to_owned(), false),
        ["change", "variance_removed"] => ("Change in variance".to_owned(), true),
        ["change", "mean_squared"] => return ("Mean squared change of a row".to_owned(), false, false),
        ["change", "class_mean_gap"] => return ("Gap between class means, as written".to_owned(), false, false),
        ["weat", id, "effect_size"] => (weat_label(report, id), false),
        ["weat", id, "mean_effect_size"] => (format!("{id}: mean over the trials"), false),
        ["similarity", name, "spearman"] => (format!("Similarity, {name}"), false),
        ["analogy", name, "accuracy"] => (format!("Analogies, {name}"), true),
        ["neighbours", name, "changed"] => {
            let compared = report.metric("original", &format!("neighbours/{name}/compared")).unwrap_or_default();
            (format!("Neighbours changed of {compared}, {name}"), false)
        }
        ["bias_by_neighbours", "pearson"] => ("Bias by neighbours".to_owned(), false),
        ["retrieval", "overlap_at_10"] => ("Ten nearest rows kept".to_owned(), true),
        ["retrieval", "same_task_at_10"] => (format!("Ten nearest rows alike in {task}"), true),
        ["retrieval", "same_label_at_10"] => (format!("Ten nearest rows alike in {attribute}"), true),
        ["task", "accuracy"] => (format!("Accuracy on {task}"), true),
        ["task", "balanced_accuracy"] => ("…mean over its groups".to_owned(), true),
        ["task", "worst_group"] => ("…in the worst group".to_owned(), true),
        ["tpr_gap", "rms"] => ("TPR gap (RMS)".to_owned(), false),
        ["tpr_gap", "noise"] => ("…from noise alone".to_owned(), false),
        ["confounding", "angle"] => ("Degrees between mp and matched".to_owned(), false),
        ["tpr_gap", "correlation"] => ("TPR gap's correlation with class share".to_owned(), false),
        _ => return (metric.to_owned(), false, false),
    };
    (label, is_share, true)
}

/// A share that was removed, as a change: an oblique projection can add variance.
fn as_change(removed: f64) -> String {
    format!("{:+.1}%", 0.0 - 100.0 * removed)
}

/// Every metric of every space. The strongest attacker leads, or else the fresh probe.
pub fn comparison(report: &Report) -> Vec<TableRow> {
    let mut names: Vec<&str> = Vec::new();
    for metric in report.spaces.iter().flat_map(|space| &space.metrics) {
        if !names.contains(&metric.name.as_str()) {
            names.push(&metric.name);
        }
    }
    names.sort_by_key(|&name| (!name.starts_with("leakage/"), name != "linear_probe/fresh_accuracy"));
    let row = |name: &str| {
        let (label, is_share, is_headline) = describe(report, name);
        let show = match name {
            "change/variance_removed" => as_change,
            _ if is_share => percent,
            _ => figure,
        };
        let signed = |shown: String| if shown.starts_with(['+', '-']) { shown } else { format!("+{shown}") };
        let is_judged =
            |test: &&WeatResult| name == format!("weat/{}/effect_size", test.id) && !test.verdict.is_empty();
        let cell = |space: &Space, metric: &Metric| TableCell {
            value: show(metric.value()),
            interval: metric.low.zip(metric.high).map(|(low, high)| format!("{}–{}", show(low), show(high))),
            verdict: space.weats.iter().find(is_judged).map(|test| test.verdict.clone()),
            delta: metric.delta.map(show).map(signed),
            is_unconverged: metric.converged == Some(false),
        };
        let cells =
            report.spaces.iter().map(|space| space.find(name).map(|metric| cell(space, metric)).unwrap_or_default());
        TableRow { metric: name.to_owned(), label, is_headline, cells: cells.collect() }
    };
    names.into_iter().map(row).collect()
}
