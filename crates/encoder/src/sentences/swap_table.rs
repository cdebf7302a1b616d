//! Reads and checks a user's table of words to swap.

use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization;
use unskew_store::{Error, Result, quoted, sheet};

use super::pieces::{key, pieces};

const MOST_CLASSES: usize = 100;
const MOST_ROWS: usize = 100_000;
const MOST_CELLS: usize = 500_000;
const MOST_CELL_BYTES: usize = 1024;
/// Of words, blanks and marks in one cell.
const MOST_PIECES: usize = 16;
/// Headings that say what a column is for, and are not words of a class.
const ROLES: &str = "word words term swap swapped from to source target first second left right old new original \
    replacement counterpart opposite pair class group";
/// Headings of columns that are no class at all.
const ASIDES: &str = "id index # no row note notes comment comments remark remarks pos category type";
const FIX: &str = "start with a row of the classes' names, and give each row a word for every class";

fn is_among(heading: &str, words: &str) -> bool {
    words.split(' ').any(|word| word.eq_ignore_ascii_case(heading))
}

fn check_header(classes: &[String]) -> Result<()> {
    if classes.len() > MOST_CLASSES {
        return Err(Error::input(format!("the table is over the limit of {MOST_CLASSES} columns")));
    }
    let mut seen = BTreeSet::new();
    match classes.iter().find(|class| class.is_empty() || !seen.insert(key(class))) {
        Some(class) => Err(Error::input(format!("the header's cell {} is empty or repeated", quoted(class))).fix(FIX)),
        None => Ok(()),
    }
}

fn check_row(cells: &[String], classes: usize) -> Result<()> {
    let problem = if cells.len() != classes || cells.contains(&String::new()) {
        format!("the row does not have a word for each of the {classes} classes")
    } else if cells.iter().any(|cell| cell.len() > MOST_CELL_BYTES || pieces(cell).len() > MOST_PIECES) {
        format!("a cell is over the limit of {} words or {MOST_CELL_BYTES} bytes", MOST_PIECES / 2)
    } else {
        return Ok(());
    };
    Err(Error::input(problem).fix(FIX))
}

/// Fails unless each column is one class.
fn check_columns(classes: &[String], rows: &[Vec<String>]) -> Result<()> {
    let is_of_numbers = |column: usize| rows.iter().all(|row| row[column].parse::<u64>().is_ok());
    let has_words = !(0..classes.len()).all(is_of_numbers);
    let is_aside = |&column: &usize| (has_words && is_of_numbers(column)) || is_among(&classes[column], ASIDES);
    if let Some(column) = (0..classes.len()).find(is_aside).filter(|_| classes.len() > 2) {
        let problem =
            format!("the column {} seems to be of numbers or remarks, and no class", quoted(&classes[column]));
        return Err(Error::input(problem).fix("delete it, or if it is a class, give it words and another name"));
    }
    let pairs: BTreeSet<[String; 2]> = rows.iter().map(|row| [key(&row[0]), key(&row[1])]).collect();
    match pairs.iter().find(|[first, second]| first != second && pairs.contains(&[second.clone(), first.clone()])) {
        Some([first, second]) => {
            let problem =
                format!("{} and {} are listed both ways, so a column is not a class", quoted(first), quoted(second));
            Err(Error::input(problem).fix("list each pair once, with the words of one class in one column"))
        }
        None => Ok(()),
    }
}

/// The classes' names, and the rows of words. The names are swapped too, as a bare list of pairs needs, unless they
/// are headings such as `word1`.
pub fn read(text: &str) -> Result<(Vec<String>, Vec<Vec<String>>)> {
    let mut rows: Vec<Vec<String>> = Vec::new();
    sheet::grid(text, |row| {
        let cells: Vec<String> = row.cells.iter().map(|cell| cell.trim().nfc().collect()).collect();
        if rows.len() > MOST_ROWS || rows.len() * cells.len() > MOST_CELLS {
            return Err(Error::input(format!("the table is over the limit of {MOST_ROWS} rows or {MOST_CELLS} cells")));
        }
        rows.first().map_or_else(|| check_header(&cells), |classes| check_row(&cells, classes.len()))?;
        rows.push(cells);
        Ok(())
    })?;
    if rows.first().is_none_or(|classes| classes.len() < 2) {
        return Err(Error::input("this is not a table of two columns or more").fix(FIX));
    } else if rows.len() == 1 {
        return Err(Error::input("the table has no words below its header").fix(FIX));
    }
    let classes = rows.remove(0);
    check_columns(&classes, &rows)?;
    let is_role =
        |name: &String| name.len() == 1 || name.contains(|letter: char| letter.is_ascii_digit() || letter == '_');
    let are_roles = classes.iter().any(is_role) || classes.iter().all(|name| is_among(name, ROLES));
    if !are_roles && check_row(&classes, classes.len()).is_ok() && !rows.contains(&classes) {
        rows.push(classes.clone());
    }
    Ok((classes, rows))
}
