//! Moves classes onto one covariance, by optimal transport between Gaussians (Singh et al. 2024; Álvarez-Esteban, del
//! Barrio, Cuesta-Albertos and Matrán 2016).

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::logistic::softmax;
use crate::matrix::{product, view};
use crate::vector::{Real, add_scaled, cast, simd, wide_dot};
use crate::{Error, Matrix, eigen};

/// Every product has this many rows, so that no row's rounding depends on how many others came with it.
pub const BLOCK_ROWS: usize = 128;
const MOST_BARYCENTRE_STEPS: usize = 8;
/// A barycentre that moves by less than this share in a step is as good as a sample can tell.
const BARYCENTRE_TOLERANCE: f64 = 1e-3;

/// One way that a row can go.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// The router's score of a row x is x · `weights` + `bias`.
    pub weights: Vec<f64>,
    pub bias: f64,
    pub origin: Vec<f64>,
    /// A d×d matrix, row by row: a row z moves by (z − `origin`) · `moves`. Clones share it.
    pub moves: Arc<[f32]>,
}

/// Moves a row along every route, in the shares that the softmax of their scores gives.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Transport {
    pub routes: Vec<Route>,
}

impl Transport {
    pub fn dim(&self) -> usize {
        self.routes.first().map_or(0, |route| route.origin.len())
    }

    pub fn is_finite(&self) -> bool {
        self.routes.iter().all(|route| {
            let mut wide = route.weights.iter().chain(&route.origin).chain([&route.bias]);
            wide.all(|value| value.is_finite()) && route.moves.iter().all(|value| value.is_finite())
        })
    }

    fn untouched_columns(&self) -> Vec<usize> {
        let dim = self.dim();
        let rows = || self.routes.iter().flat_map(|route| route.moves.chunks_exact(dim));
        (0..dim).filter(|&column| rows().all(|row| row[column] == 0.0)).collect()
    }

    /// Moves `rows` in place, routed by what they were in `original`. Rows of zeros, and columns that no route writes
    /// to, keep their very bits.
    pub fn apply<T: Real>(&self, original: &[T], rows: &mut [T]) {
        let dim = self.dim();
        let untouched = self.untouched_columns();
        let mut centred = vec![T::default(); BLOCK_ROWS * dim];
        let mut moved = centred.clone();
        let mut total = centred.clone();
        for (original, rows) in original.chunks(BLOCK_ROWS * dim).zip(rows.chunks_mut(BLOCK_ROWS * dim)) {
            let shares = self.shares(original);
            total[..rows.len()].copy_from_slice(rows);
            for (index, route) in self.routes.iter().enumerate() {
                let origin: Vec<T> = cast(&route.origin);
                for (centred, row) in centred.chunks_exact_mut(dim).zip(rows.chunks_exact(dim)) {
                    centred.copy_from_slice(row);
                    add_scaled(centred, T::nearest(-1.0), &origin);
                }
                product(&mut moved, view(&centred, dim), view(&T::from_singles(&route.moves), dim));
                for ((total, moved), shares) in
                    total.chunks_exact_mut(dim).zip(moved.chunks_exact(dim)).zip(shares.rows())
                {
                    add_scaled(total, T::nearest(shares[index]), moved);
                }
            }
            for ((row, total), original) in
                rows.chunks_exact_mut(dim).zip(total.chunks_exact_mut(dim)).zip(original.chunks_exact(dim))
            {
                for &column in &untouched {
                    total[column] = row[column];
                }
                if original.iter().any(|&value| value.into() != 0.0) {
                    row.copy_from_slice(total);
                }
            }
        }
    }

    /// For each row, the share of each route.
    fn shares<T: Real>(&self, rows: &[T]) -> Matrix {
        /// A smaller share changes no bit, and its products would be slow subnormal numbers.
        const LEAST_SHARE: f64 = 1e-20;
        let dim = self.dim();
        let mut shares = Matrix::zeros(rows.len() / dim, self.routes.len());
        simd!({
            for (index, row) in rows.chunks_exact(dim).enumerate() {
                for (score, route) in shares.row_mut(index).iter_mut().zip(&self.routes) {
                    *score = wide_dot(row, &route.weights) + route.bias;
                }
                softmax(shares.row_mut(index));
            }
        });
        for share in shares.values_mut().iter_mut().filter(|share| **share < LEAST_SHARE) {
            *share = 0.0;
        }
        shares
    }
}

/// A positive definite matrix to the power of −½.
fn inverse_root(symmetric: &Matrix) -> Result<Matrix, Error> {
    let (values, vectors) = eigen(symmetric)?;
    let floor = f64::EPSILON * values[0];
    let halves = vectors.scaled_rows(|index| values[index].max(floor).powf(-0.25));
    Ok(halves.cross(&halves))
}

/// For each positive definite covariance Σ, the symmetric A that moves rows least while it takes Σ to the Wasserstein
/// barycentre of them all: AΣA is the same for each. `shares` add up to 1.
///
/// Each map goes through `store` as soon as it is found, so that only one is ever held in full precision.
pub fn barycentre_maps<T>(
    covariances: &[Matrix],
    shares: &[f64],
    store: impl Fn(Matrix) -> T,
) -> Result<Vec<T>, Error> {
    let dim = covariances[0].width();
    let mut mean = Matrix::zeros(dim, dim);
    for (covariance, &share) in covariances.iter().zip(shares) {
        mean.add(share, covariance);
    }
    // The barycentre is FᵀF. Any such factor gives the same maps, so no root of the barycentre is ever taken.
    let mut factor = crate::Cholesky::new(&mean)?.upper();
    let mut maps = Vec::new();
    for _ in 0..MOST_BARYCENTRE_STEPS {
        maps.clear();
        // The factor times the mean of the maps' inverses, which at the barycentre is the identity.
        let mut next = Matrix::zeros(dim, dim);
        for (covariance, &share) in covariances.iter().zip(shares) {
            let root = inverse_root(&factor.times(covariance).dots(&factor))?.times(&factor);
            next.add(share, &root.times(covariance));
            maps.push(store(factor.cross(&root)));
        }
        factor.add(-1.0, &next);
        if factor.largest_magnitude() < BARYCENTRE_TOLERANCE * next.largest_magnitude() {
            break;
        }
        factor = next;
    }
    Ok(maps)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    #[test]
    fn the_maps_give_one_covariance_and_their_inverses_average_to_the_identity() {
        let mut rng = Rng::new(1, "covariances");
        let mut covariance = || {
            let rows = Matrix::from_values(6, &rng.normals(6 * 20));
            rows.cross(&rows)
        };
        let covariances = [covariance(), covariance(), covariance()];
        let shares = [0.5, 0.3, 0.2];
        let maps = barycentre_maps(&covariances, &shares, |map| map).unwrap();
        let mut average = Matrix::zeros(6, 6);
        for ((map, covariance), share) in maps.iter().zip(&covariances).zip(shares) {
            let mut gap = map.times(covariance).times(map);
            gap.add(-1.0, &maps[0].times(&covariances[0]).times(&maps[0]));
            assert!(gap.largest_magnitude() < 1e-9);
            let inverse = inverse_root(map).unwrap();
            average.add(share, &inverse.times(&inverse));
        }
        average.add_to_diagonal(-1.0);
        assert!(average.largest_magnitude() < BARYCENTRE_TOLERANCE);
    }

    #[test]
    fn a_row_moves_the_same_alone_and_in_any_company() {
        for dim in [3, 50, 387] {
            let mut rng = Rng::new(2, "routes");
            let mut route = || Route {
                weights: rng.normals(dim),
                bias: 0.1,
                origin: rng.normals(dim),
                moves: cast(&rng.normals(dim * dim)).into(),
            };
            let transport = Transport { routes: vec![route(), route()] };
            let rows: Vec<f32> = cast(&rng.normals(300 * dim));
            let moved = |rows: &[f32]| {
                let mut moved = rows.to_vec();
                transport.apply(rows, &mut moved);
                moved
            };
            for company in [1, 7, 129] {
                assert!(rows.chunks(company * dim).flat_map(moved).eq(moved(&rows)), "{dim} {company}");
            }
        }
    }
}
