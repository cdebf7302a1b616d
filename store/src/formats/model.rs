//! The token table of a model: one safetensors file, or a Hugging Face folder of them.

use std::collections::BTreeMap;
use std::ops::Range;

use safetensors::Dtype;
use safetensors::tensor::TensorInfo;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::dense::Matrix;
use super::{Format, Opened, Options};
use crate::dataset::SHARD_BYTES;
use crate::vocabulary::Vocabulary;
use crate::{Error, Number, Object, Result, Store, limits, quoted};

/// What architectures call their input table, most specific first.
const TABLE_NAMES: [&str; 12] = [
    "shared.weight",
    "word_embeddings.weight",
    "embed_tokens.weight",
    "wte.weight",
    "tok_embeddings.weight",
    "embed_in.weight",
    "token_embedding.weight",
    "word_embedding.weight",
    "tokens_embed.weight",
    "embeddings.weight",
    "embedding.weight",
    "embeddings",
];
const HEAD_NAMES: [&str; 3] = ["lm_head.weight", "decoder.weight", "embed_out.weight"];
const HEADED_ARCHITECTURES: [&str; 5] = ["LMHead", "CausalLM", "MaskedLM", "ConditionalGeneration", "PreTraining"];
const VOCABULARY_FILES: [&str; 3] = ["tokenizer.json", "vocab.txt", "vocab.json"];

/// What it takes to write a model again with another token table.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Model {
    pub tensor: String,
    /// Whether the output head is the same table.
    pub tied: bool,
    /// Files of the source that are not copied.
    pub left_out: Vec<String>,
    pub(crate) files: Vec<ModelFile>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ModelFile {
    pub name: String,
    pub object: Object,
    /// Where it stores the table, in order. Tied weights may be stored more than once.
    pub tables: Vec<Range<u64>>,
}

/// Whether a file of a model's folder is safetensors, configuration or tokenizer.
/// Weights in any other form would still hold the old table.
pub fn is_copied(name: &str) -> bool {
    let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
    // sentence-transformers keeps its modules in numbered folders.
    let is_module = folder.starts_with(|letter: char| letter.is_ascii_digit()) && !folder.contains('/');
    let is_weights = file.starts_with("model") && file.ends_with(".safetensors") && file.matches('.').count() == 1;
    let is_setting =
        file.ends_with(".json") && (!file.ends_with(".index.json") || file == "model.safetensors.index.json");
    let is_tokenizer = ["vocab.txt", "merges.txt", "chat_template.jinja"].contains(&file) || file.ends_with(".model");
    (folder.is_empty() || is_module) && !file.starts_with(['_', '.']) && (is_weights || is_setting || is_tokenizer)
}

struct Tensor {
    name: String,
    file: usize,
    matrix: Matrix,
}

/// The two-dimensional float tensors of a file.
fn matrices(store: &Store, object: &Object, file: usize) -> Result<Vec<Tensor>> {
    let head = store.head(object, 4096)?;
    if super::detect::content(&head, object.size)? != super::detect::Content::Safetensors {
        return Err(Error::corrupt("no safetensors header"));
    }
    let claimed = head.first_chunk().map_or(0, |&length| u64::from_le_bytes(length));
    let start = 8 + limits::check_header(claimed, object.size - 8)?;
    let header: BTreeMap<String, Value> =
        serde_json::from_slice(&store.read(object, 8..start)?).map_err(Error::corrupt)?;
    let mut tensors = Vec::new();
    for (name, entry) in header {
        let Ok(TensorInfo { dtype, shape, data_offsets: (from, to) }) = serde_json::from_value(entry) else { continue };
        if start.saturating_add(to as u64) > object.size {
            return Err(Error::truncated());
        }
        let numbers = [
            (Dtype::F16, Number::F16),
            (Dtype::BF16, Number::Bf16),
            (Dtype::F32, Number::F32),
            (Dtype::F64, Number::F64),
        ];
        let (Some(&(_, number)), &[rows, dim]) = (numbers.iter().find(|(own, _)| *own == dtype), &shape[..]) else {
            continue;
        };
        let (offset, rows, dim) = (start.saturating_add(from as u64), rows as u64, dim as u64);
        let matrix =
            Matrix { object: object.clone(), offset, rows, dim, number, big_endian: false, column_major: false };
        if matrix.range()?.end != start + to as u64 {
            return Err(Error::corrupt(format!("the tensor {} is not the size of its shape", quoted(&name))));
        }
        tensors.push(Tensor { name, file, matrix });
    }
    Ok(tensors)
}

fn is_called(tensor: &Tensor, ending: &str) -> bool {
    tensor.name.strip_suffix(ending).is_some_and(|before| before.is_empty() || before.ends_with('.'))
}

fn is_head(tensor: &Tensor) -> bool {
    HEAD_NAMES.iter().any(|name| is_called(tensor, name))
}

fn choose_table<'a>(store: &Store, tensors: &'a [Tensor], asked: Option<&str>) -> Result<&'a Tensor> {
    let called = |name: &&str| {
        Some(tensors.iter().filter(|tensor| is_called(tensor, name)).collect::<Vec<_>>())
            .filter(|found| !found.is_empty())
    };
    let candidates = match asked {
        Some(name) => called(&name),
        None => TABLE_NAMES.iter().chain(&HEAD_NAMES[..1]).find_map(called).or_else(|| Some(tensors.iter().collect())),
    };
    let candidates = candidates.unwrap_or_default();
    if let [first, others @ ..] = &candidates[..]
        && others
            .iter()
            .try_fold(true, |same, other| Ok::<_, Error>(same && is_same(store, &first.matrix, &other.matrix)?))?
    {
        return Ok(first);
    }
    let mut largest: Vec<&Tensor> = tensors.iter().collect();
    largest.sort_by_key(|tensor| std::cmp::Reverse(tensor.matrix.rows));
    let names: Vec<String> = largest.iter().take(8).map(|tensor| quoted(&tensor.name)).collect();
    let problem =
        format!("it is not clear which tensor is the token table, among the float matrices [{}]", names.join(", "));
    Err(Error::input(problem).fix("name it with --vector-column"))
}

fn is_same(store: &Store, a: &Matrix, b: &Matrix) -> Result<bool> {
    if (a.rows, a.dim, a.number) != (b.rows, b.dim, b.number) {
        return Ok(false);
    }
    let size = if (&a.object, a.offset) == (&b.object, b.offset) { 0 } else { a.range()?.end - a.offset };
    for start in (0..size).step_by(SHARD_BYTES / 4) {
        let piece = |of: &Matrix| {
            store.read(&of.object, of.offset + start..of.offset + size.min(start + SHARD_BYTES as u64 / 4))
        };
        if piece(a)? != piece(b)? {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn open_file(store: &Store, object: &Object, options: &Options) -> Result<Opened> {
    open(store, &[("model.safetensors".to_owned(), object.clone())], Vec::new(), options)
}

/// Opens the copied files of a model.
pub fn open(store: &Store, files: &[(String, Object)], left_out: Vec<String>, options: &Options) -> Result<Opened> {
    let named =
        |wanted: &str| files.iter().find(|(name, _)| name.rsplit('/').next() == Some(wanted)).map(|(_, object)| object);
    let json = |name: &str| -> Result<Value> {
        let Some(object) = named(name) else { return Ok(Value::Null) };
        let text = crate::sheet::read_text(store, object, None)?;
        serde_json::from_str(&text).map_err(|error| Error::corrupt(error).about(object.name()))
    };
    let index = json("model.safetensors.index.json")?;
    let mut indexed = index["weight_map"].as_object().into_iter().flatten().filter_map(|(_, file)| file.as_str());
    if let Some(missing) = indexed.find(|file| named(file).is_none()) {
        return Err(Error::input(format!("the model's index names {}, which is not among its files", quoted(missing))));
    }
    let mut tensors = Vec::new();
    for (file, (_, object)) in files.iter().enumerate().filter(|(_, (name, _))| name.ends_with(".safetensors")) {
        tensors.extend(matrices(store, object, file).map_err(|error| error.about(object.name()))?);
    }
    let table = choose_table(store, &tensors, options.vector_column.as_deref())?;

    let copy = |(name, object): &(String, Object)| ModelFile {
        name: name.clone(),
        object: object.clone(),
        tables: Vec::new(),
    };
    let mut model =
        Model { tensor: table.name.clone(), tied: false, left_out, files: files.iter().map(copy).collect() };
    let config = json("config.json")?;
    let architectures = config["architectures"].to_string();
    model.tied =
        HEADED_ARCHITECTURES.iter().any(|name| architectures.contains(name)) && config["tie_word_embeddings"] != false;
    for tensor in tensors.iter().filter(|tensor| tensor.matrix.rows == table.matrix.rows) {
        let is_table = is_same(store, &table.matrix, &tensor.matrix)?;
        // A head that the configuration unties is a weight of its own, even while it equals the table.
        let is_table =
            is_table && (tensor.name == table.name || !is_head(tensor) || config["tie_word_embeddings"] != false);
        if is_table {
            model.files[tensor.file].tables.push(tensor.matrix.range()?);
        }
        if is_head(tensor) {
            model.tied = is_table;
        }
    }
    for file in &mut model.files {
        file.tables.sort_by_key(|table| table.start);
        file.tables.dedup();
    }

    let vocab = options.vocab.as_ref().or_else(|| VOCABULARY_FILES.iter().find_map(|name| named(name)));
    if vocab.is_none() && named("config.json").is_some() {
        let problem = "the model has no tokenizer.json, vocab.txt or vocab.json";
        return Err(Error::input(problem).fix("save its fast tokenizer into the folder, or give --vocab"));
    }
    let mut vocabulary = vocab.map(|vocab| Vocabulary::read(store, vocab, table.matrix.rows, options)).transpose()?;
    if let Some(vocabulary) = &mut vocabulary {
        vocabulary.configure(&json("tokenizer_config.json")?);
    }
    let mut opened = table.matrix.clone().open(store, Format::Safetensors, vocabulary, options)?;
    if is_head(table) {
        opened
            .warnings
            .push(format!("using {}: tied weights are stored once, so changing it changes both", table.name));
    }
    Ok(Opened { model: Some(model), ..opened })
}

/// The header of a file with the one tensor `embeddings`.
pub fn header(rows: u64, dim: usize, number: Number) -> Vec<u8> {
    let end = rows * (dim * number.size()) as u64;
    let tensor =
        json!({"embeddings": {"dtype": number.name().to_uppercase(), "shape": [rows, dim], "data_offsets": [0, end]}});
    let mut header = tensor.to_string().into_bytes();
    header.resize(header.len().next_multiple_of(8), b' ');
    [&(header.len() as u64).to_le_bytes()[..], &header].concat()
}
