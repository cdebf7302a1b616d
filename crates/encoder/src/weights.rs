//! The tensors of a module, read one at a time as f32, and written again with some replaced.

use std::collections::BTreeMap;
use std::io::Write;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use unskew_store::{Error, Number, Object, Result, Store, formats::safetensors_index};

use crate::{Folder, folder::inside};

/// A tensor is read in pieces, so that loading takes little more memory than the model.
const PIECE_VALUES: usize = 1 << 20;

/// The start of a safetensors file with these tensors in order. The library writes only tensors that are held whole.
pub fn header<'a>(tensors: impl IntoIterator<Item = (&'a str, Dtype, Vec<usize>)>) -> Result<Vec<u8>> {
    let mut end = 0usize;
    let place = |(name, dtype, shape): (&str, Dtype, Vec<usize>)| {
        let start = end;
        end = end.saturating_add(shape.iter().fold(dtype.bitsize(), |bits, &side| bits.saturating_mul(side)) / 8);
        (name.to_owned(), TensorInfo { dtype, shape, data_offsets: (start, end) })
    };
    // Older releases of transformers refuse a file that does not name its framework.
    let framework = [("format".to_owned(), "pt".to_owned())].into();
    let metadata = Metadata::new(Some(framework), tensors.into_iter().map(place).collect()).map_err(Error::corrupt)?;
    let mut json = serde_json::to_vec(&metadata).map_err(Error::system)?;
    json.resize(json.len().next_multiple_of(8), b' ');
    Ok([&(json.len() as u64).to_le_bytes()[..], &json].concat())
}

pub struct Weights<'a> {
    store: &'a Store,
    files: Vec<&'a (String, Object)>,
    /// Their offsets are from the start of the file.
    tensors: BTreeMap<String, (&'a Object, TensorInfo)>,
    prefix: String,
}

impl<'a> Weights<'a> {
    /// Those of the module in `path`.
    pub fn open(store: &'a Store, folder: &'a Folder, path: &str) -> Result<Self> {
        let start = inside(path, "model");
        let is_weights = |name: &str| {
            name.strip_prefix(&start).is_some_and(|rest| rest.ends_with(".safetensors") && !rest.contains('/'))
        };
        // Without the single file, they are in shards.
        let single = folder.files.iter().find(|(name, _)| *name == format!("{start}.safetensors"));
        let files = single
            .map_or_else(|| folder.files.iter().filter(|(name, _)| is_weights(name)).collect(), |file| vec![file]);
        let mut tensors = BTreeMap::new();
        for (_, object) in files.iter().copied() {
            let index = safetensors_index(store, object).map_err(|error| error.about(object.name()))?;
            tensors.extend(index.into_iter().map(|(name, info)| (name, (object, info))));
        }
        if tensors.is_empty() {
            return Err(folder.lacks(&format!("{start}.safetensors")).fix("save it again with sentence-transformers"));
        }
        Ok(Self { store, files, tensors, prefix: String::new() })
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

    /// What the files call a tensor.
    fn stored_name(&self, name: &str) -> String {
        let name = format!("{}{name}", self.prefix);
        // The first BERTs kept TensorFlow's names.
        let old = name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta");
        if self.tensors.contains_key(&old) && !self.tensors.contains_key(&name) { old } else { name }
    }

    fn find(&self, name: &str) -> Option<&(&'a Object, TensorInfo)> {
        self.tensors.get(&self.stored_name(name))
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

    pub fn is_sharded(&self) -> bool {
        self.files.len() > 1
    }

    /// The files in which some tensors get these `shapes` and `values`, written to scratch. Each keeps its number type.
    /// A new tensor goes after those that are replaced, and has their type.
    pub fn replaced(
        &self,
        shapes: &BTreeMap<String, Vec<usize>>,
        values: impl Fn(&str) -> Result<Vec<f64>>,
    ) -> Result<Vec<(String, Object)>> {
        let changed: BTreeMap<String, &String> = shapes.keys().map(|name| (self.stored_name(name), name)).collect();
        let mut written = Vec::new();
        for (file, object) in self.files.iter().copied() {
            let own = self.tensors.iter().filter(|(_, (holder, _))| *holder == object);
            let mut own: Vec<_> = own.map(|(stored, (_, info))| (stored, info)).collect();
            own.sort_by_key(|(_, info)| info.data_offsets);
            let Some(&(_, replaced)) = own.iter().find(|(stored, _)| changed.contains_key(*stored)) else { continue };
            own.extend(changed.keys().filter(|&stored| !self.tensors.contains_key(stored)).map(|new| (new, replaced)));
            let shape =
                |stored, info: &TensorInfo| changed.get(stored).map_or(&info.shape, |&name| &shapes[name]).clone();
            let mut out = self.store.create_scratch()?;
            out.write_all(&header(
                own.iter().map(|&(stored, info)| (stored.as_str(), info.dtype, shape(stored, info))),
            )?)?;
            for (stored, info) in own {
                let (start, end) = info.data_offsets;
                let Some((name, number)) = changed.get(stored).zip(Number::of_tensor(info.dtype)) else {
                    std::io::copy(&mut self.store.reader(object, start as u64..end as u64), &mut out)?;
                    continue;
                };
                let too_large = || Error::input(format!("a new value of {stored} is too large for {}", number.name()));
                out.write_all(&number.bytes(&values(name)?).ok_or_else(too_large)?)?;
            }
            written.push((file.clone(), out.finish()?));
        }
        Ok(written)
    }
}
