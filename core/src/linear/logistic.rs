//! A multinomial logistic classifier of the task.

use serde::{Deserialize, Serialize};
use unskew_math::vector::dot;
use unskew_math::{Matrix, lbfgs, logistic};

use super::Solution;
use crate::exec::{Cancel, Dataset, Pass, wide_span};
use crate::{Result, Shard, Space};

#[derive(Serialize, Deserialize)]
pub(super) struct CrossEntropy {
    space: Space,
    weights: Matrix,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Loss {
    value: f64,
    gradient: Matrix,
}

impl Pass for CrossEntropy {
    const NAME: &'static str = "logistic step";
    type Partial = Loss;

    fn map(&self, shard: &Shard, _: Cancel) -> Result<Loss> {
        let (value, gradient) = logistic::cross_entropy(&self.weights, &self.space.values(shard), shard.labels.tasks);
        Ok(Loss { value, gradient })
    }

    fn merge(&self, total: &mut Loss, next: Loss) {
        total.value += next.value;
        total.gradient.add(1.0, &next.gradient);
    }

    fn span(&self, shards: usize) -> usize {
        wide_span(shards)
    }
}

/// Minimises ½‖W‖² plus the cross-entropy, with free intercepts.
pub(crate) fn fit_tasks(rows: &Dataset, space: &Space, tasks: usize) -> Result<Solution> {
    let width = rows.dim() + 1;
    let objective = |weights: &[f64]| -> Result<(f64, Vec<f64>)> {
        let mut penalised = Matrix::from_values(width, weights);
        let mut loss = rows.run(CrossEntropy { space: space.clone(), weights: penalised.clone() })?;
        for task in 0..tasks {
            penalised.row_mut(task)[width - 1] = 0.0;
        }
        loss.gradient.add(1.0, &penalised);
        Ok((loss.value + dot(penalised.values(), penalised.values()) / 2.0, loss.gradient.values().to_vec()))
    };
    Ok(Solution::of_search(lbfgs::search(tasks * width, 1e-5, objective)?, width))
}
