//! Texts in a version for every class: as labels for texts that have none, and for the swap test.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray, UInt32Array};
use arrow_schema::{DataType, Field, Schema};
use arrow_select::take::take;
use serde::{Deserialize, Serialize};
use unskew_core::exec::{Context, Task, register};
use unskew_core::labels::Split;
use unskew_core::message::{argument, message};
use unskew_core::metrics::{Evaluation, swap_test, versions};
use unskew_encoder::sentences::{Swaps, built_in, names};
use unskew_math::draw;
use unskew_store::source::fetch;
use unskew_store::texts::TextShard;
use unskew_store::{Error, Location, Result, Runner, Store, limits, sheet};
use xxhash_rust::xxh3::xxh3_64;

use crate::jobs::job::Job;
use crate::jobs::text_table::COLUMN;
use crate::spec::Swapping;

/// More add little to a fit of some tens of directions, and each takes a run of the model.
const MOST_VERSIONS: u64 = 12_000;
/// Of the swap test: for the words, and for each half of the names.
const TESTED_VERSIONS: [u64; 2] = [400, 200];
const TEXTS_A_SHARD: usize = 4096;
/// Only so much of a text is swapped. Few models read further.
const MOST_BYTES: usize = 16 << 10;

/// Rows of versions, a column at a time.
#[derive(Default)]
struct Versions {
    texts: Vec<String>,
    classes: Vec<String>,
    units: Vec<String>,
}

impl Versions {
    fn add(&mut self, texts: Vec<String>, classes: &[String]) {
        // By content, so that a text that comes twice, or in two versions, stays in one split.
        let unit = format!("{:016x}", xxh3_64(texts[0].as_bytes()));
        self.units.extend(std::iter::repeat_n(unit, texts.len()));
        self.classes.extend_from_slice(classes);
        self.texts.extend(texts);
    }

    /// Those of the `others` whose names are free come after its own columns.
    fn write(self, store: &Store, attribute: &str, others: Vec<(Field, ArrayRef)>) -> Result<TextShard> {
        let own = [("text", self.texts), (attribute, self.classes), (Swapping::UNIT_COLUMN, self.units)];
        let names = [own[0].0, own[1].0, own[2].0, COLUMN];
        let is_free =
            |(field, _): &(Field, ArrayRef)| !names.iter().any(|name| name.eq_ignore_ascii_case(field.name()));
        let own = own.map(|(name, cells)| text_column(name, cells));
        let (fields, columns): (Vec<Field>, _) = own.into_iter().chain(others.into_iter().filter(is_free)).unzip();
        TextShard::write(store, &RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?, 0, 0)
    }
}

fn text_column(name: &str, cells: Vec<String>) -> (Field, ArrayRef) {
    (Field::new(name, DataType::Utf8, true), Arc::new(StringArray::from(cells)))
}

/// Some texts, with no other column.
pub(super) fn shards_of(store: &Store, texts: Vec<String>) -> Result<Vec<TextShard>> {
    let write = |texts: &[String]| {
        let (field, column) = text_column("text", texts.to_vec());
        TextShard::write(store, &RecordBatch::try_from_iter([(field.name(), column)])?, 0, 0)
    };
    texts.chunks(TEXTS_A_SHARD).map(write).collect()
}

/// What differs between a text's versions.
#[derive(Serialize, Deserialize)]
enum Change {
    Words(Swaps),
    /// First names, from this half of those held out.
    Names(usize),
}

impl Change {
    fn classes(&self) -> Vec<String> {
        match self {
            Self::Words(swaps) => swaps.classes.clone(),
            Self::Names(_) => vec!["man".to_owned(), "woman".to_owned()],
        }
    }

    fn versions(&self, text: Option<&str>) -> Option<Vec<String>> {
        let text =
            text.map(|text| &text[..text.floor_char_boundary(MOST_BYTES)]).filter(|text| !text.trim().is_empty())?;
        match self {
            Self::Words(swaps) => swaps.versions(text),
            Self::Names(half) => Some(names::renamed(text, *half)),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct CountSwappable(Change);

register!(CountSwappable);

impl Task for CountSwappable {
    const NAME: &'static str = "count swappable";
    type Input = TextShard;
    type Output = u64;

    fn run(&self, shard: &TextShard, context: &dyn Context) -> Result<u64> {
        let store = Store::of(context)?;
        Ok(shard.load(store)?.0.iter().filter_map(|text| self.0.versions(text)).count() as u64)
    }
}

#[derive(Serialize, Deserialize)]
struct Swap {
    change: Change,
    attribute: String,
    seed: u64,
    /// Of the texts, to take.
    share: f64,
}

register!(Swap);

impl Task for Swap {
    const NAME: &'static str = "swap";
    type Input = TextShard;
    type Output = Option<TextShard>;

    fn run(&self, shard: &TextShard, context: &dyn Context) -> Result<Option<TextShard>> {
        let store = Store::of(context)?;
        let (texts, table) = shard.load(store)?;
        let is_drawn =
            |row: u32| draw(self.seed, "swap", shard.first + u64::from(row)) as f64 <= self.share * u64::MAX as f64;
        let mut versions = Versions::default();
        let (classes, mut rows) = (self.change.classes(), Vec::new());
        for (row, text) in (0..).zip(&texts).filter(|&(row, _)| is_drawn(row)) {
            if let Some(own) = self.change.versions(text) {
                rows.extend(std::iter::repeat_n(row, own.len()));
                versions.add(own, &classes);
            }
        }
        if rows.is_empty() {
            return Ok(None);
        }
        let rows = UInt32Array::from(rows);
        let repeated = |column| Ok((table.schema().field(column).clone(), take(table.column(column), &rows, None)?));
        let others = (0..table.num_columns()).filter(|&column| column != shard.column).map(repeated);
        versions.write(store, &self.attribute, others.collect::<Result<_>>()?).map(Some)
    }
}

fn of_built_in(store: &Store, attribute: &str) -> Result<TextShard> {
    let classes = Swaps::english().classes;
    let mut versions = Versions::default();
    let mut splits = Vec::new();
    for unit in built_in() {
        splits.extend(std::iter::repeat_n(unit.split.name().to_owned(), classes.len()));
        versions.add(unit.versions.into(), &classes);
    }
    versions.write(store, attribute, vec![text_column(Swapping::SPLIT_COLUMN, splits)])
}

pub fn read_swaps(store: &Store, asked: &Swapping) -> Result<Swaps> {
    let Some(url) = &asked.file else { return Ok(Swaps::english()) };
    let object = fetch(store, url)?;
    let text = sheet::read_text_within(store, &object, asked.encoding.as_deref(), limits::SWAP_TABLE_BYTES)?;
    Swaps::parse(&text).map_err(|error| error.about(object.name()))
}

/// About `most` versions, of texts drawn from those that have any.
fn sample(runner: &Runner, change: Change, attribute: &str, shards: &[TextShard], most: u64) -> Result<Vec<TextShard>> {
    let counting = CountSwappable(change);
    let swappable: u64 = runner.collect(&counting, shards)?.iter().sum();
    let share = most as f64 / (swappable * counting.0.classes().len() as u64) as f64;
    let task = Swap { change: counting.0, attribute: attribute.to_owned(), seed: runner.seed, share };
    Ok(runner.collect(&task, shards)?.into_iter().flatten().collect())
}

/// The step that makes versions of the texts at `url`, or with none of the built-in sentences.
pub fn make(job: &Job, asked: &Swapping, url: &str, texts: Option<&[TextShard]>) -> Result<Vec<TextShard>> {
    let runner = job.runner;
    runner.step("swap words", || {
        let Some(shards) = texts else { return Ok(vec![of_built_in(runner.store, &asked.attribute)?]) };
        let versions =
            sample(runner, Change::Words(read_swaps(runner.store, asked)?), &asked.attribute, shards, MOST_VERSIONS)?;
        if versions.is_empty() {
            let problem = format!("no text has a word for {} to swap", asked.attribute);
            let fix =
                message!["give ", argument("label_column"), ", or the words of your texts with ", argument("swap")];
            let fix = fix.then(", or no texts to use the built-in ones");
            return Err(Error::input(problem).about(Location::parse(url)?).fix(fix));
        }
        Ok(versions)
    })
}

/// Versions of a few texts, to measure how far swapping moves them.
#[derive(Default, Serialize, Deserialize)]
pub struct SwapTest {
    /// With the words swapped for each of so many `classes`.
    pub words: Vec<TextShard>,
    pub classes: usize,
    /// With a man's and a woman's name, from each half of those that no fit sees.
    pub names: [Vec<TextShard>; 2],
}

impl SwapTest {
    /// The step that makes them from the texts, or with none from the built-in test sentences.
    pub fn make(job: &Job, asked: &Swapping, texts: Option<&[TextShard]>, evaluation: &Evaluation) -> Result<Self> {
        let runner = job.runner;
        runner.step("make swap test", || {
            let tested =
                built_in().into_iter().filter(|unit| unit.split == Split::Test).map(|unit| unit.versions[0].clone());
            let shards = texts.map_or_else(|| shards_of(runner.store, tested.collect()), |own| Ok(own.to_vec()))?;
            let swaps = read_swaps(runner.store, asked)?.of_sought_classes();
            let mut test = Self { classes: swaps.classes.len(), ..Self::default() };
            if evaluation.wants(versions::FAMILY) {
                test.words = sample(runner, Change::Words(swaps), &asked.attribute, &shards, TESTED_VERSIONS[0])?;
            }
            for half in (0..2).filter(|_| asked.is_gender() && evaluation.wants(swap_test::NAMES)) {
                test.names[half] = sample(runner, Change::Names(half), &asked.attribute, &shards, TESTED_VERSIONS[1])?;
            }
            Ok(test)
        })
    }
}
