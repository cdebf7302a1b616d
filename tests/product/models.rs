//! Models' token tables, from a folder and from a hub of our own.

use std::collections::BTreeMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::json;

use crate::data::{DIM, WORDS, vocabulary};
use crate::harness::Folder;
use crate::servers::{Coordinator, web};

const TABLE: &str = "bert.embeddings.word_embeddings.weight";
const ROW_BYTES: usize = 4 * DIM;

fn letters(number: usize) -> String {
    format!("{number:04}").bytes().map(|digit| char::from(digit - b'0' + b'a')).collect()
}

/// A sharded model whose head is stored as a copy of the table. Rows 2 and 3 are special, and the last is padding.
fn model() -> Folder {
    let folder = Folder::new();
    let table: Vec<u8> = vocabulary()
        .iter()
        .flat_map(|(_, vector)| vector.iter().flat_map(|&value| (value as f32).to_le_bytes()))
        .collect();
    let file = |tensors: &[(&str, usize)]| {
        let views = tensors.iter().map(|&(name, rows)| {
            (name, TensorView::new(Dtype::F32, vec![rows, DIM], &table[..rows * ROW_BYTES]).unwrap())
        });
        safetensors::serialize(views, None).unwrap()
    };
    folder.write(
        "model/model-00001-of-00002.safetensors",
        file(&[("bert.a.weight", 3), (TABLE, WORDS), ("bert.z.weight", 5)]),
    );
    folder.write("model/model-00002-of-00002.safetensors", file(&[("cls.predictions.decoder.weight", WORDS)]));
    folder.write(
        "model/model.safetensors.index.json",
        json!({"weight_map": {TABLE: "model-00001-of-00002.safetensors"}}).to_string(),
    );
    folder.write("model/config.json", json!({"architectures": ["BertForMaskedLM"]}).to_string());
    let token = |row: usize| {
        ["he", "she", "[CLS]", "[unused0]", "##s"].get(row).map_or_else(|| letters(row), |&token| token.to_owned())
    };
    let vocab: BTreeMap<String, usize> = (0..WORDS - 1).map(|row| (token(row), row)).collect();
    let tokenizer = json!({"normalizer": {"type": "BertNormalizer", "lowercase": true}, "model": {"continuing_subword_prefix": "##", "vocab": vocab}});
    folder.write("model/tokenizer.json", tokenizer.to_string());
    folder.write("model/pytorch_model.bin", "the old table");
    folder
}

#[test]
fn a_model_comes_out_with_only_its_token_table_changed() {
    let folder = model();
    let said = folder.ok("debias model --axis HÉ,She --out out --metrics linear_probe").out;
    for phrase in [
        "Only the input token table",
        "sentence embeddings need their own run",
        "head is tied",
        "left out: pytorch_model.bin",
    ] {
        assert!(said.contains(phrase), "{said}");
    }
    let (mut before, after) = (folder.files("model"), folder.files("out/mp/model"));
    before.remove("pytorch_model.bin");
    assert!(before.keys().eq(after.keys()));
    assert!(before.iter().all(|(name, bytes)| name.ends_with(".safetensors") || *bytes == after[name]));
    let tensor = |files: &BTreeMap<String, Vec<u8>>, part: u32, name: &str| {
        SafeTensors::deserialize(&files[&format!("model-0000{part}-of-00002.safetensors")])
            .unwrap()
            .tensor(name)
            .unwrap()
            .data()
            .to_vec()
    };
    assert!(["bert.a.weight", "bert.z.weight"].iter().all(|name| tensor(&before, 1, name) == tensor(&after, 1, name)));
    let (old, new) = (tensor(&before, 1, TABLE), tensor(&after, 1, TABLE));
    assert!(new == tensor(&after, 2, "cls.predictions.decoder.weight"));
    let unchanged = old.chunks(ROW_BYTES).zip(new.chunks(ROW_BYTES)).enumerate().filter(|(_, (old, new))| old == new);
    assert_eq!(unchanged.map(|(row, _)| row).collect::<Vec<_>>(), [2, 3, WORDS - 1]);
}

#[test]
fn a_name_in_an_index_never_becomes_a_path() {
    let folder = model();
    folder.write("secret.safetensors", folder.read("model/model-00001-of-00002.safetensors"));
    folder.write(
        "model/model.safetensors.index.json",
        json!({"weight_map": {TABLE: "../secret.safetensors"}}).to_string(),
    );
    folder.refuses("inspect model", &["not among its files"]);
}

#[test]
fn a_model_is_fetched_from_the_hub_once_with_the_token() {
    let mut folder = model();
    let files = folder.files("model");
    let (endpoint, requests) = web(move |path| match path.strip_prefix("/org/tiny/resolve/abc/") {
        Some(name) => ("200 OK".to_owned(), files[name].clone()),
        None if path.starts_with("/api/models/org/tiny/") => {
            let siblings: Vec<_> = files
                .keys()
                .map(String::as_str)
                .chain(["../evil.json"])
                .map(|name| json!({"rfilename": name}))
                .collect();
            ("200 OK".to_owned(), json!({"sha": "abc", "siblings": siblings}).to_string().into())
        }
        None => ("404 Not Found".to_owned(), Vec::new()),
    });
    for (name, value) in
        [("HF_ENDPOINT", endpoint), ("HF_HOME", folder.url("home")), ("HF_TOKEN", "hf_secret".to_owned())]
    {
        folder.set(name, value);
    }
    folder.ok("debias model --out local --metrics none");
    let coordinator = Coordinator::start(&folder, &format!("--allow hf://org {}", folder.url("far")));
    let _worker = coordinator.worker(&folder, "");
    folder.ok(&format!("debias hf://org/tiny --out far --metrics none --coordinator {}", coordinator.api));
    assert!(folder.files("far/mp") == folder.files("local/mp"));
    assert!(!folder.path("home/hub").exists(), "a coordinator's own disk may be smaller than the model");
    requests.lock().unwrap().clear();

    folder.ok("debias hf://org/tiny --out fetched --metrics none");
    assert!(folder.files("fetched/mp") == folder.files("local/mp"));
    assert!(folder.path("home/hub/models--org--tiny/snapshots/abc/config.json").exists());
    assert!(
        requests
            .lock()
            .unwrap()
            .drain(..)
            .all(|head| head.contains("authorization: Bearer hf_secret") && !head.contains("pytorch"))
    );
    folder.ok("inspect hf://org/tiny");
    assert_eq!(requests.lock().unwrap().len(), 1);
    folder.refuses("inspect hf://org/absent", &["404", "HF_TOKEN"]);
    requests.lock().unwrap().clear();
    folder.set("HF_HUB_OFFLINE", 1);
    folder.ok("inspect hf://org/tiny");
    folder.refuses("inspect hf://org/other", &["not cached", "HF_HUB_OFFLINE"]);
    assert!(requests.lock().unwrap().is_empty());

    folder.set("HF_HUB_OFFLINE", "false");
    folder.set("HF_TOKEN", "");
    folder.set("HF_TOKEN_PATH", folder.url("saved-token"));
    folder.write("saved-token", "hf_saved\n");
    folder.ok("inspect hf://org/tiny@v2");
    let head = requests.lock().unwrap().remove(0);
    assert!(head.starts_with("GET /api/models/org/tiny/revision/v2 ") && head.contains("Bearer hf_saved"), "{head}");
    assert_eq!(folder.text("home/hub/models--org--tiny/refs/v2"), "abc");
}
