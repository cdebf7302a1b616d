//! Erasers that work in whitened coordinates: LEACE (Belrose et al. 2023) and SPLINCE (Holstege et al. 2025).

use crate::{Cholesky, Error, Matrix, Projection, basis, decompose::singular, eigen};

/// Eigenvalues under this share of the largest are the rounding of f32 rows, not variance.
const SMALLEST_VARIANCE_RATIO: f64 = 1e-13;
/// The sine of the smallest angle that the attribute may make with the task's span.
const SMALLEST_SINE: f64 = 1e-5;

/// Σ^(−1/2) and its pseudo-inverse, on the range of a covariance Σ.
#[derive(Debug)]
pub struct Whitening {
    whiten: Matrix,
    restore: Matrix,
    center: Vec<f64>,
}

impl Whitening {
    pub fn new(covariance: &Matrix, center: Vec<f64>) -> Result<Self, Error> {
        let (values, vectors) = eigen(covariance)?;
        let rank = values.iter().take_while(|&&value| value > SMALLEST_VARIANCE_RATIO * values[0]).count();
        let range = Matrix::from_rows(center.len(), vectors.rows().take(rank));
        let whiten = range.scaled_rows(|index| values[index].sqrt().recip());
        let restore = range.scaled_rows(|index| values[index].sqrt());
        Ok(Self { whiten, restore, center })
    }

    /// The rank of the covariance.
    pub fn rank(&self) -> usize {
        self.whiten.height()
    }

    /// The least-squares eraser of the differences of class means.
    pub fn leace(&self, differences: &Matrix) -> Result<Projection, Error> {
        let attribute = basis(&differences.dots(&self.whiten))?;
        Ok(self.eraser(&attribute, &attribute))
    }

    /// As [`Self::leace`], but the differences of task means are left as they are.
    pub fn splince(&self, differences: &Matrix, task_differences: &Matrix) -> Result<Projection, Error> {
        let attribute = basis(&differences.dots(&self.whiten))?;
        let task = basis(&task_differences.dots(&self.whiten))?;
        let mut apart = attribute.clone();
        apart.add(-1.0, &attribute.dots(&task).times(&task));
        let (sines, _) = singular(&apart)?;
        if sines.len() < attribute.height() || sines.iter().any(|&sine| sine < SMALLEST_SINE) {
            return Err(Error::TaskDeterminesAttribute);
        }
        // The task's span is removed orthogonally, so ÃᵀA equals ÃᵀÃ and is positive definite.
        let overlap = Cholesky::new(&apart.dots(&apart))?;
        let columns = apart.transposed();
        let reader = Matrix::from_rows(apart.height(), columns.rows().map(|column| overlap.solve(column)));
        Ok(self.eraser(&attribute, &reader.transposed()))
    }

    fn eraser(&self, removed: &Matrix, reader: &Matrix) -> Projection {
        Projection {
            left: removed.times(&self.restore),
            right: reader.times(&self.whiten),
            center: self.center.clone(),
        }
    }
}
