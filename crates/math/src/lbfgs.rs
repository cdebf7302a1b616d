//! L-BFGS with a backtracking line search (Nocedal and Wright 2006, algorithm 7.5), for convex objectives.

use std::collections::VecDeque;

use crate::vector::{add_scaled, difference, dot};

const HISTORY: usize = 20;
const MOST_EVALUATIONS: usize = 1000;
const SUFFICIENT_DECREASE: f64 = 1e-4;

struct Step {
    moved: Vec<f64>,
    gradient_change: Vec<f64>,
    curvature: f64,
}

/// Where a search ended.
#[derive(Debug)]
pub struct Minimum {
    pub point: Vec<f64>,
    /// False if it ran out of evaluations.
    pub converged: bool,
}

/// Minimises from the origin, until the gradient is `tolerance` times as long as it was there.
/// `objective` returns the value and the gradient.
pub fn search<E>(
    size: usize,
    tolerance: f64,
    objective: impl FnMut(&[f64]) -> Result<(f64, Vec<f64>), E>,
) -> Result<Minimum, E> {
    preconditioned_search(size, tolerance, f64::EPSILON, &<[f64]>::to_vec, objective)
}

/// Multiplies by a guess at the inverse of the Hessian.
pub type Preconditioner<'a> = &'a dyn Fn(&[f64]) -> Vec<f64>;

/// As [`search`], in the coordinates that make the preconditioner the identity. A gain under `noise` times the value is none.
pub fn preconditioned_search<E>(
    size: usize,
    tolerance: f64,
    noise: f64,
    preconditioner: Preconditioner,
    mut objective: impl FnMut(&[f64]) -> Result<(f64, Vec<f64>), E>,
) -> Result<Minimum, E> {
    let mut point = vec![0.0; size];
    let (mut value, mut gradient) = objective(&point)?;
    let mut steepness = preconditioned_length(&gradient, preconditioner);
    let goal = tolerance * steepness;
    let mut history = VecDeque::new();
    let mut direction = descent(&gradient, &history, preconditioner);
    let mut length = 1.0;
    for _ in 0..MOST_EVALUATIONS {
        let expected = length * dot(&gradient, &direction);
        let is_gain_lost_in_rounding = -expected <= noise * value.abs();
        if steepness <= goal || is_gain_lost_in_rounding {
            return Ok(Minimum { point, converged: true });
        }
        let mut trial = point.clone();
        add_scaled(&mut trial, length, &direction);
        let (trial_value, trial_gradient) = objective(&trial)?;
        if trial_value.is_nan() || trial_value > value + SUFFICIENT_DECREASE * expected {
            length *= 0.25;
            continue;
        }
        let moved = difference(&trial, &point);
        let gradient_change = difference(&trial_gradient, &gradient);
        let curvature = dot(&moved, &gradient_change);
        if curvature > 0.0 {
            history.push_front(Step { moved, gradient_change, curvature });
            history.truncate(HISTORY);
        }
        point = trial;
        value = trial_value;
        gradient = trial_gradient;
        steepness = preconditioned_length(&gradient, preconditioner);
        length = 1.0;
        direction = descent(&gradient, &history, preconditioner);
    }
    Ok(Minimum { point, converged: false })
}

fn preconditioned_length(vector: &[f64], preconditioner: Preconditioner) -> f64 {
    dot(vector, &preconditioner(vector)).sqrt()
}

fn descent(gradient: &[f64], newest_first: &VecDeque<Step>, preconditioner: Preconditioner) -> Vec<f64> {
    let mut direction: Vec<f64> = gradient.iter().map(|value| -value).collect();
    let mut shares = Vec::new();
    for step in newest_first {
        let share = dot(&step.moved, &direction) / step.curvature;
        add_scaled(&mut direction, -share, &step.gradient_change);
        shares.push(share);
    }
    let scale = match newest_first.front() {
        Some(step) => step.curvature / dot(&step.gradient_change, &preconditioner(&step.gradient_change)),
        None => preconditioned_length(gradient, preconditioner).max(1.0).recip(),
    };
    direction = preconditioner(&direction);
    for value in &mut direction {
        *value *= scale;
    }
    for (step, share) in newest_first.iter().zip(shares).rev() {
        let correction = share - dot(&step.gradient_change, &direction) / step.curvature;
        add_scaled(&mut direction, correction, &step.moved);
    }
    direction
}
