//! Inputs at and past a limit. `checks/test_limits.py` measures the time and memory that they take.

use serde_json::{Value, json};
use unskew_math::Matrix;
use unskew_math::vector::norm;

use crate::data::{shifted, table};
use crate::harness::{Folder, metric, repository};
use crate::servers::Coordinator;

const DIM: usize = 16;

/// `model`, and `texts.csv` for it.
fn with_model() -> Folder {
    let folder = Folder::new();
    for (name, bytes) in folder.files(repository().join("tests/models/bert").to_str().unwrap()) {
        folder.write(&format!("model/{name}"), bytes);
    }
    folder.write("texts.csv", "id,text\n1,a man and a cat\n2,she has a hat\n");
    folder
}

fn set_in_model(folder: &Folder, file: &str, key: &str, value: Value) {
    let name = format!("model/{file}");
    let mut settings: Value = serde_json::from_str(&folder.text(&name)).unwrap();
    settings[key] = value;
    folder.write(&name, settings.to_string());
}

#[test]
fn a_swap_table_past_a_limit_is_refused_with_that_limit() {
    let folder = with_model();
    let wide_row = (0..100).map(|class| format!("c{class}")).collect::<Vec<_>>().join(",") + "\n";
    let tables = [
        ("a,b\n".repeat(3 << 20), "limit of 8 MiB"),
        ("a,b\n".repeat(100_002), "limit of 100000 rows"),
        (wide_row.repeat(5002), "500000 cells"),
        (format!("a,b\nx,{}\n", "y".repeat(70_000)), "limit of 64 KiB"),
        (format!("a,b\nx,{}\n", "y".repeat(2000)), "1024 bytes"),
    ];
    for (text, limit) in tables {
        folder.write("swaps.csv", text);
        folder.refuses("debias texts.csv --model model --swap swaps.csv --out out", &["swaps.csv", limit]);
    }
}

#[test]
fn a_tokenizer_that_multiplies_a_text_is_refused() {
    let replace = |copies: usize| json!({"type": "Replace", "pattern": {"String": "a"}, "content": "a".repeat(copies)});
    let normalizers = |step: Value, count: usize| json!({"type": "Sequence", "normalizers": vec![step; count]});
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false});
    let text = json!({"Sequence": {"id": "A", "type_id": 0}});
    let repeating = json!({"type": "TemplateProcessing", "single": [text, text], "pair": [], "special_tokens": {}});
    let parts = [
        ("normalizer", normalizers(replace(2), 12), "limit of 16 times"),
        ("normalizer", replace(10_000), "limit of 16 times"),
        ("normalizer", json!({"type": "Prepend", "prepend": "a".repeat(10_000)}), "limit of 16 times"),
        ("normalizer", normalizers(replace(1), 1001), "limit of 1000"),
        ("pre_tokenizer", json!({"type": "Sequence", "pretokenizers": vec![bytes; 8]}), "limit of 2 ByteLevel"),
        ("post_processor", repeating, "repeats the text"),
    ];
    for (part, settings, problem) in parts {
        let folder = with_model();
        set_in_model(&folder, "tokenizer.json", part, settings);
        folder.refuses("embed texts.csv --model model out.parquet", &[problem]);
    }
}

#[test]
fn a_default_prompt_may_have_16_kib_and_no_more() {
    let folder = with_model();
    let set = |key, value| set_in_model(&folder, "config_sentence_transformers.json", key, value);
    set("default_prompt_name", json!("query"));
    set("prompts", json!({"query": "a ".repeat(8192) + "a"}));
    folder.refuses("embed texts.csv --model model out.parquet", &["default prompt", "limit of 16 KiB"]);
    set("prompts", json!({"query": "a ".repeat(8192)}));
    folder.ok("embed texts.csv --model model out.parquet");
}

/// The attribute lies along coordinate 0. The 1,000 task values go with it, and that part of them lies along coordinate 1.
fn with_many_task_values() -> Folder {
    let folder = Folder::new();
    let rows = table(12_000, |row, rng| {
        let task = row % 1000;
        let is_first = rng.uniform() < [0.2, 0.8][task % 2];
        let mut vector = shifted(rng, DIM, 0, if is_first { 2.0 } else { -2.0 });
        vector[1] += [-5.0, 5.0][task % 2];
        let age = 40.0 + if is_first { 10.0 } else { -10.0 } + rng.normal();
        (vector, json!({"label": if is_first { "a" } else { "b" }, "age": age, "task": format!("t{task}")}))
    });
    folder.write("rows.jsonl", rows);
    folder
}

/// How much of a step along a coordinate is left by an eraser, as a share of its length.
fn share_left(folder: &Folder, eraser: &str, coordinate: usize) -> f64 {
    let bytes = folder.read(eraser);
    let file = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    let [left, right] = ["left", "right"].map(|name| {
        let values: Vec<f64> =
            file.tensor(name).unwrap().data().as_chunks().0.iter().copied().map(f64::from_le_bytes).collect();
        Matrix::from_values(values.len() / DIM, &values)
    });
    let mut step = Matrix::from_fn(1, DIM, |_, column| f64::from(u8::from(column == coordinate)));
    step.add(-1.0, &step.times(&right).dots(&left));
    norm(step.values())
}

#[test]
fn within_a_task_of_1000_values_the_attribute_goes_and_the_task_stays() {
    let folder = with_many_task_values();
    let job = "debias rows.jsonl --task-column task --metrics none";
    let methods =
        "--method mp --method tmp --method inlp --method leace --method spread --method matched --method transport";
    folder.ok(&format!("{job} --label-column label {methods} --out classes"));
    folder.ok(&format!("{job} --numeric-column age --out number"));
    for space in [
        "classes/mp",
        "classes/tmp",
        "classes/inlp",
        "classes/leace",
        "classes/spread",
        "classes/matched",
        "classes/transport",
        "number/mp",
    ] {
        let eraser = format!("{space}/eraser.safetensors");
        let [attribute, task] = [0, 1].map(|coordinate| share_left(&folder, &eraser, coordinate));
        // The further directions of these two are noise here, and may have some of the task in them.
        let least_task = if space.ends_with("inlp") || space.ends_with("spread") { 0.5 } else { 0.98 };
        assert!(attribute < 0.15 && task > least_task, "{space}: {attribute} {task}");
    }
    assert!(folder.text("classes/report.json").contains("the 1000 task values are too many"));

    // Erasing overall takes most of the task's direction instead.
    folder.ok("debias rows.jsonl --label-column label --metrics none --out overall");
    assert!(share_left(&folder, "overall/mp/eraser.safetensors", 1) < 0.7);
}

#[test]
fn pooled_task_values_give_the_same_bytes_on_a_cluster() {
    let folder = with_many_task_values();
    let job = "debias rows.jsonl --label-column label --task-column task --within-task --method mp --method inlp \
               --metrics change --shard-rows 2000";
    folder.ok(&format!("{job} --out local"));
    let coordinator = Coordinator::start(&folder, "");
    let _worker = coordinator.worker(&folder, "");
    folder.ok(&format!("{job} --out remote --coordinator {}", coordinator.api));
    folder.assert_same_output("local", "remote");
}

fn with_ten_rows_scaled_by(factor: f64) -> Folder {
    let folder = Folder::new();
    let rows = table(5000, |row, rng| {
        let scale = if row % 501 == 0 { factor } else { 1.0 };
        let vector = shifted(rng, DIM, 0, [2.0, -2.0][row % 2]);
        (vector.iter().map(|value| scale * value).collect(), json!({"label": row % 2}))
    });
    folder.write("rows.jsonl", rows);
    folder
}

#[test]
fn ten_huge_rows_do_not_stop_a_job_or_hide_the_attribute() {
    let folder = with_ten_rows_scaled_by(1e6);
    let report = folder.report("debias rows.jsonl --label-column label --out out");
    assert!(metric(&report, "original", "leakage/kernel") > 0.9);
}

#[test]
fn tmp_ignores_ten_rows_however_huge() {
    let folder = with_ten_rows_scaled_by(1e12);
    folder.ok("debias rows.jsonl --label-column label --method tmp --metrics none --out out");
    assert!(share_left(&folder, "out/tmp/eraser.safetensors", 0) < 0.15);
}
