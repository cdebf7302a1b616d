//! Chooses a table's vector and token columns.

use std::{collections::BTreeMap, sync::Arc};

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use unskew_core::message::{Message, argument, message};

use super::OpenRequest;
use super::inner::{self, Inner, is_float_list};
use crate::layout::{blanked, find_column, find_path, first_length, is_text, list_item, reach};
use crate::path::Path;
use crate::{ColumnRef, Error, Layout, Number, Result, limits, quoted};

const WORD_NAMES: [&str; 7] = ["token", "word", "term", "tokens", "words", "vocab", "lemma"];
const KEY_NAMES: [&str; 7] = ["id", "_id", "key", "text", "sentence", "document", "content"];
const LABEL_NAMES: [&str; 6] = ["label", "class", "split", "group", "task", "target"];
/// What pandas calls an index that has no name.
const INDEX_NAMES: [&str; 4] = ["", "unnamed: 0", "index", "__index_level_0__"];
/// So many numbered columns may well be the vector, whatever another is called.
const FEW_COLUMNS: usize = 16;
const VECTOR_NAMES: [&str; 5] = ["embedding", "embeddings", "vector", "vectors", "emb"];
const COUNT_NAMES: [&str; 5] = ["count", "frequency", "freq", "rank", "row"];

fn is_named(field: &Field, names: &[&str]) -> bool {
    names.iter().any(|name| field.name().trim().eq_ignore_ascii_case(name))
}

fn names(fields: &[&Field], columns: impl IntoIterator<Item = usize>) -> String {
    crate::names::first(10, columns.into_iter().map(|column| fields[column].name()))
}

/// Where the vector is.
#[derive(Debug)]
pub enum Vector {
    /// One column of lists, or a column for each dimension.
    Columns(Vec<usize>),
    Inner(Inner),
}

/// The columns' roles, before the length of a list is known.
#[derive(Debug)]
pub struct Choice {
    pub vector: Vector,
    token: Option<ColumnRef>,
    words: bool,
    number: Number,
    pub warnings: Vec<Message>,
}

/// Finds the vectors that only a look at the first row shows.
type Look<'a> = &'a dyn Fn() -> Result<Vec<Inner>>;

impl Choice {
    pub fn new(schema: &SchemaRef, asked: OpenRequest, look: Look) -> Result<Self> {
        let fields: Vec<&Field> = schema.fields().iter().map(AsRef::as_ref).collect();
        let named_token = match asked.options.token_column.as_deref().map(|name| find_path(&fields, name)) {
            Some(Err(_)) if asked.is_lenient => None,
            found => found.transpose()?,
        };
        let reserved: Vec<&str> = asked.options.reserved.iter().map(String::as_str).collect();
        let is_token =
            |column| named_token.as_ref().is_some_and(|token| token.position == column && token.path.is_empty());
        let free: Vec<usize> =
            (0..fields.len()).filter(|&column| !is_token(column) && !is_named(fields[column], &reserved)).collect();
        let look = || Ok(look()?.into_iter().filter(|inner| free.contains(&inner.place.position)).collect());
        let mut warnings = Vec::new();
        let named = asked.options.vector_column.as_deref().map(|name| named_vector(&fields, &free, name, &look));
        let vector = match named.transpose()? {
            Some(Ok(vector)) => vector,
            Some(Err(absent)) if !asked.is_lenient => return Err(absent),
            _ => likeliest_vector(&fields, &free, &look, &mut warnings)?,
        };
        let (vector_fields, taken) = match &vector {
            Vector::Columns(columns) => (columns.iter().map(|&column| fields[column]).collect(), columns.clone()),
            Vector::Inner(inner) => (vec![&inner.field], vec![inner.place.position]),
        };
        let number_of =
            |field: &Field| Number::of(list_item(field.data_type()).map_or(field.data_type(), |item| item.data_type()));
        let number = vector_fields.into_iter().filter_map(number_of).max_by_key(|number| number.size());
        let rest: Vec<usize> = free.iter().copied().filter(|column| !taken.contains(column)).collect();
        let (token, words) = match named_token {
            Some(token) => {
                let field = fields[token.position];
                let name = token.path.0.last().unwrap_or(field.name()).to_lowercase();
                let is_key = KEY_NAMES.contains(&name.trim()) || name.ends_with("_id");
                let words = (is_text(field.data_type()) || !token.path.is_empty()) && !is_key;
                (Some(token), words)
            }
            None => {
                let (position, words) = token_column(&fields, &taken, &rest, &mut warnings);
                (position.map(|position| ColumnRef { position, path: Path::default() }), words)
            }
        };
        Ok(Self { vector, token, words, number: number.unwrap_or(Number::F32), warnings })
    }

    /// The columns of the file that are the vector, and nothing else.
    pub fn vector_columns(&self) -> Vec<usize> {
        match &self.vector {
            Vector::Columns(columns) => columns.clone(),
            Vector::Inner(inner) => inner.place.path.is_empty().then_some(inner.place.position).into_iter().collect(),
        }
    }

    /// `first_length` gives the length of the first row's list at some place.
    pub fn layout(&self, schema: &Schema, first_length: impl FnOnce(&ColumnRef) -> Result<usize>) -> Result<Layout> {
        let mut fields: Vec<Field> = schema.fields().iter().map(|field| field.as_ref().clone()).collect();
        let mut vector = self.vector_columns();
        let mut nest = None;
        let dim = match &self.vector {
            Vector::Columns(columns) => match fields[columns[0]].data_type() {
                DataType::FixedSizeList(_, size) => *size as usize,
                DataType::List(_) | DataType::LargeList(_) => {
                    first_length(&ColumnRef { position: columns[0], path: Path::default() })?
                }
                _ => columns.len(),
            },
            Vector::Inner(Inner { place, field }) => {
                if !place.path.is_empty() {
                    fields[place.position] = blanked(&fields[place.position], &place.path.0);
                    vector.push(fields.len());
                    fields.push(field.clone());
                    nest = Some(place.clone());
                }
                first_length(place)?
            }
        };
        let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
        let token = self.token.as_ref().map(|token| token.position);
        let mut layout = Layout::new(schema, vector, token, limits::check_dim(dim as u64)?, self.number);
        layout.nest = nest;
        layout.token_path = self.token.as_ref().map(|token| token.path.clone()).unwrap_or_default();
        layout.words = self.words;
        Ok(layout)
    }
}

/// The layout of an Arrow or Parquet file, and what to warn of.
pub fn typed_layout(
    schema: &SchemaRef,
    asked: OpenRequest,
    first_row: &dyn Fn() -> Result<Vec<ArrayRef>>,
) -> Result<(Layout, Vec<Message>)> {
    let choice = Choice::new(schema, asked, &|| inner::in_columns(schema.fields(), &first_row()?))?;
    let layout = choice.layout(schema, |place| first_length(&reach(&first_row()?[place.position], &place.path.0)?))?;
    Ok((layout, choice.warnings))
}

fn having(fields: &[&Field], free: &[usize], test: fn(&DataType) -> bool) -> Vec<usize> {
    free.iter().copied().filter(|&column| test(fields[column].data_type())).collect()
}

/// How to make a vector of a column of another type.
fn remedy(data_type: &DataType) -> &'static str {
    match list_item(data_type).map(|item| item.data_type()) {
        Some(item) if item.is_numeric() => "cast it to a list of float32",
        Some(item) if item.is_nested() => "give each row one vector, as a flat list of floats",
        _ if is_text(data_type) => "write each vector as a list of numbers that are not in quotes",
        _ if data_type.is_binary() => "decode its bytes to a list of floats, as np.frombuffer does",
        _ => "put each vector in one list of floats",
    }
}

/// The vector that the user named, or the error to give if the table has no such column.
fn named_vector(fields: &[&Field], free: &[usize], name: &str, look: Look) -> Result<Result<Vector>> {
    let mut families = numbered_families(fields, &having(fields, free, DataType::is_floating));
    if let Some(family) = families.remove(stem(&name.to_lowercase())) {
        return Ok(Ok(Vector::Columns(family)));
    }
    let place = match find_path(fields, name) {
        Ok(place) => place,
        Err(absent) => return Ok(Err(absent)),
    };
    let data_type = fields[place.position].data_type();
    if place.path.is_empty() && is_float_list(data_type) && free.contains(&place.position) {
        return Ok(Ok(Vector::Columns(vec![place.position])));
    }
    let is_within = |inner: &Inner| {
        let steps = &inner.place.path.0;
        let is_same = |(own, asked): (&String, &String)| own.eq_ignore_ascii_case(asked);
        inner.place.position == place.position
            && steps.len() >= place.path.0.len()
            && steps.iter().zip(&place.path.0).all(is_same)
    };
    match only_one(look()?.into_iter().filter(is_within).collect())? {
        Some(vector) => Ok(Ok(vector)),
        None if place.path.is_empty() && !data_type.is_null() => {
            let held = if is_text(data_type) { "text".to_owned() } else { data_type.to_string() };
            let problem = format!("the column {} does not hold lists of floats, but {held}", quoted(name));
            Err(Error::input(problem).fix(remedy(data_type)))
        }
        None => Err(Error::input(format!("the first row has no list of floats at {}", quoted(name)))),
    }
}

fn ambiguous(candidates: String) -> Error {
    Error::input(format!("several columns could be the vector: {candidates}"))
        .fix(message!["name one with ", argument("vector_column")])
}

fn only_one(mut found: Vec<Inner>) -> Result<Option<Vector>> {
    let without_positions = |inner: &Inner| inner.field.name().replace(|letter: char| letter.is_ascii_digit(), "");
    let are_items = |first: &Inner| {
        first.field.name().contains("[0]")
            && found.iter().all(|inner| without_positions(inner) == without_positions(first))
    };
    match &found[..] {
        [first, _, ..] if are_items(first) => Err(crate::error::several_vectors()),
        [_, _, ..] => Err(ambiguous(crate::names::some_of(found.iter().map(|inner| inner.field.name().as_str())))),
        _ => Ok(found.pop().map(Vector::Inner)),
    }
}

fn is_spark_vector(field: &Field) -> bool {
    let DataType::Struct(parts) = field.data_type() else { return false };
    parts.iter().map(|part| part.name()).eq(["type", "size", "indices", "values"])
}

fn likeliest_vector(fields: &[&Field], free: &[usize], look: Look, warnings: &mut Vec<Message>) -> Result<Vector> {
    let lists = having(fields, free, is_float_list);
    let floats = having(fields, free, DataType::is_floating);
    let mut families = numbered_families(fields, &floats);
    // Spark keeps the columns that it assembled beside the vector that it made of them.
    if fields.iter().any(|field| is_spark_vector(field)) {
        families.clear();
    }
    if lists.len() > 1 {
        return Err(ambiguous(names(fields, lists)));
    } else if lists.iter().any(|&column| is_named(fields[column], &VECTOR_NAMES)) {
        return Ok(Vector::Columns(lists));
    }
    // A short list, such as a location, or some numbered answers, may stand beside a vector of another kind.
    let mut inner = look()?;
    inner.retain(|inner| !lists.contains(&inner.place.position));
    if lists.len() + families.len() + usize::from(!inner.is_empty()) > 1 {
        let of_lists = lists.iter().map(|&column| fields[column]).chain(inner.iter().map(|inner| &inner.field));
        let candidates = crate::names::some_of(of_lists.map(Field::name).chain(families.keys()).map(String::as_str));
        inner.retain(|inner| is_named(&inner.field, &VECTOR_NAMES));
        return only_one(inner)?
            .filter(|_| families.values().all(|family| family.len() < FEW_COLUMNS))
            .ok_or_else(|| ambiguous(candidates));
    }
    let by_name =
        VECTOR_NAMES.iter().find_map(|name| find_column(fields, name).ok()).filter(|column| free.contains(column));
    match (&lists[..], by_name) {
        ([_], None) => return Ok(Vector::Columns(lists)),
        (&[list], Some(named)) => return Err(ambiguous(names(fields, [list, named]))),
        _ => {}
    }
    let known = [&WORD_NAMES[..], &KEY_NAMES, &LABEL_NAMES, &INDEX_NAMES, &COUNT_NAMES].concat();
    let plain: Vec<usize> = floats.into_iter().filter(|&column| !is_named(fields[column], &known)).collect();
    if let Some((stem, family)) = families.pop_first() {
        let whole = numbered_families(fields, free).remove(&stem).unwrap_or_default();
        let is_between = |column: &&usize| (family[0]..family[family.len() - 1]).contains(column);
        if let Some(&odd) = whole.iter().filter(is_between).find(|column| !family.contains(column)) {
            let problem =
                format!("the column {} lies inside the vector, and is not of floats", quoted(fields[odd].name()));
            return Err(Error::input(problem).fix("write its values as the others are written, or rename it"));
        }
        let left: Vec<usize> = plain.into_iter().filter(|column| !family.contains(column)).collect();
        if !left.is_empty() {
            let left = names(fields, left);
            warnings.push(format!("these columns of numbers are not taken as part of the vector: {left}").into());
        }
        return Ok(Vector::Columns(family));
    } else if let Some(vector) = only_one(inner)? {
        return Ok(vector);
    }
    let is_vector_like = |data_type: &DataType| list_item(data_type).is_some_and(|item| !is_text(item.data_type()));
    match by_name.or(having(fields, free, is_vector_like).first().copied().filter(|_| plain.len() < 2)) {
        Some(column) if !fields[column].data_type().is_null() && !plain.contains(&column) => {
            let data_type = fields[column].data_type();
            let held = if is_text(data_type) { "made of strings".to_owned() } else { data_type.to_string() };
            let problem = format!("no column holds vectors of floats; {} is {held}", quoted(fields[column].name()));
            Err(Error::input(problem).fix(remedy(data_type)))
        }
        _ if plain.is_empty() => {
            let problem =
                format!("no column holds vectors of floats; the columns are {}", names(fields, 0..fields.len()));
            Err(Error::input(problem)
                .fix(message!["put each vector in one list of floats, or for texts give ", argument("model")]))
        }
        _ => {
            let taken = names(fields, plain.clone());
            warnings.push(format!("the vector is taken to be the {} columns {taken}", plain.len()).into());
            Ok(Vector::Columns(plain))
        }
    }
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
    warnings: &mut Vec<Message>,
) -> (Option<usize>, bool) {
    // A column that is named as a token stays one when it has another use too, as an id that is also the unit.
    let flat =
        || (0..fields.len()).filter(|column| !vector.contains(column) && !fields[*column].data_type().is_nested());
    let by_name =
        |names: &[&str]| names.iter().find_map(|name| flat().find(|&column| is_named(fields[column], &[name])));
    if let Some(column) = by_name(&WORD_NAMES) {
        return (Some(column), true);
    }
    // In the output of OpenAI's batches, `id` is the request's, and the user's own is `custom_id`.
    let is_batch = fields.iter().any(|field| is_named(field, &["response"]));
    if let Some(column) = by_name(&["custom_id"]).filter(|_| is_batch).or_else(|| by_name(&KEY_NAMES)) {
        return (Some(column), false);
    }
    let is_candidate = |&column: &usize| {
        let field = fields[column];
        is_text(field.data_type()) && !crate::raw::is_json(field) && !is_named(field, &LABEL_NAMES)
    };
    let mut texts: Vec<usize> = rest.iter().copied().filter(is_candidate).collect();
    if texts.len() > 1 {
        texts.retain(|&column| !is_named(fields[column], &INDEX_NAMES));
    }
    if texts.len() > 1 {
        let candidates = names(fields, texts.drain(..));
        let warning = format!("rows go by number, since any of {candidates} could name them; choose with ");
        warnings.push(message![warning, argument("token_column")]);
    }
    let is_id = |&column: &usize| fields[column].name().to_lowercase().ends_with("_id");
    (texts.first().copied(), texts.first().is_some_and(|column| !is_id(column)))
}
