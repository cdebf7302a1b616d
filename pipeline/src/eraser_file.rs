//! `eraser.safetensors`: f64 tensors `left` (d×k), `right` (d×k) and `center` (d), and one metadata key.

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use unskew_math::{Eraser, Matrix};
use unskew_store::{Error, Result};

const KEY: &str = "unskew";
pub const FORMAT_VERSION: u32 = 1;

/// Stored as JSON under one key, with fields in alphabetical order, so that the same fit gives the same bytes.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    /// Of the train rows, or of the source for a method without labels.
    pub fingerprint: String,
    pub format_version: u32,
    pub method: String,
    /// Whether rows are scaled to unit length after erasing.
    pub normalize: bool,
    /// Set if the method did more to the embeddings than this map does.
    pub note: Option<String>,
    pub parameters: Parameters,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    pub classes: Vec<String>,
    pub rank: u32,
    pub rounds: u32,
    pub seed: u64,
}

pub fn encode(eraser: &Eraser, metadata: &Metadata) -> Result<Vec<u8>> {
    let bytes = |values: &[f64]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>();
    let factor = |matrix: &Matrix| (vec![eraser.dim(), eraser.rank()], bytes(matrix.transposed().values()));
    let tensors = [
        ("center", (vec![eraser.dim()], bytes(&eraser.center))),
        ("left", factor(&eraser.left)),
        ("right", factor(&eraser.right)),
    ];
    let views = tensors.iter().map(|(name, (shape, bytes))| {
        Ok((*name, TensorView::new(Dtype::F64, shape.clone(), bytes).map_err(Error::system)?))
    });
    let metadata = [(KEY.to_owned(), serde_json::to_string(metadata).map_err(Error::system)?)];
    safetensors::serialize(views.collect::<Result<Vec<_>>>()?, Some(metadata.into())).map_err(Error::system)
}

pub fn decode(bytes: &[u8]) -> Result<(Eraser, Metadata)> {
    let invalid = |why: &dyn std::fmt::Display| {
        Error::input(format!("this is not an eraser ({why})")).fix("give an eraser.safetensors from unskew debias")
    };
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(|error| invalid(&error))?;
    let text = header
        .metadata()
        .as_ref()
        .and_then(|keys| keys.get(KEY))
        .ok_or_else(|| invalid(&"it has no metadata of ours"))?;
    let metadata: Metadata = serde_json::from_str(text).map_err(|error| invalid(&error))?;
    if metadata.format_version > FORMAT_VERSION {
        return Err(Error::input(format!("the eraser has format version {}", metadata.format_version))
            .fix("upgrade unskew to read it"));
    }
    let file = SafeTensors::deserialize(bytes).map_err(|error| invalid(&error))?;
    let tensor = |name: &str| {
        let view = file
            .tensor(name)
            .ok()
            .filter(|view| view.dtype() == Dtype::F64)
            .ok_or_else(|| invalid(&format!("it has no f64 tensor {name}")))?;
        let values: Vec<f64> = view.data().as_chunks().0.iter().map(|&value| f64::from_le_bytes(value)).collect();
        if values.iter().all(|value| value.is_finite()) {
            Ok((view.shape().to_vec(), values))
        } else {
            Err(invalid(&"a value is not finite"))
        }
    };
    let ((shape, left), (right_shape, right), (_, center)) = (tensor("left")?, tensor("right")?, tensor("center")?);
    match shape[..] {
        [dim, rank] if dim * rank > 0 && shape == right_shape && center.len() == dim => {
            let factor = |values: &[f64]| Matrix::from_values(rank, values).transposed();
            Ok((Eraser { left: factor(&left), right: factor(&right), center }, metadata))
        }
        _ => Err(invalid(&"its tensors' shapes do not agree")),
    }
}
