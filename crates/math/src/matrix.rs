//! Row-major matrices, and their products through faer.

use faer::linalg::matmul::{matmul, triangular};
use faer::{Accum, MatMut, MatRef, Par};
use serde::{Deserialize, Serialize};

use crate::vector::{Real, add_scaled, cast};

/// `rows` of `width` values each, as faer sees them.
pub(crate) fn view<T>(rows: &[T], width: usize) -> MatRef<'_, T> {
    MatRef::from_row_major_slice(rows, rows.len().checked_div(width).unwrap_or(0), width)
}

/// `out = a · b`, row-major.
pub(crate) fn product<T: Real>(out: &mut [T], a: MatRef<T>, b: MatRef<T>) {
    let out = MatMut::from_row_major_slice_mut(out, a.nrows(), b.ncols());
    matmul(out, Accum::Replace, a, b, T::nearest(1.0), Par::Seq);
}

/// A dense f64 matrix. A set of directions or points is always its rows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Matrix {
    height: usize,
    width: usize,
    values: Vec<f64>,
}

impl Matrix {
    pub fn zeros(height: usize, width: usize) -> Self {
        Self { height, width, values: vec![0.0; height * width] }
    }

    pub fn from_fn(height: usize, width: usize, mut value: impl FnMut(usize, usize) -> f64) -> Self {
        Self { height, width, values: (0..height * width).map(|at| value(at / width, at % width)).collect() }
    }

    /// From rows laid end to end.
    pub fn from_values<T: Real>(width: usize, values: &[T]) -> Self {
        let height = values.len().checked_div(width).unwrap_or(0);
        Self { height, width, values: cast(&values[..height * width]) }
    }

    pub fn from_rows<R: AsRef<[f64]>>(width: usize, rows: impl IntoIterator<Item = R>) -> Self {
        let mut matrix = Self::zeros(0, width);
        for row in rows {
            matrix.push(row.as_ref());
        }
        matrix
    }

    pub fn push(&mut self, row: &[f64]) {
        assert_eq!(row.len(), self.width);
        self.values.extend_from_slice(row);
        self.height += 1;
    }

    pub fn height(&self) -> usize {
        self.height
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }

    #[inline]
    pub fn row(&self, index: usize) -> &[f64] {
        &self.values[index * self.width..][..self.width]
    }

    #[inline]
    pub fn row_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.values[index * self.width..][..self.width]
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[f64]> + Clone {
        (0..self.height).map(|index| self.row(index))
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.width, self.height, |row, column| self.row(column)[row])
    }

    /// `self += factor · other`
    pub fn add(&mut self, factor: f64, other: &Self) {
        assert_eq!((self.height, self.width), (other.height, other.width));
        add_scaled(&mut self.values, factor, &other.values);
    }

    /// Adds `factor · row` to every row.
    pub fn add_to_rows(&mut self, factor: f64, row: &[f64]) {
        for index in 0..self.height {
            add_scaled(self.row_mut(index), factor, row);
        }
    }

    pub fn scaled(mut self, factor: f64) -> Self {
        for value in &mut self.values {
            *value *= factor;
        }
        self
    }

    /// The matrix with each row multiplied by its own factor.
    pub fn scaled_rows(&self, factor: impl Fn(usize) -> f64) -> Self {
        Self::from_fn(self.height, self.width, |row, column| factor(row) * self.row(row)[column])
    }

    pub fn largest_magnitude(&self) -> f64 {
        self.values.iter().fold(0.0, |largest, value| value.abs().max(largest))
    }

    pub fn mean_row(&self) -> Vec<f64> {
        let mut mean = vec![0.0; self.width];
        for row in self.rows() {
            add_scaled(&mut mean, 1.0 / self.height as f64, row);
        }
        mean
    }

    /// `self · other`
    pub fn times(&self, other: &Self) -> Self {
        Self::product(self.faer(), other.faer())
    }

    /// `self · otherᵀ`: the dot product of every row with every row of `other`.
    pub fn dots(&self, other: &Self) -> Self {
        Self::product(self.faer(), other.faer().transpose())
    }

    /// `selfᵀ · other`
    pub fn cross(&self, other: &Self) -> Self {
        Self::product(self.faer().transpose(), other.faer())
    }

    /// `self += factor · aᵀb`, on and below the diagonal only: half the work, for a symmetric result.
    pub fn add_lower_cross(&mut self, factor: f64, a: &Self, b: &Self) {
        self.add_lower(factor, a.faer().transpose(), b.faer());
    }

    /// `self · selfᵀ`, for half the work of [`Self::dots`].
    pub fn gram(&self) -> Self {
        let mut gram = Self::zeros(self.height, self.height);
        gram.add_lower(1.0, self.faer(), self.faer().transpose());
        gram.mirror_lower();
        gram
    }

    fn add_lower(&mut self, factor: f64, a: MatRef<f64>, b: MatRef<f64>) {
        use triangular::BlockStructure::{Rectangular, TriangularLower};
        let out = MatMut::from_row_major_slice_mut(&mut self.values, self.height, self.width);
        triangular::matmul(out, TriangularLower, Accum::Add, a, Rectangular, b, Rectangular, factor, Par::Seq);
    }

    pub fn diagonal(&self) -> impl Iterator<Item = f64> {
        self.rows().enumerate().map(|(index, row)| row[index])
    }

    pub fn add_to_diagonal(&mut self, value: f64) {
        for index in 0..self.height.min(self.width) {
            self.values[index * self.width + index] += value;
        }
    }

    /// Copies the lower triangle over the upper.
    pub fn mirror_lower(&mut self) {
        for row in 0..self.height {
            for column in 0..row {
                self.values[column * self.width + row] = self.values[row * self.width + column];
            }
        }
    }

    fn product(a: MatRef<f64>, b: MatRef<f64>) -> Self {
        let mut out = Self::zeros(a.nrows(), b.ncols());
        product(&mut out.values, a, b);
        out
    }

    pub(crate) fn faer(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.values, self.height, self.width)
    }
}
