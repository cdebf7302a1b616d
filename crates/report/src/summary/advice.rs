//! A report's advice, with what several methods share said once.

use std::borrow::Cow;

use unskew::v1::{Advice, Report};

use super::words::{attribute, listed, task};

const RECOMMENDED: &str = "recommended";
/// The codes that make an outcome harmful. All but the last are of harm that was measured.
pub(crate) const HARMS: [&str; 5] = ["task_lost", "search_lost", "gap_grown", "gap_reversed", "confounded"];

/// One piece of advice, for every space that got it.
#[derive(Debug)]
pub struct AdviceLine<'a> {
    /// The spaces in words. Empty if it is about the whole job, or there is only one to judge.
    pub about: String,
    pub text: Cow<'a, str>,
    pub is_harm: bool,
    /// Whether the first screen says as much.
    pub is_on_first_screen: bool,
}

fn spaces_with<'a>(report: &'a Report, is_meant: impl Fn(&'a Advice) -> bool) -> Vec<&'a str> {
    let meant = report.advice.iter().filter(|advice| is_meant(advice) && !advice.space.is_empty());
    meant.map(|advice| advice.space.as_str()).collect()
}

/// All advice but the recommendation. Harm comes first.
pub fn advice_lines<'a>(report: &'a Report) -> Vec<AdviceLine<'a>> {
    let is_choice = super::is_choice(report);
    // A choice's table has each method's own figure.
    let text_of = |advice: &'a Advice| match advice.code.as_str() {
        "still_readable" if is_choice => {
            format!("An attacker still reads {}. Do not count on these vectors to hide it.", attribute(report)).into()
        }
        _ => Cow::from(&advice.text),
    };
    let mut advice_lines: Vec<AdviceLine> = Vec::new();
    for advice in report.advice.iter().filter(|advice| advice.code != RECOMMENDED) {
        let text = text_of(advice);
        if advice_lines.iter().all(|earlier| earlier.text != text) {
            let about =
                if is_choice { listed(&spaces_with(report, |other| text_of(other) == text)) } else { String::new() };
            let is_on_first_screen = ["still_readable", "task_unmeasured"].contains(&advice.code.as_str());
            advice_lines.push(AdviceLine {
                about,
                text,
                is_on_first_screen,
                is_harm: HARMS[..4].contains(&advice.code.as_str()),
            });
        }
    }
    advice_lines
}

/// Which methods did which harm, in one sentence.
pub fn harm(report: &Report) -> Option<String> {
    let effects = [
        format!("cost accuracy on {}", task(report)),
        "made search worse".to_owned(),
        "widened the gap in true-positive rate".to_owned(),
        "reversed the gap in true-positive rate".to_owned(),
    ];
    let mut clauses = Vec::new();
    for (code, effect) in HARMS.iter().zip(&effects) {
        let spaces = spaces_with(report, |advice| advice.code == *code);
        if !spaces.is_empty() {
            clauses.push(format!("{} {effect}", listed(&spaces)));
        }
    }
    (!clauses.is_empty()).then(|| format!("{}.", clauses.join("; ")))
}

/// Which of several methods to take, if any, and why.
pub fn recommendation(report: &Report) -> Option<&str> {
    report.advice.iter().find(|advice| advice.code == RECOMMENDED).map(|advice| advice.text.as_str())
}

/// The warnings that no advice repeats.
pub fn warnings(report: &Report) -> Vec<&str> {
    let is_advised = |warning: &str| report.advice.iter().any(|advice| advice.text == warning);
    report.warnings.iter().map(String::as_str).filter(|warning| !is_advised(warning)).collect()
}
