//! A search for the emptiest halfspace through one point.

use unskew_math::depth::{Halfspaces, Occupancy};
use unskew_math::stats::quantile;
use unskew_math::vector::{add_scaled, cast, dot, norm, set_length};
use unskew_math::{Matrix, Rng};

use super::class::Class;
use crate::labels::Cell;

pub(super) const DIRECTIONS: usize = 16;

pub(super) struct Search<'a> {
    class: &'a Class,
    normals: Matrix,
    pub point: Vec<f64>,
    /// The smallest share so far, and the normal of its halfspace.
    pub depth: f64,
    pub worst: Vec<f64>,
}

impl<'a> Search<'a> {
    /// Starts from both signs of each of `hints`, then at random.
    pub fn new(class: &'a Class, point: &[f64], hints: &[Vec<f64>], last_worst: Option<&[f64]>, rng: &mut Rng) -> Self {
        let signed = hints.iter().flat_map(|hint| [hint.clone(), hint.iter().map(|value| -value).collect()]);
        let given = signed.chain(last_worst.map(<[f64]>::to_vec)).filter(|normal| norm(normal) > 0.0);
        let drawn = std::iter::repeat_with(|| rng.normals(point.len()));
        let mut normals = Matrix::from_rows(point.len(), given.chain(drawn).take(DIRECTIONS));
        for index in 0..DIRECTIONS {
            set_length(normals.row_mut(index), 1.0);
        }
        Self { class, point: point.to_vec(), worst: normals.row(0).to_vec(), normals, depth: f64::INFINITY }
    }

    pub fn halfspaces(&self, step: i32) -> (Cell, Halfspaces) {
        let frame = self.class.frame(&self.point);
        let normals = cast(self.normals.values());
        let mut projections = frame.project(&self.class.sample, &normals);
        let sample_rows = projections.len() / DIRECTIONS;
        let width = |along: &mut [f32]| {
            let (_, median, _) = along.select_nth_unstable_by_key(sample_rows / 2, |value| value.abs().to_bits());
            0.5 * 0.93f32.powi(step) * median.abs()
        };
        let widths = projections.chunks_mut(sample_rows).map(width).collect();
        (self.class.cell, Halfspaces { widths, frame, normals })
    }

    /// Notes the true shares, and turns each normal down the tangent gradient of its smoothed share.
    pub fn descend(&mut self, step: i32, mut occupancy: Occupancy) {
        for (index, &count) in occupancy.counts.iter().enumerate() {
            let share = count as f64 / self.class.count as f64;
            let normal = self.normals.row_mut(index);
            let gradient = occupancy.gradients.row_mut(index);
            if share < self.depth {
                self.depth = share;
                self.worst = normal.to_vec();
            }
            add_scaled(gradient, -dot(gradient, normal), normal);
            set_length(gradient, 0.3 * 0.9f64.powi(step));
            add_scaled(normal, -1.0, gradient);
            set_length(normal, 1.0);
        }
    }

    /// Frees what only a running search needs.
    pub fn finished(self) -> Self {
        Self { normals: Matrix::default(), ..self }
    }

    /// The point moved along the worst direction, part of the way to the rows' median on it.
    pub fn moved(&self, fraction: f64) -> Vec<f64> {
        let mut along: Vec<f64> = cast(&self.class.frame(&self.point).project(&self.class.sample, &cast(&self.worst)));
        let mut point = self.point.clone();
        self.class.shift(&mut point, fraction * quantile(&mut along, 0.5), &self.worst);
        point
    }
}
