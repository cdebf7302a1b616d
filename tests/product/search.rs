//! Whether search stays good, and whether it is fair.

use serde_json::json;

use crate::data::{JOB, codes, shifted, table, with_table};
use crate::harness::{Folder, metric};
use crate::servers::Coordinator;

/// Row `i` is at an angle of `i` degrees from the first query, and of `40 − i` from the second.
fn fan() -> Folder {
    let at = |degrees: f64| vec![degrees.to_radians().cos(), degrees.to_radians().sin()];
    let folder = with_table(30, |row, _| (at(row as f64), json!({"title": "a title"})));
    folder.write("q.jsonl", table(2, |row, _| (at(40.0 * row as f64), json!({}))));
    folder
}

#[test]
fn judgements_in_each_form_give_the_figures_of_the_definitions_here_and_on_a_cluster() {
    let folder = fan();
    folder.write("beir.tsv", "query-id\tcorpus-id\tscore\nr0\tr1\t2\nr0\tr20\t1\nr0\tr0\t0\nr1\tr29\t1\n");
    folder.write("trec.txt", "r0 0 r1 2\nr0 0 r20 1\nr0 0 r0 0\n\nr1 Q0 r29 1\n");
    folder.write("sheet.csv", "\u{feff}Score;Query-ID;Corpus-ID\r\n2;r0;r1\r\n1;r0;r20\r\n;;\r\n1;r1;r29\r\n");
    let coordinator = Coordinator::start(&folder, "");
    let _worker = coordinator.worker(&folder, "");
    let second = 3f64.log2().recip();
    let wanted = [("ndcg_at_10", (2.0 * second / (2.0 + second) + 1.0) / 2.0), ("recall_at_10", 0.75), ("mrr", 0.75)];
    for flags in ["beir.tsv", "trec.txt", "sheet.csv", &format!("beir.tsv --coordinator {}", coordinator.api)] {
        let report = folder.report(&format!(
            "evaluate t.jsonl --queries q.jsonl --shard-rows 7 --out out --overwrite --relevance {flags}"
        ));
        for (name, value) in wanted {
            assert!((metric(&report, "original", &format!("search/{name}")) - value).abs() < 1e-9, "{name}, {flags}");
        }
    }
}

#[test]
fn judgements_that_match_nothing_or_disagree_are_refused() {
    let folder = fan();
    let job = "evaluate t.jsonl --queries q.jsonl --relevance j.txt --out out";
    for (text, phrase) in [
        ("x 0 r1 1\n", "none of its query ids"),
        ("r0 0 x 1\n", "none of its document ids"),
        ("r0 0 r1 1\nr0 0 r1 2\n", "another grade"),
        ("r0 0 r1 high\n", "line 1"),
    ] {
        folder.write("j.txt", text);
        folder.refuses(job, &["j.txt", phrase]);
    }
    folder.refuses("evaluate t.jsonl --relevance j.txt --out out", &["--queries"]);
}

/// The queries lean to one gender, which has nothing to do with the column `coin`.
fn leaning() -> Folder {
    let folder = with_table(3000, |row, rng| {
        let vector = shifted(rng, 16, 0, 3.0 * (row % 2) as f64 - 1.5);
        (vector, json!({"gender": (["f", "m"][row % 2]), "coin": rng.uniform() < 0.5}))
    });
    folder.write("q.jsonl", table(30, |_, rng| (shifted(rng, 16, 0, 3.0), json!({}))));
    folder
}

#[test]
fn rank_bias_is_far_beyond_noise_before_erasure_and_within_it_for_labels_that_mean_nothing() {
    let folder = leaning();
    let report = folder.report(&format!("{JOB} --queries q.jsonl"));
    let figure = |space: &str, name: &str| metric(&report, space, &format!("queries/{name}"));
    assert!(figure("original", "rank_bias") > 0.3 && figure("original", "rank_bias_noise") < 0.02);
    assert!(figure("original", "impact_ratio") < 0.1 && figure("original", "impact_ratio_noise") > 0.8);
    assert!(figure("mp", "rank_bias") < 0.02 && figure("mp", "impact_ratio") > 0.8);
    assert_eq!(report.spaces[0].least_selected, "f");
    let shown = folder.ok("evaluate t.jsonl --label-column coin --queries q.jsonl --out coin").out;
    assert!(shown.split_whitespace().collect::<Vec<_>>().join(" ").contains("that is within noise"), "{shown}");
}

#[test]
fn an_eraser_that_makes_search_worse_is_harmful() {
    let folder = with_table(600, |row, rng| {
        (shifted(rng, 8, 0, 8.0 * (row % 2) as f64 - 4.0), json!({"gender": (["f", "m"][row % 2])}))
    });
    folder.write("q.jsonl", table(40, |_, rng| (shifted(rng, 8, 0, 6.0), json!({}))));
    let men = (0..40).flat_map(|query| (1..600).step_by(2).map(move |row| format!("r{query} 0 r{row} 1\n")));
    folder.write("j.txt", men.collect::<String>());
    let report = folder.report(&format!("{JOB} --queries q.jsonl --relevance j.txt"));
    assert!(codes(&report, "mp").contains(&"search_lost"));
    assert_eq!(report.verdict.unwrap().text, "Harmful: mp made search worse, so do not ship it.");
}
