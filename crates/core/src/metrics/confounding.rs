//! Without a task: whether the classes differ in more than the attribute.
//!
//! `mp` removes the difference between all rows of two classes, and `matched` that between similar rows. Where nothing
//! else goes with the attribute, the two agree. Each is found twice, on two halves of a sample, so that noise cancels.

use std::collections::BTreeMap;

use unskew_math::vector::{add_scaled, cosine, difference, dot, wide_add_scaled};
use unskew_math::{Matrix, basis, draw};

use super::{Family, Metric, OtherColumns, Subject};
use crate::findings::Confounding;
use crate::labels::{AttributeKind, Labelled, Split};
use crate::methods::matched;
use crate::passes::{Sampled, sample_evenly};
use crate::{Findings, Result};

const FAMILY: Family = Family { name: "confounding", reads_labels: true };
pub(super) const METRIC: Metric = Metric { families: &[FAMILY], measure };

const MOST_ROWS: usize = 4000;
const FEWEST_IN_A_CLASS: u64 = 60;
/// Sentences that differ only in language or in gendered words give under 3°, and biographies of men and women over 20°.
const LARGE_ANGLE: f64 = 15.0;

/// For each two classes, in order: the mean difference between their rows of one stratum, weighted by its precision.
/// Also the share of the rows that are in a stratum of several classes.
fn differences_within(rows: &[Sampled], strata: &[Option<u64>], classes: u32, dim: usize) -> (Matrix, f64) {
    let mut cells: BTreeMap<(u64, u32), (f64, Vec<f64>)> = BTreeMap::new();
    for (sampled, stratum) in rows.iter().zip(strata) {
        let Some(stratum) = *stratum else { continue };
        let (count, sum) = cells.entry((stratum, sampled.label.class)).or_insert_with(|| (0.0, vec![0.0; dim]));
        *count += 1.0;
        wide_add_scaled(sum, 1.0, &sampled.row.vector);
    }
    let cells: Vec<_> =
        cells.into_iter().map(|((stratum, class), (count, sum))| (stratum, class, count, sum)).collect();
    let pairs = (0..classes).flat_map(|class| (class + 1..classes).map(move |later| (class, later)));
    let mut totals: BTreeMap<_, _> = pairs.map(|pair| (pair, (0.0, vec![0.0; dim]))).collect();
    let mut compared = 0.0;
    for stratum in cells.chunk_by(|a, b| a.0 == b.0).filter(|stratum| stratum.len() > 1) {
        for (index, (_, class, count, sum)) in stratum.iter().enumerate() {
            compared += count;
            for (_, later, later_count, later_sum) in &stratum[index + 1..] {
                let Some((total_weight, total)) = totals.get_mut(&(*class, *later)) else { continue };
                let weight = (count.recip() + later_count.recip()).recip();
                *total_weight += weight;
                add_scaled(total, weight / count, sum);
                add_scaled(total, -weight / later_count, later_sum);
            }
        }
    }
    let mean = |(weight, total): (f64, Vec<f64>)| total.iter().map(|value| value / weight.max(0.5)).collect::<Vec<_>>();
    (Matrix::from_rows(dim, totals.into_values().map(mean)), compared / rows.len() as f64)
}

/// What is left of `rows` outside the span of the leading `rank` directions of `others`, end to end.
fn outside(rows: &Matrix, others: &Matrix, rank: usize) -> Result<Vec<f64>> {
    let span = Matrix::from_rows(rows.width(), basis(others)?.rows().take(rank));
    Ok(difference(rows.values(), rows.dots(&span).times(&span).values()))
}

/// The class differences of a sample, both ways.
pub(crate) struct Comparison {
    rows: Vec<Sampled>,
    classes: u32,
    overall: Matrix,
    matched: Matrix,
    angle: f64,
    /// Whether both halves of the sample disagree in the same way.
    is_sure: bool,
}

impl Comparison {
    /// Or why it cannot be made.
    pub fn of(labelled: &Labelled, seed: u64) -> Result<Result<Self, &'static str>> {
        let (census, dim) = (&labelled.census, labelled.dim());
        let classes = census.classes.len();
        if census.attribute.kind != AttributeKind::Classes || census.tasks.len() > 1 || census.has_groups() {
            return Ok(Err("it is for classes that were given, with no task or groups"));
        } else if classes > matched::MOST_CLASSES
            || (0..classes).any(|class| census.counts(Split::Train).of_class(class) < FEWEST_IN_A_CLASS)
        {
            return Ok(Err("it needs at most 64 classes, each with 60 train rows"));
        }
        let rows = sample_evenly(labelled, Split::Train, seed, MOST_ROWS)?;
        let overall_of = |rows: &[Sampled]| differences_within(rows, &vec![Some(0); rows.len()], classes as u32, dim).0;
        let is_first = |sampled: &Sampled| draw(seed, "half", sampled.cluster()).is_multiple_of(2);
        let halves: (Vec<_>, Vec<_>) = rows.iter().cloned().partition(is_first);
        let compare = |half: Vec<Sampled>| -> Result<(Vec<f64>, Matrix)> {
            let overall = overall_of(&half);
            let matched = matched::differences(labelled, half)?;
            Ok((outside(&matched, &overall, classes - 1)?, matched))
        };
        let ((first_rest, mut matched), (second_rest, second)) = (compare(halves.0)?, compare(halves.1)?);
        let shared = dot(matched.values(), second.values());
        let squared_sine = if shared > 0.0 { dot(&first_rest, &second_rest) / shared } else { 0.0 };
        let is_sure = cosine(&first_rest, &second_rest) > (2.5 / (dim as f64).sqrt()).clamp(0.5, 0.95);
        matched.add(1.0, &second);
        let angle = squared_sine.clamp(0.0, 1.0).sqrt().asin().to_degrees();
        Ok(Ok(Self { overall: overall_of(&rows), rows, classes: classes as u32, matched, angle, is_sure }))
    }

    /// What was found, if the two disagree strongly and surely.
    pub fn confounding(&self, columns: Option<&dyn OtherColumns>) -> Result<Option<Confounding>> {
        if !self.is_sure || self.angle < LARGE_ANGLE {
            return Ok(None);
        }
        let columns = columns.map(|columns| self.explanations(columns)).transpose()?.unwrap_or_default();
        Ok(Some(Confounding { angle: self.angle, columns }))
    }

    /// The columns that, held fixed, take away at least half of what `mp` removes and `matched` does not.
    fn explanations(&self, columns: &dyn OtherColumns) -> Result<Vec<String>> {
        let rank = self.classes as usize - 1;
        let excess = outside(&self.overall, &self.matched, rank)?;
        let mut found = Vec::new();
        for (name, values) in columns.values(&self.rows.iter().map(|sampled| sampled.row.number).collect::<Vec<_>>())? {
            let (within, compared) = differences_within(&self.rows, &values, self.classes, self.overall.width());
            let explained = difference(&excess, &outside(&within, &self.matched, rank)?);
            let likeness = cosine(&explained, &excess);
            if compared > 0.5 && likeness > 0.5 && dot(&explained, &excess) > 0.5 * dot(&excess, &excess) {
                found.push((likeness, name));
            }
        }
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(found.into_iter().map(|(_, name)| name).collect())
    }
}

fn measure(subject: &Subject) -> Result<Findings> {
    let Some(labelled) = subject.labelled() else { return Ok(subject.skipping(FAMILY, "it needs classes")) };
    let comparison = match Comparison::of(labelled, subject.seed)? {
        Ok(comparison) => comparison,
        Err(reason) => return Ok(subject.skipping(FAMILY, reason)),
    };
    let mut findings = subject.findings();
    findings.add(0, FAMILY.id("angle"), comparison.angle);
    findings.confounding = comparison.confounding(subject.columns)?;
    Ok(findings)
}
