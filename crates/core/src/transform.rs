//! The steps that a space is made of. Each checks and applies itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew_math::columns::Scaler;
use unskew_math::transport::Transport;
use unskew_math::vector::{Real, cast, norm, normalize_rows, set_length};

use crate::message::{argument, message};
use crate::{Error, Precision, Result};

/// One thing that is done to rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Transform {
    /// x′ = x − ((x − center) · right) leftᵀ.
    Affine(unskew_math::Projection),
    /// Each row moves along routes, in shares that depend on what it was before any transform.
    Transport(Transport),
    /// Each row gets back the length that it had.
    KeepLength,
    /// These columns are set to zero.
    Zero(Vec<usize>),
    /// Rows, by a hash of their original vector, that get a vector of their own. With `None`, the one that they had.
    Replace(BTreeMap<u64, Option<Vec<f64>>>),
    /// Each row is scaled to length 1.
    UnitLength,
    /// Each value is rounded, as writing it would round it. It is for measuring, and is not stored.
    Round(Precision),
    /// Each column is shifted and scaled. It is for measuring, and is not stored.
    Scale(Scaler),
}

impl Transform {
    /// Transforms `rows` in place. `original` is what they were before any transform.
    pub(crate) fn apply<T: Real>(&self, original: &[T], rows: &mut [T], dim: usize) {
        match self {
            Self::Affine(eraser) => eraser.apply(rows),
            Self::Transport(transport) => transport.apply(original, rows),
            Self::UnitLength => normalize_rows(rows, dim),
            Self::Round(precision) => precision.round(rows),
            Self::Scale(scaler) => scaler.apply(rows),
            Self::KeepLength => {
                for (original, row) in original.chunks_exact(dim).zip(rows.chunks_exact_mut(dim)) {
                    set_length(row, norm(original));
                }
            }
            Self::Zero(columns) => {
                for row in rows.chunks_exact_mut(dim) {
                    columns.iter().for_each(|&column| row[column] = T::default());
                }
            }
            Self::Replace(vectors) => {
                for (original, row) in original.chunks_exact(dim).zip(rows.chunks_exact_mut(dim)) {
                    match vectors.get(&vector_key(original)) {
                        Some(Some(own)) => row.copy_from_slice(&cast(own)),
                        Some(None) => row.copy_from_slice(original),
                        None => {}
                    }
                }
            }
        }
    }

    /// Fails if it would erase nothing or everything, or is not the projection that it should be.
    pub(crate) fn check(&self) -> Result<()> {
        let eraser = match self {
            Self::Affine(eraser) => eraser,
            Self::Transport(transport) if !transport.is_finite() => {
                return Err(Error::failed_check("a value is not finite"));
            }
            _ => return Ok(()),
        };
        let is_finite = eraser.left.values().iter().all(|value| value.is_finite());
        match eraser.rank() {
            0 => Err(erased_nothing()),
            rank if rank >= eraser.dim() => Err(too_many_directions(rank, eraser.dim())),
            _ if is_finite && eraser.idempotence_error() < 1e-6 => Ok(()),
            _ => Err(Error::failed_check("erasing twice is not erasing once")),
        }
    }
}

/// What [`Transform::Replace`] knows a vector by, whatever its place or name. docs/formats.md fixes it.
pub(crate) fn vector_key<T: Real>(vector: &[T]) -> u64 {
    const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
    // Adding zero turns −0 into 0.
    let bits = vector.iter().map(|&value| u64::from((value.into() as f32 + 0.0).to_bits()));
    bits.fold(0, |key: u64, bits| key.wrapping_mul(BASE).wrapping_add(bits))
}

pub(crate) fn erased_nothing() -> Error {
    let remedy = message!["check the labels; ", argument("evaluate"), " shows what a probe can read"];
    Error::input("it erased nothing, because the classes' centres already agree").fix(remedy)
}

pub(crate) fn too_many_directions(rank: usize, dim: usize) -> Error {
    Error::input(format!("it would remove {rank} directions of {dim}, and leave nothing"))
        .fix("use fewer classes, groups or rounds")
}
