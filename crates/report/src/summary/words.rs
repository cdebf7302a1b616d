//! Numbers and the user's own names, as text.

use unskew::v1::{LabelSummary, Report};

/// A share, with one decimal.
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

/// Whether it could drive a terminal, or reverse or break the text around it. A plain line feed is not counted.
pub fn is_active(letter: char) -> bool {
    matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') || (letter.is_control() && letter != '\n')
}

/// Escapes what [`is_active`].
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_active(letter) {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// Escapes line feeds too, so that a user's text cannot start a line of its own.
pub fn one_line(text: &str) -> String {
    inert(text).replace('\n', "\\n")
}

/// `a`, `a and b`, or `a, b and c`.
pub(crate) fn listed(names: &[&str]) -> String {
    match names {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// The rows of each attribute.
pub(crate) fn all_labels(report: &Report) -> impl Iterator<Item = &LabelSummary> {
    report.labels.iter().chain(&report.more_labels)
}

/// The attributes whose figures stand only under their own names: numbers, and all but the first.
pub(super) fn named_labels(report: &Report) -> impl Iterator<Item = &LabelSummary> {
    report.labels.iter().filter(|labels| labels.number.is_some()).chain(&report.more_labels)
}

/// Axis labels come from the vectors, so they are not called gender.
pub(crate) fn name_of(labels: &LabelSummary) -> &str {
    match labels.attribute.as_str() {
        _ if labels.from_axis => "a word's side of the axis",
        "" => "the attribute",
        name => name,
    }
}

/// What the attackers are asked to read first.
pub(crate) fn attribute(report: &Report) -> &str {
    report.labels.as_ref().map_or("the attribute", name_of)
}

pub(crate) fn task(report: &Report) -> &str {
    report.labels.as_ref().map(|labels| labels.task.as_str()).filter(|task| !task.is_empty()).unwrap_or("the task")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_overrides_of_direction_are_shown_and_not_obeyed() {
        assert_eq!(inert("a\u{1b}[2J\u{7}\u{202e}b\nשלום"), "a\\u{1b}[2J\\u{7}\\u{202e}b\nשלום");
    }
}
