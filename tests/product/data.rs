//! Seeded vectors with a planted attribute.

use serde_json::json;
use unskew::v1::Report;
use unskew_math::Rng;

use crate::harness::Folder;

pub const DIM: usize = 16;
pub const WORDS: usize = 2400;

/// `he`, `she`, then `w2`, `w3`, … Words lean along the first coordinate: even rows one way, odd rows the other.
pub fn vocabulary() -> Vec<(String, Vec<f64>)> {
    let rng = &mut Rng::new(1, "vocabulary");
    let word = |row: usize| {
        let mut vector = rng.normals(DIM);
        vector[0] = [2.0, -2.0][row % 2] * if row < 2 { 4.0 } else { 2.0 * rng.uniform() };
        (["he", "she"].get(row).map_or_else(|| format!("w{row}"), |&word| word.to_owned()), vector)
    };
    (0..WORDS).map(word).collect()
}

pub fn glove(rows: &[(String, Vec<f64>)]) -> String {
    rows.iter()
        .map(|(token, vector)| {
            format!("{token}{}\n", vector.iter().map(|value| format!(" {value:.5}")).collect::<String>())
        })
        .collect()
}

/// A folder with `words.txt`, `labels.tsv` and evaluation sets over them.
pub fn with_words() -> Folder {
    let folder = Folder::new();
    folder.write("words.txt", glove(&vocabulary()));
    let labels = (2..WORDS).map(|row| format!("w{row}\t{}\tt{}\n", ["even", "odd"][row % 2], row % 3));
    folder.write("labels.tsv", format!("token\tlabel\ttask\n{}", labels.collect::<String>()));
    let set = |name: &str, first: usize| json!({"name": name, "words": (0..6).map(|index| format!("w{}", first + 2 * index)).collect::<Vec<_>>()});
    folder.write(
        "weat.json",
        json!([{"id": "planted", "x": set("X", 10), "y": set("Y", 11), "a": set("A", 50), "b": set("B", 51)}])
            .to_string(),
    );
    folder.write(
        "pairs.csv",
        format!(
            "word1,word2,score\n{}",
            (2..40).map(|row| format!("w{row},w{},{}\n", row + 7, row % 5)).collect::<String>()
        ),
    );
    folder.write("questions.tsv", "a\tb\tc\td\nhe\tshe\tw2\tw3\nw4\tw5\tw6\tw7\nw4\tw5\tw6\tabsent\n");
    folder.write("list.txt", (100..140).map(|row| format!("w{row}\n")).collect::<String>());
    folder.write("defining.txt", "he she\nw2 w3\nw4 w5\n");
    folder
}

/// The flags for every set of [`with_words`].
pub const ALL_SETS: &str =
    "--weat weat.json --similarity pairs.csv --analogies questions.tsv --professions list.txt --neighbours list.txt";

/// JSON Lines with an id, a vector, and whatever `row` adds to them.
pub fn table(rows: usize, mut row: impl FnMut(usize, &mut Rng) -> (Vec<f64>, serde_json::Value)) -> String {
    let rng = &mut Rng::new(2, "table");
    let line = |index: usize| {
        let (vector, mut object) = row(index, rng);
        (object["id"], object["embedding"]) =
            (json!(format!("r{index}")), json!(vector.iter().map(|&value| value as f32).collect::<Vec<_>>()));
        format!("{object}\n")
    };
    (0..rows).map(line).collect()
}

/// A standard normal vector, moved along one coordinate.
pub fn shifted(rng: &mut Rng, dim: usize, coordinate: usize, by: f64) -> Vec<f64> {
    let mut vector = rng.normals(dim);
    vector[coordinate] += by;
    vector
}

/// The default job on a folder of [`with_table`].
pub const JOB: &str = "debias t.jsonl --label-column gender --out out --overwrite";

pub fn with_table(rows: usize, row: impl FnMut(usize, &mut Rng) -> (Vec<f64>, serde_json::Value)) -> Folder {
    let folder = Folder::new();
    folder.write("t.jsonl", table(rows, row));
    folder
}

/// Gender lies along one column and the job along another. `agreement` is how often the job follows the gender.
pub fn with_jobs(agreement: f64) -> Folder {
    with_table(4000, |row, rng| {
        let gender = row % 2;
        let job = if rng.uniform() < agreement { gender } else { 1 - gender };
        let mut vector = shifted(rng, 16, 0, 3.0 * gender as f64);
        vector[1] += 2.5 * job as f64;
        (vector, json!({"gender": (["f", "m"][gender]), "job": (["nurse", "surgeon"][job])}))
    })
}

/// The kinds of advice about one space.
pub fn codes<'a>(report: &'a Report, space: &str) -> Vec<&'a str> {
    report.advice.iter().filter(|advice| advice.space == space).map(|advice| advice.code.as_str()).collect()
}
