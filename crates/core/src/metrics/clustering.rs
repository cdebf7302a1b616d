//! Whether the classes still form clusters (Gonen and Goldberg 2019).

use serde::{Deserialize, Serialize};
use unskew_math::{Matrix, Rng, kmeans, stats};

use super::{Family, Metric, Subject};
use crate::exec::{Context, Task, register};
use crate::passes::{fetch, sample};
use crate::{Findings, Result, Row, Space};

const FAMILY: Family = Family { name: "clustering", reads_labels: true };
pub(super) const METRIC: Metric = Metric { families: &[FAMILY], measure };

const ROWS_AT_EACH_END: usize = 1000;
const MOST_TEST_ROWS: usize = 4000;

#[derive(Serialize, Deserialize)]
struct KMeans {
    rows: Vec<Row>,
    classes: Vec<u32>,
    k: usize,
    dim: usize,
    seed: u64,
}

register!(KMeans);

impl Task for KMeans {
    const NAME: &'static str = "k-means";
    const IS_LARGE: bool = true;
    type Input = Space;
    /// The V-measure, and whether k-means converged.
    type Output = (f64, bool);

    fn run(&self, space: &Space, context: &dyn Context) -> Result<Self::Output> {
        let rows = Matrix::from_values(self.dim, &space.vectors::<f64>(&self.rows));
        let found = kmeans::fit(&rows, self.k, &mut Rng::new(self.seed, "k-means"), || context.proceed())?;
        Ok(found.map_or((f64::NAN, true), |found| (stats::v_measure(&self.classes, &found.clusters), found.converged)))
    }
}

fn measure(subject: &Subject) -> Result<Findings> {
    let dim = subject.rows().dim();
    let mut task = KMeans { rows: Vec::new(), classes: Vec::new(), k: 2, dim, seed: subject.seed };
    if let Some(axis) = subject.axis {
        let ends = &axis.ranking.ends;
        let size = ROWS_AT_EACH_END.min(ends[0].len() / 2);
        let chosen = || (0..).zip(ends).flat_map(|(class, end)| end[..size].iter().map(move |hit| (class, hit.row)));
        let rows = fetch(subject.rows(), chosen().map(|(_, row)| row), true)?;
        (task.classes, task.rows) = chosen().map(|(class, row)| (class, rows[&row].clone())).unzip();
    } else {
        let labelled = match subject.testable() {
            Ok(labelled) => labelled,
            Err(reason) => return Ok(subject.skipping(FAMILY, reason)),
        };
        let rows = sample(&labelled.test, subject.seed, MOST_TEST_ROWS)?;
        (task.classes, task.rows) = rows.into_iter().map(|sampled| (sampled.label.class, sampled.row)).unzip();
        task.k = labelled.census.classes.len();
    }
    let mut findings = subject.findings();
    for (index, (v_measure, converged)) in subject.driver().collect(&task, &subject.spaces())?.into_iter().enumerate() {
        findings.add_solved(index, FAMILY.id("v_measure"), v_measure, converged);
        findings.add(index, FAMILY.id("rows"), task.rows.len() as f64);
    }
    Ok(findings)
}
