//! A verdict that is not fooled, and the advice that follows from it.

use serde_json::json;
use unskew::v1::Report;

use crate::data::{JOB, codes, shifted, table, with_jobs, with_table};
use crate::harness::metric;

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
    assert_eq!(codes(&report, "mp"), ["length_readable", "still_readable"]);
}

#[test]
fn labels_that_mean_nothing_leave_little_to_remove_and_nothing_to_recommend() {
    let folder = with_table(3000, |row, rng| (rng.normals(8), json!({"gender": row % 2})));
    let report = folder.report(&format!("{JOB} --method mp,leace"));
    assert_eq!(codes(&report, "original"), ["little_to_remove"]);
    assert_eq!(codes(&report, ""), ["task_unmeasured", "recommended"]);
}

#[test]
fn a_gate_does_not_pass_on_too_few_test_rows() {
    let folder = with_table(60, |row, rng| (shifted(rng, 4, 0, 3.0 * (row % 2) as f64), json!({"gender": row % 2})));
    let outcome = folder.run(&format!("{JOB} --fail-if leakage/strongest>0.99 --json"));
    let gate = &unskew::json::from_json::<Report>(&outcome.out).unwrap().gates[0];
    assert!(outcome.status == 3 && gate.value < 0.99 && gate.doubt.contains("too few"), "{gate:?}");
}

#[test]
fn an_independent_task_is_not_harmed_and_a_method_is_recommended() {
    let report = with_jobs(0.5).report(&format!("{JOB} --task-column job --method random,mp"));
    let advice: Vec<_> = report.advice.iter().filter(|advice| advice.space != "random").collect();
    assert!(matches!(advice[..], [only] if only.code == "recommended" && only.space == "mp"), "{advice:?}");
    assert!(report.skipped.iter().any(|skipped| skipped.name == "tpr_gap/correlation"));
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

#[test]
fn a_gate_counts_units_and_an_interval_is_as_wide_as_they_are_few() {
    let folder = with_table(2400, |row, rng| {
        let own = unskew_math::Rng::new(row as u64 / 40, "person").normals(8);
        let vector = own.iter().map(|value| value + 0.1 * rng.normal()).collect();
        (vector, json!({"gender": row / 40 % 2, "person": row / 40}))
    });
    let outcome = folder.run(&format!("{JOB} --unit-column person --fail-if linear_probe/accuracy>1 --json"));
    let report: Report = unskew::json::from_json(&outcome.out).unwrap();
    assert!(outcome.status == 3 && report.gates[0].doubt.contains("too few units"), "{:?}", report.gates);
    assert!(report.warnings.iter().any(|warning| warning.contains("under 30 units")));
    for name in ["leakage/strongest", "linear_probe/accuracy"] {
        let figure = report.spaces[0].find(name).unwrap();
        assert!(figure.low() < 0.5 && figure.high() - figure.low() > 0.3, "{figure:?}");
    }
}
