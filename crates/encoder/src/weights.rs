//! The tensors of a module, read one at a time as f32.

use std::collections::BTreeMap;

use safetensors::tensor::TensorInfo;
use unskew_store::{Error, Number, Object, Result, Store, formats::safetensors_index};

use crate::{Folder, folder::inside};

/// A tensor is read in pieces, so that loading takes little more memory than the model.
const PIECE_VALUES: usize = 1 << 20;

pub struct Weights<'a> {
    store: &'a Store,
    /// Their offsets are from the start of the file.
    tensors: BTreeMap<String, (&'a Object, TensorInfo)>,
    prefix: String,
}

impl<'a> Weights<'a> {
    /// Those of the module in `path`.
    pub fn open(store: &'a Store, folder: &'a Folder, path: &str) -> Result<Self> {
        let start = inside(path, "model");
        let is_own = |name: &str| {
            name.strip_prefix(&start).is_some_and(|rest| rest.ends_with(".safetensors") && !rest.contains('/'))
        };
        let mut tensors = BTreeMap::new();
        for (_, object) in folder.files.iter().filter(|(name, _)| is_own(name)) {
            let index = safetensors_index(store, object).map_err(|error| error.about(object.name()))?;
            tensors.extend(index.into_iter().map(|(name, info)| (name, (object, info))));
        }
        if tensors.is_empty() {
            return Err(folder.lacks(&format!("{start}.safetensors")).fix("save it again with sentence-transformers"));
        }
        Ok(Self { store, tensors, prefix: String::new() })
    }

    /// From now on, names have the prefix that this one has, such as `bert.` in a model with a head.
    pub fn root_at(&mut self, name: &str) {
        self.prefix = self.tensors.keys().find_map(|own| own.strip_suffix(name)).unwrap_or_default().to_owned();
    }

    /// Of all its tensors, as f32.
    pub fn bytes(&self) -> u64 {
        let values =
            |info: &TensorInfo| info.data_offsets.1.saturating_sub(info.data_offsets.0) * 8 / info.dtype.bitsize();
        self.tensors.values().map(|(_, info)| 4 * values(info) as u64).sum()
    }

    fn find(&self, name: &str) -> Option<&(&'a Object, TensorInfo)> {
        let name = format!("{}{name}", self.prefix);
        // The first BERTs kept TensorFlow's names.
        let old = || name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta");
        self.tensors.get(&name).or_else(|| self.tensors.get(&old()))
    }

    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        self.find(name).map(|(_, info)| &info.shape[..])
    }

    /// A tensor's values, which must have this shape.
    pub fn values(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let (object, info) =
            self.find(name).ok_or_else(|| Error::input(format!("the model's weights have no {name}")))?;
        let wrong = |what: String| Error::input(format!("the tensor {name} {what}")).about(object.name());
        let number = Number::of_tensor(info.dtype)
            .ok_or_else(|| wrong(format!("is of {}, and a quantised model cannot be run", info.dtype)))?;
        let size = number.size();
        let (start, end) = info.data_offsets;
        if info.shape != shape {
            return Err(wrong(format!("has the shape {:?}, where the model's settings need {shape:?}", info.shape)));
        } else if shape.iter().try_fold(size, |bytes, &side| bytes.checked_mul(side)) != end.checked_sub(start)
            || end <= start
        {
            return Err(wrong("does not have the values of its shape".to_owned()));
        }
        let mut values = Vec::with_capacity((end - start) / size);
        for from in (start..end).step_by(PIECE_VALUES * size) {
            let bytes = self.store.read(object, from as u64..end.min(from + PIECE_VALUES * size) as u64)?;
            values.extend(number.singles(&bytes));
        }
        Ok(values)
    }

    /// A table with any number of rows.
    pub fn table(&self, name: &str, width: usize) -> Result<Vec<f32>> {
        let rows = self.shape(name).and_then(<[usize]>::first).copied().unwrap_or_default();
        self.values(name, &[rows, width])
    }

    /// Zeros, if the layer has none.
    pub fn bias(&self, layer: &str, width: usize) -> Result<Vec<f32>> {
        let name = format!("{layer}.bias");
        if self.find(&name).is_some() { self.values(&name, &[width]) } else { Ok(vec![0.0; width]) }
    }
}
