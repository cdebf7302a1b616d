//! Opens a source, and reads every row once to check and count it.

use serde::{Deserialize, Serialize};
use unskew::v1::{self, ModelSummary, Report, SourceSummary};
use unskew_math::vector::is_zero;
use unskew_store::formats::{Opened, Options};
use unskew_store::source::{Piece, Source, fetch, locate};
use unskew_store::{Kind, Result, Rows, Store, quoted};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Job;
use crate::exec::{Context, Pass, Runner, Task};
use crate::findings::Findings;
use crate::passes;
use crate::spec::given;

const SHOWN_TOKENS: u64 = 10;
/// Duplicates are sought among this many rows, so that memory does not grow with the source.
const DUPLICATE_SEARCH_ROWS: usize = 4_000_000;
const HASH_BASE: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Serialize, Deserialize)]
pub struct Open(Options);

impl Task for Open {
    const NAME: &'static str = "open";
    type Input = Piece;
    type Output = Opened;

    fn run(&self, piece: &Piece, store: &Store) -> Result<Opened> {
        piece.open(store, &self.0)
    }

    fn subject(piece: &Piece) -> Option<String> {
        piece.name()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Scan;

#[derive(Default, Serialize, Deserialize)]
pub struct Scanned {
    rows: u64,
    /// The rows' hashes as the digits of one number, which joins across shards however they are cut.
    fingerprint: u64,
    /// Positions in the shard.
    zeros: Vec<u32>,
    spaced: Vec<u32>,
    token_hashes: Vec<(u32, u64)>,
}

impl Pass for Scan {
    const NAME: &'static str = "scan";
    type Partial = Scanned;

    fn map(&self, rows: &Rows, context: &Context) -> Result<Scanned> {
        let mut scanned = Scanned { rows: rows.len() as u64, ..Scanned::default() };
        for index in 0..rows.len() {
            let (token, vector) = (rows.token(index), rows.vector(index));
            let token_hash = xxh3_64(token.unwrap_or_default().as_bytes());
            let hash = xxh3_64_with_seed(&xxh3_64(bytemuck::cast_slice(vector)).to_le_bytes(), token_hash);
            scanned.fingerprint = scanned.fingerprint.wrapping_mul(HASH_BASE).wrapping_add(hash);
            scanned.zeros.extend((rows.kind(index) != Kind::Frozen && is_zero(vector)).then_some(index as u32));
            if let Some(token) = token.filter(|_| context.layout.words) {
                scanned.spaced.extend(token.contains(' ').then_some(index as u32));
                scanned.token_hashes.push((index as u32, token_hash));
            }
        }
        Ok(scanned)
    }
}

/// How many rows have some oddity, and the first of them.
#[derive(Default)]
struct Oddity(u64, Option<u64>);

impl Oddity {
    fn add(&mut self, first_row: u64, positions: impl IntoIterator<Item = u32>) {
        for position in positions {
            self.0 += 1;
            self.1.get_or_insert(first_row + u64::from(position));
        }
    }
}

/// The step that reads a job's source. The columns of `labels` are kept out of the vector.
pub fn source(job: &mut Job, asked: Option<&v1::Source>, labels: Option<&v1::Labels>) -> Result<Source> {
    let (asked, shard_rows) = (asked.cloned().unwrap_or_default(), job.shard_rows());
    let reserved = labels
        .iter()
        .flat_map(|labels| [&labels.label_column, &labels.split_column, &labels.group_column, &labels.task_column]);
    let reserved = reserved.filter(|name| !name.is_empty()).cloned().collect();
    job.step("read", |runner, report| {
        open(runner, &asked, Options { reserved, shard_rows, ..Options::default() }, report)
    })
}

/// Opens and scans a source, and describes it in the report.
pub fn open(runner: &Runner, asked: &v1::Source, options: Options, report: &mut Report) -> Result<Source> {
    let mut located = locate(runner.store, &asked.url)?;
    located.vocab.take_if(|_| given(&asked.vocab).is_some());
    let vocab = given(&asked.vocab).map(|url| fetch(runner.store, url)).transpose()?.or_else(|| located.vocab.clone());
    let [token_column, vector_column, encoding] =
        [&asked.token_column, &asked.vector_column, &asked.encoding].map(|text| given(text).map(str::to_owned));
    let opened =
        runner.collect(&Open(Options { token_column, vector_column, vocab, encoding, ..options }), &located.pieces);
    let opened = opened.map_err(|error| error.about(&located.location))?;
    let mut source = located.assemble(opened)?;

    let (mut counts, mut total, mut fingerprint) = (Vec::new(), 0, 0u64);
    let [mut zeros, mut spaced, mut duplicates] = <[Oddity; 3]>::default();
    let mut seen = foldhash::HashSet::default();
    runner.stream(&source.content.dataset, Scan, |shard| {
        zeros.add(total, shard.zeros);
        spaced.add(total, shard.spaced);
        let searched = shard.token_hashes.iter().take(DUPLICATE_SEARCH_ROWS.saturating_sub(total as usize));
        duplicates.add(total, searched.filter(|(_, hash)| !seen.insert(*hash)).map(|&(position, _)| position));
        fingerprint =
            fingerprint.wrapping_mul(HASH_BASE.wrapping_pow(shard.rows as u32)).wrapping_add(shard.fingerprint);
        total += shard.rows;
        counts.push(shard.rows);
        Ok(())
    })?;
    source.count(counts)?;

    let (content, layout) = (&source.content, &source.content.dataset.layout);
    let oddities = [
        (zeros, "a zero vector, and no cosine"),
        (duplicates, "a duplicate token; all are kept, and a word means the first"),
        (
            if source.is_split_on_blanks() { spaced } else { Oddity::default() },
            "a token that contains a space, which other tools may split",
        ),
    ];
    let shown = (0..SHOWN_TOKENS.min(total)).filter(|_| layout.has_tokens());
    let rows = passes::fetch(
        runner,
        &content.dataset,
        shown.clone().chain(oddities.iter().filter_map(|(oddity, _)| oddity.1)),
        false,
    )?;
    content.warnings.iter().for_each(|warning| report.warn(warning));
    for (Oddity(count, first), what) in oddities {
        first.iter().for_each(|first| {
            report.warn(format!(
                "{count} row(s), the first {} at row {}, have {what}",
                quoted(&rows[first].name),
                first + 1
            ))
        });
    }
    report.source = Some(SourceSummary {
        format: content.format.name().to_owned(),
        rows: total,
        dimensions: layout.dim as u32,
        number_type: layout.number.name().to_owned(),
        shards: content.dataset.shards.len() as u32,
        first_tokens: shown.map(|row| rows[&row].name.chars().take(200).collect()).collect(),
        columns: layout.other_fields().iter().map(|field| field.name().clone()).collect(),
        fingerprint: format!("{fingerprint:016x}"),
        model: content.model.as_ref().map(|model| ModelSummary {
            tensor: model.tensor.clone(),
            tied: model.tied,
            left_out: model.left_out.clone(),
        }),
    });
    report.provenance.get_or_insert_default().source_url = source.location.to_string();
    Ok(source)
}
