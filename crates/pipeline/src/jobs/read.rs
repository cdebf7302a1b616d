//! Opens a source, and reads every row once to check and count it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unskew::v1::{ModelSummary, SourceSummary};
use unskew_core::exec::{Context, Task, register};
use unskew_core::message::Message;
use unskew_core::passes;
use unskew_core::privacy::looks_like_word;
use unskew_math::vector::{cosine, has_unit_length, is_zero};
use unskew_store::formats::{Opened, Options};
use unskew_store::source::{Piece, Source, fetch, locate};
use unskew_store::{Error, Layout, Payload, Result, RowKind, Runner, Store, StoredDataset, StoredShard, quoted};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::job::Job;
use crate::spec::Reading;

const SHOWN_TOKENS: u64 = 10;
/// Duplicates are sought among this many rows, so that memory does not grow with the source.
const DUPLICATE_SEARCH_ROWS: u64 = 4_000_000;
/// Until those are read, shards are scanned so many at a time, since their rows are not counted yet.
const SHARDS_A_ROUND: usize = 4096;
/// A token column of another name, such as `user`, may hold ids that look like words.
const WORD_COLUMNS: [&str; 7] = ["token", "word", "term", "tokens", "words", "vocab", "lemma"];
const UNNAMED_COLUMNS: [&str; 5] = ["", "column 1", "unnamed: 0", "index", "__index_level_0__"];
/// A copy may be rounded, or scaled to another length.
const COPY_COSINE: f64 = 0.999;
const HASH_BASE: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Serialize, Deserialize)]
pub struct Open {
    options: Options,
    is_lenient: bool,
}

register!(Open);

impl Task for Open {
    const NAME: &'static str = "open";
    type Input = Piece;
    type Output = Opened;

    fn run(&self, piece: &Piece, context: &dyn Context) -> Result<Opened> {
        let store = Store::of(context)?;
        if self.is_lenient { piece.open_leniently(store, &self.options) } else { piece.open(store, &self.options) }
    }

    fn subject(piece: &Piece) -> Option<String> {
        piece.name()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Scan {
    layout: Arc<Layout>,
    with_hashes: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Scanned {
    rows: u64,
    /// The rows' hashes as the digits of one number, which joins across shards however they are cut.
    fingerprint: u64,
    zeros: Occurrences,
    spaced: Occurrences,
    /// How many tokens are texts or ids.
    non_words: u64,
    /// Whether a row that an eraser rewrites has a length other than 1.
    has_other_length: bool,
    /// One for each row, which is 0 if it has no token.
    token_hashes: Option<Payload>,
    /// The other columns of its first row that hold a vector of the same length, and whether each is a copy.
    other_vectors: Vec<(String, bool)>,
}

register!(Scan);

impl Task for Scan {
    const NAME: &'static str = "scan";
    type Input = StoredShard;
    type Output = Scanned;

    fn run(&self, shard: &StoredShard, context: &dyn Context) -> Result<Scanned> {
        let store = Store::of(context)?;
        let layout = &self.layout;
        let rows = &shard.load_for(Self::NAME, store, layout)?;
        let mut scanned = Scanned { rows: rows.len() as u64, ..Scanned::default() };
        let mut token_hashes = Vec::new();
        for index in 0..rows.len() {
            let token = rows.token(index);
            let vector = rows.vector(index);
            let token_hash = xxh3_64(token.unwrap_or_default().as_bytes());
            let hash = xxh3_64_with_seed(&xxh3_64(bytemuck::cast_slice(vector)).to_le_bytes(), token_hash);
            scanned.fingerprint = scanned.fingerprint.wrapping_mul(HASH_BASE).wrapping_add(hash);
            scanned.zeros.note(index as u64, rows.kind(index) != RowKind::Frozen && is_zero(vector));
            scanned.has_other_length = scanned.has_other_length
                || !(has_unit_length(vector) || is_zero(vector) || rows.kind(index) == RowKind::Frozen);
            scanned.spaced.note(index as u64, layout.words && token.is_some_and(|token| token.contains(' ')));
            scanned.non_words += u64::from(layout.words && token.is_some_and(|token| !looks_like_word(token)));
            token_hashes.extend(token.map_or(0, |_| token_hash).to_le_bytes());
        }
        let is_copy = |(name, values): (String, Vec<f32>)| (name, cosine(&values, rows.vector(0)) > COPY_COSINE);
        scanned.other_vectors = layout.other_vectors(rows)?.into_iter().map(is_copy).collect();
        scanned.token_hashes = self.with_hashes.then(|| Payload::for_worker(token_hashes, store)).transpose()?;
        Ok(scanned)
    }

    fn key(shard: &StoredShard) -> Option<u64> {
        Some(shard.position)
    }

    fn subject(shard: &StoredShard) -> Option<String> {
        Some(shard.object().name())
    }
}

/// How many rows have some property, and the first of them.
#[derive(Default, Serialize, Deserialize)]
pub struct Occurrences {
    count: u64,
    first: Option<u64>,
}

impl Occurrences {
    fn note(&mut self, row: u64, has_it: bool) {
        self.add(row, &Self { count: has_it.into(), first: has_it.then_some(0) });
    }

    fn add(&mut self, first_row: u64, later: &Self) {
        self.count += later.count;
        self.first = self.first.or(later.first.map(|row| first_row + row));
    }
}

/// Finds the rows whose token came before.
#[derive(Serialize, Deserialize)]
pub struct FindRepeats;

register!(FindRepeats);

impl Task for FindRepeats {
    const NAME: &'static str = "repeats";
    type Input = Vec<Payload>;
    type Output = Occurrences;

    fn run(&self, hashes: &Vec<Payload>, context: &dyn Context) -> Result<Occurrences> {
        let store = Store::of(context)?;
        let mut repeats = Occurrences::default();
        let mut seen = foldhash::HashSet::default();
        let mut rows = 0..DUPLICATE_SEARCH_ROWS;
        for payload in hashes {
            for (&hash, row) in payload.read(store)?.as_chunks::<8>().0.iter().zip(&mut rows) {
                repeats.note(row, hash != [0; 8] && !seen.insert(u64::from_le_bytes(hash)));
            }
        }
        Ok(repeats)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Read {
    pub source: Source,
    pub fingerprint: String,
    pub has_unit_rows: bool,
    first_tokens: Vec<String>,
    pub warnings: Vec<Message>,
    other_vectors: Vec<(String, bool)>,
}

impl Read {
    /// For a job that writes erased rows. It fails if they would go out beside a copy of the unerased ones.
    pub fn check_other_vectors(&self, job: &mut Job) -> Result<()> {
        if let Some((name, _)) = self.other_vectors.iter().find(|(_, is_copy)| *is_copy) {
            let problem = format!("{} is a copy of the vector, and would go out unerased", quoted(name));
            return Err(Error::input(problem).about(&self.source.location).fix("remove it from the table"));
        }
        job.warn(
            self.other_vectors
                .iter()
                .map(|(name, _)| format!("{} holds vectors too, which are not erased", quoted(name))),
        );
        Ok(())
    }
}

/// The step that reads a job's source. The `reserved` columns are kept out of the vector.
pub fn source(job: &mut Job, asked: &Reading, reserved: Vec<String>) -> Result<Read> {
    let options = Options { reserved, shard_rows: job.shard_rows(), verbatim: job.verbatim(), ..Options::default() };
    let read = job.runner.step("read", || open(job.runner, asked, options, false))?;
    record(job, &read, describe(&read));
    Ok(read)
}

/// The whole of `inspect`. In the user's own process its report is only printed, so it may show tokens of any kind.
pub fn inspect(job: &mut Job, asked: &Reading) -> Result<()> {
    let read = source(job, asked, Vec::new())?;
    if !job.runner.store.is_shared() {
        job.report.source.get_or_insert_default().first_tokens = read.first_tokens;
    }
    Ok(())
}

/// The step that reads texts that the job has embedded.
pub fn embedded(job: &mut Job, source: Source) -> Result<Read> {
    let read = job.runner.step("read", || scan(job.runner, source))?;
    record(job, &read, SourceSummary { format: "texts".to_owned(), ..describe(&read) });
    Ok(read)
}

fn record(job: &mut Job, read: &Read, summary: SourceSummary) {
    job.warn(&read.warnings);
    job.report.source = Some(summary);
    job.report.provenance.get_or_insert_default().source_url = read.source.location.to_string();
}

/// Reads a second table. The names given for the source's columns apply to it too, if it has such columns.
pub fn beside_source(runner: &Runner, url: &str, source: &Reading) -> Result<Read> {
    open(runner, &Reading { url: url.to_owned(), vocab: None, ..source.clone() }, Options::default(), true)
}

/// Opens and scans a source.
fn open(runner: &Runner, asked: &Reading, options: Options, is_lenient: bool) -> Result<Read> {
    let Reading { url, token_column, vector_column, vocab, encoding } = asked.clone();
    let mut located = locate(runner.store, &url)?;
    let vocab = match vocab {
        Some(url) => {
            located.vocab = None;
            Some(fetch(runner.store, &url)?)
        }
        None => located.vocab.clone(),
    };
    let options = Options { token_column, vector_column, vocab, encoding, ..options };
    let opened = runner.collect(&Open { options, is_lenient }, &located.pieces);
    let opened = opened.map_err(|error| error.about(&located.location))?;
    scan(runner, located.assemble(opened)?)
}

/// Whether the format, or the name of the token column, allows that the tokens are a vocabulary.
fn may_have_words(layout: &Layout) -> bool {
    let Some(name) = layout.token_name().filter(|_| layout.words) else { return false };
    WORD_COLUMNS.iter().chain(&UNNAMED_COLUMNS).any(|known| name.trim().eq_ignore_ascii_case(known))
}

fn scan(runner: &Runner, mut source: Source) -> Result<Read> {
    let mut counts = Vec::new();
    let mut total = 0;
    let mut fingerprint = 0u64;
    let mut zeros = Occurrences::default();
    let mut spaced = Occurrences::default();
    let mut non_words = 0;
    let mut has_unit_rows = true;
    let mut token_hashes = Vec::new();
    let mut other_vectors = Vec::new();
    let StoredDataset { layout, shards } = &source.content.dataset;
    while counts.len() < shards.len() {
        let with_hashes = layout.words && layout.has_tokens() && total < DUPLICATE_SEARCH_ROWS;
        let left = &shards[counts.len()..];
        let round = if with_hashes { &left[..left.len().min(SHARDS_A_ROUND)] } else { left };
        runner.each(&Scan { layout: layout.clone(), with_hashes }, round, |shard| {
            zeros.add(total, &shard.zeros);
            if source.is_split_on_blanks() {
                spaced.add(total, &shard.spaced);
            }
            token_hashes.extend(shard.token_hashes.filter(|_| total < DUPLICATE_SEARCH_ROWS));
            fingerprint =
                fingerprint.wrapping_mul(HASH_BASE.wrapping_pow(shard.rows as u32)).wrapping_add(shard.fingerprint);
            if other_vectors.is_empty() {
                other_vectors = shard.other_vectors;
            }
            non_words += shard.non_words;
            has_unit_rows &= !shard.has_other_length;
            total += shard.rows;
            counts.push(shard.rows);
            Ok(())
        })?;
    }
    let repeats =
        if token_hashes.is_empty() { Occurrences::default() } else { runner.one(&FindRepeats, token_hashes)? };
    source.is_vocabulary = may_have_words(layout) && 2 * non_words < total;
    source.count(counts)?;

    let dataset = &source.content.dataset;
    let properties = [
        ("a zero vector, and no cosine", zeros),
        ("a duplicate token; all are kept, and a word means the first", repeats),
        ("a token that contains a space, which other tools may split", spaced),
    ];
    let shown = (0..SHOWN_TOKENS.min(total)).filter(|_| dataset.layout.has_tokens());
    let wanted = shown.clone().chain(properties.iter().filter_map(|(_, property)| property.first));
    let rows = passes::fetch(&runner.dataset(dataset)?, wanted, false)?;
    let mut warnings = source.content.warnings.clone();
    for (what, Occurrences { count, first }) in properties {
        if let Some(first) = first {
            let name = &rows[&first].name;
            let name = if runner.table(&source)?.may_show(name) { format!(" {}", quoted(name)) } else { String::new() };
            warnings.push(format!("{count} row(s), the first{name} at row {}, have {what}", first + 1).into());
        }
    }
    let first_tokens = shown.map(|row| rows[&row].name.chars().take(200).collect()).collect();
    Ok(Read {
        source,
        fingerprint: format!("{fingerprint:016x}"),
        has_unit_rows,
        first_tokens,
        warnings,
        other_vectors,
    })
}

fn describe(read: &Read) -> SourceSummary {
    let content = &read.source.content;
    let layout = &content.dataset.layout;
    let words = read.first_tokens.iter().filter(|token| read.source.is_vocabulary && looks_like_word(token));
    SourceSummary {
        format: content.format.name().to_owned(),
        rows: content.dataset.rows(),
        dimensions: layout.dim as u32,
        number_type: layout.number.name().to_owned(),
        shards: content.dataset.shards.len() as u32,
        first_tokens: words.cloned().collect(),
        columns: layout.other_fields().iter().map(|field| field.name().clone()).collect(),
        fingerprint: read.fingerprint.clone(),
        model: content.model.as_ref().map(|model| ModelSummary {
            tensor: model.tensor.clone(),
            tied: model.tied,
            left_out: model.left_out.clone(),
        }),
    }
}
