//! The main job, from a file to an erased file and a report.

use serde_json::json;

use crate::data::{self, ALL_SETS, with_words};
use crate::harness::{Folder, metric};

#[test]
fn a_probe_falls_to_chance_and_every_row_keeps_its_token_and_place() {
    let folder = with_words();
    let report = folder.report("debias words.txt --labels labels.tsv --overall --out out");
    assert!(metric(&report, "original", "linear_probe/fresh_accuracy") > 0.95);
    assert!(metric(&report, "mp", "linear_probe/fresh_accuracy") < 0.6);
    assert!(metric(&report, "mp", "change/class_mean_gap") < 1e-5);
    let (before, after) = (folder.rows("words.txt"), folder.rows("out/mp/embeddings.txt"));
    assert!(before.iter().map(|row| &row.0).eq(after.iter().map(|row| &row.0)));
    let moved = before.iter().zip(&after).map(|(a, b)| unskew_math::vector::squared_distance(&a.1, &b.1)).sum::<f64>();
    assert!((moved / before.len() as f64 - metric(&report, "mp", "change/mean_squared")).abs() < 1e-4);
    assert_eq!(
        unskew::json::from_json::<unskew::v1::Report>(&folder.text("out/report.json")).unwrap().spaces,
        report.spaces
    );
}

#[test]
fn the_default_axis_labels_a_twentieth_of_the_words_three_times() {
    let folder = with_words();
    let table = folder.ok("debias words.txt --out out").out;
    assert!(
        table.contains("a word's side of the axis") && table.contains("leaves out everyone who fits neither"),
        "{table}"
    );
    let labels = folder.report("evaluate words.txt --out again --metrics linear_probe").labels.unwrap();
    let sizes: Vec<_> =
        labels.classes.iter().map(|class| (class.name.as_str(), class.train + class.dev + class.test)).collect();
    assert_eq!(sizes, [("he", 120), ("she", 120), ("neutral", 120)]);
}

#[test]
fn an_axis_can_be_given_as_lists_of_words() {
    let folder = with_words();
    folder.write("axis.csv", "Token;Pole\nhe;plus\nw2;plus\nabsent;plus\nshe;minus\n");
    let report = folder.report("debias words.txt --axis-words axis.csv --out out --metrics linear_probe");
    assert_eq!(report.labels.unwrap().poles, ["plus", "minus"]);
    assert_eq!(report.lookups[0].missing, ["absent"]);
}

#[test]
fn threads_and_the_sources_format_change_no_byte() {
    let folder = with_words();
    let job =
        format!("--labels labels.tsv --axis he,she --method mp,inlp,leace --rounds 3 {ALL_SETS} --shard-rows 250");
    folder.ok(&format!("debias words.txt {job} --out one --threads 1"));
    folder.ok(&format!("debias words.txt {job} --out many --threads 5"));
    folder.assert_same_output("one", "many");
    folder.ok("convert words.txt words.parquet");
    folder.ok("debias words.parquet --labels labels.tsv --out other --output-format txt --metrics none");
    assert!(folder.files("other/mp") == folder.files("one/mp"));
}

#[test]
fn a_saved_eraser_gives_other_rows_the_same_treatment() {
    let folder = with_words();
    folder.ok("debias words.txt --method leace --normalize --out out --metrics none");
    folder.ok("apply out/leace/eraser.safetensors words.txt again.txt");
    assert!(folder.read("again.txt") == folder.read("out/leace/embeddings.txt"));
    assert!(folder.rows("again.txt").iter().all(|(_, vector)| (unskew_math::vector::norm(vector) - 1.0).abs() < 1e-6));
    folder.write("narrow.txt", "a 1 2\n");
    folder.refuses("apply out/leace/eraser.safetensors narrow.txt x.txt", &["16 dimensions", "have 2"]);
    folder.refuses("apply words.txt words.txt x.txt", &["not an eraser"]);
}

#[test]
fn a_table_without_words_is_erased_by_its_label_column() {
    let folder = Folder::new();
    let label = |row: usize| [json!("F"), json!(" m"), json!("f"), json!("M"), json!(null), json!("")][row % 6].clone();
    folder.write(
        "t.jsonl",
        data::table(1800, |row, rng| (data::shifted(rng, 8, 0, 4.0 * (row % 2) as f64), json!({"sex": label(row)}))),
    );
    folder.refuses("debias t.jsonl --out out", &["\"he\" is not in the vocabulary", "--label-column"]);
    let report = folder.report("debias t.jsonl --label-column sex --out out");
    let classes = &report.labels.as_ref().unwrap().classes;
    assert_eq!(classes.iter().map(|class| class.train + class.dev + class.test).collect::<Vec<_>>(), [600, 600]);
    assert!(report.skipped.iter().any(|skipped| skipped.name == "weat" && skipped.reason == "the rows are not words"));
    assert!(
        metric(&report, "mp", "retrieval/same_label_at_10") < metric(&report, "original", "retrieval/same_label_at_10")
    );
    let (before, after) = (folder.objects("t.jsonl"), folder.objects("out/mp/embeddings.jsonl"));
    assert!(
        before
            .iter()
            .zip(&after)
            .all(|(a, b)| a["sex"] == b["sex"] && a["id"] == b["id"] && a["embedding"] != b["embedding"])
    );
}

#[test]
fn bad_input_gets_exit_2_a_cause_and_no_output() {
    let folder = with_words();
    folder.write("one.csv", "token,label\nw2,a\nw3,a\n");
    folder.write("conflict.csv", "token,label\nw2,a\nw3,b\nw2,b\n");
    folder.write("split.csv", "token,label,split\nw2,a,trian\n");
    folder.write("spaced.csv", "token,d0,d1\nice cream,1,2\n");
    for (arguments, phrases) in [
        ("debias absent.txt --out out", &["absent.txt", "no such file"][..]),
        ("debias words.txt --out out --axis he,elle", &["\"elle\" is not in the vocabulary", "--axis"]),
        ("debias words.txt --out out --axis he", &["two different words"]),
        ("debias words.txt --out out --labels one.csv", &["one.csv", "one class only"]),
        ("debias words.txt --out out --labels conflict.csv", &["line 4, token \"w2\"", "conflicting labels", "line 2"]),
        ("debias words.txt --out out --labels split.csv", &["line 2", "train, dev or test"]),
        ("debias words.txt --out out --method pca", &["\"pca\" is not known", "leace"]),
        ("debias words.txt --out out --rounds 3", &["--rounds is for --method inlp"]),
        ("debias words.txt --out out --label-column sex", &["no column \"sex\""]),
        ("debias words.txt --out words.txt --overwrite", &["a folder is needed"]),
        ("convert words.txt words.txt --overwrite", &["the output is the source"]),
        ("convert words.txt labels.tsv", &["the output exists", "--overwrite"]),
        ("convert words.txt out.xlsx", &["names no format"]),
        ("convert spaced.csv out.bin", &["row 1, token \"ice cream\"", "cannot hold a token with a space"]),
    ] {
        folder.refuses(arguments, phrases);
        assert!(!folder.path("out").exists());
    }
}

#[test]
fn missing_labelled_tokens_are_counted_and_listed() {
    let folder = with_words();
    folder.write("labels.tsv", folder.text("labels.tsv") + "absent\teven\nHE\teven\n");
    let report = folder.report("debias words.txt --labels labels.tsv --out out --metrics none");
    let lookup = &report.lookups[0];
    assert_eq!(
        (lookup.missing_count, &lookup.missing[..], &lookup.fallbacks[..]),
        (1, &["absent".to_owned()][..], &["HE → he".to_owned()][..])
    );
}

#[test]
fn labels_that_look_alike_are_one_class_or_are_refused() {
    let folder = with_words();
    let job = "debias words.txt --labels typed.tsv --out out --metrics none --overwrite";
    let write = |label: &str| folder.write("typed.tsv", folder.text("labels.tsv").replacen("even", label, 1));
    let classes = |label: &str| {
        write(label);
        folder.report(job).labels.unwrap().classes.len()
    };
    assert_eq!(["EVEN", "ｅｖｅｎ", "other"].map(classes), [2, 2, 3]);
    write("even.");
    folder.refuses(job, &["spellings of one class", "--class even.,even --class odd"]);
}

#[test]
fn overwrite_removes_only_what_we_wrote_and_only_once_the_job_has_worked() {
    let folder = with_words();
    folder.ok("debias words.txt --out out --method leace --metrics none");
    folder.write("out/notes.txt", "mine");
    folder.refuses("debias words.txt --out out", &["the output exists"]);
    folder.refuses("debias words.txt --out out --overwrite --axis he,elle", &["elle"]);
    folder.refuses("debias out/leace/embeddings.txt --out out --overwrite", &["the job's own input"]);
    let manifest = folder.read("out/_unskew.json");
    folder.write("out/_unskew.json", r#"{"version": 3, "files": []}"#);
    folder.refuses("debias words.txt --out out --overwrite", &["a newer unskew"]);
    folder.write("out/_unskew.json", manifest);
    folder.ok("debias words.txt --out out --overwrite --metrics none");
    let names: Vec<String> = folder.files("out").into_keys().collect();
    assert_eq!(
        names,
        ["_unskew.json", "mp/embeddings.txt", "mp/eraser.safetensors", "notes.txt", "report.html", "report.json"]
    );
}

#[test]
fn a_printed_job_runs_to_the_same_result() {
    let folder = with_words();
    folder.write("job.json", folder.ok(&format!("debias words.txt --out printed --seed 5 {ALL_SETS} --print-job")).out);
    assert!(!folder.path("printed").exists());
    folder.ok("run job.json");
    folder.ok(&format!("debias words.txt --out direct --seed 5 {ALL_SETS}"));
    folder.assert_same_output("printed", "direct");
    folder.write("job.json", r#"{"spec": {"debias": {"method": "mp"}}}"#);
    folder.refuses("run job.json", &["job.json", "method"]);
}

#[test]
fn two_matrices_of_one_name_share_their_vocabulary() {
    let folder = with_words();
    folder.ok("convert words.txt a.npy");
    folder.ok("convert a.npy a.safetensors");
    assert_eq!(folder.rows("a.safetensors"), folder.rows("words.txt"));
    assert_eq!(folder.rows("a.npy"), folder.rows("words.txt"));
}
