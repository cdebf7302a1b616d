//! `eraser.safetensors`: some tensors, and one metadata key.

use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};

use super::tensors::{self, Tensor};
use super::{Eraser, ModelId, Origin, Properties, not_an_eraser};
use crate::{Error, Result, Space, Transform};

const KEY: &str = "unskew";
/// An affine eraser keeps the first version, so that every release opens it.
const AFFINE_VERSION: u32 = 1;
const TRANSPORT_VERSION: u32 = 2;
const HARD_VERSION: u32 = 3;

/// Stored as JSON under one key, with fields in alphabetical order, so that the same fit gives the same bytes.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Metadata {
    attributes: Vec<String>,
    #[serde(rename = "before_normalize", skip_serializing_if = "std::ops::Not::not")]
    is_before_unit_length: bool,
    fingerprint: String,
    format_version: u32,
    method: String,
    model: Option<ModelId>,
    /// Whether rows are scaled to unit length after erasing.
    normalize: bool,
    note: Option<String>,
    parameters: Parameters,
    /// Absent from the files of earlier releases.
    properties: Option<Properties>,
    within_task: Option<String>,
    /// The last directions of the projection set these to zero.
    zeroed_columns: Vec<usize>,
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
        let (origin, space) = (self.origin.clone(), &self.space);
        let metadata = Metadata {
            attributes: origin.attributes,
            is_before_unit_length: origin.is_before_unit_length,
            fingerprint: origin.fingerprint,
            format_version: match (space.transport(), space.replaced()) {
                (Some(_), _) => TRANSPORT_VERSION,
                (_, Some(_)) => HARD_VERSION,
                _ => AFFINE_VERSION,
            },
            method: origin.method,
            model: origin.model,
            normalize: space.has_unit_length(),
            note: origin.caveat,
            parameters: Parameters {
                classes: origin.classes,
                rank: space.rank() as u32,
                rounds: origin.rounds,
                seed: origin.seed,
            },
            properties: Some(origin.properties),
            within_task: origin.within_task,
            zeroed_columns: space.zeroed_columns().to_vec(),
        };
        let mut all: Vec<Tensor> = Vec::new();
        all.extend(space.affine().into_iter().flat_map(|map| tensors::of_affine(map, space.zeroed_columns())));
        all.extend(space.transport().into_iter().flat_map(tensors::of_transport));
        all.extend(space.replaced().into_iter().flat_map(|vectors| tensors::of_replaced(vectors, self.dim)));
        let views = all.iter().map(Tensor::view).collect::<Result<Vec<_>>>()?;
        let metadata = [(KEY.to_owned(), serde_json::to_string(&metadata).map_err(Error::system)?)];
        safetensors::serialize(views, Some(metadata.into())).map_err(Error::system)
    }

    /// Reads the content of an `eraser.safetensors`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let metadata = read_metadata(bytes)?;
        let file = SafeTensors::deserialize(bytes).map_err(not_an_eraser)?;
        let affine = tensors::read_affine(&file, &metadata.zeroed_columns)?;
        // Earlier releases left rounding in the directions.
        let affine = if metadata.properties.is_some() { affine } else { affine.without_noise() };
        let dim = affine.dim();
        let mut space = Space::from(affine);
        let transforms = &mut space.transforms;
        transforms.extend((!metadata.zeroed_columns.is_empty()).then_some(Transform::Zero(metadata.zeroed_columns)));
        match metadata.format_version {
            TRANSPORT_VERSION => transforms.push(Transform::Transport(tensors::read_transport(&file, dim)?)),
            HARD_VERSION => {
                transforms.extend([Transform::KeepLength, Transform::Replace(tensors::read_replaced(&file, dim)?)]);
            }
            _ => {}
        }
        transforms.extend(metadata.normalize.then_some(Transform::UnitLength));
        let origin = Origin {
            properties: metadata.properties.unwrap_or(Properties {
                by_group: true,
                is_control: metadata.method == "random",
                reads_labels: !matches!(metadata.method.as_str(), "random" | "hard"),
                ..Properties::default()
            }),
            method: metadata.method,
            fingerprint: metadata.fingerprint,
            attributes: metadata.attributes,
            within_task: metadata.within_task,
            model: metadata.model,
            classes: metadata.parameters.classes,
            rounds: metadata.parameters.rounds,
            seed: metadata.parameters.seed,
            caveat: metadata.note,
            is_before_unit_length: metadata.is_before_unit_length,
        };
        Ok(Self { space, dim, origin })
    }
}

fn read_metadata(bytes: &[u8]) -> Result<Metadata> {
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(not_an_eraser)?;
    let text = header.metadata().as_ref().and_then(|keys| keys.get(KEY));
    let text = text.ok_or_else(|| not_an_eraser("it has no metadata of ours"))?;
    let metadata: Metadata = serde_json::from_str(text).map_err(not_an_eraser)?;
    if metadata.format_version > HARD_VERSION {
        let problem = format!("the eraser has format version {}", metadata.format_version);
        return Err(Error::input(problem).fix("upgrade unskew to read it"));
    }
    Ok(metadata)
}
