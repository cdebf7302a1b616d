//! Classifiers of many answers, fitted together: of the task, the router of a transport, and a probe of many classes.

use serde::{Deserialize, Serialize};
use unskew_math::{Cholesky, Matrix, dual, lbfgs, logistic, logistic::Cost, vector::dot};

use super::{Solution, Svm, Target};
use crate::exec::{Context, Dataset, OverShards, Pass, register};
use crate::labels::{Cell, Labelled};
use crate::passes::{ColumnStats, MOST_SAMPLE_VALUES, Moments, Scales, sample};
use crate::{Result, Shard, Space};

/// The router's C, on standardised rows. A surer router marks each row with its guess.
const ROUTER_C: f64 = 0.03;
/// Beyond this, a Gram matrix costs more than the steps that it saves.
const WIDEST_PRECONDITIONER: usize = 2048;
/// About so many rows for each dimension are enough to precondition the search.
const PRECONDITIONER_ROWS: u64 = 20;

/// With more answers, products in f32 that they all share are the quicker way.
const FEW_ANSWERS: usize = 4;
/// Solving over the rows factors their Gram matrix a few times for each class.
const MOST_DUAL_CLASSES: usize = 16;

#[derive(Serialize, Deserialize)]
pub(super) struct ClassifierLoss {
    space: Space,
    target: Target,
    weights: Matrix,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Loss {
    value: f64,
    gradient: Matrix,
}

register!(OverShards<ClassifierLoss>);

impl Pass for ClassifierLoss {
    const NAME: &'static str = "logistic step";
    const HAS_LARGE_PARTIAL: bool = true;
    type Partial = Loss;

    fn map(&self, shard: &Shard, _: &dyn Context) -> Result<Loss> {
        let answers = self.target.of(shard);
        let rows = self.space.values(shard);
        let (value, gradient) = match self.target {
            Target::Classes => Cost::SquaredHinge.of(&self.weights, &rows, &answers),
            _ if self.weights.height() > FEW_ANSWERS => Cost::CrossEntropy.of(&self.weights, &rows, &answers),
            _ => logistic::cross_entropy(&self.weights, &rows, &answers),
        };
        Ok(Loss { value, gradient })
    }

    fn merge(&self, total: &mut Loss, next: Loss) {
        total.value += next.value;
        total.gradient.add(1.0, &next.gradient);
    }
}

/// Minimises the loss plus ½ Σ penalty · w².
struct Problem<'a> {
    rows: &'a Dataset<'a>,
    space: &'a Space,
    target: Target,
    answer_count: usize,
    /// For each column, and then for the intercept unless that is free.
    penalties: Vec<f64>,
    /// Columns whose weights stay zero.
    unread: &'a Scales,
    tolerance: f64,
}

impl Problem<'_> {
    /// A stand-in for the Hessian of each answer's weights. With it the search takes tens of passes, not hundreds.
    fn preconditioner(&self) -> Result<Option<Cholesky>> {
        let dim = self.rows.dim();
        if dim > WIDEST_PRECONDITIONER {
            return Ok(None);
        }
        let some = self.rows.thinned(PRECONDITIONER_ROWS * dim as u64);
        let mut grams = Moments { space: self.space.clone(), center: Vec::new(), by_group: false }.of(&some)?;
        // A row adds p(1 − p), which is about this once the classifier has learnt something.
        let curvature = if matches!(self.target, Target::Classes) { 4.0 } else { 0.25 } / self.answer_count as f64;
        let gram =
            grams.remove(&0).unwrap_or_default().scaled(curvature * self.rows.rows() as f64 / some.rows() as f64);
        let mut hessian = self.unread.cleared(self.unread.cleared(gram).transposed());
        for (column, penalty) in self.penalties.iter().enumerate() {
            hessian.row_mut(column)[column] += penalty;
        }
        // It only speeds the search, which can go without.
        Ok(self.rows.compute(move || Cholesky::new(&hessian))?.ok())
    }

    fn solve(self) -> Result<Solution> {
        let width = self.rows.dim() + 1;
        let objective = |weights: &[f64]| -> Result<(f64, Vec<f64>)> {
            let (space, target) = (self.space.clone(), self.target.clone());
            let mut loss =
                self.rows.run(ClassifierLoss { space, target, weights: Matrix::from_values(width, weights) })?;
            let penalties = self.penalties.iter().chain([&0.0]).take(width).cycle();
            let penalty_gradient: Vec<f64> =
                weights.iter().zip(penalties).map(|(weight, penalty)| weight * penalty).collect();
            loss.gradient.add(1.0, &Matrix::from_values(width, &penalty_gradient));
            Ok((
                loss.value + dot(weights, &penalty_gradient) / 2.0,
                self.unread.cleared(loss.gradient).values().to_vec(),
            ))
        };
        let preconditioner = self.preconditioner()?;
        let precondition = |gradient: &[f64]| match &preconditioner {
            Some(hessian) => hessian.solve(gradient),
            None => gradient.to_vec(),
        };
        let noise = if self.answer_count > FEW_ANSWERS { f64::from(f32::EPSILON) } else { f64::EPSILON };
        let minimum =
            lbfgs::preconditioned_search(self.answer_count * width, self.tolerance, noise, &precondition, objective)?;
        Ok(Solution::of_search(minimum, width))
    }
}

/// A classifier of the task, with C = 1 on the rows as they are.
pub(crate) fn fit_tasks(rows: &Dataset, space: &Space, tasks: usize) -> Result<Solution> {
    let penalties = vec![1.0; rows.dim()];
    let unread = &Scales::default();
    Problem { rows, space, target: Target::Tasks, answer_count: tasks, penalties, unread, tolerance: 1e-4 }.solve()
}

/// With fewer rows than columns, it is quicker to solve for a coefficient of each row.
fn fit_dual_probe(rows: &Dataset, space: &Space, classes: u32) -> Result<Solution> {
    let all = sample(rows, 0, usize::MAX)?;
    let values: Vec<f32> = space.vectors(all.iter().map(|sampled| &sampled.row));
    let (dim, own) = (rows.dim(), all.iter().map(|sampled| sampled.label.class).collect::<Vec<_>>());
    // Two classes need one classifier.
    let wanted = u32::from(classes == 2)..classes;
    let (weights, converged) = rows.compute(move || dual::svm(&Matrix::from_values(dim, &values), &own, wanted))??;
    Ok(Solution { weights, converged })
}

/// An SVM for each class against the rest, with C = 1.
pub(crate) fn fit_probe(rows: &Dataset, space: &Space, classes: usize) -> Result<Solution> {
    let most_rows = rows.dim().min(MOST_SAMPLE_VALUES / rows.dim());
    if rows.rows() <= most_rows as u64 && classes <= MOST_DUAL_CLASSES {
        return fit_dual_probe(rows, space, classes as u32);
    } else if classes <= FEW_ANSWERS {
        return Svm::probe(rows, space.clone(), classes)?.fit(&Matrix::zeros(0, rows.dim()), true);
    }
    let penalties = vec![1.0; rows.dim() + 1];
    let unread = &Scales::default();
    Problem { rows, space, target: Target::Classes, answer_count: classes, penalties, unread, tolerance: 1e-3 }.solve()
}

/// A classifier of some cells, as if on standardised rows. Its weights are for the rows as they are.
pub(crate) fn fit_router(labelled: &Labelled, cells: Vec<Cell>, scales: &Scales) -> Result<Solution> {
    let space = &Space::default();
    let variances = labelled.train.run(ColumnStats(space.clone()))?.variances();
    let mut penalties: Vec<f64> = variances.iter().map(|variance| variance / ROUTER_C).collect();
    for &column in &scales.dead {
        penalties[column] = 1.0;
    }
    let answer_count = cells.len();
    let target = Target::Cells(cells);
    Problem { rows: &labelled.train, space, target, answer_count, penalties, unread: scales, tolerance: 1e-4 }.solve()
}
