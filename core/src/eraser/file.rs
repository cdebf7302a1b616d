//! `eraser.safetensors`: f64 tensors `left` (d×k), `right` (d×k) and `center` (d), and one metadata key.

use std::fmt::Display;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use unskew_math::Matrix;

use super::{Eraser, FitSummary, Origin};
use crate::transform::Tensor;
use crate::{Error, Result, Space, Transform};

const KEY: &str = "unskew";
const FORMAT_VERSION: u32 = 1;

/// Stored as JSON under one key, with fields in alphabetical order, so that the same fit gives the same bytes.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Metadata {
    fingerprint: String,
    format_version: u32,
    method: String,
    /// Whether rows are scaled to unit length after erasing.
    normalize: bool,
    note: Option<String>,
    parameters: Parameters,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Parameters {
    classes: Vec<String>,
    rank: u32,
    rounds: u32,
    seed: u64,
}

impl Eraser {
    /// The content of an `eraser.safetensors`.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let Origin { method, fingerprint, classes, rounds, seed, caveat } = self.origin.clone();
        let metadata = Metadata {
            fingerprint,
            format_version: FORMAT_VERSION,
            method,
            normalize: self.space.has_unit_length(),
            note: caveat,
            parameters: Parameters { classes, rank: self.space.rank() as u32, rounds, seed },
        };
        let tensors: Vec<Tensor> = self.space.transforms.iter().flat_map(Transform::tensors).collect();
        let little_endian = |tensor: &Tensor| tensor.values.iter().flat_map(|value| value.to_le_bytes()).collect();
        let contents: Vec<Vec<u8>> = tensors.iter().map(little_endian).collect();
        let mut views = Vec::new();
        for (tensor, content) in tensors.iter().zip(&contents) {
            let view = TensorView::new(Dtype::F64, tensor.shape.clone(), content).map_err(Error::internal)?;
            views.push((tensor.name, view));
        }
        let metadata = [(KEY.to_owned(), serde_json::to_string(&metadata).map_err(Error::internal)?)];
        safetensors::serialize(views, Some(metadata.into())).map_err(Error::internal)
    }

    /// Reads the content of an `eraser.safetensors`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Metadata { fingerprint, method, normalize, note, parameters, .. } = read_metadata(bytes)?;
        let file = SafeTensors::deserialize(bytes).map_err(not_an_eraser)?;
        let affine = read_affine(&file)?;
        let dim = affine.dim();
        let mut space = Space::from(affine);
        space.transforms.extend(normalize.then_some(Transform::UnitLength));
        let Parameters { classes, rounds, seed, .. } = parameters;
        let origin = Origin { method, fingerprint, classes, rounds, seed, caveat: note };
        Ok(Self { space, dim, origin, summary: FitSummary::default() })
    }
}

fn not_an_eraser(why: impl Display) -> Error {
    Error::remediable(format!("this is not an eraser ({why})"), "give an eraser.safetensors from unskew debias")
}

fn read_metadata(bytes: &[u8]) -> Result<Metadata> {
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(not_an_eraser)?;
    let text = header.metadata().as_ref().and_then(|keys| keys.get(KEY));
    let text = text.ok_or_else(|| not_an_eraser("it has no metadata of ours"))?;
    let metadata: Metadata = serde_json::from_str(text).map_err(not_an_eraser)?;
    if metadata.format_version > FORMAT_VERSION {
        let problem = format!("the eraser has format version {}", metadata.format_version);
        return Err(Error::remediable(problem, "upgrade unskew to read it"));
    }
    Ok(metadata)
}

fn read_tensor(file: &SafeTensors, name: &'static str) -> Result<Tensor> {
    let view = file.tensor(name).ok().filter(|view| view.dtype() == Dtype::F64);
    let view = view.ok_or_else(|| not_an_eraser(format!("it has no f64 tensor {name}")))?;
    let values: Vec<f64> = view.data().as_chunks().0.iter().map(|&value| f64::from_le_bytes(value)).collect();
    if !values.iter().all(|value| value.is_finite()) {
        return Err(not_an_eraser("a value is not finite"));
    }
    Ok(Tensor { name, shape: view.shape().to_vec(), values })
}

fn shapes_disagree() -> Error {
    not_an_eraser("its tensors' shapes do not agree")
}

fn read_affine(file: &SafeTensors) -> Result<unskew_math::Eraser> {
    let left = read_tensor(file, "left")?;
    let right = read_tensor(file, "right")?;
    let center = read_tensor(file, "center")?.values;
    let &[dim, rank] = &left.shape[..] else { return Err(shapes_disagree()) };
    if left.values.is_empty() || right.shape != left.shape || center.len() != dim {
        return Err(shapes_disagree());
    }
    let factor = |tensor: Tensor| Matrix::from_values(rank, &tensor.values).transposed();
    Ok(unskew_math::Eraser { left: factor(left), right: factor(right), center }.without_noise())
}
