//! Sums over rows for the geometric median and for the search of an emptiest halfspace.

use serde::{Deserialize, Serialize};

use crate::Matrix;
use crate::matrix::{product, view};
use crate::vector::{add_scaled, dot, simd, wide_add_scaled};

/// Rows are centred a block at a time, so that both products read them from the cache.
const BLOCK_ROWS: usize = 192;

/// A point, and the scale of each column around it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Coordinates {
    pub origin: Vec<f32>,
    pub inverse_scale: Vec<f32>,
}

impl Coordinates {
    /// Writes the rows as seen from this frame.
    #[inline(always)]
    fn place(&self, rows: &[f32], placed: &mut [f32]) {
        let dim = self.origin.len();
        for (row, placed) in rows.chunks_exact(dim).zip(placed.chunks_exact_mut(dim)) {
            for (((placed, value), origin), scale) in
                placed.iter_mut().zip(row).zip(&self.origin).zip(&self.inverse_scale)
            {
                *placed = (value - origin) * scale;
            }
        }
    }

    /// Each row's coordinate along each direction: a run of `rows` values per direction.
    pub fn project(&self, rows: &[f32], directions: &[f32]) -> Vec<f32> {
        let dim = self.origin.len();
        let mut placed = vec![0.0; rows.len()];
        simd!(self.place(rows, &mut placed));
        let mut projections = vec![0.0; rows.len() / dim * (directions.len() / dim)];
        product(&mut projections, view(directions, dim), view(&placed, dim).transpose());
        projections
    }

    /// Weiszfeld's sums: the unit vectors toward the rows, and last their inverse distances.
    pub fn pull(&self, rows: &[f32]) -> Vec<f64> {
        let dim = self.origin.len();
        let mut placed = vec![0.0; dim];
        let mut toward = vec![0.0f32; dim];
        let mut weight = 0.0;
        simd!({
            for row in rows.chunks_exact(dim) {
                self.place(row, &mut placed);
                let distance = dot(&placed, &placed).sqrt();
                if distance > 0.0 {
                    add_scaled(&mut toward, distance.recip(), &placed);
                    weight += f64::from(distance.recip());
                }
            }
        });
        toward.into_iter().map(f64::from).chain([weight]).collect()
    }
}

/// Halfspaces through the origin of a frame.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Halfspaces {
    pub frame: Coordinates,
    /// Unit normals, end to end.
    pub normals: Vec<f32>,
    /// The width of each one's sigmoid.
    pub widths: Vec<f32>,
}

/// What some rows say about [`Halfspaces`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Occupancy {
    /// Rows in each closed halfspace.
    pub counts: Vec<u64>,
    /// The gradient of each smoothed count with respect to its normal, up to a factor.
    pub gradients: Matrix,
}

impl Occupancy {
    pub fn merge(&mut self, next: &Self) {
        for (count, next) in self.counts.iter_mut().zip(&next.counts) {
            *count += next;
        }
        self.gradients.add(1.0, &next.gradients);
    }
}

impl Halfspaces {
    pub fn occupancy(&self, rows: &[f32]) -> Occupancy {
        let dim = self.frame.origin.len();
        let count = self.widths.len();
        let mut total = Occupancy { counts: vec![0; count], gradients: Matrix::zeros(count, dim) };
        let mut placed = vec![0.0; BLOCK_ROWS * dim];
        let mut slopes = vec![0.0; BLOCK_ROWS * count];
        let mut gradients = vec![0.0; count * dim];
        let normal_columns: Vec<f32> = (0..count * dim).map(|at| self.normals[at % count * dim + at / count]).collect();
        let sharpness: Vec<f32> = self.widths.iter().map(|width| width.max(1e-20).recip()).collect();
        simd!({
            for block in rows.chunks(BLOCK_ROWS * dim) {
                let placed = &mut placed[..block.len()];
                let slopes = &mut slopes[..block.len() / dim * count];
                self.frame.place(block, placed);
                product(slopes, view(placed, dim), view(&normal_columns, count));
                for row in slopes.chunks_exact_mut(count) {
                    for ((value, inside), sharpness) in row.iter_mut().zip(&mut total.counts).zip(&sharpness) {
                        *inside += u64::from(*value >= 0.0);
                        *value = sigmoid_slope(*value * sharpness);
                    }
                }
                product(&mut gradients, view(slopes, count).transpose(), view(placed, dim));
                wide_add_scaled(total.gradients.values_mut(), 1.0, &gradients);
            }
        });
        total
    }
}

/// σ′(z) to about a percent, which is plenty to steer a search, in a form that vectorises.
#[inline(always)]
fn sigmoid_slope(z: f32) -> f32 {
    // The cap keeps the result far from the slow subnormal range.
    let mut decay = 1.0 - z.abs().min(40.0) / 1024.0;
    for _ in 0..10 {
        decay *= decay;
    }
    decay / ((1.0 + decay) * (1.0 + decay))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;
    use crate::testing::{assert_close, normal_rows, numeric_gradient};
    use crate::vector::cast;

    const DIM: usize = 3;
    /// Two whole blocks and part of a third.
    const ROWS: usize = 2 * BLOCK_ROWS + 17;

    fn halfspaces() -> Halfspaces {
        Halfspaces {
            frame: Coordinates { origin: vec![1.0, -2.0, 0.0], inverse_scale: vec![0.5, 2.0, 1.0] },
            normals: vec![1.0, 0.0, 0.0, 0.0, -0.6, 0.8],
            widths: vec![0.5, 2.0],
        }
    }

    /// A row as seen from the frame of [`halfspaces`], by hand.
    fn placed(row: &[f32]) -> [f64; DIM] {
        [(row[0] - 1.0) / 2.0, (row[1] + 2.0) * 2.0, row[2]].map(f64::from)
    }

    fn sigmoid(z: f64) -> f64 {
        1.0 / (1.0 + (-z).exp())
    }

    #[test]
    fn a_projection_is_a_run_of_coordinates_for_each_direction() {
        let Halfspaces { frame, normals, .. } = halfspaces();
        let projections = frame.project(&[3.0, -2.0, 5.0, -3.0, 0.5, 0.0], &normals);
        assert_close(&cast(&projections), &[1.0, -2.0, 4.0, -3.0], 1e-6);
    }

    #[test]
    fn counts_are_exact_and_include_the_boundary() {
        let mut rng = Rng::new(1, "grid");
        // Whole numbers put many rows exactly on the first boundary.
        let rows: Vec<f32> = (0..ROWS * DIM).map(|_| rng.below(5) as f32 - 2.0).collect();
        let count = |is_inside: fn(&[f32]) -> bool| rows.chunks(DIM).filter(|row| is_inside(row)).count() as u64;
        assert!(count(|row| row[0] == 1.0) > 0);
        let expected = [count(|row| row[0] >= 1.0), count(|row| 2.0 * row[2] >= 3.0 * (row[1] + 2.0))];
        assert_eq!(halfspaces().occupancy(&rows).counts, expected);
    }

    #[test]
    fn a_gradient_is_that_of_the_smoothed_count_times_the_width() {
        let rows = normal_rows(&mut Rng::new(2, "rows"), ROWS, DIM);
        let halfspaces = halfspaces();
        let gradients = halfspaces.occupancy(&rows).gradients;
        for (index, normal) in halfspaces.normals.chunks(DIM).enumerate() {
            let width = f64::from(halfspaces.widths[index]);
            let expected = numeric_gradient(&cast(normal), |normal| {
                width * rows.chunks(DIM).map(|row| sigmoid(dot(&placed(row), normal) / width)).sum::<f64>()
            });
            assert_close(gradients.row(index), &expected, 0.005 * crate::vector::norm(&expected));
        }
    }

    #[test]
    fn batches_merge_to_the_whole_even_with_an_empty_side() {
        let rows = normal_rows(&mut Rng::new(3, "rows"), ROWS, DIM);
        let halfspaces = halfspaces();
        let whole = halfspaces.occupancy(&rows);
        for cut in [0, 100, ROWS] {
            let (first, second) = rows.split_at(cut * DIM);
            let mut merged = halfspaces.occupancy(first);
            merged.merge(&halfspaces.occupancy(second));
            assert_eq!(merged.counts, whole.counts);
            assert_close(merged.gradients.values(), whole.gradients.values(), 1e-3);
        }
    }

    #[test]
    fn weiszfeld_steps_from_a_corner_reach_the_crossing_of_the_diagonals() {
        // That crossing is the geometric median of a convex quadrilateral. Starting on a row tests a distance of zero.
        let corners = [-1.0, 0.0, 0.0, 2.0, 9.0, 0.0, 0.0, -3.0];
        let mut frame = Coordinates { origin: vec![9.0, 0.0], inverse_scale: vec![1.0; 2] };
        for _ in 0..200 {
            let sums = frame.pull(&corners);
            let (toward, weight) = sums.split_at(2);
            add_scaled(&mut frame.origin, weight[0].recip() as f32, &cast(toward));
        }
        assert_close(&cast(&frame.origin), &[0.0, 0.0], 1e-4);
    }

    #[test]
    fn the_sigmoids_slope_is_within_a_percent_and_never_subnormal() {
        for z in (-40..=40).map(|tenths| f64::from(tenths) / 10.0) {
            let exact = sigmoid(z) * sigmoid(-z);
            assert_close(&[sigmoid_slope(z as f32).into()], &[exact], 0.01 * exact);
        }
        for z in [90.0, -1e30, f32::INFINITY] {
            assert!(sigmoid_slope(z).is_normal() && sigmoid_slope(z) < 1e-15, "{z}");
        }
    }
}
