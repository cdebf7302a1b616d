//! Factorisations. faer is built without its thread pool, so each one is sequential.

use faer::linalg::solvers::{Llt, Solve};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Mat, Par, Side};

use crate::{Error, Matrix};

/// Relative, because an absolute threshold would erase nothing for a rare class or small vectors.
const SMALLEST_SINGULAR_RATIO: f64 = 1e-9;

/// Singular values, largest first, and the right singular vectors as rows.
pub(crate) fn singular(rows: &Matrix) -> Result<(Vec<f64>, Matrix), Error> {
    if rows.largest_magnitude() == 0.0 {
        return Ok((Vec::new(), Matrix::zeros(0, rows.width())));
    }
    let svd = rows.faer().transpose().thin_svd().map_err(|_| Error::Factorisation)?;
    let values: Vec<f64> = svd.S().column_vector().iter().copied().collect();
    let vectors = Matrix::from_fn(values.len(), rows.width(), |index, column| svd.U()[(column, index)]);
    Ok((values, vectors))
}

/// An orthonormal basis of the rows' span.
pub fn basis(rows: &Matrix) -> Result<Matrix, Error> {
    let (values, vectors) = singular(rows)?;
    let rank = values.iter().take_while(|&&value| value > SMALLEST_SINGULAR_RATIO * values[0]).count();
    Ok(Matrix::from_rows(rows.width(), vectors.rows().take(rank)))
}

/// Eigenvalues of a symmetric matrix, largest first, and the eigenvectors as rows.
pub fn eigen(symmetric: &Matrix) -> Result<(Vec<f64>, Matrix), Error> {
    let size = symmetric.width();
    let found = symmetric.faer().self_adjoint_eigen(Side::Lower).map_err(|_| Error::Factorisation)?;
    let values = found.S().column_vector().iter().rev().copied().collect();
    Ok((values, Matrix::from_fn(size, size, |index, column| found.U()[(column, size - 1 - index)])))
}

/// A factored positive definite matrix.
#[derive(Debug)]
pub struct Cholesky(Llt<f64>);

impl Cholesky {
    /// Reads the lower triangle only.
    pub fn new(symmetric: &Matrix) -> Result<Self, Error> {
        symmetric.faer().llt(Side::Lower).map(Self).map_err(|_| Error::Factorisation)
    }

    /// The U for which the matrix is UᵀU.
    pub fn upper(&self) -> Matrix {
        let lower = self.0.L();
        let size = lower.nrows();
        Matrix::from_fn(size, size, |row, column| if column >= row { lower[(column, row)] } else { 0.0 })
    }

    /// The diagonal of the matrix's inverse.
    pub fn inverse_diagonal(&self) -> Vec<f64> {
        let size = self.0.L().nrows();
        let mut inverse = Mat::zeros(size, size);
        invert_lower_triangular(inverse.as_mut(), self.0.L(), Par::Seq);
        inverse.col_iter().map(|column| column.squared_norm_l2()).collect()
    }

    /// For one right side, or several end to end.
    pub fn solve(&self, right_sides: &[f64]) -> Vec<f64> {
        let size = self.0.L().nrows();
        let mut solution = right_sides.to_vec();
        let count = right_sides.len() / size.max(1);
        self.0.solve_in_place(faer::MatMut::from_column_major_slice_mut(&mut solution, size, count));
        solution
    }
}
