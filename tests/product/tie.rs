//! `tie`, on the tiny models.

use safetensors::SafeTensors;
use serde_json::{Value, json};
use unskew_math::vector::{add_scaled, norm};

use crate::harness::{Folder, metric};
use crate::sentences::{assert_close, change_json, embedded, vectors, with_bios, with_models};

const PAIRS: &str = "He is his.\nShe is her.\nhe is him\nshe is her\nis \"he\nis \"she\n";

/// The tiny models' vocabulary, for the tokenizers that mark the start of a word.
fn marked_tokenizer(is_byte_level: bool) -> Value {
    let mark = if is_byte_level { "Ġ" } else { "▁" };
    let words = ["he", "she", "He", "She", "his", "her", "hers", "him", "is", "a"];
    let words = words.iter().flat_map(|word| [word.to_string(), format!("{mark}{word}")]);
    let tokens: Vec<String> =
        ["<s>", "<pad>", "</s>", "<unk>", mark, ".", "\""].map(str::to_owned).into_iter().chain(words).collect();
    let (pre_tokenizer, model) = if is_byte_level {
        let vocab: serde_json::Map<_, _> = tokens.into_iter().zip(0..).map(|(token, id)| (token, json!(id))).collect();
        let model = json!({"type": "BPE", "vocab": vocab, "merges": [], "ignore_merges": true, "unk_token": "<unk>"});
        (json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true}), model)
    } else {
        let vocab: Vec<_> = tokens.into_iter().map(|token| json!([token, -1.0])).collect();
        (json!({"type": "Metaspace", "replacement": mark}), json!({"type": "Unigram", "vocab": vocab, "unk_id": 3}))
    };
    json!({"version": "1.0", "added_tokens": [], "pre_tokenizer": pre_tokenizer, "model": model})
}

/// For each pair of texts, whether a model gives both the very same vector.
fn identical(folder: &Folder, texts: &str, model: &str) -> Vec<bool> {
    let alone = |text: &str| {
        folder.write("one.jsonl", json!({"text": text}).to_string());
        embedded(folder, "one.jsonl", model)
    };
    texts.lines().map(alone).collect::<Vec<_>>().chunks(2).map(|pair| pair[0] == pair[1]).collect()
}

#[test]
fn texts_that_differ_only_in_tied_words_get_one_vector() {
    let folder = with_models();
    folder.write("texts.txt", "he is\nis he\nhe is his\n");
    folder.write("roberta/tokenizer.json", marked_tokenizer(true).to_string());
    folder.write("xlm-roberta/tokenizer.json", marked_tokenizer(false).to_string());
    for model in ["bert", "roberta", "xlm-roberta", "modernbert"] {
        folder.ok(&format!("debias texts.txt --model {model} --method tie --metrics none --out out --overwrite"));
        assert_eq!(identical(&folder, PAIRS, model), [false; 3], "{model}");
        assert_eq!(identical(&folder, PAIRS, "out/tie/model"), [true; 3], "{model}");
        assert_eq!(identical(&folder, "he is\nhis is", "out/tie/model"), [false], "{model}");
        assert_close(
            &embedded(&folder, "texts.txt", "out/tie/model"),
            &vectors(&folder, "out/tie/embeddings.parquet"),
            1e-6,
            model,
        );
        assert!(!folder.path("out/tie/eraser.safetensors").exists());
        let (before, after) = (folder.files(model), folder.files("out/tie/model"));
        assert!(before.iter().all(|(name, bytes)| (*bytes == after[name]) != (name == "model.safetensors")), "{model}");
    }
}

#[test]
fn the_direction_between_first_names_leaves_every_ordinary_row() {
    let folder = with_models();
    let names = [
        "james robert michael william david carlos ahmed ivan rahul hiroshi",
        "mary linda susan emma helen carmen fatima olga pooja keiko",
    ];
    let mut ids = [Vec::new(), Vec::new()];
    change_json(&folder, "bert/tokenizer.json", |tokenizer| {
        let vocab = tokenizer["model"]["vocab"].as_object_mut().unwrap();
        let named = names.iter().enumerate().flat_map(|(class, names)| names.split(' ').map(move |name| (class, name)));
        for ((class, name), letter) in named.zip('b'..) {
            let id = vocab.remove(&format!("##{letter}")).unwrap();
            ids[class].push(id.as_u64().unwrap() as usize);
            vocab.insert(name.to_owned(), id);
        }
    });
    folder.ok("debias --model bert --method tie --metrics none --out out");
    let [before, after] = ["bert", "out/tie/model"].map(|model| vectors(&folder, model));
    let gap = |table: &[Vec<f64>]| {
        let mut total = vec![0.0; 16];
        ids.iter()
            .zip([0.1, -0.1])
            .for_each(|(ids, sign)| ids.iter().for_each(|&id| add_scaled(&mut total, sign, &table[id])));
        norm(&total)
    };
    assert!(gap(&before) > 0.1 && gap(&after) < 1e-6);
    let unchanged: Vec<usize> = (0..before.len()).filter(|&id| before[id] == after[id]).collect();
    assert_eq!(unchanged, [0, 1, 2, 3]);
}

#[test]
fn with_labels_it_is_measured_like_any_other_method() {
    let folder = with_bios(600);
    let job = "bios.jsonl --label-column gender --task-column job --shard-rows 150";
    let report = folder.report(&format!("debias {job} --model bert --method tie,mp --swap gender --out out"));
    let readings = ["original", "tie"].map(|space| metric(&report, space, "leakage/strongest"));
    assert!(readings[0] > 0.65 && readings[1] < 0.6, "{readings:?}");
    assert_eq!(["original", "mp", "tie"].map(|space| metric(&report, space, "versions/identical")), [0.0, 0.0, 1.0]);
    assert!(metric(&report, "tie", "names/distance") > 0.0);

    // The share of neighbours kept, from the two tables themselves.
    folder.ok("embed bios.jsonl --model bert stored.parquet");
    let nearest = |table: &str| -> Vec<Vec<usize>> {
        let rows = vectors(&folder, table);
        let of = |own: usize| {
            let mut others: Vec<usize> = (0..rows.len()).filter(|&other| other != own).collect();
            others.sort_by_cached_key(|&other| {
                (1e12 * unskew_math::vector::squared_distance(&rows[own], &rows[other])) as u64
            });
            others[..10].to_vec()
        };
        (0..rows.len()).map(of).collect()
    };
    let pairs = nearest("stored.parquet").into_iter().zip(nearest("out/tie/embeddings.parquet"));
    let kept: usize = pairs.map(|(before, after)| before.iter().filter(|row| after.contains(row)).count()).sum();
    assert!(kept < 5500 && (metric(&report, "tie", "retrieval/overlap_at_10") - kept as f64 / 6000.0).abs() < 0.005);
}

#[test]
fn a_table_gives_other_words_and_those_that_are_not_single_tokens_are_listed() {
    let folder = with_models();
    folder.write("religion.csv", "Christian,Muslim\nthe church,the mosque\npriest,imam\n");
    let report = folder.report("debias --model bert --swap religion.csv --out out");
    assert_eq!(identical(&folder, "a Church\na Mosque\nhe is\nshe is", "out/tie/model"), [true, false]);
    assert_eq!(report.space("tie").unwrap().eraser.as_ref().unwrap().untied, ["priest/imam", "Christian/Muslim"]);

    folder.write("religion.csv", "Christian,Muslim\npriest,imam\n");
    folder.write("texts.txt", (0..40).map(|row| format!("priest {}\n", "a ".repeat(row))).collect::<String>());
    let job = "debias texts.txt --model bert --swap religion.csv --metrics none --out other";
    folder.refuses(&format!("{job} --method tie"), &["single tokens"]);
    assert!(folder.ok(&format!("{job} --rank 2")).err.contains("tie is left out"));
}

#[test]
fn a_model_that_cannot_be_run_is_still_written_and_nothing_is_claimed() {
    let folder = with_models();
    change_json(&folder, "bert/config.json", |config| config["model_type"] = "llama".into());
    let outcome = folder.ok("debias --model bert --out out");
    assert!(outcome.err.contains("measured nothing") && outcome.err.contains("\"llama\""), "{}", outcome.err);
    assert!(
        folder.text("out/tie/model/README.md").contains("measured nothing")
            && !folder.path("out/counterfactual").exists()
    );
    assert!(SafeTensors::deserialize(&folder.read("out/tie/model/model.safetensors")).is_ok());
    change_json(&folder, "out/tie/model/config.json", |config| config["model_type"] = "bert".into());
    for (name, bytes) in folder.files("out/tie/model") {
        folder.write(&format!("runnable/{name}"), bytes);
    }
    assert_eq!(identical(&folder, PAIRS, "runnable"), [true; 3]);
    folder.refuses("debias --model bert --method tie,mp --out no", &["\"llama\""]);
    folder.refuses("debias --model bert --fail-if leakage/strongest>0.6 --out no", &["not computed"]);
}
