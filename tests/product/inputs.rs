//! Files as people really have them.

use serde_json::Value;

use crate::harness::{Folder, repository};

/// The words that our messages use for each cause.
fn wording(cause: &str) -> &str {
    match cause {
        "several files in archive" => "several files in the archive",
        "token contains a space" => "token that contains a space",
        same => same,
    }
}

#[test]
fn every_awkward_file_gives_its_stated_result() {
    let (folder, inputs) = (Folder::new(), repository().join("tests/inputs"));
    let expected: Value = serde_json::from_slice(&std::fs::read(inputs.join("expected.json")).unwrap()).unwrap();
    for (name, case) in expected.as_object().unwrap() {
        let mut source = name.clone();
        for file in [Some(name.as_str()), case["vocab"].as_str()].into_iter().flatten() {
            folder.write(file, std::fs::read(inputs.join(file)).unwrap());
        }
        if let Some(encoding) = case["encoding"].as_str() {
            folder.refuses(&format!("inspect {name}"), &["not UTF-8", "--encoding"]);
            source += &format!(" --encoding {encoding}");
        }
        source.extend(case["vocab"].as_str().map(|vocab| format!(" --vocab {vocab}")));
        if let Some(cause) = case["refuse"].as_str() {
            let places =
                ["line", "row"].into_iter().filter_map(|place| Some(format!("{place} {}", case[place].as_u64()?)));
            let members =
                case["names"].as_array().into_iter().flatten().map(|member| member.as_str().unwrap().to_owned());
            let phrases: Vec<String> = places.chain(members).chain([wording(cause).to_owned()]).collect();
            folder.refuses(
                &format!("convert {source} out.parquet"),
                &phrases.iter().map(String::as_str).collect::<Vec<_>>(),
            );
            continue;
        }
        let as_f32 = |vector: &[f64]| vector.iter().map(|&value| (value as f32).to_bits()).collect::<Vec<_>>();
        let (tokens, vectors): (Vec<_>, Vec<_>) =
            folder.rows(&source).into_iter().map(|(token, vector)| (token, as_f32(&vector))).unzip();
        assert_eq!(tokens, serde_json::from_value::<Vec<Option<String>>>(case["tokens"].clone()).unwrap(), "{name}");
        let stated: Vec<Vec<f64>> = serde_json::from_value(case["vectors"].clone()).unwrap();
        assert_eq!(vectors, stated.iter().map(|vector| as_f32(vector)).collect::<Vec<_>>(), "{name}");
        let warnings = folder.ok(&format!("inspect {source}")).err;
        assert!(
            case["warns"].as_str().map_or(warnings.is_empty(), |cause| warnings.contains(wording(cause))),
            "{name}: {warnings}"
        );
    }
}

#[test]
fn a_file_saved_another_way_reads_the_same() {
    let folder = Folder::new();
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let saved: Vec<Vec<u8>> = vec![
        "he 0.5 -1.25 3\nshe 2 0.125 -4\n".into(),
        "My vectors, v2\n\nhe 0.5 -1.25 3\n\n\nshe 2 0.125 -4\n\n".into(),
        "word d0 d1 d2\n  he  0.5 -1.25 3 \r\n  she 2.0 1.25E-1 -4 \r\n".into(),
        "Exported vectors;;;\n;;;\nWORD;D0;D1;D2\nhe;0,5;-1,25;3\n;;;\nshe;2;0,125;-4\n".into(),
        "word,v\nhe,\"[np.float32(0.5), np.float32(-1.25), np.float32(3.0)]\"\nshe,\"[2, 0.125, -4]\"\n".into(),
        "word, d0, d1, d2\rhe , 0.5, -1.25, 3\rshe, 2, 0.125, -4\r".into(),
        "\"word\",\"d0\",\"d1\",\"d2\",\n\"he\",\"0.5\",\"-1.25\",\"3\",\n\"she\",\"2\",\"0.125\",\"-4\",\n".into(),
        "V1,V2,V3\nhe,0.5,-1.25,3\nshe,2,0.125,-4\n".into(),
        "label,d2,word,d0,d1\n1,3,he,0.5,-1.25\n0,-4,she,2,0.125\n".into(),
        utf16("word\td0\td1\td2\r\nhe\t0.5\t-1.25\t3\r\nshe\t2\t0.125\t-4\r\n"),
        "{\"word\": \"he\", \"v\": [0.5, -1.25, 3], \"ids\": [1]}\r\n\r\n{\"v\": [2, 0.125, -4], \"word\": \"she\"}"
            .into(),
    ];
    let fingerprints: Vec<String> = (saved.iter())
        .map(|bytes| {
            folder.write("saved", bytes);
            folder.report("inspect saved").source.unwrap().fingerprint
        })
        .collect();
    assert_eq!(fingerprints, vec![fingerprints[0].clone(); saved.len()]);
    folder.write("saved", &saved[0]);
    assert_eq!(
        folder.rows("saved"),
        [(Some("he".into()), vec![0.5, -1.25, 3.0]), (Some("she".into()), vec![2.0, 0.125, -4.0])]
    );
}

#[test]
fn a_table_is_written_back_with_its_dialect_and_other_columns() {
    let folder = Folder::new();
    for (name, text) in [
        ("csv", "\u{feff}id;d0;note;d1\r\n007;0,5;\"a;b\";-1,25\r\n008;2,0;;0,125\r\n"),
        ("tsv", "text\tembedding\tn\nShe lands.\t[0.5 -1.25]\t1.50\nHe checks.\t[2.0 0.125]\t\n"),
        (
            "jsonl",
            "{\"id\":1,\"meta\":{\"a\": [1, 2]},\"v\":[0.5,-1.25],\"x\":1.50}\n{\"id\":2,\"meta\":null,\"v\":[2.0,0.125]}\n",
        ),
    ] {
        folder.write(&format!("in.{name}"), text);
        folder.ok(&format!("convert in.{name} out.{name}"));
        assert_eq!(folder.text(&format!("out.{name}")), text);
    }
}

#[test]
fn an_ambiguous_table_is_settled_by_flags() {
    let folder = Folder::new();
    folder.write("t.jsonl", "{\"name\":\"a\",\"city\":\"b\",\"title\":[1.0,2.0],\"body\":[3.0,4.0,5.0]}\n");
    folder.refuses("inspect t.jsonl", &["\"title\", \"body\"", "--vector-column"]);
    let source = folder.report("inspect t.jsonl --vector-column body --token-column city").source.unwrap();
    assert_eq!((source.dimensions, source.first_tokens), (3, vec!["b".to_owned()]));
}

#[test]
fn json_that_is_not_one_object_a_line_is_refused() {
    let (folder, object) = (Folder::new(), r#"{"word":"he","v":[1.5,2.5,3.5,4.5]}"#);
    for text in [
        format!("[{object},{object}]"),
        format!("[\n{object},\n{object}\n]"),
        format!("# vectors\n{object}\n{object}\n"),
    ] {
        folder.write("v.json", text);
        folder.refuses("inspect v.json", &["line 1", "lines=True"]);
    }
}

#[test]
fn a_line_is_reported_by_its_number_in_the_file_whatever_the_shard() {
    let folder = Folder::new();
    folder.write("v.txt", format!("{}\nbad 1 nan\n", "word 1 2\n".repeat(500)));
    folder.refuses("inspect v.txt --shard-rows 7", &["v.txt, line 502, token \"bad\"", "NaN"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    let folder = Folder::new();
    let cases: [(Vec<u8>, &str); 5] = [
        (b"2 99999999999\nhe \x01\x02\x03\x04".into(), "over the limit of 65536"),
        (b"\0\0\0\0\0\x7f\0\0{}".into(), "over the limit of 100 MiB"),
        (format!("a 1 2\n{} 1 2\n", "x".repeat(70_000)).into(), "64 KiB"),
        (vec![b'x'; 17 << 20], "16 MiB"),
        (b"99999999999999 2\nhe 1 2\n".into(), "header row count is 99999999999999"),
    ];
    for (bytes, phrase) in cases {
        folder.write("v", bytes);
        folder.refuses("inspect v", &[phrase]);
    }
}

#[test]
fn a_folder_of_parts_is_one_source_and_comes_back_under_the_same_names() {
    let folder = crate::data::with_words();
    folder.ok("convert words.txt all.parquet");
    for part in ["spark/lang=de/part-0.snappy.parquet", "spark/lang=en/part-0.snappy.parquet"] {
        folder.write(part, folder.read("all.parquet"));
    }
    folder.write("spark/_SUCCESS", "");
    folder.write("spark/.part-0.crc", "x");
    assert_eq!(folder.report("debias spark --out out --metrics none --shard-rows 1000").source.unwrap().rows, 4800);
    let names: Vec<String> = folder.files("out/mp/embeddings").into_keys().collect();
    assert_eq!(names, ["lang=de/part-0.snappy.parquet", "lang=en/part-0.snappy.parquet"]);
    folder.write("spark/_unskew.incomplete", "");
    folder.refuses("inspect spark", &["half written"]);
}

#[test]
fn latest_is_the_last_complete_folder() {
    let folder = Folder::new();
    ["01", "02", "03"].iter().for_each(|day| folder.write(&format!("days/{day}/v.txt"), format!("day{day} 1 2\n")));
    folder.write("days/03/_unskew.incomplete", "");
    assert_eq!(folder.report("inspect days/{latest}/v.txt").source.unwrap().first_tokens, ["day02"]);
}
