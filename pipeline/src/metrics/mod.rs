//! The metrics. To add a family, write its `measure` and give it a line in [`FAMILIES`].

pub mod analogy;
pub mod caliskan;
pub mod change;
pub mod clustering;
pub mod control;
mod fairness;
pub mod gates;
mod neighbours;
mod plane;
pub mod probes;
mod similarity;
pub mod weat;

use unskew::v1::{Evaluation, Report, WordSet};
use unskew_store::source::Source;
use unskew_store::{Dataset, Number, Result};

use crate::exec::Runner;
use crate::findings::Findings;
use crate::labels::Labelled;
use crate::labels::axis::Axis;
use crate::lexicon::Lexicon;
use crate::space::Space;

/// Families that share their work, and so are measured in one step.
pub struct Families {
    pub names: &'static [&'static str],
    pub measure: fn(&Subject, &mut Report) -> Result<()>,
}

pub const FAMILIES: [Families; 9] = [
    Families { names: &["linear_probe"], measure: probes::linear },
    Families { names: &["mlp_probe"], measure: probes::mlp },
    Families { names: &["clustering"], measure: clustering::measure },
    Families { names: &["change"], measure: change::measure },
    Families { names: &["weat"], measure: weat::measure },
    Families { names: &["similarity"], measure: similarity::measure },
    Families { names: &["analogy"], measure: analogy::measure },
    Families { names: &["neighbours", "bias_by_neighbours", "retrieval"], measure: neighbours::measure },
    Families { names: &["task", "tpr_gap"], measure: fairness::measure },
];

/// The families that read no labels.
const UNLABELLED: [&str; 4] = ["weat", "similarity", "analogy", "neighbours"];

pub fn family_names() -> impl Iterator<Item = &'static str> {
    FAMILIES.iter().flat_map(|families| families.names).copied()
}

pub fn wants(evaluation: &Evaluation, family: &str) -> bool {
    evaluation.metrics.is_empty() || evaluation.metrics.iter().any(|asked| asked.trim().eq_ignore_ascii_case(family))
}

pub fn wants_any(evaluation: &Evaluation) -> bool {
    family_names().any(|family| wants(evaluation, family))
}

pub fn wants_labels(evaluation: &Evaluation) -> bool {
    evaluation.random_control_runs > 0
        || family_names().any(|family| wants(evaluation, family) && !UNLABELLED.contains(&family))
}

/// Every word of every set.
pub fn words(evaluation: &Evaluation) -> impl Iterator<Item = &String> {
    let lists =
        evaluation.weats.iter().flat_map(weat::sets).chain(&evaluation.professions).chain(&evaluation.neighbours);
    let pairs = evaluation.similarities.iter().flat_map(similarity::words);
    lists
        .flat_map(|list: &WordSet| &list.words)
        .chain(pairs)
        .chain(evaluation.analogies.iter().flat_map(analogy::words))
}

/// What is measured. Its spaces are those of the report, in the same order, with the original first.
pub struct Subject<'a> {
    pub runner: &'a Runner<'a>,
    pub source: &'a Source,
    pub spaces: &'a [Space],
    pub labelled: Option<&'a Labelled>,
    pub axis: Option<&'a Axis>,
    pub lexicon: &'a Lexicon,
    pub evaluation: &'a Evaluation,
    /// Whether the WEATs are the built-in ones, which nobody chose for this vocabulary.
    pub built_in_weats: bool,
    /// The type that erased rows are written in.
    pub number: Number,
}

impl Subject<'_> {
    fn dataset(&self) -> &Dataset {
        &self.source.content.dataset
    }

    fn wants(&self, family: &str) -> bool {
        wants(self.evaluation, family)
    }

    /// The labelled rows, if there are some to test on. Otherwise the report says why `family` is skipped.
    fn testable(&self, family: &str, report: &mut Report) -> Option<&Labelled> {
        let testable = self.labelled.filter(|labelled| !labelled.test.is_empty());
        if testable.is_none() {
            report
                .skip(family, if self.labelled.is_some() { "the test split is empty" } else { "there are no labels" });
        }
        testable
    }

    /// Whether a family has its sets. Otherwise the report says why it is skipped.
    fn has_sets<T>(&self, family: &str, sets: &[T], flag: &str, report: &mut Report) -> bool {
        if sets.is_empty() {
            report.skip(
                family,
                if self.dataset().layout.words {
                    format!("it needs {flag}")
                } else {
                    "the rows are not words".to_owned()
                },
            );
        }
        !sets.is_empty()
    }
}
