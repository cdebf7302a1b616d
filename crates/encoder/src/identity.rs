//! Tells one model from another, so that an eraser is not put in a model that it would not erase.

use unskew_core::ModelId;
use unskew_store::formats::safetensors_index;
use unskew_store::{Location, Number, Result, Store};

use crate::Folder;

/// Of each matrix. Any training flips the signs of some of them.
const VALUES: usize = 4096;

impl Folder {
    /// The fingerprint is of the signs of the first values of each matrix in the folder itself. It is the same for a
    /// copy in another number type, under other names or in other files.
    pub fn id(&self, store: &Store) -> Result<ModelId> {
        let mut fingerprint = 0u64;
        for (_, object) in self.files.iter().filter(|(name, _)| name.ends_with(".safetensors") && !name.contains('/')) {
            for (name, info) in safetensors_index(store, object).map_err(|error| error.about(object.name()))? {
                // Saving a model again can add or drop its pooler and its head.
                let is_optional = ["pooler.", "cls.", "lm_head.", "vocab_"].iter().any(|part| name.contains(part));
                let Some(number) = Number::of_tensor(info.dtype).filter(|_| info.shape.len() == 2 && !is_optional)
                else {
                    continue;
                };
                let (start, end) = info.data_offsets;
                let bytes = store.read(object, start as u64..end.min(start + VALUES * number.size()) as u64)?;
                let signs: Vec<u8> =
                    number.singles(&bytes).into_iter().map(|value| value.is_sign_negative().into()).collect();
                fingerprint = fingerprint.wrapping_add(xxhash_rust::xxh3::xxh3_64(&signs));
            }
        }
        let name = match &self.location {
            Location::Hub(name) => name.as_str(),
            other => other.split().map_or("a model", |(_, name)| name),
        };
        Ok(ModelId { fingerprint: format!("{fingerprint:016x}"), name: name.to_owned() })
    }
}
