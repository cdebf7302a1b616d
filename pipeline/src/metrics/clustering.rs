//! Whether the classes still form clusters (Gonen and Goldberg 2019).

use serde::{Deserialize, Serialize};
use unskew::v1::Report;
use unskew_math::{Matrix, Rng, kmeans, stats};
use unskew_store::{Result, Store};

use super::Subject;
use crate::exec::Task;
use crate::findings::Findings;
use crate::passes::{Row, fetch, sample};
use crate::space::Space;

const ROWS_AT_EACH_END: usize = 1000;
const MOST_TEST_ROWS: usize = 4000;

#[derive(Serialize, Deserialize)]
pub struct KMeans {
    rows: Vec<Row>,
    classes: Vec<u32>,
    k: usize,
    dim: usize,
    seed: u64,
}

impl Task for KMeans {
    const NAME: &'static str = "k-means";
    type Input = Space;
    type Output = f64;

    fn run(&self, space: &Space, _: &Store) -> Result<f64> {
        let rows = Matrix::from_values(self.dim, &space.vectors::<f64>(&self.rows));
        Ok(stats::v_measure(&self.classes, &kmeans::cluster(&rows, self.k, &mut Rng::new(self.seed, "k-means"))))
    }
}

pub fn measure(subject: &Subject, report: &mut Report) -> Result<()> {
    let runner = subject.runner;
    let (k, (classes, rows)): (usize, (Vec<u32>, Vec<Row>)) = if let Some(axis) = subject.axis {
        let ends = &axis.ranking.ends;
        let size = ROWS_AT_EACH_END.min(ends[0].len() / 2);
        let chosen = || (0..).zip(ends).flat_map(|(class, end)| end[..size].iter().map(move |hit| (class, hit.row)));
        let rows = fetch(runner, subject.dataset(), chosen().map(|(_, row)| row), true)?;
        (2, chosen().map(|(class, row)| (class, rows[&row].clone())).unzip())
    } else {
        let Some(labelled) = subject.testable("clustering", report) else { return Ok(()) };
        let rows = sample(runner, &labelled.test.rows, MOST_TEST_ROWS)?;
        (labelled.classes.len(), rows.into_iter().map(|(label, row)| (label.class, row)).unzip())
    };
    let size = rows.len();
    let task = KMeans { rows, classes, k, dim: subject.dataset().dim(), seed: runner.seed };
    for (index, v_measure) in runner.collect(&task, subject.spaces)?.into_iter().enumerate() {
        report.measure(index, "clustering/v_measure", v_measure);
        report.measure(index, "clustering/rows", size as f64);
    }
    Ok(())
}
