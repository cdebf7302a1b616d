//! The token table of a model: one safetensors file, or a Hugging Face folder of them.

pub mod files;
mod tensors;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use unskew_core::message::{argument, message};

pub use self::tensors::index;
use self::tensors::{choose_table, is_head, is_same, matrices};
use super::{FileTable, Format, Options};
use crate::{Error, Number, Object, Result, Store, names, sheet, vocabulary::Vocabulary};

const HEADED_ARCHITECTURES: [&str; 5] = ["LMHead", "CausalLM", "MaskedLM", "ConditionalGeneration", "PreTraining"];
const VOCABULARY_FILES: [&str; 3] = ["tokenizer.json", "vocab.txt", "vocab.json"];

/// What it takes to write a model again with another token table.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ModelFiles {
    pub tensor: String,
    /// Whether the output head is the same table.
    pub tied: bool,
    /// Files of the source that are not copied.
    pub left_out: Vec<String>,
    /// Other tensors with a row for each token, the output head aside.
    pub(crate) other_tables: Vec<String>,
    pub(crate) files: Vec<ModelFile>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ModelFile {
    pub name: String,
    pub object: Object,
    /// Where it stores the table, in order. Tied weights may be stored more than once.
    pub tables: Vec<Range<u64>>,
}

pub fn open_file(store: &Store, object: &Object, options: &Options) -> Result<FileTable> {
    open(store, &[("model.safetensors".to_owned(), object.clone())], Vec::new(), options)
}

/// Opens the copied files of a model.
pub fn open(store: &Store, files: &[(String, Object)], left_out: Vec<String>, options: &Options) -> Result<FileTable> {
    let home = files::home(files.iter().map(|(name, _)| name.as_str())).unwrap_or_default();
    let file = |wanted: &str| files.iter().find(|(name, _)| name == wanted).map(|(_, object)| object);
    let named = |wanted: &str| file(&format!("{home}{wanted}")).or_else(|| file(wanted));
    let json = |name: &str| -> Result<Value> {
        let Some(object) = named(name) else { return Ok(Value::Null) };
        let text = sheet::read_text(store, object, None)?;
        serde_json::from_str(&text).map_err(|error| Error::corrupt(error).about(object.name()))
    };
    let mut tensors = Vec::new();
    for (file, (_, object)) in files.iter().enumerate().filter(|(_, (name, _))| name.ends_with(".safetensors")) {
        tensors.extend(matrices(store, object, file).map_err(|error| error.about(object.name()))?);
    }
    let table = choose_table(store, &tensors, options.vector_column.as_deref())?;

    let copies = files.iter().cloned().map(|(name, object)| ModelFile { name, object, tables: Vec::new() });
    let config = json("config.json")?;
    let architectures = config["architectures"].to_string();
    let may_tie = config["tie_word_embeddings"] != false;
    let tied = may_tie && HEADED_ARCHITECTURES.iter().any(|name| architectures.contains(name));
    let mut model =
        ModelFiles { tensor: table.name.clone(), tied, left_out, other_tables: Vec::new(), files: copies.collect() };
    for tensor in tensors.iter().filter(|tensor| tensor.matrix.rows == table.matrix.rows) {
        // A head that the configuration unties is a weight of its own, even while it equals the table.
        let may_be_table = tensor.name == table.name || !is_head(tensor) || may_tie;
        let is_table = is_same(store, &table.matrix, &tensor.matrix)? && may_be_table;
        if is_table {
            model.files[tensor.file].tables.push(tensor.matrix.range()?);
        }
        if is_head(tensor) {
            model.tied = is_table;
        } else if !is_table && tensor.name.contains("embed") && !tensor.name.contains("position") {
            model.other_tables.push(tensor.name.clone());
        }
    }
    for file in &mut model.files {
        file.tables.sort_by_key(|table| table.start);
        file.tables.dedup();
    }

    let vocab = options.vocab.as_ref().or_else(|| VOCABULARY_FILES.iter().find_map(|name| named(name)));
    if vocab.is_none() && named("config.json").is_some() {
        let problem = "the model has no tokenizer.json, vocab.txt or vocab.json";
        let fix = message!["save its fast tokenizer into the folder, or give ", argument("vocab")];
        return Err(Error::input(problem).fix(fix));
    }
    let read = |vocab| Vocabulary::read(store, vocab, table.matrix.rows, options.encoding.as_deref());
    let mut vocabulary = vocab.map(read).transpose()?;
    if let Some(vocabulary) = &mut vocabulary {
        vocabulary.configure(&json("tokenizer_config.json")?);
    }
    let mut opened = table.matrix.clone().open(store, Format::Safetensors, vocabulary, options)?;
    if is_head(table) {
        let warning = format!("using {}: tied weights are stored once, so changing it changes both", table.name);
        opened.warnings.push(warning.into());
    }
    if !model.other_tables.is_empty() {
        let others = names::some_of(model.other_tables.iter().map(String::as_str));
        let warning = format!("the model also has a row for each token in {others}, which is unchanged; name it with ");
        opened.warnings.push(message![warning, argument("vector_column"), " to read that"]);
    }
    Ok(FileTable { model: Some(model), ..opened })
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
