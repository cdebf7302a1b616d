//! A verdict that is not fooled, and the advice that follows from it.

use serde_json::json;
use unskew::v1::Report;
use unskew_math::Rng;

use crate::data::{shifted, table};
use crate::harness::{Folder, metric};

const JOB: &str = "debias t.jsonl --label-column gender --out out --overwrite";

fn with_table(rows: usize, row: impl FnMut(usize, &mut Rng) -> (Vec<f64>, serde_json::Value)) -> Folder {
    let folder = Folder::new();
    folder.write("t.jsonl", table(rows, row));
    folder
}

fn codes<'a>(report: &'a Report, space: &str) -> Vec<&'a str> {
    report.advice.iter().filter(|advice| advice.space == space).map(|advice| advice.code.as_str()).collect()
}

/// Gender lies along one column and the job along another. `agreement` is how often the job follows the gender.
fn with_jobs(agreement: f64) -> Folder {
    with_table(4000, |row, rng| {
        let gender = row % 2;
        let job = if rng.uniform() < agreement { gender } else { 1 - gender };
        let mut vector = shifted(rng, 8, 0, 3.0 * gender as f64);
        vector[1] += 2.5 * job as f64;
        (vector, json!({"gender": (["f", "m"][gender]), "job": (["nurse", "surgeon"][job])}))
    })
}

#[test]
fn tiny_rows_are_read_as_well_as_any_and_trip_a_gate() {
    let folder = with_table(1000, |row, rng| {
        (
            shifted(rng, 8, 0, 6.0 * (row % 2) as f64).iter().map(|value| value * 1e-6).collect(),
            json!({"gender": row % 2}),
        )
    });
    let gate =
        "--fail-if linear_probe/fresh_accuracy>0.9 --fail-if leakage/strongest>0.9 --fail-if mlp_probe/accuracy>0.9";
    let outcome = folder.run(&format!("evaluate t.jsonl --label-column gender --out out --json {gate}"));
    let report: Report = unskew::json::from_json(&outcome.out).unwrap();
    assert_eq!(outcome.status, 3);
    assert!(report.gates.len() == 3 && report.gates.iter().all(|gate| gate.tripped && gate.doubt.is_empty()));
}

#[test]
fn a_minority_that_differs_only_in_spread_is_still_readable() {
    let folder = with_table(4000, |row, rng| {
        let scale = if row % 10 == 0 { 2.0 } else { 1.0 };
        (rng.normals(16).iter().map(|value| value * scale).collect(), json!({"gender": row % 10 == 0}))
    });
    let report = folder.report(&format!("{JOB} --metrics leakage"));
    assert!(metric(&report, "mp", "leakage/strongest") > 0.9 && metric(&report, "mp", "leakage/linear") < 0.7);
    assert_eq!(metric(&report, "mp", "leakage/chance"), 0.5);
    assert_eq!(codes(&report, "mp"), ["still_readable"]);
}

#[test]
fn labels_that_mean_nothing_leave_little_to_remove_and_nothing_to_recommend() {
    let folder = with_table(3000, |row, rng| (rng.normals(8), json!({"gender": row % 2})));
    let report = folder.report(&format!("{JOB} --method mp,leace"));
    assert_eq!(codes(&report, "original"), ["little_to_remove"]);
    assert_eq!(codes(&report, ""), ["recommended"]);
}

#[test]
fn a_gate_does_not_pass_on_too_few_test_rows() {
    let folder = with_table(60, |row, rng| (shifted(rng, 4, 0, 3.0 * (row % 2) as f64), json!({"gender": row % 2})));
    let outcome = folder.run(&format!("{JOB} --fail-if leakage/strongest>0.99 --json"));
    let gate = &unskew::json::from_json::<Report>(&outcome.out).unwrap().gates[0];
    assert!(outcome.status == 3 && gate.value < 0.99 && gate.doubt.contains("too few"), "{gate:?}");
}

#[test]
fn dead_columns_and_zero_rows_come_out_as_they_went_in() {
    let folder = with_table(1500, |row, rng| {
        let mut vector = shifted(rng, 10, 3, 3.0 * (row % 2) as f64);
        vector[0] *= 1e-33;
        vector[1] = if row % 3 == 0 { -0.0 } else { 0.0 };
        vector[9] = 7.0;
        let label = if row == 5 { json!(null) } else { json!(row % 2) };
        (if row == 5 { vec![0.0; 10] } else { vector }, json!({"gender": label, "job": row % 3}))
    });
    let methods = ["mp", "tmp", "inlp", "leace", "splince", "random"];
    folder.ok(&format!("{JOB} --task-column job --method {} --rounds 2 --metrics none", methods.join(",")));
    let before = folder.rows("t.jsonl");
    for method in methods {
        let after = folder.rows(&format!("out/{method}/embeddings.jsonl"));
        assert_eq!(after[5], before[5], "{method}");
        assert_ne!(after[4], before[4], "{method}");
        for column in [0, 1, 9] {
            assert!(
                before.iter().zip(&after).all(|((_, a), (_, b))| a[column].to_bits() == b[column].to_bits()),
                "{method} {column}"
            );
        }
    }
}

#[test]
fn a_confounded_task_is_harmed_and_the_advice_mends_that() {
    let folder = with_jobs(0.9);
    let plain = folder.report(&format!("{JOB} --task-column job --method mp,leace"));
    assert_eq!(codes(&plain, "mp")[0], "task_lost");
    assert!(codes(&plain, "mp").contains(&"gap_reversed") && codes(&plain, "mp").contains(&"confounded"));
    assert!((metric(&plain, "mp", "leakage/task_floor") - 0.9).abs() < 0.03);
    let choice = plain.advice.last().unwrap();
    assert!(
        choice.code == "recommended" && choice.space.is_empty() && choice.text.contains("--within-task"),
        "{choice:?}"
    );
    assert!(plain.advice.iter().any(|advice| advice.text.contains("gender") && advice.text.contains("job")));

    let within = folder.report(&format!("{JOB} --task-column job --method mp,leace --within-task"));
    for method in ["mp", "leace"] {
        assert!(metric(&within, method, "task/accuracy") > metric(&plain, method, "task/accuracy") + 0.1);
        assert!(
            metric(&within, method, "tpr_gap/rms") < 0.15 && metric(&within, method, "change/class_mean_gap") < 1e-5
        );
    }
    folder.refuses(&format!("{JOB} --within-task"), &["--within-task needs a task", "--task-column"]);
}

#[test]
fn an_independent_task_is_not_harmed_and_a_method_is_recommended() {
    let report = with_jobs(0.5).report(&format!("{JOB} --task-column job --method random,mp"));
    let advice: Vec<_> = report.advice.iter().filter(|advice| advice.space != "random").collect();
    assert!(matches!(advice[..], [only] if only.code == "recommended" && only.space == "mp"), "{advice:?}");
    assert!(report.skipped.iter().any(|skipped| skipped.name == "tpr_gap/correlation"));
}

#[test]
fn a_unit_stays_in_one_split_and_its_versions_come_together() {
    let folder = with_table(2000, |row, _| {
        let vector = shifted(&mut Rng::new(row as u64 / 2, "unit"), 8, 0, 9.0 * (row % 2) as f64);
        (vector, json!({"gender": row % 2, "pair": row / 2}))
    });
    let report = folder.report(&format!("{JOB} --unit-column pair --metrics versions"));
    let [first, second] = &report.labels.as_ref().unwrap().classes[..] else { panic!() };
    assert!(first.test > 250 && (first.train, first.dev, first.test) == (second.train, second.dev, second.test));
    assert!(
        metric(&report, "original", "versions/distance") > 0.5
            && metric(&report, "original", "versions/found_at_10") < 0.1
    );
    assert!(metric(&report, "mp", "versions/distance") < 1e-6 && metric(&report, "mp", "versions/found_at_10") == 1.0);
}

#[test]
fn duplicates_an_unused_split_and_numeric_labels_are_warned_of_without_metrics() {
    let folder = with_table(800, |row, _| {
        let split = if row < 400 { "train" } else { "test" };
        (Rng::new(row as u64 % 400, "twice").normals(32), json!({"gender": row % 20, "Split": split}))
    });
    let drawn = folder.report(&format!("{JOB} --metrics none"));
    assert_eq!(codes(&drawn, ""), ["duplicates", "looks_numeric"]);
    assert!(drawn.warnings.iter().any(|warning| warning.contains("--split-column Split")), "{:?}", drawn.warnings);
    let given = folder.report(&format!("{JOB} --metrics none --split-column split"));
    assert_eq!(given.labels.unwrap().duplicates, 400);
    assert!(!given.warnings.iter().any(|warning| warning.contains("--split-column")));
}

#[test]
fn a_refit_writes_the_eraser_of_all_rows_and_reports_that_of_the_train_rows() {
    let folder =
        with_table(600, |row, rng| (shifted(rng, 8, 0, (row % 2) as f64), json!({"gender": row % 2, "all": "train"})));
    let plain = folder.report(&format!("{JOB} --metrics linear_probe"));
    let of_train_rows = folder.files("out/mp");
    let refitted = folder.report(&format!("{JOB} --metrics linear_probe --refit"));
    let of_all_rows = folder.files("out/mp");
    assert!(
        refitted.spaces[1].metrics == plain.spaces[1].metrics && refitted.spaces[1].eraser.as_ref().unwrap().refitted
    );
    folder.ok(&format!("{JOB} --metrics none --split-column all"));
    assert!(of_all_rows == folder.files("out/mp") && of_all_rows != of_train_rows);
}

#[test]
fn a_query_that_finds_one_class_is_skewed_until_the_attribute_is_erased() {
    let folder = with_table(2000, |row, rng| {
        let gender = row % 2;
        (shifted(rng, 8, 0, 8.0 * gender as f64 - 4.0), json!({"gender": (["f", "m"][gender]), "rank": row}))
    });
    folder.write("q.jsonl", table(5, |_, rng| (shifted(rng, 8, 0, 4.0), json!({}))));
    let report = folder.report(&format!("{JOB} --queries q.jsonl --metrics queries"));
    let first = &report.spaces[0].queries[0];
    assert!(
        first.query == "r0" && first.shares[0] == 0.0 && (first.expected_shares[0] - 0.5).abs() < 1e-9,
        "{first:?}"
    );
    assert!(
        (metric(&report, "original", "queries/skew") - 0.5).abs() < 1e-9 && metric(&report, "mp", "queries/skew") < 0.1
    );
    assert!((0.2..0.8).contains(&metric(&report, "mp", "queries/overlap")));
    folder.write("narrow.txt", "a 1 2\nb 2 3\n");
    folder.refuses(&format!("{JOB} --queries narrow.txt"), &["2 dimensions"]);

    folder.ok("neighbours t.jsonl --queries q.jsonl -k 3 --column gender --column rank --out n.parquet");
    let hits = folder.objects("n.parquet --token-column query");
    assert_eq!(hits.len(), 15);
    for hit in hits {
        assert_eq!(hit["gender"], "m");
        assert_eq!(hit["token"], format!("r{}", hit["source_rank"]));
    }
    folder.refuses("neighbours t.jsonl --queries q.jsonl --column absent --out m.parquet", &["no column \"absent\""]);
}
