//! `eraser.safetensors`: some tensors, and one metadata key.

use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};

use super::tensors::{self, Tensor};
use super::{Eraser, Origin, Properties, not_an_eraser};
use crate::{Error, Result, Space, Transform};

const KEY: &str = "unskew";
/// An affine eraser keeps the first version, so that every release opens it.
const AFFINE_VERSION: u32 = 1;
const TRANSPORT_VERSION: u32 = 2;

/// Stored as JSON under one key, with fields in alphabetical order, so that the same fit gives the same bytes.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Metadata {
    #[serde(rename = "before_normalize", skip_serializing_if = "std::ops::Not::not")]
    is_before_unit_length: bool,
    fingerprint: String,
    format_version: u32,
    method: String,
    /// Whether rows are scaled to unit length after erasing.
    normalize: bool,
    note: Option<String>,
    parameters: Parameters,
    /// Absent from the files of earlier releases.
    properties: Option<Properties>,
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
        let Origin { method, fingerprint, classes, rounds, seed, caveat, is_before_unit_length, properties } =
            self.origin.clone();
        let metadata = Metadata {
            is_before_unit_length,
            fingerprint,
            format_version: if self.space.transport().is_some() { TRANSPORT_VERSION } else { AFFINE_VERSION },
            method,
            normalize: self.space.has_unit_length(),
            note: caveat,
            parameters: Parameters { classes, rank: self.space.rank() as u32, rounds, seed },
            properties: Some(properties),
        };
        let of_affine = self.space.affine().into_iter().flat_map(tensors::of_affine);
        let all: Vec<Tensor> =
            of_affine.chain(self.space.transport().into_iter().flat_map(tensors::of_transport)).collect();
        let views = all.iter().map(Tensor::view).collect::<Result<Vec<_>>>()?;
        let metadata = [(KEY.to_owned(), serde_json::to_string(&metadata).map_err(Error::system)?)];
        safetensors::serialize(views, Some(metadata.into())).map_err(Error::system)
    }

    /// Reads the content of an `eraser.safetensors`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let metadata = read_metadata(bytes)?;
        let file = SafeTensors::deserialize(bytes).map_err(not_an_eraser)?;
        let affine = tensors::read_affine(&file)?;
        let dim = affine.dim();
        let mut space = Space::from(affine);
        if metadata.format_version == TRANSPORT_VERSION {
            space.transforms.push(Transform::Transport(tensors::read_transport(&file, dim)?));
        }
        space.transforms.extend(metadata.normalize.then_some(Transform::UnitLength));
        let Metadata { is_before_unit_length, fingerprint, method, note: caveat, parameters, properties, .. } =
            metadata;
        let Parameters { classes, rounds, seed, .. } = parameters;
        let properties = properties.unwrap_or(Properties {
            by_group: true,
            is_control: method == "random",
            reads_labels: !matches!(method.as_str(), "random" | "hard"),
            ..Properties::default()
        });
        let origin = Origin { method, fingerprint, classes, rounds, seed, caveat, is_before_unit_length, properties };
        Ok(Self { space, dim, origin })
    }
}

fn read_metadata(bytes: &[u8]) -> Result<Metadata> {
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(not_an_eraser)?;
    let text = header.metadata().as_ref().and_then(|keys| keys.get(KEY));
    let text = text.ok_or_else(|| not_an_eraser("it has no metadata of ours"))?;
    let metadata: Metadata = serde_json::from_str(text).map_err(not_an_eraser)?;
    if metadata.format_version > TRANSPORT_VERSION {
        let problem = format!("the eraser has format version {}", metadata.format_version);
        return Err(Error::input(problem).fix("upgrade unskew to read it"));
    }
    Ok(metadata)
}
