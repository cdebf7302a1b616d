//! Several attributes, numbers, and the methods that go beyond the means, through the command.

use serde_json::json;

use crate::data::{shifted, table};
use crate::harness::{Folder, metric};
use crate::servers::Coordinator;

const DIM: usize = 12;

/// `gender` shifts the first value and widens the second, `age` goes with the third and `region` with the next three.
/// Two rows in turn are a `pair`, and a tenth lack `age`.
fn with_people() -> Folder {
    let folder = Folder::new();
    let rows = table(2400, |row, rng| {
        let age = 20 + rng.below(50);
        let region = rng.below(3);
        let mut vector = shifted(rng, DIM, 0, 5.0 * (row % 2) as f64);
        vector[1] *= 1.0 + 4.0 * (row % 2) as f64;
        vector[2] += age as f64 / 5.0;
        vector[3 + region] += 4.0;
        let age = (row % 10 != 3).then_some(age);
        (
            vector,
            json!({"gender": (["f", "m"][row % 2]), "age": age, "region": region, "pair": row / 2, "job": row / 2 % 2}),
        )
    });
    folder.write("t.jsonl", rows);
    folder.ok("convert t.jsonl shards/ --shard-rows 500");
    folder
}

#[test]
fn one_report_has_a_line_for_each_attribute() {
    let folder = with_people();
    let job = "debias shards --label-column region --numeric-column age --label-column gender --out out";
    let said = folder.ok(job).out;
    let report = folder.report(&format!("{job} --overwrite"));
    assert_eq!(metric(&report, "mp", "change/rank"), 4.0);
    assert_eq!(metric(&report, "mp", "leakage/strongest"), metric(&report, "mp", "leakage/region/strongest"));
    for (name, before, after) in
        [("region/strongest", 0.95, 0.42), ("gender/strongest", 0.95, 0.9), ("age/r_squared", 0.8, 0.05)]
    {
        let name = format!("leakage/{name}");
        assert!(metric(&report, "original", &name) > before && metric(&report, "mp", &name) < after, "{name}");
    }
    assert!(report.advice.iter().any(|advice| advice.code == "still_readable" && advice.text.contains("gender")));
    assert!(["read region", "read gender", "variation in age"].iter().all(|line| said.contains(line)), "{said}");
    let table = folder.ok(&format!("{job} --overwrite --metrics leakage")).out;
    for text in [table, folder.text("out/report.html")] {
        assert!(
            ["age (a number)", "R² of the best regression of age", "attacker of gender"]
                .iter()
                .all(|line| text.contains(line)),
            "{text}"
        );
    }
    let gated = folder.run(&format!("{job} --overwrite --fail-if leakage/gender/strongest>0.6"));
    assert_eq!(gated.status, 3);
}

#[test]
fn a_number_alone_costs_one_direction_and_as_classes_it_is_refused() {
    let folder = with_people();
    let report = folder.report("debias shards --numeric-column age --task-column job --method mp,leace --out out");
    assert_eq!(metric(&report, "leace", "change/rank"), 1.0);
    assert!(metric(&report, "leace", "leakage/age/r_squared") < 0.05 && report.metric("mp", "task/accuracy").is_some());
    assert!(report.metric("mp", "leakage/strongest").is_none());
    folder.refuses("evaluate shards --label-column age --metrics change --out classes", &["--numeric-column"]);
}

#[test]
fn what_a_method_cannot_take_is_refused_with_the_reason() {
    let folder = with_people();
    for (flags, phrases) in [
        ("--numeric-column gender", &["\"gender\" in row 1", "\"f\" is not a number"][..]),
        ("--numeric-column age --label-column AGE", &["given twice"]),
        ("--numeric-column age --method spread", &["a number has none", "--method leace"]),
        ("--label-column gender --label-column region --method transport", &["one attribute at a time"]),
        ("--label-column gender --numeric-column age --method inlp", &["one attribute at a time"]),
        ("--label-column gender --method counterfactual", &["no unit", "--unit-column"]),
        ("--label-column job --unit-column pair --method counterfactual", &["differ in job"]),
        ("--label-column gender --method spread --rank 11", &["12 directions of 12", "--rank"]),
    ] {
        folder.refuses(&format!("debias shards {flags} --out out"), phrases);
    }
    folder.write("wide.jsonl", table(120, |row, rng| (rng.normals(1024), json!({"label": row % 40}))));
    folder.refuses(
        "debias wide.jsonl --label-column label --method transport --out out",
        &["40 classes", "limit", "spread"],
    );
}

#[test]
fn spread_and_transport_hide_what_mp_leaves_and_the_page_shows_other_ranks() {
    let folder = with_people();
    let report = folder.report("debias shards --label-column gender --method mp,spread,transport --out out");
    assert!(metric(&report, "mp", "leakage/strongest") > 0.75);
    let ranks = |space: &str| report.space(space).unwrap().other_ranks.clone();
    let above_chance = |space| metric(&report, space, "leakage/strongest") - 0.5;
    // Shrinking a variance of 1 toward one of 13 leaves part of so wide a gap to a transport.
    assert!(above_chance("spread") < 0.08 && above_chance("transport") < above_chance("mp") / 2.0);
    for (space, others) in [("spread", [0, 3]), ("transport", [1, 3])] {
        assert_eq!(ranks(space).iter().map(|trial| trial.rank).collect::<Vec<_>>(), others);
    }
    // A point of the curve is what a job at that rank reports.
    let at_three = folder.report("debias shards --label-column gender --method transport --rank 3 --out three");
    for (report, space, trial) in
        [(&report, "mp", &ranks("spread")[0]), (&at_three, "transport", &ranks("transport")[1])]
    {
        assert_eq!(trial.leakage, metric(report, space, "leakage/strongest"));
        assert_eq!(trial.kept, metric(report, space, "retrieval/overlap_at_10"));
    }
    assert!(folder.text("out/report.html").contains("transport, rank 3: reads"));
}

#[test]
fn workers_and_a_saved_eraser_give_the_bytes_of_one_thread() {
    let folder = with_people();
    let coordinator = Coordinator::start(&folder, "");
    let _workers = [coordinator.worker(&folder, ""), coordinator.worker(&folder, "")];
    let jobs = [
        ("spread,transport,counterfactual", "--unit-column pair"),
        (
            "spread,transport,counterfactual",
            "--unit-column pair --task-column job --within-task --normalize --refit --metrics change",
        ),
        ("mp,leace,spread", "--label-column region --numeric-column age --metrics leakage"),
    ];
    for (index, (methods, flags)) in jobs.into_iter().enumerate() {
        let job = format!("debias shards --label-column gender --method {methods} {flags}");
        folder.ok(&format!("{job} --threads 1 --out here{index}"));
        folder.ok(&format!("{job} --coordinator {} --out there{index}", coordinator.api));
        folder.assert_same_output(&format!("here{index}"), &format!("there{index}"));
        for method in methods.split(',') {
            let own = format!("here{index}/{method}");
            // From another cut into shards, too.
            folder.ok(&format!("apply {own}/eraser.safetensors t.jsonl again/ --shard-rows 77 --overwrite"));
            assert!(folder.rows("again") == folder.rows(&format!("{own}/embeddings")), "{own}");
        }
    }
}

#[test]
fn a_transport_refuses_rows_that_it_has_erased_in_any_format() {
    let folder = with_people();
    folder.ok("debias shards --label-column gender --method mp,transport --normalize --metrics none --out out");
    folder.ok("convert out/transport/embeddings copy.csv");
    let apply = |method: &str, source: &str| {
        format!("apply out/{method}/eraser.safetensors {source} again.parquet --overwrite")
    };
    for source in ["out/transport/embeddings", "copy.csv"] {
        folder.refuses(&apply("transport", source), &["erased before", "the original rows"]);
    }
    folder.ok(&apply("transport", "shards"));
    folder.ok(&apply("mp", "out/mp/embeddings"));
    for (method, version) in [("mp", 1), ("transport", 2)] {
        let file = folder.read(&format!("out/{method}/eraser.safetensors"));
        assert!(String::from_utf8_lossy(&file).contains(&format!("format_version\\\":{version}")));
    }
}
