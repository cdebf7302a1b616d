//! One space, beside the original.

use crate::findings::{Confounding, Figure, FigureId, SpaceFindings};
use crate::labels::Census;
use crate::metrics::leakage::{CHANCE, STRONGEST, WITHIN_TASK};
use crate::{Eraser, Findings};

/// An attacker that gets less of the way from chance to certainty reads little.
const LITTLE: f64 = 0.1;

pub(super) fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

pub(super) fn is_well_above(figure: &Figure, chance: f64) -> bool {
    figure.low() > chance && figure.value - chance > LITTLE * (1.0 - chance)
}

pub(super) struct Case<'a> {
    pub index: usize,
    pub own: &'a SpaceFindings,
    pub original: &'a SpaceFindings,
    /// `None` for the original, and after `tie`.
    pub eraser: Option<&'a Eraser>,
    pub census: &'a Census,
    pub confounding: Option<&'a Confounding>,
    /// Whether the original is the only space.
    pub is_alone: bool,
    /// Whether any of the erasers is a transport.
    pub has_transport: bool,
    pub has_one_attribute: bool,
    pub has_swapped_labels: bool,
}

impl<'a> Case<'a> {
    pub fn new(findings: &'a Findings, erasers: &'a [Eraser], censuses: &[&'a Census], index: usize) -> Self {
        Self {
            index,
            own: &findings.spaces[index],
            original: &findings.spaces[0],
            eraser: index.checked_sub(1).and_then(|position| erasers.get(position)),
            census: censuses[0],
            confounding: findings.confounding.as_ref(),
            is_alone: findings.spaces.len() == 1,
            has_swapped_labels: findings.has_swapped_labels,
            has_transport: erasers.iter().any(|eraser| eraser.space.transport().is_some()),
            has_one_attribute: censuses.len() == 1,
        }
    }

    /// Whether it was meant to remove the attribute.
    pub fn is_erased(&self) -> bool {
        self.index > 0 && self.eraser.is_none_or(|eraser| !eraser.origin.properties.is_control)
    }

    pub fn is_tied(&self) -> bool {
        self.index > 0 && self.eraser.is_none()
    }

    /// A figure before and after.
    pub fn change(&self, id: &FigureId) -> Option<(&'a Figure, &'a Figure)> {
        if self.index > 0 { self.original.figure(id).zip(self.own.figure(id)) } else { None }
    }

    pub fn chance(&self) -> f64 {
        self.own.value(&CHANCE).unwrap_or((self.census.classes.len() as f64).recip())
    }

    /// Whether a balanced accuracy is well and surely above chance.
    pub fn is_readable(&self, figure: &Figure) -> bool {
        is_well_above(figure, self.chance())
    }

    /// The leakage that an eraser can be blamed for: within the task, if there is one, since the task should stay.
    pub fn leakage_id(&self) -> FigureId {
        if self.own.figure(&WITHIN_TASK).is_some() { WITHIN_TASK } else { STRONGEST }
    }
}
