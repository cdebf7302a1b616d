//! What other ranks would leave readable, and keep of the neighbours.

use super::{Family, Metric, Subject, leakage, neighbours};
use crate::findings::RankTrial;
use crate::methods::{Fitting, Settings, spread};
use crate::{Eraser, Findings, Method, Result, Space};

const FAMILY: Family = Family { name: "tradeoff", reads_labels: true };
pub(super) const METRIC: Metric = Metric { families: &[FAMILY], measure };

/// About a quarter of the default of `spread`, that, and three times it. Rank 0 is the means alone.
fn ranks(dim: usize) -> Vec<usize> {
    let usual = spread::default_rank(dim);
    let mut ranks = vec![0, usual.div_ceil(4), usual, 3 * usual];
    ranks.dedup();
    ranks
}

/// The same method at another rank. `None` if the rows have no room for it.
fn refitted(subject: &Subject, eraser: &Eraser, rank: usize) -> Result<Option<Space>> {
    let fitting = Fitting {
        table: subject.table,
        attributes: subject.attributes,
        seed: subject.seed,
        normalize: eraser.space.has_unit_length(),
        has_unit_rows: subject.has_unit_rows,
        with_diagnostics: false,
        is_task_pooled: false,
    };
    let method = Method::named(&eraser.origin.method, &Settings::from([("rank".to_owned(), rank as f64)]));
    match method.map(|method| method.fit_on(&fitting)).transpose() {
        Err(error) if error.is_bad_input() => Ok(None),
        outcome => Ok(outcome?.map(|fit| fit.eraser.space)),
    }
}

fn measure(subject: &Subject) -> Result<Findings> {
    let mut findings = subject.findings();
    let mut tried = Vec::new();
    let mut spaces = Vec::new();
    let Ok(labelled) = subject.testable() else { return Ok(findings) };
    for (index, eraser) in subject.erasers.iter().enumerate() {
        let Some(own_rank) = eraser.origin.properties.extra_rank else { continue };
        if !subject.evaluation.wants(leakage::FAMILY) || !subject.evaluation.wants(neighbours::RETRIEVAL) {
            return Ok(subject.skipping(FAMILY, "it needs the families leakage and retrieval too"));
        }
        for rank in ranks(labelled.dim()).into_iter().filter(|&rank| rank != own_rank as usize) {
            let Some(space) = refitted(subject, eraser, rank)? else { continue };
            tried.push((index + 1, rank as u32));
            spaces.push(space);
        }
    }
    if spaces.is_empty() {
        return Ok(findings);
    }
    let written: Vec<Space> = spaces.iter().map(|space| subject.as_written(space.clone())).collect();
    let readings = leakage::strongest_in(subject, labelled, &written)?;
    let overlaps = neighbours::overlaps(subject, spaces)?;
    for (((space, rank), leakage), kept) in tried.into_iter().zip(readings).zip(overlaps) {
        findings.spaces[space].other_ranks.extend(leakage.map(|leakage| RankTrial { rank, leakage, kept }));
    }
    Ok(findings)
}
