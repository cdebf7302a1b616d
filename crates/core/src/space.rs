//! A space is a source as one method leaves it. Metrics read spaces, so comparing methods needs no copies.

use std::{borrow::Cow, ops::Range};

use serde::{Deserialize, Serialize};
use unskew_math::transport::{self, Transport};
use unskew_math::vector::Real;

use crate::{Row, RowKind, Shard, Transform};

/// Rows go through the transforms a block at a time, so that they stay in the CPU's cache.
const BLOCK_VALUES: usize = 32_768;
const FEWEST_BLOCK_ROWS: usize = 64;

/// Transforms, in order. With none, it is the original space.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Space {
    /// What is done to each row.
    pub transforms: Vec<Transform>,
}

impl From<unskew_math::Projection> for Space {
    fn from(eraser: unskew_math::Projection) -> Self {
        Self { transforms: vec![Transform::Affine(eraser)] }
    }
}

impl Space {
    /// This space, and then one more transform.
    pub fn then(mut self, transform: Transform) -> Self {
        self.transforms.push(transform);
        self
    }

    /// Whether it leaves every row as it is.
    pub fn is_original(&self) -> bool {
        self.transforms.is_empty()
    }

    /// Its projection, if it has one.
    pub fn affine(&self) -> Option<&unskew_math::Projection> {
        self.transforms.iter().find_map(|transform| match transform {
            Transform::Affine(eraser) => Some(eraser),
            _ => None,
        })
    }

    /// Its transport, if it has one. Such a space is not affine, and erasing twice is not erasing once.
    pub fn transport(&self) -> Option<&Transport> {
        self.transforms.iter().find_map(|transform| match transform {
            Transform::Transport(transport) => Some(transport),
            _ => None,
        })
    }

    /// How many directions it removes.
    pub fn rank(&self) -> usize {
        self.affine().map_or(0, unskew_math::Projection::rank)
    }

    /// Whether it scales rows to length 1.
    pub fn has_unit_length(&self) -> bool {
        self.transforms.contains(&Transform::UnitLength)
    }

    pub(crate) fn without_unit_length(&self) -> Self {
        let others = self.transforms.iter().filter(|&transform| *transform != Transform::UnitLength);
        Self { transforms: others.cloned().collect() }
    }

    /// A shard's rows in this space, from `values`, which are its vectors in any precision.
    pub fn rewrite<T: Real>(&self, shard: &Shard, values: &[T]) -> Vec<T> {
        self.transformed(values, shard.dim, &|index| shard.number(index), &|index| shard.kind(index))
    }

    /// A shard's vectors in this space.
    pub(crate) fn values<'a>(&self, shard: &Shard<'a>) -> Cow<'a, [f32]> {
        if self.is_original() { shard.values.into() } else { self.rewrite(shard, shard.values).into() }
    }

    /// Some of a shard's vectors in this space.
    pub(crate) fn block(&self, shard: &Shard, range: Range<usize>) -> Vec<f32> {
        let start = range.start;
        let number = |index| shard.number(start + index);
        self.transformed(shard.vectors(range), shard.dim, &number, &|index| shard.kind(start + index))
    }

    /// Fetched rows in this space, end to end.
    pub fn vectors<'a, T: Real>(&self, rows: impl IntoIterator<Item = &'a Row>) -> Vec<T> {
        let rows: Vec<&Row> = rows.into_iter().collect();
        let dim = rows.first().map_or(1, |row| row.vector.len());
        let mut vectors = Vec::with_capacity(rows.len() * dim);
        for rows in rows.chunks(self.block_rows(dim)) {
            let values = rows.iter().map(|row| &row.vector[..]).collect::<Vec<_>>().concat();
            let values = T::from_singles(&values);
            vectors.extend(self.transformed(&values, dim, &|index| rows[index].number, &|index| rows[index].kind));
        }
        vectors
    }

    /// Writes to `after` the rows of `before`, the first of which has the number `first`.
    pub(crate) fn write<T: Real>(&self, before: &[T], after: &mut [T], dim: usize, first: u64) {
        let rows = self.block_rows(dim);
        for (index, (original, current)) in before.chunks(rows * dim).zip(after.chunks_mut(rows * dim)).enumerate() {
            current.copy_from_slice(original);
            let number = |row| first + (index * rows + row) as u64;
            self.transforms.iter().for_each(|transform| transform.apply(original, current, dim, &number));
        }
    }

    fn transformed<T: Real>(
        &self,
        before: &[T],
        dim: usize,
        number: &dyn Fn(usize) -> u64,
        kind: &dyn Fn(usize) -> RowKind,
    ) -> Vec<T> {
        let mut after = Vec::with_capacity(before.len());
        for original in before.chunks(self.block_rows(dim) * dim) {
            let start = after.len();
            let first = start / dim;
            after.extend_from_slice(original);
            let current = &mut after[start..];
            let number = |index| number(first + index);
            self.transforms.iter().for_each(|transform| transform.apply(original, current, dim, &number));
            for index in (0..original.len() / dim).filter(|index| kind(first + index) == RowKind::Frozen) {
                current[index * dim..][..dim].copy_from_slice(&original[index * dim..][..dim]);
            }
        }
        after
    }

    fn block_rows(&self, dim: usize) -> usize {
        let rows = (BLOCK_VALUES / dim).max(FEWEST_BLOCK_ROWS);
        // Matrix products have more to set up.
        if self.transport().is_some() || self.affine().is_some_and(unskew_math::Projection::is_by_products) {
            4 * rows.next_multiple_of(transport::BLOCK_ROWS)
        } else {
            rows
        }
    }
}
