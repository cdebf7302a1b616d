//! The matrices of a safetensors file, and which of them is the token table.

use std::collections::BTreeMap;

use safetensors::tensor::TensorInfo;
use serde_json::Value;
use unskew_core::message::{argument, message};

use crate::format::dense::DenseMatrix;
use crate::format::detect;
use crate::limits::SHARD_BYTES;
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

pub struct Tensor {
    pub name: String,
    pub file: usize,
    pub matrix: DenseMatrix,
}

/// The tensors of a safetensors file, with their offsets from its start.
pub fn index(store: &Store, object: &Object) -> Result<BTreeMap<String, TensorInfo>> {
    let head = store.head(object, 4096)?;
    if detect::content(&head, object.size)? != detect::Content::Safetensors {
        return Err(Error::corrupt("no safetensors header"));
    }
    let claimed = head.first_chunk().map_or(0, |&length| u64::from_le_bytes(length));
    let start = 8 + limits::check_header(claimed, object.size - 8)?;
    let header: BTreeMap<String, Value> =
        serde_json::from_slice(&store.read(object, 8..start)?).map_err(Error::corrupt)?;
    let mut tensors = BTreeMap::new();
    for (name, entry) in header {
        let Ok(mut info) = serde_json::from_value::<TensorInfo>(entry) else { continue };
        let (from, to) = info.data_offsets;
        info.data_offsets = (from.saturating_add(start as usize), to.saturating_add(start as usize));
        if info.data_offsets.1 as u64 > object.size {
            return Err(Error::truncated());
        }
        tensors.insert(name, info);
    }
    Ok(tensors)
}

/// The two-dimensional float tensors of a file.
pub fn matrices(store: &Store, object: &Object, file: usize) -> Result<Vec<Tensor>> {
    let index = index(store, object)?;
    if index.contains_key("mapping") && index.contains_key("embeddings") {
        let problem = "this Model2Vec model has a quantised vocabulary: its tokens share rows through \"mapping\"";
        let fix = "embed your texts with it and debias those vectors, or distil it without vocabulary_quantization";
        return Err(Error::input(problem).fix(fix));
    }
    let mut tensors = Vec::new();
    for (name, TensorInfo { dtype, shape, data_offsets: (from, to) }) in index {
        let (Some(number), &[rows, dim]) = (Number::of_tensor(dtype), &shape[..]) else {
            continue;
        };
        let (offset, rows, dim) = (from as u64, rows as u64, dim as u64);
        let matrix =
            DenseMatrix { object: object.clone(), offset, rows, dim, number, big_endian: false, column_major: false };
        if matrix.range()?.end != to as u64 {
            return Err(Error::corrupt(format!("the tensor {} is not the size of its shape", quoted(&name))));
        }
        tensors.push(Tensor { name, file, matrix });
    }
    Ok(tensors)
}

fn is_called(tensor: &Tensor, ending: &str) -> bool {
    tensor.name.strip_suffix(ending).is_some_and(|before| before.is_empty() || before.ends_with('.'))
}

pub fn is_head(tensor: &Tensor) -> bool {
    HEAD_NAMES.iter().any(|name| is_called(tensor, name))
}

pub fn choose_table<'a>(store: &Store, tensors: &'a [Tensor], asked: Option<&str>) -> Result<&'a Tensor> {
    let called = |name: &&str| tensors.iter().filter(|tensor| is_called(tensor, name)).collect::<Vec<_>>();
    let mut usual = TABLE_NAMES.iter().chain(&HEAD_NAMES[..1]).map(called);
    let candidates = match asked {
        Some(name) => called(&name),
        None => usual.find(|found| !found.is_empty()).unwrap_or_else(|| tensors.iter().collect()),
    };
    if let [first, others @ ..] = &candidates[..] {
        let mut are_same = true;
        for other in others {
            are_same = are_same && is_same(store, &first.matrix, &other.matrix)?;
        }
        if are_same {
            return Ok(first);
        }
    }
    let mut largest: Vec<&Tensor> = tensors.iter().collect();
    largest.sort_by_key(|tensor| std::cmp::Reverse(tensor.matrix.rows));
    let names = crate::names::first(8, largest.iter().map(|tensor| &tensor.name));
    let problem = format!("it is not clear which tensor is the token table, among the float matrices [{names}]");
    Err(Error::input(problem).fix(message!["name it with ", argument("vector_column")]))
}

pub fn is_same(store: &Store, a: &DenseMatrix, b: &DenseMatrix) -> Result<bool> {
    if (a.rows, a.dim, a.number) != (b.rows, b.dim, b.number) {
        return Ok(false);
    }
    let size = if (&a.object, a.offset) == (&b.object, b.offset) { 0 } else { a.range()?.end - a.offset };
    for start in (0..size).step_by(SHARD_BYTES / 4) {
        let piece = |of: &DenseMatrix| {
            store.read(&of.object, of.offset + start..of.offset + size.min(start + SHARD_BYTES as u64 / 4))
        };
        if piece(a)? != piece(b)? {
            return Ok(false);
        }
    }
    Ok(true)
}
