//! Which files of a model's folder go into its copy: all but other forms of its weights, which would still hold the
//! old table.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::names::{file_name, is_hidden};
use crate::{Error, Result, quoted};

const WEIGHTS: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";
const WEIGHT_ENDINGS: [&str; 15] = [
    "safetensors",
    "bin",
    "pt",
    "pth",
    "ckpt",
    "h5",
    "keras",
    "msgpack",
    "ot",
    "onnx",
    "onnx_data",
    "gguf",
    "tflite",
    "npz",
    "pb",
];

fn holds_weights(name: &str) -> bool {
    let name = name.strip_suffix(".index.json").unwrap_or(name);
    name.split('.').skip(1).any(|ending| WEIGHT_ENDINGS.contains(&ending))
}

/// Such as `model-00001-of-00002.safetensors`.
fn is_shard(file: &str) -> bool {
    let numbers = file.strip_prefix("model-").and_then(|rest| rest.strip_suffix(".safetensors"));
    numbers.is_some_and(|numbers| numbers.split("-of-").all(|number| number.parse::<u32>().is_ok()))
}

/// The first folder of a name, with its slash.
fn top_folder(name: &str) -> &str {
    name.find('/').map_or("", |slash| &name[..=slash])
}

/// sentence-transformers keeps its modules in numbered folders.
fn is_module(folder: &str) -> bool {
    folder.split_once('_').is_some_and(|(number, _)| number.parse::<u32>().is_ok())
}

/// The folder with the encoder's own weights and settings.
pub fn home<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let is_weights = |name: &str| name.starts_with("model") && (name.ends_with(".safetensors") || name == INDEX);
    let has_weights = |folder: &&str| {
        names.clone().filter_map(|name| name.strip_prefix(*folder)).any(|name| !name.contains('/') && is_weights(name))
    };
    [""].into_iter().chain(names.clone().map(top_folder).filter(|folder| folder.starts_with("0_"))).find(has_weights)
}

/// The files to copy, and those to leave out. `read` gives the text of one.
pub fn sort<'a>(names: &[&'a str], read: impl Fn(&str) -> Result<String>) -> Result<(Vec<&'a str>, Vec<&'a str>)> {
    let names: Vec<&str> =
        names.iter().copied().filter(|name| !is_hidden(name) || name.ends_with("__init__.py")).collect();
    if names.iter().any(|name| file_name(name) == "adapter_config.json") {
        return Err(Error::input("the model has a LoRA or other PEFT adapter, which unskew does not apply")
            .fix("merge it into the weights with PEFT's merge_and_unload(), and save that model to a new folder"));
    }
    let Some(home) = home(names.iter().copied()) else { return Err(no_weights(&names)) };
    let index = format!("{home}{INDEX}");
    // As in transformers, the single file wins over shards, and a checkpoint such as model_best.safetensors is not read.
    let is_single = names.contains(&format!("{home}{WEIGHTS}").as_str());
    let is_read = |file: &str| if is_single { file == WEIGHTS } else { is_shard(file) };
    let read_files = names.iter().filter(|name| name.strip_prefix(home).is_some_and(is_read));
    let mut weights: BTreeSet<String> = read_files.map(|&name| name.to_owned()).collect();
    if !is_single && names.contains(&index.as_str()) {
        let listed: Value =
            serde_json::from_str(&read(&index)?).map_err(|error| Error::corrupt(error).about(&index))?;
        let shards = listed["weight_map"].as_object().into_iter().flatten().filter_map(|(_, file)| file.as_str());
        weights.extend(shards.map(|shard| format!("{home}{shard}")).chain([index]));
    }
    if let Some(missing) = weights.iter().find(|file| !names.contains(&file.as_str())) {
        return Err(Error::input(format!("the model's index names {}, which is not among its files", quoted(missing))));
    } else if weights.is_empty() {
        return Err(no_weights(&names));
    }
    let exports: BTreeSet<&str> =
        names.iter().filter(|name| holds_weights(name)).map(|name| top_folder(name)).collect();
    Ok(names.into_iter().partition(|name| match top_folder(name) {
        folder if folder == home || folder.is_empty() => weights.contains(*name) || !holds_weights(name),
        folder => is_module(folder) || !exports.contains(folder),
    }))
}

fn no_weights(names: &[&str]) -> Error {
    let folders = names.iter().filter(|name| file_name(name) == WEIGHTS).map(|name| top_folder(name));
    match crate::names::some_of(folders.filter(|folder| !folder.is_empty())) {
        folders if names.contains(&"router_config.json") && !folders.is_empty() => {
            Error::input("the model is a router, with a token table in each of its encoders")
                .fix(format!("name the folder of one: {folders}"))
        }
        _ => Error::input("the model has no model.safetensors").fix("save it again with transformers' save_pretrained"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_is_copied_but_other_forms_of_the_weights() {
        let copied =
            ["LICENSE", "config.json", "model.safetensors", "modeling.py", "bpe.codes", "2_Dense/pytorch_model.bin"];
        let left_out = [
            "model.fp16.safetensors",
            "model_best.safetensors",
            "pytorch_model.bin.index.json",
            "onnx/model.onnx",
            "onnx/config.json",
        ];
        let names = [&copied[..], &left_out, &[".gitattributes"]].concat();
        assert_eq!(sort(&names, |_| unreachable!()).unwrap(), (copied.to_vec(), left_out.to_vec()));
    }
}
