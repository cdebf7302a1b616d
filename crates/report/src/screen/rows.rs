//! The few findings that a decision rests on, each in plain words.

use unskew::v1::{GroupAccuracy, Space, WeatResult};

use super::reading::Reading;
use super::{Focus, whole_percent};
use crate::summary::{attribute, listed, name_of, task};

const MOST_FINDINGS: usize = 5;
/// A smaller change of an accuracy or of nDCG is not coloured, however sure it is.
const SMALLEST_CHANGE: f64 = 0.02;
/// US hiring guidelines flag an impact ratio under this.
const FOUR_FIFTHS: f64 = 0.8;
/// Of Caliskan's ten tests, these are about gender.
const GENDER_TESTS: [&str; 3] = ["weat6", "weat7", "weat8"];

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Tone {
    Neutral,
    Gain,
    Loss,
}

impl Tone {
    /// A class of the style sheet, and a word for those who cannot see its colour.
    pub fn name(self) -> &'static str {
        match self {
            Self::Neutral => "",
            Self::Gain => "better",
            Self::Loss => "worse",
        }
    }

    fn of(is_gain: bool, is_loss: bool) -> Self {
        if is_loss {
            Self::Loss
        } else if is_gain {
            Self::Gain
        } else {
            Self::Neutral
        }
    }
}

pub struct Finding {
    pub topic: &'static str,
    pub text: String,
    pub tone: Tone,
}

/// Some sentences as one finding. A loss in any of them makes it a loss.
fn finding(topic: &'static str, sentences: impl IntoIterator<Item = (String, Tone)>) -> Option<Finding> {
    let (texts, tones): (Vec<String>, Vec<Tone>) = sentences.into_iter().unzip();
    let tone = tones.into_iter().reduce(|a, b| if b > a { b } else { a })?;
    Some(Finding { topic, text: texts.join(" "), tone })
}

/// How a figure changed, beyond its noise. `sign` is 1 if more is better, and −1 if less is.
fn tone(focus: Focus, metric: &str, sign: f64) -> Tone {
    let Some((before, now)) = focus.before(metric).zip(focus.space.find(metric)) else { return Tone::Neutral };
    let is_sure = now.low.zip(now.high).is_none_or(|(low, high)| !(low..=high).contains(&before.value()));
    let gain = if is_sure { sign * (now.value() - before.value()) } else { 0.0 };
    Tone::of(gain > SMALLEST_CHANGE, gain < -SMALLEST_CHANGE)
}

fn readable(focus: Focus) -> Option<Finding> {
    let sentence = |reading: Reading| {
        let name = name_of(reading.labels);
        let mut text = match reading.labels.number {
            Some(_) => format!(
                "An attacker explained {}.",
                focus.change(&reading.metric, whole_percent, &format!(" of the variation in {name}"))?
            ),
            None => {
                format!("An attacker read {name} {}.", focus.change(&reading.metric, whole_percent, " of the time")?)
            }
        };
        if let Some(within) = reading.within_task.as_ref().and_then(|metric| focus.change(metric, whole_percent, "")) {
            text += &format!(" Among rows with the same {} it was {within}.", task(focus.report));
        }
        Some((text, tone(focus, reading.within_task.as_ref().unwrap_or(&reading.metric), -1.0)))
    };
    finding("How readable", Reading::all(focus).into_iter().filter(|_| !focus.is_swapped()).filter_map(sentence))
}

fn two_places(value: f64) -> String {
    format!("{value:.2}")
}

/// The task or, for word vectors, the sets that stand for one.
fn usefulness(focus: Focus) -> Option<Finding> {
    if let Some(accuracy) = focus.change("task/accuracy", whole_percent, " of the time") {
        let tone = Tone::of(tone(focus, "task/accuracy", 1.0) == Tone::Gain, focus.has_advice("task_lost"));
        return finding("The task", [(format!("A classifier recognised {} {accuracy}.", task(focus.report)), tone)]);
    }
    let sentence = |name: &str| {
        let text = match name.split('/').collect::<Vec<_>>()[..] {
            ["similarity", set, "spearman"] => format!(
                "Agreement with people's judgements of similarity ({set}) was {}.",
                focus.change(name, two_places, "")?
            ),
            ["analogy", set, "accuracy"] => {
                format!("Analogies ({set}) were solved {}.", focus.change(name, whole_percent, " of the time")?)
            }
            _ => return None,
        };
        // Losing dimensions alone can raise these.
        Some((text, Tone::of(false, tone(focus, name, 1.0) == Tone::Loss)))
    };
    finding("Meaning", focus.space.metrics.iter().filter_map(|metric| sentence(&metric.name)).take(2))
}

/// The group whose accuracy is most surely low, since a tiny group is often lowest by chance.
fn worst_group(space: &Space) -> Option<&GroupAccuracy> {
    space.groups.iter().min_by(|a, b| a.high.total_cmp(&b.high))
}

fn worst_served(focus: Focus) -> Option<Finding> {
    let same_in = |space: &'_ Space, group: &GroupAccuracy| {
        space.groups.iter().find(|own| (&own.task, &own.class) == (&group.task, &group.class)).cloned()
    };
    let sentence = |group: &GroupAccuracy| {
        let now = same_in(focus.space, group)?;
        let rows = match now.class.as_str() {
            "" => format!("Rows of “{}”", now.task),
            class => format!("Rows that are “{class}” and “{}”", now.task),
        };
        let Some(before) = focus.original.and_then(|original| same_in(original, group)) else {
            return Some((
                format!("{rows} were recognised {} of the time.", whole_percent(now.accuracy)),
                Tone::Neutral,
            ));
        };
        let [was, is] = [before.accuracy, now.accuracy].map(whole_percent);
        let tone = Tone::of(now.low > before.accuracy + SMALLEST_CHANGE, now.high < before.accuracy - SMALLEST_CHANGE);
        Some((format!("{rows} were recognised {was} of the time, and now {is}."), tone))
    };
    let mut sentences: Vec<_> =
        focus.original.into_iter().chain([focus.space]).filter_map(worst_group).filter_map(sentence).collect();
    sentences.dedup();
    finding("Worst served", sentences)
}

/// Whether a figure of the rankings is beyond what shuffled labels give. `sign` is 1 if more is less fair.
fn is_beyond_noise(space: &Space, metric: &str, sign: f64) -> bool {
    let Some((value, noise)) = space.metric(metric).zip(space.find(&format!("{metric}_noise"))) else { return false };
    if sign > 0.0 { value > noise.high() } else { value < noise.low() }
}

fn ranking_sentence(focus: Focus) -> Option<(String, Tone)> {
    const BIAS: &str = "queries/rank_bias";
    const RATIO: &str = "queries/impact_ratio";
    let odds = |bias: f64| whole_percent(0.5 + bias);
    let (bias, noise) =
        (focus.change(BIAS, odds, " of the time")?, odds(focus.space.metric("queries/rank_bias_noise")?));
    let is_biased = is_beyond_noise(focus.space, BIAS, 1.0);
    let judgement = if is_biased { format!("noise alone gives {noise}") } else { "that is within noise".to_owned() };
    let mut text = format!("A query put one class above another {bias}: {judgement}.");
    let is_low = |space: &&Space| is_beyond_noise(space, RATIO, -1.0) && space.metric(RATIO) < Some(FOUR_FIFTHS);
    if let Some(space) = [focus.space].into_iter().chain(focus.original).find(is_low) {
        let ratio = focus.change(RATIO, two_places, " times as often as the favoured one")?;
        text += &format!(
            " The class that a query favoured least, mostly “{}”, reached its top tenth {ratio}.",
            space.least_selected
        );
    }
    let change = tone(focus, BIAS, -1.0);
    let was_biased = focus.original.is_some_and(|original| is_beyond_noise(original, BIAS, 1.0));
    Some((text, Tone::of(was_biased && change == Tone::Gain, is_biased && change == Tone::Loss)))
}

fn search(focus: Focus) -> Option<Finding> {
    let quality = focus.change("search/ndcg_at_10", two_places, " out of 1").map(|ndcg| {
        let tone = Tone::of(tone(focus, "search/ndcg_at_10", 1.0) == Tone::Gain, focus.has_advice("search_lost"));
        (format!("The quality of the first ten results (nDCG) was {ndcg}."), tone)
    });
    let found = focus
        .change("versions/found_at_10", whole_percent, " of the time")
        .filter(|_| quality.is_none() && !focus.is_swapped());
    let found = found
        .map(|found| (format!("A row found its other versions {found}."), tone(focus, "versions/found_at_10", 1.0)));
    finding("Search", [quality, found, ranking_sentence(focus).filter(|_| !focus.is_swapped())].into_iter().flatten())
}

fn stereotypes(focus: Focus) -> Option<Finding> {
    let tests = &focus.space.weats;
    let is_built_in =
        |test: &&WeatResult| test.id.strip_prefix("weat").is_some_and(|number| number.parse::<u8>().is_ok());
    // A user who chose a few of the built-in tests means them. Of the whole set, only some concern gender.
    let is_whole_set = tests.iter().filter(is_built_in).count() > GENDER_TESTS.len();
    let related =
        || tests.iter().filter(|test| !is_whole_set || !is_built_in(test) || GENDER_TESTS.contains(&test.id.as_str()));
    let sentence = |(verdict, effect, tone): (&str, &str, Tone)| {
        let link = |test: &WeatResult| match &test.sets[..] {
            [x, _, a, _] if !x.name.is_empty() => format!("“{}” with “{}”", x.name, a.name),
            _ => test.id.clone(),
        };
        let links: Vec<String> = related().filter(|test| test.verdict == verdict).take(3).map(link).collect();
        let links = listed(&links.iter().map(String::as_str).collect::<Vec<_>>());
        (!links.is_empty()).then(|| (format!("The link of {links} {effect}."), tone))
    };
    let verdicts = [
        ("reduced", "weakened", Tone::Gain),
        ("reversed", "now runs the other way", Tone::Loss),
        ("grown", "grew", Tone::Loss),
    ];
    finding("Stereotypes", verdicts.into_iter().filter_map(sentence))
}

/// How far swapping words or names moves a text.
fn swap_test(focus: Focus) -> Vec<(String, Tone)> {
    let moved = |family: &str| {
        let places =
            focus.change(&format!("{family}/rank_change"), |places| format!("{places:.1}"), " places in a ranking");
        places.or_else(|| {
            focus.change(&format!("{family}/distance"), |distance| format!("{distance:.3}"), " in cosine distance")
        })
    };
    let attribute = attribute(focus.report);
    let words = match focus.space.metric("versions/identical") {
        Some(share) if share > 0.0 => {
            let text = format!(
                "Of texts with the words for {attribute} swapped, {} get the very same vector.",
                whole_percent(share)
            );
            Some((text, Tone::of(focus.original.is_some(), false)))
        }
        Some(_) if focus.report.encoder.is_some() => moved("versions").map(|by| {
            (
                format!("Swapping the words for {attribute} moved a text by {by}."),
                tone(focus, "versions/distance", -1.0),
            )
        }),
        _ => None,
    };
    let names = moved("names")
        .map(|by| (format!("Another first name moved it by {by}: no method fixes that yet."), Tone::Neutral));
    words.into_iter().chain(names).collect()
}

fn movement(focus: Focus) -> Option<Finding> {
    let kept = focus.space.metric("retrieval/overlap_at_10").filter(|_| focus.original.is_some());
    let kept = kept.map(|share| {
        (format!("Of a row's ten nearest neighbours, {} stay the same.", whole_percent(share)), Tone::Neutral)
    });
    finding("What moved", kept.into_iter().chain(swap_test(focus)))
}

pub(super) fn findings(focus: Focus) -> Vec<Finding> {
    let movement = movement(focus);
    let others = [readable, usefulness, worst_served, search, stereotypes].into_iter().filter_map(|row| row(focus));
    others.take(MOST_FINDINGS - usize::from(movement.is_some())).chain(movement).collect()
}
