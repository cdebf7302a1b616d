//! A space is a source as one method leaves it. Metrics read spaces, so comparing methods needs no copies.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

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

    /// The dead columns that it sets to zero.
    pub fn zeroed_columns(&self) -> &[usize] {
        let found = self.transforms.iter().find_map(|transform| match transform {
            Transform::Zero(columns) => Some(&columns[..]),
            _ => None,
        });
        found.unwrap_or_default()
    }

    /// The rows that get a vector of their own, if it is a space of `hard`.
    pub(crate) fn replaced(&self) -> Option<&BTreeMap<u64, Option<Vec<f64>>>> {
        self.transforms.iter().find_map(|transform| match transform {
            Transform::Replace(vectors) => Some(vectors),
            _ => None,
        })
    }

    /// All that it does as one affine map, unit length aside. `None` if it does more.
    pub fn as_affine(&self) -> Option<unskew_math::Projection> {
        let projection = self.affine().filter(|_| self.transport().is_none() && self.replaced().is_none())?;
        Some(projection.clone().zeroing(self.zeroed_columns()))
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
        self.transformed(values, shard.dim, &|index| shard.kind(index))
    }

    /// A shard's vectors in this space.
    pub(crate) fn values<'a>(&self, shard: &Shard<'a>) -> Cow<'a, [f32]> {
        if self.is_original() { shard.values.into() } else { self.rewrite(shard, shard.values).into() }
    }

    /// Some of a shard's vectors in this space.
    pub(crate) fn block(&self, shard: &Shard, range: Range<usize>) -> Vec<f32> {
        let start = range.start;
        self.transformed(shard.vectors(range), shard.dim, &|index| shard.kind(start + index))
    }

    /// Fetched rows in this space, end to end.
    pub fn vectors<'a, T: Real>(&self, rows: impl IntoIterator<Item = &'a Row>) -> Vec<T> {
        let rows: Vec<&Row> = rows.into_iter().collect();
        let dim = rows.first().map_or(1, |row| row.vector.len());
        let mut vectors = Vec::with_capacity(rows.len() * dim);
        for rows in rows.chunks(self.block_rows(dim)) {
            let values = rows.iter().map(|row| &row.vector[..]).collect::<Vec<_>>().concat();
            let values = T::from_singles(&values);
            vectors.extend(self.transformed(&values, dim, &|index| rows[index].kind));
        }
        vectors
    }

    /// Writes to `after` the rows of `before`.
    pub(crate) fn write<T: Real>(&self, before: &[T], after: &mut [T], dim: usize) {
        let block = self.block_rows(dim) * dim;
        for (original, current) in before.chunks(block).zip(after.chunks_mut(block)) {
            current.copy_from_slice(original);
            self.transforms.iter().for_each(|transform| transform.apply(original, current, dim));
        }
    }

    fn transformed<T: Real>(&self, before: &[T], dim: usize, kind: &dyn Fn(usize) -> RowKind) -> Vec<T> {
        let mut after = Vec::with_capacity(before.len());
        for original in before.chunks(self.block_rows(dim) * dim) {
            let start = after.len();
            let first = start / dim;
            after.extend_from_slice(original);
            let current = &mut after[start..];
            self.transforms.iter().for_each(|transform| transform.apply(original, current, dim));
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
