//! What was erased, what is left and what it cost, in sentences.

use unskew::v1::{LabelSummary, Metric, Report, Space};

use super::words::{all_labels, attribute, figure, listed, name_of, named_labels, percent, task};

/// An attacker this far above chance, as a share of the way to certainty, still reads most of what it did.
const MOSTLY_READ: f64 = 0.5;
const MOST_NAMED_CLASSES: usize = 4;

/// An attribute, and its values.
fn introduced(labels: &LabelSummary) -> String {
    let names: Vec<&str> = labels.classes.iter().map(|class| class.name.as_str()).collect();
    let values = match names.len() {
        _ if labels.number.is_some() => "a number".to_owned(),
        ..=MOST_NAMED_CLASSES => names.join(", "),
        count => format!("{count} classes"),
    };
    format!("{} ({values})", name_of(labels))
}

/// Every attribute, with its values.
pub(crate) fn erased(report: &Report) -> String {
    let attributes: Vec<String> = all_labels(report).map(introduced).collect();
    let names: Vec<&str> = attributes.iter().map(String::as_str).collect();
    if names.is_empty() { "no attribute".to_owned() } else { listed(&names) }
}

/// What was erased, and by which methods.
pub fn headline(report: &Report) -> Option<String> {
    let labels = report.labels.as_ref()?;
    let attributes = erased(report);
    let erased = report.spaces.iter().filter(|space| space.eraser.is_some());
    let methods: Vec<&str> = erased.map(|space| space.name.as_str()).collect();
    if methods.is_empty() {
        return Some(format!("Measured: {attributes}. Nothing was erased."));
    }
    let within = if labels.within_task { format!(" within each value of {}", task(report)) } else { String::new() };
    Some(format!("Erased: {attributes}{within}, with {}.", listed(&methods)))
}

/// A figure of the original space, unless that is the space in question.
fn before(report: &Report, space: &Space, metric: &str) -> Option<f64> {
    report.spaces.first().filter(|original| original.name != space.name)?.metric(metric)
}

/// Such as `57.0%, against 98.1% before`.
fn compared(report: &Report, space: &Space, metric: &str, show: fn(f64) -> String) -> Option<String> {
    let was = before(report, space, metric).map(|before| format!(", against {} before", show(before)));
    Some(format!("{}{}", show(space.metric(metric)?), was.unwrap_or_default()))
}

fn reading(now: &Metric, chance: f64, is_erased: bool) -> String {
    let still = if is_erased { "still " } else { "" };
    let meaning = match (now.value() - chance) / (1.0 - chance) {
        _ if now.converged == Some(false) => "but its solver did not converge, so it may read more".to_owned(),
        _ if now.low() <= chance => "so it reads nothing that this test can detect".to_owned(),
        ..0.1 => "so it is close to chance".to_owned(),
        ..MOSTLY_READ => format!("so it can {still}read it in part"),
        _ => format!("so it can {still}read it well"),
    };
    format!("Chance is {}, {meaning}.", percent(chance))
}

fn leakage_sentences(report: &Report, space: &Space) -> Option<Vec<String>> {
    let strongest = compared(report, space, "leakage/strongest", percent)?;
    let reading = reading(space.find("leakage/strongest")?, space.metric("leakage/chance")?, space.eraser.is_some());
    let mut sentences = vec![format!("The strongest attacker scores {strongest}, on {}. {reading}", attribute(report))];
    let score = |(metric, name): (&str, &str)| Some(format!("{name} {}", percent(space.metric(metric)?)));
    let attackers = [
        ("leakage/linear", "linear"),
        ("leakage/mlp", "neural network"),
        ("leakage/kernel", "kernel"),
        ("leakage/length", "length alone"),
    ];
    let scores: Vec<String> = attackers.into_iter().filter_map(score).collect();
    sentences.push(format!("By attacker: {}.", scores.join(", ")));
    if let Some(within) = compared(report, space, "leakage/within_task", percent) {
        let task = task(report);
        let floor =
            space.metric("leakage/task_floor").map(|floor| format!(" Knowing {task} alone scores {}.", percent(floor)));
        sentences
            .push(format!("Among rows with the same value of {task} it scores {within}.{}", floor.unwrap_or_default()));
    }
    Some(sentences)
}

fn named_sentence(report: &Report, space: &Space, labels: &LabelSummary) -> Option<String> {
    let name = &labels.attribute;
    if labels.number.is_some() {
        let explained = compared(report, space, &format!("leakage/{name}/r_squared"), figure)?;
        return Some(format!("The best regression of {name} has an R² of {explained}. Guessing the mean has 0."));
    }
    let metric = format!("leakage/{name}/strongest");
    let reading =
        reading(space.find(&metric)?, space.metric(&format!("leakage/{name}/chance"))?, space.eraser.is_some());
    Some(format!("On {name} it scores {}. {reading}", compared(report, space, &metric, percent)?))
}

/// For a report without the `leakage` family.
fn probe_sentences(report: &Report, space: &Space) -> Vec<String> {
    let sentence = |(metric, probe): (&str, &str)| {
        let tested = || report.labels.iter().flat_map(|labels| &labels.classes).map(|class| class.test);
        let chance = tested().max()? as f64 / tested().sum::<u64>() as f64;
        let score = compared(report, space, metric, percent)?;
        let reading = reading(space.find(metric)?, chance, space.eraser.is_some());
        Some(format!("{probe} scores {score}, on {}. {reading}", attribute(report)))
    };
    let probes =
        [("linear_probe/fresh_accuracy", "A fresh linear probe"), ("mlp_probe/accuracy", "A non-linear probe (MLP)")];
    probes.into_iter().filter_map(sentence).collect()
}

fn task_sentence(report: &Report, space: &Space) -> Option<String> {
    let accuracy = compared(report, space, "task/accuracy", percent)?;
    let gap = compared(report, space, "tpr_gap/rms", figure);
    let noise = space.metric("tpr_gap/noise").map(|noise| format!("; noise alone gives {}", figure(noise)));
    let noise = noise.unwrap_or_default();
    let gap = gap.map(|gap| format!(" Its gap between the classes' true-positive rates is {gap}{noise}."));
    let worst = compared(report, space, "task/worst_group", percent);
    let worst = worst.map(|worst| format!(" In its worst group it scores {worst}.")).unwrap_or_default();
    Some(format!("A classifier of {} scores {accuracy}.{worst}{}", task(report), gap.unwrap_or_default()))
}

fn movement_sentence(space: &Space) -> Option<String> {
    let eraser = space.eraser.as_ref()?;
    let rank = eraser.rank;
    if eraser.edits_tokens {
        let kept = space.metric("retrieval/overlap_at_10")?;
        return Some(format!(
            "It edited the token table; {} of a row's ten nearest neighbours stay the same.",
            percent(kept)
        ));
    }
    let moved = if eraser.routes > 0 { "moved the classes onto one spread, and " } else { "" };
    // An oblique projection can lengthen rows.
    let variance = space.metric("change/variance_removed").map(|share| match share < 0.0 {
        true => format!(", and the variance grew by {}", percent(-share)),
        false => format!(" and {} of the variance", percent(share)),
    });
    let kept = space.metric("retrieval/overlap_at_10");
    let kept = kept.map(|share| format!("; {} of a row's ten nearest neighbours stay the same", percent(share)));
    let plural = if rank == 1 { "" } else { "s" };
    Some(format!(
        "It {moved}removed {rank} direction{plural}{}{}.",
        variance.unwrap_or_default(),
        kept.unwrap_or_default()
    ))
}

fn queries_sentence(report: &Report, space: &Space) -> Option<String> {
    let skew = compared(report, space, "queries/skew", figure)?;
    let kept = space.metric("queries/overlap").filter(|_| space.eraser.is_some());
    let kept = kept.map(|share| format!(" They keep {} of their results.", percent(share)));
    Some(format!("The skew of the queries' results is {skew}.{}", kept.unwrap_or_default()))
}

/// What first names still do, measured with names that no fit saw.
pub(crate) fn names_sentence(report: &Report, space: &Space) -> Option<String> {
    Some(format!(
        "Changing a man's first name to a woman's moves a text by a cosine distance of {}. An attacker tells which is which {}, where chance is 50%.",
        compared(report, space, "names/distance", figure)?,
        compared(report, space, "names/accuracy", percent)?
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
pub(crate) fn fitted_sentence(report: &Report, space: &Space) -> Option<String> {
    let change = |test: &unskew::v1::TestInfluence| {
        let name = format!("weat/{}/effect_size", test.id);
        let (before, after) = (report.metric("original", &name)?, space.metric(&name)?);
        Some(format!("{} from {} to {}", test.id, figure(before), figure(after)))
    };
    let how = match space.name.as_str() {
        "sc-glove" => "Re-embedding the tests' own words takes the effect size of",
        "retrained" => "Really training again on the weighted counts takes the effect size of",
        _ => "For comparison, training again on the plain counts takes the effect size of",
    };
    let changes: Vec<String> = report.glove.as_ref()?.tests.iter().filter_map(change).collect();
    Some(format!("{how} {}.", changes.join(", and of ")))
}

fn association_sentences(space: &Space) -> impl Iterator<Item = String> {
    let reversed = "These associations reversed, which is a bias the other way and not its absence";
    [weat_sentence(space, "reversed", reversed), weat_sentence(space, "grown", "These associations grew")]
        .into_iter()
        .flatten()
}

/// What no table shows about one space.
pub fn remarks(space: &Space) -> Vec<String> {
    association_sentences(space).chain(notes(space)).collect()
}

/// What the method said of its own fit.
pub fn notes(space: &Space) -> impl Iterator<Item = String> {
    space.eraser.iter().flat_map(|eraser| &eraser.notes).map(|note| format!("Note: {note}."))
}

/// What the strongest attacker can still read, what became of the task, and how much else moved.
pub fn verdict(report: &Report, space: &Space) -> Vec<String> {
    let mut sentences = leakage_sentences(report, space).unwrap_or_else(|| probe_sentences(report, space));
    sentences.extend(named_labels(report).filter_map(|labels| named_sentence(report, space, labels)));
    sentences.extend(task_sentence(report, space));
    sentences.extend(movement_sentence(space));
    sentences.extend(
        compared(report, space, "search/ndcg_at_10", figure).map(|ndcg| format!("The nDCG@10 of search is {ndcg}.")),
    );
    sentences.extend(queries_sentence(report, space));
    sentences.extend(names_sentence(report, space));
    sentences.extend(fitted_sentence(report, space));
    sentences.extend(association_sentences(space));
    sentences
}
