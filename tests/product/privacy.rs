//! What a report, a model card or a terminal may repeat of the user's rows and folders.

use serde_json::{Value, json};
use unskew::v1::Report;
use unskew_math::Rng;

use crate::data::{glove, shifted, vocabulary, with_words};
use crate::harness::{Folder, repository};
use crate::servers::Coordinator;

const CANARY: &str = "canary";
const ROWS: usize = 300;

/// Searches every file under `out`, but those with the rows themselves, for the canary and the working folder.
#[track_caller]
fn assert_private(folder: &Folder, out: &str) {
    let working_folder = folder.path("").file_name().unwrap().to_str().unwrap().to_owned();
    let files = folder.files(out);
    assert!(files.contains_key("report.json") && files.contains_key("report.html"));
    for (name, bytes) in files.iter().filter(|(name, _)| !name.contains("/embeddings")) {
        for secret in [CANARY, &working_folder] {
            let text = String::from_utf8_lossy(bytes);
            assert_eq!(text.lines().find(|line| line.contains(secret)), None, "{out}/{name}");
        }
    }
}

fn stored_report(folder: &Folder, out: &str) -> Report {
    unskew::json::from_json(&folder.text(&format!("{out}/report.json"))).unwrap()
}

/// JSON Lines with a `gender`, and whatever `cells` gives. The third row is zero, which a warning points out.
fn rows(cells: impl Fn(usize) -> Value) -> String {
    let rng = &mut Rng::new(3, "privacy");
    let line = |row: usize| {
        let mut object = cells(row);
        let vector = if row == 2 { vec![0.0; 8] } else { shifted(rng, 8, 0, [2.0, -2.0][row % 2]) };
        object["embedding"] = json!(vector);
        object["gender"] = json!(["m", "f"][row % 2]);
        format!("{object}\n")
    };
    (0..ROWS).map(line).collect()
}

fn with_model() -> Folder {
    let folder = Folder::new();
    for (name, bytes) in folder.files(repository().join("tests/models/bert").to_str().unwrap()) {
        folder.write(&format!("model/{name}"), bytes);
    }
    folder
}

#[test]
fn a_token_that_is_a_text_or_an_id_is_in_no_report() {
    for (column, pattern) in [
        ("text", "the canary is patient N"),
        ("bio", "the canary is patient N"),
        ("token", "the canary is patient N"),
        ("token", "canaryN@example.org"),
        ("word", "canary-555-0100-N"),
        ("id", "canaryN"),
        ("user", "canaryN"),
    ] {
        let folder = Folder::new();
        let token = |row: usize| pattern.replace('N', &row.to_string());
        // One token comes twice.
        folder.write("t.jsonl", rows(|row| json!({column: token(row.min(ROWS - 2))})));
        let labels = (0..ROWS + 5).map(|row| format!("{},{}\n", token(row), row % 2));
        folder.write("labels.csv", format!("token,label\n{}", labels.collect::<String>()));
        folder.write("asked.json", json!([token(7), token(8)]).to_string());
        let flags = format!("--token-column {column} --metrics neighbours,change");
        folder.ok(&format!("debias t.jsonl --label-column gender {flags} --out first"));
        assert_private(&folder, "first");
        folder.ok(&format!("debias t.jsonl --labels labels.csv --neighbours asked.json {flags} --out second"));
        assert_private(&folder, "second");

        let report = stored_report(&folder, "second");
        assert!(report.warnings.iter().any(|warning| warning.contains("the first at row 3")), "{report:?}");
        assert_eq!(report.lookups[0].missing.last().unwrap(), &format!("line {}", ROWS + 6));
        assert_eq!(report.spaces[0].neighbours[0].word, "row 8");
        assert!(folder.ok(&format!("inspect t.jsonl --token-column {column}")).out.contains(&token(0)));
    }
}

#[test]
fn a_vocabulary_shows_its_words_but_not_an_address_among_them() {
    let folder = Folder::new();
    let mut words = vocabulary();
    for (token, _) in words.iter_mut().skip(2).step_by(4) {
        *token = format!("{CANARY}.{token}@example.org");
    }
    folder.write("words.txt", glove(&words));
    let report = folder.report("debias words.txt --out out --metrics neighbours");
    assert_private(&folder, "out");
    assert_eq!(report.source.unwrap().first_tokens[..3], ["he", "she", "w3"]);
    let nearest: Vec<&String> = report.spaces[0].neighbours.iter().flat_map(|list| &list.nearest).collect();
    assert!(nearest.iter().any(|name| name.starts_with('w')) && nearest.iter().any(|name| name.starts_with("row ")));
}

#[test]
fn units_and_groups_that_are_people_are_not_named() {
    let folder = Folder::new();
    let author = |row: usize| format!("{CANARY}{}@example.org", if row < 2 { row } else { 2 + row / 100 });
    let cells = |row: usize| json!({"id": row, "author": author(row), "person": format!("{CANARY}{}", row / 2)});
    folder.write("t.jsonl", rows(cells));
    let labels = "--label-column gender --group-column author --unit-column person";
    let report = folder.report(&format!("debias t.jsonl {labels} --method tmp --out out"));
    assert_private(&folder, "out");
    assert!(report.warnings.iter().any(|warning| warning.contains("\"group 1\"")), "{:?}", report.warnings);
}

#[test]
fn texts_that_a_model_embeds_are_in_no_report_card_or_eraser() {
    let folder = with_model();
    let bio = |row: usize| format!("{} is {CANARY} {row}.,{}\n", ["He", "She"][row % 2], ["m", "f"][row % 2]);
    folder.write("bios.csv", format!("text,gender\n{}", (0..60).map(bio).collect::<String>()));
    for (labels, out) in [("--label-column gender", "labelled"), ("", "swapped")] {
        folder.ok(&format!("debias bios.csv --model model {labels} --method mp --out {out}"));
        assert!(folder.text(&format!("{out}/mp/model/README.md")).contains("bios.csv"));
        assert_private(&folder, out);
    }
}

#[test]
fn a_corpus_is_not_quoted() {
    let folder = Folder::new();
    let rng = &mut Rng::new(5, "corpus");
    let document = |number: usize| {
        let (targets, attributes) = [("x", "a"), ("y", "b"), ("x", "a"), ("y", "b"), ("x", "b")][number % 5];
        let phrases = (0..4).map(|_| format!("{targets}{} {attributes}{} ", rng.below(3), rng.below(3)));
        format!("{CANARY}{number} {}\n", phrases.collect::<String>())
    };
    folder.write("corpus.txt", (0..200).map(document).collect::<String>());
    let set = |name: &str| json!({"name": name, "words": ([0, 1, 2].map(|index| format!("{name}{index}")))});
    folder.write("weat.json", json!({"x": set("x"), "y": set("y"), "a": set("a"), "b": set("b")}).to_string());
    folder.ok("glove train corpus.txt --out model --dim 4 --min-count 2 --epochs 10");
    let report = folder.report("glove debias corpus.txt --model model --weat weat.json --out out");
    assert!(!report.glove.unwrap().tests[0].most_biasing.is_empty());
    assert_private(&folder, "model");
    assert_private(&folder, "out");
}

#[test]
fn paths_are_as_typed_here_and_on_a_cluster() {
    let folder = with_words();
    let words = vocabulary();
    // The second part's header is stale, which a warning says with the part's name.
    folder.write("days/02/part-0.txt", format!("1200 16\n{}", glove(&words[..1200])));
    folder.write("days/02/part-1.txt", format!("1100 16\n{}", glove(&words[1200..])));
    let coordinator = Coordinator::start(&folder, "");
    let _worker = coordinator.worker(&folder, "");
    for (out, place) in [("here", String::new()), ("far", format!("--coordinator {}", coordinator.api))] {
        folder.ok(&format!("evaluate ./days/{{latest}}/ --labels labels.tsv --metrics change --out {out} {place}"));
        assert_private(&folder, out);
        let report = stored_report(&folder, out);
        assert!(report.warnings.iter().any(|text| text.starts_with("./days/02/part-1.txt: ")), "{:?}", report.warnings);
        assert_eq!(report.provenance.unwrap().source_url, "./days/02");
        assert!(folder.text(&format!("{out}/report.json")).contains("\"labels.tsv\""));
    }
    let typed = folder.url("words.txt");
    let report = folder.report(&format!("evaluate {typed} --metrics none --out absolute"));
    assert_eq!(report.provenance.unwrap().source_url, typed);
}

#[test]
fn a_printed_job_finds_its_files_from_another_folder() {
    let (folder, elsewhere) = (with_words(), Folder::new());
    elsewhere.write("job.json", folder.ok("debias words.txt --out out --metrics none --print-job").out);
    elsewhere.ok("run job.json");
    assert_private(&folder, "out");
    elsewhere.write("job.json", json!({"inspect": {"source": {"url": "a"}}, "workingFolder": "b"}).to_string());
    elsewhere.refuses("run job.json", &["working_folder", "absolute"]);
}

#[test]
fn a_clusters_records_and_logs_hold_no_text() {
    let folder = with_words();
    let texts = rows(|row| json!({"text": format!("he is {CANARY}{row}")}));
    folder.write("t.jsonl", &texts);
    folder.write("short.jsonl", format!("{texts}{}\n", json!({"text": "a canary sang", "embedding": [1.0]})));
    let coordinator = Coordinator::start(&folder, "");
    let _worker = coordinator.worker(&folder, "");
    let cluster = format!("--coordinator {}", coordinator.api);
    folder.ok(&format!("inspect t.jsonl {cluster}"));
    folder.write("texts.txt", format!("he is {CANARY}\n"));
    let embedded = folder.report(&format!("embed texts.txt --vectors words.txt means.npy {cluster}"));
    assert_eq!(embedded.lookups[0].missing_count, 2);
    folder.refuses(&format!("inspect short.jsonl {cluster}"), &["line 301"]);
    let records = folder.files("state/jobs");
    assert_eq!(records.keys().filter(|name| name.ends_with("ended.json")).count(), 3);
    for (name, bytes) in records {
        assert!(!String::from_utf8_lossy(&bytes).contains(CANARY), "{name}");
    }
    assert!(!coordinator.process.log().contains(CANARY));
}

#[test]
fn a_users_text_starts_no_line_of_the_terminal() {
    const FORGED: &str = "All gates passed.";
    let folder = Folder::new();
    for line_break in ["\n", "\r", "\u{85}", "\u{2028}", "\u{b}", "\u{1b}E"] {
        let forged = |name: &str| format!("{name}{line_break}{FORGED}");
        let cells = |row: usize| json!({"id": forged(&row.to_string()), forged("sex"): forged(["m", "f"][row % 2]), forged("job"): forged(["a", "b"][row / 2 % 2])});
        folder.write(&forged("t"), rows(cells));
        let labels = ["--label-column".to_owned(), forged("sex"), "--task-column".to_owned(), forged("job")];
        let outputs = [
            folder
                .command("unskew", "debias --overwrite --out")
                .args([forged("out"), forged("t")])
                .args(labels)
                .output(),
            folder.command("unskew", "inspect").arg(forged("t")).output(),
            folder.command("unskew", "inspect").arg(forged("absent")).output(),
        ];
        for (output, status) in outputs.into_iter().map(Result::unwrap).zip([0, 0, 2]) {
            let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert_eq!(output.status.code(), Some(status), "{said}");
            assert!(said.contains(FORGED) && !said.contains(&format!("{line_break}{FORGED}")), "{said}");
            assert!(!said.lines().any(|line| line.trim_start_matches(['│', ' ']).starts_with(FORGED)), "{said}");
        }
    }
}

#[test]
fn a_model_card_shows_a_label_as_text() {
    let folder = with_model();
    let bio = |row: usize| format!("{} is {row},{}\n", ["he", "she"][row % 2], ["~~m~~", "f"][row % 2]);
    folder.write("bios.csv", format!("text,~~x~~\n{}", (0..60).map(bio).collect::<String>()));
    folder.ok("debias bios.csv --model model --label-column ~~x~~ --metrics none --out out");
    folder.ok("fold out/mp/eraser.safetensors model folded");
    for (card, shown) in [("out/mp/model/README.md", r"\~\~x\~\~"), ("folded/README.md", r"\~\~m\~\~")] {
        let card = folder.text(card);
        assert!(card.contains(shown) && !card.contains("~~"), "{card}");
    }
}
