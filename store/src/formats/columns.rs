//! Chooses a table's vector and token columns.

use std::collections::BTreeMap;

use arrow_schema::{DataType, Field, SchemaRef};

use super::Options;
use crate::layout::{find_column, list_item};
use crate::{Error, Layout, Number, Result, limits, quoted};

const WORD_NAMES: [&str; 7] = ["token", "word", "term", "tokens", "words", "vocab", "lemma"];
const KEY_NAMES: [&str; 7] = ["id", "_id", "key", "text", "sentence", "document", "content"];
const LABEL_NAMES: [&str; 6] = ["label", "class", "split", "group", "task", "target"];
/// What pandas calls an index that has no name.
const INDEX_NAMES: [&str; 4] = ["", "unnamed: 0", "index", "__index_level_0__"];
const COUNT_NAMES: [&str; 5] = ["count", "frequency", "freq", "rank", "row"];

fn is_named(field: &Field, names: &[&str]) -> bool {
    names.iter().any(|name| field.name().trim().eq_ignore_ascii_case(name))
}

fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        other => other.is_string(),
    }
}

fn names(fields: &[&Field], columns: impl IntoIterator<Item = usize>) -> String {
    columns.into_iter().take(10).map(|column| quoted(fields[column].name())).collect::<Vec<_>>().join(", ")
}

/// The columns' roles, before the length of a list is known.
#[derive(Debug)]
pub struct Choice {
    pub vector: Vec<usize>,
    token: Option<usize>,
    words: bool,
    number: Number,
    pub warnings: Vec<String>,
}

impl Choice {
    pub fn new(schema: &SchemaRef, options: &Options) -> Result<Self> {
        let fields: Vec<&Field> = schema.fields().iter().map(AsRef::as_ref).collect();
        let named_token = options.token_column.as_deref().map(|name| find_column(&fields, name)).transpose()?;
        let reserved: Vec<&str> = options.reserved.iter().map(String::as_str).collect();
        let is_free = |&column: &usize| Some(column) != named_token && !is_named(fields[column], &reserved);
        let free: Vec<usize> = (0..fields.len()).filter(is_free).collect();
        let mut warnings = Vec::new();
        let vector = vector_columns(&fields, &free, options.vector_column.as_deref(), &mut warnings)?;
        let number_of = |&column: &usize| {
            let data_type = fields[column].data_type();
            Number::of(list_item(data_type).map_or(data_type, |item| item.data_type()))
        };
        let number = vector.iter().filter_map(number_of).max_by_key(|number| number.size()).unwrap_or(Number::F32);
        let rest: Vec<usize> = free.into_iter().filter(|column| !vector.contains(column)).collect();
        let (token, words) = match named_token {
            Some(column) => {
                (Some(column), is_text(fields[column].data_type()) && !is_named(fields[column], &KEY_NAMES))
            }
            None => token_column(&fields, &vector, &rest, &mut warnings),
        };
        Ok(Self { vector, token, words, number, warnings })
    }

    /// `first_length` gives the length of the first row's list.
    pub fn layout(&self, schema: SchemaRef, first_length: impl FnOnce(usize) -> Result<usize>) -> Result<Layout> {
        let dim = match schema.field(self.vector[0]).data_type() {
            DataType::FixedSizeList(_, size) => *size as usize,
            DataType::List(_) | DataType::LargeList(_) => first_length(self.vector[0])?,
            _ => self.vector.len(),
        };
        let mut layout =
            Layout::new(schema, self.vector.clone(), self.token, limits::check_dim(dim as u64)?, self.number);
        layout.words = self.words;
        Ok(layout)
    }
}

/// The length of a list column's first row.
pub fn first_length(column: &dyn arrow_array::Array) -> Result<usize> {
    use arrow_array::cast::AsArray;
    if column.is_empty() || column.is_null(0) {
        return Err(Error::input("the vector is null").at(crate::Place::Row(1)).fix("drop or fill the row"));
    }
    Ok(column.as_list_opt::<i32>().map_or_else(|| column.as_list::<i64>().value(0).len(), |lists| lists.value(0).len()))
}

fn vector_columns(
    fields: &[&Field],
    free: &[usize],
    asked: Option<&str>,
    warnings: &mut Vec<String>,
) -> Result<Vec<usize>> {
    let having =
        |test: &dyn Fn(&Field) -> bool| free.iter().copied().filter(|&column| test(fields[column])).collect::<Vec<_>>();
    let lists = having(&|field| list_item(field.data_type()).is_some_and(|item| item.data_type().is_floating()));
    let floats = having(&|field| field.data_type().is_floating());
    let mut families = numbered_families(fields, &floats);
    if let Some(asked) = asked {
        if let Some(family) = families.remove(stem(&asked.to_lowercase())) {
            return Ok(family);
        }
        let column = find_column(fields, asked)?;
        let refusal = || Error::input(format!("the column {} does not hold lists of floats", quoted(asked)));
        return if lists.contains(&column) { Ok(vec![column]) } else { Err(refusal()) };
    }
    let ambiguous = |candidates: String| {
        Error::input(format!("several columns could be the vector: {candidates}")).fix("name one with --vector-column")
    };
    match lists[..] {
        [only] => return Ok(vec![only]),
        [_, _, ..] => return Err(ambiguous(names(fields, lists))),
        [] if families.len() > 1 => {
            return Err(ambiguous(families.keys().map(|stem| quoted(stem)).collect::<Vec<_>>().join(", ")));
        }
        [] => {}
    }
    let known = [&WORD_NAMES[..], &KEY_NAMES, &LABEL_NAMES, &INDEX_NAMES, &COUNT_NAMES].concat();
    let plain: Vec<usize> = floats.into_iter().filter(|&column| !is_named(fields[column], &known)).collect();
    if let Some((_, family)) = families.pop_first() {
        let left: Vec<usize> = plain.into_iter().filter(|column| !family.contains(column)).collect();
        if !left.is_empty() {
            warnings
                .push(format!("these columns of numbers are not taken as part of the vector: {}", names(fields, left)));
        }
        return Ok(family);
    }
    if plain.is_empty() {
        let problem = format!("no column holds vectors of floats; the columns are {}", names(fields, 0..fields.len()));
        return Err(
            Error::input(problem).fix("put each vector in one list of floats; Spark's vector_to_array makes one")
        );
    }
    warnings.push(format!("the vector is taken to be the {} columns {}", plain.len(), names(fields, plain.clone())));
    Ok(plain)
}

fn stem(name: &str) -> &str {
    name.trim_matches([' ', '_', '-', '.', '*'])
}

/// Columns such as `d0`, `d1`, …, by their common stem and in order of number.
fn numbered_families(fields: &[&Field], columns: &[usize]) -> BTreeMap<String, Vec<usize>> {
    let mut families: BTreeMap<String, Vec<(u64, usize)>> = BTreeMap::new();
    for &column in columns {
        let name = fields[column].name().trim().to_lowercase();
        let prefix = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        if let Ok(number) = name[prefix.len()..].parse() {
            families.entry(stem(prefix).to_owned()).or_default().push((number, column));
        }
    }
    let families = families.into_iter().filter(|(_, members)| members.len() > 1 || columns.len() == 1);
    let ordered = families.map(|(stem, mut members)| {
        members.sort_unstable();
        (stem, members.into_iter().map(|(_, column)| column).collect())
    });
    ordered.collect()
}

/// The token column, and whether it holds words.
fn token_column(
    fields: &[&Field],
    vector: &[usize],
    rest: &[usize],
    warnings: &mut Vec<String>,
) -> (Option<usize>, bool) {
    let usable = || rest.iter().copied().filter(|&column| !fields[column].data_type().is_nested());
    // A column that is named as a token stays one when it has another use too, as an id that is also the unit.
    let flat =
        || (0..fields.len()).filter(|column| !vector.contains(column) && !fields[*column].data_type().is_nested());
    let by_name =
        |names: &[&str]| names.iter().find_map(|name| flat().find(|&column| is_named(fields[column], &[name])));
    if let Some(column) = by_name(&WORD_NAMES) {
        return (Some(column), true);
    }
    if let Some(column) = by_name(&KEY_NAMES) {
        return (Some(column), false);
    }
    let is_candidate = |&column: &usize| is_text(fields[column].data_type()) && !is_named(fields[column], &LABEL_NAMES);
    let mut texts: Vec<usize> = usable().filter(is_candidate).collect();
    if texts.len() > 1 {
        texts.retain(|&column| !is_named(fields[column], &INDEX_NAMES));
    }
    if texts.len() > 1 {
        let candidates = names(fields, texts.drain(..));
        warnings
            .push(format!("rows go by number, since any of {candidates} could name them; choose with --token-column"));
    }
    let is_id = |&column: &usize| fields[column].name().to_lowercase().ends_with("_id");
    (texts.first().copied(), texts.first().is_some_and(|column| !is_id(column)))
}
