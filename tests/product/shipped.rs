//! Checking an eraser that was shipped, on rows that it never saw.

use serde_json::json;

use crate::data::{JOB, shifted, table, with_table};
use crate::harness::{Folder, metric};

const CHECK: &str = "--label-column gender --fail-if delta(leakage/strongest)>0.1 --out check --overwrite";
const ERASER: &str = "--eraser out/mp/eraser.safetensors";

/// The job's output in `out`, with later rows in `new.jsonl`, and in `moved.jsonl` with gender along another column.
fn shipped() -> Folder {
    let row = |column: usize, skipped: usize| {
        move |row: usize, rng: &mut unskew_math::Rng| {
            rng.normals(skipped);
            (shifted(rng, 16, column, 3.0 * (row % 2) as f64), json!({"gender": (["f", "m"][row % 2])}))
        }
    };
    let folder = with_table(4000, row(0, 0));
    folder.write("new.jsonl", table(4000, row(0, 2)));
    folder.write("moved.jsonl", table(4000, row(5, 4)));
    folder.ok(JOB);
    folder
}

#[test]
fn a_gate_passes_an_eraser_that_still_works_and_trips_when_the_attribute_has_moved() {
    let folder = shipped();
    let report = folder.report(&format!("evaluate new.jsonl {ERASER} --baseline out/report.json {CHECK}"));
    assert!(
        metric(&report, "original", "leakage/strongest") > 0.9 && metric(&report, "mp", "leakage/strongest") < 0.58
    );
    assert_eq!(report.verdict.unwrap().outcome, "good");
    let moved = folder.run(&format!("evaluate moved.jsonl {ERASER} --baseline out/report.json {CHECK}"));
    assert_eq!(moved.status, 3, "{}", moved.err);
    assert!(moved.out.contains("a gate tripped, so do not ship this"), "{}", moved.out);
}

#[test]
fn rows_as_they_are_served_are_compared_with_the_space_that_is_named() {
    let folder = shipped();
    folder.ok("apply out/mp/eraser.safetensors new.jsonl served.jsonl");
    folder.ok(&format!("evaluate served.jsonl --baseline out/report.json#mp {CHECK}"));
    assert_eq!(folder.run(&format!("evaluate new.jsonl --baseline out/report.json#MP {CHECK}")).status, 3);
    let remedy = "--baseline REPORT#SPACE, where SPACE is one of original, mp";
    folder.refuses(&format!("evaluate new.jsonl --baseline out/report.json {CHECK}"), &["not clear", remedy]);
    folder.refuses(&format!("evaluate new.jsonl --baseline out/report.json#inlp {CHECK}"), &["no space", remedy]);
}

#[test]
fn a_saved_eraser_gives_the_figures_of_the_rows_that_apply_writes() {
    let folder = shipped();
    folder.ok("apply out/mp/eraser.safetensors moved.jsonl served.jsonl");
    let saved = folder.report(&format!("evaluate moved.jsonl {ERASER} --label-column gender --out saved"));
    let served = folder.report("evaluate served.jsonl --label-column gender --out served");
    let name = "linear_probe/fresh_accuracy";
    assert!((metric(&saved, "mp", name) - metric(&served, "original", name)).abs() < 0.005);
    folder.write("wide.jsonl", table(100, |row, rng| (rng.normals(17), json!({"gender": row % 2}))));
    folder.refuses(&format!("evaluate wide.jsonl {ERASER} --label-column gender --out wide"), &["16", "17"]);
}
