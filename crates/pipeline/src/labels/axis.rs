//! An axis, from two words or from a table of them.

use unskew_core::findings::Notes;
use unskew_core::labels::Names;
use unskew_core::message::{argument, examples, message};
use unskew_core::words::{Axis, WordSet};
use unskew_store::source::{Source, fetch};
use unskew_store::{Error, Result, Runner, Store, sheet};

use crate::spec::Poles;

fn read_poles(store: &Store, url: &str, encoding: Option<&str>) -> Result<[WordSet; 2]> {
    let object = fetch(store, url)?;
    let text = sheet::read_text(store, &object, encoding)?;
    let rows =
        sheet::table(&text, &[sheet::TOKEN, &["pole", "label"]], 2).map_err(|error| error.about(object.name()))?;
    let mut names = Names::default();
    let mut words: Vec<Vec<String>> = Vec::new();
    for row in &rows {
        let [word, pole] = &row.cells[..] else { continue };
        if !pole.is_empty() {
            let pole = names.id(pole) as usize;
            words.resize(names.names.len(), Vec::new());
            words[pole].push(word.clone());
        }
    }
    let poles: Vec<WordSet> =
        names.names.iter().cloned().zip(words).map(|(name, words)| WordSet { name, words }).collect();
    poles.try_into().map_err(|_| {
        let problem = format!("an axis has two poles, and this has {}: {}", names.names.len(), examples(&names.names));
        Error::input(problem).about(object.name()).fix(message!["for more classes, use ", argument("file")])
    })
}

pub fn find(
    runner: &Runner,
    source: &Source,
    poles: &Poles,
    encoding: Option<&str>,
    notes: &mut Notes,
) -> Result<Axis> {
    let poles = match poles {
        Poles::Words(words) => words.clone().map(|word| WordSet { name: word.clone(), words: vec![word] }),
        Poles::File(url) => read_poles(runner.store, url, encoding)?,
    };
    let found = Axis::new(&runner.table(source)?, &poles, runner.seed);
    let (axis, more) = found.map_err(|error| error.about(&source.location))?;
    notes.extend(more);
    Ok(axis)
}
