//! The first screen alone tells whether to ship, in the terminal, on the page and in the JSON.

use serde_json::json;
use unskew::v1::Report;

use crate::data::{JOB, shifted, with_jobs, with_table};
use crate::harness::Folder;

/// Runs a job that writes to `out`. Returns the outcome, and what the terminal shows, on one line.
fn screen(folder: &Folder, job: &str) -> (String, String) {
    let shown = folder.ok(job).out.split_whitespace().collect::<Vec<_>>().join(" ");
    let verdict = unskew::json::from_json::<Report>(&folder.text("out/report.json")).unwrap().verdict.unwrap();
    assert!(shown.contains(&verdict.text), "{shown}");
    assert!(folder.text("out/report.html").contains(verdict.text.split_once(": ").unwrap().1));
    (verdict.outcome, shown)
}

#[test]
fn a_good_result_names_the_worst_served_group_and_what_was_not_measured() {
    let folder = with_table(8000, |row, rng| {
        let job = usize::from(rng.uniform() < [0.2, 0.8][row % 2]);
        let mut vector = shifted(rng, 4, 0, 3.0 * (row % 2) as f64);
        vector[1] += 4.0 * job as f64;
        (vector, json!({"gender": (["f", "m"][row % 2]), "job": (["nurse", "surgeon"][job])}))
    });
    let (outcome, shown) = screen(&folder, &format!("{JOB} --task-column job"));
    assert_eq!(outcome, "good", "{shown}");
    for phrase in ["beyond what job gives away", "knowing only job", "Rows that are “", "Not measured", "search"] {
        assert!(shown.contains(phrase), "{phrase}: {shown}");
    }
}

#[test]
fn an_eraser_that_takes_the_task_with_it_is_harmful() {
    let (outcome, shown) = screen(&with_jobs(0.95), &format!("{JOB} --task-column job --overall"));
    assert_eq!(outcome, "harmful");
    assert!(shown.contains("mp made job harder to recognise, so do not ship it"), "{shown}");
}

#[test]
fn an_attribute_that_a_network_still_reads_is_partial_and_one_that_nobody_attacked_is_not_measured() {
    let folder = with_table(4000, |row, rng| {
        let mut vector = rng.normals(16);
        vector[0] += 3.0 * (row % 2) as f64;
        vector[1..6].iter_mut().for_each(|value| *value *= [0.4, 1.6][row % 2]);
        (vector, json!({"gender": (["f", "m"][row % 2])}))
    });
    let (outcome, shown) = screen(&folder, JOB);
    assert_eq!(outcome, "partial");
    assert!(shown.contains("gender can still be read") && !shown.contains("Erased"), "{shown}");
    assert_eq!(screen(&folder, &format!("{JOB} --metrics change")).0, "unmeasured");
}
