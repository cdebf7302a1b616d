//! Sentence models, with the tiny ones of `tests/models`. Their expected vectors are those of sentence-transformers.

use serde_json::{Value, json};
use unskew_math::Rng;

use crate::harness::{Folder, metric, repository};
use crate::servers::{Coordinator, eventually};

pub fn with_models() -> Folder {
    let folder = Folder::new();
    for (name, bytes) in folder.files(repository().join("tests/models").to_str().unwrap()) {
        folder.write(&name, bytes);
    }
    folder
}

pub fn json_lines(rows: impl Iterator<Item = Value>) -> String {
    rows.map(|row| format!("{row}\n")).collect()
}

/// Also `bios.jsonl`, whose texts start with a pronoun.
pub fn with_bios(count: usize) -> Folder {
    let folder = with_models();
    let mut rng = Rng::new(0, "bios");
    let bio = |row: usize| {
        let word: String = (0..3 + rng.below(9)).map(|_| char::from(b'a' + rng.below(26) as u8)).collect();
        let text = format!("{} is the {word} at the {}.", ["He", "She"][row % 2], ["church", "mosque"][row / 2 % 2]);
        json!({"id": row, "text": text, "gender": (["m", "f"][row % 2]), "job": row % 3})
    };
    folder.write("bios.jsonl", json_lines((0..count).map(bio)));
    folder
}

pub fn vectors(folder: &Folder, source: &str) -> Vec<Vec<f64>> {
    folder.rows(source).into_iter().map(|(_, vector)| vector).collect()
}

pub fn embedded(folder: &Folder, texts: &str, model: &str) -> Vec<Vec<f64>> {
    folder.ok(&format!("embed {texts} --model {model} embedded.parquet --overwrite"));
    vectors(folder, "embedded.parquet")
}

#[track_caller]
pub fn assert_close(found: &[Vec<f64>], wanted: &[Vec<f64>], tolerance: f64, what: &str) {
    assert_eq!((found.len(), found[0].len()), (wanted.len(), wanted[0].len()), "{what}");
    let gap = found.concat().iter().zip(wanted.concat()).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    assert!(gap < tolerance, "{what}: {gap}");
}

pub fn change_json(folder: &Folder, name: &str, change: impl FnOnce(&mut Value)) {
    let mut json = serde_json::from_str(&folder.text(name)).unwrap();
    change(&mut json);
    folder.write(name, json.to_string());
}

#[test]
fn each_architecture_gives_the_vectors_of_sentence_transformers() {
    let folder = with_models();
    let expected: Value = serde_json::from_str(&folder.text("expected.json")).unwrap();
    folder.write(
        "texts.jsonl",
        json_lines(expected["texts"].as_array().unwrap().iter().map(|text| json!({"text": text}))),
    );
    for model in ["bert", "distilbert", "roberta", "xlm-roberta", "mpnet", "modernbert"] {
        let wanted: Vec<Vec<f64>> = serde_json::from_value(expected["vectors"][model].clone()).unwrap();
        assert_close(&embedded(&folder, "texts.jsonl", model), &wanted, 1e-5, model);
    }
}

#[test]
fn a_huge_text_is_its_start_and_odd_texts_are_counted() {
    let folder = with_models();
    let start = "she is their nurse ".repeat(40);
    let texts = [json!(start.repeat(10_000)), json!(start), json!(" ".repeat(9000) + &start), json!(""), Value::Null];
    folder.write("texts.jsonl", json_lines(texts.into_iter().map(|text| json!({"embedding": "old", "text": text}))));
    let report = folder.report("embed texts.jsonl --model bert out.parquet");
    let found = vectors(&folder, "out.parquet");
    assert_close(&found[..2], &found[1..3], 1e-6, "long texts");
    assert_close(&found[3..4], &found[4..], 1e-6, "empty texts");
    assert_eq!(report.encoder.unwrap().cut_texts, 3);
    for phrase in ["3 of 5 text(s) are cut", "2 of 5 text(s) are empty", "in its place"] {
        assert!(report.warnings.iter().any(|warning| warning.contains(phrase)), "{:?}", report.warnings);
    }
}

#[test]
fn without_texts_or_labels_it_fits_on_sentences_of_its_own() {
    let folder = with_models();
    folder.write(
        "pairs.csv",
        "sentence1,sentence2,score\n\"He is, too.\",She is.,4\nThe church.,They are.,1\nHis cat.,Her cat.,5\n",
    );
    folder.write("queries.txt", "a nurse\n\na judge\n");
    let report = folder.report("debias --model bert --rank 6 --similarity pairs.csv --queries queries.txt --out out");
    let labels = report.labels.clone().unwrap();
    assert!(labels.classes.iter().map(|class| class.name.as_str()).eq(["he", "she", "they"]) && labels.duplicates == 0);
    assert!(metric(&report, "counterfactual", "versions/distance") < metric(&report, "original", "versions/distance"));
    assert_eq!(metric(&report, "counterfactual", "similarity/pairs/pairs"), 3.0);
    assert!(report.spaces[1].queries.iter().map(|result| result.query.as_str()).eq(["a nurse", "a judge"]));
    assert_eq!(report.spaces[1].weats.len(), 10);
    assert_eq!(report.spaces[1].weats[5].sets[0].words[0], "This is about John.");
    assert!(report.spaces.iter().map(|space| space.name.as_str()).eq(["original", "counterfactual", "tie"]));
    for name in ["out/report.html", "out/counterfactual/model/README.md", "out/tie/model/README.md"] {
        assert!(folder.text(name).contains("topic gives gender away"), "{name}");
    }
}

#[test]
fn words_are_swapped_in_the_users_texts_which_are_then_written_as_they_were() {
    let folder = with_bios(120);
    folder.write("Religion.csv", "Christian;Muslim\nchurch;mosque\n");
    for (flags, attribute, classes) in [("", "gender", 3), ("--swap Religion.csv", "religion", 2)] {
        let job = format!(
            "debias bios.jsonl --model bert {flags} --task-column job --rank 4 --metrics versions,task --out out --overwrite"
        );
        let report = folder.report(&job);
        assert_eq!(report.source.as_ref().unwrap().rows, 120 * classes);
        assert_eq!(report.labels.as_ref().unwrap().attribute, attribute);
        assert!(
            metric(&report, "counterfactual", "versions/distance") < metric(&report, "original", "versions/distance")
        );
        let mut written = folder.objects("out/counterfactual/embeddings.parquet");
        written.iter_mut().for_each(|row| drop(row.as_object_mut().unwrap().remove("embedding")));
        assert_eq!(json_lines(written.into_iter()), folder.text("bios.jsonl"));
    }
}

#[test]
fn what_cannot_be_done_is_refused_with_the_reason() {
    let folder = with_bios(20);
    folder.write("plain.txt", "nothing to swap\n");
    folder.write("swap.csv", "a,b\nx\n");
    for (arguments, phrases) in [
        ("--model bert --label-column gender", &["give the texts"][..]),
        ("bios.jsonl --model bert --label-column sex", &["no column \"sex\""]),
        ("--model bert --swap swap.csv --method mp", &["give the texts"]),
        ("bios.jsonl --label-column gender --method tie", &["tie", "--model"]),
        ("bios.jsonl --model bert --swap swap.csv", &["swap.csv, line 2", "each of the 2 classes"]),
        ("bios.jsonl --model bert --axis a,b", &["--axis is for stored vectors"]),
        ("bios.jsonl --model plain.txt", &["not a model"]),
        ("bios.jsonl --swap swap.csv", &["--swap is for --model"]),
        ("plain.txt --model bert", &["no text has a word for gender"]),
        ("bios.jsonl --model bert --memory 40KiB", &["three quarters of --memory"]),
    ] {
        folder.refuses(&format!("debias {arguments} --out out"), phrases);
    }
    let config = folder.read("bert/config.json");
    for (key, value, phrase) in [
        ("hidden_size", json!(32), "settings need"),
        ("num_hidden_layers", json!(3), "no encoder.layer.2"),
        ("num_attention_heads", json!(0), "num_attention_heads"),
        ("intermediate_size", json!(1u64 << 40), "intermediate_size"),
        ("max_position_embeddings", json!(2), "leaves none"),
        ("max_position_embeddings", json!(100_000), "fewer positions"),
    ] {
        change_json(&folder, "bert/config.json", |config| config[key] = value);
        folder.refuses("embed bios.jsonl --model bert out.parquet", &[phrase]);
        folder.write("bert/config.json", &config);
    }
    folder.write("bert/model.safetensors", &folder.read("bert/model.safetensors")[..9000]);
    folder.refuses("embed bios.jsonl --model bert out.parquet", &["model.safetensors", "truncated"]);
}

#[test]
fn two_workers_write_the_bytes_of_one_thread_although_one_is_killed() {
    let folder = with_bios(5000);
    let job = "debias bios.jsonl --model modernbert --method counterfactual,leace,tie --metrics versions,names,retrieval --shard-rows 100";
    folder.ok(&format!("{job} --out one --threads 1"));
    let coordinator = Coordinator::start(&folder, "");
    let doomed = coordinator.worker(&folder, "");
    let survivor = coordinator.worker(&folder, "");
    let mut client = crate::servers::Process::start(
        &folder,
        "unskew",
        &format!("{job} --out far --coordinator {}", coordinator.api),
    );
    let has_encoded = |log: String| log.contains("pass=\"encode\"").then_some(());
    eventually("a worker to run the model", || has_encoded(doomed.log()));
    drop(doomed);
    assert!(!folder.path("far/report.json").exists(), "the job ended before the worker was killed");
    assert_eq!(client.exit_status(), Some(0), "{}", client.log());
    assert!(has_encoded(survivor.log()).is_some());
    folder.assert_same_output("one", "far");
}

#[test]
fn the_sentences_of_one_word_are_permuted_together() {
    let folder = with_bios(200);
    let set = |words: [&str; 2]| json!({"name": "set", "words": words});
    let test = json!({"id": "few", "x": set(["he", "him"]), "y": set(["she", "her"]), "a": set(["he", "his"]), "b": set(["she", "hers"])});
    folder.write("few.json", json!([test]).to_string());
    let report =
        folder.report("debias bios.jsonl --model bert --label-column gender --weat few.json --metrics weat --out out");
    for space in ["original", "mp"] {
        // Four words have six splits, of which none can be significant. Their twelve sentences would have 924.
        let splits = 6.0 * metric(&report, space, "weat/few/p_value");
        assert!((splits - splits.round()).abs() < 1e-9, "{splits}");
    }
    assert_eq!(report.spaces[1].weats[0].verdict, "not significant before");
}
