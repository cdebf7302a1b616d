//! An affine eraser as one more module of a sentence-transformers model. Nothing is run, so any architecture will do.

use std::io::Write;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Serialize;
use serde_json::Value;
use unskew_core::Eraser;
use unskew_core::message::{Message, argument, message};
use unskew_math::{Matrix, vector::cast};
use unskew_store::{Error, Object, Result, Store, output::Output};

use crate::Folder;
use crate::folder::inside;
use crate::modules::{DENSE, DenseConfig, LIST, ModelSettings, Module, NORMALIZE, POOLING, TRANSFORMER};
use crate::pooling::Pooling;

/// The model card, which the caller writes.
pub const CARD: &str = "README.md";
/// A Dense module has the square of this many values.
const MOST_DIMENSIONS: usize = 16_384;
/// Its weight is computed and written in blocks of about this many values.
const BLOCK_VALUES: usize = 1 << 22;

/// The files of a model with an eraser in it.
#[derive(Default)]
pub struct Folded {
    copied: Vec<(String, Object)>,
    made: Vec<(String, Content)>,
    pub warnings: Vec<Message>,
}

enum Content {
    Text(String),
    /// The weights of a Dense module that applies this eraser.
    DenseWeights(unskew_math::Projection),
}

/// Whether a model can hold it.
pub fn is_foldable(eraser: &Eraser) -> bool {
    eraser.space().as_affine().is_some()
}

/// The length of the vectors that the last module gives, where its settings tell.
fn output_dim(store: &Store, folder: &Folder, modules: &[Module]) -> Result<Option<usize>> {
    let Some(last) = modules.iter().rfind(|module| module.kind() != NORMALIZE) else { return Ok(None) };
    Ok(match last.kind() {
        DENSE => Some(folder.json::<DenseConfig>(store, &last.config())?.out_features),
        POOLING => {
            let config: Value = folder.json(store, &last.config())?;
            let width = config["embedding_dimension"].as_u64().or(config["word_embedding_dimension"].as_u64());
            let pooling = Pooling::new(&config)?;
            width.map(|width| pooling.dim(width as usize))
        }
        _ => None,
    })
}

/// The header of a safetensors file with a bias and then a square weight. The library writes only whole tensors.
fn dense_header(dim: usize) -> Result<Vec<u8>> {
    let tensor = |shape, data_offsets| TensorInfo { dtype: Dtype::F32, shape, data_offsets };
    let row_bytes = dim * size_of::<f32>();
    let tensors = vec![
        ("linear.bias".to_owned(), tensor(vec![dim], (0, row_bytes))),
        ("linear.weight".to_owned(), tensor(vec![dim, dim], (row_bytes, (dim + 1) * row_bytes))),
    ];
    let mut json = serde_json::to_vec(&Metadata::new(None, tensors).map_err(Error::system)?).map_err(Error::system)?;
    json.resize(json.len().next_multiple_of(8), b' ');
    Ok([&(json.len() as u64).to_le_bytes()[..], &json].concat())
}

/// Bias left·rightᵀ·center and weight I − left·rightᵀ, as a safetensors file.
fn write_dense_weights(map: &unskew_math::Projection, out: &mut dyn Write) -> Result<()> {
    let dim = map.dim();
    out.write_all(&dense_header(dim)?)?;
    let mut write = |matrix: &Matrix| out.write_all(bytemuck::cast_slice(&cast::<f64, f32>(matrix.values())));
    write(&Matrix::from_values(dim, &map.center).dots(&map.right).times(&map.left))?;
    let block_rows = BLOCK_VALUES / dim;
    for first in (0..dim).step_by(block_rows) {
        let end = dim.min(first + block_rows);
        let left = Matrix::from_rows(end - first, map.left.rows().map(|direction| &direction[first..end]));
        let mut kept = left.cross(&map.right).scaled(-1.0);
        for row in first..end {
            kept.row_mut(row - first)[row] += 1.0;
        }
        write(&kept)?;
    }
    Ok(())
}

impl Folded {
    pub fn new(store: &Store, folder: &Folder, eraser: &Eraser) -> Result<Self> {
        let map = &eraser.space().as_affine().ok_or_else(|| {
            Error::input(format!("the eraser of {} is not affine, so no model can hold it", eraser.origin().method))
                .fix("apply it to the model's vectors, or fold the eraser of another method")
        })?;
        ModelSettings::read(store, folder)?;
        let mut folded = Self::default();
        let (mut modules, dim) = match folder.optional_json::<Vec<Module>>(store, LIST)? {
            Some(modules) => (modules.clone(), output_dim(store, folder, &modules)?),
            None => folded.default_modules(store, folder)?,
        };
        folded.check_dim(eraser.dim(), dim)?;
        let mut normalize = modules.pop_if(|last| last.kind() == NORMALIZE);
        let normalizes = normalize.is_some();
        if normalizes {
            let has_bias = map.center.iter().any(|&value| value != 0.0);
            if has_bias && !eraser.origin().is_before_unit_length {
                modules.extend(normalize.take());
                folded.warnings.push(
                    message!["this eraser has a bias, so it goes after Normalize. text-embeddings-inference ignores that order, and \
                     would not erase: for it, fit the eraser again without ", argument("no_normalize")],
                );
            }
            if !eraser.space().has_unit_length() {
                folded.warnings.push(
                    "the model still gives unit vectors, so they are those of `unskew apply` scaled to length 1".into(),
                );
            }
        }
        let unused = |kind: &str, modules: &[Module]| {
            let is_free = |path: &String| {
                modules.iter().all(|module| module.path != *path)
                    && folder.files.iter().all(|(name, _)| !name.starts_with(path))
            };
            let path = (modules.len()..).map(|number| format!("{number}_{kind}")).find(is_free);
            Module::new(kind, &path.unwrap_or_default())
        };
        let dense = unused(DENSE, &modules);
        folded.add_dense(&dense, map)?;
        modules.push(dense);
        if normalizes || eraser.space().has_unit_length() {
            modules.push(normalize.unwrap_or_else(|| unused(NORMALIZE, &modules)));
        }
        for (index, module) in modules.iter_mut().enumerate() {
            module.idx = index;
            module.name = index.to_string();
            module.use_old_spelling();
        }
        folded.add_json(LIST.to_owned(), &modules)?;
        let is_copied = |name: &String| name != CARD && folded.made.iter().all(|(own, _)| own != name);
        folded.copied = folder.files.iter().filter(|(name, _)| is_copied(name)).cloned().collect();
        if !folder.left_out.is_empty() {
            let names = unskew_core::message::examples(&folder.left_out);
            let warning = format!("other forms of the model would not hold the eraser, and are left out: {names}");
            folded.warnings.push(warning.into());
        }
        Ok(folded)
    }

    fn check_dim(&mut self, own: usize, of_model: Option<usize>) -> Result<()> {
        if let Some(dim) = of_model.filter(|&dim| dim != own) {
            let problem = format!("the eraser is for vectors of {own} dimensions, and the model's have {dim}");
            return Err(Error::input(problem).fix("use one that was fitted on this model's vectors"));
        } else if own > MOST_DIMENSIONS {
            let problem = format!("the eraser has {own} dimensions, over a model's limit of {MOST_DIMENSIONS}");
            return Err(Error::input(problem));
        } else if of_model.is_none() {
            let warning =
                format!("the model's settings do not tell whether its vectors have the eraser's {own} dimensions");
            self.warnings.push(warning.into());
        }
        Ok(())
    }

    /// What sentence-transformers gives a plain transformer, and the length of its vectors.
    fn default_modules(&mut self, store: &Store, folder: &Folder) -> Result<(Vec<Module>, Option<usize>)> {
        let config: Value = folder.json(store, "config.json")?;
        let width = ["hidden_size", "dim", "d_model", "n_embd"].iter().find_map(|name| config[name].as_u64());
        let width = width.ok_or_else(|| folder.lacks(LIST).fix("save it with sentence-transformers first"))? as usize;
        let is_causal = config["architectures"][0].as_str().is_some_and(|name| name.ends_with("ForCausalLM"));
        let pooling = Module::new(POOLING, "1_Pooling");
        self.add_json(pooling.config(), &Pooling::default_config(width, is_causal && config["is_causal"] != false))?;
        Ok((vec![Module::new(TRANSFORMER, ""), pooling], Some(width)))
    }

    fn add_dense(&mut self, module: &Module, map: &unskew_math::Projection) -> Result<()> {
        let config = DenseConfig {
            in_features: map.dim(),
            out_features: map.dim(),
            bias: Some(true),
            activation_function: Some("torch.nn.modules.linear.Identity".to_owned()),
            use_residual: false,
        };
        self.made.push((inside(&module.path, "model.safetensors"), Content::DenseWeights(map.clone())));
        self.add_json(module.config(), &config)
    }

    fn add_json(&mut self, name: String, value: &impl Serialize) -> Result<()> {
        let text = serde_json::to_string_pretty(value).map_err(Error::system)? + "\n";
        self.made.push((name, Content::Text(text)));
        Ok(())
    }

    /// Each file's name under `prefix`, the card's too. The model's own weights come last, so that it never loads
    /// without its eraser.
    pub fn names(&self, prefix: &str) -> Vec<String> {
        let made = self.made.iter().map(|(name, _)| name.as_str());
        let names = made.chain([CARD]).chain(self.copied.iter().map(|(name, _)| name.as_str()));
        names.map(|name| format!("{prefix}{name}")).collect()
    }

    /// The model's own files, each with its name under `prefix`.
    pub fn copies(&self, prefix: &str) -> Vec<(String, Object)> {
        self.copied.iter().map(|(name, object)| (format!("{prefix}{name}"), object.clone())).collect()
    }

    /// Writes all but the [`Self::copies`].
    pub fn write(&self, output: &Output, prefix: &str, card: &str) -> Result<()> {
        for (name, content) in &self.made {
            output.stream(&format!("{prefix}{name}"), |out| match content {
                Content::Text(text) => Ok(out.write_all(text.as_bytes())?),
                Content::DenseWeights(map) => write_dense_weights(map, out),
            })?;
        }

        output.put(&format!("{prefix}{CARD}"), card.as_bytes())
    }
}
