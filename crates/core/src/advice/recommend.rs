//! The choice among several methods.

use super::case::{Case, percent};
use super::harm::{ignored_floor, is_harmful};
use crate::findings::FigureId;
use crate::message::{Message, argument, message, method};
use crate::metrics::leakage::WITHIN_TASK;
use crate::metrics::{fairness, neighbours, queries, search, versions};

/// Leakages, or gaps, that are this close count as the same.
const TIE: f64 = 0.02;
/// Search results whose skew grows by more are harmed.
const MOST_ADDED_SKEW: f64 = 0.05;

struct Candidate<'a> {
    case: &'a Case<'a>,
    leakage: f64,
    gap: f64,
    /// The figure of [`usefulness`].
    kept: Option<f64>,
}

/// The best measure at hand of whether search still works, and its name. Neighbours kept comes last, since it counts the
/// intended change as harm.
fn usefulness(original: &Case) -> (FigureId, &'static str) {
    let measures = [(search::NDCG, "nDCG@10"), (versions::FOUND, "share of versions found")];
    let is_measured = |(id, _): &(FigureId, &str)| {
        original.own.figure(id).is_some() && (*id == search::NDCG || !original.has_swapped_labels)
    };
    measures.into_iter().find(is_measured).unwrap_or((neighbours::OVERLAP, "share of neighbours kept"))
}

impl<'a> Candidate<'a> {
    /// If it did no harm, and surely lowered the leakage.
    fn new(case: &'a Case<'a>, kept: &FigureId) -> Option<Self> {
        let (before, after) = case.change(&case.leakage_id())?;
        let skews_results =
            case.change(&queries::SKEW).is_some_and(|(before, after)| after.value > before.value + MOST_ADDED_SKEW);
        let is_eligible = case.is_erased() && after.high() < before.value && !is_harmful(case) && !skews_results;
        let gap = case.own.value(&fairness::GAP_RMS).unwrap_or(0.0);
        is_eligible.then(|| Self { case, leakage: after.value, gap, kept: case.own.value(kept) })
    }
}

/// The space to take, if any, and why. `None` unless there are two erasers to choose between, with their leakage.
pub(super) fn choose(cases: &[Case]) -> Option<(Option<usize>, Message)> {
    let [original, _, _, ..] = cases else { return None };
    if let Some(tied) = cases.iter().find(|case| case.is_tied() && case.has_swapped_labels && !is_harmful(case)) {
        let text = "Take tie: the words that it ties cannot move a vector at all. Swapped versions cannot rank the methods \
                    on real text, so to compare them, give texts with ";
        return Some((Some(tied.index), message![text, argument("label_column"), "."]));
    }
    let id = original.leakage_id();
    original.own.figure(&id)?;
    let attribute = original.census.attribute_words();
    let within = if id == WITHIN_TASK { format!(" within {}", original.census.task_words()) } else { String::new() };
    let (kept_id, measure) = usefulness(original);
    let mut candidates: Vec<Candidate> = cases.iter().filter_map(|case| Candidate::new(case, &kept_id)).collect();
    let mut keep_least = |cost: fn(&Candidate) -> f64, tie: f64| {
        let least = candidates.iter().map(cost).fold(f64::INFINITY, f64::min);
        candidates.retain(|candidate| cost(candidate) <= least + tie);
    };
    keep_least(|of| of.leakage, TIE);
    keep_least(|of| of.gap, original.own.value(&fairness::GAP_NOISE).unwrap_or(0.0).max(TIE));
    let best = candidates
        .iter()
        .min_by(|a, b| b.kept.unwrap_or(0.0).total_cmp(&a.kept.unwrap_or(0.0)).then(a.leakage.total_cmp(&b.leakage)));
    let Some(best) = best else {
        let next = match (ignored_floor(original), original.confounding) {
            (Some(_), _) => message!["Run them again without ", argument("overall"), "."],
            (_, Some(_)) => {
                message!["Run them again with ", argument("task_column"), ", or try ", method("matched"), "."]
            }
            _ => "Keep the original.".into(),
        };
        let text =
            format!("None of these: each did harm, is confounded, or left {attribute} as readable{within} as it was. ");
        return Some((None, message![text, next]));
    };
    let kept = best.kept.map(|share| format!(", and its {measure} is {share:.3}")).unwrap_or_default();
    let rule = match original.own.figure(&fairness::BALANCED_ACCURACY) {
        Some(_) => {
            "The rule: of the methods that did no measured harm, those within two points of the least leakage, and then within noise of the least TPR gap"
        }
        None => {
            "Harm to a task played no part. The rule: of the methods that are not confounded, those within two points of the least leakage"
        }
    };
    let text = format!(
        "Take {}: it leaves {attribute} {} readable{within}{kept}. {rule}; of those, the highest {measure}.",
        best.case.own.name,
        percent(best.leakage)
    );
    Some((Some(best.case.index), text.into()))
}
