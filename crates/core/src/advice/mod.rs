//! What the findings mean, and what to do. Each rule asks that an effect be both large enough to matter and more than
//! the test rows' noise.

mod case;
mod harm;
mod leftover;
mod recommend;

use serde::{Deserialize, Serialize};

use self::case::Case;
pub(crate) use self::harm::confounding_advice;
use crate::message::{Message, message};
use crate::{Eraser, Findings, labels::Census};

/// A kind of conclusion, in the order that they are given: harm comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Code {
    /// The task's accuracy fell, on average over its groups or in the worst.
    TaskLost,
    /// The quality of search fell.
    SearchLost,
    /// The gap in true-positive rate between two classes grew.
    GapGrown,
    /// That gap now runs the other way.
    GapReversed,
    /// The classes differ in more than the attribute, and were made alike overall.
    Confounded,
    /// Harm to a task was not measured.
    TaskUnmeasured,
    /// A vector's length gives the attribute away.
    LengthReadable,
    /// An attacker still reads the attribute.
    StillReadable,
    /// A solver stopped at its limit.
    NotConverged,
    /// The same vectors are in two splits.
    Duplicates,
    /// The attribute could hardly be read before erasure.
    LittleToRemove,
    /// Which of several methods to take, if any.
    Recommended,
}

impl Code {
    /// Its name in a report.
    pub fn name(self) -> &'static str {
        match self {
            Self::TaskLost => "task_lost",
            Self::SearchLost => "search_lost",
            Self::GapGrown => "gap_grown",
            Self::GapReversed => "gap_reversed",
            Self::Confounded => "confounded",
            Self::TaskUnmeasured => "task_unmeasured",
            Self::LengthReadable => "length_readable",
            Self::StillReadable => "still_readable",
            Self::NotConverged => "not_converged",
            Self::Duplicates => "duplicates",
            Self::LittleToRemove => "little_to_remove",
            Self::Recommended => "recommended",
        }
    }
}

/// One conclusion.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Advice {
    /// Its kind.
    pub code: Code,
    /// A position in [`Findings::spaces`]. `None` if it is about the whole job, or if no method is recommended.
    pub space: Option<usize>,
    /// Whole sentences.
    pub text: Message,
    /// For harm, the end of that text, which says what to do.
    pub step: Option<Message>,
}

/// The advice on findings in the original space and those of `erasers`. Harm and the choice of a method are judged by
/// the first attribute.
pub fn advise(findings: &Findings, erasers: &[Eraser], censuses: &[&Census]) -> Vec<Advice> {
    let Some(&census) = censuses.first() else { return Vec::new() };
    let cases: Vec<Case> =
        (0..findings.spaces.len()).map(|space| Case::new(findings, erasers, censuses, space)).collect();
    let mut advice = Vec::new();
    for case in &cases {
        for (code, (finding, step)) in harm::all(case) {
            advice.push(Advice {
                code,
                space: Some(case.index),
                text: message![finding, " ", step.clone()],
                step: Some(step),
            });
        }
        let found = [
            (Code::StillReadable, leftover::still_readable(case)),
            (Code::LengthReadable, leftover::length_readable(case)),
            (Code::NotConverged, leftover::not_converged(case)),
            (Code::LittleToRemove, leftover::little_to_remove(case)),
        ];
        let by_name = censuses.iter().skip(usize::from(!census.is_number()));
        let by_name = by_name.map(|census| (Code::StillReadable, leftover::named_still_readable(case, census)));
        for (code, text) in found.into_iter().chain(by_name) {
            advice.extend(text.map(|text| Advice { code, space: Some(case.index), text, step: None }));
        }
    }
    for (code, text) in
        [(Code::TaskUnmeasured, harm::unmeasured(&cases)), (Code::Duplicates, census.duplicates_warning())]
    {
        advice.extend(text.map(|text| Advice { code, space: None, text, step: None }));
    }
    if let Some((space, text)) = recommend::choose(&cases) {
        advice.push(Advice { code: Code::Recommended, space, text, step: None });
    }
    advice.sort_by_key(|advice| advice.code);
    advice
}
