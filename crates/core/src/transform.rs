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
    /// Rows, by number, that get a vector of their own. With `None`, the one that they had.
    Replace(BTreeMap<u64, Option<Vec<f64>>>),
    /// Each row is scaled to length 1.
    UnitLength,
    /// Each value is rounded, as writing it would round it. It is for measuring, and is not stored.
    Round(Precision),
    /// Each column is shifted and scaled. It is for measuring, and is not stored.
    Scale(Scaler),
}

impl Transform {
    /// Transforms `rows` in place. `original` is what they were before any transform, and `number` gives the number in
    /// the source of the row at a position.
    pub(crate) fn apply<T: Real>(&self, original: &[T], rows: &mut [T], dim: usize, number: &dyn Fn(usize) -> u64) {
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
            Self::Replace(vectors) => {
                for (index, (original, row)) in original.chunks_exact(dim).zip(rows.chunks_exact_mut(dim)).enumerate() {
                    match vectors.get(&number(index)) {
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

pub(crate) fn erased_nothing() -> Error {
    let remedy = message!["check the labels; ", argument("evaluate"), " shows what a probe can read"];
    Error::input("it erased nothing, because the classes' centres already agree").fix(remedy)
}

pub(crate) fn too_many_directions(rank: usize, dim: usize) -> Error {
    Error::input(format!("it would remove {rank} directions of {dim}, and leave nothing"))
        .fix("use fewer classes, groups or rounds")
}
