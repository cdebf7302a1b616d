//! Wide rows in fewer columns, with the dot products that a model fitted on some of them can use.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, Mat, MatMut, Par, Side};

use crate::Error;
use crate::matrix::{product, view};

/// Added to the Gram matrix's diagonal as a share of its trace, so that it can be factored in f32.
const JITTER: f32 = 1e-5;

/// The coordinates of each set of rows in an orthonormal basis of the first set's span, which has a column for each of
/// its rows. They are scaled by √(rows / `dim`), so that standardised columns keep a mean variance of 1.
pub fn coordinates([first, others]: [&[f32]; 2], dim: usize) -> Result<[Vec<f32>; 2], Error> {
    let (first, others) = (view(first, dim), view(others, dim));
    let (count, scale) = (first.nrows(), first.nrows() as f32 / dim as f32);
    let mut gram = Mat::<f32>::zeros(count, count);
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    matmul(gram.as_mut(), lower, Accum::Replace, first, full, first.transpose(), full, scale, Par::Seq);
    let jitter = (JITTER * gram.diagonal().column_vector().sum()).max(1e-20);
    gram.diagonal_mut().column_vector_mut().iter_mut().for_each(|value| *value += jitter);
    // The rows of the Gram matrix's Cholesky factor are the first set's coordinates.
    let factor = gram.llt(Side::Lower).map_err(|_| Error::Factorisation)?;
    let mut own = vec![0.0; count * count];
    MatMut::from_row_major_slice_mut(&mut own, count, count).copy_from_triangular_lower(factor.L());
    let mut dots = vec![0.0; others.nrows() * count];
    product(&mut dots, others, first.transpose());
    dots.iter_mut().for_each(|value| *value *= scale);
    let solved = MatMut::from_column_major_slice_mut(&mut dots, count, others.nrows());
    solve_lower_triangular_in_place(factor.L(), solved, Par::Seq);
    Ok([own, dots])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;
    use crate::vector::{cast, dot};

    #[test]
    fn dot_products_with_the_first_rows_are_kept_although_those_are_dependent() {
        let mut rng = Rng::new(0, "span");
        let [mut first, others]: [Vec<f32>; 2] = [20, 7].map(|count| cast(&rng.normals(count * 100)));
        first.copy_within(..100, 100);
        let narrow = coordinates([&first, &others], 100).unwrap();
        for (row, own) in [&first[..], &others].concat().chunks(100).zip(narrow.concat().chunks(20)) {
            for (basis, narrow) in first.chunks(100).zip(narrow[0].chunks(20)) {
                assert!((dot(row, basis) - 5.0 * dot(own, narrow)).abs() < 0.1);
            }
        }
    }
}
