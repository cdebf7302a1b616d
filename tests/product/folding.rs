//! Erasers inside the tiny models: in the last layer, in one more layer, and in Dense modules.

use safetensors::SafeTensors;
use serde_json::{Value, json};
use unskew_core::Eraser;
use unskew_math::Matrix;
use unskew_math::vector::{cosine, difference, norm, unit};

use crate::harness::{Folder, metric, repository};
use crate::sentences::{assert_close, change_json, embedded, vectors, with_bios};

const FIT: &str = "bios.jsonl --label-column gender --metrics none --out out --overwrite";

fn json(folder: &Folder, name: &str) -> Value {
    serde_json::from_str(&folder.text(name)).unwrap()
}

fn least_cosine(found: &[Vec<f64>], wanted: &[Vec<f64>]) -> f64 {
    found.iter().zip(wanted).map(|(found, wanted)| cosine(found, wanted)).fold(1.0, f64::min)
}

fn eraser(folder: &Folder, method: &str) -> Eraser {
    Eraser::from_bytes(&folder.read(&format!("out/{method}/eraser.safetensors"))).unwrap()
}

/// The most that any row has along the directions that a method removed.
fn left_along(folder: &Folder, method: &str, rows: &[Vec<f64>]) -> f64 {
    let eraser = eraser(folder, method);
    let map = eraser.space().affine().unwrap();
    let centred = Matrix::from_rows(map.dim(), rows.iter().map(|row| difference(row, &map.center)));
    centred.dots(&Matrix::from_rows(map.dim(), map.right.rows().map(unit))).largest_magnitude()
}

/// An added layer gives up a column after it has erased. So its rows leave the eraser's subspace, but the classes' means
/// close as they do in the table.
fn assert_as_erased_as_the_table(folder: &Folder, method: &str, original: &[Vec<f64>], found: &[Vec<f64>]) {
    let table = vectors(folder, &format!("out/{method}/embeddings.parquet"));
    let cosine = least_cosine(found, &table);
    // It costs one of the dimensions that the eraser leaves. A real model has hundreds, but these have under 16.
    let left = 16.0 - eraser(folder, method).space().rank() as f64;
    assert!(cosine > (1.0 - left.recip()).sqrt(), "{method}: {cosine}");
    let gap = |rows: &[Vec<f64>]| {
        let mean = |class: usize| Matrix::from_rows(16, rows.iter().skip(class).step_by(2)).mean_row();
        norm(&difference(&mean(0), &mean(1)))
    };
    let [before, exact, folded] = [original, &table, found].map(gap);
    assert!(before - folded > 0.9 * (before - exact).abs(), "{method}: {before}, {exact} and {folded}");
}

/// Changes the values of one of a model's f32 tensors.
fn change_tensor(folder: &Folder, model: &str, ending: &str, change: impl FnOnce(&mut [f32])) {
    let name = format!("{model}/model.safetensors");
    let mut bytes = folder.read(&name);
    let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    let data = tensors.iter().find(|(name, _)| name.ends_with(ending)).unwrap().1.data();
    let start = data.as_ptr().addr() - bytes.as_ptr().addr();
    let mut values: Vec<f32> = data.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value)).collect();
    change(&mut values);
    let changed: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    bytes[start..start + changed.len()].copy_from_slice(&changed);
    folder.write(&name, bytes);
}

/// Gives a model's last norm a dead column, as MiniLM's has.
fn kill_column(folder: &Folder, model: &str, norm: &str) {
    for kind in ["weight", "bias"] {
        change_tensor(folder, model, &format!("{norm}.{kind}"), |values| values[5] *= 1e-30);
    }
}

#[test]
fn each_bert_like_model_holds_the_eraser_in_its_weights() {
    let folder = with_bios(400);
    // Without their own modules, these two have mean pooling.
    ["roberta", "mpnet"]
        .iter()
        .for_each(|model| std::fs::remove_file(folder.path(&format!("{model}/modules.json"))).unwrap());
    for model in ["bert", "distilbert", "roberta", "xlm-roberta", "mpnet"] {
        let said = folder.ok(&format!("debias {FIT} --model {model}")).err;
        assert!(!folder.text("out/mp/model/modules.json").contains("Dense"), "{model}: {said}");
        let found = embedded(&folder, "bios.jsonl", "out/mp/model");
        assert!(least_cosine(&found, &vectors(&folder, "out/mp/embeddings.parquet")) > 0.99, "{model}");
        // This model's weights are bf16.
        let most = if model == "xlm-roberta" { 0.02 } else { 1e-4 }
            * left_along(&folder, "mp", &embedded(&folder, "bios.jsonl", model));
        assert!(left_along(&folder, "mp", &found) < most, "{model}");
    }
}

#[test]
fn an_eraser_that_the_last_norm_would_distort_gets_a_layer_of_its_own() {
    let folder = with_bios(400);
    for (model, norm, layers) in [
        ("bert", "layer.1.output.LayerNorm", "num_hidden_layers"),
        ("distilbert", "layer.1.output_layer_norm", "n_layers"),
    ] {
        kill_column(&folder, model, norm);
        folder.ok(&format!("debias {FIT} --model {model} --method leace,spread --rank 4"));
        for method in ["leace", "spread"] {
            assert_eq!(json(&folder, &format!("out/{method}/model/config.json"))[layers], 3, "{model}, {method}");
            let found = embedded(&folder, "bios.jsonl", &format!("out/{method}/model"));
            assert_as_erased_as_the_table(&folder, method, &embedded(&folder, "bios.jsonl", model), &found);
        }
    }
}

#[test]
fn other_models_get_two_dense_modules_and_say_who_reads_those() {
    let folder = with_bios(400);
    change_json(&folder, "bert/config_sentence_transformers.json", |settings| settings["truncate_dim"] = 10.into());
    for (model, dim) in [("roberta", 12), ("modernbert", 16), ("bert", 10)] {
        let job = format!("bios.jsonl --model {model} --label-column gender --metrics leakage,retrieval");
        let report = folder.report(&format!("debias {job} --method mp,leace,transport --out out --overwrite"));
        let readings = ["original", "leace"].map(|space| metric(&report, space, "leakage/linear"));
        // A tiny random ModernBERT hardly shows gender, so it is here for its modules alone.
        assert!(model == "modernbert" || readings[1] < readings[0] - 0.1, "{model}: {readings:?}");
        for method in ["mp", "leace"] {
            let written = vectors(&folder, &format!("out/{method}/embeddings.parquet"));
            assert_close(&embedded(&folder, "bios.jsonl", &format!("out/{method}/model")), &written, 1e-5, model);
        }
        let modules = json(&folder, "out/mp/model/modules.json");
        let sizes =
            modules.as_array().unwrap().iter().filter(|module| module["type"] == "sentence_transformers.models.Dense");
        let sizes = sizes.map(|module| {
            json(&folder, &format!("out/mp/model/{}/config.json", module["path"].as_str().unwrap()))["out_features"]
                .clone()
        });
        assert!(sizes.collect::<Vec<_>>().ends_with(&[json!(dim - 1), json!(dim)]), "{model}");
        assert_eq!(json(&folder, "out/mp/model/sentence_bert_config.json")["max_seq_length"], 110, "{model}");
        assert!(
            json(&folder, "out/mp/model/1_Pooling/config.json")["pooling_mode_mean_tokens"].is_boolean(),
            "{model}"
        );
        let (warnings, card) = (report.warnings.concat(), folder.text("out/mp/model/README.md"));
        assert!(warnings.contains("Ollama") && card.split("\n## ").next().unwrap().contains("Ollama"), "{warnings}");
        assert!(!folder.path("out/transport/model").exists() && warnings.contains("not affine"));
        let alone = folder.report(&format!("evaluate {job} --out alone --overwrite"));
        for name in ["leakage/kernel", "retrieval/same_label_at_10"] {
            assert!(
                (metric(&alone, "original", name) - metric(&report, "original", name)).abs() < 0.002,
                "{model}, {name}"
            );
        }
    }
}

#[test]
fn a_card_has_the_vector_that_its_model_gives_the_test_sentence() {
    let folder = with_bios(200);
    folder.write("test.txt", "She is a surgeon.\n");
    folder.ok(&format!("debias {FIT} --model bert --method mp,tie"));
    for method in ["mp", "tie"] {
        let card = folder.text(&format!("out/{method}/model/README.md"));
        let expected = card.split("```json").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
        let found = embedded(&folder, "test.txt", &format!("out/{method}/model"));
        assert_close(&found, &[serde_json::from_str(expected).unwrap()], 1e-5, method);
        assert!(
            card.contains("Names still move a ranking") && card.contains("AutoModel.from_pretrained(MODEL)"),
            "{card}"
        );
    }
}

#[test]
fn a_stored_eraser_from_before_normalize_is_folded_there_and_refused_for_unit_vectors() {
    let folder = with_bios(200);
    let sample = std::fs::read(repository().join("tests/samples/v1/before_normalize.safetensors")).unwrap();
    folder.write("old.safetensors", sample);
    folder.ok("embed bios.jsonl --model bert stored.parquet");
    folder.refuses("apply old.safetensors stored.parquet wrong.parquet", &["before its Normalize"]);
    folder.ok("fold old.safetensors bert folded");
    let found = embedded(&folder, "bios.jsonl", "folded");
    change_json(&folder, "bert/modules.json", |modules| drop(modules.as_array_mut().unwrap().pop()));
    folder.ok("embed bios.jsonl --model bert raw.parquet");
    folder.ok("apply old.safetensors raw.parquet erased.parquet");
    assert!(least_cosine(&found, &vectors(&folder, "erased.parquet")) > 0.99);
}

#[test]
fn the_eraser_of_a_model_erases_its_vectors_and_is_folded_into_no_other() {
    let folder = with_bios(200);
    folder.ok(&format!("debias {FIT} --model bert --task-column job --method leace"));
    let file = String::from_utf8_lossy(&folder.read("out/leace/eraser.safetensors")).replace('\\', "");
    for recorded in [r#""attributes":["gender"]"#, r#""within_task":"job""#, r#""name":"bert""#] {
        assert!(file.contains(recorded), "{recorded}");
    }
    folder.ok("embed bios.jsonl --model bert stored.parquet");
    assert_eq!(folder.ok("apply out/leace/eraser.safetensors stored.parquet erased.parquet").err, "");
    assert!(vectors(&folder, "erased.parquet") == vectors(&folder, "out/leace/embeddings.parquet"));

    for (name, bytes) in folder.files("bert") {
        ["copy", "tuned"].iter().for_each(|other| folder.write(&format!("{other}/{name}"), &bytes));
    }
    change_tensor(&folder, "tuned", "query.weight", |values| values[0] = -values[0]);
    folder.ok("fold out/leace/eraser.safetensors copy copied");
    folder.refuses("fold out/leace/eraser.safetensors tuned no", &["\"bert\"", "weights differ"]);
    folder.ok("fold out/leace/eraser.safetensors bert again");
    let [mut folded, mut written] = ["again", "out/leace/model"].map(|name| folder.files(name));
    folded.retain(|name, _| name != "README.md" && name != "_unskew.json");
    written.remove("README.md");
    assert!(folded == written);
}

#[test]
fn a_folded_model_gives_what_the_eraser_gives_its_stored_vectors() {
    let folder = with_bios(200);
    kill_column(&folder, "bert", "layer.1.output.LayerNorm");
    folder.write("bert/onnx/model.onnx", "stale");
    folder.write("bert/README.md", "---\nlicense: mit\n---\nThe old card.\n");
    folder.ok("embed bios.jsonl --model bert stored.parquet");
    folder.ok("debias stored.parquet --label-column gender --method mp,leace,transport --metrics none --out out");
    for method in ["mp", "leace"] {
        let said = folder.ok(&format!("fold out/{method}/eraser.safetensors bert {method}")).err;
        assert!(!said.contains("has a bias"), "{said}");
        assert!(said.contains("onnx/model.onnx") && !folder.path(&format!("{method}/onnx")).exists(), "{said}");
        let found = embedded(&folder, "bios.jsonl", method);
        assert_as_erased_as_the_table(&folder, method, &vectors(&folder, "stored.parquet"), &found);
        assert!(method != "mp" || left_along(&folder, method, &found) < 1e-5);
    }
    assert!(folder.text("mp/README.md").starts_with("---\nlicense: mit\n"));
    folder.refuses("fold out/transport/eraser.safetensors bert no", &["not affine"]);
    folder.refuses("fold out/mp/eraser.safetensors roberta no", &["16 dimensions", "have 12"]);
    folder.refuses("fold out/mp/eraser.safetensors bert bert/inside", &["inside"]);

    change_json(&folder, "bert/config.json", |config| config["model_type"] = "t5".into());
    folder.refuses("embed bios.jsonl --model bert no.parquet", &["\"t5\"", "unskew fold"]);
    assert!(folder.ok("fold out/mp/eraser.safetensors bert other").err.contains("Dense modules"));
    std::fs::remove_file(folder.path("other/_unskew.json")).unwrap();
    change_json(&folder, "other/config.json", |config| config["model_type"] = "bert".into());
    assert_close(
        &embedded(&folder, "bios.jsonl", "other"),
        &vectors(&folder, "out/mp/embeddings.parquet"),
        1e-5,
        "Dense",
    );
}
