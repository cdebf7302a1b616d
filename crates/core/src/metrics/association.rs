//! RND, RNSB, MAC, ECT and RIPA, on the words of each WEAT.

use unskew_math::{Matrix, association};

use super::{Family, Metric, Subject, weat::Known};
use crate::{Findings, Result, Row, message::argument};

/// For each test, `rnd`, `rnsb`, `mac`, `ect` and `ripa`.
pub const FAMILY: Family = Family { name: "association", reads_labels: false };
pub(super) const METRIC: Metric = Metric { families: &[FAMILY], measure };

fn measure(subject: &Subject) -> Result<Findings> {
    if subject.evaluation.weats.is_empty() {
        return Ok(subject.skipping(FAMILY, subject.lacks(argument("association_tests"))));
    }
    let mut findings = subject.findings();
    let lexicon = subject.lexicon;
    for test in &subject.evaluation.weats {
        let known = match Known::new(test, lexicon) {
            Ok(known) => known.rows(),
            Err(reason) => {
                findings.notes.skip(FAMILY.set_name(&test.id), reason);
                continue;
            }
        };
        // The targets pair off by position, so a missing word takes its partner with it.
        let pairs = test.sets[0].words.iter().zip(&test.sets[1].words);
        let (firsts, seconds): (Vec<&Row>, Vec<&Row>) =
            pairs.filter_map(|(x, y)| lexicon.get(x).zip(lexicon.get(y))).unzip();
        let id = |name| FAMILY.id_in(&test.id, name);
        for (index, space) in subject.spaces().iter().enumerate() {
            let vectors =
                |rows: &[&Row]| Matrix::from_values(subject.rows().dim(), &space.vectors::<f64>(rows.iter().copied()));
            let [x, y, a, b] = known.each_ref().map(|rows| vectors(rows));
            let targets = vectors(&known[..2].concat());
            let (rnsb, converged) = association::rnsb(&targets, [&a, &b]);
            findings.add(index, id("rnd"), association::rnd(&x, &y, &a));
            findings.add_solved(index, id("rnsb"), rnsb, converged);
            findings.add(index, id("mac"), association::mac(&targets, [&a, &b]));
            findings.add(index, id("ect"), association::ect(&x, &y, &a).unwrap_or(f64::NAN));
            if firsts.is_empty() {
                findings.notes.skip(id("ripa"), "no pair of targets has both its words in the vocabulary");
            } else {
                findings.add(index, id("ripa"), association::ripa(&vectors(&firsts), &vectors(&seconds), &a));
            }
        }
    }
    Ok(findings)
}
