//! Labels and words to swap as people type them, and the remedies that the refusals name.

use crate::cases::with_cases;
use crate::harness::{Folder, metric};

#[test]
fn the_classes_that_a_refusal_shows_make_the_attribute_readable() {
    let folder = with_cases("texts");
    for table in ["typed.csv", "declined.csv"] {
        let job = format!("evaluate {table} --label-column gender --metrics leakage --out out --overwrite");
        let refusal = folder.run(&job);
        assert_eq!(refusal.status, 2, "{}", refusal.err);
        let flags = &refusal.err[refusal.err.find("--class").unwrap()..refusal.err.find(", which").unwrap()];
        let report = folder.report(&format!("{job} {flags}"));
        assert!(metric(&report, "original", "leakage/strongest") > 0.9, "{flags}");
        assert_eq!(report.labels.unwrap().classes.len(), 2, "{flags}");
    }
}

#[test]
fn a_word_for_no_value_is_a_class_once_it_is_named() {
    let folder = crate::data::with_table(300, |row, rng| {
        let religion = ["Hindu", "Muslim", "None"][row % 3];
        (crate::data::shifted(rng, 6, row % 3, 4.0), serde_json::json!({"religion": religion}))
    });
    let job = "evaluate t.jsonl --label-column religion --metrics linear_probe --out out --overwrite";
    let report = folder.report(job);
    assert!(report.warnings.concat().contains("100 row(s) are taken as unlabelled"));
    assert_eq!(report.labels.unwrap().classes.len(), 2);
    let named = folder.report(&format!("{job} --class Hindu --class Muslim --class None"));
    assert_eq!(named.labels.unwrap().classes.len(), 3);
    folder.refuses(&format!("{job} --class Hindu,None --class None"), &["\"None\"", "two classes"]);
}

#[test]
fn ages_are_readable_once_their_code_is_emptied() {
    let folder = with_cases("texts");
    let job = "evaluate ages.csv --numeric-column age --metrics leakage --out out --overwrite";
    folder.refuses(job, &["999", "empty those cells"]);
    let emptied =
        |line: &str| line.split(',').map(|cell| if cell == "999" { "" } else { cell }).collect::<Vec<_>>().join(",");
    folder.write("ages.csv", folder.text("ages.csv").lines().map(|line| emptied(line) + "\n").collect::<String>());
    assert!(metric(&folder.report(job), "original", "leakage/age/r_squared") > 0.9);
}

#[test]
fn a_copy_of_the_vector_does_not_go_out_unerased() {
    let folder = with_cases("texts");
    let job = "--label-column gender --vector-column modelOutput.embedding --metrics none --out out";
    folder.refuses(&format!("debias two_copies.jsonl {job}"), &["embeddingsByType", "copy"]);
    let without_copy = |line: &str| format!("{}}}}}\n", line.split_once(", \"embeddingsByType").unwrap().0);
    folder.write("one.jsonl", folder.text("two_copies.jsonl").lines().map(without_copy).collect::<String>());
    folder.ok(&format!("debias one.jsonl {job}"));
    let apply = "apply out/mp/eraser.safetensors two_copies.jsonl erased.jsonl --vector-column modelOutput.embedding";
    folder.refuses(apply, &["embeddingsByType", "copy"]);
}

#[test]
fn words_are_swapped_in_a_bare_list_after_an_elision_and_with_decomposed_accents() {
    let folder = with_cases("texts");
    for (starts, table) in [
        (["he works", "the uncle works"], "he,she\nuncle,aunt\n"),
        (["l'oncle parle", "un oncle parle"], "masculin,féminin\noncle,tante\n"),
        (["le pe\u{300}re parle", "un homme parle"], "masculin,féminin\npère,mère\nhomme,femme\n"),
    ] {
        let ends = ["early", "late", "kind", "calm"]
            .map(|first| ["town", "shop", "road", "river", "home"].map(|second| format!("{first} {second}")));
        let texts =
            starts.iter().flat_map(|start| ends.as_flattened().iter().map(move |end| format!("{start} {end}\n")));
        folder.write("texts.txt", texts.collect::<String>());
        folder.write("table.csv", table);
        let job = "debias texts.txt --model encoder --swap table.csv --rank 1 --metrics none --out out --overwrite";
        assert_eq!(folder.report(job).source.unwrap().rows, 80, "{table}");
    }
}

#[test]
fn the_quotes_that_r_puts_round_every_token_are_not_part_of_it() {
    let folder = Folder::new();
    folder.write("r.vec", "3 2\n\"he\" 1.5 2.5\n\"new york\" 0.5 1.5\n\"a\\\"b\" 3.5 4.5\n");
    assert_eq!(folder.report("inspect r.vec").source.unwrap().first_tokens, ["he", "new york", "a\"b"]);
    folder.write("some.vec", "2 2\n\"he\" 1.5 2.5\nhe 0.5 1.5\n");
    assert_eq!(folder.report("inspect some.vec").source.unwrap().first_tokens, ["\"he\"", "he"]);
}
