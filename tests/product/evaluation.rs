//! Metrics, gates, the page, and the jobs around them.

use serde_json::json;
use unskew_math::vector::cosine;

use crate::data::{self, ALL_SETS, with_words};
use crate::harness::{Folder, metric};

#[test]
fn every_family_is_measured_in_every_space() {
    let report = with_words().report(&format!(
        "debias words.txt --labels labels.tsv --axis he,she --out out {ALL_SETS} --random-control 20 --queries list.txt"
    ));
    assert_eq!(
        report.skipped.iter().map(|skipped| skipped.name.as_str()).collect::<Vec<_>>(),
        ["versions", "names", "search", "confounding"]
    );
    let names =
        |space: usize| report.spaces[space].metrics.iter().map(|metric| metric.name.as_str()).collect::<Vec<_>>();
    assert_eq!(names(0), names(1));
    let families: std::collections::BTreeSet<_> = names(0).iter().map(|name| name.split('/').next().unwrap()).collect();
    assert_eq!(families.len(), 15, "{families:?}");
    assert_eq!(metric(&report, "original", "analogy/questions/answered"), 2.0);
    assert_eq!(metric(&report, "original", "retrieval/overlap_at_10"), 1.0);
    let probe = report.spaces[1].find("linear_probe/fresh_accuracy").unwrap();
    assert!(probe.low() < probe.value() && probe.value() < probe.high());
    // The control's short cut through dot products must start where the ordinary metrics are.
    for (arm, space) in [("random", "original"), ("inlp", "original"), ("mp+random", "mp")] {
        let curves: Vec<_> = report.control.iter().filter(|curve| curve.arm == arm).collect();
        assert_eq!(curves.len(), 2);
        assert!(curves.iter().all(|curve| (curve.points[0].mean - metric(&report, space, &curve.metric)).abs() < 1e-9));
    }
}

#[test]
fn an_association_that_overshoots_is_marked_reversed() {
    let folder = with_words();
    let mut rows = data::vocabulary();
    // Along the axis X goes with A, and across it, less strongly, with B.
    for (first, along, across) in [(10, 6.0, 3.0), (11, -6.0, -3.0), (50, 6.0, -3.0), (51, -6.0, 3.0)] {
        rows[first..].iter_mut().step_by(2).take(6).for_each(|(_, vector)| (vector[0], vector[1]) = (along, across));
    }
    folder.write("words.txt", data::glove(&rows));
    let table = folder.ok("debias words.txt --labels labels.tsv --weat weat.json#planted --metrics weat --out out").out;
    assert!(table.contains("REVERSED -") && table.contains("“X” with “A” now runs the other way"), "{table}");
}

#[test]
fn a_tripped_gate_exits_with_3_and_still_writes_the_report() {
    let folder = with_words();
    let job = "words.txt --labels labels.tsv --weat weat.json --metrics linear_probe,weat --overwrite --out";
    folder.ok(&format!("debias {job} erased --fail-if linear_probe/fresh_accuracy>0.7"));
    let tripped = folder.run(&format!("evaluate {job} plain --fail-if abs(weat/planted/effect_size)>0.5"));
    assert_eq!(tripped.status, 3);
    assert!(tripped.out.contains("TRIPPED") && folder.text("plain/report.json").contains("\"tripped\": true"));
    folder.refuses(
        &format!("evaluate {job} x --fail-if weat/absent/effect_size>0"),
        &["was not computed", "weat/planted/effect_size"],
    );
    folder.refuses(&format!("evaluate {job} x --fail-if task/accuracy<0.5"), &["will not be computed"]);
    folder.refuses(&format!("evaluate {job} x --fail-if weat/planted/effect_size=1"), &["not understood"]);
    folder.refuses(&format!("evaluate {job} x --fail-if delta(weat/planted/effect_size)>1"), &["needs --baseline"]);
}

#[test]
fn a_run_is_compared_with_the_last_that_passed() {
    let folder = with_words();
    folder.ok("debias words.txt --labels labels.tsv --out out --metrics none");
    let nightly = |source: &str, day: u32| {
        let gate = "--baseline runs/{passed}/report.json --fail-if delta(abs(linear_probe/fresh_accuracy))>0.1";
        folder.run(&format!("evaluate {source} --labels labels.tsv --metrics linear_probe --out runs/{day} {gate}"))
    };
    let first = nightly("out/mp/embeddings.txt", 1);
    assert!(first.status == 0 && first.err.contains("no earlier run"), "{}", first.err);
    assert_eq!(
        [nightly("words.txt", 2).status, nightly("words.txt", 3).status, nightly("out/mp/embeddings.txt", 4).status],
        [3, 3, 0]
    );
    let report = folder
        .report("evaluate words.txt --labels labels.tsv --metrics linear_probe --out x --baseline runs/1/report.json");
    let probe = report.spaces[0].find("linear_probe/fresh_accuracy").unwrap();
    assert!(probe.delta() > 0.3 && probe.delta() == probe.value() - probe.baseline());
}

#[test]
fn a_token_stays_text_on_the_page_and_in_the_terminal() {
    let folder = with_words();
    folder.write("words.txt", folder.text("words.txt").replace("w100 ", "<script>alert(1)</script> "));
    folder.write("list.txt", "<script>alert(1)</script>\n");
    folder.write("weat.json", folder.text("weat.json").replace("\"X\"", "\"<img src=x>\\u001b[2J\""));
    let table = folder.ok("debias words.txt --out out --neighbours list.txt --weat weat.json").out;
    let page = folder.text("out/report.html");
    assert!(page.contains("&#60;script&#62;alert(1)") && !page.contains("<script") && !page.contains("<img"));
    assert!(!table.contains('\u{1b}'));
}

#[test]
fn neighbours_are_those_of_a_full_search() {
    let folder = with_words();
    let rows = folder.rows("words.txt");
    let nearest = |query: usize| {
        let mut order: Vec<usize> = (0..rows.len()).collect();
        order.sort_by(|&a, &b| cosine(&rows[b].1, &rows[query].1).total_cmp(&cosine(&rows[a].1, &rows[query].1)));
        order.into_iter().map(|row| rows[row].0.clone().unwrap())
    };
    let found = |queries: &str| -> Vec<String> {
        folder.write("queries", queries);
        folder.ok("neighbours words.txt --queries queries -k 4 --out n.parquet --overwrite --shard-rows 300");
        // The scores stand in for a vector, so that our own reader can show the table.
        let table = folder.objects("n.parquet --token-column query");
        table
            .iter()
            .map(|hit| {
                hit.as_object().unwrap().values().filter_map(|value| value.as_str()).next_back().unwrap().to_owned()
            })
            .collect()
    };
    assert_eq!(
        found("W7\nabsent\nhe\n"),
        nearest(7).skip(1).take(4).chain(nearest(0).skip(1).take(4)).collect::<Vec<_>>()
    );
    assert_eq!(found(&data::glove(&data::vocabulary()[9..10])), nearest(9).take(4).collect::<Vec<_>>());
}

#[test]
fn texts_become_mean_vectors_or_bags_of_words() {
    let folder = Folder::new();
    folder.write("v.txt", "she 1 0\nflies 0 3\n");
    folder.write("texts.csv", "Text,job\n\"She flies, she does.\",pilot\nNothing known,none\n");
    assert!(folder.ok("embed texts.csv --vectors v.txt mean.parquet").err.contains("1 text(s) have no known word"));
    let expected = [
        json!({"Text": "She flies, she does.", "job": "pilot", "embedding": [0.6666667, 1.0]}),
        json!({"Text": "Nothing known", "job": "none", "embedding": [0.0, 0.0]}),
    ];
    assert_eq!(folder.objects("mean.parquet"), expected);
    folder.ok("embed texts.csv --bag-of-words 4 bag.jsonl");
    let bags: Vec<_> = folder.rows("bag.jsonl").into_iter().map(|(_, bag)| bag).collect();
    assert_eq!(bags, [[1.0, 1.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]]);
}
