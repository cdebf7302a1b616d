//! What was not measured, and the one thing to do next.

use unskew::flag;

use super::{Focus, Outcome};
use crate::summary::{HARMS, attribute, listed};

impl Focus<'_> {
    fn has_family(&self, family: &str) -> bool {
        self.space.metrics.iter().any(|metric| metric.name.split('/').next() == Some(family))
    }

    fn is_of_array(&self) -> bool {
        self.report.source.as_ref().is_some_and(|source| source.format == "array")
    }

    /// A flag, or for rows in memory Python's keyword.
    fn argument(&self, flag: String, keyword: &str) -> String {
        if self.is_of_array() { keyword.to_owned() } else { flag }
    }

    /// Whether anything shows that the vectors are still of use.
    fn has_measured_use(&self) -> bool {
        ["task", "search", "similarity", "analogy"].iter().any(|family| self.has_family(family))
    }
}

fn either(arguments: [&str; 2]) -> String {
    arguments.map(|name| flag(name, None)).join(" or ")
}

pub(super) fn unmeasured(focus: Focus) -> String {
    let is_of_words = focus.is_of_words();
    let left = format!("how much of {} real texts give away", attribute(focus.report));
    let gaps = [
        (focus.is_swapped(), left.as_str()),
        (!focus.has_family("leakage"), "how readable the attribute is"),
        (is_of_words && !focus.has_measured_use(), "whether words keep their meaning"),
        (!focus.has_family("task"), "harm to a task"),
        (!is_of_words && !focus.has_family("search"), "the quality of search"),
        (!is_of_words && focus.space.find("queries/rank_bias").is_none(), "the fairness of rankings"),
        (true, "what a stronger attacker could read"),
    ];
    listed(&gaps.into_iter().filter_map(|(is_gap, what)| is_gap.then_some(what)).collect::<Vec<_>>()) + "."
}

pub(super) fn next(focus: Focus, outcome: Outcome) -> String {
    let Focus { report, space, original } = focus;
    let (attribute, method) = (attribute(report), &space.name);
    let harm = report.advice.iter().filter(|advice| HARMS.contains(&advice.code.as_str()) && !advice.step.is_empty());
    // A confounding is the cause of any other harm, so its remedy comes first.
    let remedy = harm.min_by_key(|advice| (advice.space != *method, advice.code != "confounded"));
    let labels = focus.argument(flag("label_column", None), "labels");
    let has_transport = report.space("transport").is_some();
    match outcome {
        Outcome::Harmful => remedy.map_or("Keep the original.".to_owned(), |advice| advice.step.clone()),
        _ if report.gate_tripped() => {
            "Find out why the gate tripped. If the rows have changed, fit a new eraser on them.".to_owned()
        }
        _ if report.glove.is_some() => {
            let [retrain, trials] = ["retrain", "trials"].map(|name| flag(name, None));
            format!("Compare the tests that were not fitted, after training again with {retrain} and several {trials}.")
        }
        Outcome::Unmeasured if focus.is_swapped() => format!("Measure it on your own texts: give them with {labels}."),
        Outcome::Unmeasured if report.source.is_none() => {
            "Embed some labelled texts with the new model, and give those vectors to `unskew evaluate`.".to_owned()
        }
        Outcome::Unmeasured if focus.has_family("leakage") => "Check the labels, and label more rows.".to_owned(),
        Outcome::Unmeasured if report.labels.is_some() => "Run it again with the default metrics.".to_owned(),
        Outcome::Unmeasured => format!("Run it again with {labels}, and with the default metrics."),
        Outcome::Partial if original.is_none() => format!(
            "Erase {attribute} with {}, or find out why the eraser did not.",
            focus.argument("`unskew debias`".to_owned(), "unskew.fit")
        ),
        Outcome::Good if original.is_none() => format!("None for {attribute}. Check new rows in the same way."),
        _ if !focus.has_measured_use() && focus.is_of_words() => {
            format!(
                "Before you ship it, check that words keep their meaning, with {}.",
                either(["similarities", "analogies"])
            )
        }
        _ if !focus.has_measured_use() => {
            format!(
                "Before you ship it, name what must survive, with {}.",
                focus.argument(either(["task_column", "relevance"]), "task=")
            )
        }
        Outcome::Partial if has_transport => {
            format!("Ship {method} to lessen the effect of {attribute}, but do not count on it to hide that.")
        }
        Outcome::Partial => format!(
            "Ship {method} to lessen the effect of {attribute}, but do not count on it to hide that. To hide more, try {}.",
            focus.argument(flag("methods", Some("transport")), "methods=\"transport\"")
        ),
        Outcome::Good => format!("Ship {method}, and erase queries and new rows in the same way."),
    }
}
