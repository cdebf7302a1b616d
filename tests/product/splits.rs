//! Splits that cannot flatter.

use serde_json::json;
use unskew::v1::Report;
use unskew_math::Rng;

use crate::data::{JOB, codes, shifted, with_table};
use crate::harness::metric;

fn sizes(report: &Report) -> [u64; 3] {
    let classes = &report.labels.as_ref().unwrap().classes;
    classes.iter().fold([0; 3], |[train, dev, test], class| [train + class.train, dev + class.dev, test + class.test])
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
fn copies_stay_together_so_that_noise_is_not_read_by_memory() {
    let folder = with_table(2000, |row, _| {
        let part = if row < 1000 { "train" } else { "test" };
        (Rng::new(row as u64 % 400, "copies").normals(32), json!({"gender": row % 2, "part": part}))
    });
    let drawn = folder.report(&format!("{JOB} --metrics leakage"));
    assert!(drawn.labels.as_ref().unwrap().duplicates == 0 && sizes(&drawn).iter().all(|size| size % 5 == 0));
    assert!(drawn.spaces[0].find("leakage/strongest").unwrap().low() < 0.5);
    let given = folder.report(&format!("{JOB} --metrics none --split-column part"));
    assert!(given.labels.as_ref().unwrap().duplicates == 1000 && codes(&given, "").contains(&"duplicates"));
}

#[test]
fn a_column_named_split_is_used_if_it_holds_splits() {
    let with_values = |values: [&'static str; 4]| {
        with_table(400, move |row, rng| {
            (shifted(rng, 4, 0, (row % 2) as f64), json!({"gender": row % 2, "Split": values[row / 100]}))
        })
    };
    let job = &format!("{JOB} --metrics none");
    let folder = with_values(["Train", "train ", "validation", "TEST"]);
    assert_eq!(sizes(&folder.report(job)), [200, 100, 100]);
    let random = sizes(&folder.report(&format!("{job} --random-split")));
    assert_ne!(random, [200, 100, 100]);
    for values in [["train"; 4], ["north", "south", "east", "test"]] {
        assert_eq!(sizes(&with_values(values).report(job)), random);
    }
    with_values(["train", "dev", "test", "holdout"]).refuses(job, &["\"split\"", "--random-split"]);
}
