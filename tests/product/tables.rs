//! What a table keeps on its way through: text that looks like a formula, the order of parts, and partition columns.

use serde_json::{Value, json};

use crate::harness::Folder;
use crate::servers::Coordinator;

/// Each token, and its cell in CSV.
const FORMULAS: [(&str, &str); 13] = [
    ("=1+1", "'=1+1"),
    ("+1", "'+1"),
    ("-ing", "'-ing"),
    ("-1+1", "'-1+1"),
    ("@home", "'@home"),
    ("\tx", "'\tx"),
    ("\rx", "\"'\rx\""),
    ("=A1,\"b\"", "\"'=A1,\"\"b\"\"\""),
    ("'=x", "''=x"),
    ("'s", "'s"),
    ("''", "''"),
    ("-0.5", "-0.5"),
    ("a=b", "a=b"),
];

fn json_lines(objects: impl IntoIterator<Item = Value>) -> String {
    objects.into_iter().map(|object| format!("{object}\n")).collect()
}

fn column(folder: &Folder, source: &str, name: &str) -> Value {
    folder.objects(source).iter().map(|object| object[name].clone()).collect()
}

fn with_formulas() -> Folder {
    let folder = Folder::new();
    folder.write("v.jsonl", json_lines(FORMULAS.map(|(token, _)| json!({"token": token, "vector": [-0.5, 1.5]}))));
    folder
}

#[test]
fn a_formula_is_written_after_an_apostrophe_and_read_without_it() {
    let folder = with_formulas();
    assert_eq!(folder.report("convert v.jsonl v.csv").warnings, Vec::<String>::new());
    folder.ok("convert v.jsonl v.tsv");

    let rows: String = FORMULAS.iter().map(|(_, cell)| format!("{cell},-0.5,1.5\n")).collect();
    assert_eq!(folder.text("v.csv"), format!("token,d0,d1\n{rows}"));
    assert!(folder.text("v.tsv").contains("\n'=1+1\t-0.5\t1.5\n"));
    for source in ["v.csv", "v.tsv"] {
        assert_eq!(column(&folder, source, "token"), json!(FORMULAS.map(|(token, _)| token)), "{source}");
    }
}

#[test]
fn headings_and_every_text_column_are_escaped_but_numbers_are_not() {
    let folder = Folder::new();
    folder.write("v.jsonl", r#"{"id": "a", "=note": "@b", "score": -2e-3, "embedding": [-0.5, 1.5]}"#);
    folder.ok("convert v.jsonl v.csv");

    assert_eq!(folder.text("v.csv"), "id,'=note,score,embedding\na,'@b,-2e-3,\"[-0.5, 1.5]\"\n");
    assert_eq!(column(&folder, "v.csv", "=note"), json!(["@b"]));
}

#[test]
fn verbatim_neither_adds_an_apostrophe_nor_takes_one_off() {
    let folder = with_formulas();
    folder.ok("convert v.jsonl v.csv --verbatim");
    folder.ok("debias v.jsonl --method random --rank 1 --metrics none --output-format csv --verbatim --out out");

    for source in ["v.csv", "out/random/embeddings.csv"] {
        assert!(folder.text(source).starts_with("token,d0,d1\n=1+1,"), "{source}");
        let tokens = column(&folder, &format!("{source} --verbatim"), "token");
        assert_eq!(tokens, json!(FORMULAS.map(|(token, _)| token)), "{source}");
    }
}

#[test]
fn csv_to_csv_keeps_each_cell_as_it_came() {
    let folder = Folder::new();
    let text = "token,=note,d0,d1\n=1+1,'=a,0.5,1.5\n'=2,\"@b\",0.5,2.5\n";
    folder.write("v.csv", text);
    folder.ok("convert v.csv same.csv");
    folder.ok("convert v.csv other.tsv");

    assert_eq!(folder.text("same.csv"), text);
    assert!(folder.text("other.tsv").ends_with("\n=1+1\t'=a\t0.5\t1.5\n'=2\t@b\t0.5\t2.5\n"));
}

#[test]
fn texts_and_labels_are_read_without_the_apostrophe() {
    let folder = Folder::new();
    folder.write("texts.csv", "'=text\n'- one\n's two\n");
    folder.ok("embed texts.csv plain.parquet --text-column =text --bag-of-words 2");
    folder.ok("embed texts.csv verbatim.parquet --text-column '=text --bag-of-words 2 --verbatim");
    assert_eq!(column(&folder, "plain.parquet", "=text"), json!(["- one", "'s two"]));
    assert_eq!(column(&folder, "verbatim.parquet", "'=text"), json!(["'- one", "'s two"]));

    let rows = (0..40).map(|row| json!({"token": format!("={row}"), "vector": [f64::from(row % 2), 0.5]}));
    folder.write("v.jsonl", json_lines(rows));
    let labels: String = (0..40).map(|row| format!("'={row},{}\n", row % 2)).collect();
    folder.write("labels.csv", format!("token,label\n{labels}"));
    let report = folder.report("debias v.jsonl --labels labels.csv --metrics none --out out");
    assert_eq!(report.labels.unwrap().classes.len(), 2);
}

#[test]
fn numbers_in_names_sort_as_numbers() {
    let folder = Folder::new();
    let names = ["day-9/part-2", "day-9/part-10", "day-9/part-011", "day-10/part-1"];
    for name in names {
        folder.write(&format!("parts/{name}"), json_lines([json!({"text": name, "vector": [0.5, 1.5]})]));
    }
    folder.ok("convert parts v.npy");
    folder.ok("embed parts texts.parquet --bag-of-words 2");

    assert_eq!(folder.text("v.vocab.txt").lines().collect::<Vec<_>>(), names);
    assert_eq!(column(&folder, "texts.parquet", "text"), json!(names));
    assert_eq!(column(&folder, "parts/{latest}", "text"), json!(["day-10/part-1"]));
}

const PARTITIONS: [&str; 3] = ["lang=en/year=9", "lang=pt%2FBR/year=10", "lang=__HIVE_DEFAULT_PARTITION__"];

/// A folder `parts` with one part in each of [`PARTITIONS`].
fn partitioned(ending: &str, part: impl Fn(usize) -> String) -> Folder {
    let folder = Folder::new();
    for (index, partition) in PARTITIONS.iter().enumerate() {
        folder.write(&format!("parts/{partition}/part-0.{ending}"), part(index));
    }
    folder
}

/// Expects the partition columns of a source that has so many rows in each part.
#[track_caller]
fn assert_partition_columns(folder: &Folder, source: &str, rows: usize) {
    let repeated = |values: [Value; 3]| values.into_iter().flat_map(|value| vec![value; rows]).collect::<Value>();
    assert_eq!(column(folder, source, "lang"), repeated([Value::Null, json!("en"), json!("pt/BR")]), "{source}");
    assert_eq!(column(folder, source, "year"), repeated([Value::Null, json!(9), json!(10)]), "{source}");
}

#[test]
fn a_partition_column_is_a_label_and_is_kept_in_one_process_and_on_a_cluster() {
    let row = |part: usize, row: usize| json!({"id": row, "inner": {"vector": [part as f64, row as f64 + 0.5]}});
    let folder = partitioned("jsonl", |part| json_lines((0..20).map(|index| row(part, index))));
    let coordinator = Coordinator::start(&folder, "");
    let _worker = coordinator.worker(&folder, "");
    let debias = "debias parts --label-column lang --metrics none --shard-rows 8";

    assert_eq!(folder.report(&format!("{debias} --out here")).labels.unwrap().classes.len(), 2);
    folder.ok(&format!("{debias} --out there --coordinator {}", coordinator.api));
    folder.ok(&format!("convert parts one.parquet --coordinator {}", coordinator.api));

    folder.assert_same_output("here", "there");
    assert!(!folder.text("here/mp/embeddings/lang=en/year=9/part-0.jsonl").contains("lang"));
    for source in ["parts", "here/mp/embeddings", "one.parquet"] {
        assert_partition_columns(&folder, source, 20);
    }
}

#[test]
fn partitioned_csv_gets_the_columns_only_when_it_becomes_one_file() {
    let folder = partitioned("csv", |part| format!("token,d0,d1\nw{part},0.5,1.5\n"));
    folder.ok("convert parts one.csv");
    folder.ok("debias parts --method random --rank 1 --metrics none --out out");

    assert_eq!(folder.text("one.csv"), "token,d0,d1,lang,year\nw2,0.5,1.5,,\nw0,0.5,1.5,en,9\nw1,0.5,1.5,pt/BR,10\n");
    let part = folder.text("out/random/embeddings/lang=en/year=9/part-0.csv");
    assert!(part.starts_with("token,d0,d1\nw0,") && part.matches(',').count() == 4, "{part}");
}

#[test]
fn partitioned_texts_keep_their_columns() {
    let tables = partitioned("csv", |part| format!("text\nword{part}\n"));
    let documents = partitioned("txt", |part| format!("word{part}\n"));
    for folder in [tables, documents] {
        folder.ok("embed parts texts.parquet --bag-of-words 3");
        assert_partition_columns(&folder, "texts.parquet", 1);
    }
}

#[test]
fn too_many_partition_columns_are_refused() {
    let folder = Folder::new();
    for column in 0..65 {
        folder.write(&format!("parts/c{column}=1/part-0.txt"), "word 0.5 1.5\n");
    }
    folder.refuses("inspect parts", &["limit of 64 columns"]);
}
