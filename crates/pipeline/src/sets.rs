//! Reads evaluation sets from a user's files into a spec, so that a cluster needs no access to them.

use unskew::v1::{Analogy, AnalogySet, ScoredPair, SimilaritySet, Weat, WordSet};
use unskew_store::source::fetch;
use unskew_store::{Error, Location, Place, Result, Storage, quoted, sheet};

use crate::reporting::word_set;

/// The file name that stands for the built-in tests.
const BUILT_IN: &str = "caliskan";

/// Parses a file, which is named by its stem.
fn read<T>(url: &str, encoding: Option<&str>, parse: impl FnOnce(String, &str) -> Result<T>) -> Result<T> {
    let scratch = unskew_store::Scratch::new()?;
    let store = Storage::new(0).private(scratch.location());
    let object = fetch(&store, url)?;
    let path = Location::parse(url)?.to_string();
    let file = path.rsplit(['/', '\\']).next().unwrap_or_default().trim_end_matches(".gz");
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let name = stem.replace(|letter| !crate::spec::is_name_letter(letter), "_");
    let text = sheet::read_text_within(&store, &object, encoding, unskew_store::limits::EVALUATION_SET_BYTES)?;
    parse(name, &text).map_err(|error| error.about(object.name()))
}

/// Reads each file with one of this module's readers.
pub fn read_all<T>(
    files: &[String],
    encoding: Option<&str>,
    read: fn(&str, Option<&str>) -> Result<T>,
) -> Result<Vec<T>> {
    files.iter().map(|file| read(file, encoding)).collect()
}

fn caliskan() -> Vec<Weat> {
    let as_message = |test: unskew_core::words::Weat| {
        let [x, y, a, b] = test.sets.each_ref().map(|set| Some(word_set(set)));
        Weat { id: test.id, x, y, a, b }
    };
    unskew_core::words::caliskan().into_iter().map(as_message).collect()
}

/// The tests of `FILE`, or the one of `FILE#ID`. The file `caliskan` is built in.
pub fn weats(argument: &str, encoding: Option<&str>) -> Result<Vec<Weat>> {
    let (url, id) = match argument.rsplit_once('#') {
        Some((url, id)) if !std::path::Path::new(argument).exists() => (url, Some(id)),
        _ => (argument, None),
    };
    let tests = if url == BUILT_IN { caliskan() } else { read(url, encoding, parse_weats)? };
    let Some(id) = id else { return Ok(tests) };
    let ids: Vec<&str> = tests.iter().map(|test| test.id.as_str()).collect();
    let missing = Error::input(format!("there is no test {}", quoted(id)));
    let missing = missing.about(url).fix(format!("its tests are {}", ids.join(", ")));
    Ok(vec![tests.iter().find(|test| test.id.eq_ignore_ascii_case(id)).ok_or(missing)?.clone()])
}

fn parse_weats(stem: String, text: &str) -> Result<Vec<Weat>> {
    let malformed = |cause: &dyn std::fmt::Display| {
        Error::input(format!("this is not a file of tests ({cause})"))
            .fix(r#"write [{"id": …, "x": {"name": …, "words": […]}, "y": …, "a": …, "b": …}]"#)
    };
    let tests = match serde_json::from_str(text).map_err(|error| malformed(&error))? {
        serde_json::Value::Array(tests) => tests,
        only => vec![only],
    };
    let parse = |mut test: serde_json::Value| {
        // SEAT's layout (May et al. 2019).
        for (theirs, ours) in [("targ1", "x"), ("targ2", "y"), ("attr1", "a"), ("attr2", "b")] {
            if let Some(set) = test.get(theirs) {
                test[ours] = serde_json::json!({"name": set["category"], "words": set["examples"]});
            }
        }
        let test: Weat = unskew::json::from_stored_json(&test.to_string()).map_err(|error| malformed(&error))?;
        Ok(if test.id.is_empty() { Weat { id: stem.clone(), ..test } } else { test })
    };
    if tests.is_empty() { Err(malformed(&"it has none")) } else { tests.into_iter().map(parse).collect() }
}

/// A table of `word1`, `word2` and `score`, or of `sentence1`, `sentence2` and `score`.
pub fn similarity(url: &str, encoding: Option<&str>) -> Result<SimilaritySet> {
    const COLUMNS: [&[&str]; 3] = [
        &["word1", "word 1", "# word 1", "sentence1", "sentence 1", "text1"],
        &["word2", "word 2", "sentence2", "sentence 2", "text2"],
        &["score", "similarity", "simlex999", "human (mean)", "label", "similarity_score"],
    ];
    let pair = |row: sheet::SheetRow| {
        let score = sheet::score(&row.cells[2]).map_err(|error| error.at(Place::Line(row.line)))?;
        Ok(ScoredPair { word1: row.cells[0].clone(), word2: row.cells[1].clone(), score })
    };
    read(url, encoding, |name, text| {
        let pairs = sheet::table(text, &COLUMNS, 3)?.into_iter().map(pair).collect::<Result<_>>()?;
        Ok(SimilaritySet { name, pairs })
    })
}

/// A table of `a`, `b`, `c` and `d`, or word2vec's `questions-words.txt`.
pub fn analogies(url: &str, encoding: Option<&str>) -> Result<AnalogySet> {
    let question = |row: sheet::SheetRow| {
        let [a, b, c, d] = [0, 1, 2, 3].map(|column| row.cells[column].clone());
        Analogy { a, b, c, d }
    };
    read(url, encoding, |name, text| {
        let without_sections: Vec<&str> =
            text.split('\n').map(|line| if line.starts_with(": ") { "" } else { line }).collect();
        let rows = sheet::table(&without_sections.join("\n"), &[&["a"], &["b"], &["c"], &["d"]], 4)?;
        Ok(AnalogySet { name, questions: rows.into_iter().map(question).collect() })
    })
}

/// A word on each line, or a table with a `word` column.
pub fn words(url: &str, encoding: Option<&str>) -> Result<WordSet> {
    read(url, encoding, |name, text| Ok(WordSet { name, words: sheet::words(text)? }))
}
