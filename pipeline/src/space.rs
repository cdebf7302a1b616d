//! A space is the source as one method leaves it. Metrics read spaces, so comparing methods needs no copies.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::Eraser;
use unskew_math::vector::{Real, cast, norm, normalize_rows, set_length};
use unskew_store::{Kind, Rows};

use crate::passes::Row;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Space {
    pub eraser: Option<Eraser>,
    /// Whether rows get their length back after erasing, as `hard` has it.
    pub keep_length: bool,
    /// Rows with a vector of their own. With `None`, the one that they had.
    pub replaced: BTreeMap<u64, Option<Vec<f64>>>,
    pub normalize: bool,
}

impl From<Eraser> for Space {
    fn from(eraser: Eraser) -> Self {
        Self { eraser: Some(eraser), ..Self::default() }
    }
}

impl Space {
    fn is_original(&self) -> bool {
        self.eraser.is_none() && self.replaced.is_empty() && !self.normalize
    }

    /// Rows in this space, at the source's own precision.
    pub fn exactly(&self, rows: &Rows) -> Rows {
        match &rows.exact {
            Some(exact) if !self.is_original() => rows.with_exact(self.transform(exact, rows.dim, identity(rows, 0))),
            _ => self.apply(rows),
        }
    }

    /// Rows in this space, in f32.
    pub fn apply(&self, rows: &Rows) -> Rows {
        if self.is_original() { rows.clone() } else { rows.with_values(self.block(rows, 0..rows.len())) }
    }

    /// Some of a shard's vectors in this space.
    pub fn block(&self, rows: &Rows, range: std::ops::Range<usize>) -> Vec<f32> {
        self.transform(
            &rows.values[range.start * rows.dim..range.end * rows.dim],
            rows.dim,
            identity(rows, range.start),
        )
    }

    /// Fetched rows in this space, end to end.
    pub fn vectors<'a, T: Real>(&self, rows: impl IntoIterator<Item = &'a Row>) -> Vec<T> {
        let rows: Vec<&Row> = rows.into_iter().collect();
        let values: Vec<T> = rows.iter().flat_map(|row| cast::<f32, T>(&row.vector)).collect();
        self.transform(&values, rows.first().map_or(1, |row| row.vector.len()), |index| {
            (rows[index].number, rows[index].kind)
        })
    }

    fn transform<T: Real>(&self, before: &[T], dim: usize, identity: impl Fn(usize) -> (u64, Kind)) -> Vec<T> {
        // A block at a time, so that the copy is still in the CPU's cache when it is erased.
        let mut after = Vec::with_capacity(before.len());
        for block in before.chunks(dim * (32_768 / dim).max(64)) {
            let start = after.len();
            after.extend_from_slice(block);
            self.eraser.iter().for_each(|eraser| eraser.apply(&mut after[start..]));
        }
        for (index, (before, after)) in before.chunks_exact(dim).zip(after.chunks_exact_mut(dim)).enumerate() {
            let (number, kind) = identity(index);
            match (kind, self.replaced.get(&number)) {
                (Kind::Frozen, _) | (_, Some(None)) => after.copy_from_slice(before),
                (_, Some(Some(own))) => after.copy_from_slice(&cast(own)),
                _ if self.keep_length => set_length(after, norm(before)),
                _ => {}
            }
            if self.normalize && kind != Kind::Frozen {
                normalize_rows(after, dim);
            }
        }
        after
    }
}

fn identity(rows: &Rows, start: usize) -> impl Fn(usize) -> (u64, Kind) {
    move |index| (rows.number(start + index), rows.kind(start + index))
}
