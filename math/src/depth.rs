//! Sums over rows for the geometric median and for the search of an emptiest halfspace.

use serde::{Deserialize, Serialize};

use crate::Matrix;
use crate::matrix::{product_f32, view};
use crate::vector::{add_scaled, dot, simd};

/// Rows are centred a block at a time, so that both products read them from the cache.
const BLOCK_ROWS: usize = 192;

/// A point, and the scale of each column around it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Frame {
    pub origin: Vec<f32>,
    pub inverse_scale: Vec<f32>,
}

impl Frame {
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
        simd(
            #[inline(always)]
            || self.place(rows, &mut placed),
        );
        let mut projections = vec![0.0; rows.len() / dim * (directions.len() / dim)];
        product_f32(&mut projections, view(directions, dim), view(&placed, dim).transpose());
        projections
    }

    /// Weiszfeld's sums: the unit vectors toward the rows, and last their inverse distances.
    pub fn pull(&self, rows: &[f32]) -> Vec<f64> {
        let dim = self.origin.len();
        let (mut placed, mut toward, mut weight) = (vec![0.0; dim], vec![0.0f32; dim], 0.0);
        simd(
            #[inline(always)]
            || {
                for row in rows.chunks_exact(dim) {
                    self.place(row, &mut placed);
                    let distance = dot(&placed, &placed).sqrt();
                    if distance > 0.0 {
                        add_scaled(&mut toward, distance.recip(), &placed);
                        weight += f64::from(distance.recip());
                    }
                }
            },
        );
        toward.into_iter().map(f64::from).chain([weight]).collect()
    }
}

/// Halfspaces through the origin of a frame.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Halfspaces {
    pub frame: Frame,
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
        self.counts.iter_mut().zip(&next.counts).for_each(|(count, next)| *count += next);
        self.gradients.add(1.0, &next.gradients);
    }
}

impl Halfspaces {
    pub fn occupancy(&self, rows: &[f32]) -> Occupancy {
        let (dim, count) = (self.frame.origin.len(), self.widths.len());
        let mut total = Occupancy { counts: vec![0; count], gradients: Matrix::zeros(count, dim) };
        let (mut placed, mut slopes) = (vec![0.0; BLOCK_ROWS * dim], vec![0.0; BLOCK_ROWS * count]);
        let mut gradients = vec![0.0; count * dim];
        let normals: Vec<f32> = (0..count * dim).map(|at| self.normals[at % count * dim + at / count]).collect();
        let sharpness: Vec<f32> = self.widths.iter().map(|width| width.max(1e-20).recip()).collect();
        simd(
            #[inline(always)]
            || {
                for block in rows.chunks(BLOCK_ROWS * dim) {
                    let (placed, slopes) = (&mut placed[..block.len()], &mut slopes[..block.len() / dim * count]);
                    self.frame.place(block, placed);
                    product_f32(slopes, view(placed, dim), view(&normals, count));
                    for row in slopes.chunks_exact_mut(count) {
                        for ((value, inside), sharpness) in row.iter_mut().zip(&mut total.counts).zip(&sharpness) {
                            *inside += u64::from(*value >= 0.0);
                            *value = sigmoid_slope(*value * sharpness);
                        }
                    }
                    product_f32(&mut gradients, view(slopes, count).transpose(), view(placed, dim));
                    crate::vector::wide_add_scaled(total.gradients.values_mut(), 1.0, &gradients);
                }
            },
        );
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
