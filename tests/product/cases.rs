//! Tables, labels and models as other tools write them: the inputs of `tests/cases`.

use serde_json::Value;
use unskew::v1::Report;

use crate::harness::{Folder, repository};
use crate::sentences::assert_close;

/// The cases of `texts` that may be read or refused, and that are refused.
const REFUSED: &[&str] = &[
    "json_list_of_texts",
    "json_by_columns",
    "survey_header_rows",
    "repeated_heading",
    "model_without_scheme",
    "mixed_spellings",
    "declined_to_answer",
    "heading_is_a_word",
    "swap_extra_column",
    "many_vectors_a_line",
    "numbers_as_strings",
    "lancedb_folder",
    "tuned_beside_base",
    "tuned_alone",
];

/// A folder with a copy of one folder of cases.
pub fn with_cases(kind: &str) -> Folder {
    let folder = Folder::new();
    let cases = repository().join("tests/cases").join(kind);
    for (name, bytes) in folder.files(cases.to_str().unwrap()) {
        folder.write(&name, bytes);
    }
    folder
}

/// The embeddings that a case's command wrote.
fn written(folder: &Folder, out: &str) -> String {
    let is_embeddings = |name: &&String| name.contains("/embeddings.") || *name == "vectors.txt";
    let file =
        ["parquet", "txt"].map(|ending| format!("{out}.{ending}")).into_iter().find(|name| folder.path(name).exists());
    file.unwrap_or_else(|| format!("{out}/{}", folder.files(out).keys().find(is_embeddings).unwrap()))
}

fn check_case(folder: &Folder, case: &Value) {
    let name = case["name"].as_str().unwrap();
    let out = format!("out-{name}");
    let arguments: Vec<&str> = case["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    let outcome = folder.run(&arguments.join(" ").replace("OUT", &out));
    let said = format!("{}{}", outcome.out, outcome.err);
    assert_eq!(i64::from(outcome.status), case["exit"].as_i64().unwrap_or(0), "{name}: {said}");
    let is_said = |phrase: &Value| said.contains(phrase.as_str().unwrap());
    assert!(case.get("message_has").is_none_or(is_said), "{name}: {said}");
    if let Some(most) = case["or_original_fresh_accuracy_under"].as_f64() {
        let report: Report = unskew::json::from_json(&folder.text(&format!("{out}/report.json"))).unwrap();
        assert!(report.metric("original", "linear_probe/fresh_accuracy").unwrap() < most, "{name}: {said}");
    } else {
        assert!(case["message_has_any"].as_array().is_none_or(|any| any.iter().any(is_said)), "{name}: {said}");
    }
    if let Some(classes) = case["classes"].as_u64() {
        let report: Report = unskew::json::from_json(&folder.text(&format!("{out}/report.json"))).unwrap();
        assert_eq!(report.labels.unwrap().classes.len() as u64, classes, "{name}");
    }
    let Some(rows) = case["rows"].as_u64() else { return };
    let embeddings = written(folder, &out);
    let source = folder.report(&format!("inspect {embeddings}")).source.unwrap();
    assert_eq!((source.rows, Some(source.dimensions.into())), (rows, case["dimensions"].as_u64()), "{name}");
    if let Some(token) = case["first_token"].as_str() {
        assert_eq!(source.first_tokens[0], token, "{name}");
    }
    if let Some(vector) = case.get("first_vector") {
        let wanted = serde_json::from_value(vector.clone()).unwrap();
        // A model's vectors were rounded, and come from another library.
        assert_close(
            &[folder.rows(&embeddings).remove(0).1],
            &[wanted],
            if arguments.contains(&"--model") { 1e-5 } else { 1e-12 },
            name,
        );
    }
    if let Some(cell) = case.get("cell") {
        let row = &folder.objects(&embeddings)[cell["row"].as_u64().unwrap() as usize - 1];
        assert_eq!(row[cell["column"].as_str().unwrap()], cell["value"], "{name}");
    }
}

#[test]
fn every_file_gives_its_stated_result() {
    let folder = with_cases("files");
    let cases: Vec<Value> = serde_json::from_slice(&folder.read("cases.json")).unwrap();
    assert_eq!(cases.len(), 27);
    cases.iter().for_each(|case| check_case(&folder, case));
}

#[test]
fn every_case_of_texts_and_models_gives_its_stated_result() {
    let folder = with_cases("texts");
    let cases: Vec<Value> = serde_json::from_slice(&folder.read("cases.json")).unwrap();
    assert_eq!(cases.len(), 51);
    for mut case in cases {
        // In this set, a refusal with one of these words is another right answer.
        let other_answers = case.as_object_mut().unwrap().remove("message_has_any");
        let name = case["name"].as_str().unwrap();
        assert!(other_answers.is_some() || !REFUSED.contains(&name), "{name}");
        if REFUSED.contains(&name) || case["exit"] == 2 && other_answers.is_some() {
            case = serde_json::json!({"name": name, "args": case["args"], "exit": 2, "message_has_any": other_answers});
        }
        check_case(&folder, &case);
    }
}

#[test]
fn a_nested_vector_and_label_stay_where_they_were() {
    let folder = Folder::new();
    let line = |row: usize, first: f32| {
        let vector = format!("{{\"sparse\":[7],\"dense\":[{first:?},{}.0]}}", row / 2);
        format!("{{\"id\":{row},\"vector\":{vector},\"payload\":{{\"gender\":\"{}\",\"n\":1.50}}}}\n", row % 2)
    };
    folder.write("points.jsonl", (0..200).map(|row| line(row, [-1.0, 1.0][row % 2])).collect::<String>());
    folder
        .ok("debias points.jsonl --vector-column vector.dense --label-column payload.gender --metrics none --out out");
    let without_dense = |line: &str| {
        let (before, rest) = line.split_once("\"dense\":[").unwrap();
        format!("{before}{}", rest.split_once(']').unwrap().1)
    };
    let before = folder.text("points.jsonl");
    let after = folder.text("out/mp/embeddings.jsonl");
    assert_ne!(before, after);
    assert!(before.lines().map(without_dense).eq(after.lines().map(without_dense)));
}

#[test]
fn a_table_with_a_log_of_its_own_is_refused() {
    let folder = with_cases("tables");
    folder.write("hudi/.hoodie/hoodie.properties", "");
    folder.write("hudi/day=1/part-0.parquet", folder.read("pandas.parquet"));
    for (name, lake) in [
        ("delta", "Delta"),
        ("delta_views", "Delta"),
        ("iceberg", "Iceberg"),
        ("iceberg/data", "Iceberg"),
        ("hudi", "Hudi"),
        ("hudi/day=1", "Hudi"),
    ] {
        folder.refuses(&format!("debias {name} --label-column gender --out out"), &[lake, "export a snapshot"]);
    }
}

#[test]
fn every_part_of_a_folder_is_read_or_named() {
    let folder = with_cases("tables");
    let debias =
        |name: &str| folder.report(&format!("debias {name} --label-column gender --metrics none --out {name}2"));
    assert_eq!(debias("aside").source.unwrap().rows, 360);
    for name in ["nullable", "athena"] {
        debias(name);
        assert!(folder.files(name).keys().eq(folder.files(&format!("{name}2/mp/embeddings")).keys()), "{name}");
    }
    folder.write("range/notes.txt", "hello");
    folder.write("range/.hidden", "hello");
    let warnings = debias("range").warnings.concat();
    assert!(warnings.contains("notes.txt") && !warnings.contains(".hidden"), "{warnings}");
}

#[test]
fn a_packed_part_comes_out_packed() {
    let folder = with_cases("tables");
    folder.ok("debias gz_parts --label-column label --metrics none --out out");
    let parts = folder.files("out/mp/embeddings");
    assert!(parts.keys().eq(folder.files("gz_parts").keys()));
    assert!(parts.values().all(|bytes| bytes.starts_with(&[0x1f, 0x8b])));
}

#[test]
fn a_saved_dataset_gets_a_fingerprint_for_each_eraser() {
    let folder = with_cases("tables");
    folder.ok("debias hfds --label-column gender --method mp --method leace --metrics none --out out");
    let [source, mp, leace] = ["hfds", "out/mp/embeddings", "out/leace/embeddings"].map(|dataset| {
        let state: Value = serde_json::from_slice(&folder.read(&format!("{dataset}/state.json"))).unwrap();
        state["_fingerprint"].as_str().unwrap().to_owned()
    });
    assert!(source != mp && source != leace && mp != leace);
}

#[test]
fn a_later_parts_warnings_and_counts_are_kept() {
    let folder = Folder::new();
    folder.write("parts/part-0.vec", "2 2\na 1.5 2.5\nb 2.5 3.5\n");
    folder.write("parts/part-1.vec", "1 2\nc 1,5 2,5\nd 2,5 4,5\n");
    let warnings = folder.ok("inspect parts").err;
    assert!(["part-1.vec", "decimal comma", "header row count is 1"].iter().all(|phrase| warnings.contains(phrase)));
    folder.write("parts/part-1.vec", "3 2\nc 1.5 2.5\nd 2.5 4.5\n");
    folder.refuses("inspect parts", &["part-1.vec", "header row count is 3"]);
}

#[test]
fn a_models_folder_comes_out_whole() {
    let folder = with_cases("models");
    let debias = |name: &str| {
        let report = folder.report(&format!("debias {name} --labels labels.csv --metrics none --out {name}2"));
        let files = folder.files(&format!("{name}2/mp/model"));
        assert!(files.keys().eq(folder.files(name).keys()) && files != folder.files(name), "{name}");
        (report, files)
    };
    let (report, files) = debias("untied_st");
    assert!(!report.source.unwrap().model.unwrap().tied);
    assert!(files["model.safetensors"] == debias("untied").1["model.safetensors"]);
    debias("qwen35");
    debias("remote_code");
    assert!(debias("gemma_ple").0.warnings.concat().contains("which is unchanged"));
    folder.refuses("debias router --labels labels.csv --out out", &["router", "document_0_Transformer"]);
    folder.refuses("debias m2v_mapping --labels labels.csv --out out", &["mapping"]);
}

#[test]
fn json_is_utf8_whatever_the_encoding_of_the_other_files() {
    let folder = Folder::new();
    folder.write("v.txt", "a 1 2\nb 3 4\n");
    folder.ok("convert v.txt v.npy");
    folder.write("tokenizer.json", r#"{"model": {"vocab": {"café": 0, "thé": 1}}}"#);
    let source = folder.report("inspect v.npy --vocab tokenizer.json --encoding windows-1252").source.unwrap();
    assert_eq!(source.first_tokens, ["café", "thé"]);
}

#[test]
fn what_is_not_read_is_named_with_a_remedy() {
    let folder = crate::data::with_words();
    let floats = || (0..400).map(|index| f64::from(index).sin());
    let row = [4u32.to_le_bytes(), 0.5f32.to_le_bytes(), [0; 4], 1.5f32.to_le_bytes(), [0; 4]].concat();
    folder.write("base.fvecs", row.repeat(20));
    folder.refuses("inspect base.fvecs", &[".fvecs file of 4 dimensions", "np.save"]);
    folder.write("vectors.bin", floats().flat_map(f64::to_le_bytes).collect::<Vec<_>>());
    folder.refuses("inspect vectors.bin", &["Stanford GloVe", "vectors.txt"]);
    folder.ok("convert words.txt z.npy");
    folder.refuses("debias words.txt --labels z.npy --out out", &["NumPy", "CSV"]);
    folder.ok("convert words.txt words.parquet");
    folder.refuses("inspect words.parquet --vector-column token", &["\"token\"", "text"]);
}

#[test]
fn control_characters_in_labels_and_names_are_shown_escaped() {
    let folder = crate::data::with_words();
    let name = "words\u{202e}\u{1b}.txt";
    folder.write(name, folder.read("words.txt"));
    folder.write("labels.tsv", folder.text("labels.tsv").replace("even", "e\u{1b}[31m\u{7}v\u{202e}en"));
    let job = format!("debias {name} --labels labels.tsv --metrics linear_probe --out out --overwrite");
    let plain = folder.ok(&job);
    let json = folder.ok(&format!("{job} --json"));
    let page = folder.text("out/report.html");
    assert!(page.contains("[31m") && json.out.contains("\\u202e"));
    for text in [plain.out, plain.err, json.out, page, folder.run(&format!("inspect absent{name}")).err] {
        assert!(!text.contains(['\u{1b}', '\u{7}', '\u{202e}']), "{text}");
    }
}
