//! A report in plain words and as one table. The terminal and the page both show these.

use unskew::v1::{Metric, Report, Space};

/// A probe this far above chance, as a share of the way to certainty, still reads most of what it did.
const MOSTLY_READ: f64 = 0.5;

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// Three decimals, or three significant digits where those would show nothing.
pub fn figure(value: f64) -> String {
    match value.abs() {
        size if size.fract() == 0.0 && size < 1e9 => format!("{value}"),
        0.001..1e6 => format!("{value:.3}"),
        _ => format!("{value:.2e}"),
    }
}

/// What the probes are asked to read. Axis labels come from the vectors, so they are not called gender.
fn labels(report: &Report) -> &'static str {
    if report.labels.as_ref().is_some_and(|labels| labels.from_axis) { "the axis's labels" } else { "the labels" }
}

/// Every space but the original, or the original if it is alone.
pub fn judged(report: &Report) -> &[Space] {
    &report.spaces[usize::from(report.spaces.len() > 1)..]
}

fn probe_sentence(report: &Report, space: &Space, metric: &str, probe: &str) -> Option<String> {
    let (now, before) = (
        space.find(metric)?,
        report.spaces.first().filter(|first| first.name != space.name).and_then(|first| first.metric(metric)),
    );
    let was = before.map_or_else(String::new, |before| format!(", against {} before", percent(before)));
    let score = format!("{probe} scores {} on {}{was}.", percent(now.value()), labels(report));
    let classes = &report.labels.as_ref()?.classes;
    let chance = classes.iter().map(|class| class.test).max()? as f64
        / classes.iter().map(|class| class.test).sum::<u64>() as f64;
    let still = if before.is_some() { "still " } else { "" };
    let reading = match (now.value() - chance) / (1.0 - chance) {
        _ if now.low() <= chance => "it reads nothing that this test can detect".to_owned(),
        ..0.1 => "it is close to chance".to_owned(),
        ..MOSTLY_READ => format!("it can {still}read them in part"),
        _ => format!("it can {still}read them well"),
    };
    Some(format!("{score} Chance is {}, so {reading}.", percent(chance)))
}

fn movement_sentence(space: &Space) -> Option<String> {
    let rank = space.eraser.as_ref()?.rank;
    let variance =
        space.metric("change/variance_removed").map(|share| format!(" and {} of the variance", percent(share)));
    let kept = space
        .metric("retrieval/overlap_at_10")
        .map(|share| format!("; {} of a row's ten nearest neighbours stay the same", percent(share)));
    Some(format!(
        "It removed {rank} direction{}{}{}.",
        if rank == 1 { "" } else { "s" },
        variance.unwrap_or_default(),
        kept.unwrap_or_default()
    ))
}

fn weat_sentence(space: &Space, verdict: &str, meaning: &str) -> Option<String> {
    let tests: Vec<&str> =
        space.weats.iter().filter(|test| test.verdict == verdict).map(|test| test.id.as_str()).collect();
    (!tests.is_empty()).then(|| format!("{meaning}: {}.", tests.join(", ")))
}

/// What `glove train` did.
pub fn training(report: &Report) -> Option<String> {
    let glove = report.glove.as_ref()?;
    let (first, last) = (glove.losses.first()?, glove.losses.last()?);
    Some(format!(
        "Trained {} words on {} pairs from {} documents. Over {} epochs the loss went from {first:.4} to {last:.4}.",
        glove.words,
        glove.pairs,
        glove.documents,
        glove.losses.len()
    ))
}

/// What became of the tests that SC-GloVe was fitted to.
fn fitted_sentence(report: &Report, space: &Space) -> Option<String> {
    let change = |test: &unskew::v1::TestInfluence| {
        let name = format!("weat/{}/effect_size", test.id);
        Some(format!(
            "{} from {} to {}",
            test.id,
            figure(report.metric("original", &name)?),
            figure(space.metric(&name)?)
        ))
    };
    let how = match space.name.as_str() {
        "sc-glove" => "Re-embedding the tests' own words takes the effect size of",
        "retrained" => "Really training again on the weighted counts takes the effect size of",
        _ => "For comparison, training again on the plain counts takes the effect size of",
    };
    Some(format!(
        "{how} {}.",
        report.glove.as_ref()?.tests.iter().filter_map(change).collect::<Vec<_>>().join(", and of ")
    ))
}

/// What a fresh linear probe can still read, what an MLP can, and how much else moved.
pub fn verdict(report: &Report, space: &Space) -> Vec<String> {
    let sentences = [
        probe_sentence(report, space, "linear_probe/fresh_accuracy", "A fresh linear probe"),
        probe_sentence(report, space, "mlp_probe/accuracy", "A non-linear probe (MLP)"),
        movement_sentence(space),
        fitted_sentence(report, space),
        weat_sentence(
            space,
            "reversed",
            "These associations reversed, which is a bias the other way and not its absence",
        ),
        weat_sentence(space, "grown", "These associations grew"),
    ];
    sentences.into_iter().flatten().collect()
}

/// What erasure did not do to this source.
pub fn caveats(report: &Report) -> Vec<String> {
    let mut caveats = Vec::new();
    let is_erased = report.spaces.len() > 1;
    if let Some(model) = report.source.as_ref().and_then(|source| source.model.as_ref()) {
        let what = if is_erased { "changed" } else { "was read" };
        caveats.push(format!(
            "Only the input token table ({}) {what}. The model's other layers can still encode the attribute, and its sentence embeddings need their own run.",
            model.tensor
        ));
        if model.tied {
            caveats.push("The output head is tied to this table, so it changes with it.".to_owned());
        }
        if is_erased && !model.left_out.is_empty() {
            caveats.push(format!(
                "Only safetensors, config and tokenizer files are copied. Left out: {}.",
                model.left_out.join(", ")
            ));
        }
    }
    if is_erased && report.glove.is_some() {
        let evidence = if report.space("retrained").is_some() {
            "The retrained model, and its tests that were not fitted, are"
        } else {
            "--retrain gives"
        };
        caveats.push(format!(
            "In sc-glove only the fitted tests' own words move, so a lower score on them is nearly guaranteed and analogies can hardly change. {evidence} the evidence that is not circular."
        ));
        caveats.push(
            "Effect sizes vary widely with the training seed, so one trial proves little; --trials gives an interval."
                .to_owned(),
        );
    }
    match &report.labels {
        Some(labels) if labels.from_axis => caveats.push(format!(
            "The labels come from the vectors' own {} axis, so a probe could read them even from noise. An axis of two poles leaves out everyone who fits neither.",
            labels.poles.join("–")
        )),
        _ => {}
    }
    if is_erased && report.labels.is_some() {
        caveats.push(
            "Erasure is linear, and only as good as its labels: it does not make the embeddings fair.".to_owned(),
        );
    }
    caveats
}

/// One metric in every space.
#[derive(Debug)]
pub struct Row {
    pub metric: String,
    pub label: String,
    /// Whether it belongs in a short summary.
    pub is_headline: bool,
    pub cells: Vec<Cell>,
}

#[derive(Debug, Default)]
pub struct Cell {
    pub value: String,
    pub interval: Option<String>,
    /// What became of a WEAT.
    pub verdict: Option<String>,
    /// The change since the baseline.
    pub delta: Option<String>,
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
    let (label, is_share) = match metric.split('/').collect::<Vec<_>>()[..] {
        ["linear_probe", "fresh_accuracy"] => ("Fresh linear probe".to_owned(), true),
        ["linear_probe", "majority"] => ("Chance (largest class)".to_owned(), true),
        ["linear_probe", "accuracy"] => return ("Linear probe fitted on the train rows".to_owned(), true, false),
        ["mlp_probe", "accuracy"] => ("MLP probe".to_owned(), true),
        ["clustering", "v_measure"] => ("Clustering by label (V-measure)".to_owned(), false),
        ["change", "rank"] => ("Directions removed".to_owned(), false),
        ["change", "variance_removed"] => ("Variance removed".to_owned(), true),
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
        ["retrieval", "same_task_at_10"] => ("Ten nearest rows with the same task".to_owned(), true),
        ["retrieval", "same_label_at_10"] => ("Ten nearest rows with the same label".to_owned(), true),
        ["task", "accuracy"] => ("Task accuracy".to_owned(), true),
        ["tpr_gap", "rms"] => ("TPR gap (RMS)".to_owned(), false),
        ["tpr_gap", "correlation"] => ("TPR gap's correlation with class share".to_owned(), false),
        _ => return (metric.to_owned(), false, false),
    };
    (label, is_share, true)
}

/// Every metric of every space. The fresh probe leads, since it is the honest one.
pub fn comparison(report: &Report) -> Vec<Row> {
    let mut names: Vec<&str> = Vec::new();
    for metric in report.spaces.iter().flat_map(|space| &space.metrics) {
        if !names.contains(&metric.name.as_str()) {
            names.push(&metric.name);
        }
    }
    names.sort_by_key(|&name| name != "linear_probe/fresh_accuracy");
    let row = |name: &str| {
        let (label, is_share, is_headline) = describe(report, name);
        let show = if is_share { percent } else { figure };
        let cell = |space: &Space, metric: &Metric| Cell {
            value: show(metric.value()),
            interval: metric.low.zip(metric.high).map(|(low, high)| format!("{}–{}", show(low), show(high))),
            verdict: space
                .weats
                .iter()
                .find(|test| name == format!("weat/{}/effect_size", test.id) && !test.verdict.is_empty())
                .map(|test| test.verdict.clone()),
            delta: metric.delta.map(|delta| format!("{}{}", if delta < 0.0 { "" } else { "+" }, show(delta))),
        };
        let cells =
            report.spaces.iter().map(|space| space.find(name).map(|metric| cell(space, metric)).unwrap_or_default());
        Row { metric: name.to_owned(), label, is_headline, cells: cells.collect() }
    };
    names.into_iter().map(row).collect()
}
