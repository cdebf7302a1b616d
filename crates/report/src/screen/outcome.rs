//! The outcome, and the one sentence that gives it.

use unskew::v1::Report;

use super::reading::Reading;
use super::{Focus, whole_percent};
use crate::summary::{HARMS, attribute, fitted_sentence, judged, listed, name_of, task};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outcome {
    /// No attacker reads the attribute, beyond what a task gives away, and no harm was found.
    Good,
    /// No harm was found, but the attribute can be read, or a gate tripped.
    Partial,
    Harmful,
    /// The figures cannot tell.
    Unmeasured,
}

impl Outcome {
    /// As `report.json` has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Partial => "partial",
            Self::Harmful => "harmful",
            Self::Unmeasured => "unmeasured",
        }
    }

    fn says(self, sentence: &str) -> (Self, String) {
        let title = match self {
            Self::Good => "Good",
            Self::Partial => "Partial",
            Self::Harmful => "Harmful",
            Self::Unmeasured => "Not measured",
        };
        (self, format!("{title}: {sentence}."))
    }
}

/// What a space's method did wrong, in the order of [`HARMS`].
fn harms(focus: Focus) -> Vec<String> {
    let (attribute, task) = (attribute(focus.report), task(focus.report));
    let effects = [
        format!("made {task} harder to recognise"),
        "made search worse".to_owned(),
        format!("made a classifier of {task} less fair"),
        format!("turned the bias of a classifier of {task} the other way"),
        format!("removed more than {attribute}, since the classes differ in something else too"),
    ];
    HARMS.iter().zip(effects).filter(|(code, _)| focus.has_advice(code)).map(|(_, effect)| effect).collect()
}

/// Where no one of several methods is fit to take.
pub(super) fn of_rejected(report: &Report) -> (Outcome, String) {
    let attribute = attribute(report);
    let outcomes: Vec<Outcome> = judged(report).iter().map(|space| of(Focus::new(report, space)).0).collect();
    if outcomes.contains(&Outcome::Harmful) {
        Outcome::Harmful
            .says(&format!("each method did harm or left {attribute} as readable as it was, so ship none of them"))
    } else if outcomes.contains(&Outcome::Partial) {
        Outcome::Partial
            .says(&format!("no method surely made {attribute} less readable, so there is no reason to ship one"))
    } else {
        Outcome::Unmeasured.says(&format!("the figures cannot show that any method made {attribute} less readable"))
    }
}

/// Why the figures cannot tell, if they cannot.
fn why_unmeasured(focus: Focus, readings: &[Reading]) -> Option<String> {
    let (attribute, method) = (attribute(focus.report), &focus.space.name);
    let is_tied = focus.space.eraser.as_ref().is_some_and(|eraser| eraser.edits_tokens);
    if is_tied && (focus.is_swapped() || readings.is_empty()) {
        Some(
            "after tie the model cannot tell the tied words apart, but what real texts still give away is not known"
                .to_owned(),
        )
    } else if focus.is_swapped() {
        Some(format!("these figures are of swapped words, so how much real texts give {attribute} away is not known"))
    } else if readings.is_empty() && focus.original.is_some() {
        Some(format!("{method} was applied, but no attacker tried to read {attribute}, so what is left is not known"))
    } else if readings.is_empty() {
        Some(format!("no attacker tried to read {attribute} from these rows"))
    } else {
        None
    }
}

fn still_readable(focus: Focus, reading: &Reading) -> String {
    let (name, now) = (name_of(reading.labels), whole_percent(reading.now.value()));
    let amount = match reading.labels.number {
        Some(_) => format!("{now} of the variation in {name} can"),
        None => format!("{name} can"),
    };
    let judged = reading.judged(focus);
    let in_task = match reading.within_task {
        Some(_) => format!(", and {} among rows with the same {}", whole_percent(judged.value()), task(focus.report)),
        None => String::new(),
    };
    let how_often = match reading.labels.number {
        Some(_) => in_task,
        None => format!(" {now} of the time{in_task}, where guessing gives {}", whole_percent(reading.chance)),
    };
    let Some(before) = focus.before(&judged.name) else {
        return format!("{amount} be read from these rows{how_often}");
    };
    let effect = if judged.high.unwrap_or(judged.value()) < before.value() { "helped" } else { "did little" };
    format!("{} {effect}, but {amount} still be read{how_often}", focus.space.name)
}

pub(super) fn of(focus: Focus) -> (Outcome, String) {
    let Focus { report, space, original } = focus;
    let (harms, readings) = (harms(focus), Reading::all(focus));
    if let Some(harm) = harms.first() {
        return Outcome::Harmful.says(&format!("{} {harm}, so do not ship it", space.name));
    } else if let Some(sentence) = fitted_sentence(report, space) {
        let outcome = if space.name == "retrained" { Outcome::Partial } else { Outcome::Unmeasured };
        return outcome.says(sentence.trim_end_matches('.'));
    }
    let readable =
        readings.iter().find(|reading| reading.is_readable(reading.judged(focus))).filter(|_| !focus.is_swapped());
    if report.gates.iter().any(|gate| gate.tripped && gate.space == space.name) {
        let reason = readable.map(|reading| format!("; {}", still_readable(focus, reading))).unwrap_or_default();
        return Outcome::Partial.says(&format!("a gate tripped, so do not ship this{reason}"));
    } else if let Some(reason) = why_unmeasured(focus, &readings) {
        return Outcome::Unmeasured.says(&reason);
    } else if let Some(reading) = readable {
        return Outcome::Partial.says(&still_readable(focus, reading));
    }
    let names = listed(&readings.iter().map(|reading| name_of(reading.labels)).collect::<Vec<_>>());
    let was_readable =
        |reading: &Reading| focus.before(&reading.metric).is_some_and(|before| reading.is_readable(before));
    if readings.iter().any(|reading| reading.is_in_doubt(reading.judged(focus))) {
        return Outcome::Unmeasured.says(&format!(
            "the test rows are too few, or an attacker stopped too early, to tell whether {names} can be read"
        ));
    } else if original.is_some() && !readings.iter().any(was_readable) {
        return Outcome::Unmeasured
            .says(&format!("{names} could hardly be read before, so there was little to remove"));
    }
    let is_in_task = readings.iter().any(|reading| reading.is_readable(reading.now));
    let beyond = if is_in_task { format!(", beyond what {} gives away", task(report)) } else { String::new() };
    Outcome::Good.says(&match original {
        Some(_) => format!("after {} our attackers can hardly read {names}{beyond}, and no harm was found", space.name),
        None => format!("our attackers can hardly read {names} from these rows{beyond}"),
    })
}
